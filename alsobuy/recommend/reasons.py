"""Why an item is in a list, by its source. `{}` is the item that it follows from."""

from alsobuy.compiled import Array
from alsobuy.models import covisits
from alsobuy.models.model import Model
from alsobuy.recommend import candidates, paper
from alsobuy.recommend.catalog import Catalog
from alsobuy.recommend.request import Entry

REASONS = {
    covisits.FOLLOWS: "Chosen after {}",
    covisits.SESSION: "Chosen in the same visit as {}",
    covisits.SHOPPER: "Chosen by shoppers who chose {}",
    covisits.BOUGHT: "Bought with {}",
    covisits.SECOND_HOP: "Related to {}",
    candidates.ALIKE: "Similar to {}",
    candidates.TRENDING: "Trending",
    candidates.THIS_VISIT: "Seen in this visit",
    candidates.SEEN_EARLIER: "Seen in an earlier visit",
    candidates.BOUGHT_EARLIER: "Bought before",
    paper.TASTE: "Close to this shopper's taste",
    paper.BOUGHT_ALIKE: "Bought in orders like those with {}",
}
# These follow from the catalogue, and `{}` is a category.
POPULAR_IN, NEW_IN, NEW = "Popular in {}", "New in {}", "New"
_MOST_KEPT = 200_000


class Wording:
    """Turns one model's picks into entries. A reason gives an item's title, if it has one."""

    def __init__(self, model: Model, catalog: Catalog) -> None:
        self._model, self._catalog = model, catalog
        self._reasons: dict[tuple[int, int], str] = {}
        self._revision = catalog.revision

    def entries(self, picks: Array) -> list[Entry]:
        if self._revision != self._catalog.revision or len(self._reasons) > _MOST_KEPT:
            self._reasons, self._revision = {}, self._catalog.revision
        item, known = self._model.item, self._reasons.get
        # This gives six decimals in a third of the time that `round(score, 6)` takes.
        return [
            Entry(
                item(row),
                (score * 1e6 + 0.5) // 1 / 1e6,
                known((source, origin)) or self._reason(source, origin),
            )
            for row, score, source, origin in picks.tolist()
        ]

    def _reason(self, source: int, origin: int) -> str:
        title = self._catalog.title(self._model.item(origin)) if origin >= 0 else ""
        reason = self._reasons[source, origin] = REASONS[source].format(title)
        return reason
