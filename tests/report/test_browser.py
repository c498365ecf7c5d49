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
PATIENCE = 180_000  # milliseconds, which only a failing test waits


@pytest.fixture(scope="module")
def browser(chromium):
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and checks what must hold for every page."""

    @contextmanager
    def open_page(html, **settings):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        assert path.stat().st_size < 5_000_000
        complaints, requests = [], []
        with browser.new_context(offline=True, **settings) as context:
            context.set_default_timeout(PATIENCE)
            page = context.new_page()
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda complaint: complaints.append(str(complaint)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            expect(page.locator(".chart:not(.drawn)")).to_have_count(0)
            assert page.locator("#timeline .chart").count() >= 1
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


@pytest.fixture(scope="module")
def demo():
    return es.report(fleet().events).to_html()


def axes(page):
    """The labels of each zooming chart's time axis, once the last change is drawn."""
    return page.evaluate("""async () => {
        for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
        return [...document.querySelectorAll(".stage [aria-label^='X-axis']")].map(
            (axis) => [...axis.querySelectorAll("text")].map((text) => text.textContent).sort());
    }""")


def test_the_timeline_zooms_by_mouse_keys_and_links(opened, demo):
    with opened(demo) as page:
        per, stage, whole = page.locator(".per"), page.locator(".stage"), axes(page)
        assert page.locator(".stage .mark-line path").first.bounding_box()["width"] > 200
        signs = page.locator(".stage .mark-symbol path[fill='var(--alert)']")
        assert signs.count() == page.locator("#incidents article").count() > 1
        stage.scroll_into_view_if_needed()
        box = stage.bounding_box()
        page.mouse.move(box["x"] + 300, box["y"] + 150)
        page.mouse.down()
        page.mouse.move(box["x"] + 400, box["y"] + 150)
        page.mouse.up()
        expect(per).to_have_text("per hour")
        volume, shares = axes(page)
        assert volume == shares != whole[0]
        assert {label[-3:] for label in volume} <= {"Mar", ":00"}

        page.keyboard.press("ArrowRight")
        assert axes(page)[0] != volume
        page.keyboard.press("ArrowLeft")
        assert axes(page)[0] == volume
        page.keyboard.press("0")
        assert axes(page) == whole
        page.keyboard.press("+")
        expect(per).to_have_text("per 6 h")
        page.get_by_role("button", name="Show all").click()
        expect(per).to_have_text("per day")

        page.locator("#incidents article", has_text="A burst").locator(".zoom-to").click()
        expect(per).to_have_text("per 15 min")
        expect(stage).to_be_in_viewport()
        assert f"{fleet().incident.start:%H:%M}" in axes(page)[0]
        sign = signs.bounding_box()
        assert sign["x"] == pytest.approx(box["x"] + box["width"] / 2, abs=20)


def test_a_phone_links_to_the_evidence_and_zooms_by_touch(opened, demo):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
    with opened(demo, color_scheme="dark", **phone) as page:
        assert page.locator(".findings li").count() == 5
        page.locator(".findings li", has_text="bgp_peer_lost").locator("a").click()
        expect(page.locator(":target")).to_be_in_viewport()
        expect(page.locator(":target h3")).to_contain_text("link_down is followed by")
        assert page.locator("#rules .arc").count() == 3
        label = page.locator(".role-axis-label text").first
        assert label.evaluate("text => getComputedStyle(text).fill") == "rgb(154, 164, 174)"

        page.locator(".stage").scroll_into_view_if_needed()
        y = page.locator(".stage").bounding_box()["y"] + 150
        screen = page.context.new_cdp_session(page)

        def gesture(*moves):
            kinds = ["touchStart", *["touchMove"] * (len(moves) - 1), "touchEnd"]
            for kind, places in zip(kinds, [*moves, []], strict=True):
                points = [{"x": x, "y": y, "id": at} for at, x in enumerate(places)]
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        gesture([170, 210], [130, 250], [50, 330])
        expect(page.locator(".per")).to_have_text("per hour")
        pinched = axes(page)
        gesture([300], [200], [80])
        assert axes(page) != pinched
        expect(page.locator(".per")).to_have_text("per hour")


def test_choosing_a_label_shows_its_tree_and_paper_gets_every_chart(opened, demo):
    with opened(demo, viewport={"width": 690, "height": 900}, color_scheme="dark") as page:
        panel = page.locator(".panel:visible")
        expect(panel.locator("h3")).to_contain_text("bgp_peer_lost")
        page.get_by_role("radio", name="temperature_high").click()
        expect(panel.locator(".tree")).to_contain_text("fan_failure")
        expect(panel.locator(".telling")).to_contain_text("fan_failure")
        assert panel.locator(".curve path:not([class])").bounding_box()["height"] > 20
        expect(page.locator(".arc.lit title")).to_contain_text("fan_failure → temperature_high")
        page.keyboard.press("ArrowUp")
        expect(panel.locator("h3")).to_contain_text("fan_failure")
        expect(panel).to_contain_text("What comes after it")

        page.emulate_media(media="print")
        assert page.locator("button:visible, nav:visible").count() == 0
        assert page.locator(".chart svg:visible").count() == page.locator(".chart").count()
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(28, 33, 39)"


def test_hostile_names_stay_text(opened, briefly):
    frame = daily([300] * 40, hosts=lambda at: [0.7, 0.1, 0.1, 0.1] if at > 20 else None)
    frame = with_follower(frame, "a", HOSTILE, lag=20)
    frame = with_follower(frame, "b", "`<b>{{ 7*7 }}" + "long" * 5000, lag=40)
    column = "datum['<i>'].x"
    frame = frame.with_columns(pl.col("host").replace("ash", HOSTILE)).rename({"host": column})
    with opened(es.report(es.read(frame, by=column)).to_html()) as page:
        assert page.locator("img").count() == 0
        assert HOSTILE in page.locator(".findings").inner_text()
        assert "<b>{{ 7*7 }}" in page.locator("#rules").inner_text()
        page.get_by_role("radio", name=HOSTILE).click()
        assert HOSTILE in page.locator(".panel:visible h3").inner_text()
        assert f"{column} = </script><img" in page.locator("#timeline .chart").last.text_content()


def test_charts_keep_the_clocks_zone_in_any_browser(opened):
    report = es.report(es.read(daily([3000] * 2), tz="America/New_York", label="none", by="none"))
    with opened(report.to_html(), timezone_id="Asia/Tokyo") as page:
        chart = page.locator(".chart").first
        assert chart.locator(".role-axis-label text").first.text_content() == "2024"
        chart.hover(position={"x": 47, "y": 150})
        expect(page.locator(".vg-tooltip")).to_contain_text("1 Jan 2024, 00:00 to")


def test_a_numeric_clock_with_many_windows_stays_small(opened):
    frame = daily([300] * 40).sort("time").with_columns(time=pl.int_range(pl.len()))
    events = es.read(frame, label="none", by="none")
    with opened(es.report(events, cubescope=es.CubeScope(window=5)).to_html()) as page:
        expect(page.locator(".per")).to_have_text("per 25 units")
        for _ in range(4):
            page.get_by_role("button", name="Zoom in").click()
        expect(page.locator(".per")).to_have_text("per 5 units")
