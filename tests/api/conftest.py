import polars as pl
import pytest

from eventscope.demo import fleet


@pytest.fixture(scope="session")
def alarms():
    """Four weeks of one site's alarms, with the columns of the README's example."""
    events = fleet(0).events
    first_weeks = pl.col("time") < pl.col("time").min() + pl.duration(weeks=4)
    return events.filter(first_weeks, site="oslo").select("device", "alarm", at="time")
