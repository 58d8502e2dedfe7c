"""The hard cap on money and tokens."""

import json
import random
import re
from decimal import Decimal

import pytest

from befund.controller.case.fold import apply
from befund.controller.case.state import State
from befund.errors import BefundError
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex
from tests.controller.answers import (
    as_asked,
    block,
    brief,
    checkpoint,
    claim,
    detective,
    noting,
    read,
    short_step,
    step,
    with_lines,
)
from tests.controller.interruptions import Interrupter, run_through
from tests.controller.workbench import MODEL, PROFILES, workbench
from tests.support.scripted_model import Reply

PRICES = {MODEL: {"input": 10, "output": 10}}
ENDLESS = {"account_size": 10_000, "max_iterations": 10_000}


def tireless(request):
    """Never concludes of its own accord."""
    page = len(request.text) % 900 + 1
    action = read(page, page + 40, "north.py")
    found = [claim(name) for name in with_lines(request)[-1:]]
    if "done" in request.fields and "No more look-ups" not in request.last:
        if "Open the case" not in request.last:
            return noting(*found, next=[action])(request)
    elif "checkpoint" in request.fields:
        if "Checkpoint now" in request.last:
            return checkpoint(*(block(h, "defer", findings=found) for h in request.in_hand))(
                request
            )
        return step(action)(request)
    if "observation" in request.fields and request.in_hand:
        return short_step(action)(request)
    if "decision" in request.fields:
        more = {"next": action} if "next" in request.fields else {}
        return brief(findings=[each | {"id": "B0001"} for each in found], **more)(request)
    return detective(request)


async def test_a_case_cut_short_has_a_partial_diagnosis_and_goes_on_with_a_higher_cap(
    tmp_path, shop
):
    async with workbench(tmp_path, shop, PRICES) as bench:
        bench.script(then=tireless)
        run = await bench.investigate(**ENDLESS, settings={"max_cost_usd": "0.6"})
        assert (run.status, run.case.diagnosis.cut_by) == (ev.STATUS_CUT_SHORT, ev.LIMIT_COST)
        assert run.of("call_reserved")[-1].request.task == ex.TASK_DIAGNOSIS
        assert run.case.diagnosis.call_id and run.case.diagnosis.chain
        assert not (await bench.resume(run.id)).requests

        bench.script()
        run = await bench.resume(run.id, max_cost_usd="2")
        assert (run.status, run.case.diagnosis.cut_by) == (ev.STATUS_DONE, ev.LIMIT_UNSPECIFIED)
        assert (await bench.replay(run.id)).difference == ""
        assert (await bench.verify(run.id)).citations


@pytest.mark.rule("S26")
async def test_a_sitting_of_short_steps_is_consolidated_before_the_cap_ends_it(bench):
    bench.script(then=tireless)
    run = await bench.investigate(
        "lean", account_size=10_000, lean_checkpoint_steps=100, settings={"max_tokens": 45_000}
    )
    cut = next(at for at, event in enumerate(run.events) if event.HasField("investigation_cut"))
    after = [e.call_reserved.request.task for e in run.events[cut:] if e.HasField("call_reserved")]
    assert after == [ex.TASK_CONSOLIDATION, ex.TASK_DIAGNOSIS]


async def test_with_an_unknown_price_the_token_cap_holds_and_the_bill_says_so(bench):
    bench.script(then=tireless)
    run = await bench.investigate(account_size=10_000, settings={"max_tokens": 60_000})
    assert (run.status, run.case.diagnosis.cut_by) == (ev.STATUS_CUT_SHORT, ev.LIMIT_TOKENS)
    assert run.case.usage.unpriced_calls == run.case.usage.calls
    assert run.case.usage.tokens <= 60_000
    assert not (await bench.resume(run.id, max_cost_usd="5")).requests


@pytest.mark.parametrize(
    "cap", [{"max_cost_usd": "0.05"}, {"max_cost_usd": "0"}, {"max_tokens": 3000}]
)
async def test_a_cap_too_small_for_a_diagnosis_is_refused_before_the_first_call(
    tmp_path, shop, cap
):
    async with workbench(tmp_path, shop, PRICES) as bench:
        with pytest.raises(BefundError, match="too small") as refusal:
            await bench.create(settings=cap)
        assert (refusal.value.reason, bench.model.requests) == ("CAP_TOO_SMALL", [])


