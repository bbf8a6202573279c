"""A request and its answer: the same in Python, on the command line and over HTTP."""

from typing import Annotated, Literal

import msgspec

from alsobuy.events.batch import USER, VISITOR

MOST_ITEMS = 1000  # in an answer, and in a request's session
Id = str | int
Kind = Literal["personal", "similar", "together", "trending"]
Exclude = Literal["current", "seen", "purchased", "none"]


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Ids are text, and 42 is "42". `session` holds items, oldest first."""

    user: Id | None = None
    anonymous_id: Id | None = None
    item: Id | None = None
    session: Annotated[tuple[Id, ...], msgspec.Meta(max_length=MOST_ITEMS)] = ()
    kind: Kind | None = None
    k: Annotated[int, msgspec.Meta(ge=1, le=MOST_ITEMS)] = 20
    exclude: Exclude = "current"

    @property
    def shopper(self) -> str | None:
        """The key of the row that holds this shopper's history."""
        if self.user is not None:
            return f"{USER}{self.user}"
        return None if self.anonymous_id is None else f"{VISITOR}{self.anonymous_id}"

    @property
    def items(self) -> list[str]:
        """The session's items, and then the item being looked at."""
        items = [str(item) for item in self.session]
        return (
            items
            if self.item is None or items[-1:] == [str(self.item)]
            else [*items, str(self.item)]
        )

    @property
    def wanted(self) -> Kind:
        alone = self.item is not None and not self.session and self.shopper is None
        return self.kind or ("similar" if alone else "personal")


class Entry(msgspec.Struct, frozen=True, gc=False):
    item: str
    score: float
    reason: str


class Answer(msgspec.Struct, frozen=True):
    """`fallback` says that nothing in the list follows from the shopper or items asked about."""

    items: list[Entry]
    fallback: bool
    model: str
    as_of: int  # the stream's time, in epoch milliseconds
