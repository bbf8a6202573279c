"""A route: what the router, the access check and the OpenAPI document all read."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from aiohttp import web

from alsobuy.errors import AlsobuyError
from alsobuy.serving.access import Access, Scope
from alsobuy.serving.refusals import Problem, refusal

_HEADERS = {"Content-Type": "application/json", "Cache-Control": "no-store"}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    scope: Scope | None  # None needs no key
    summary: str
    handle: Callable[[web.BaseRequest], Awaitable[Any]]  # gives an `answer`, or a whole response
    answer: Any
    body: Any = None
    query: dict[str, Any] = field(default_factory=dict)  # each parameter's type
    statuses: dict[int, tuple[str, Any]] = field(default_factory=dict)  # its own: meaning, type


class Router:
    """No path has a variable part, so a dict does what aiohttp's application would, for less."""

    def __init__(self, routes: Iterable[Route], access: Access) -> None:
        self._routes = {(route.method, route.path): route for route in routes}
        self._access = access

    async def dispatch(self, request: web.BaseRequest) -> web.Response:
        method = request.method
        route = self._routes.get(("GET" if method == "HEAD" else method, request.rel_url.raw_path))
        if route is None:
            return self._unknown(request.rel_url.raw_path)
        try:
            if route.scope is not None:
                self._access.check(request, route.scope)
            answer = await route.handle(request)
        except AlsobuyError as error:
            return refusal(error)
        return answer if type(answer) is web.Response else reply(answer)

    def _unknown(self, path: str) -> web.Response:
        methods = ", ".join(method for method, known in self._routes if known == path)
        if not methods:
            return reply(Problem("there is no such route. /docs lists them"), 404)
        response = reply(Problem(f"this route takes {methods}"), 405)
        response.headers["Allow"] = methods
        return response


def reply(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, headers=_HEADERS)


def parameters_of(shape: type[msgspec.Struct]) -> dict[str, Any]:
    return {entry.name: entry.type for entry in msgspec.structs.fields(shape)}
