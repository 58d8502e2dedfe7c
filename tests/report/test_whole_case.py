"""Reports of a case that really ran."""

import json
import re
from dataclasses import asdict

import pytest

from befund.report.hiding import with_pseudonyms
from befund.report.markdown import follow_up_markdown, markdown, recheck_markdown
from befund.report.terminal import print_case, print_follow_up, print_recheck
from befund.report.view import case_view
from tests.report.story import CAUSE, EMAIL, page_of, printed, told


@pytest.fixture
async def story(tmp_path):
    async with told(tmp_path) as opened:
        yield opened


async def test_from_a_diagnosis_through_questions_to_rechecks(story):
    await story.diagnose()
    text = printed(print_case, await story.view())
    assert "so 38† EUR" in text and "id=1, country='DE '" in text and "Anger" not in text
    assert "2 customers with a blank" in text and '"French customers" was not counted' in text
    assert "27 invoices without tax, the first on 4 March 2026 by " in text
    assert "Records per day. 4 March 2026: 7. " in page_of(*await story.stored())

    await story.ask("Is it the voucher?")
    view = await story.view()
    for text in (printed(print_follow_up, view), follow_up_markdown(view)):
        assert "The diagnosis stands." in text and "and not 38†" in text and "Trim" not in text

    await story.ask("Be exact.", revises="RATES does not know 'DE '.")
    view = await story.view()
    for text in (printed(print_follow_up, view), follow_up_markdown(view)):
        assert "RATES does not know" in text and "The diagnosis was revised." in text
    assert CAUSE.replace("38", "38†") in printed(print_case, view, in_full=True)

    await story.recheck()
    story.change("UPDATE customer SET country = 'DE' WHERE country = 'DE '")
    await story.recheck()
    view = await story.view()
    assert [each.state for each in view.rechecks] == ["present", "gone"]
    latest = view.latest_recheck
    for text in (printed(print_recheck, view, latest), recheck_markdown(view, latest)):
        assert re.search(r"(?is)then.*country='DE '.*now.*country='DE'", text)
        assert "2 then, 0 now" in text and "Anger" not in text


@pytest.mark.parametrize("real_values", [False, True])
async def test_the_copy_with_pseudonyms_holds_no_personal_value(story, real_values):
    await story.diagnose(real_values=real_values)
    await story.ask(f"Did {EMAIL.upper()} pay?")
    story.change("UPDATE customer SET email = 'ilse@example.net', country = 'DE' WHERE id = 1")
    await story.recheck()
    stored = await story.stored()
    assert stored[0].title.endswith("DE89 3704 0044…")

    personal = re.compile(r"(?i)ilse|quandt|bo@|DE89|3704 ?0044")
    assert personal.search(page_of(*stored))
    case, record = with_pseudonyms(*stored)
    view = case_view(case)
    for text in (page_of(case, record), markdown(view), json.dumps(asdict(view))):
        assert personal.findall(text) == []
        assert "iban#1" in text
