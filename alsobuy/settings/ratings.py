"""The rating model."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RatingSettings:
    """The rating model."""
