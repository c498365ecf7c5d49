"""Public holidays, from the package `holidays`."""

from datetime import MAXYEAR, MINYEAR
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import SettingsError
from eventscope.events.clock import Scale
from eventscope.extras import import_extra
from eventscope.text import quoted


def holiday_code(given: str, scale: Scale) -> str:
    """The code in capitals, once it is known to name a calendar that suits the clock."""
    if scale.kind != "date":
        raise SettingsError(
            "--holidays needs dates, but these times are plain numbers. "
            "Drop it, or give --epoch if they are Unix time."
        )
    _calendar(given, range(0))
    return given.strip().upper()


@lru_cache(maxsize=64)
def holiday_days(code: str, first_year: int, last_year: int) -> NDArray[np.int64]:
    """The holidays of these years and those between, as sorted days since 1970-01-01.

    They are local dates, and include the days on which a holiday is observed instead.
    """
    years = range(max(first_year, MINYEAR), min(last_year, MAXYEAR) + 1)
    days = np.array(sorted(_calendar(code, years)), "datetime64[D]").astype(np.int64)
    days.flags.writeable = False  # Every caller gets the same array.
    return days


def _calendar(code: str, years: range) -> Any:
    holidays = import_extra("holidays", extra="holidays", needed_by="--holidays")
    country, dash, region = code.strip().upper().partition("-")
    try:
        if not country.isalpha() or len(country) > 3:
            raise NotImplementedError  # Any name in the package would pass for a country.
        regions = {one.upper(): one for one in holidays.country_holidays(country).subdivisions}
    except NotImplementedError:
        raise SettingsError(
            f"--holidays: {quoted(code)} is not a country whose holidays are known. "
            "Give an ISO 3166 code, such as US, or DE-BY for a region."
        ) from None
    if dash and region not in regions:
        choices = f", or one of {', '.join(regions)} after the dash" if regions else ""
        raise SettingsError(
            f"--holidays: {country} has no region {quoted(region)}. Give {country} alone{choices}."
        )
    return holidays.country_holidays(country, subdiv=regions.get(region), years=years)
