"""Each vendor's shape works with no options, as a file and as messages."""

import polars as pl
import pytest

T = 1_700_000_000_000
ISO = "2023-11-14T22:13:20.000Z"


def segment(event, **properties):
    fields = {"userId": None, "anonymousId": "v", "timestamp": ISO, "messageId": event}
    return fields | {"type": "track", "event": event, "properties": properties}


def ga4(name, *items, order="(not set)"):
    return {
        "event_date": "20231114",
        "event_timestamp": T * 1000 + 999,
        "event_name": name,
        "user_id": None,
        "user_pseudo_id": "1.50",
        "ecommerce": {"transaction_id": order},
        "items": [{"item_id": item, "item_name": "Mug", "quantity": 1} for item in items],
    }


LINES = [{"product_id": item, "sku": "other", "price": 1.5, "quantity": 1} for item in "bc"]
METARANK = {"id": "e", "timestamp": str(T), "user": "u", "session": "s"}
OBJECTS = {
    "Segment": (
        [
            segment("Product Viewed", product_id="a", sku="other"),
            segment("Added Product", product_id="b", quantity=2),
            segment("Product List Viewed", products=[{"product_id": "a"}]),
            {"type": "page", "anonymousId": "v", "timestamp": ISO},
            {"type": "identify", "userId": "u", "timestamp": ISO},
            {"type": "alias", "previousId": "v", "userId": "u", "timestamp": ISO},
            segment("Order Completed", order_id="o", products=LINES),
            segment("Order Refunded", order_id="o", products=[{"product_id": "b"}]),
        ],
        ["a:v a view", "a:v b cart", "a:v u:u identify", "a:v b purchase", "a:v c purchase"],
        4,
    ),
    "GA4": (
        [
            ga4("page_view"),
            ga4("click"),
            ga4("view_item", "a"),
            ga4("view_item", "a", "b"),
            ga4("select_item", "(not set)"),
            ga4("add_to_cart", "b"),
            ga4("purchase", "a", "b", order="o"),
        ],
        ["a:1.50 a view", "a:1.50 b cart", "a:1.50 a purchase", "a:1.50 b purchase"],
        4,
    ),
    "Metarank": (
        [
            METARANK | {"event": "interaction", "type": "click", "item": "a"},
            METARANK | {"event": "ranking", "items": [{"id": "a"}]},
            {"event": "item", "id": "f", "timestamp": str(T), "item": "a"},
        ],
        ["a:s u:u identify", "u:u a view"],
        2,
    ),
    "Gorse": (
        [{"FeedbackType": "read", "UserId": "u", "ItemId": "a", "Timestamp": ISO}],
        ["u:u a view"],
        0,
    ),
}


def described(outcome):
    assert (set(outcome.times), outcome.rejected) == ({T}, [])
    return [" ".join(row[:3]) for row in outcome.rows]


@pytest.mark.parametrize("vendor", OBJECTS)
def test_objects_give_the_same_events_as_messages_lines_and_parquet(vendor, decode, read, tmp_path):
    objects, expected, skipped = OBJECTS[vendor]
    messages, path = decode(*objects), tmp_path / "export.parquet"
    assert (described(messages), messages.skipped) == (expected, skipped)
    pl.DataFrame(objects, infer_schema_length=None).write_parquet(path)
    for outcome in read(objects), read(path):
        assert outcome.exactly == messages.exactly
        assert (sum(outcome.skipped.values()), outcome.rejected) == (skipped, [])


TABLES = {
    "Personalize": (
        "USER_ID,ITEM_ID,EVENT_TYPE,TIMESTAMP\nu,a,Purchase,1700000000",
        "u:u a purchase",
    ),
    "Gorse": (
        "feedback_type,user_id,item_id,time_stamp\nstar,u,a,2023-11-14 22:13:20 +0000 UTC",
        "u:u a cart",
    ),
    "RecBole": ("user_id:token\titem_id:token\ttimestamp:float\nu\ta\t1700000000.0", "u:u a view"),
    "RetailRocket": (
        f"timestamp,visitorid,event,itemid,transactionid\n{T},7,addtocart,9,",
        "u:7 9 cart",
    ),
    "MovieLens": ("userId,movieId,rating,timestamp\n1,2,3.5,1700000000", "u:1 2 rating"),
    "MovieLens 1M": ("1::2::5::1700000000\n", "u:1 2 rating"),
    "Segment, flattened": (
        f"anonymousId,event,properties.product_id,timestamp\nv,Product Clicked,a,{ISO}",
        "a:v a view",
    ),
}


@pytest.mark.parametrize("vendor", TABLES)
def test_a_vendors_table_is_read_with_no_options(vendor, read):
    text, expected = TABLES[vendor]
    assert described(read(text, check=True)) == [expected]


def test_an_orders_returned_lines_are_left_out(decode):
    lines = [{"product_id": "a", "quantity": -1}, {"product_id": "b"}]
    assert described(decode(segment("Order Completed", products=lines))) == ["a:v b purchase"]
