import json

from tests.end_to_end.support import CAUSE, asks_for_a_test, in_browser

BRIGHTNESS = """property => getComputedStyle(document.body)[property]
    .match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + Number(part), 0) / 3"""


def test_the_page_in_a_browser(project):
    project.write_user_config('[llm_gateway.prices."local:test"]\ninput = 2\noutput = 10')
    project.investigate()
    assert project.run("report", "last", "-o", "report.html").status == 0
    with in_browser("report.html") as page:
        assert page.get_by_label("Cause").is_visible()
        assert CAUSE in page.get_by_label("Cause").inner_text().replace("†", "")
        a_citation_opens_its_lines_by_keyboard(page)
        a_citation_opens_its_rows(page)
        one_rating_is_no_chart(page)
        evidence_is_tables_that_may_use_the_whole_width(page)
        each_call_opens_its_whole_request(page, project.model.requests)
        it_follows_the_colour_scheme(page)
        it_fits_a_phone(page)


def a_citation_opens_its_lines_by_keyboard(page):
    for _ in range(10):
        page.keyboard.press("Tab")
        if "shipping.py:25" in page.locator(":focus").inner_text():
            break
    page.keyboard.press("Enter")
    dialog = page.get_by_role("dialog")
    (marked,) = dialog.locator("[aria-current]").all()
    assert marked.get_attribute("data-n") == "25"
    assert "FROM remote_areas" in marked.inner_text()
    assert "def current_rate" in dialog.inner_text()
    assert "complete for exactly this query" in dialog.inner_text()

    page.keyboard.press("Escape")
    assert not dialog.is_visible()
    assert "shipping.py:25" in page.locator(":focus").inner_text()


def a_citation_opens_its_rows(page):
    page.locator(".chain").get_by_role("link", name="remote_areas").click()
    dialog = page.get_by_role("dialog")
    assert dialog.locator("tbody tr").count() == 7
    assert "'Upper Ötztal'" in dialog.locator("[aria-current]").inner_text()
    assert "complete for exactly this query" in dialog.inner_text()
    dialog.get_by_role("button", name="Close").click()


def one_rating_is_no_chart(page):
    assert page.get_by_role("img").count() == 0
    assert "explains the report" in page.get_by_label("At a glance").inner_text()


def evidence_is_tables_that_may_use_the_whole_width(page):
    assert page.locator(".chain table").count() == 2
    last, sidebar = (page.locator(each).last.bounding_box() for each in (".chain .quote", "aside"))
    assert last["x"] + last["width"] > sidebar["x"]


def test_the_chart_shows_each_confidence_once_one_has_moved(project):
    project.model.script = asks_for_a_test
    project.investigate()
    project.run("answer", "last", "-", stdin=b"It happened again.")
    project.run("report", "last", "-o", "report.html")
    with in_browser("report.html") as page:
        assert page.evaluate("document.compatMode") == "CSS1Compat"
        chart = page.get_by_role("img")
        label = chart.get_attribute("aria-label")
        first, _, second, third = (dot.bounding_box() for dot in chart.locator("circle").all())
    assert label.startswith("H1: 96% at C2, 97% at C3. H2: 3% at C2.")
    assert first["y"] < second["y"] == third["y"]
    assert second["x"] != third["x"]


def each_call_opens_its_whole_request(page, requests):
    for step, request in zip(page.locator(".step").all(), requests, strict=True):
        assert "% cached" in step.inner_text()
        assert "$0.0" in step.inner_text()
        step.locator("> summary").press("Enter")
        step.locator(".part").first.wait_for()
        *parts, reply = step.locator(".part pre").all_text_contents()
        if request.schema:
            sent = request.body["response_format"]["json_schema"]["schema"]
            assert json.loads(parts.pop()) == sent
        assert "".join("".join(parts).split()) == "".join(request.text.split())
        limit = request.body.get("max_tokens") or request.body["max_completion_tokens"]
        assert f"output limit {limit:,} tokens" in step.inner_text()
    assert f'\n    "cause": "{CAUSE}",\n' in reply


def it_follows_the_colour_scheme(page):
    for scheme, paper, ink in (("light", 255, 0), ("dark", 0, 255)):
        page.emulate_media(color_scheme=scheme)
        assert abs(page.evaluate(BRIGHTNESS, "backgroundColor") - paper) < 40
        assert abs(page.evaluate(BRIGHTNESS, "color") - ink) < 40


def it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
