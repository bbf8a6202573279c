"""A request's body or query string as a checked value, within the stated limits."""

from codecs import BOM_UTF8
from collections.abc import Collection
from typing import Any, TypeVar
from urllib.parse import parse_qs

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from alsobuy.errors import InputError
from alsobuy.serving.refusals import RefusedError
from alsobuy.settings import ServingSettings

Value = TypeVar("Value")
_BATCH = msgspec.json.Decoder(list[msgspec.Raw])


async def body_of(request: web.BaseRequest, limits: ServingSettings) -> bytes:
    """The limit holds for a compressed body after it is unpacked."""
    content, most, chunks, size = request.content, limits.max_body_bytes, [], 0
    try:
        if not content.is_eof():
            _ask_for_rest(request, most)
        while size <= most and not content.at_eof():
            chunks.append(content.read_nowait() or await content.readany())
            size += len(chunks[-1])
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise InputError("the body is cut short, or not in its Content-Encoding") from None
    if size > most:
        raise _too_large(most)
    return b"".join(chunks).removeprefix(BOM_UTF8)


def _ask_for_rest(request: web.BaseRequest, most: int) -> None:
    if (request.content_length or 0) > most:
        raise _too_large(most)
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")


def _too_large(most: int) -> RefusedError:
    return RefusedError(413, f"a body may have {most} bytes at most (max_body_bytes)")


def decoded(body: bytes, decoder: "msgspec.json.Decoder[Value]") -> Value:
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"bad body: {error}") from None
    except RecursionError:
        raise InputError("bad body: the JSON is nested too deeply") from None


async def batch_of(request: web.BaseRequest, limits: ServingSettings) -> list[bytes]:
    """The elements of a JSON array, not yet read, so that a bad one does not spoil the rest."""
    elements, most = decoded(await body_of(request, limits), _BATCH), limits.max_batch
    if len(elements) > most:
        raise RefusedError(413, f"a batch may have {most} elements at most (max_batch)")
    return list(map(bytes, elements))


def query_of(request: web.BaseRequest, repeatable: Collection[str] = ()) -> dict[str, Any]:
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
