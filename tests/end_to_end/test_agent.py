"""--model agent, and the skill file that tells an agent of it."""

import json
import re
from pathlib import Path

import pytest

from tests.end_to_end.support import CAUSE, OPENING, SOURCES, Agent, investigator, suggested

START = ["investigate", "bug.md", *SOURCES, "--model", "agent"]
ADDRESS = "marta_l@example.com"


def reply(project, answer, *options):
    return project.run("reply", "last", "-", *options, stdin=json.dumps(answer).encode())


def played(project, result, agent):
    """Each stop, up to the last."""
    stops = [result]
    while stops[-1].status == 3:
        answer = json.dumps(agent.answer(stops[-1].out)).encode()
        stops.append(project.run(*suggested(stops[-1].err, "reply"), stdin=answer))
    return stops


def test_the_agent_reads_each_thing_once_and_its_diagnosis_is_checked(project):
    first, second, _, last = played(project, project.run(*START), Agent())
    assert "Marta Lindqvist wrote in" in first.out and "Until told to diagnose" in first.out
    assert "wrote in" not in second.out and "Until told to diagnose" not in second.out
    assert [len(each.err.splitlines()) for each in (first, second)] == [1, 1]
    assert (last.status, project.model.requests) == (0, [])
    assert CAUSE in last.out.replace("†", "") and "not independent" in last.out
    assert project.run("verify", "last").status == project.run("replay", "last").status == 0


@pytest.mark.parametrize("call", [[], ["--call", "c1"]])
def test_a_reply_that_is_sent_twice_counts_once(project, call):
    project.run(*START)
    once, twice = (reply(project, OPENING, *call, "--json") for _ in range(2))
    assert (twice.status, twice.json["pending"]) == (3, once.json["pending"])
    assert once.json["pending"]["call_id"] == "C2"
    assert "not stored" in twice.err and "not stored" not in once.err
    assert "waits for the reply to C2" in reply(project, OPENING, "--call", "C9").err
    assert reply(project, OPENING, "--call", "C2", "--json").json["pending"]["call_id"] == "C3"


def test_a_reply_that_is_no_json_is_refused_and_costs_nothing(project):
    before = project.run(*START, "--json").json
    refused = project.run("reply", "last", "-", stdin=b'{\n"hypotheses": ["a"],\n}')
    assert refused.status == 2 and "line 2, column 20" in refused.err and "comma" in refused.err
    after = project.run("show", "last", "--json").json
    assert (after["pending"], after["usage"]) == (before["pending"], before["usage"])
    assert reply(project, OPENING, "--call", "C1", "--json").json["pending"]["call_id"] == "C2"
    assert project.run("verify", "last").status == project.run("replay", "last").status == 0


def test_the_request_can_be_read_again(project):
    project.run(*START)
    latest = reply(project, OPENING)
    whole, new = project.run("request", "last"), project.run("request", "last", "--new")
    assert (new.out, new.err) == (latest.out, latest.err)
    assert "wrote in" in whole.out and latest.out in whole.out
    assert "befund request" in project.run("show", "last").err
    project.run("cancel", "last")
    assert project.run("request", "last").status == reply(project, {"done": True}).status == 2


def test_the_agent_sees_pseudonyms_to_the_end_and_may_ask_with_them(project):
    def naming_her(request):
        answer = investigator(request)
        if "diagnosis" in answer:
            answer["diagnosis"]["fix"] = "Write to <email#1>."
        return answer

    Path("bug.md").write_text(f"# From {ADDRESS}\n{Path('bug.md').read_text()}")
    stops = played(project, project.run(*START), Agent(naming_her))
    stops.append(project.run("resume", "last", "--json"))
    stops.append(project.run("ask", "last", "Was <email#1> refunded?"))
    assert "Write to <email#1>." in stops[-3].out and "Was <email#1> refunded?" in stops[-1].out
    assert [each for each in stops if ADDRESS in each.out + each.err] == []
    case = project.run("show", "last", "--json").json
    assert case["diagnosis"]["fix"] == f"Write to {ADDRESS}."
    assert case["follow_ups"][0]["question"] == f"Was {ADDRESS} refunded?"


def test_the_users_endpoint_does_not_stand_in_the_agents_way(project, monkeypatch):
    monkeypatch.setenv("BEFUND_BASE_URL", project.model.url)
    assert project.run(*START).status == 3
    assert project.run("doctor", *START[2:]).status == 0


@pytest.mark.parametrize(
    ("agent", "folder"), [("claude", ".claude"), ("codex", ".agents"), ("cursor", ".cursor")]
)
def test_the_skill_is_installed_over_nothing_but_itself(project, monkeypatch, agent, folder):
    monkeypatch.setenv("HOME", str(project.home))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    install, path = ["skill", "--install", agent], project.home / folder / "skills/befund/SKILL.md"
    assert project.run(*install).status == project.run(*install).status == 0
    assert path.read_text().startswith(project.run("skill").out)
    assert path.read_text().startswith("---\nname: befund\ndescription: ")
    path.write_text("My own.")
    assert (project.run(*install).status, path.read_text()) == (2, "My own.")
    assert project.run(*install, "--force").status == 0


def test_the_skill_names_only_commands_and_options_that_exist(project):
    commands = re.findall(r"(?m)(?:^ +|`)befund (\w+)([^`\n]*)", project.run("skill").out)
    assert len(commands) > 6
    for name, rest in commands:
        helped = project.run(name, "--help")
        assert helped.status == 0
        assert all(option in helped.out for option in re.findall(r" (--?\w+)", rest))
