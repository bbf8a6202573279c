"""A request's body or query string as a checked value, within the stated limits."""

from codecs import BOM_UTF8
from collections.abc import Collection
from typing import Any, TypeVar
from urllib.parse import parse_qs

import msgspec
from aiohttp import web

from alsobuy.errors import InputError
from alsobuy.serving.refusals import RefusedError

Value = TypeVar("Value")
_BATCH = msgspec.json.Decoder(list[msgspec.Raw])


async def body_of(request: web.Request) -> bytes:
    """aiohttp counts the bytes as they come, and after unpacking a compressed body."""
    most = request.client_max_size
    try:
        if (request.content_length or 0) <= most:
            return (await request.read()).removeprefix(BOM_UTF8)
    except web.HTTPRequestEntityTooLarge:
        pass
    except (web.RequestPayloadError, ConnectionError):
        raise InputError("the body is cut short, or not in its Content-Encoding") from None
    raise RefusedError(413, f"a body may have {most} bytes at most (max_body_bytes)")


def decoded(body: bytes, decoder: "msgspec.json.Decoder[Value]") -> Value:
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"bad body: {error}") from None
    except RecursionError:
        raise InputError("bad body: the JSON is nested too deeply") from None


async def batch_of(request: web.Request, most: int) -> list[bytes]:
    """The elements of a JSON array, not yet read, so that a bad one does not spoil the rest."""
    elements = decoded(await body_of(request), _BATCH)
    if len(elements) > most:
        raise RefusedError(413, f"a batch may have {most} elements at most (max_batch)")
    return list(map(bytes, elements))


def query_of(request: web.Request, repeatable: Collection[str] = ()) -> dict[str, Any]:
    try:
        text = request.rel_url.raw_query_string.encode().decode()
        given = parse_qs(text, keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise InputError("bad query: it must be percent-encoded UTF-8") from None
    for name, values in given.items():
        if len(values) > 1 and name not in repeatable:
            raise InputError(f"bad query: `{name}` is given twice")
    return {name: values if name in repeatable else values[0] for name, values in given.items()}


def converted(query: dict[str, Any], shape: type[Value]) -> Value:
    try:
        return msgspec.convert(query, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"bad query: {error}") from None
