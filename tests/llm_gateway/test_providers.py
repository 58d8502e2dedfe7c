"""What each adapter sends and how it reads replies."""

import json
from decimal import Decimal

import pytest

from befund.v1 import exchange_pb2 as pb
from tests.llm_gateway.harness import assistant, counts, of_case, shared, user
from tests.llm_gateway.servers import SERVERS
from tests.llm_gateway.servers.loopback import KEY, Http, Says, Tokens, tokens

HOSTED = ["openai", "anthropic", "google"]
INSTRUCTIONS = shared("Rules for every case. " * 500)
REPORT = of_case("Die Summe ist falsch: 3 € \x00 statt 4 €.\r\n" * 100)


def sent(server):
    return [(block.role, block.text) for block in server.blocks(server.accepted[-1])]


def logical(parts):
    return [(pb.Role.Name(part.role).removeprefix("ROLE_").lower(), part.text) for part in parts]


@pytest.mark.rule("S51")
async def test_every_task_is_sent_whole_and_each_request_extends_the_last(gateway, server):
    for task in pb.Task.values()[1:]:
        parts = [INSTRUCTIONS, shared("Tools."), REPORT, of_case("Reading."), user("Leads.")]
        head = None
        for turn in range(3):
            reply = await gateway.ask(parts, task=task, effort="low")
            assert reply.outcome == pb.OUTCOME_ANSWERED
            assert sent(server) == logical(parts)
            assert server.head(server.accepted[-1]) == (
                head := head or server.head(server.accepted[-1])
            )
            parts += [assistant(reply.answer), user(f"  result {turn}\n"), user("Question?")]
    assert len(server.seen) == len(server.accepted)


@pytest.mark.rule("S51", "S53")
@pytest.mark.parametrize("provider", SERVERS)
async def test_the_cache_serves_the_sitting_the_case_and_other_cases(gateway, server):
    async def cached(parts):
        usage = (await gateway.ask(parts)).usage
        assert sum(counts(usage)[:3]) == tokens(parts)
        return usage.cached_tokens

    parts, before = [INSTRUCTIONS, REPORT, user("Leads. " * 300)], 0
    for turn in range(4):
        assert await cached(parts) == before
        before = tokens(parts)
        parts += [assistant("{}"), *(user(f"result {turn}.{n} " * 9) for n in range(25))]
    assert await cached([INSTRUCTIONS, REPORT, user("A brief.")]) == tokens([INSTRUCTIONS, REPORT])
    assert await cached([INSTRUCTIONS, of_case("Another bug.")]) == tokens([INSTRUCTIONS])


async def test_the_cache_serves_evidence_that_grows_before_a_changing_end(gateway, server):
    parts, before = [INSTRUCTIONS, REPORT], 0
    for turn, task in enumerate([pb.TASK_OPENING, pb.TASK_STEP, pb.TASK_DIAGNOSIS]):
        parts.append(of_case(f"Result {turn}. " * 100))
        reply = await gateway.ask([*parts, user(f"Turn {turn}.")], task=task)
        assert reply.usage.cached_tokens == before
        before = tokens(parts)


async def test_a_schema_that_is_withheld_is_sent_in_no_form(gateway, server):
    server.script = ['Here: {"note":"a"}']
    reply = await gateway.ask([INSTRUCTIONS, user("Go.")], schema_withheld=True)
    assert (reply.answer, reply.sent.answer_schema) == ('{"note":"a"}', "")
    assert "properties" not in str(server.accepted[0])


