import contextlib

from contrail.cli.options import StoreOption


def command(store: StoreOption = None) -> None:
    """Answer an AI assistant on standard input and output, in the Model Context Protocol."""
    from contrail.mcp import require_sdk

    require_sdk()

    import anyio

    from contrail.client.public import Client
    from contrail.mcp.server import serve_stdio

    with Client(store) as client, contextlib.suppress(KeyboardInterrupt):
        anyio.run(serve_stdio, lambda question, arguments: client.ask(question, **arguments))
