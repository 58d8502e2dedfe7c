"""`affected`, `recheck` and `ask`."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from befund.controller.service import Controller
from befund.v1 import capture_pb2 as cap
from befund.v1.controller_pb2 import ReadAffectedResponse
from tests.controller.answers import claim, shown
from tests.end_to_end.support import asks_for_a_test, investigator, suggested, with_probes

NEW_ORDER = "2026-03-12 10:00:00 INFO checkout: order 10490 placed: customer=203 total=7000\n"


@pytest.fixture
def diagnosed(project):
    project.model.script = with_probes
    result = project.investigate()
    assert result.status == 0, result.err
    project.model.requests.clear()
    return result


def records(path="affected.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def recheck(project, *options):
    result = project.run("recheck", "last", "--json", *options)
    return result.status, result.json["state"]


def test_the_list_has_the_records_as_they_are_now(project, diagnosed):
    assert "Affected: 2 her orders" in diagnosed.err
    with Path("shop.log").open("a") as log:
        log.write(NEW_ORDER)
    assert "3 records" in project.run(*suggested(diagnosed.err, "affected")).out
    assert [each["line"] for each in records()] == ["2", "29", "34"]
    assert records()[2] == {
        "befund_record": "3",
        "file": "shop.log",
        "line": "34",
        "time": "2026-03-12T10:00:00+00:00",
        "text": NEW_ORDER.strip(),
    }
    assert "numbered 1 to 2" in project.run("affected", "last", "-o", "x.csv", "--probe", "3").err
    assert project.model.requests == []


def test_the_list_is_no_evidence_and_is_overwritten_until_someone_has_worked_on_it(
    project, diagnosed
):
    command, path = ["affected", "last", "-o", "shop/a.csv", "--probe", "1"], Path("shop/a.csv")
    for _ in range(2):
        written = project.run(*command, "--json").json
        assert (written["kind"], written["records"], written["complete"]) == ("fault", 1, True)
    path.write_bytes(edited := path.read_bytes().replace(b'"', b""))
    assert (project.run(*command).status, path.read_bytes()) == (2, edited)


def test_a_partial_list_says_so_also_in_the_file(project, diagnosed):
    Path("shop.log.1.gz").write_bytes(b"\x1f\x8b damaged")
    result = project.run("affected", "last", "-o", "affected.csv", "--json")
    assert (result.status, result.json["complete"], result.json["records"]) == (5, False, 2)
    assert result.json["gaps"][0]["kind"] == "unreadable" and "shop.log.1.gz" in result.err
    assert records()[-1]["befund_record"].startswith("This list is partial: ")


def test_a_source_that_fails_leaves_the_earlier_list(project, diagnosed, monkeypatch):
    async def breaks(self, request, context):
        yield ReadAffectedResponse(records=cap.Section(lines=[cap.Line(text="one")]))
        yield ReadAffectedResponse(coverage=cap.Coverage(gaps=[cap.Gap(detail="it hung up")]))

    command = ["affected", "last", "-o", "affected.csv"]
    project.run(*command)
    Path("shop.log").unlink()
    before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
    assert project.run(*command).status == 1
    monkeypatch.setattr(Controller, "ReadAffected", breaks)
    assert "it hung up" in project.run(*command).err
    assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before


def test_a_fault_is_present_until_it_is_mended_from_any_folder(project, diagnosed, monkeypatch):
    monkeypatch.chdir(project.home)
    still = project.run(*suggested(diagnosed.err, "recheck"))
    assert (still.status, "still there" in still.out) == (6, True)
    project.mend()
    assert recheck(project) == (0, "gone")
    with project.shop.log.open("a") as log:
        log.write(NEW_ORDER)
    assert recheck(project) == (6, "present")
    assert len(project.run("show", "last", "--json").json["rechecks"]) == 3
    assert project.model.requests == []


@pytest.mark.parametrize("source", ["shop", "shop.sqlite", "shop.log"])
def test_without_one_of_its_sources_a_fault_is_never_gone(project, diagnosed, source):
    project.mend()
    Path(source).rename("away")
    assert recheck(project) == (1, "unknown")


def test_without_a_variable_nothing_is_rechecked_or_listed(project, monkeypatch):
    monkeypatch.setenv("SHOP", str(project.shop.database))
    project.model.script = with_probes
    options = ["--repo", "shop", "--db", "env:SHOP", "--log", "shop.log", *project.model_options]
    project.run("investigate", "bug.md", *options)
    project.mend()
    monkeypatch.delenv("SHOP")
    for command in (["recheck", "last"], ["affected", "last", "-o", "affected.csv"]):
        result = project.run(*command)
        assert (result.status, result.out) == (2, "")
        assert "variable SHOP is not set, and the source 'db' needs it" in result.err
    assert project.run("show", "last", "--json").json["rechecks"] == []


def test_a_found_file_is_warned_of_only_where_it_differs_from_the_case(project, monkeypatch):
    monkeypatch.setenv("SHOP", str(project.shop.database))
    config = 'max_cost = 99\nsources.code.repo = "shop"\nsources.web.log = "shop.log"\n'
    Path("befund.toml").write_text(f'{config}sources.data.db = "env:SHOP"')
    project.model.script = with_probes
    project.run("investigate", "bug.md", "--config", "befund.toml", *project.model_options)
    for command in (["recheck"], ["resume"], ["affected", "-o", "a.csv"], ["ask", "Sure?"]):
        result = project.run(command[0], "last", *command[1:])
        assert result.status != 2 and "Ignored" not in result.err
    project.run("resume", "last")
    Path("befund.toml").write_text(f'{config}sources.data.db = "env:OTHER"')
    assert "befund.toml: sources.data. If" in project.run("resume", "last").err
    assert "max_cost, sources.data" in project.run("resume", "0000").err


@pytest.mark.parametrize("way_on", ["reply", "answer"])
def test_a_waiting_case_names_the_command_that_goes_on(project, way_on):
    project.model.script = asks_for_a_test
    agent = ["--model", "agent"] * (way_on == "reply")
    case_id = project.investigate("--json", "--store", "own", *agent).json["case_id"]
    wrong = "answer" if agent else "reply"
    for name, *rest in (["recheck"], ["ask", "?"], ["affected", "-o", "a.csv"], [wrong, "bug.md"]):
        result = project.run(name, "last", *rest, "--store", "own")
        assert (result.status, "resume" in result.err) == (2, False)
        assert suggested(result.err, way_on) == [way_on, case_id, "FILE", "--store", "own"]


def test_a_source_that_is_given_again_takes_the_place_of_the_cases_own(project):
    Path("befund.toml").write_text(
        'sources.code.repo = "shop"\nsources.data.db = "shop.sqlite"\nsources.web.log = "shop.log"'
    )
    project.model.script = with_probes
    project.run("investigate", "bug.md", *project.model_options)
    shutil.copytree("shop", "unmended")
    project.mend()
    assert recheck(project, "--repo", "unmended") == (6, "present")
    assert recheck(project) == (0, "gone")


@pytest.mark.parametrize("file", ["shop/befund.toml", "own.toml"])
def test_what_is_hidden_by_now_is_hidden_from_any_folder(project, monkeypatch, file):
    Path("own.toml").touch()
    project.model.script = with_probes
    project.investigate("--config", "own.toml")
    Path(file).write_text('hidden_paths = ["shipping.py"]')
    monkeypatch.chdir(project.home)
    project.run("affected", "last", "-o", "affected.csv", "--probe", "1")
    assert "BETWEEN" not in Path("affected.csv").read_text()
    assert recheck(project) == (1, "unknown")


def test_a_question_gets_its_answer_with_the_cases_own_model_and_sources(project, diagnosed):
    Path("note.txt").write_text("She has moved house.")
    project.model.script = lambda request: {"answer": [claim(shown(request)[-2], text="Yes.")]}
    result = project.run("ask", "last", "Did she move?", "--attach", "note.txt")
    assert result.status == 0, result.err
    assert "Did she move?" in result.out and "Yes." in result.out
    assert "How it happens" not in result.out and "the diagnosis stands" in result.err
    assert "She has moved house." in project.model.requests[0].text
    assert "question is empty" in project.run("ask", "last", " ").err


def test_a_question_that_stops_goes_on_with_resume(project, diagnosed):
    project.model.script = lambda request: "Hm."
    blocked = project.run("ask", "last", "Sure?")
    assert blocked.status == 4
    assert "resume it first" in project.run("ask", "last", "Sure?").err
    project.model.script = lambda request: json.dumps({"answer": [claim("E1", text="Yes.")]})
    resumed = project.run(*suggested(blocked.err, "resume"), "--json").json
    assert [each["state"] for each in resumed["follow_ups"]] == ["answered"]


def test_a_list_of_rows_has_plain_values_and_none_that_is_hidden_by_now(project):
    def counting_customers(request):
        answer = investigator(request)
        germans = {"table": "customers", "where": [{"column": "country", "value": "DE"}]}
        probe = {"kind": "affected", "label": "Germans", "operation": "db.query"}
        answer.get("diagnosis", {})["probes"] = [probe | {"arguments": germans}]
        return answer

    project.model.script = counting_customers
    project.investigate()
    with closing(sqlite3.connect("shop.sqlite")) as database, database:
        database.execute("UPDATE customers SET name = ? WHERE id = 201", ["=O'Neil"])
        database.execute("INSERT INTO customers VALUES (300, 'New', 'DE', '01067', 'Dresden')")
    project.write_user_config('hidden_columns = ["customers.city"]')
    assert project.run("affected", "last", "-o", "affected.csv").status == 0
    first, *_, last = records()
    assert first == {
        "befund_record": "1",
        "id": "201",
        "name": "'=O'Neil",
        "country": "DE",
        "postcode": "10405",
    }
    assert last["postcode"] == "01067"
    rechecked = project.run("recheck", "last", "--json").out
    assert "01067" in rechecked and "Dresden" not in rechecked