@pytest.mark.rule("S53")
@pytest.mark.parametrize("provider", [n for n in SERVERS if n not in ("local", "bedrock-chat")])
async def test_a_prefix_costs_money_and_a_short_one_is_not_cached(gateway):
    short = [(await gateway.ask()).usage for _ in range(2)]
    assert short[1].cached_tokens == 0
    assert short[1].cost_usd == short[0].cost_usd
    first, again = [(await gateway.ask([INSTRUCTIONS, user("Go.")])).usage for _ in range(2)]
    assert again.cached_tokens > 0
    assert Decimal(short[0].cost_usd) < Decimal(again.cost_usd) < Decimal(first.cost_usd) / 3


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_no_cache_write_is_paid_for_the_end_of_a_diagnosis(gateway):
    parts = [INSTRUCTIONS, REPORT, user("Findings. " * 400)]
    usage = (await gateway.ask(parts, task=pb.TASK_DIAGNOSIS)).usage
    assert (usage.cache_written_tokens, usage.fresh_tokens) == (tokens(parts[:2]), 1000)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_diagnosis_that_goes_on_from_the_steps_reads_their_cache(gateway):
    parts, before = [INSTRUCTIONS, REPORT, user("Leads.")], 0
    for task in (pb.TASK_OPENING, pb.TASK_STEP, pb.TASK_DIAGNOSIS, pb.TASK_DIAGNOSIS):
        assert (await gateway.ask(parts, task=task)).usage.cached_tokens == before
        before = tokens(parts)
        parts += [assistant("{}"), user("Result. " * 50)]


async def test_reasoning_is_counted_apart_and_bounded_with_the_output(gateway, server):
    server.script = [Says('{"note":"0123456789"}', reasoning=70)]
    reply = await gateway.ask([user("four")], limit=64_000)
    assert counts(reply.usage) == (2, 0, 0, 70, 5)
    assert reply.usage.seconds > 0
    assert server.output_limit(server.accepted[0]) == 64_000


@pytest.mark.parametrize("provider", ["local"])
async def test_an_empty_part_is_not_sent(gateway, server):
    await gateway.ask([shared(""), user("Go."), user("")])
    assert sent(server) == [("user", "Go.")]


@pytest.mark.parametrize("provider", HOSTED)
async def test_the_answer_is_mapped_back_from_the_reduced_schema(gateway, server):
    arguments = '{"id":9007199254740993,"a":1,"b":1.0,"c":"1","d":null}'
    call = {"account": "H1", "arguments": arguments, "why": None}
    text = json.dumps({"note": "ä", "rating": None, "verdict": None, "calls": [call]})
    server.script = [text]
    reply = await gateway.ask()
    calls = f'[{{"account":"H1","arguments":{arguments}}}]'
    assert reply.answer == f'{{"note":"ä","rating":null,"calls":{calls}}}'
    assert reply.raw == text
    assert server.schema(server.accepted[0]) is not None


@pytest.mark.parametrize(
    ("provider", "model", "asked", "given"),
    [
        ("local", "able", "high", "high"),
        ("local", "able", "", None),
        ("local", "no-effort", "low", None),
        ("openai", "gpt-5.6-sol", "none", "none"),
        ("openai", "gpt-5.6-sol", "minimal", "low"),
        ("openai", "o3", "none", "low"),
        ("openai", "gpt-4.1", "low", None),
        ("anthropic", "claude-sonnet-5-5", "high", "high"),
        ("anthropic", "claude-sonnet-5-5", "none", "low"),
        ("anthropic", "claude-haiku-4-5", "high", None),
        ("google", "gemini-3.1-pro-preview", "high", "high"),
        ("google", "gemini-3.1-pro-preview", "none", "low"),
        ("google", "gemini-3.1-pro-preview", "", None),
        ("google", "gemini-2.5-flash", "none", 0),
        ("google", "gemini-2.5-pro", "none", 512),
        ("google", "gemini-2.5-flash", "low", 1024),
        ("google", "gemini-2.5-flash", "high", 1024),
        ("google", "gemini-2.0-flash", "low", None),
    ],
)
async def test_a_model_gets_the_nearest_effort_it_takes(gateway, server, model, asked, given):
    for _ in range(2):
        server.seen.clear()
        reply = await gateway.ask(model=f"{server.name}:{model}", effort=asked)
        assert reply.outcome == pb.OUTCOME_ANSWERED
        assert server.effort(server.accepted[-1]) == given
        assert server.schema(server.accepted[-1]) is not None
    assert len(server.seen) == 1


