"""JSON Lines and JSON arrays.

Each object is parsed as a message would be. Polars' own JSON reader fails a whole file for one
bad line, and needs every line to have the same shape.
"""

from collections.abc import Iterator
from itertools import chain, islice

import msgspec
import polars as pl

from alsobuy.errors import InputError
from alsobuy.events import limits
from alsobuy.events.files.blocks import BLOCK_ROWS, Block, whole_lines
from alsobuy.events.files.sources import Source
from alsobuy.events.names import PLURAL, Columns
from alsobuy.events.records import Picker, parse_object
from alsobuy.events.refusals import Unreadable


def where(source: Source) -> str:
    return f"{source.name} {'record' if source.format == 'JSON' else 'line'}"


def numbered_texts(source: Source) -> Iterator[tuple[int, bytes]]:
    """Each object's text, and its line or its place in the array."""
    if source.format == "JSON":
        return enumerate(map(bytes, _entries(source)), 1)
    lines = chain.from_iterable(
        # An overlong line stays too long, for `parse_object` to refuse.
        text.split(b"\n")[:-1] if fits else [text.ljust(limits.LINE_BYTES + 1, b".")]
        for text, fits in whole_lines(source)
    )
    return ((n, line) for n, line in enumerate(lines, 1) if line.strip())


def _entries(source: Source) -> list[msgspec.Raw]:
    try:
        document = source.whole().removeprefix(b"\xef\xbb\xbf")
        return msgspec.json.decode(document, type=list[msgspec.Raw])
    except ValueError as error:
        raise InputError(f"cannot read {source.name} as one JSON array: {error}") from None
    except RecursionError:
        raise InputError(f"{source.name} is nested over {limits.NESTING} levels deep") from None


def read_objects(source: Source, columns: Columns) -> Iterator[Block]:
    picker, texts = Picker(columns), numbered_texts(source)
    while True:
        lines, records, faults = [], [], []
        for line, text in islice(texts, BLOCK_ROWS // 4):
            try:
                records.append(picker.pick(parse_object(text)))
                lines.append(line)
            except Unreadable as error:
                faults.append((line, str(error), text[:1000]))
        if not (records or faults):
            return
        fields = [
            pl.Series(
                field,
                [record.get(field) for record in records],
                pl.List(pl.String) if field in PLURAL.values() else pl.String,
            )
            for field in sorted(set[str]().union(*records))
        ]
        rows = pl.DataFrame([pl.Series("line", lines, pl.UInt32), *fields])
        yield Block(where(source), picker.taken, rows, faults)
