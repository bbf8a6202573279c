"""Run the Faust app: keep sessions, learn, and publish lists to Kafka, until SIGTERM or Ctrl-C."""

import argparse
from pathlib import Path

from alsobuy.settings import GROUPS as GROUPS
from alsobuy.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--state", type=Path, required=True, metavar="DIR", help="this process's own folder"
    )
    parser.add_argument("--from", dest="start", metavar="WHERE", help="short for --start-from")


def run(args: argparse.Namespace, settings: Settings) -> None:
    from alsobuy.stream.kafka import host

    host.run(args.state, settings.but(start_from=args.start) if args.start else settings)
