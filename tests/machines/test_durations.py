from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from phaseline.machines.durations import format_duration, parse_duration


@given(st.timedeltas(timedelta(0), timedelta(days=36_500)))
def test_a_duration_is_read_back_as_it_was_written(duration):
    assert parse_duration(format_duration(duration)) == duration
