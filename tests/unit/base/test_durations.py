from datetime import UTC, date, datetime

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._base.quantities import duration, moment, seconds
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(0, 99), st.integers(0, 999), st.integers(1, 9999), st.sampled_from(["", " "]), st.booleans())
def test_a_duration_is_the_sum_of_its_terms(hours, minutes, milliseconds, gap, shouted):
    text = gap.join([f"{hours}h", f"{minutes}m", ".5s", f"{milliseconds}ms"])
    expected = hours * 3600 + minutes * 60 + 0.5 + milliseconds / 1000
    assert duration(text.upper() if shouted else text) == pytest.approx(expected)


@pytest.mark.parametrize(("text", "length"), [("90", 90), ("1h30m", 5400), ("1.5 h", 5400), ("+1w1d", 691_200)])
def test_every_option_takes_the_same_spellings(text, length):
    assert seconds(text) == length


@pytest.mark.parametrize("text", ["", "-5s", "s", "1h30", "1.5.5s", "1e3s", "1mo", "1y", "1,5h", "1s" * 5000])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(InvalidInput, match="is not a length of time"):
        duration(text)


def test_an_age_may_have_several_terms():
    assert moment("1h30m", datetime(2026, 3, 1, 12, tzinfo=UTC)) == datetime(2026, 3, 1, 10, 30, tzinfo=UTC)


@given(
    st.dates(date(2000, 1, 1), date(2099, 1, 1)), st.sampled_from(["%Y/%m/%d", "%Y.%-m.%-d", "%d.%m.%Y", "%Y-%m-%d"])
)
def test_a_date_reads_the_same_however_it_is_spelt(day, spelling):
    assert moment(f"{day:{spelling}} 14:00", datetime.now(UTC)) == datetime(*day.timetuple()[:3], 14, tzinfo=UTC)


def test_a_date_with_slashes_counts_only_if_it_tells_its_day():
    now = datetime.now(UTC)
    assert moment("30/06/2027", now) == moment("6/30/2027", now) == datetime(2027, 6, 30, tzinfo=UTC)
    for text in ("06/07/2027", "06-07-2027", "30.06.27"):
        with pytest.raises(InvalidInput, match="which is the day"):
            moment(text, now)
