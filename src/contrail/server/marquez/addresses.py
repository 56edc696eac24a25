"""Read a request's path and query as Marquez does."""

from starlette.types import ASGIApp, Receive, Scope, Send

from contrail.server.marquez.params import PREFIX


class ReadLikeMarquez:
    """A name may hold `/`: routes match the path as it was sent, and `params.Name` decodes each part afterwards.

    A slash at the path's end is ignored, since a sender that follows no redirect would lose its event.
    A parameter without a value counts as absent.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith(f"{PREFIX}/"):
            scope["path"] = scope["raw_path"].partition(b"?")[0].rstrip(b"/").decode("latin-1")
            parameters = scope["query_string"].split(b"&")
            scope["query_string"] = b"&".join(each for each in parameters if each.partition(b"=")[2])
        await self.app(scope, receive, send)
