"""Run the Faust app: keep sessions, learn, and publish lists to Kafka, until SIGTERM or Ctrl-C.

A worker also serves the HTTP API. Several can share a machine, so without --port it takes a free
one.
"""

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
    from alsobuy.serving.server import Server
    from alsobuy.stream.kafka import host

    if args.start:
        settings = settings.but(start_from=args.start)
    if "port" not in settings.given:
        settings = settings.but(port=0)
    host.run(args.state, settings, None if settings.role == "trainer" else Server(settings))
