"""Compiling the kernels before a server needs them, so that no request waits for the compiler."""

import logging
import threading
from tempfile import TemporaryDirectory

from alsobuy.settings import Settings
from alsobuy.stream.embedded.shop import Shop

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 8


def warm_up(settings: Settings) -> None:
    """Take a throwaway shop of the same recipe through every path. Kernels are cached on disk."""
    notice = threading.Timer(
        _PATIENCE_SECONDS, log.info, ["Compiling for this machine. Only a first start does this."]
    )
    notice.start()
    try:
        with (
            TemporaryDirectory(prefix="alsobuy-") as folder,
            Shop(folder, Settings.of(recipe=settings.recipe)) as shop,
        ):
            _exercise(shop)
    finally:
        notice.cancel()


def _exercise(shop: Shop) -> None:
    for start in (0, 60):
        shop.add(
            {"user": n // 6, "item": n % 7, "type": "purchase", "ts": 1_700_000_000_000 + n * 1000}
            for n in range(start, start + 60)
        )
        shop.update()
    shop.recommend(user=1, exclude_items=[1], cursor="")
    shop.recommend(item=1)
    shop.recommend(item=1, kind="together")
    shop.recommend(k=200)
