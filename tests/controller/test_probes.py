"""Probes, and running a diagnosis again."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from befund.controller.intake.recheck import recheck as run_recheck
from befund.controller.probes import counting
from befund.errors import BefundError
from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev
from befund.v1.capture_pb2 import GAP_KIND_SIZE_LIMIT
from befund.v1.tool_gateway_pb2 import PRESENCE_CHANGED, PRESENCE_THERE
from tests.controller.answers import diagnosis, lookup, opening, read, rows, shown
from tests.controller.interruptions import Interrupter, run_through
from tests.controller.workbench import lay_out_shop, shop_sources, workbench

PRESENT, GONE, UNKNOWN = ev.RECHECK_STATE_PRESENT, ev.RECHECK_STATE_GONE, 0
PADDED = [{"column": "country", "op": "contains", "value": " "}]
FAULT = {"kind": "fault", "label": "invoices with a padded country"} | rows(where=PADDED)
LOGGED = {"kind": "affected", "label": "failed rate look-ups"} | lookup(
    "log.search", pattern="rate"
)
MARCH_4_MS = 1_772_582_400_000


class Shop:
    def __init__(self, folder, bench):
        self.folder, self.bench = folder, bench

    def sql(self, statement):
        with closing(sqlite3.connect(self.folder / "shop.sqlite")) as database:
            database.executescript(statement)

    def edit(self, old, new):
        path = self.folder / "repo/billing.py"
        path.write_text(path.read_text().replace(old, new))

    def log(self, day):
        with (self.folder / "shop.log").open("a") as file:
            file.write(f"2026-03-{day:02} 00:00:00 ERROR no rate\n")

    def script(self, *probes, verdict="data", at="{row}:2", **more):
        def conclude(request):
            names = dict(zip(("row", "code", "log", "none"), shown(request)[-4:], strict=True))
            cited = [each.format(**names) for each in ("{row}:2", "{code}:5", "{log}:1")]
            places = [at.format(**names)]
            return diagnosis(*cited, verdict=verdict, at=places, probes=list(probes), **more)

        nothing = rows(where=[{"column": "country", "value": "AT"}])
        asked = rows(), read(4, 6), lookup("log.search", pattern="rate"), nothing
        self.bench.script(opening(*asked, done=True), conclude)

    async def diagnose(self, *probes, **more):
        self.script(*probes, **more)
        self.run = await self.bench.investigate()
        assert (self.run.status, self.run.corrections) == (ev.STATUS_DONE, [])
        return self.run.case.probes

    async def recheck(self, **more):
        request = api.RecheckCaseRequest(case_id=self.run.id, **more)
        return (await self.bench.controller.RecheckCase(request)).recheck

    async def state(self):
        return (await self.recheck()).state


@pytest.fixture
async def own(tmp_path):
    lay_out_shop(tmp_path)
    sources = shop_sources(tmp_path) | {"log": {"kind": "log", "location": f"{tmp_path}/shop.log"}}
    async with workbench(tmp_path / "store", sources) as bench:
        shop = Shop(tmp_path, bench)
        shop.sql("INSERT INTO invoice VALUES (7003, 'FR ', 10)")
        for day in (4, 4, 6):
            shop.log(day)
        yield shop


async def test_befund_counts_a_probes_records_with_no_further_model_call(own):
    fault, affected = await own.diagnose(FAULT, LOGGED)
    assert (fault.records, affected.records, len(own.run.requests)) == (2, 3, 2)
    assert (affected.first_ms, sum(affected.buckets), affected.buckets[0]) == (MARCH_4_MS, 3, 2)
    assert own.run.case.cited[fault.evidence_id].preflight.returned_records == 2
    await own.bench.verify(own.run.id)
    assert (await own.bench.replay(own.run.id)).difference == ""


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        (rows(where=[{"column": "id", "value": 7003}]), "selects no row or line that"),
        (rows(where=[{"column": "id", "value": 1}]), "selects no row or line that"),
        (rows(limit=0), "could not be run"),
        (lookup("db.query", table="ghosts"), "could not be run"),
        (read(), "could not be run"),
    ],
)
async def test_a_probe_that_selects_nothing_cited_is_dropped(own, asked, reason):
    (probe,) = await own.diagnose(FAULT | asked)
    assert reason in probe.dropped and not (probe.records or probe.evidence_id)


async def test_mending_the_cited_row_proves_nothing_if_the_probe_could_not_be_run(own):
    await own.diagnose(FAULT | lookup("db.query", table="ghosts"))
    own.sql("UPDATE invoice SET country = 'DE' WHERE id = 7001")
    assert await own.state() == UNKNOWN


async def test_a_count_that_was_cut_says_so_and_never_shows_a_fault_gone(own, monkeypatch):
    monkeypatch.setattr(counting, "MOST_RECORDS", 2)
    _, affected = await own.diagnose(FAULT, LOGGED)
    assert (affected.records, affected.gaps[0].kind) == (2, GAP_KIND_SIZE_LIMIT)
    own.sql("UPDATE invoice SET country = trim(country)")
    assert await own.state() == UNKNOWN


async def test_a_fault_is_present_until_the_last_bad_row_is_mended(own):
    await own.diagnose(FAULT, LOGGED)
    assert await own.state() == PRESENT
    own.sql("UPDATE invoice SET country = 'DE' WHERE id = 7001")
    assert await own.state() == PRESENT
    own.sql("UPDATE invoice SET country = 'FR' WHERE id = 7003")
    mended = await own.recheck()
    assert (mended.state, mended.counts[0].records) == (GONE, 0)
    assert len(own.bench.model.requests) == 2
    case = (await own.bench.controller.GetCase(api.GetCaseRequest(case_id=own.run.id))).case
    assert [each.state for each in case.rechecks] == [PRESENT, PRESENT, GONE]
    await own.bench.verify(own.run.id)
    assert (await own.bench.replay(own.run.id)).difference == ""


async def test_new_symptoms_count_from_the_last_look(own):
    await own.diagnose(FAULT, LOGGED)
    own.log(7)
    own.sql("UPDATE invoice SET country = trim(country)")
    first = await own.recheck()
    assert (first.state, first.counts[1].new_records) == (UNKNOWN, 1)
    assert "03-07" in first.counts[1].new_examples[0].lines[0].text
    assert await own.state() == GONE
    own.log(8)
    assert await own.state() == PRESENT


async def test_new_records_are_kept_with_their_personal_values_marked(own):
    own.sql("ALTER TABLE invoice ADD street TEXT; UPDATE invoice SET street = 'Ulmenstieg 44'")
    await own.diagnose(FAULT)
    streets = [f"Lerchenau {number}" for number in range(1, 7)]
    for number, street in enumerate(streets, 8000):
        own.sql(f"INSERT INTO invoice VALUES ({number}, 'AT ', 1, '{street}')")
    (count,) = (await own.recheck()).counts
    assert (count.records, count.new_records) == (8, 6)
    marked = [[each.value for each in example.personal] for example in count.new_examples]
    assert marked == [[street] for street in streets[:5]]


async def test_of_equal_records_only_the_added_one_is_an_example(own):
    own.sql("CREATE TABLE copy AS SELECT * FROM invoice; DROP TABLE invoice")
    own.sql("ALTER TABLE copy RENAME TO invoice")
    await own.diagnose(FAULT)
    own.sql("INSERT INTO invoice VALUES (7003, 'FR ', 10)")
    (count,) = (await own.recheck()).counts
    assert [list(each.lines[0].cells) for each in count.new_examples] == [["7003", "'FR '", "10"]]


async def test_moved_lines_are_there_and_changed_ones_are_only_said_to_have_changed(own):
    await own.diagnose(verdict="code", at="{code}:5")
    own.edit("RATES = ", "import os\n\nRATES = ")
    moved = await own.recheck()
    (place,) = (each for each in moved.places if each.faulty)
    assert (moved.state, place.presence, place.now.lines[0].number) == (PRESENT, PRESENCE_THERE, 7)
    own.edit("get(country, 0)", "get(country.strip(), 0)")
    changed = await own.recheck()
    (place,) = (each for each in changed.places if each.faulty)
    assert (changed.state, place.presence) == (GONE, PRESENCE_CHANGED)
    assert "befund cannot tell" in changed.reason


async def test_without_a_probe_a_row_counts_as_mended_only_in_a_column_that_is_named(own):
    await own.diagnose()
    assert await own.state() == PRESENT
    own.sql("UPDATE invoice SET net = 1")
    assert await own.state() == UNKNOWN
    own.sql("UPDATE invoice SET country = 'DE' WHERE id = 7001")
    assert await own.state() == GONE


async def test_a_faulty_group_is_present_until_its_last_row_is_mended(own):
    own.sql("INSERT INTO invoice VALUES (7004, 'DE ', 10)")
    groups = lookup("db.query", table="invoice", group_by=["country"], columns=["sum(net)"])
    own.bench.script(
        opening(groups, done=True),
        lambda r: diagnosis(f"{shown(r)[-1]}:1", at=[f"{shown(r)[-1]}:1"]),
    )
    own.run = await own.bench.investigate()
    own.sql("UPDATE invoice SET country = 'DE' WHERE id = 7001")
    assert await own.state() == PRESENT
    own.sql("UPDATE invoice SET country = 'DE' WHERE id = 7004")
    assert await own.state() == GONE


async def test_a_missing_row_is_present_until_it_is_added(own):
    await own.diagnose(at="{none}:none", cause="No invoice has the country AT.")
    assert await own.state() == PRESENT
    own.sql("INSERT INTO invoice VALUES (1, 'AT', 1)")
    assert await own.state() == GONE


@pytest.mark.parametrize("harm", ["table", "file", "repository"])
async def test_a_source_that_cannot_be_read_is_never_gone(own, harm):
    await own.diagnose(FAULT)
    own.sql("UPDATE invoice SET country = trim(country)")
    if harm == "table":
        own.sql("DROP TABLE invoice")
    elif harm == "file":
        (own.folder / "shop.sqlite").unlink()
    else:
        shutil.rmtree(own.folder / "repo")
    assert await own.state() == UNKNOWN


async def test_all_records_of_a_probe_can_be_read(own):
    await own.diagnose(FAULT, LOGGED)

    async def affected(number):
        request = api.ReadAffectedRequest(case_id=own.run.id, probe=number)
        first, *batches, last = [x async for x in own.bench.controller.ReadAffected(request)]
        assert last.HasField("coverage") and not last.coverage.gaps
        return first.probe.label.text, sum(len(each.records.lines) for each in batches)

    assert [await affected(n) for n in (0, 1)] == [(LOGGED["label"], 3), (FAULT["label"], 2)]
    with pytest.raises(BefundError, match="numbered 1 to 2"):
        await affected(3)


async def test_an_interruption_anywhere_leaves_one_count_and_one_recheck(own):
    async def outcome(interrupter):
        own.script(FAULT, LOGGED)
        own.bench.model.requests.clear()
        case_id = await own.bench.create()
        await run_through(own.bench, case_id, interrupter)
        request = api.RecheckCaseRequest(case_id=case_id, request_id="once")
        _, state = await interrupter.repeat(own.bench, lambda peers: run_recheck(peers, request))
        counts = [(each.records, each.dropped) for each in state.probes]
        return counts, [each.state for each in state.rechecks], len(own.bench.model.requests)

    calm = Interrupter(lambda _: False)
    assert await outcome(calm) == ([(2, ""), (3, "")], [PRESENT], 2)
    for boundary in range(calm.boundaries.index("before Select") - 4, len(calm.boundaries) + 1):
        assert await outcome(Interrupter(boundary.__eq__)) == ([(2, ""), (3, "")], [PRESENT], 2)


async def test_a_source_that_changes_under_a_case_is_noticed_by_model_and_user(own):
    def editing(request):
        own.edit("RATES = ", "RATES  = ")
        return opening(read())

    own.bench.script(editing, then="?")
    run = await own.bench.investigate()
    assert "the source had changed" in run.requests[1].end
    assert set(run.case.source_states) == {"repo", "shop", "log"}
    assert ["repo changed during" in each for each in run.case.warnings] == [True]

    (own.folder / "shop.log").rename(own.folder / "moved")
    own.log(9)
    own.bench.script()
    assert "log changed during" in (await own.bench.resume(run.id)).case.warnings[-1]
