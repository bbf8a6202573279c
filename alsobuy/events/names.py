"""What shops call each field and each type of event. Files and messages share these tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from alsobuy.errors import SettingsError
from alsobuy.events.batch import CART, DELETE, IDENTIFY, KINDS, PURCHASE, RATING, VIEW
from alsobuy.settings import Settings

# A field's own name is preferred, and then the first of these that a log has. A dot is a step into
# an object or a list of objects, and also matches a flat `user_id` or `properties_product_id`.
COLUMNS = {
    "user": "user.id customer.id shopper.id member.id account.id buyer.id uid user customer "
    "shopper",
    "anonymous_id": "anonymous_id user_pseudo_id cookie_id client_id device_id session_id session "
    "user_session",
    "visitor": "visitor_id visitor",  # the user, unless there is a field for that
    "previous_id": "previous_id",  # Segment's alias call
    "item": "item.id product.id stock_code sku article_id movie_id asin product_code item_code "
    "lineitem_sku properties.product_id properties.sku items.item_id items.product_id items.item "
    "items.id items.sku products.product_id products.id products.sku line_items.product_id "
    "line_items.sku properties.products.product_id properties.products.sku item product",
    "items": "items products item_ids product_ids properties.products",
    "type": "type",
    "event": "event_type event_name event feedback_type interaction_type behavior_type action",
    "ts": "ts timestamp event_timestamp event_time date_time event_datetime occurred_at "
    "invoice_date order_date ordered_at created_at unix_timestamp time event_date date",
    "id": "event_id message_id id",
    "order": "order.id transaction_id invoice_no invoice_id invoice_number invoice order_number "
    "order_no basket_id properties.order_id ecommerce.transaction_id transaction order",
    "quantity": "quantity qty lineitem_quantity properties.quantity items.quantity "
    "products.quantity line_items.quantity properties.products.quantity",
    "rating": "rating stars properties.rating event_value",
    "status": "order_status financial_status status",
}
MAPPABLE = [field for field in COLUMNS if field not in ("visitor", "previous_id", "items", "event")]

# Where a value goes when it is a list.
PLURAL = {"item": "items", "items": "items", "quantity": "quantities"}

EVENTS = {
    VIEW: "view click viewed clicked read watch pv detail detail_page_view product_view item_view "
    "product_click product_viewed product_clicked viewed_product clicked_product view_item "
    "view_product select_item",
    CART: "cart add_to_cart added_to_cart add_to_basket product_added added_product like star",
    PURCHASE: "purchase purchased buy bought order ordered sale transaction order_completed "
    "completed_order placed_order",
    RATING: "rating rate rated",
    IDENTIFY: "identify alias",
    DELETE: "delete",
}
CANCELLED = frozenset(["cancelled", "canceled", "refunded", "returned", "voided", "failed"])

# What exports and trackers write where there is no value. An item may be called anything else.
NO_ITEM = frozenset(["", " ", "(not set)"])
NO_VALUE = NO_ITEM | {r"\N", "NaN", "<NA>", "#N/A", "NA", "N/A", "n/a", "nan", "undefined"}
NO_VALUE |= {"null", "Null", "NULL", "none", "None"}
GUESTS = NO_VALUE | {"guest", "Guest", "GUEST", "anonymous", "Anonymous", "unknown", "Unknown"}

_REMEMBERED = 10_000  # spellings, so that endless new keys cannot fill the memory


def plain(name: str) -> str:
    """A name without its letter case, its punctuation or a RecBole type such as `:token`."""
    bare = name.casefold().removesuffix(":token").removesuffix(":float")
    return "".join(filter(str.isalnum, bare))


class _Plain(dict[str, str]):
    def __missing__(self, name: str) -> str:
        if len(self) < _REMEMBERED and len(name) < 100:
            self[name] = plain(name)
        return plain(name)


PLAIN = _Plain()


class Columns:
    """Which field each column name stands for."""

    def __init__(self, usual: Mapping[str, str], mapped: Sequence[tuple[str, str]] = ()) -> None:
        self.mapped = [(field, name) for field, name in mapped if name]
        off = {field for field, name in mapped if not name}
        off |= {"event"} if "type" in off else set()
        named = list(self.mapped)
        for field, names in usual.items():
            if field not in off:
                named += [(field, name) for name in sorted(names.split(), key=field.__ne__)]
        # A plain name's field and rank; the lowest rank wins.
        self.fields: dict[str, tuple[str, int]] = {}
        for rank, (field, name) in enumerate(named):
            self.fields.setdefault(plain(name), (field, rank))
        self.branches = {
            branch for _, name in named for branch in accumulate(map(plain, name.split(".")[:-1]))
        }

    @classmethod
    def of(cls, settings: Settings) -> "Columns":
        mapped = list(_pairs(settings.columns, "columns", "FIELD=NAME"))
        for field, _ in mapped:
            if field not in MAPPABLE:
                raise SettingsError(f"columns: {field} is not one of {', '.join(MAPPABLE)}")
        return cls(COLUMNS, mapped)

    def choose(self, names: Iterable[str], lists: Iterable[str] = ()) -> dict[str, str]:
        """The column to take for each field. `lists` are those whose values are lists."""
        listed, chosen = set(lists), dict[str, str]()
        known = [name for name in names if PLAIN[name] in self.fields]
        for name in sorted(known, key=lambda name: self.fields[PLAIN[name]][1]):
            field = self.fields[PLAIN[name]][0]
            if name in listed and field in PLURAL:
                chosen.setdefault(PLURAL[field], name)
            elif name not in listed and field != "items":
                chosen.setdefault(field, name)
        if "visitor" in chosen:
            visitor = chosen.pop("visitor")
            chosen.setdefault("anonymous_id" if "user" in chosen else "user", visitor)
        return chosen

    def choose_for_items(self, header: list[str]) -> dict[str, str]:
        """As `choose`, or nothing if no column is the item, since that row is then no header."""
        chosen = self.choose(header)
        return chosen if "item" in chosen else {}

    def pick(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """A flat record's values, by field."""
        return {field: record[name] for field, name in self.choose(record).items()}


def event_kinds(settings: Settings) -> dict[str, int]:
    """The kind of event for each plain name."""
    kinds = {plain(name): kind for kind, names in EVENTS.items() for name in names.split()}
    for name, kind in _pairs(settings.event_names, "event_names", "NAME=TYPE"):
        if kind == "skip":
            kinds.pop(plain(name), None)
        elif kind in KINDS:
            kinds[plain(name)] = KINDS.index(kind)
        else:
            raise SettingsError(f"event_names: {kind} is not one of {', '.join(KINDS)}, skip")
    return kinds


def _pairs(entries: Iterable[str], setting: str, form: str) -> Iterator[tuple[str, str]]:
    for entry in entries:
        left, equals, right = entry.partition("=")
        if not equals:
            raise SettingsError(f"{setting}: write {form}, not {entry!r}")
        yield left.strip(), right.strip()
