"""What every form of the report must say."""

import html
import json
import re
from dataclasses import asdict

import pytest

from befund.report import words
from befund.report.markdown import markdown
from befund.report.steps import next_steps
from befund.report.terminal import print_case
from befund.report.view import case_view
from befund.v1 import events_pb2 as ev
from tests.report.crowded import AFFECTED, POLICY, cite, crowded, lines, rows
from tests.report.story import page_of, printed

TEST = [{"hypothesis": "H1", "instructions": "Refund once more."}]


def on_terminal(case):
    return printed(print_case, case_view(case))


def in_markdown(case):
    view = case_view(case)
    return markdown(view, next_steps(view)).replace("\\", "").replace("`", "")


def on_page(case):
    body = page_of(case).partition("<main>")[2].partition("</main>")[0]
    return html.unescape(re.sub(r"<[^>]*>", "", body))


def in_full(case):
    return printed(print_case, case_view(case), in_full=True)


@pytest.fixture(params=[on_terminal, in_full, in_markdown, on_page])
def form(request):
    return request.param


def unfinished(status, **changes):
    return crowded(status=status, diagnosis=None, probes=[], **changes)


def test_place_count_absence_marks_and_sources(form):
    text = form(crowded(warnings=["The source web changed during the case."]))
    for expected in (
        "The refund of 12.50† EUR",
        words.OWN_NUMBER,
        words.STATEMENTS_CHECKED,
        "api: b.py:4",
        "330 orders without a refund, the first on 4 March 2026",
        'db.query {"table":"orders"}',
        '"book" is not in the result of source.search {"pattern":"refund"} (in tracked files)',
        "the state of api",
        "The source web changed during the case.",
        words.NOTHING_UNCHECKED,
    ):
        assert expected in text
    assert "db: orders" not in text and "leads.rows" not in text


def test_an_older_or_dependent_diagnosis_claims_no_more_than_was_checked(form):
    case = crowded()
    case.diagnosis.statements_checked, case.diagnosis.dependent = False, True
    text = form(case)
    assert words.CITATIONS_CHECKED in text and "not independent" in text
    assert words.STATEMENTS_CHECKED not in text


def test_a_count_with_gaps_is_a_lower_bound_and_a_dropped_probe_has_none(form):
    dropped = {"probe": AFFECTED["probe"], "dropped": "it selects no cited row"}
    case = crowded(probes=[AFFECTED | {"gaps": [POLICY]}, dropped])
    text = form(case)
    assert "at least 330 orders without a refund, the first found on 4 March 2026" in text
    assert "(a policy hides rows: own_tenant)" in text
    assert "was not counted, since it selects no cited row" in text
    kept, left = json.loads(json.dumps(asdict(case_view(case))))["probes"]
    assert (kept["gaps"][0]["kind"], kept["at_least"], left["records"]) == (
        "row_policy",
        True,
        None,
    )


def test_a_hypothesis_closed_without_a_reason_is_an_open_point(form):
    case = crowded()
    case.hypotheses.add(id="H3", mechanism="A typo", status=ev.HYPOTHESIS_STATUS_REJECTED)
    case.hypotheses[0].open_questions.append("Since when?")
    text = form(case)
    assert "H3 was ruled out with no reason given: A typo" in text and "Since when?" in text
    assert "H2 was" not in text and words.NOTHING_UNCHECKED not in text


def test_a_waiting_case_says_what_is_known_and_a_cancelled_one_asks_nothing(form):
    case = unfinished({"status": "STATUS_WAITING"}, test_requests=TEST)
    own = [{"start": 7, "end": 8}]
    case.hypotheses[0].findings.add(
        claim="It has 3 gaps", own_numbers=own, citations=[cite("E3", 0)]
    )
    for expected in ("Known so far", "It has 3† gaps", "app.log:1234567", "Refund once more."):
        assert expected in form(case)
    case.status.status = ev.STATUS_CANCELLED
    assert "Refund once more." not in form(case)


def test_a_case_that_waits_for_the_agent_says_so(form):
    agent = {"settings": {"model": {"name": "agent"}}}
    text = form(unfinished({"status": "STATUS_WAITING", "for_reply": True}, **agent))
    assert "at the agent's own cost" in text and "$0.00" not in text
    assert "Waiting for the calling agent" in text and "test result" not in text


def test_codes_that_an_older_case_stored_are_put_into_words(form):
    codes = "unseen_evidence /chain/0/cite/0; missing_field cause"
    message = f"The model gave 3 unusable answers in a row. The last: {codes}"
    text = form(unfinished({"status": "STATUS_BLOCKED", "message": message}))
    assert "It cited evidence that it had not been shown, and left out something" in text
    assert "/chain/0" not in text


