"""How logs and events are read."""

from dataclasses import dataclass
from typing import Literal

from alsobuy.settings.declare import setting


@dataclass(frozen=True, kw_only=True)
class ReadingSettings:
    """How logs and events are read."""

    columns: tuple[str, ...] = setting(
        (),
        "FIELD=NAME pairs, for columns whose names are not recognised: user=buyer item=lines.sku. "
        "A dot reaches into nested fields, a number is a position in a file with no header, and "
        "an empty name turns the field off.",
    )
    event_names: tuple[str, ...] = setting(
        (),
        "NAME=TYPE pairs, for event names that are not recognised: basket=cart. "
        "A type is view, cart, purchase, rating, identify, delete or skip.",
    )
    date_order: Literal["auto", "day-first", "month-first"] = setting(
        "auto", "How to read 01/02/2024. With auto, the log's other dates must settle it."
    )
    time_format: str = setting(
        "",
        "For times that are not recognised: a strptime format such as %d%b%Y:%H:%M, or what "
        "small numbers count: s or ms since 1970, or excel for a spreadsheet's serial days.",
    )
    time_zone: str = setting("UTC", "The zone of times that name none, such as Europe/London.")
    ignore_items: tuple[str, ...] = setting(
        (), "Items that are not products, such as postage. Their events are skipped."
    )
    guest_ids: tuple[str, ...] = setting(
        (), "Ids that stand for no shopper, such as 0, beyond the usual null, NaN and guest."
    )
    rating_min: float | None = setting(None, "The lowest rating. One below it is rejected.")
    rating_max: float | None = setting(None, "The highest rating. One above it is rejected.")
