"""Serve the built web app. It holds no data, so it needs no login; what it asks of the API does."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse

BUILT = Path(__file__).with_name("static")

_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'self'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
# Not the system's table, by which Windows may call a script plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".woff2": "font/woff2"}
_NOT_BUILT = "The web app is not built. In the checkout, run: cd web && npm ci && npm run build\n"


def router(built: Path = BUILT, *, host_logs_in: bool = False) -> APIRouter:
    """The app keeps its view behind the `#` of its address, so one page serves all, below any prefix.

    With `host_logs_in`, the app sends a visitor to its host's login, and asks for no token.
    """
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    def page() -> Response:
        if not (built / "index.html").is_file():
            return PlainTextResponse(_NOT_BUILT, 503)
        text = (built / "index.html").read_text(encoding="utf-8")
        text = text.replace("<html", '<html data-login="host"', 1) if host_logs_in else text
        return HTMLResponse(text, headers=_HEADERS | {"Cache-Control": "no-cache"})

    @routes.get("/assets/{name}")
    def asset(name: str, request: Request) -> Response:
        files = {file.name: file for file in built.glob("assets/*")}
        if name not in files:
            raise HTTPException(404, "the web app has no such file")
        # A file's name holds the hash of its content.
        headers = _HEADERS | {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
        media_type = _TYPES.get(files[name].suffix)
        if f"{name}.gz" in files and "gzip" in request.headers.get("Accept-Encoding", ""):
            return FileResponse(
                files[f"{name}.gz"], media_type=media_type, headers=headers | {"Content-Encoding": "gzip"}
            )
        return FileResponse(files[name], media_type=media_type, headers=headers)

    return routes
