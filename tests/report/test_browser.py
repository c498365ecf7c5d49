from contextlib import contextmanager

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import eventscope as es
from eventscope.demo import fleet
from tests.report.streams import daily, with_follower

HOSTILE = "</script><img src=x onerror=alert(1)>"
# Without these, Chromium calls home as it starts.
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and checks what must hold for every page."""

    @contextmanager
    def open_page(report, **settings):
        path = tmp_path / "report.html"
        report.save(path)
        assert path.stat().st_size < 5_000_000
        complaints, requests = [], []
        with browser.new_context(offline=True, **settings) as context:
            page = context.new_page()
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda complaint: complaints.append(str(complaint)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            expect(page.locator(".chart:not(.drawn)")).to_have_count(0, timeout=60_000)
            assert page.locator("#timeline .chart").count() == 2
            for chart in page.locator("#next .chart").all():
                assert chart.locator(".mark-line path").count() == 3
            for chart in page.locator("#timeline .chart").all():
                assert chart.locator(".mark-area path").first.bounding_box()["width"] > 200
            for link in page.locator("a").evaluate_all("links => links.map(a => a.hash)"):
                assert page.locator(link).count() == 1, link
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            yield page
        assert complaints == []
        assert requests == [path.as_uri()]

    return open_page


def test_the_demo_fits_a_phone_and_links_to_its_evidence(opened):
    report = es.report(fleet().events)
    with opened(report, viewport={"width": 360, "height": 740}, color_scheme="dark") as page:
        assert page.locator(".findings li").count() == len(report.findings)
        page.locator(".findings li", has_text="bgp_peer_lost").locator("a").click()
        expect(page.locator(":target")).to_be_in_viewport()
        expect(page.locator(":target h3")).to_contain_text("link_down is followed by")
        assert page.locator("#rules .graph g title").count() == 3
        label = page.locator(".role-axis-label text").first
        assert label.evaluate("text => getComputedStyle(text).fill") == "rgb(154, 164, 174)"


def test_hostile_names_stay_text(opened):
    frame = daily([300] * 40, hosts=lambda at: [0.7, 0.1, 0.1, 0.1] if at > 20 else None)
    frame = with_follower(frame, "a", HOSTILE, lag=20)
    frame = with_follower(frame, "b", "`<b>{{ 7*7 }}" + "long" * 5000, lag=40)
    column = "datum['<i>'].x"
    frame = frame.with_columns(pl.col("host").replace("ash", HOSTILE)).rename({"host": column})
    with opened(es.report(es.read(frame, by=column))) as page:
        assert page.locator("img").count() == 0
        assert HOSTILE in page.locator(".findings").inner_text()
        assert "<b>{{ 7*7 }}" in page.locator("#rules").inner_text()
        assert f"{column} = </script><img" in page.locator("#timeline .chart").last.text_content()


def test_charts_keep_the_clocks_zone_in_any_browser(opened):
    report = es.report(es.read(daily([3000] * 2), tz="America/New_York"))
    drawn = []
    for zone in ("Asia/Tokyo", "America/New_York"):
        with opened(report, timezone_id=zone) as page:
            labels = page.locator(".chart").first.locator(".role-axis-label text")
            drawn.append(labels.all_text_contents())
            page.locator(".chart").first.hover(position={"x": 47, "y": 150})
            expect(page.locator(".vg-tooltip")).to_contain_text("1 Jan 2024, 00:00 to")
    assert drawn[0] == drawn[1]
    assert drawn[0][0] == "2024"


def test_a_numeric_clock_with_many_windows_stays_small(opened):
    frame = daily([300] * 40).sort("time").with_columns(time=pl.int_range(pl.len()))
    with opened(es.report(frame, cubescope=es.CubeScope(window=5))) as page:
        assert "Events per 25" in page.locator("figcaption").first.inner_text()
