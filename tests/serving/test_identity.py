import time

HOUR = 3600


def events(start, *steps):
    return [step | {"ts": start + 10 * n} for n, step in enumerate(steps)]


def test_a_visitor_who_logs_in_keeps_their_session_and_history(server):
    now, visitor = int(time.time()), {"anonymous_id": "phone"}
    server.post("/v1/events", events(now - 30 * HOUR, visitor | {"item": "pro-easel"}))
    server.post("/v1/events", events(now - 60, visitor | {"item": "pro-tent"}))
    assert not server.get("/v1/personal", **visitor, user="", item="")["fallback"]
    login = visitor | {"type": "identify", "user": "ann"}
    server.post("/v1/events", events(now - 40, login, {"user": "ann", "item": "pro-cook-set"}))
    assert server.sessions(user="ann") == [["pro-easel"], ["pro-tent", "pro-cook-set"]]
    assert server.get("/v1/shopper", user="ann")["linked"] == ["phone"]
    for who in (visitor, {"user": "ann"}):
        seen = {"pro-easel", "pro-tent", "pro-cook-set"}
        assert not seen & set(server.items(**who, exclude="seen", k=1000))


def test_a_shared_device_does_not_merge_two_accounts(server):
    device = {"anonymous_id": "family-tablet"}
    steps = events(
        int(time.time()) - 100,
        device | {"item": "pro-tent"},
        device | {"type": "identify", "user": "bo"},
        device | {"item": "pro-cook-set"},
        device | {"type": "identify", "user": "cy"},
        device | {"item": "pro-easel"},
    )
    for step in steps:
        server.post("/v1/events", [step])
    assert server.sessions(user="bo") == [["pro-tent", "pro-cook-set"]]
    assert server.sessions(user="cy") == [["pro-easel"]]
    server.delete(user="bo")
    assert server.sessions(user="cy") == [["pro-easel"]]


def test_a_visitor_and_an_account_with_one_id_are_two_shoppers(server):
    server.post("/v1/events", [{"anonymous_id": "twin", "item": "pro-tent"}])
    assert server.sessions(user="twin") == []
    assert server.ask("DELETE", "/v1/shopper?user=twin&anonymous_id=twin").status_code == 400
    assert server.ask("DELETE", "/v1/shopper?user=").status_code == 400
    assert server.sessions(anonymous_id="twin") == [["pro-tent"]]
