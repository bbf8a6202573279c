"""Why an item is in a list, by its source. `{}` is the item that it follows from."""

from alsobuy.models import covisits
from alsobuy.recommend import candidates, paper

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
