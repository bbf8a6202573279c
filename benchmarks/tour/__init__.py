"""The seconds that each command, Python call and HTTP route takes on a replayed state.

It learns, deletes a shopper, loads a catalogue record for every item and, with `--part kafka`,
goes live. So give it a copy of the state. What is quick is repeated, and its median counts.
"""

import argparse
from pathlib import Path

from benchmarks.tail import Tail
from benchmarks.tour import commands, hosts, python

PARTS = {
    "commands": commands.measure,
    "python": python.measure,
    "serve": hosts.embedded,
    "kafka": hosts.kafka,
    "catalog": commands.with_catalogue,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument("--state", type=Path, required=True, help="a replay of that log")
    parser.add_argument("--part", nargs="+", choices=PARTS, default=["commands", "python", "serve"])


def run(args: argparse.Namespace) -> dict[str, float]:
    tail, figures = Tail(args.log), {}
    for part in args.part:
        for name, seconds in PARTS[part](tail, args.state):
            print(f"{seconds:12.6f}  {part}: {name}", flush=True)
            figures[f"{part}: {name}"] = float(f"{seconds:.3g}")
    return figures
