"""The HTTP server."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ServingSettings:
    """The HTTP server."""
