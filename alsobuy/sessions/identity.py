"""Which account a visitor's events belong to.

A login claims the visitor's earlier events that no other login has claimed, and those that
follow it within the session timeout. Later ones wait for the next login, which may be another
person's. Events only ever move from a visitor to an account, so two accounts never merge.
"""

from alsobuy.sessions.rows import Link

MOST_LINKS = 32


def linked(links: list[Link], other: str, time: int) -> list[Link]:
    """`links`, in time order, with one more sighting of `other`."""
    merged: list[Link] = []
    for link in sorted([*links, Link(other, time, time)], key=lambda link: link.first):
        if merged and merged[-1].other == link.other:
            merged[-1] = Link(link.other, merged[-1].first, max(merged[-1].last, link.last))
        else:
            merged.append(link)
    return merged[-MOST_LINKS:]


def account_at(links: list[Link], time: int, timeout: int) -> str | None:
    """The account that a visitor's event at `time` belongs to, if any."""
    for link in reversed(links):
        if link.first <= time <= link.last + timeout:
            return link.other
    return next((link.other for link in links if link.first > time), None)
