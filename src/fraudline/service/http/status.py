"""Health and metrics."""

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import Response

from fraudline.service.http.routing import Call, Routes
from fraudline.service.keys import Scope

routes = Routes()


class Health(Struct):
    status: str
    model: str
    observing: bool


@routes.add("GET", "/healthz", None, answer=Health)
async def health(call: Call) -> Health:
    """Whether decisions can be made and stored: 200 if so, else 503."""
    call.service.writer.check_ready()
    return Health("ok", call.service.model.id, call.service.settings.observe)


@routes.add("GET", "/metrics", Scope.READ)
async def metrics(call: Call) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(call.service.metrics.as_text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
