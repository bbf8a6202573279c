from tests.kafka.shop import START, ask, call, url_of


def test_ratings_on_the_topic_give_predictions_until_their_shopper_is_deleted(app):
    stars = {"good": 5, "fair": 3, "bad": 1}
    events = [
        {"user": f"u{n}", "item": item, "type": "rating", "rating": rating, "ts": START + n}
        for n in range(50)
        for item, rating in stars.items()
    ]
    app.send(events)
    url, asked = url_of(app, app.start()), [{"user": "u1", "item": item} for item in stars]
    app.caught_up(len(events))

    def bases():
        ready = call(f"{url}/v1/ratings", asked)[0] == 200
        return ready and {each["basis"] for each in ask(f"{url}/v1/ratings", asked)}

    app.until(lambda: bases() == {"known"}, "predictions")
    good, fair, bad = (each["rating"] for each in ask(f"{url}/v1/ratings", asked))
    assert good > fair > bad
    ask(f"{url}/v1/shopper?user=u1", method="DELETE")
    app.until(lambda: bases() == {"unknown shopper"}, "the deletion")
