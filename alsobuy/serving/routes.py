"""A route: what the router, the access check and the OpenAPI document all read."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from alsobuy.errors import AlsobuyError
from alsobuy.serving.access import Access, Scope
from alsobuy.serving.refusals import refusal

_HEADERS = {"Content-Type": "application/json", "Cache-Control": "no-store"}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    scope: Scope | None  # None needs no key
    summary: str
    handle: Callable[[web.Request], Awaitable[Any]]  # gives an `answer`, or a whole response
    answer: Any
    body: Any = None
    query: dict[str, Any] = field(default_factory=dict)  # each parameter's type
    statuses: dict[int, tuple[str, Any]] = field(default_factory=dict)  # its own: meaning, type

    def handler(self, access: Access) -> Handler:
        scope, handle = self.scope, self.handle

        async def guarded(request: web.Request) -> web.Response:
            try:
                if scope is not None:
                    access.check(request, scope)
                answer = await handle(request)
            except AlsobuyError as error:
                return refusal(error)
            return answer if type(answer) is web.Response else reply(answer)

        return guarded


def reply(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, headers=_HEADERS)


def parameters_of(shape: type[msgspec.Struct]) -> dict[str, Any]:
    return {entry.name: entry.type for entry in msgspec.structs.fields(shape)}
