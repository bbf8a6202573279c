"""Store a small state for later releases to open: `python make.py format-N`. Keep the old ones."""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from alsobuy import Shop
from alsobuy.demo import Traffic, products

events = Traffic(shoppers=60).past(120, until=1_700_000_000_000)
now = events[-1]["ts"]
with TemporaryDirectory() as folder:
    with Shop(Path(folder, "state"), size=8, threads=1) as shop:
        shop.put_products(products())
        shop.add(events)
        shop.update()
        shop.add(
            [
                {"user": "shopper-1", "item": "pro-tent", "rating": 5, "ts": now},
                {"anonymous_id": "phone", "item": "pro-tent", "ts": now - 2},
                {"anonymous_id": "phone", "user": "shopper-2", "type": "identify", "ts": now},
                {"user": "deleted", "type": "delete", "ts": now},
            ]
        )
        shop.update()
        keys = [key for key, _ in shop.sessions.store.shoppers()]
        expected = {
            "now": now,
            "counts": shop.learner.trainer.counts(),
            "histories": {key: shop.history(key)["ts"].tolist() for key in keys},
            "camping": [each.item for each in products() if each.categories == ["Camping"]],
        }
    # RocksDB's own logs name this machine and its folders, and a state opens without them.
    for path in [*Path(folder).rglob("LOG*"), Path(folder, "state", "lock")]:
        path.unlink()
    Path(folder, "expected.json").write_text(json.dumps(expected))
    shutil.make_archive(str(Path(__file__).parent / sys.argv[1]), "xztar", folder)
