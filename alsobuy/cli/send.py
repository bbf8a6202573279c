"""Put logs on the events topic, in time order and keyed by shopper."""

import argparse
import logging
from itertools import islice
from pathlib import Path

from alsobuy.errors import InputError
from alsobuy.settings import Settings
from alsobuy.settings.kafka import KafkaSettings
from alsobuy.settings.reading import ReadingSettings

GROUPS = (KafkaSettings, ReadingSettings)
log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="*", type=Path, metavar="LOG")
    parser.add_argument("--rate", type=float, metavar="N", help="most events a second")


def run(args: argparse.Namespace, settings: Settings) -> None:
    from tqdm import tqdm

    from alsobuy.events.log import read_log
    from alsobuy.stream.kafka.clients import quieten_clients
    from alsobuy.stream.kafka.sending import send

    if args.rate is not None and not args.rate > 0:
        raise InputError("--rate must be above 0")
    quieten_clients()
    with read_log(args.logs, settings) as source:
        messages = tqdm(source.messages(), total=len(source), unit=" events", disable=None)
        sent = send(messages, settings, args.rate)
        for rejected in islice(source.rejected, 5):
            log.warning("%s: %s", rejected.place, rejected.reason)
        print(f"sent {sent:,} events to {settings.events_topic[0]}", end="")
        print(f"; {source.rejected_count:,} could not be read" if source.rejected_count else "")
