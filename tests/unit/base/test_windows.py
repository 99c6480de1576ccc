from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._base.windows import spans, why_closed
from hypothesis import given
from hypothesis import strategies as st

WEEKEND = "Sat,Sun 02:00-05:00 Europe/Oslo"


@pytest.mark.parametrize(
    "text",
    [
        "sat, sun 2:00 - 5:00 europe/oslo",
        "Saturday and Sunday 02.00\u201305.00 Europe/Oslo",
        " Sa-Su  2-5 Europe/Oslo;",
        "WEEKENDS 02:00 to 05:00\u00a0Europe/Oslo",
        "Saturdays & Sundays, 02:00-05:00 Europe/Oslo",
    ],
)
def test_a_window_reads_the_same_however_it_is_typed(text):
    assert spans(text) == spans(WEEKEND)


@pytest.mark.parametrize(
    ("text", "moment", "is_open"),
    [
        (WEEKEND, "2027-01-02T01:00", True),
        (WEEKEND, "2027-01-02T00:59", False),
        (WEEKEND, "2027-01-02T04:00", False),
        (WEEKEND, "2027-07-03T00:00", True),
        (WEEKEND, "2027-01-04T01:00", False),
        ("Fri 22:00-04:00 UTC", "2027-01-02T03:59", True),
        ("Fri 22:00-04:00 UTC", "2027-01-01T03:00", False),
        ("Fri-Mon UTC", "2027-01-04T23:59", True),
        ("Fri-Mon UTC", "2027-01-05T00:00", False),
        ("22:00-24:00 America/Port-au-Prince", "2027-01-05T04:30", True),
        ("Mon-Fri 01:00-02:00; Sun Asia/Tokyo", "2027-01-03T16:30", True),
        ("always", "2027-01-05T00:00", True),
    ],
)
def test_it_is_open_by_the_sites_own_clock(text, moment, is_open):
    assert (why_closed(text, datetime.fromisoformat(moment).replace(tzinfo=UTC)) is None) == is_open


def test_a_closed_one_says_when_it_opens_even_if_summer_time_skips_a_week():
    said = why_closed("Sun 02:00-03:00 Europe/Oslo", datetime(2027, 3, 27, tzinfo=UTC))
    assert said.endswith("opens on Sun 2027-04-04 at 02:00")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Sat 02:00-05:00", "names no time zone"),
        ("Sat 02:00-05:00 Europe/Olso", "is not a time zone"),
        ("Sat 2am-5am UTC", "is not a window"),
        ("Sat 02:00-05:00 CET", "is not a window"),
        ("Sat 02:00-02:00 UTC", "two different times"),
        ("Sat 02:60-25:00 UTC", "two different times"),
        ("Mon\u2013Fri 22:00\u201304:00 UTC+1", "has an offset from UTC"),
        ("Lordag UTC", "neither a day"),
        ("Fri", "quotes inside the quotes"),
        ("UTC", "is not a window"),
        (";", "is not a window"),
        ("Sat " * 200, "longer than"),
    ],
    ids=range(12),
)
def test_what_is_doubtful_is_refused(text, said):
    with pytest.raises(InvalidInput, match=said):
        spans(text)


@given(
    st.sets(st.sampled_from(["Mon", "Wed", "Sat", "Sun"]), min_size=1),
    st.lists(st.integers(0, 47), min_size=2, max_size=2, unique=True),
    st.sampled_from(["UTC", "Europe/Oslo", "Australia/Lord_Howe", "America/Santiago"]),
    st.datetimes(datetime(2027, 1, 1), datetime(2028, 1, 1), timezones=st.just(UTC)),
)
def test_it_is_open_at_its_next_opening(days, halves, zone, now):
    times = "-".join(f"{half // 2}:{half % 2 * 30:02}" for half in halves)
    (span,) = spans(f"{','.join(sorted(days))} {times} {zone}")
    opens = span.next_opening(now)
    assert now < opens < now + timedelta(days=15)
    assert span.is_open(opens)


@given(st.text("SatunMo ,;-:0125/UTC", max_size=25))
def test_any_text_is_a_window_or_is_refused(text):
    try:
        said = why_closed(text, datetime(2027, 1, 1, tzinfo=UTC))
    except InvalidInput as error:
        said = str(error)
    assert said is None or "window" in said or "time" in said
