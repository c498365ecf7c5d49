import numpy as np
import polars as pl
import pytest

import eventscope as es
from tests.report.streams import DAY, at_seconds, daily, day

pytestmark = pytest.mark.usefixtures("quickly")


def test_a_host_that_goes_missing_is_an_incident():
    frame = daily([800] * 50, hosts=lambda at: [0.0, 0.33, 0.33, 0.34] if at == 40 else None)
    report = es.report(es.read(frame.drop("label"), label="none", by="none"))
    assert [finding.start for finding in report.findings] == [day(40)]
    assert "1 alerted, in 1 incident" in report.to_html()


def test_a_burst_that_alerts_has_one_row_and_ordinary_days_have_none():
    flood = at_seconds(30 * DAY + np.arange(800), label=["a"] * 800, host=["fir"] * 800)
    page = es.report(es.read(pl.concat([daily([400] * 50), flood]), by="none")).to_html()
    section = page.split('<section id="incidents">')[1].split("</section>")[0]
    rows, costliest = section.split('id="costliest"')
    _, burst = rows.split("<article")
    assert "31 Jan 2024" in burst
    assert "as incident 0." in burst
    assert "31 Jan 2024" in costliest.split("<tr>")[2]


def test_each_key_is_judged_on_its_own():
    small = daily([60] * 40 + [0] + [60] * 9, seed=1).with_columns(tenant=pl.lit("<b>small"))
    frame = pl.concat([daily([2000] * 50).with_columns(tenant=pl.lit("large")), small])
    events = es.read(frame, attrs="host", label="none", by="none")
    report = es.report(events, cubescope=es.CubeScope(per="tenant"))
    [finding] = report.findings
    assert finding.title == "Unusually few events for `tenant` = `<b>small` on 10 Feb 2024"
    page = report.to_html()
    assert "--per tenant" in page
    assert "<b>small" not in page
