"""An MCP client as the model, what it can do after a diagnosis, and what it never sees."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from befund import demo
from befund.cli.mcp import cases
from befund.v1.controller_pb2 import Case, PendingCall
from tests.cli.test_mcp import agent, text
from tests.controller.answers import claim
from tests.deployment.processes import befund
from tests.end_to_end.support import CAUSE, OPENING, Agent, investigator, with_probes
from tests.support.scripted_model import scripted_model

ADDRESS, OTHER = "marta_l+shop@example.com", "jonas@example.org"


@pytest.fixture
def shop(tmp_path):
    shop = demo.lay_out(tmp_path / "work")
    shop.report.write_text(f"# From {ADDRESS}\n{shop.report.read_text()}")
    shop.log.write_text(shop.log.read_text().replace("customer=203", f"customer=203 {ADDRESS}"))
    with closing(sqlite3.connect(shop.database)) as database, database:
        database.execute("ALTER TABLE customers ADD email TEXT")
        database.executemany(
            "UPDATE customers SET email = ? WHERE id = ?", [(ADDRESS, 203), (OTHER, 201)]
        )
    return shop


@pytest.fixture
def options(shop, tmp_path):
    places = {"repo": shop.repository, "db": shop.database, "log": shop.log}
    return [*(f"--{key}={path}" for key, path in places.items()), f"--store={tmp_path / 'store'}"]


def ids_in(request):
    return json.loads(request.rpartition(", with ")[2].rstrip("."))


async def replied(client, model, request):
    return await text(client, "reply", **ids_in(request), reply=model.answer(request))


def customer(**where):
    filters = [{"column": column, "value": value} for column, value in where.items()]
    return {"table": "customers", "where": filters}


async def test_the_client_is_the_model_across_a_restart_and_sees_no_personal_value(shop, options):
    model = Agent(with_probes)
    async with agent(options) as client:
        first = await text(client, "investigate", report=shop.report.read_text())
        second = await replied(client, model, first)
        again = await text(client, "reply", **ids_in(first), reply=json.dumps(OPENING))
        assert "not stored" in again and again.endswith(second) and "wrote in" not in second

    async with agent(options) as client:
        whole = await text(client, "request", case_id="last")
        assert "wrote in" in whole and ids_in(whole) == ids_in(second)
        done = await replied(client, model, await replied(client, model, second))
        assert "is done." in done and "not independent" in done and CAUSE[:40] in done
        (token,) = set(re.findall(r"<email#.*?>", done))

        affected = await text(client, "affected", case_id="last")
        assert affected.startswith("her orders: 2 records") and affected.count(token) == 2
        rechecked = await text(client, "recheck", case_id="last")
        assert rechecked.startswith("state: present")

        asked = await text(client, "ask", case_id="last", question=f"Is it {token}?")
        assert re.search(r"Is it <email#1\S*>\?", asked)
        answer = {"answer": [claim("E1", text=f"It is {token}.")]}
        answered = await text(client, "reply", **ids_in(asked), reply=answer)
        assert token in answered and "How it happens" not in answered

    seen = [first, second, whole, done, affected, rechecked, asked, answered]
    assert [each for each in seen if "example.com" in each] == []
    case = json.loads(befund("show", "last", "--json", options[-1]).stdout)
    assert case["follow_ups"][0]["answer"][0]["text"] == f"It is {ADDRESS}."


async def test_look_ups_take_the_sessions_tokens_and_no_others(shop, options):
    async with agent(options) as client:
        row = await text(client, "db_query", **customer(id=203))
        (token,) = re.findall(r"<email#.*?>", row)
        seen = [
            await text(client, "db_query", **customer(email=token)),
            await text(client, "log_search", pattern=f"{token} total", regex=True),
            await text(client, "leads", report=f"{token} paid for shipping on order 10482."),
            await text(client, "db_query", table=token, fails=True),
        ]
        assert all(token in each and "example.com" not in each for each in seen), seen

        request = await text(client, "investigate", report=f"{token} paid for shipping.")
        (own,) = set(re.findall(r"<email#1:.*?>", request))
        assert "only in its case" in await text(
            client, "db_query", **customer(email=own), fails=True
        )
        (other,) = re.findall(r"<email#.*?>", await text(client, "db_query", **customer(id=201)))
        refused = await text(client, "reply", **ids_in(request), reply={"test": other}, fails=True)
        assert "no value that this case has met" in refused

    async with agent(options) as client:
        await text(client, "db_query", **customer(id=201))
        for _ in range(2):
            stale = await text(client, "db_query", **customer(email=token), fails=True)
            assert "not of this session" in stale


async def test_only_the_user_turns_pseudonyms_off(shop, options):
    (shop.repository / "befund.toml").write_text("real_values = true")
    for more, is_shown in (([], False), (["--real-values"], True)):
        async with agent([*options, *more]) as client:
            row = await text(client, "db_query", **customer(id=203))
            request = await text(client, "investigate", report=shop.report.read_text())
        assert (ADDRESS in row, ADDRESS in request) == (is_shown, is_shown)


async def test_a_server_goes_on_only_with_cases_that_it_could_have_started(shop, options, tmp_path):
    (tmp_path / "more.toml").write_text('hidden_columns = ["city"]')

    def started(*more):
        return json.loads(befund("investigate", shop.report, "--json", *more).stdout)["case_id"]

    with scripted_model(investigator) as model:
        paid = started(*options, "--model=local:x", f"--base-url={model.url}")
    as_agent = ["--model=agent", options[-1]]
    others = {
        started(f"--log={shop.report}", *as_agent): "other sources",
        started(*options, *as_agent, f"--config={tmp_path / 'more.toml'}"): "hides more",
        started(*options, *as_agent, "--real-values"): "personal data",
    }
    async with agent(options) as client:
        for case_id, why in others.items():
            assert why in await text(client, "request", case_id=case_id, fails=True)
            reply = {"case_id": case_id, "call_id": "C1", "reply": OPENING}
            assert why in await text(client, "reply", **reply, fails=True)
            summary = await text(client, "diagnosis", case_id=case_id)
            assert "JSON Schema" not in summary and "example.com" not in summary
        assert "another model" in await text(client, "ask", case_id=paid, question="?", fails=True)
        assert "state: present" in await text(client, "recheck", case_id=paid)


async def test_a_blocked_case_goes_on_with_its_request(shop, options):
    async with agent(options) as client:
        result = await text(client, "investigate", report="Shipping is wrong.")
        refused = await text(client, "reply", **ids_in(result), reply='{"a": 1,}', fails=True)
        assert "line 1, column 8" in refused
        for _ in range(3):
            result = await text(client, "reply", **ids_in(result), reply={"thought": "Hm."})
        assert "is blocked. `request` goes on" in result
        assert ids_in(await text(client, "request", case_id="last"))["call_id"] == "C4"


def test_a_long_request_comes_in_pages_that_each_name_the_next():
    lines = [f"{number}:{'x' * 99}" for number in range(700)]
    case = Case(case_id="a", pending=PendingCall(call_id="C2", text="\n".join(lines)))
    pages = [cases.request_page(case, new=True, page=1)]
    while "page" in (ids := ids_in(pages[-1])):
        pages.append(cases.request_page(case, ids["new"], ids["page"]))
    assert [line for page in pages for line in page.splitlines()[:-1]] == lines
    assert (len(pages), ids["call_id"]) == (3, "C2")
    assert max(map(len, pages)) < cases.PAGE_CHARS + 200
