from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alsobuy.errors import InputError

T = 1_706_713_500_000  # 2024-01-31 15:05 UTC


def log(*times):
    return "user,item,ts\n" + "".join(f'u,i,"{ts}"\n' for ts in times)


SPELLINGS = """\
1706713500|1706713500.0|1706713500.0004|1706713500000|1706713500000999|1706713500000000001
1.7067135e9|2024-01-31T15:05:00Z|2024-01-31 15:05|2024-01-31 15:05:00.000999999|20240131150500
2024-01-31T20:35:00+05:30|2024-01-31T10:05:00-0500|2024-01-31 16:05:00+01|2024-01-31 15:05:00 UTC
2024/01/31 15:05:00|31/01/2024 15:05|1/31/2024 3:05 PM|1/31/24 15:05|31.01.2024 15:05:00
31 Jan 2024 15:05|31-JAN-24 15:05|January 31, 2024 3:05 pm|Wed, 31 Jan 2024 15:05:00 GMT"""


@pytest.mark.parametrize("text", SPELLINGS.replace("\n", "|").split("|"))
def test_every_spelling_gives_the_same_instant(text, read, decode):
    assert read(log(text)).times == decode({"user": "u", "item": "i", "ts": text}).times == [T]


def test_one_column_may_mix_spellings(read):
    spellings = [text for text in SPELLINGS.replace("\n", "|").split("|") if text[:2] != "1/"]
    assert read(log(*spellings)).times == [T] * len(spellings)


FORMS = ["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%m/%Y %I:%M:%S.%f %p %z", "%a, %d %b %Y %H:%M:%S.%f %z"]
ZONES = st.integers(-720, 840).map(lambda minutes: timezone(timedelta(minutes=minutes)))
MOMENTS = st.datetimes(datetime(1971, 1, 1), datetime(2099, 1, 1), timezones=ZONES)


@given(st.lists(st.tuples(MOMENTS, st.sampled_from(FORMS)), min_size=1, max_size=12))
def test_a_column_of_written_times_is_read_back(read, written):
    epoch, unit = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
    outcome = read(
        log(*(moment.strftime(form) for moment, form in written)), date_order="day-first"
    )
    assert outcome.times == sorted((moment - epoch) // unit for moment, _ in written)


def test_the_rest_of_the_column_settles_day_and_month(read, monkeypatch):
    monkeypatch.setattr("alsobuy.events.files.blocks.BLOCK_BYTES", 40)
    assert read(log(*["01/02/2024"] * 5, "13/02/2024")).times[0] == read(log("2024-02-01")).times[0]
    assert read(log(*["01/02/2024"] * 5, "02/13/2024")).times[0] == read(log("2024-01-02")).times[0]


def test_another_file_of_the_log_settles_day_and_month(read):
    assert (
        read(log("01/02/2024"), log("13/02/2024")).times
        == read(log("2024-02-01", "2024-02-13")).times
    )


def test_a_date_that_nothing_settles_names_the_option(read, decode):
    with pytest.raises(InputError, match=r"line 3: ambiguous date '01/02/2024'.*--date-order"):
        read(log("01/01/2024", "01/02/2024"))
    assert "--date-order" in decode({"user": "u", "item": "i", "ts": "01/02/2024"}).rejected[0][1]
    assert read(log("01/02/2024"), date_order="month-first").times == read(log("2024-01-02")).times


def test_the_zone_applies_only_to_times_that_name_none(read):
    local = log("2024-01-31 10:05:00", "2024-01-31 15:05:00Z", T)
    assert read(local, time_zone="America/New_York").times == [T] * 3


def test_times_around_a_change_of_the_clocks_are_kept(read):
    local = read(log("2024-03-10 02:30", "2024-11-03 01:30"), time_zone="America/New_York")
    assert local.times == read(log("2024-03-10 07:30", "2024-11-03 05:30")).times


@pytest.mark.parametrize(
    ("text", "form", "expected"),
    [
        ("45322.6284722222", "excel", T),
        ("90", "s", 90_000),
        ("90", "ms", 90),
        ("2024|031|15h05", "%Y|%j|%Hh%M", T),
    ],
)
def test_an_unclear_time_is_refused_until_its_format_is_given(read, text, form, expected):
    assert "--time-format" in read(log(text)).rejected[0][1]
    assert read(log(text), time_format=form).times == [expected]


@pytest.mark.parametrize(
    "text", ["0001-01-01T00:00:00Z", "9999-12-31", "2024-02-30", "1.70671E+12", "0", "24-01-05"]
)
def test_a_placeholder_or_damaged_time_is_rejected(read, text):
    outcome = read(log(T, text))
    assert (outcome.times, [line for line, _ in outcome.rejected]) == ([T], [3])


def test_a_date_column_and_a_time_column_are_one_instant(read):
    assert read("Date,Time,Transaction,Item\n31/01/2024,15:05,1,Bread\n").times == [T]
