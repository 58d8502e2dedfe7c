"""Servers that speak Chat Completions, and what they may lack."""

import asyncio
import base64
import copy
import json
import subprocess
import sys

import pytest

from befund.errors import BefundError
from befund.provider_names import PROVIDERS
from befund.v1 import exchange_pb2 as pb
from tests.llm_gateway.harness import (
    assistant,
    of_case,
    open_gateway,
    shared,
    user,
)
from tests.llm_gateway.servers import schema_rules
from tests.llm_gateway.servers.loopback import Http, Says, Stream

PARTS = [shared("Rules."), of_case("Report."), user("Leads."), assistant("{}"), user("Result.")]


@pytest.fixture
def provider():
    return "local"


def answered(**usage):
    choice = {"message": {"content": '{"note":"a"}'}, "finish_reason": "stop"}
    return Http(200, {"choices": [choice], "usage": usage})


def prompt(server):
    return "\n".join(block.text for block in server.blocks(server.accepted[-1]))


@pytest.mark.parametrize("model", ["no-schema", "no-system", "no-lists", "new-limit", "no-stream"])
async def test_what_a_server_lacks_is_done_without_and_remembered(gateway, server, model):
    for _ in range(2):
        assert (await gateway.ask(PARTS, model=f"local:{model}")).outcome == pb.OUTCOME_ANSWERED
    assert len(server.seen) == (4 if model == "no-schema" else 3)
    lines = prompt(server).split("\n")
    if model == "no-schema":
        assert '"maxLength":600' in lines.pop(1)
    assert lines == [part.text for part in PARTS]
    assert server.output_limit(server.accepted[-1]) == 4000
    await gateway.ask(PARTS)
    assert server.accepted[-1] == server.seen[0].body | {"model": "able"}


async def test_nothing_is_remembered_from_a_request_that_failed_anyway(gateway, server):
    server.script = [server.error(400, "bad schema")] * 3
    assert (await gateway.ask()).outcome == pb.OUTCOME_REJECTED
    await gateway.ask()
    assert server.schema(server.accepted[0]) is not None


async def test_a_server_that_ignores_the_schema_is_told_it_in_the_prompt(gateway, server):
    server.script = ['{"answer":"the cart"}']
    await gateway.ask()
    await gateway.ask()
    assert '"maxLength":600' in prompt(server)


async def test_one_slip_after_a_good_answer_does_not_change_the_prompt(gateway, server):
    server.script = ['{"note":"a"}', "oops"]
    for _ in range(3):
        await gateway.ask()
    assert server.accepted[2] == server.accepted[0]


async def test_a_server_that_drops_the_start_of_the_prompt_stops_the_case(gateway, server):
    server.script = [answered(prompt_tokens=4096, completion_tokens=5)]
    reply = await gateway.ask([user("12:    total = price * (1 + rate)\n" * 1200)])
    assert (reply.outcome, reply.answer) == (pb.OUTCOME_CONTEXT_EXCEEDED, "")
    assert "read 4,096 of about 10,200 tokens: its context size" in reply.problem
    assert reply.usage.fresh_tokens == 4096


@pytest.mark.parametrize(
    ("second", "outcome"), [(4096, pb.OUTCOME_CONTEXT_EXCEEDED), (5600, pb.OUTCOME_ANSWERED)]
)
@pytest.mark.parametrize("is_dialogue", [True, False])
async def test_a_count_that_grows_less_than_the_evidence_stops_the_case(
    gateway, server, is_dialogue, second, outcome
):
    server.script = [answered(prompt_tokens=n, completion_tokens=5) for n in (4000, second)]
    old, new = ("12:    total = price * (1 + rate)\n" * n for n in (450, 200))
    first = [of_case(old), user("Rate: E1")]
    await gateway.ask(first)
    grown = [*first, assistant("{}"), user(new)] if is_dialogue else [first[0], of_case(new)]
    assert (await gateway.ask([*grown, user("Rate: E2")])).outcome == outcome