@pytest.mark.parametrize("form", [in_markdown, on_page])
@pytest.mark.parametrize(
    ("status", "limit", "expected"),
    [
        ("CUT_SHORT", "COST", ["The cap is $0.50.", "befund resume 0123456789ab --max-cost 1"]),
        ("CUT_SHORT", "TOKENS", ["The cap is 30,000 tokens.", "--max-tokens 60000"]),
        ("BLOCKED", None, ["befund resume 0123456789ab --model PROVIDER:NAME"]),
        ("PAUSED", None, ["befund resume 0123456789ab"]),
        ("WAITING", None, ["befund answer 0123456789ab FILE"]),
    ],
)
def test_a_stopped_case_names_its_cap_and_the_command_that_goes_on(form, status, limit, expected):
    case = unfinished({"status": f"STATUS_{status}"})
    if limit:
        case.diagnosis.cut_by = f"LIMIT_{limit}"
    assert [each for each in expected if each not in form(case)] == []


@pytest.mark.parametrize("form", [in_full, in_markdown, on_page])
def test_a_recheck_shows_then_and_now(form):
    now = AFFECTED | {"records": 332, "new_records": 2}
    recheck = {
        "diagnosis_call_id": "C3",
        "reason": "Not all could be read.",
        "counts": [now | {"new_examples": [rows("orders", ["refund", "email"], 1)]}],
        "places": [
            {"citation": cite("E4", 1), "presence": "PRESENCE_THERE", "now": lines("b.py", [9])},
            {"citation": cite("E3", 0), "presence": "PRESENCE_REMOVED"},
            {"citation": cite("E2", 70), "gaps": [POLICY]},
        ],
    }
    text = form(crowded(rechecks=[recheck]))
    for expected in (
        "Unknown whether the fault is gone",
        "still there, now at b.py:9",
        "unknown; a policy hides rows",
        "330 then, 332 now, 2 new",
        "'refund/1'",
        "could not be read",
    ):
        assert expected in text
    assert "'email/1'" not in text


def test_a_recheck_of_a_replaced_diagnosis_does_not_speak_for_the_new_one(form):
    case = crowded(rechecks=[{"diagnosis_call_id": "C2", "state": "RECHECK_STATE_GONE"}])
    assert "no longer found" not in form(case).partition("How it happens")[0]


def test_only_show_quotes_whole_rows(form):
    case = crowded()
    del case.diagnosis.chain[:]
    case.diagnosis.chain.append(case.diagnosis.ruled_out[0])
    assert "'percent/2'" in form(case)
    assert ("'owner/2'" in form(case)) == (form is in_full)


def test_the_terminal_keeps_to_a_screen_and_never_drops_a_caveat():
    case = crowded(warnings=["The source web changed."])
    case.diagnosis.chain.extend(list(case.diagnosis.chain) * 4)
    case.diagnosis.unchecked.extend(f"Point {number}" for number in range(20))
    short = on_terminal(case).splitlines()
    assert len(short) <= 40 < len(in_full(case).splitlines())
    leads = [line.split()[0] for line in short[1:8] if line[:1].strip()]
    assert leads == ["!", "Cause", "Where", "Fix", "Affected"]
    assert "     ... 15 more in `befund show`" in short


def test_marks_follow_their_number_through_escapes_and_ignore_bad_ranges():
    case = crowded()
    case.diagnosis.cause = " \x1b\r\n7 of 7"
    case.diagnosis.cause_own_numbers[0].CopyFrom(ev.TextRange(start=9, end=10))
    case.diagnosis.cause_own_numbers.add(start=400, end=2)
    assert case_view(case).diagnosis.marked_cause == "\\x1b\n7 of 7†"


def test_the_page_marks_a_number_and_charts_the_records():
    page = page_of(crowded())
    assert re.search(r'<span class="own"[^>]*>12.50†</span>', page)
    assert "Records per day. 4 March 2026: 4. 5 March 2026: 12. " in page


def test_a_suspicion_that_was_no_hypothesis_is_named(form):
    case = crowded()
    case.diagnosis.ruled_out[0].hypothesis = "The new laptops"
    assert "The new laptops" in form(case)


def test_an_agent_is_offered_a_recheck_without_personal_values():
    case = crowded()
    assert not any("--pseudonyms" in each.command for each in next_steps(case_view(case)))
    case.settings.model.name = "agent"
    offered = [each.command for each in next_steps(case_view(case))]
    assert f"befund recheck {case.case_id} --pseudonyms" in offered