@pytest.mark.parametrize("seed", range(24))
async def test_spend_never_passes_the_cap(tmp_path, shop, seed):
    dice = random.Random(seed)
    price_in, price_out = dice.randint(1, 30), dice.randint(1, 150)
    most_output = dice.choice([500, 2000, 4096, 0])
    token_cap = dice.choice([500_000, dice.randint(40_000, 120_000)])
    cap = (
        Decimal(
            dice.randint(35_000, 90_000) * price_in
            + dice.randint(4, 12) * (most_output or 4000) * price_out
        )
        / 10**6
    )
    bytes_per_token = dice.choice([1, 2, 4])
    truly_spent, truly_counted = [], []

    def erratic(request):
        luck = dice.random()
        if luck < 0.1:
            return Reply(status=dice.choice([429, 500]))
        limit = request.body.get("max_tokens") or request.body["max_completion_tokens"]
        sent = request.text + request.schema
        tokens_in = len(sent.encode()) // bytes_per_token
        tokens_out = dice.choice([limit, dice.randint(1, limit)])
        truly_spent.append(Decimal(tokens_in * price_in + tokens_out * price_out) / 10**6)
        truly_counted.append(tokens_in + tokens_out)
        usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
        if luck < 0.15:
            return Reply("{", finish_reason="length", usage=usage)
        if luck < 0.25:
            return Reply("?", usage=usage if luck < 0.2 else {"unknown": 0})
        return Reply(json.dumps(tireless(request)), usage=usage)

    async with workbench(
        tmp_path, shop, {MODEL: {"input": price_in, "output": price_out}}
    ) as bench:
        bench.script(then=erratic)
        case_id = await bench.create(
            list(PROFILES)[seed % 4],
            settings={
                "max_cost_usd": str(cap),
                "max_tokens": token_cap,
                "max_output_tokens": most_output,
            },
            account_size=10_000,
            max_iterations=10_000,
            max_invalid_answers=50,
            max_attempts=50,
        )
        case = await run_through(bench, case_id, Interrupter(lambda _: dice.random() < 0.03))
        events = await bench.events(case_id)
        assert (await bench.replay(case_id)).difference == ""

    state = State()
    for event in events:
        apply(state, event)
        assert state.bill.cost <= cap and state.bill.tokens <= token_cap
        # What is held back for the diagnosis would hide a worst case that is too low.
        if cost := event.call_finished.reply.usage.cost_usd:
            assert Decimal(cost) <= Decimal(state.call.reserved_usd)
    assert 0 < sum(truly_spent) <= state.bill.cost
    assert sum(truly_counted) <= state.bill.tokens
    assert case.status.status == ev.STATUS_CUT_SHORT and case.diagnosis.cause


def billed(script, reasoning=0, cached=False):
    """Reports usage as a provider would, and is cut off if its thoughts do not fit."""
    sent = [0]

    def answer(request):
        limit = request.body.get("max_tokens") or request.body["max_completion_tokens"]
        text = json.dumps(as_asked(request, script(request)))
        tokens_in = (len(request.text) + len(request.schema)) // 4
        tokens_out = reasoning + len(text) // 4
        known, sent[0] = sent[0] if cached and sent[0] < tokens_in else 0, tokens_in
        usage = {
            "prompt_tokens": tokens_in,
            "completion_tokens": min(tokens_out, limit),
            "prompt_tokens_details": {"cached_tokens": known},
        }
        return Reply(text, usage=usage, finish_reason="stop" if tokens_out <= limit else "length")

    return answer


def priced(price_in, price_out):
    return {MODEL: {"input": price_in, "cached": price_in / 10, "output": price_out}}


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("prices", [(3, 15), (5, 25), (15, 75)], ids=str)
async def test_a_case_that_wants_to_go_on_can_use_most_of_its_cap(tmp_path, shop, prices, cached):
    async with workbench(tmp_path, shop, priced(*prices)) as bench:
        bench.script(then=billed(tireless, reasoning=300, cached=cached))
        run = await bench.investigate(**ENDLESS, settings={"max_tokens": 5_000_000})
    assert 0.7 <= float(run.case.usage.cost_usd) <= 1
    assert run.case.diagnosis.call_id and run.case.diagnosis.cut_by == ev.LIMIT_COST


@pytest.mark.parametrize("profile", PROFILES)
async def test_a_model_that_thinks_at_length_is_never_cut_off(tmp_path, shop, profile):
    async with workbench(tmp_path, shop, priced(5, 25)) as bench:
        bench.script(then=billed(tireless, reasoning=17_000))
        run = await bench.investigate(profile, **ENDLESS, settings={"max_cost_usd": "3"})
    assert (run.corrections, bool(run.case.diagnosis.call_id)) == ([], True)
    assert 2 <= float(run.case.usage.cost_usd) <= 3


@pytest.mark.parametrize("prices", [(3, 15), (18.75, 75)], ids=str)
async def test_the_cap_that_a_refusal_names_pays_for_a_whole_case(tmp_path, shop, prices):
    async with workbench(tmp_path, shop, priced(*prices)) as bench:
        with pytest.raises(BefundError, match="an opening, one step and a diagnosis") as refusal:
            await bench.create(settings={"max_cost_usd": "0.02"})
        (enough,) = re.findall(r"([\d.]+) USD would do", refusal.value.message)
        bench.script(then=billed(detective))
        run = await bench.investigate(settings={"max_cost_usd": enough})
    assert (run.status, len(run.requests), float(enough) < 1) == (ev.STATUS_DONE, 3, True)


async def test_a_paid_model_with_no_price_needs_a_token_cap_of_the_users(bench, monkeypatch):
    monkeypatch.setenv("BEFUND_LOCAL_API_KEY", "a-key")
    with pytest.raises(BefundError, match=r"price of local:scripted is unknown.*token cap"):
        await bench.create()
    case_id = await bench.create(settings={"max_tokens": 500_000})
    assert (await bench.resume(case_id)).status == ev.STATUS_DONE
