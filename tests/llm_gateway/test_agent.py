"""The calling agent as the model."""

import json

import pytest

from befund.errors import BefundError
from tests.llm_gateway.harness import SCHEMA, assistant, counts, open_gateway, shared, user


@pytest.fixture
async def gateway(tmp_path):
    async with open_gateway(tmp_path, model="agent") as opened:
        yield opened


async def test_it_is_free_and_needs_nothing(gateway):
    described = await gateway.describe(check=True)
    assert (described.price.input_usd, described.price.output_usd) == ("0", "0")
    assert not described.needs_key


async def test_nothing_is_claimed_until_a_reply_is_given_and_the_first_one_holds(gateway):
    with pytest.raises(BefundError) as raised:
        await gateway.ask(request_id="r")
    assert (raised.value.reason, await gateway.exchanges()) == ("NOT_RECORDED", [])
    text = 'Here:\n```json\n{"note": "ä", "calls": [{"account": "H1", "arguments": {"a": 1}}]}\n```'
    reply = await gateway.ask(request_id="r", given=text)
    assert reply.answer == '{"note":"ä","calls":[{"account":"H1","arguments":{"a":1}}]}'
    assert (reply.raw, json.loads(reply.sent.answer_schema)) == (text, SCHEMA)
    assert (await gateway.exchanges())[0].reply == reply == await gateway.ask(request_id="r")
    assert await gateway.ask(request_id="r", given='{"note":"late"}') == reply


async def test_only_what_is_new_is_counted(gateway):
    parts = [shared("r" * 400), user("a" * 40)]
    first = await gateway.ask(parts, given="{}" + " " * 18)
    later = await gateway.ask([*parts, assistant("{}"), user("b" * 8), user("c" * 4)], given="{}")
    assert (counts(first.usage), counts(later.usage)) == ((110, 0, 0, 0, 5), (3, 0, 0, 0, 0))
    assert first.usage.cost_usd == "0"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no JSON object"),
        ("The cart is wrong.", "no JSON object"),
        ('{"note": "a",}', r'line 1, column 13, after `{"note": "a"`: a comma stands before }'),
        (
            'See {x}:\n```json\n{"calls": [1,\n]}\n```',
            "line 3, column 13, .* comma stands before ]",
        ),
        ('{"note": "a" "calls": []}', "column 14, .*Expecting ','"),
        ('{note: "a", "calls": [{"account": "H1"}]}', "column 2, .*double quotes"),
        ('{"note": "a"}, "calls": []}', "column 14, .*closed too early"),
        ('{"note": "a', "column 10, .*Unterminated string"),
        ('{"note": NaN}', "not a finite number"),
        pytest.param('{"a":' * 100 + "1" + "}" * 100, "nested", id="deep"),
        pytest.param('{"a":' * 50_000, "nested", id="deeper"),
        pytest.param(json.dumps({"note": "a" * 400_000}), "longer than 400,000", id="long"),
    ],
)
async def test_a_reply_without_a_whole_object_is_refused_and_not_stored(gateway, text, problem):
    with pytest.raises(BefundError, match=problem) as raised:
        await gateway.ask(given=text)
    assert (raised.value.reason, await gateway.exchanges()) == ("INVALID_ARGUMENT", [])


async def test_no_reply_can_be_put_into_another_models_mouth(gateway):
    with pytest.raises(BefundError, match="only the model 'agent'"):
        await gateway.ask(model="openai:gpt-4.1", given='{"note":"a"}')
    assert await gateway.exchanges() == []