@pytest.mark.parametrize(("line", "tokens"), [(" " * 60 + "x\n", 3), ("1|2|3|4|5|6\n", 3)])
async def test_text_that_packs_well_is_not_taken_for_dropped(gateway, server, line, tokens):
    server.script = [answered(prompt_tokens=1000 * tokens, completion_tokens=5)]
    assert (await gateway.ask([user(line * 1000)])).outcome == pb.OUTCOME_ANSWERED


async def test_a_short_report_that_is_dropped_late_in_a_sitting_stops_the_case(gateway, server):
    parts = [shared("A rule. " * 900), of_case("The report. " * 200), user("A lead. " * 600)]
    grown = [*parts, assistant("{}"), user("A line. " * 400)]
    server.script = [
        answered(prompt_tokens=read, completion_tokens=5) for read in (3600, 3800, 4400)
    ]
    outcomes = [(await gateway.ask(each)).outcome for each in (parts, grown, grown)]
    assert outcomes == [pb.OUTCOME_ANSWERED, pb.OUTCOME_CONTEXT_EXCEEDED, pb.OUTCOME_ANSWERED]


@pytest.mark.parametrize(
    ("shown", "outcome"),
    [
        ({"_debug_info": {"rendered_template": "Rules. Leads."}}, pb.OUTCOME_CONTEXT_EXCEEDED),
        ({"_debug_info": {"rendered_template": "Rules. Report. Leads."}}, pb.OUTCOME_ANSWERED),
        ({"choices": []}, pb.OUTCOME_ANSWERED),
    ],
)
async def test_ollama_is_asked_what_it_kept(gateway, server, shown, outcome):
    reply = answered(prompt_tokens=9, completion_tokens=5)
    reply.body["system_fingerprint"] = "fp_ollama"
    server.script = [reply, Http(200, shown)]
    reply = await gateway.ask(PARTS[:3])
    assert reply.outcome == outcome
    assert ("OLLAMA_CONTEXT_LENGTH" in reply.problem) == (outcome != pb.OUTCOME_ANSWERED)
    assert server.seen[1].body["messages"] == server.seen[0].body["messages"]


def arguments_in(server):
    calls = server.schema(server.accepted[-1])["properties"]["calls"]
    return calls["items"]["properties"]["arguments"]


def with_arguments(arguments):
    return json.dumps({"note": "a", "calls": [{"account": "H1", "arguments": arguments}]})


async def test_a_proxy_in_front_of_claude_gets_arguments_as_a_string(gateway, server):
    def as_litellm(model, body):
        schema = server.schema(copy.deepcopy(body))
        for node, _ in schema_rules.nodes(schema):
            for bound in ("minimum", "maximum", "maxItems", "maxLength"):
                node.pop(bound, None)
            if node.get("type") == "object":
                node.setdefault("additionalProperties", False)
            node.setdefault("type", "string")
        schema_rules.check_anthropic(schema)

    server.check, server.script = as_litellm, [with_arguments('{"path":"a.py"}')]
    reply = await gateway.ask()
    assert arguments_in(server)["type"] == "string"
    assert json.loads(reply.answer) == json.loads(with_arguments({"path": "a.py"}))
    assert not reply.sent.schema_in_instructions


@pytest.mark.parametrize(("first", "kind"), [({}, "string"), ({"path": "a.py"}, "object")])
async def test_a_server_that_closes_arguments_in_silence_is_found_out(gateway, server, first, kind):
    server.script = ['{"note":"a"}', with_arguments(first), with_arguments({})]
    for _ in range(4):
        await gateway.ask()
    assert arguments_in(server)["type"] == kind


async def test_a_server_that_counts_nothing_in_a_stream_is_not_asked_for_one_again(gateway, server):
    server.script = [Stream(server.streamed(Says('{"note":"a"}'))[:-2])]
    first, second = await gateway.ask(), await gateway.ask()
    assert (first.answer, first.HasField("usage")) == ('{"note":"a"}', False)
    assert second.usage.output_tokens
    assert [body.get("stream") for body in (r.body for r in server.seen)] == [True, None]


async def test_text_that_llama_cpp_cannot_parse_is_a_bad_answer(gateway, server):
    server.script = [server.error(500, "Failed to parse input at pos 22: the context size is odd")]
    reply = await gateway.ask()
    assert (reply.outcome, reply.HasField("usage")) == (pb.OUTCOME_UNPARSABLE, False)


