"""Values that the config lists only after a case has read them."""

import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.cli.test_mcp import agent, text
from tests.controller.answers import claim, shown
from tests.end_to_end.support import OPENING, SOURCES, Agent, investigator

NAME = "Lindqvist"
PATTERN = "personal_patterns = ['Marta Lindqvist']"
LISTS = [PATTERN, "personal_columns = ['customers.name']", "hidden_columns = ['customers.name']"]
AS_AGENT = ["investigate", "bug.md", *SOURCES, "--model", "agent"]


def listing(entry):
    Path("lists.toml").write_text(entry)
    return ["--config", "lists.toml"]


def page(project, *options):
    result = project.run("report", "last", "--pseudonyms", "-o", "a.html", "--force", *options)
    assert result.status == 0, result.err
    return Path("a.html").read_text()


def is_sound(project):
    replayed = project.run("replay", "last", "--json").json["identical"]
    return replayed and project.run("verify", "last").status == 0


@pytest.mark.parametrize("entry", LISTS)
def test_a_copy_follows_todays_lists_and_the_case_stays_as_it_is(project, entry):
    project.investigate()
    before = project.run("verify", "last").out
    unlisted = project.run("show", "last", "--json", "--pseudonyms")
    assert NAME in unlisted.out and "other lists" not in unlisted.err
    options = listing(entry)
    project.shop.database.unlink()
    assert NAME not in page(project, *options)
    for command in (["report"], ["show"], ["show", "--json"]):
        copy = project.run(*command, "last", "--pseudonyms", *options)
        assert copy.status == 0 and NAME not in copy.out and "other lists" in copy.err
    assert project.run("verify", "last").out == before and is_sound(project)


def test_the_lists_of_a_found_file_count_too(project):
    project.investigate()
    Path("befund.toml").write_text(PATTERN)
    assert NAME not in page(project)


def test_a_recheck_leaves_no_part_of_a_value_that_is_clipped_in_one_place(project):
    project.investigate()
    with closing(sqlite3.connect(project.shop.database)) as database, database:
        database.execute("UPDATE customers SET name = ? || name WHERE id = 203", ["a " * 36])
    shown = project.run("recheck", "last", "--pseudonyms", "--json", *listing(PATTERN)).out
    assert "a <personal_part#r-1> '…" in shown and "name='<personal#r-1>'" in shown
    assert NAME not in shown and "Marta" not in shown


@pytest.mark.parametrize("entry", LISTS)
def test_a_question_is_sent_under_todays_lists(project, entry):
    project.investigate()
    project.model.requests.clear()
    project.model.script = lambda request: {"answer": [claim(shown(request)[0], text="Yes.")]}
    assert project.run("ask", "last", "Sure?", *listing(entry)).status == 0
    assert [NAME in each.text for each in project.model.requests] == [False]
    assert is_sound(project)


def test_a_sitting_goes_on_with_what_it_has_sent_hidden(project):
    project.run(*AS_AGENT)
    project.run("reply", "last", "-", stdin=json.dumps(OPENING).encode())
    assert NAME in project.run("request", "last").out
    options = listing(PATTERN)
    refused = project.run("request", "last", *options)
    assert (refused.status, refused.out) == (2, "") and "befund resume" in refused.err
    assert NAME not in project.run("resume", "last", *options).out
    whole = project.run("request", "last")
    assert "wrote in" in whole.out and NAME not in whole.out
    model, result = Agent(investigator), whole
    for _ in range(2):
        result = project.run(
            "reply", "last", "-", stdin=json.dumps(model.answer(result.out)).encode()
        )
        assert NAME not in result.out
    assert result.status == 0 and is_sound(project)


@pytest.mark.parametrize(
    ("start", "tool"), [([], "diagnosis"), (AS_AGENT, "diagnosis"), (AS_AGENT, "request")]
)
def test_an_mcp_client_reads_an_older_case_under_todays_lists(project, start, tool):
    async def read(*options):
        async with agent([*SOURCES, f"--store={project.store}", *options]) as client:
            return await text(client, tool, case_id="last")

    if start:
        assert NAME in project.run(*start).out
    else:
        Path("bug.md").write_text(f"# From Marta {NAME}\n{Path('bug.md').read_text()}")
        project.investigate()
    seen = asyncio.run(read(*listing(PATTERN)))
    assert "<personal#" in seen and NAME not in seen
