"""How logs and events are read."""

from dataclasses import dataclass

from alsobuy.settings.declare import setting


@dataclass(frozen=True, kw_only=True)
class ReadingSettings:
    """How logs and events are read."""

    ignore_items: tuple[str, ...] = setting(
        (), "Items that are not products, such as postage. Their events are skipped."
    )
    rating_min: float | None = setting(None, "The lowest rating. One below it is rejected.")
    rating_max: float | None = setting(None, "The highest rating. One above it is rejected.")
