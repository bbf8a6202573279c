import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from alsobuy.sessions.clock import DAY, HOUR, Clock

START = 1_700_000_000_000
STEADY = START + 60_000 * np.arange(20)


def test_one_wrong_date_on_a_whole_order_moves_nothing():
    clock, _ = Clock().after(np.concatenate([STEADY, np.full(50, START + 900 * DAY)]))
    assert clock.now == STEADY[-1]


def test_a_long_pause_ages_the_shop_by_a_day():
    clock, _ = Clock().after(np.concatenate([STEADY, STEADY + 200 * DAY]))
    assert clock.now == STEADY[-1] + 200 * DAY
    assert DAY <= clock.age < DAY + HOUR


def test_late_events_do_not_turn_it_back():
    clock, _ = Clock().after(np.concatenate([STEADY, STEADY - 3 * DAY]))
    assert clock.now == STEADY[-1]


def test_an_old_log_after_a_test_event_of_today_is_followed():
    clock, _ = Clock().after(np.concatenate([[START + 5000 * DAY], STEADY]))
    assert clock.now == STEADY[-1]


def test_it_settles_at_the_end_of_a_sparse_log():
    clock, _ = Clock().after(START + DAY * np.arange(6))
    assert clock.settled().now == START + 5 * DAY


@given(st.lists(st.integers(0, 100 * DAY), max_size=40), st.integers(0, 40))
def test_slicing_makes_no_difference_and_age_never_falls(times, cut):
    times = START + np.array(times, np.int64)
    whole, ages = Clock().after(times)
    assert Clock().after(times[:cut])[0].after(times[cut:])[0] == whole
    assert (np.diff(ages) >= 0).all()
