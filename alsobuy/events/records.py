"""Find an event's fields in a JSON object, whatever its vendor calls them and however nested."""

import re
from itertools import accumulate
from typing import Any

import msgspec

from alsobuy.events import limits
from alsobuy.events.names import PLAIN, PLURAL, Columns
from alsobuy.events.refusals import Unreadable

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_REMEMBERED = 1000  # sets of keys

# An object in one of these is a fault. In another field it is some extra that shares a name.
_ESSENTIAL = frozenset(["user", "anonymous_id", "item", "type", "ts", "order", "rating"])


class Record(msgspec.Struct, omit_defaults=True, gc=False):
    """One row or message: its fields as the text they came in, not yet checked."""

    user: str | None = None
    anonymous_id: str | None = None
    previous_id: str | None = None
    item: str | None = None
    items: list[str | None] | None = None
    type: str | None = None
    event: str | None = None
    ts: str | None = None
    id: str | None = None
    order: str | None = None
    quantity: str | None = None
    quantities: list[str | None] | None = None
    rating: str | None = None
    status: str | None = None


# A fraction stays as it was written, since an id such as 1853893.7153304782 would lose digits.
_parse_exactly = msgspec.json.Decoder(float_hook=lambda text: text.removesuffix(".0")).decode


def parse_object(message: bytes | None, *, exact: bool = True) -> dict[str, Any]:
    """A JSON object within the limits. If `exact`, its fractional numbers are text."""
    if not message:
        raise Unreadable("empty message")
    if len(message) > limits.LINE_BYTES:
        raise Unreadable(limits.TOO_LONG)
    if _too_deep(message):
        raise Unreadable(f"nested too deeply: the limit is {limits.NESTING} levels")
    parse = _parse_exactly if exact else msgspec.json.decode
    try:
        value = parse(message.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise Unreadable(f"not JSON: {error}") from None
    if not isinstance(value, dict):
        raise Unreadable("not a JSON object")
    return value


def _too_deep(message: bytes) -> bool:
    if message.count(b"{") + message.count(b"[") <= limits.NESTING:
        return False
    brackets = _STRING.sub(b"", message).translate(None, _NOT_BRACKETS)
    depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
    return any(depth > limits.NESTING for depth in depths)


class Picker:
    """Remembers its choice for each set of keys, as a sender repeats a few shapes."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._choices: dict[tuple[str, ...], dict[str, str]] = {}
        self.taken: dict[str, str] = {}  # each field's first source, for a report

    def pick(self, message: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a `Record`."""
        found: dict[str, Any] = {}
        self._find(message, "", "", found)
        lists = [name for name, value in found.items() if type(value) is list]
        shape = (*found, "", *lists)
        if (choice := self._choices.get(shape)) is None:
            choice = self._choose(found, lists)
            if len(self._choices) < _REMEMBERED and sum(map(len, shape)) < 1000:
                self._choices[shape] = choice
        return {
            field: value if type(value := found[name]) is str else _text(field, value)
            for field, name in choice.items()
        }

    def _choose(self, found: dict[str, Any], lists: list[str]) -> dict[str, str]:
        choice = self._columns.choose(found, lists)
        self.taken = choice | self.taken
        # A list where one value belongs must be refused, not overlooked.
        misplaced = self._columns.choose(lists)
        return {field: misplaced[field] for field in misplaced if field not in PLURAL} | choice

    def _find(self, node: dict[str, Any], path: str, plain: str, found: dict[str, Any]) -> None:
        """Add the values under `node` that have known names. A list of objects gives lists."""
        fields, branches = self._columns.fields, self._columns.branches
        for key, value in node.items():
            name = plain + PLAIN[key]
            if name in branches and type(value) is not str:
                before = len(found)
                if type(value) is dict:
                    self._find(value, f"{path}{key}.", name, found)
                elif type(value) is list:
                    self._find_in_each(value, f"{path}{key}.", name, found)
                if len(found) > before:
                    continue
            if name in fields:
                found[path + key] = value

    def _find_in_each(self, nodes: list[Any], path: str, plain: str, found: dict[str, Any]) -> None:
        # One more than the limit is enough for the refusal.
        nodes = nodes[: limits.PRODUCTS + 1]
        columns: dict[str, tuple[str, list[Any]]] = {}
        for n, node in enumerate(nodes):
            inner: dict[str, Any] = {}
            if type(node) is dict:
                self._find(node, path, plain, inner)
            for name, value in inner.items():
                if PLAIN[name] not in columns:
                    columns[PLAIN[name]] = name, [None] * len(nodes)
                columns[PLAIN[name]][1][n] = value
        found.update(columns.values())


def _text(field: str, value: Any) -> Any:
    if value is None:
        return None
    if type(value) in (str, int):
        return str(value)
    if field in ("items", "quantities"):
        return [str(entry) if type(entry) in (str, int) else None for entry in value]
    if field in _ESSENTIAL:
        raise Unreadable(f"wrong type: {field} must be text or a number")
    return None
