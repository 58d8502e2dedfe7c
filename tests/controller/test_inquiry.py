"""The default profile never starves the model."""

import re
from itertools import pairwise

import pytest

from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex
from tests.controller.answers import (
    claim,
    detective,
    diagnosis,
    done,
    is_diagnosis,
    lookup,
    noting,
    opening,
    read,
    rows,
    search,
    shown,
    step,
)
from tests.controller.workbench import MODEL

PAGES = [read(first, first + 139, "north.py") for first in range(1, 860, 40)]


def tasks(run):
    return [ex.Task.Name(call.request.task)[5:].lower() for call in run.of("call_reserved")]


@pytest.mark.parametrize("window", [0, 16_384, 8_192])
async def test_every_result_is_in_the_next_request_whatever_the_window(bench, window):
    waiting = [PAGES[at : at + 6] for at in range(0, len(PAGES), 6)]

    def greedy(request):
        if is_diagnosis(request):
            return detective(request)
        return noting(**{"next": waiting.pop(0)} if waiting else {"done": True})(request)

    bench.script(opening(rows()), then=greedy)
    run = await bench.investigate(account_size=1000, settings={"context_size": window})
    assert (run.status, run.corrections, len(run.results)) == (ev.STATUS_DONE, [], len(PAGES) + 1)
    for asked in run.of("lookup_reserved"):
        assert asked.evidence_id in shown(run.requests[int(asked.call_id[1:])])
    sizes = [len(r.schema) + len(r.text) for r in run.requests]
    assert max(sizes) <= 4 * (window * 3 // 4 or 40_000)
    assert (await bench.replay(run.id)).difference == ""


async def test_a_short_case_forgets_nothing(bench):
    bench.script(opening(*PAGES[:4]), step(*PAGES[4:8]), step(*PAGES[8:10]), done())
    run = await bench.investigate(account_size=1000)
    assert not any("are dropped" in request.last for request in run.requests)
    assert all(b.parts[: len(a.parts) - 1] == a.parts[:-1] for a, b in pairwise(run.requests))
    assert {each.id for each in run.results} <= set(shown(run.requests[-1]))


async def test_a_long_case_is_told_before_it_forgets_and_keeps_what_the_model_names(bench):
    def working(request):
        if "are dropped" in request.last:
            first = next(name for name in shown(request) if f"## {name} source" in request.text)
            found = claim(f"{first}:2", text="The second line is odd.")
            return noting(found, keep=[f"{first}:5-6"], next=[rows()])(request)
        return detective(request) if "'FR'" in request.text else step(PAGES[5])(request)

    bench.script(opening(PAGES[0]), *(step(page) for page in PAGES[1:4]), then=working)
    run = await bench.investigate(account_size=1000)
    told = next(at for at, request in enumerate(run.requests) if "are dropped" in request.last)
    fresh = run.requests[told + 1].text
    assert "north_5 =" in fresh and "The second line is odd." in fresh and "'FR'" in fresh
    assert "north_7 =" not in fresh
    assert "north_2 =" in run.requests[-1].text


async def test_the_last_look_ups_go_straight_to_a_diagnosis_that_shares_the_cached_start(bench):
    bench.script(opening(rows(), done=True))
    run = await bench.investigate()
    first, last = run.requests
    assert tasks(run) == ["opening", "diagnosis"] and "'FR'" in last.end
    assert last.parts[:3] == first.parts[:3] and "## E1 leads" in last.parts[2][1]
    assert last.schema == first.schema == ""


async def test_a_diagnosis_may_look_further_and_hands_back_if_it_keeps_doing_so(bench):
    bench.script(opening(done=True), step(rows()), step(search()), step(read()))
    run = await bench.investigate()
    assert tasks(run) == ["opening", *["diagnosis"] * 3, "step", "diagnosis"]
    assert run.requests[4].parts[:-2] == run.requests[3].parts[:-1]
    assert "assistant" not in dict(run.requests[5].parts)
    assert (await bench.verify(run.id)).citations


async def test_any_hypothesis_can_pay_and_the_balances_are_always_shown(bench):
    bench.script(
        opening(rows(), search(payer="H2")),
        noting(confidence=[10, 90], value=0, next=[read(), read(), read()]),
        done(value=0),
    )
    run = await bench.investigate(account_size=30)
    assert [each.hypothesis for each in run.results] == ["H1", "H2", "H2", "H2", "H1"]
    assert "Look-ups left: H1 2, H2 2. Focus: H1" in run.requests[1].last
    assert '"for"' in run.requests[1].last
    assert "Look-ups left: H1 1, H2 0. Focus: H2" in run.requests[2].last


async def test_when_all_are_weak_it_is_asked_for_another_hypothesis_and_may_use_it_at_once(bench):
    found = claim("E1", hypothesis="H3")
    bench.script(
        opening(rows()),
        noting(confidence=[5, 10], next=[search()]),
        noting(found, confidence=[5, 10, 70], hypotheses=["A third way"], next=[read(payer="H3")]),
        done(confidence=[5, 10, 90]),
        diagnosis("E1", hypothesis="H3", ruled_out=[claim("E1", hypothesis="H1")]),
    )
    run = await bench.investigate()
    assert ["is weak" in request.last for request in run.requests[1:4]] == [False, True, False]
    assert [(h.id, h.status, len(h.findings)) for h in run.case.hypotheses] == [
        ("H1", ev.HYPOTHESIS_STATUS_REJECTED, 0),
        ("H2", ev.HYPOTHESIS_STATUS_SET_ASIDE, 0),
        ("H3", ev.HYPOTHESIS_STATUS_COMPLETED, 1),
    ]
    await bench.verify(run.id)


async def test_valid_findings_and_look_ups_stand_beside_invalid_ones(bench):
    findings = claim("E1"), claim("E99"), claim("E1", hypothesis="H2", counter=True)
    bench.script(opening(rows()), done(*findings, next=[rows(limit=0), search()]), done())
    run = await bench.investigate()
    paths = [each.validation_path for each in run.corrections]
    assert paths == ["/findings/1/cite/0", "/next/0/arguments/limit"]
    assert [len(each.findings) for each in run.case.hypotheses] == [1, 1]
    assert tasks(run) == ["opening", "step", "step", "diagnosis"]
    assert "} complete(" in run.requests[2].parts[-3][1] and paths[0] in run.requests[2].last
    await bench.verify(run.id)


async def test_a_person_is_asked_only_about_a_likely_hypothesis_and_is_told_what_is_known(bench):
    bench.script(
        opening(rows()),
        noting(confidence=[5, 4], test="Open the PDF"),
        noting(confidence=[5, 60], test="Open the PDF"),
        noting(claim("E1"), confidence=[5, 60], test="Open the PDF"),
    )
    run = await bench.investigate()
    assert (run.status, run.categories) == (ev.STATUS_WAITING, ["weak_test", "missing_field"])
    assert (run.case.test_requests[0].hypothesis, list(run.case.cited)) == ("H2", ["E1"])

    await bench.controller.AnswerTest(api.AnswerTestRequest(case_id=run.id, result="It says 200"))
    run = await bench.resume(run.id)
    assert run.status == ev.STATUS_DONE and "It says 200" in run.requests[0].end


async def test_when_the_accounts_run_out_the_diagnosis_sees_what_was_paid_for(bench):
    bench.script(opening(rows(), search()))
    run = await bench.investigate(account_size=10)
    assert (run.status, tasks(run)) == (ev.STATUS_DONE, ["opening", "diagnosis"])
    assert {each.id for each in run.results} <= set(shown(run.requests[1]))


async def test_what_was_not_kept_can_be_recalled(bench):
    def working(request):
        if listed := re.findall(r"^(E\d+) db.query", request.end, re.M):
            return {"next": [lookup("recall", id=listed[0])]}
        is_over = shown(request)[-1] == "E4" or is_diagnosis(request)
        return detective(request) if is_over else step(PAGES[len(shown(request))])(request)

    bench.script(opening(rows(), PAGES[0]), then=working)
    run = await bench.investigate(account_size=1000)
    told = next(at for at, request in enumerate(run.requests) if "are dropped" in request.last)
    assert ["'FR'" in each.text for each in run.requests[told : told + 3]] == [True, False, True]


async def test_a_diagnosis_that_finds_every_hypothesis_weak_hands_back_at_once(bench):
    bench.script(opening(done=True), noting(confidence=[20, 10], next=[rows()]))
    run = await bench.investigate()
    assert tasks(run) == ["opening", "diagnosis", "step", "diagnosis"]
    assert ["is weak" in request.last for request in run.requests] == [False, False, True, False]


async def test_another_models_diagnosis_gets_all_the_evidence_in_a_prompt_of_its_own(bench):
    bench.script(opening(rows()), step(search()), done())
    run = await bench.investigate(settings={"task_models": {"diagnosis": {"name": f"{MODEL}-2"}}})
    assert [each.inherits for each in run.of("sitting_started")] == [False, False]
    assert {each.id for each in run.results} <= set(shown(run.requests[-1]))


async def test_the_short_forms_mean_what_the_long_ones_do(bench):
    query = {"db.query": {"table": "invoice", "where": "country = 'DE '"}}
    short = diagnosis(
        chain=[["The country has a trailing blank", "E4:1", "E5:1"]],
        ruled_out=[["H2", "The rate is there", ["E5:1"]]],
        probes=[{"kind": "fault", "label": "invoices", **query}],
    )
    reading = {"source.read": {"path": "billing.py:1-6"}, "for": "H2"}
    bench.script(opening(query, reading, done=True), short)
    run = await bench.investigate()
    found = run.case.diagnosis
    assert (run.corrections, [each.hypothesis for each in run.results]) == ([], ["H1", "H2"])
    assert [each.span.evidence_id for each in found.chain[0].citations] == ["E4", "E5"]
    assert (found.ruled_out[0].hypothesis, found.probes[0].call.tool) == ("H2", "db.query")
    assert (await bench.verify(run.id)).citations == 3


@pytest.mark.parametrize(
    ("slip", "is_sent"),
    [("Let me think", True), ({"next": ["read it"]}, True), (step(rows(limit="x")), False)],
)
async def test_the_schema_is_sent_only_once_an_answer_has_had_the_wrong_form(bench, slip, is_sent):
    bench.script(opening(rows()), slip)
    run = await bench.investigate()
    assert [bool(each.schema) for each in run.requests] == [False, False, is_sent, is_sent]
    assert (await bench.replay(run.id)).difference == ""


async def test_what_the_reporter_suspected_is_ruled_out_in_words(bench):
    def ruling_out(name):
        return diagnosis("E1", ruled_out=[claim("E1", hypothesis=name)])

    bench.script(
        opening(rows()), done(), *map(ruling_out, ["H9", "The file cache/stale.py", "The browser"])
    )
    run = await bench.investigate()
    assert [each.category for each in run.corrections] == ["invalid_value", "unshown_name"]
    assert "in words" in run.corrections[0].hint
    assert [each.hypothesis for each in run.case.diagnosis.ruled_out] == ["The browser"]
    await bench.verify(run.id)
