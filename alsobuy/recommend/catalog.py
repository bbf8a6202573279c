"""The catalogue in memory, indexed for filters. A *place* is a product's position here."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from alsobuy.compiled import Array
from alsobuy.events.batch import key_of
from alsobuy.events.catalog import Product

# What a product can be found by: an attribute's name and value, or None and a category.
Term = tuple[str | None, str]
_COLUMNS = np.dtype([("key", "<u8"), ("price", "<f8"), ("available", "?")], align=True)


def as_text(value: Any) -> str:
    """Attributes are compared as text, since a CSV file and a URL have no other type."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Catalog:
    """A record replaces its item's earlier one. Nothing here depends on the order of items."""

    def __init__(self, products: Iterable[Product] = ()) -> None:
        self.products: list[Product] = []
        self.revision = 0  # counts changes
        self.hidden_digest = 0  # of the set of hidden items: the same in every process
        self._places: dict[int, int] = {}  # by key
        self._columns = np.zeros(64, _COLUMNS)
        self._members: dict[Term, set[int]] = {}
        self._arrays: dict[Term, Array] = {}
        self.put(products)

    def __len__(self) -> int:
        return len(self.products)

    @property
    def columns(self) -> Array:
        """By place: `key`, `price` (NaN for none) and `available`."""
        return self._columns[: len(self)]

    def get(self, item: str) -> Product | None:
        return self.by_key(key_of(item))

    def by_key(self, key: int) -> Product | None:
        place = self._places.get(key)
        return None if place is None else self.products[place]

    def title(self, item: str) -> str:
        """The id, for an item that has no title."""
        product = self.get(item)
        return (product and product.title) or item

    def members(self, term: Term) -> Array:
        """The places of the products that have this term."""
        if term not in self._members:
            return np.empty(0, np.intp)
        if term not in self._arrays:
            self._arrays[term] = np.fromiter(self._members[term], np.intp)
        return self._arrays[term]

    def having_any(self, terms: Iterable[Term]) -> Array:
        """A flag for each place."""
        flags = np.zeros(len(self), bool)
        for term in terms:
            flags[self.members(term)] = True
        return flags

    def search(self, text: str, most: int) -> list[Product]:
        """Products whose id or title holds the text, in any case. This reads every product."""
        text = text.casefold()
        found = (p for p in self.products if text in f"{p.item}\n{p.title or ''}".casefold())
        return list(islice(found, most))

    def put(self, products: Iterable[Product]) -> list[str]:
        """Returns the items that this has hidden, or has brought back."""
        turned = []
        for product in products:
            key = key_of(product.item)
            old = self.by_key(key)
            if product == old:
                continue
            if product.available != (old is None or old.available):
                turned.append(product.item)
                self.hidden_digest ^= key >> 1
            self._store(key, old, product)
            self.revision += 1
        return turned

    def _store(self, key: int, old: Product | None, product: Product) -> None:
        place = self._places.setdefault(key, len(self))
        if place == len(self._columns):
            self._columns = np.concatenate([self._columns, np.zeros(place, _COLUMNS)])
        self.products[place : place + 1] = [product]
        price = np.nan if product.price is None else product.price
        self._columns[place] = key, price, product.available
        before, after = set(_terms(old) if old else ()), set(_terms(product))
        for term in before ^ after:
            self._arrays.pop(term, None)
            members = self._members.setdefault(term, set())
            members ^= {place}
            if not members:
                del self._members[term]


def _terms(product: Product) -> Iterator[Term]:
    for category in product.categories:
        yield None, category
    for name, values in product.attributes.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, str | int | float):
                yield name, as_text(value)
