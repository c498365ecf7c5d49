import re

import numpy as np
import polars as pl
import pytest

import eventscope as es
from tests.report.streams import DAY, at_seconds, daily, near

pytestmark = pytest.mark.usefixtures("quickly")


def section(page):
    return page.split('<section id="incidents">')[1].split("</section>")[0]


def words(markup):
    return " ".join(re.sub("<[^>]*>", " ", markup).replace("&nbsp;", " ").split())


def test_a_host_that_goes_missing_is_an_incident():
    frame = daily([800] * 50, hosts=lambda at: [0.0, 0.33, 0.33, 0.34] if at == 40 else None)
    report = es.report(es.read(frame.drop("label"), label="none", by="none"))
    [lull] = report.findings
    assert (lull.kind, lull.title) == ("lull", "Events with `host` = `ash` stopped on 10 Feb 2024")
    assert near(lull.start, 40)
    assert near(lull.end, 41)
    page = report.to_html()
    assert "<b>1 incident</b>" in page
    assert "There was 1 incident." in section(page)


@pytest.mark.parametrize(("number", "live"), [(30, "would have"), (0.5, "would not have")])
def test_a_burst_has_one_row_and_ordinary_days_have_none(number, live):
    flood = at_seconds(number * DAY + np.arange(800), label=["a"] * 800, host=["fir"] * 800)
    report = es.report(es.read(pl.concat([daily([400] * 50), flood]), by="none"))
    [incident] = report.to_json()["incidents"]
    _, burst = section(report.to_html()).split("<article")
    assert f"The past alone {live} raised it" in words(burst)
    assert "scan lists it as incident 0." in words(burst)
    assert burst.count('class="pair"') == len(incident["reasons"])
    start, end = map(float, re.search(r'data-from="(.*?)" data-to="(.*?)"', burst).groups())
    assert end - start == pytest.approx(800_000, abs=5_000)


def test_a_dozen_are_listed_oddest_first_and_the_rest_counted():
    def tenant(at):
        size = 100 + 40 * (at * 4 % 15)
        flood = at_seconds((5.5 + at) * DAY + np.arange(size))
        frame = pl.concat([daily([100] * 30, seed=at).select("time"), flood])
        return frame.with_columns(tenant=pl.lit(f"t{at}"))

    frame = pl.concat(map(tenant, range(15)))
    events = es.read(frame, attrs="none", label="none", by="none")
    report = es.report(events, cubescope=es.CubeScope(per="tenant"))
    page, incidents = report.to_html(), pl.DataFrame(report.to_json()["incidents"])
    assert len(incidents) == 15
    oddest = incidents.sort("score", descending=True, maintain_order=True)["incident"].to_list()
    rows = list(map(int, re.findall(r'<article class="row" id="incident-(\d+)"', page)))
    assert rows[:12] == oddest[:12]
    assert all(one.facts["slice"]["tenant"] == f"t{one.start.day - 6}" for one in report.findings)
    assert {finding.facts["incident"] for finding in report.findings} <= {*rows}
    assert "<b>15 incidents</b>" in page
    assert "There were 15 incidents" in section(page)
    assert f"{15 - len(rows)} lesser incident" in section(page)


def test_a_keys_step_has_that_keys_rates():
    small = daily([300] * 30 + [60] * 30, seed=1).with_columns(tenant=pl.lit("small"))
    frame = pl.concat([daily([3000] * 60).with_columns(tenant=pl.lit("large")), small])
    events = es.read(frame, attrs="host", label="none", by="none")
    [fall] = es.report(events, cubescope=es.CubeScope(per="tenant")).findings
    assert fall.title.startswith("Events with `tenant` = `small` fell by ")
    was, now = map(int, re.match(r"They went from (\d+) to (\d+) per day", fall.text).groups())
    assert (was, now) == pytest.approx((300, 60), rel=0.06)


def test_each_key_is_judged_on_its_own():
    small = daily([60] * 40 + [0] + [60] * 9, seed=1).with_columns(tenant=pl.lit("<b>small"))
    frame = pl.concat([daily([2000] * 50).with_columns(tenant=pl.lit("large")), small])
    events = es.read(frame, attrs="host", label="none", by="none")
    report = es.report(events, cubescope=es.CubeScope(per="tenant"))
    [finding] = report.findings
    assert finding.title == "Events with `tenant` = `<b>small` stopped on 10 Feb 2024"
    assert finding.facts["slice"] == {"tenant": "<b>small"}
    page = report.to_html()
    assert "--per tenant" in page
    assert "<b>small" not in page