@pytest.mark.parametrize("provider", ["anthropic"])
@pytest.mark.parametrize(
    ("model", "asked", "limit", "thinking", "effort"),
    [
        ("haiku-5-5", "none", 4000, {"type": "disabled"}, "low"),
        ("sonnet-5-5", "none", 4000, {"type": "between_tools"}, "low"),
        ("opus-5-5", "none", 4000, None, "low"),
        ("opus-5-5", "high", 4000, {"type": "adaptive"}, "high"),
        ("haiku-4-5", "high", 4000, {"type": "enabled", "budget_tokens": 1024}, None),
        ("haiku-4-5", "high", 2000, None, None),
    ],
)
async def test_claude_thinks_as_asked(gateway, server, model, asked, limit, thinking, effort):
    await gateway.ask(model=f"anthropic:claude-{model}", effort=asked, limit=limit)
    [body] = server.accepted
    assert (body.get("thinking"), server.effort(body)) == (thinking, effort)


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_text_that_failed_anthropics_schema_check_is_billed_and_not_used(gateway, server):
    body = server.reply("claude", Says('{"note":"a"}'), Tokens(9, 0, 0, 3, 0))
    server.script = [Http(200, body | {"stop_reason": "schema_enforcement_failed"})]
    reply = await gateway.ask()
    assert (reply.outcome, reply.answer) == (pb.OUTCOME_UNPARSABLE, "")
    assert reply.usage.output_tokens == 3


@pytest.mark.parametrize("provider", ["openai"])
async def test_openai_is_read_and_reminded_by_its_final_answers(gateway, server):
    def message(phase, text):
        return {
            "type": "message",
            "phase": phase,
            "content": [{"type": "output_text", "text": text}],
        }

    draft = message("commentary", '{"note":"a draft","rating":1}')
    output = [draft, message("final_answer", '{"note":"final"}')]
    server.script = [Http(200, {"status": "completed", "output": output})]
    reply = await gateway.ask([user("Go."), assistant("{}"), user("Result.")])
    assert reply.answer == '{"note":"final"}'
    assert [item.get("phase") for item in server.seen[0].body["input"]] == [
        None,
        "final_answer",
        None,
    ]


