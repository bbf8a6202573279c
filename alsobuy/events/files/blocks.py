"""What every file format is read into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import polars as pl

from alsobuy.events import limits
from alsobuy.events.files.sources import Source

BLOCK_BYTES = 2**24
BLOCK_ROWS = 2**18

# From a header's names, the one to take for each field. Nothing, if that row is not a header.
Choose = Callable[[list[str]], dict[str, str]]


@dataclass(frozen=True)
class Block:
    """Some of a file's rows: a `line` column, and a column for each field that was found."""

    where: str  # with a line's number after it, this names a place
    taken: dict[str, str]  # what the file calls each field
    rows: pl.DataFrame
    faults: list[tuple[int, str, bytes]] = field(default_factory=list)  # line, reason, raw


def whole_lines(source: Source) -> Iterator[tuple[bytes, bool]]:
    """Runs of lines that each end in LF, with True; or an overlong line's start, with False."""
    unfinished, passing_over = b"", False
    for text in _with_plain_line_ends(source):
        if passing_over:
            _, ended, text = text.partition(b"\n")
            passing_over = not ended
        text, start, end = unfinished + text, 0, 0
        while True:
            if (newline := text.rfind(b"\n", end, end + limits.LINE_BYTES + 1)) >= 0:
                end = newline + 1
                continue
            if end > start:
                yield text[start:end], True
            if len(text) - end <= limits.LINE_BYTES:
                break
            yield text[end : end + 1000], False
            start = end = text.find(b"\n", end) + 1 or len(text)
            passing_over = end == len(text) and not text.endswith(b"\n")
        unfinished = text[end:]
    if unfinished:
        yield unfinished + b"\n", True


def _with_plain_line_ends(source: Source) -> Iterator[bytes]:
    with source.open() as stream:
        text = stream.read(max(BLOCK_BYTES, 4)).removeprefix(b"\xef\xbb\xbf")
        while text:
            if text.endswith(b"\r") and (more := stream.read(1)):
                text += more
            if b"\r" in text:
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield text
            text = stream.read(BLOCK_BYTES)


def tidied(rows: pl.DataFrame) -> pl.DataFrame:
    """Typed cells without the spaces around them, empty ones as null, and no empty rows."""
    cells = pl.exclude("line")
    # Looking is several times cheaper than stripping, and most columns need nothing.
    untidy = rows.select(((cells < "!") | cells.str.ends_with(" ")).any()).row(0, named=True)
    rows = rows.with_columns(
        pl.col(name).str.strip_chars(" \t\xa0").replace("", None) for name in untidy if untidy[name]
    )
    if all(rows[name].has_nulls() for name in untidy):
        return rows.filter(pl.any_horizontal(cells.is_not_null()))
    return rows
