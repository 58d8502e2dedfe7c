"""The calling agent as the model."""

import json

import pytest

from befund.errors import BefundError
from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev
from tests.controller.answers import diagnosis, opening, rows, search
from tests.controller.workbench import MODEL, REPORT

AGENT = {"model": {"name": "agent"}}


async def reply(bench, run, answer, **more):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    await bench.controller.Reply(api.ReplyRequest(case_id=run.id, reply=text, **more))
    return await bench.resume(run.id)


async def test_the_agent_is_sent_only_what_is_new_and_its_diagnosis_is_checked(bench):
    run = await bench.investigate(settings=AGENT)
    assert (run.status, run.case.status.for_reply) == (ev.STATUS_WAITING, True)
    assert REPORT in run.case.pending.text and "JSON Schema" not in run.case.pending.whole_text

    run = await reply(bench, run, opening(rows(), search()))
    results, sent = [each.id for each in run.results], run.case.pending.text
    assert "'FR'" in sent and REPORT not in sent and "JSON Schema" not in sent
    assert REPORT in run.case.pending.whole_text

    run = await reply(bench, run, {"assessment": [3, 1], "done": True, "keep": [results[1]]})
    assert "Weigh the evidence" in run.case.pending.text and "## E" not in run.case.pending.text

    run = await reply(bench, run, {"diagnosis": diagnosis("E99")})
    assert run.case.pending.text.startswith("Your last answer was discarded")
    run = await reply(bench, run, {"diagnosis": diagnosis(f"{results[0]}:2")})
    assert (run.status, run.case.diagnosis.dependent) == (ev.STATUS_DONE, True)
    assert (run.case.usage.cost_usd, bench.model.requests) == ("0", [])
    assert (await bench.verify(run.id)).citations == 1
    assert (await bench.replay(run.id)).difference == ""


async def test_the_agent_gets_the_schema_once_after_an_answer_of_the_wrong_form(bench):
    run = await reply(bench, await bench.investigate(settings=AGENT), {"thought": "Let me think."})
    assert "JSON Schema" in run.case.pending.text and REPORT not in run.case.pending.text
    pending = (await reply(bench, run, opening(rows()))).case.pending
    assert "JSON Schema" not in pending.text and "JSON Schema" in pending.whole_text


async def test_a_reply_counts_once_and_only_for_the_pending_call(bench):
    run = await reply(bench, await bench.investigate(settings=AGENT), opening(rows()), call_id="C1")
    again = await reply(bench, run, opening(search()), call_id="C1")
    assert (again.case.pending, len(again.results)) == (run.case.pending, 1)
    with pytest.raises(BefundError, match="waits for the reply to C2"):
        await reply(bench, run, "{}", call_id="C7")
    with pytest.raises(BefundError, match="not waiting for a reply"):
        await reply(bench, await bench.investigate(), "{}")


async def test_unusable_replies_block_the_case_and_a_model_can_take_over(bench):
    run = await bench.investigate(settings=AGENT)
    for _ in range(3):
        run = await reply(bench, run, {"thought": "Let me think."})
    assert run.status == ev.STATUS_BLOCKED
    assert (await bench.resume(run.id)).case.status.for_reply
    run = await bench.resume(run.id, model={"name": MODEL})
    assert (run.status, run.case.diagnosis.dependent) == (ev.STATUS_DONE, False)
    await bench.verify(run.id)


async def test_an_agent_that_takes_over_gets_the_whole_request(bench):
    bench.script(opening(rows()), then="?")
    run = await bench.resume((await bench.investigate()).id, **AGENT)
    assert REPORT in run.case.pending.text and "'FR'" in run.case.pending.text