async def test_counts_that_cannot_be_true_leave_the_cost_unknown(gateway, server):
    for usage in [
        {},
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": 50},
        {"prompt_tokens": 50, "completion_tokens": -1},
        {"prompt_tokens": "50", "completion_tokens": 1},
        {"prompt_tokens": 2**70, "completion_tokens": 1},
        {
            "prompt_tokens": 9,
            "completion_tokens": 1,
            "prompt_tokens_details": {"cached_tokens": 10},
        },
    ]:
        server.script = [answered(**usage)]
        reply = await gateway.ask()
        assert (reply.outcome, reply.HasField("usage")) == (pb.OUTCOME_ANSWERED, False)


async def test_reasoning_that_only_the_total_counts_is_billed(gateway, server):
    server.script = [answered(prompt_tokens=50, completion_tokens=5, total_tokens=955)]
    assert (await gateway.ask()).usage.output_tokens == 905


async def test_a_reply_without_choices_is_billed_as_reported(gateway, server):
    usage = {"prompt_tokens": 50, "completion_tokens": 2}
    server.script = [Http(200, {"choices": [], "usage": usage})]
    reply = await gateway.ask()
    assert (reply.outcome, reply.usage.fresh_tokens) == (pb.OUTCOME_TRANSIENT, 50)


async def test_another_providers_key_is_never_sent(gateway, server, monkeypatch):
    monkeypatch.delenv("BEFUND_LOCAL_API_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai")
    await gateway.ask()
    assert "authorization" not in server.seen[0].headers


async def test_a_login_in_the_url_is_used(server, tmp_path, monkeypatch):
    monkeypatch.delenv("BEFUND_LOCAL_API_KEY")
    monkeypatch.setenv("MODEL_URL", server.url.replace("//", "//me:p%40ss@") + "/")
    async with open_gateway(tmp_path, server, base_urls={"local": "env:MODEL_URL"}) as gateway:
        await gateway.ask()
    login = base64.b64encode(b"me:p@ss").decode()
    assert server.seen[0].headers["authorization"] == f"Basic {login}"
    assert server.seen[0].target == "/v1/chat/completions"


@pytest.mark.parametrize("status", [404, 405, 501])
async def test_a_server_need_not_list_its_models(gateway, server, status):
    server.script = [Http(status)]
    assert not (await gateway.describe(check=True)).HasField("price")


@pytest.mark.parametrize(
    ("url", "fix"),
    [
        ("", "--base-url"),
        ("env:NOT_SET_ANYWHERE", "not set"),
        ("me:hunter22@127.0.0.1/v1", "must look like"),
        ("ftp://me:hunter22@127.0.0.1", "must look like"),
        ("http://me:hunter22@127.0.0.1:99999", "must look like"),
        ("http://me:hunter22@[", "must look like"),
    ],
)
async def test_a_bad_base_url_is_refused_without_being_repeated(tmp_path, url, fix):
    async with open_gateway(tmp_path, model="local:any", base_urls={"local": url}) as gateway:
        with pytest.raises(BefundError, match=fix) as raised:
            await gateway.describe()
    assert "hunter22" not in raised.value.message


async def test_a_key_that_no_header_can_hold_is_refused(gateway, monkeypatch):
    monkeypatch.setenv("BEFUND_LOCAL_API_KEY", "first\nsecond")
    with pytest.raises(BefundError, match="BEFUND_LOCAL_API_KEY holds characters"):
        await gateway.describe()


async def test_two_hundred_calls_are_under_way_at_once(gateway, server):
    server.open.clear()
    calls = asyncio.gather(*(gateway.ask() for _ in range(200)))
    while len(server.seen) < 200:
        await server.arrived.wait()
        server.arrived.clear()
    server.open.set()
    assert {reply.outcome for reply in await calls} == {pb.OUTCOME_ANSWERED}


def test_a_local_model_loads_no_price_list_and_no_provider_an_sdk():
    adapters = ", ".join(f"befund.llm_gateway.providers.{name}" for name in PROVIDERS.own)
    code = (
        f"import sys, befund.llm_gateway.service, {adapters};"
        "print({'openai', 'anthropic', 'google.genai', 'genai_prices'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
