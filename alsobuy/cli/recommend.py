"""Print one list as a table, or answer a file of JSON requests, a line each."""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from alsobuy.cli.flags import add_state
from alsobuy.errors import InputError
from alsobuy.settings import Settings

if TYPE_CHECKING:
    from alsobuy.recommend.request import Answer, Request

GROUPS = ()
_FIELDS = ("user", "anonymous_id", "item", "session", "kind", "k", "exclude")


def configure(parser: argparse.ArgumentParser) -> None:
    add_state(parser)
    parser.add_argument("--requests", metavar="FILE", help="JSON Lines, or - for standard input")
    parser.add_argument("--user")
    parser.add_argument("--anonymous-id")
    parser.add_argument("--item", help="the item being looked at")
    parser.add_argument("--session", nargs="+", metavar="ITEM", help="oldest first, or a cart")
    parser.add_argument("--kind", choices=("personal", "similar", "together", "trending"))
    parser.add_argument("--exclude", choices=("current", "seen", "purchased", "none"))
    parser.add_argument("-k", "--k", type=int, help="the length of the list; 20 by default")
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")


def run(args: argparse.Namespace, settings: Settings) -> None:
    from alsobuy.stream.embedded.shop import Shop

    fields = {name: value for name in _FIELDS if (value := getattr(args, name)) is not None}
    if args.requests and fields:
        raise InputError("with --requests, each request's fields go in its line, not in flags")
    with Shop(args.state, settings, read_only=True) as shop:
        if args.requests:
            for request in list(_requests(args.requests)):
                sys.stdout.buffer.write(msgspec.json.encode(shop.recommend(request)) + b"\n")
        else:
            answer = shop.recommend(**fields)
            print(msgspec.json.encode(answer).decode() if args.json else table(answer))


def table(answer: "Answer") -> str:
    width = max((len(entry.item) for entry in answer.items), default=0)
    lines = [
        f"{place:3}  {entry.item:{width}}  {entry.score:.4f}  {entry.reason}"
        for place, entry in enumerate(answer.items, 1)
    ]
    if answer.fallback:
        lines.append("This is a fallback: nothing is known yet that follows from the request.")
    # An id may hold escape codes, which a terminal would obey.
    return "\n".join(line if line.isprintable() else ascii(line)[1:-1] for line in lines)


def _requests(name: str) -> Iterator["Request"]:
    from alsobuy.recommend.request import Request

    decoder = msgspec.json.Decoder(Request)
    source = sys.stdin.fileno() if name == "-" else name
    with open(source, encoding="utf-8-sig", errors="surrogateescape") as lines:  # noqa: PTH123
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield decoder.decode(line)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise InputError(f"{name}, line {number}: {error}") from None
