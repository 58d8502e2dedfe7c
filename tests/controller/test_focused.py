"""The focused step."""

import re

import pytest

from befund.v1 import events_pb2 as ev
from tests.controller.answers import (
    HYPOTHESES,
    brief,
    claim,
    lookup,
    opening,
    read,
    rows,
    search,
    shown,
)

rule = pytest.mark.rule


def question(request):
    return re.search(r"^Question \(from the (.*)\): (.*)$", request.text, re.M).groups()


async def steps(bench, *answers):
    """H1's steps. H2 is rejected at its first turn, which comes after H1's first."""
    bench.script(opening(), answers[0], brief("reject", reason="No"), *answers[1:])
    run = await bench.investigate("focused")
    return run, [request for request in run.requests if request.in_hand == ["H1"]]


@rule("S6")
async def test_the_question_comes_from_the_brief_then_the_open_ones_then_the_mechanism(bench):
    _, asked = await steps(
        bench,
        brief(next=rows(), question="Which country?", open=["Which rate?"]),
        brief(next=search(), open=["Which rate?", "Which net?"]),
        brief(next=read()),
    )
    assert all("advance_selected_question" in request.text for request in asked)
    assert [question(request) for request in asked] == [
        ("mechanism", HYPOTHESES[0]),
        ("last brief", "Which country?"),
        ("first unsolved question", "Which rate?"),
        ("mechanism", HYPOTHESES[0]),
    ]


@rule("S7")
async def test_a_solved_question_is_never_taken_up_again(bench):
    _, asked = await steps(
        bench,
        brief(next=rows(), solved=["Which country?"]),
        brief(next=search(), question="Which country?", open=["Which country?", "which country?"]),
    )
    assert question(asked[2]) == ("first unsolved question", "which country?")


@rule("S8")
@pytest.mark.parametrize(
    ("answer", "category", "fields"),
    [
        (brief(), "missing_field", ["next"]),
        (brief(next=[rows(), search()]), "wrong_type", ["next"]),
        *((brief(end), "missing_field", ["reason"]) for end in ("complete", "reject", "diagnose")),
        (brief("complete", reason="Done", next=rows()), "invalid_form", []),
        (brief(next=rows(), plan="First this, then that"), "unknown_field", []),
    ],
)
async def test_a_step_is_exactly_one_action_or_a_reasoned_close(bench, answer, category, fields):
    bench.script(opening(), answer)
    (correction,) = (await bench.investigate("focused")).corrections
    assert (correction.category, correction.validation_fields) == (category, fields)


@rule("S8", "F5")
async def test_a_step_sees_the_current_result_and_carries_findings_forward(bench):
    def first_finding(request):
        found = claim(f"{request.to_rate[0]}:2", id="B0001")
        return brief(findings=[found], next=search())(request)

    run, asked = await steps(
        bench,
        brief(next=rows()),
        first_finding,
        brief("complete", findings=[{"id": "B0001"}], reason="It holds"),
    )
    assert "B0001 The country has a trailing blank" in asked[2].last
    assert "RATES" in asked[2].last and "'FR'" not in asked[2].last
    assert [each.id for each in run.case.hypotheses[0].findings] == ["B0001"]


@rule("S9")
async def test_counter_evidence_may_change_direction_whatever_the_question(bench):
    def turn(request):
        against = claim(request.to_rate[0], id="B0001")
        return brief(confidence=10, counter=[against], next=lookup("recall", id="E1"))(request)

    run, asked = await steps(
        bench,
        brief(next=rows(), question="Which country?"),
        turn,
        brief("test", question="Ask the accountant", counter=[{"id": "B0001"}]),
    )
    assert (run.corrections, run.status) == ([], ev.STATUS_WAITING)
    assert run.case.hypotheses[0].findings[0].counter
    assert "E1" in shown(asked[2])


@rule("S8", "S9")
async def test_a_step_is_told_its_limits_and_offered_every_action(bench):
    run, asked = await steps(bench, brief(next=rows()))
    told = [
        "keep its limits and your uncertainty",
        "Do not restate the case or write a plan",
        "The question has no authority over evidence",
        "recall(",
        *(tool for source in run.case.settings.sources for tool in source.tools),
    ]
    assert [words for words in told if words not in asked[1].text] == []


@rule("S8", "F6")
@pytest.mark.parametrize(("extra", "categories"), [([], []), (["E99"], ["unseen_evidence"])])
async def test_a_finding_that_is_carried_forward_may_gain_checked_citations(
    bench, extra, categories
):
    def again(request):
        found = claim("E1", f"{request.to_rate[0]}:2", *extra, id="B0001")
        return brief("complete", reason="It holds", findings=[found])(request)

    run, _ = await steps(bench, brief(next=rows(), findings=[claim("E1", id="B0001")]), again)
    assert run.categories == categories
    if not categories:
        (finding,) = run.case.hypotheses[0].findings
        assert [each.span.evidence_id for each in finding.citations] == ["E1", run.results[0].id]
