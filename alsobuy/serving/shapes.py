"""The API's queries, bodies and answers. Their docstrings are part of the OpenAPI document."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from alsobuy.events.limits import ID_CHARACTERS
from alsobuy.recommend.request import Id

Name = Annotated[str, Meta(min_length=1, max_length=ID_CHARACTERS)]


class Event(Struct):
    """The canonical names. Whatever else a log or the events topic may hold is read here too."""

    user: Id | None = None
    anonymous_id: Id | None = None
    item: Id | None = None
    type: Literal["view", "click", "cart", "purchase", "rating", "identify", "delete"] | None = None
    ts: str | float | None = None
    id: Id | None = None
    order: Id | None = None
    quantity: float | None = None
    rating: float | None = None


class Refused(Struct):
    """An element of the batch, counted from 0."""

    index: int
    reason: str


class Receipt(Struct):
    """`accepted` elements are stored, duplicates once. `skipped` ones have nothing to teach."""

    accepted: int
    skipped: int
    rejected: list[Refused]


class RatingQuestion(Struct, forbid_unknown_fields=True):
    user: Id
    item: Id


class Who(Struct, forbid_unknown_fields=True):
    """Exactly one of the two."""

    user: Name | None = None
    anonymous_id: Name | None = None


class Deleted(Struct):
    deleted_events: int


class Search(Struct, forbid_unknown_fields=True):
    """Records by `item`, which may be repeated, or else those whose id or title holds `text`."""

    item: Annotated[tuple[str, ...], Meta(max_length=1000)] = ()
    text: str = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class Health(Struct):
    problems: list[str]


class Point(Struct):
    """An item on the map. `x` and `y` are from 0 to 1."""

    item: str
    title: str
    category: str | None
    x: float
    y: float
