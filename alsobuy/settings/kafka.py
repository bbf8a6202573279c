"""The Faust host and its clients."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class KafkaSettings:
    """The Faust host and its clients."""
