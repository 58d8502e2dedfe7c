import asyncio
import threading
from contextlib import aclosing, contextmanager

import pytest

from befund.cli import running
from befund.cli.settings.preferences import HIDING
from befund.controller.config import Config
from befund.controller.service import Controller, open_service
from befund.errors import BefundError
from befund.launch.forwarding import forwarding_to
from befund.launch.local import local_services
from befund.launch.services import CONTROLLER, TOOL_GATEWAY
from befund.rpc.server import serve
from tests.deployment.processes import free_address

INVESTIGATE = ["investigate", "bug.md", "--model", "local:test", "--json", "--controller"]


@contextmanager
def running_controller(project):
    address, ready, stop = free_address(), threading.Event(), threading.Event()

    async def run():
        async with (
            local_services(
                store={"directory": project.home / "server"},
                tools={"sources": project.shop.sources},
                llm={"base_urls": {"local": project.model.url}},
            ) as peers,
            open_service(Config(), peers.store, peers.tools, peers.llm) as controller,
            serve(
                controller,
                CONTROLLER.register,
                address,
                beside=[(forwarding_to(peers.tools), TOOL_GATEWAY.register)],
            ),
        ):
            ready.set()
            await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=(run(),))
    thread.start()
    try:
        assert ready.wait(60)
        yield address
    finally:
        stop.set()
        thread.join()


def break_streams(monkeypatch, at):
    """Makes RunCase fail after the first update for which `at` is true."""
    run_case, streams = Controller.RunCase, []

    async def RunCase(self, request, context):
        streams.append(request)
        async with aclosing(run_case(self, request, context)) as updates:
            async for update in updates:
                yield update
                if any(map(at, update.batch.updates or [update])):
                    raise BefundError("UNAVAILABLE", "the line went dead")

    monkeypatch.setattr(Controller, "RunCase", RunCase)
    monkeypatch.setattr(running, "_BACKOFF_SECONDS", 0)
    return streams


def test_a_broken_stream_is_taken_up_again(project, monkeypatch):
    streams = break_streams(monkeypatch, lambda update: update.event.HasField("leads_gathered"))
    with running_controller(project) as address:
        result = project.run(*INVESTIGATE, address, "--source", "repo", "--source", "db")
        listed = project.run("list", "--controller", address).out
    assert (result.status, sorted(result.json["sources"])) == (0, ["db", "repo"])
    assert len(streams) == 2
    assert result.json["case_id"] in listed
    assert not project.store.exists()


def test_streams_that_get_nowhere_are_given_up(project, monkeypatch):
    streams = break_streams(monkeypatch, lambda update: True)
    with running_controller(project) as address:
        result = project.run(*INVESTIGATE, address)
    assert (result.status, len(streams)) == (1, 6)
    assert f"befund resume {streams[0].case_id} --controller {address}" in result.err


def test_a_shared_repository_is_read_at_a_revision(project):
    project.commit("v1")
    project.mend()
    with running_controller(project) as address:
        place = ["--controller", address]
        case = project.run(*INVESTIGATE, address, "--rev", "v1").json
        assert (case["status"], len(case["sources"])) == ("done", 3)
        assert "? BETWEEN" in project.model.requests[1].text
        assert project.run("recheck", "last", "--rev", "repo=v1", *place).status == 6
        assert project.run("recheck", "last", *place).status == 0
        assert "source repo: " in project.run("doctor", "--model", "local:test", *place).out
        assert "--include" in project.run(*INVESTIGATE, address, "--include", "*.json").err


@pytest.mark.parametrize("key", HIDING)
def test_what_only_this_machine_hides_is_not_silently_shown(project, key):
    project.write_user_config(f'{key} = ["city"]')
    with running_controller(project) as address:
        result = project.run(*INVESTIGATE, address)
    assert result.status == 2
    assert key in result.err
    assert project.model.requests == []
