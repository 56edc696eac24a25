import contextlib

from contrail.cli.options import StoreOption


def command(store: StoreOption = None) -> None:
    """Answer an AI assistant on standard input and output, in the Model Context Protocol."""
    from contrail.mcp import require_sdk

    require_sdk()

    import anyio

    from contrail.client.backend import connect
    from contrail.mcp.server import serve_stdio

    with connect(store) as backend, contextlib.suppress(KeyboardInterrupt):
        anyio.run(serve_stdio, lambda question, arguments: backend.ask(question, **arguments))