@pytest.mark.parametrize("provider", ["google"])
async def test_of_two_google_keys_googles_own_choice_is_used(gateway, server, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    monkeypatch.setenv("GEMINI_API_KEY", "of-another-project")
    assert (await gateway.ask()).outcome == pb.OUTCOME_ANSWERED


async def test_a_schema_that_is_turned_down_goes_into_the_prompt_and_no_other(gateway, server):
    bare = "Request contains an invalid argument."
    words = bare if server.name == "google" else "Schema is too complex for compilation."
    server.script = [server.error(400, words)] * {"local": 3, "google": 1}.get(server.name, 2)
    reply = await gateway.ask()
    assert (reply.outcome, reply.sent.schema_in_instructions) == (pb.OUTCOME_ANSWERED, True)
    assert server.schema(server.accepted[0]) is None
    assert [role for role, text in sent(server) if reply.sent.answer_schema in text] == ["system"]

    other = {"type": "object", "properties": {"note": {"type": "string"}}}
    reply = await gateway.ask(schema=other, effort="medium")
    assert json.loads(reply.sent.answer_schema) == server.schema(server.accepted[-1])
    assert (reply.sent.schema_in_instructions, reply.sent.effort) == (False, "medium")
    server.seen.clear()
    assert (await gateway.ask()).sent.schema_in_instructions
    assert len(server.seen) == 1


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_a_schema_that_is_too_complex_is_first_made_simpler(gateway, server):
    too_complex = server.error(400, "Schema is too complex for compilation.")
    server.script = ['{"note":"a","calls":[]}', too_complex, '{"note":"a","calls":[]}']
    assert (await gateway.ask()).answer == '{"note":"a","calls":[]}'
    reply = await gateway.ask()
    assert (reply.answer, reply.sent.schema_in_instructions) == ('{"note":"a"}', False)
    assert server.schema(server.accepted[-1])["required"] == ["note", "calls"]


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_a_proxys_token_is_sent_as_a_bearer(gateway, server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    assert (await gateway.ask()).outcome == pb.OUTCOME_ANSWERED
    assert server.seen[0].headers["authorization"] == f"Bearer {KEY}"


async def test_reasoning_that_uses_all_tokens_is_cut_off_and_billed(gateway, server):
    server.script = [Says("", "cut_off", reasoning=4000), Says('{"note":"a"}', "cut_off")]
    reply = await gateway.ask()
    assert (reply.outcome, reply.usage.reasoning_tokens) == (pb.OUTCOME_CUT_OFF, 4000)
    assert "4,000 output tokens" in reply.problem
    reply = await gateway.ask()
    assert (reply.outcome, reply.answer) == (pb.OUTCOME_CUT_OFF, "")


async def test_a_refusal_is_told_apart_and_billed(gateway, server):
    server.script = [Says("I cannot help with that.", "refusal")]
    reply = await gateway.ask()
    assert reply.outcome == pb.OUTCOME_REFUSED
    assert reply.usage.fresh_tokens + reply.usage.cache_written_tokens > 0


@pytest.mark.parametrize("provider", ["local"])
async def test_a_reply_that_does_not_parse_is_kept_and_billed(gateway, server):
    server.script = ["I think the bug is in the cart."]
    reply = await gateway.ask()
    assert (reply.outcome, reply.answer) == (pb.OUTCOME_UNPARSABLE, "")
    assert (reply.raw, reply.usage.output_tokens) == ("I think the bug is in the cart.", 7)


@pytest.mark.parametrize("provider", ["local"])
async def test_a_nul_and_a_lone_surrogate_are_stored(gateway, server):
    server.script = ['<think>\ud800</think>{"note":"a\x00b\ud800"}']
    reply = await gateway.ask()
    assert reply.answer == r'{"note":"a\u0000b\ud800"}'
    assert reply.raw == '<think>\\ud800</think>{"note":"a\x00b\\ud800"}'
    assert (await gateway.exchanges())[0].reply == reply


@pytest.mark.parametrize("note", ["ä" * 600_000, "\x7f" * 300_000], ids=["text", "escapes"])
@pytest.mark.parametrize("provider", ["local"])
async def test_a_huge_reply_is_clipped_and_billed(gateway, server, note):
    server.script = [f'{{"note":"{note}"}}']
    reply = await gateway.ask()
    assert reply.outcome == pb.OUTCOME_UNPARSABLE
    assert "longer than 400,000 bytes" in reply.problem
    assert reply.usage.output_tokens > 70_000


@pytest.mark.parametrize("provider", ["openai"])
async def test_openai_stores_nothing_and_runs_at_the_listed_price(gateway, server):
    await gateway.ask()
    assert (server.accepted[0]["store"], server.accepted[0]["service_tier"]) == (False, "default")


@pytest.mark.parametrize("provider", ["openai"])
async def test_a_failed_openai_response_is_worth_another_attempt(gateway, server):
    error = {"code": "server_error", "message": "The model failed."}
    server.script = [Http(200, {"status": "failed", "error": error, "output": [], "usage": None})]
    reply = await gateway.ask()
    assert (reply.outcome, reply.HasField("usage")) == (pb.OUTCOME_TRANSIENT, False)
    assert "The model failed" in reply.problem


@pytest.mark.parametrize("provider", ["google"])
async def test_gemini_is_asked_to_show_that_it_thinks(gateway, server):
    await gateway.ask()
    assert server.accepted[0]["generationConfig"]["thinkingConfig"] == {"includeThoughts": True}


@pytest.mark.parametrize("provider", ["google"])
async def test_gemini_buys_no_continuation_and_may_block_the_prompt(gateway, server):
    usage = {"usageMetadata": {"promptTokenCount": 9}}
    unfinished = {"finishReason": "CONTINUATION", "continuationToken": "bW9yZQ=="}
    server.script = [
        Http(200, {"candidates": [unfinished]} | usage),
        Http(200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}} | usage),
    ]
    assert (await gateway.ask()).outcome == pb.OUTCOME_CUT_OFF
    assert (await gateway.ask()).outcome == pb.OUTCOME_REFUSED
    assert len(server.seen) == 2
