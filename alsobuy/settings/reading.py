"""How logs and events are read."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadingSettings:
    """How logs and events are read."""
