"""How a route is declared, and what happens around every one: key, scope, errors and metrics.

    routes = Routes()

    @routes.add("GET", "/v1/things/{name}", Scope.READ, answer=Thing)
    async def read_thing(call: Call) -> Thing:
        '''The first line is its summary in the OpenAPI document.'''

A handler returns what to send as JSON, or a Response, or raises InputError or a Refusal.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct, json
from starlette import types as asgi
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from fraudline.errors import InputError
from fraudline.service import limits
from fraudline.service.journal.records import Key
from fraudline.service.keys import Scope
from fraudline.service.logs import logger
from fraudline.service.refusals import Forbidden, Refusal, Unauthorised
from fraudline.service.service import Service

JSON = "application/json"
HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    503: {"Retry-After": str(limits.RETRY_AFTER_SECONDS)},
}


class Problem(Struct):
    """Why a request was refused. `error` is stable; `detail` is for people."""

    error: str
    detail: str


@dataclass(slots=True)
class Call:
    service: Service
    request: Request

    def key(self) -> Key:
        """Who is calling."""
        scheme, _, secret = self.request.headers.get("authorization", "").partition(" ")
        key = self.service.keyring.find(secret.strip().encode("latin-1"))
        if key is None or scheme.lower() != "bearer":
            raise Unauthorised("Send a valid key as 'Authorization: Bearer KEY'.")
        return key


Handler = Callable[[Call], Awaitable[Any]]


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    scope: Scope | None  # None needs no key
    handler: Handler
    body: Any = None  # types, for the OpenAPI document
    answer: Any = None
    headers: tuple[str, ...] = ()
    documented: bool = True


class Routes(list[Endpoint]):
    def add(
        self, method: str, path: str, scope: Scope | None, **details: Any
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Endpoint(method, path, scope, handler, **details))
            return handler

        return register


class Guarded:
    """An endpoint as an ASGI application."""

    def __init__(self, endpoint: Endpoint, service: Service) -> None:
        self._endpoint = endpoint
        self._service = service

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        started = time.perf_counter()
        try:
            response = await self._respond(Call(self._service, Request(scope, receive)))
        except ClientDisconnect:
            return
        except Refusal as refusal:
            response = _problem(refusal.status, refusal.code, str(refusal))
        except InputError as error:
            response = _problem(422, "invalid", str(error))
        except Exception:
            logger.exception("request failed", extra={"fields": {"route": self._endpoint.path}})
            response = _problem(500, "internal", "The service failed. Its log has the place.")
        await response(scope, receive, send)
        seconds = time.perf_counter() - started
        self._service.metrics.count_request(self._endpoint.path, response.status_code, seconds)

    async def _respond(self, call: Call) -> Response:
        needed = self._endpoint.scope
        if needed and needed not in call.key().scopes:
            raise Forbidden(f"This call needs a key with the '{needed}' scope.")
        answer = await self._endpoint.handler(call)
        return answer if isinstance(answer, Response) else Response(json.encode(answer), media_type=JSON)


def _problem(status: int, code: str, detail: str) -> Response:
    return Response(json.encode(Problem(code, detail)), status, HEADERS_BY_STATUS.get(status), JSON)
