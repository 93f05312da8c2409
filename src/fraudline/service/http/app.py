"""Every route of the service, as one ASGI application."""

from typing import Any

from starlette.routing import Match, Route, Router

from fraudline.service.http import decisions, feedback, openapi, pages, status
from fraudline.service.http.routing import Call, Endpoint, Guarded, Routes
from fraudline.service.keys import Scope
from fraudline.service.refusals import NotFound, WrongMethod
from fraudline.service.service import Service

routes = Routes()


@routes.add("GET", "/openapi.json", Scope.READ)
async def describe(call: Call) -> dict[str, Any]:
    """This description, with the active detector's columns."""
    return openapi.document(ENDPOINTS, call.service.model)


# Tried in this order, so the busiest comes first.
ENDPOINTS = (*decisions.routes, *feedback.routes, *status.routes, *routes, *pages.routes)


def build_app(service: Service) -> Router:
    known = [Route(each.path, Guarded(each, service), methods=[each.method]) for each in ENDPOINTS]

    async def unmatched(call: Call) -> None:
        call.key()  # a stranger learns nothing about which routes exist
        if any(route.matches(call.request.scope)[0] is Match.PARTIAL for route in known):
            raise WrongMethod(f"This path does not take {call.request.method}.")
        raise NotFound("There is no such path. /docs lists them.")

    anything = Route("/{path:path}", Guarded(Endpoint("*", "unmatched", None, unmatched), service))
    return Router([*known, anything], redirect_slashes=False)
