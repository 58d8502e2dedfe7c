"""Each stop has its exit status, and the command that it prints goes on."""

import json
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.end_to_end.support import SOURCES, asks_for_a_test, investigator, suggested
from tests.support.scripted_model import Reply, scripted_model

# A test run in the background hands SIGINT down as ignored.
INTERRUPTIBLE = """
import signal
from befund.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.mark.rule("F7")
def test_a_waiting_case_says_what_to_run_and_takes_the_answer(project, monkeypatch):
    project.model.script = asks_for_a_test
    waiting = project.investigate("--store", project.home / "other store")
    assert waiting.status == 3
    assert "Order once more to 64521." in waiting.out

    monkeypatch.chdir(project.home)
    Path("FILE").write_text("It charged 13.40 again.")
    assert project.run(*suggested(waiting.err, "answer")).status == 0
    assert any("It charged 13.40 again." in request.text for request in project.model.requests)


@pytest.mark.rule("F7")
def test_a_test_may_be_unavailable(project):
    project.model.script = asks_for_a_test
    project.investigate()
    assert project.run("resume", "last").status == 3
    assert project.run("answer", "last").status == 2
    assert project.run("answer", "last", "--unavailable").status == 0
    assert project.run("answer", "last", "--unavailable").status == 2


@pytest.mark.rule("F9")
def test_a_blocked_case_goes_on_with_another_model(project):
    project.model.script = lambda request: "I would rather not."
    blocked = project.investigate()
    assert blocked.status == 4
    assert "unusable answers" in blocked.out

    with scripted_model(investigator) as other:
        options = ["--model", "local:other", "--base-url", other.url, "--json"]
        resumed = project.run(*suggested(blocked.err, "resume"), *options)
    assert (resumed.status, resumed.json["model"]) == (0, "local:other")


def test_a_case_cut_short_has_a_partial_diagnosis_and_goes_on_with_a_higher_cap(project):
    def expensive(request):
        usage = {"prompt_tokens": len(request.text) // 2, "completion_tokens": 1600}
        if "No more look-ups" in request.last:
            nothing = {"verdict": "inconclusive", "cause": "Nothing was found yet.", "chain": []}
            return Reply(json.dumps({"diagnosis": nothing}), usage=usage)
        return Reply(json.dumps(investigator(request)), usage=usage)

    project.model.script = expensive
    least = re.search(r"([\d,]+) tokens would do", project.investigate("--max-tokens", "1").err)[1]
    cut = project.investigate("--max-tokens", int(least.replace(",", "")))
    assert cut.status == 5
    assert "partial: the token cap" in cut.out
    assert "--max-tokens" in suggested(cut.err, "resume")
    assert project.run("resume", "last", "--max-tokens", "200000").status == 0


@pytest.mark.parametrize(("http_status", "exit_status"), [(401, 2), (503, 1)])
def test_a_failing_provider_pauses_the_case(project, http_status, exit_status):
    Path("hasty.toml").write_text("backoff_seconds = 0")
    project.model.script = lambda request: Reply(status=http_status)
    paused = project.investigate("--investigation-config", "hasty.toml", "--json")
    assert (paused.status, paused.json["status"]) == (exit_status, "paused")
    project.model.script = investigator
    assert project.run(*suggested(paused.err, "resume")).status == 0


def test_an_unreachable_model_is_put_right_on_resume(project):
    with scripted_model() as stopped:
        pass
    Path("hasty.toml").write_text("backoff_seconds = 0")
    paused = project.investigate("--base-url", stopped.url, "--investigation-config", "hasty.toml")
    assert paused.status == 2
    assert project.run("resume", "last", "--base-url", project.model.url).status == 0


def test_after_ctrl_c_plain_resume_finishes_from_any_folder(project, monkeypatch):
    asked, released = threading.Event(), threading.Event()

    def hangs_on_the_second_call(request):
        if request.to_rate and not asked.is_set():
            asked.set()
            released.wait(60)
        return investigator(request)

    project.model.script = hangs_on_the_second_call
    command = [
        sys.executable,
        "-c",
        INTERRUPTIBLE,
        "investigate",
        "bug.md",
        *SOURCES,
        *project.model_options,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert asked.wait(120)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=50)[1]
    released.set()
    assert process.returncode == 130
    assert "Traceback" not in errors

    # Neither this folder's config nor the environment may take the case elsewhere.
    monkeypatch.chdir(project.home)
    monkeypatch.setenv("BEFUND_MODEL", "openai:gpt-5")
    Path("befund.toml").write_text('sources.repo.repo = "data"\nmax_tokens = 1')
    resumed = project.run(*suggested(errors, "resume"), "--json")
    assert (resumed.status, resumed.json["model"]) == (0, "local:test")


def test_an_endpoint_with_credentials_is_asked_for_again(project, monkeypatch):
    url = project.model.url.replace("//", "//ann:hunter2@")
    project.model.script = lambda request: "No."
    blocked = project.investigate("--base-url", url, "--max-tokens", "500000")
    assert "--base-url again" in blocked.err
    assert b"hunter2" not in project.stored_bytes()
    assert "hunter2" not in blocked.out + blocked.err

    refused = project.run("resume", "last")
    assert refused.status == 2
    assert "Give --base-url again" in refused.err

    monkeypatch.setenv("MODEL_URL", url)
    assert project.run("resume", "last", "--base-url", "env:MODEL_URL").status == 4
    project.model.script = investigator
    assert project.run("resume", "last").status == 0


def test_a_cancelled_case_stays_cancelled(project):
    project.model.script = asks_for_a_test
    project.investigate()
    assert project.run("cancel", "last", "--json").json["status"] == "cancelled"
    calls = len(project.model.requests)
    stopped = project.run("resume", "last")
    assert stopped.status == 1
    assert "Order once more" not in stopped.out and "befund answer" not in stopped.err
    assert len(project.model.requests) == calls
