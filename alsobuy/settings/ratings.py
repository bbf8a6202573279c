"""The rating model."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from alsobuy.settings.declare import setting

RATING_RECIPES = ("default", "paper")


@dataclass(frozen=True, kw_only=True)
class RatingSettings:
    """The rating model."""

    # The upper limit keeps every position in the store within 32 bits.
    rating_capacity: Annotated[int, Meta(ge=1, le=1_000_000_000)] = setting(
        10_000_000,
        "Most ratings kept to learn from. Past it, the first to arrive are dropped, until nine "
        "tenths of this number remain.",
    )
