"""How the API says no."""

import msgspec
from aiohttp import web

from alsobuy.errors import AlsobuyError, InputError, StateError


class Problem(msgspec.Struct):
    error: str


class RefusedError(AlsobuyError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def refusal(error: AlsobuyError) -> web.Response:
    if isinstance(error, RefusedError):
        status = error.status
    else:
        status = (
            400 if isinstance(error, InputError) else 409 if isinstance(error, StateError) else 503
        )
    return web.Response(
        body=msgspec.json.encode(Problem(str(error))),
        status=status,
        content_type="application/json",
        headers=_HEADERS.get(status),
    )
