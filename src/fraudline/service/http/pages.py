"""The pages for a browser. They hold no data: the API page asks for a key and fetches the description."""

from importlib.resources import files

from starlette.responses import Response

from fraudline.service.http.routing import Call, Routes

routes = Routes()

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def _serve_file(path: str, name: str, media_type: str) -> None:
    content = (files(__package__) / "static" / name).read_bytes()

    @routes.add("GET", path, None, documented=False)
    async def page(_call: Call) -> Response:
        return Response(content, headers=HEADERS, media_type=media_type)


_serve_file("/", "home.html", "text/html")
_serve_file("/docs", "docs.html", "text/html")
_serve_file("/docs.js", "docs.js", "text/javascript")
_serve_file("/docs.css", "docs.css", "text/css")
