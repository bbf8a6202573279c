"""Catalogue records, from a file or a message."""

from pathlib import Path
from typing import Any

import msgspec

from alsobuy.errors import InputError
from alsobuy.events.decoder import Rejected


class Product(msgspec.Struct, omit_defaults=True):
    item: str
    title: str | None = None
    categories: list[str] = []
    price: float | None = None
    image: str | None = None
    available: bool = True
    attributes: dict[str, Any] = {}


def decode_product(message: bytes) -> Product:
    try:
        return msgspec.json.decode(message, type=Product)
    except ValueError as error:
        raise InputError(str(error)) from None


def read_catalog(path: Path) -> tuple[list[Product], list[Rejected]]:
    from alsobuy.events.log import read_table

    products = []
    for row in read_table(path).iter_rows(named=True):
        given = {name: value for name, value in row.items() if value is not None}
        if "category" in given:
            given["categories"] = given["category"].split("|")
        products.append(msgspec.convert(given, Product, strict=False))
    return products, []
