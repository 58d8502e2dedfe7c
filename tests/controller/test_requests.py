"""What is sent: the stable prefix, growing sittings, and the bill for all of it."""

import json
import re
from itertools import pairwise

import pytest

from befund.controller.loop import effects, stops
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex
from tests.controller.answers import (
    bumpy,
    detective,
    opening,
)
from tests.controller.workbench import MODEL, PROFILES, REPORT, workbench
from tests.support.scripted_model import Reply

rule = pytest.mark.rule


@rule("S51", "S52")
@pytest.mark.parametrize("profile", PROFILES)
async def test_requests_are_stored_as_sent_and_grow_only_at_their_end_within_a_sitting(
    bench, profile
):
    bench.script(detective, "not JSON", Reply(status=500), then=bumpy)
    run = await bench.investigate(profile)
    reviewed = ex.TASK_EARLY_REVIEW in [call.request.task for call in run.of("call_reserved")]
    assert reviewed == (profile != "default")
    stored = [exchange.request for exchange in await bench.exchanges(run.id)]
    assert [[part.text for part in each.parts] for each in stored] == [
        [text for _, text in r.parts] for r in run.requests
    ]

    marks = [
        e.HasField("call_reserved")
        for e in run.events
        if e.WhichOneof("kind") in ("call_reserved", "sitting_started")
    ]
    continues = [before for before, is_call in pairwise(marks) if is_call][1:]
    assert any(continues)
    for (earlier, later), same_sitting in zip(pairwise(stored), continues, strict=True):
        passing = {ex.STABILITY_CHANGING} if profile == "default" else set()
        lasting = [part for part in earlier.parts if part.stability not in passing]
        assert not same_sitting or later.parts[: len(lasting)] == lasting


@rule("S51")
@pytest.mark.parametrize("profile", ["focused", "lean", "startup-batch"])
async def test_the_prefix_holds_contracts_and_interpretation_and_nothing_that_changes(
    bench, profile
):
    runs = [
        await bench.investigate(profile),
        await bench.investigate(profile, report="Another invoice bug"),
    ]
    first, second = [[each.request for each in await bench.exchanges(run.id)] for run in runs]

    def text(request, *stabilities):
        return "\n".join(part.text for part in request.parts if part.stability in stabilities)

    for request in first:
        stable = text(request, ex.STABILITY_SHARED, ex.STABILITY_CASE)
        assert REPORT in text(request, ex.STABILITY_CASE)
        assert not re.search(r"^(## E\d|Rate:|Question \()", stable, re.M)
    steps = [each for each in first if each.task == ex.TASK_STEP]
    assert "source.search" in text(steps[-1], ex.STABILITY_SHARED)
    assert opening()["interpretation"] in text(steps[-1], ex.STABILITY_CASE)
    assert len({text(each, ex.STABILITY_SHARED, ex.STABILITY_CASE) for each in steps}) == 1
    assert text(first[0], ex.STABILITY_SHARED) == text(second[0], ex.STABILITY_SHARED)


@rule("S53", "S60")
async def test_the_bill_counts_every_call_with_cached_and_reasoning_tokens(tmp_path, shop):
    usage = {
        "prompt_tokens": 3000,
        "completion_tokens": 300,
        "prompt_tokens_details": {"cached_tokens": 1000},
        "completion_tokens_details": {"reasoning_tokens": 200},
    }
    async with workbench(
        tmp_path, shop, {MODEL: {"input": 1, "cached": 0.1, "output": 5}}
    ) as bench:
        bench.script(
            Reply("?", usage=usage), then=lambda r: Reply(json.dumps(detective(r)), usage=usage)
        )
        run = await bench.investigate("lean")
    calls, bill = len(run.requests), run.case.usage
    assert (bill.calls, bill.tokens) == (calls, 3300 * calls)
    assert (bill.reported.cached_tokens, bill.reported.reasoning_tokens) == (
        1000 * calls,
        200 * calls,
    )
    assert float(bill.cost_usd) == pytest.approx((2000 + 100 + 1500) * calls / 1e6)
    assert set(run.case.usage_by_task) == {"opening", "step", "consolidation", "diagnosis"}
    assert set(run.case.usage_by_hypothesis) == {"shared", "H1", "H2"}
    for parts in (run.case.usage_by_task, run.case.usage_by_hypothesis):
        assert sum(each.tokens for each in parts.values()) == bill.tokens


@pytest.mark.parametrize("status", [429, 500])
async def test_five_failures_in_a_row_are_outlasted_and_more_pause_the_case(bench, status):
    bench.script(*[Reply(status=status)] * 5)
    run = await bench.investigate()
    assert (run.status, run.corrections) == (ev.STATUS_DONE, [])

    bench.script(then=Reply(status=status))
    run = await bench.investigate(max_attempts=4)
    assert (run.status, len(run.requests)) == (ev.STATUS_PAUSED, 4)
    bench.script()
    assert (await bench.resume(run.id)).status == ev.STATUS_DONE


async def test_the_wait_doubles_and_honours_retry_after(bench, monkeypatch):
    waits = []
    monkeypatch.setattr(
        effects, "backoff_seconds", lambda s: waits.append(stops.backoff_seconds(s)) or 0
    )
    limited = Reply(status=429)
    bench.script(limited, limited, Reply(status=429, headers={"Retry-After": 30}), limited)
    run = await bench.investigate(backoff_seconds=1)
    assert waits == [0, 1, 2, 30, 8, 0, 0]
    assert run.case.usage.unreported_calls == 0


async def test_a_rejected_key_pauses_at_once(bench):
    bench.script(then=Reply(status=401))
    run = await bench.investigate()
    assert (run.status, len(run.requests), run.case.usage.tokens) == (ev.STATUS_PAUSED, 1, 0)


async def test_a_reply_that_is_cut_off_is_named_so_and_gets_more_room(bench):
    bench.script(then=Reply('{"interpretation": "', finish_reason="length"))
    run = await bench.investigate(settings={"max_output_tokens": 4096})
    assert run.categories == ["cut_off"] * 3
    assert [each.request.max_output_tokens for each in run.of("call_reserved")] == [
        4096,
        8192,
        16384,
    ]
    assert "output" in run.case.status.message


async def test_a_server_that_drops_the_prompt_stops_the_case_until_its_size_is_given(bench):
    truncated = {"prompt_tokens": 64, "completion_tokens": 5}
    bench.script(detective, lambda r: Reply(json.dumps(detective(r)), usage=truncated))
    run = await bench.investigate()
    assert run.status == ev.STATUS_BLOCKED and "context" in run.case.status.message
    run = await bench.resume(run.id, context_size=8192)
    assert run.status == ev.STATUS_DONE
    assert "assistant" not in dict(run.requests[0].parts)
    assert (await bench.replay(run.id)).difference == ""
