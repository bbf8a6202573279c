"""Sentences for the vectors: the sessions that just grew, and earlier ones again.

One pass is not twenty epochs, so each event earns the rehearsal of `epochs - 1` remembered ones.
"""

from typing import NamedTuple

import numpy as np

from alsobuy.compiled import Array, kernel
from alsobuy.events.batch import PURCHASE
from alsobuy.models.chance import below, uniform
from alsobuy.models.memory import ends_session

# Drawing evenly would rehearse the first events most and the latest hardly at all.
RECENCY = 3.0
_RUN = 32  # neighbouring events taken at one draw, which spares cache misses
_LONGEST = 1000


class Reading(NamedTuple):
    """How sessions become sentences."""

    purchases_only: bool
    collapse: bool  # consecutive repeats count once
    shortest: int
    shuffle_orders: bool  # the lines of an order have no sequence


@kernel
def draw(size: int, newest: int, count: int, chance: Array) -> Array:
    """`count` positions in a ring of `size` events, favouring those just before `newest`."""
    positions = np.empty(count, np.int64)
    at = 0
    for n in range(count):
        if n % _RUN == 0:
            at = newest + _RUN // 2 + int(size * uniform(chance) ** (1 / RECENCY))
        positions[n] = (at - n % _RUN) % size
    return positions


@kernel
def sentences(
    ring: Array, positions: Array, lead: int, reading: Reading, chance: Array
) -> tuple[Array, Array, Array]:
    """The sessions that end at one of `positions`: items, ends, and shopper keys.

    With `lead` of 0 or more, `positions` are the newest events, and a sentence takes in no more
    than that many older ones.
    """
    items = np.empty(2 * len(positions) + _LONGEST, np.int32)
    ends, shoppers = np.empty(len(positions), np.int64), np.empty(len(positions), np.uint64)
    used = count = 0
    for last in positions:
        if not ends_session(ring, last):
            continue
        if used + _LONGEST > len(items):
            items = np.concatenate((items, items))
        at, start, step, older = last, used, used, 0
        for _ in range(_LONGEST):
            trace = ring[at]
            older += (at - positions[0]) % len(ring) >= len(positions)
            if 0 <= lead < older:
                break
            wanted = trace["item"] >= 0 and (
                trace["kind"] == PURCHASE or not reading.purchases_only
            )
            if wanted and not (
                reading.collapse and used > start and items[used - 1] == trace["item"]
            ):
                place = step + below(chance, used - step + 1) if reading.shuffle_orders else used
                items[used] = items[place]
                items[place] = trace["item"]
                used += 1
            if trace["opens_session"]:
                break
            at, step = trace["before"], used if trace["opens_step"] else step
        if used - start < reading.shortest:
            used = start
        else:
            ends[count], shoppers[count] = used, ring[last]["shopper"]
            count += 1
    return items[:used], ends[:count], shoppers[:count]
