"""The routes that give lists and predicted ratings."""

from functools import partial
from typing import Annotated

import msgspec
from aiohttp import web

from alsobuy.errors import InputError
from alsobuy.recommend.ratings import Prediction
from alsobuy.recommend.request import MOST_TERMS, Answer, Kind, Request, attributes_of
from alsobuy.serving.reading import batch_of, body_of, converted, decoded, query_of
from alsobuy.serving.routes import Route, parameters_of
from alsobuy.serving.shapes import RatingQuestion
from alsobuy.settings import Settings
from alsobuy.stream.backend import Backend

_REQUEST, _QUESTION = msgspec.json.Decoder(Request), msgspec.json.Decoder(RatingQuestion)
_REPEATABLE = ("session", "exclude_items", "categories", "attributes")
_Pairs = Annotated[
    list[Annotated[str, msgspec.Meta(pattern="=")]], msgspec.Meta(max_length=MOST_TERMS)
]
_KINDS: dict[Kind, str] = {
    "personal": "A list for a shopper, a session, or a shopper on an item's page",
    "similar": "Items like `item`",
    "together": "Items bought with `item`, or with the cart in `session`",
    "trending": "What to show a stranger",
}


class ListRoutes:
    """Ids go in the query and never in the path, where proxies rewrite `%2F` and `..`."""

    def __init__(self, backend: Backend, settings: Settings) -> None:
        self._backend, self._limits = backend, settings

    def routes(self) -> list[Route]:
        query = parameters_of(Request) | {"attributes": _Pairs}
        del query["kind"]
        by_kind = [
            Route("GET", f"/v1/{kind}", "read", text, partial(self._get, kind), Answer, query=query)
            for kind, text in _KINDS.items()
        ]
        return [
            Route("POST", "/v1/recommend", "read", "Any list", self._post, Answer, Request),
            *by_kind,
            Route(
                "POST",
                "/v1/ratings",
                "read",
                "Predicted ratings, in the order asked",
                self._ratings,
                list[Prediction],
                list[RatingQuestion],
            ),
        ]

    async def _post(self, request: web.BaseRequest) -> Answer:
        return await self._backend.recommend(
            decoded(await body_of(request, self._limits), _REQUEST)
        )

    async def _get(self, kind: Kind, request: web.BaseRequest) -> Answer:
        fields = {"cursor": "", "kind": kind} | query_of(request, _REPEATABLE)
        if fields["kind"] != kind:
            raise InputError("bad query: the path gives the `kind`")
        if "attributes" in fields:
            fields["attributes"] = attributes_of(fields["attributes"])
        return await self._backend.recommend(converted(fields, Request))

    async def _ratings(self, request: web.BaseRequest) -> list[Prediction]:
        users, items = [], []
        for index, element in enumerate(await batch_of(request, self._limits)):
            try:
                question = decoded(element, _QUESTION)
            except InputError as error:
                raise InputError(f"element {index}: {error}") from None
            users.append(str(question.user))
            items.append(str(question.item))
        return await self._backend.predict_ratings(users, items)
