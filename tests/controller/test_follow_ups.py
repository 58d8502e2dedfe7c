"""Questioning a finished case."""

import re

import pytest

from befund.controller.intake import commands
from befund.errors import BefundError
from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev
from befund.v1.capture_pb2 import File
from tests.controller.answers import claim, detective, diagnosis, read, shown, step, with_lines
from tests.controller.interruptions import Interrupter, run_through
from tests.controller.test_cap import ENDLESS, tireless
from tests.controller.test_interruptions import without_times
from tests.controller.workbench import MODEL, PROFILES

CHALLENGE = "The country has been like that for years; the tax went missing only last week."


async def ask(bench, case_id, question=CHALLENGE, **more):
    await bench.controller.AskCase(api.AskCaseRequest(case_id=case_id, question=question, **more))


def revising(request):
    if not any("source.read" in line for line in re.findall("^## .*", request.end, re.M)):
        return step(read())(request)
    line = f"{with_lines(request)[-1]}:5"
    cause = "invoice_total falls back to a rate of 0."
    return diagnosis(line, verdict="code", cause=cause, at=[line], hypothesis="H2")


@pytest.mark.parametrize("profile", PROFILES)
async def test_a_challenged_diagnosis_is_revised_and_the_earlier_one_stays(bench, profile):
    first = await bench.investigate(profile)
    await ask(bench, first.id)
    bench.script(then=revising)
    run = await bench.resume(first.id)
    assert CHALLENGE in run.requests[0].text and first.case.diagnosis.cause in run.requests[0].text
    assert (run.status, run.case.diagnosis.verdict) == (ev.STATUS_DONE, ev.VERDICT_CODE)
    assert list(run.case.earlier_diagnoses) == [first.case.diagnosis]
    assert run.case.follow_ups[0].revised_by == run.case.diagnosis.call_id
    assert [each.id for each in run.case.hypotheses] == ["H1", "H2"]
    assert run.case.hypotheses[1].status == ev.HYPOTHESIS_STATUS_COMPLETED
    assert (await bench.verify(run.id)).citations
    assert (await bench.replay(run.id)).difference == ""


async def test_a_question_gets_a_checked_answer_and_the_diagnosis_stands(bench):
    first = await bench.investigate()
    mail = File(name="mail.txt", content="Rechnung für Möhring".encode("utf-16"))
    for _ in range(2):
        await ask(bench, first.id, "Who wrote?", attached_files=[mail], request_id="once")
    bench.script(
        lambda r: {"answer": [claim(shown(r)[-2], text="It is in ghost.py.")]},
        lambda r: {"answer": [claim(shown(r)[-2], text='It says "für Möhring", 3 times.')]},
    )
    run = await bench.resume(first.id)
    (follow_up,) = run.case.follow_ups
    assert (run.categories, run.case.diagnosis) == (["unshown_name"], first.case.diagnosis)
    assert (run.status, follow_up.open, len(follow_up.answer[0].own_numbers)) == (
        ev.STATUS_DONE,
        False,
        1,
    )
    assert follow_up.answer[0].citations[0].span.evidence_id in run.case.cited
    await bench.verify(run.id)


async def test_a_question_is_refused_with_nothing_stored_unless_it_can_be_answered(bench):
    unfinished, finished = await bench.create(), await bench.investigate()
    for case_id, more, message in [
        (unfinished, {}, "has not ended with a diagnosis"),
        (finished.id, {"question": " "}, "the question is empty"),
        (finished.id, {"settings": {"max_tokens": 3000}}, "too small for an answer"),
    ]:
        before = await bench.events(case_id)
        with pytest.raises(BefundError, match=message):
            await ask(bench, case_id, **more)
        assert await bench.events(case_id) == before


async def test_a_question_stays_under_the_cases_caps(bench):
    def curious(request):
        return (
            detective(request)
            if "No more" in request.last
            else step(read(1, 99, "north.py"))(request)
        )

    first = await bench.investigate(**ENDLESS, settings={"max_tokens": 40_000})
    await ask(bench, first.id)
    bench.script(then=curious)
    run = await bench.resume(first.id)
    assert (run.status, run.case.follow_ups[0].open) == (ev.STATUS_CUT_SHORT, False)
    assert first.case.usage.tokens < run.case.usage.tokens <= 40_000
    await bench.verify(run.id)


async def test_a_partial_diagnosis_can_be_questioned_and_still_goes_on(bench):
    bench.script(then=tireless)
    first = await bench.investigate(**ENDLESS, settings={"max_tokens": 30_000})
    await ask(bench, first.id, settings={"max_tokens": 90_000})
    bench.script(lambda request: {"answer": [claim(shown(request)[-1])]})
    assert (await bench.resume(first.id)).status == ev.STATUS_CUT_SHORT
    assert (await bench.resume(first.id, max_tokens=200_000)).status == ev.STATUS_DONE
    assert (await bench.replay(first.id)).difference == ""


async def test_an_imported_case_takes_its_model_from_whoever_asks(bench, elsewhere):
    first = await bench.investigate()
    await elsewhere.import_(await bench.export(first.id))
    with pytest.raises(BefundError, match="no model is named"):
        await ask(elsewhere, first.id)
    await ask(elsewhere, first.id, settings={"model": {"name": MODEL}})
    assert (await elsewhere.resume(first.id)).case.earlier_diagnoses


async def test_an_interruption_anywhere_loses_nothing_and_pays_nothing_twice(bench):
    async def challenged(interrupter):
        bench.script()
        case_id = (await bench.investigate()).id
        bench.script(then=revising)
        bench.model.requests.clear()
        request = api.AskCaseRequest(case_id=case_id, question=CHALLENGE, request_id="once")
        await interrupter.repeat(bench, lambda peers: commands.ask(peers, request))
        await run_through(bench, case_id, interrupter)
        return without_times(await bench.events(case_id)), len(bench.model.requests)

    calm = Interrupter(lambda _: False)
    expected = await challenged(calm)
    for boundary, name in enumerate(calm.boundaries, 1):
        assert await challenged(Interrupter(boundary.__eq__)) == expected, (boundary, name)
