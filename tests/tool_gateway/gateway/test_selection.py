"""Select, FindAgain, revisions and states, as the gateway handles them for any kind."""

import asyncio
import logging
import os
from contextlib import aclosing
from pathlib import Path

import pytest

from befund.errors import BefundError
from befund.tool_gateway.config import TeamConfig
from befund.tool_gateway.lookups import Lookups
from befund.v1 import capture_pb2 as cp
from befund.v1 import tool_gateway_pb2 as pb
from tests.support.services import local_tool_gateway
from tests.tool_gateway.gateway.calls import look_up, tool_call
from tests.tool_gateway.gateway.test_teams import team_processes

WORDS = list("abcdefg")


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    """Installs the kind, for teams' processes too."""
    (package := tmp_path / "site/shelves-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: shelves\nVersion: 1\n")
    module = "tests.tool_gateway.gateway.shelves"
    points = f"[befund.sources]\nshelf = {module}:KIND\nbare = {module}:BARE\n"
    (package / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setenv("PYTHONPATH", f"{package.parent}{os.pathsep}{Path(__file__).parents[3]}")
    (tmp_path / "shelf.old").write_text("x y")
    (file := tmp_path / "shelf").write_text(" ".join(WORDS))
    return file


@pytest.fixture
def sources(shelf):
    return {"s": {"kind": "shelf", "file": str(shelf)}, "bare": {"kind": "bare"}}


@pytest.fixture
async def narrow(sources, request):
    """A gateway with one look-up at a time, made in its own process or in the team's."""
    teams = {"red": {"sources": sources}} if request.param == "team process" else {}
    config = {"sources": sources, "limits": {"concurrent_calls": 1}, "teams": teams}
    async with local_tool_gateway(tools=config) as gateway:
        yield gateway


both_ways = pytest.mark.parametrize("narrow", ["own process", "team process"], indirect=True)


def selecting(gateway, then="end", tool="shelf.read", **request):
    return gateway.Select(pb.SelectRequest(call=tool_call(tool, {"then": then}), **request))


async def selected(gateway, *arguments, **request):
    *batches, last = [item async for item in selecting(gateway, *arguments, **request)]
    assert all(item.records.lines for item in batches)
    return [line.key for item in batches for line in item.records.lines], last


def events(shelf):
    return shelf.with_suffix(".events").read_text().split()


def kinds(gaps):
    return [gap.kind for gap in gaps]


@both_ways
async def test_all_records_come_once_and_then_the_coverage(narrow):
    keys, last = await selected(narrow)
    assert keys == WORDS
    assert last.coverage.kind == cp.COVERAGE_KIND_COMPLETE_FILTERED_ROWS and not last.coverage.gaps
    with pytest.raises(BefundError, match="selects no records"):
        await selected(narrow, tool="shelf.peek")


@pytest.mark.parametrize("most", [1, 3, 6, 7, 8])
async def test_only_a_selection_that_was_cut_says_so(gateway, shelf, most):
    keys, last = await selected(gateway, most_records=most)
    assert keys == WORDS[:most]
    assert kinds(last.coverage.gaps) == ([cp.GAP_KIND_SIZE_LIMIT] if most < len(WORDS) else [])
    assert events(shelf) == ["began", "ended"]


@both_ways
async def test_keys_choose_records_and_the_others_still_count_towards_the_limit(narrow):
    assert (await selected(narrow, keys=["g", "b", "z"]))[0] == ["b", "g"]
    keys, last = await selected(narrow, keys=["g", "b"], most_records=3)
    assert (keys, kinds(last.coverage.gaps)) == (["b"], [cp.GAP_KIND_SIZE_LIMIT])


async def test_the_tool_is_told_when_to_stop(gateway):
    keys, last = await selected(gateway, "wait", most_seconds=1)
    assert (keys, kinds(last.coverage.gaps)) == (WORDS, [cp.GAP_KIND_TIME_LIMIT])


async def test_a_failure_takes_the_place_of_the_coverage_and_is_audited(gateway, caplog):
    with caplog.at_level(logging.INFO, "befund.audit"):
        keys, last = await selected(gateway, "fail")
    assert (keys, last.failure) == (WORDS, "unexpected OSError in the tool; try another look-up")
    [line] = [each for each in caplog.records if each.name == "befund.audit"]
    assert (line.method, line.outcome, line.read) == ("Select", "FAILED", ["shelf"])


async def test_a_large_batch_is_split_for_any_client(gateway, shelf):
    words = [letter * 400_000 for letter in "abc"]
    shelf.write_text(" ".join(words))
    *batches, _ = [item async for item in selecting(gateway)]
    assert [[line.text for line in each.records.lines] for each in batches] == [[w] for w in words]


@both_ways
@pytest.mark.parametrize("then", ["more", "wait"])
async def test_a_selection_holds_a_turn_until_its_caller_leaves(narrow, shelf, then):
    async with aclosing(selecting(narrow, then)) as stream:
        await anext(stream)
        waiting = asyncio.ensure_future(look_up(narrow, "shelf.read", {}))
        await asyncio.wait([waiting], timeout=0.2)
        assert events(shelf) == ["began"]
    await waiting
    assert events(shelf) == ["began", "ended", "read"]


@pytest.mark.parametrize("narrow", ["team process"], indirect=True)
async def test_a_selection_whose_process_dies_fails_and_does_not_start_again(narrow, shelf):
    keys = []
    with pytest.raises(BefundError) as failed:
        async for item in selecting(narrow, "wait"):
            keys += [line.key for line in item.records.lines]
            if keys == WORDS:
                team_processes()[0].kill()
    assert (failed.value.reason, keys, events(shelf)) == ("UNAVAILABLE", WORDS, ["began"])
    assert (await selected(narrow))[0] == WORDS


async def test_a_gateway_that_stops_ends_its_selections(sources, shelf):
    async with local_tool_gateway(tools={"sources": sources}) as gateway:
        await anext(stream := selecting(gateway, "more"))
    assert events(shelf) == ["began", "ended"]
    await stream.aclose()


async def test_a_source_that_is_closed_midway_gives_no_coverage(sources, tmp_path):
    lookups = Lookups(TeamConfig(sources=sources), tmp_path)
    await anext(stream := selecting(lookups, "wait"))
    await asyncio.to_thread(lookups.close)
    with pytest.raises(BefundError, match="shutting down"):
        async for item in stream:
            assert item.HasField("records")


def looked_for(gateway, *words, source="s", **request):
    cited = cp.Section(lines=[cp.Line(text=word) for word in words])
    return gateway.FindAgain(pb.FindAgainRequest(source=source, cited=cited, **request))


async def test_nothing_counts_as_removed_unless_all_was_read(gateway, shelf):
    async def found(word, **request):
        answer = await looked_for(gateway, word, **request)
        return answer.presence, kinds(answer.gaps)

    assert await found("z") == (pb.PRESENCE_REMOVED, [])
    assert await found("z", source="bare") == (pb.PRESENCE_UNSPECIFIED, [cp.GAP_KIND_UNSPECIFIED])
    shelf.write_text("a locked")
    assert (await found("a"))[0] == pb.PRESENCE_THERE
    assert await found("z") == (pb.PRESENCE_UNSPECIFIED, [cp.GAP_KIND_NOT_PERMITTED])
    shelf.unlink()
    assert await found("z") == (pb.PRESENCE_UNSPECIFIED, [cp.GAP_KIND_UNREADABLE])
    with pytest.raises(BefundError, match="give the lines"):
        await looked_for(gateway)


async def leads(gateway, report, **request):
    updates = gateway.GatherLeads(pb.GatherLeadsRequest(report=report, **request))
    return [update async for update in updates][-1].leads


async def test_every_call_reads_the_revision_that_it_names(gateway):
    old = {"revisions": {"s": "old"}}
    [listed, _] = (await gateway.ListSources(pb.ListSourcesRequest(check=True, **old))).sources
    assert (listed.revision, listed.state.summary) == ("old", "2 words")
    assert (await look_up(gateway, "shelf.read", {}, **old)).origin.fingerprint == "x"
    assert (await selected(gateway, **old))[0] == ["x", "y"]
    assert (await looked_for(gateway, "y", **old)).presence == pb.PRESENCE_THERE
    assert (await leads(gateway, "x a", **old)).warnings == ["s: no\\na"]


async def test_a_revision_that_cannot_be_read_is_never_passed_over(gateway):
    for ask in (
        lambda **each: gateway.ListSources(pb.ListSourcesRequest(**each)),
        lambda **each: look_up(gateway, "shelf.read", {}, **each),
        lambda **each: selected(gateway, **each),
        lambda **each: looked_for(gateway, "a", **each),
        lambda **each: leads(gateway, "a", **each),
    ):
        with pytest.raises(BefundError, match="no source named 'typo'"):
            await ask(revisions={"typo": "old"})
    missing = {"revisions": {"s": "new"}}
    assert (await look_up(gateway, "shelf.read", {}, **missing)).failure == "there is no such shelf"
    assert (await selected(gateway, **missing))[1].failure == "there is no such shelf"
    with pytest.raises(BefundError, match="'bare': it has no revisions"):
        await gateway.ListSources(pb.ListSourcesRequest(revisions={"bare": "old"}))


async def test_states_and_blind_spots_are_found_out_only_when_asked_for(gateway, shelf):
    shelf.write_text("a locked")

    async def listed(**request):
        return (await gateway.ListSources(pb.ListSourcesRequest(**request))).sources[0]

    plain, full = await listed(), await listed(check=True, blind_spots=True)
    assert not plain.HasField("state") and not plain.blind_spots
    assert full.state.fingerprint == "a" and full.state.time_ms > 0
    assert kinds(full.blind_spots) == [cp.GAP_KIND_NOT_PERMITTED]


async def test_a_fingerprint_or_warning_goes_with_a_result_and_never_costs_it(gateway, shelf):
    failed = await look_up(gateway, "shelf.read", {"then": "fail"})
    assert (failed.failure, failed.origin.fingerprint) == ("it fell over", "a")
    shelf.unlink()
    capture = await look_up(gateway, "shelf.read", {})
    assert (capture.failure, capture.origin.fingerprint) == ("", "")
    assert not (await leads(gateway, "a")).warnings
