"""Export, import, verify and replay, on honest and on forged packages."""

import json
import re

import pytest

from befund.controller.prompt import window
from befund.controller.prompt.builder import Draft
from befund.controller.tasks.diagnosis import Diagnosis
from befund.errors import BefundError
from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev
from tests.controller.answers import claim, detective, done, opening, search
from tests.controller.workbench import MODEL, PROFILES, workbench
from tests.evidence_store.forgery import Forgery

rule = pytest.mark.rule


def first(forgery, kind):
    return next(getattr(event, kind) for event in forgery.events if event.HasField(kind))


@rule("F10", "S50", "S46")
@pytest.mark.parametrize("profile", PROFILES)
async def test_a_case_is_exported_midway_and_finished_elsewhere(bench, elsewhere, profile):
    whole = await bench.investigate(profile)
    bench.script(*[detective] * (len(whole.requests) - 2), then="?")
    begun = await bench.investigate(profile)
    imported = await elsewhere.import_(await bench.export(begun.id))
    assert imported == begun.case
    assert await elsewhere.exchanges(begun.id) == await bench.exchanges(begun.id)

    run = await elsewhere.resume(begun.id, model={"name": MODEL})
    assert (run.status, len(run.requests)) == (ev.STATUS_DONE, 2)
    assert run.case.hypotheses == whole.case.hypotheses
    assert run.events[: len(begun.events)] == begun.events
    assert len(await elsewhere.exchanges(run.id)) == len(begun.requests) + 2
    assert (await elsewhere.replay(run.id)).difference == ""


async def test_a_package_chooses_no_model_cap_or_source(bench, elsewhere):
    settings = {"max_cost_usd": "900", "sources": [{"name": "shop"}]}
    case_id = await bench.create(settings=settings)
    await elsewhere.import_(await bench.export(case_id))
    with pytest.raises(BefundError) as refusal:
        await elsewhere.resume(case_id)
    assert (refusal.value.reason, elsewhere.model.requests) == ("MODEL_REQUIRED", [])
    run = await elsewhere.resume(case_id, model={"name": "local:mine"}, sources=[{"name": "repo"}])
    assert run.case.settings.max_cost_usd == "1"
    assert [source.name for source in run.case.settings.sources] == ["repo"]


async def test_a_call_that_a_package_left_open_is_not_sent(bench, elsewhere):
    forgery = Forgery.of(await bench.export((await bench.investigate()).id))
    reserved = next(at for at, e in enumerate(forgery.events, 1) if e.HasField("call_reserved"))
    forgery.events, forgery.calls = forgery.events[:reserved], []
    await elsewhere.import_(forgery.pack())
    run = await elsewhere.resume(forgery.case_id, model={"name": "local:mine"})
    assert (run.status, {each.body["model"] for each in run.requests}) == (ev.STATUS_DONE, {"mine"})
    assert (await elsewhere.verify(run.id)).answers == 4


@rule("F11", "S52")
@pytest.mark.parametrize("profile", PROFILES)
async def test_replay_needs_no_model_repository_or_database(bench, tmp_path, profile):
    run = await bench.investigate(profile)
    async with workbench(tmp_path / "bare", {}) as bare:
        await bare.import_(await bench.export(run.id))
        replayed = await bare.replay(run.id)
        assert not bare.model.requests
    assert (replayed.entries, replayed.calls) == (len(run.events), len(run.requests))
    assert (replayed.difference, replayed.recorded_rules) == ("", replayed.current_rules)


@rule("F11")
async def test_replay_names_the_first_point_that_differs(bench, monkeypatch):
    run = await bench.investigate()
    lines = Draft._closing_lines
    monkeypatch.setattr(Draft, "_closing_lines", lambda d: lines(d).replace("Rate:", "Judge:"))
    replayed = await bench.replay(run.id)
    second_call = [at for at, e in enumerate(run.events, 1) if e.HasField("call_reserved")][1]
    assert re.match(
        rf"entry {second_call} .call_reserved.: .*Rate:.*now.*Judge:", replayed.difference
    )
    assert replayed.calls == 1


def reword_observation(forgery):
    first(forgery, "step_taken").observation = "Something the model never said"


def claim_more_was_shown(forgery):
    first(forgery, "step_taken").shown.append("E77")


def rate_another_result(forgery):
    first(forgery, "step_taken").rated.append("E1")


def swap_the_recorded_answer(forgery):
    answer = json.loads(forgery.calls[1].reply.answer) | {"observation": "Another"}
    forgery.calls[1].reply.answer = json.dumps(answer)


def swap_the_recorded_request(forgery):
    forgery.calls[1].request.parts[-1].text = "Another request"


def drop_an_answer(forgery):
    del forgery.calls[1]


def move_a_citation(forgery):
    first(forgery, "diagnosed").chain[0].citations[0].span.positions.pop()


def edit_the_evidence(forgery):
    cited = first(forgery, "diagnosed").chain[0].citations[0].span.evidence_id
    (evidence,) = (e.evidence_published for e in forgery.events if e.evidence_published.id == cited)
    evidence.capture.sections[0].lines[0].cells[0] = "9999"


def edit_the_report(forgery):
    first(forgery, "case_opened").report += "!"


def raise_a_reward(forgery):
    first(forgery, "result_settled").reward = 500


def add_a_diagnosis(forgery):
    forgery.events.append(ev.Event(diagnosed={"verdict": ev.VERDICT_CODE, "cause": "Made up"}))


def lower_the_bill(forgery):
    first(forgery, "call_reserved").reserved_usd = "-100"


def drop_the_opening(forgery):
    forgery.events = [event for event in forgery.events if not event.HasField("case_interpreted")]


def plant_an_answer(forgery):
    last = max(at for at, event in enumerate(forgery.events) if event.HasField("call_reserved"))
    forgery.events = forgery.events[:last]


def rename_a_quoted_file(forgery):
    first(forgery, "evidence_published").capture.sections[0].name = "innocent.py"


def call_an_excerpt_complete(forgery):
    first(forgery, "evidence_published").preflight.completeness = 1


def reopen_a_finished_case(forgery):
    forgery.events.append(ev.Event(status_changed={"status": ev.STATUS_OPEN}))


@rule("S45", "F12")
@pytest.mark.parametrize(
    "forge",
    [
        reword_observation,
        claim_more_was_shown,
        rate_another_result,
        swap_the_recorded_answer,
        swap_the_recorded_request,
        drop_an_answer,
        move_a_citation,
        edit_the_evidence,
        edit_the_report,
        raise_a_reward,
        add_a_diagnosis,
        lower_the_bill,
        drop_the_opening,
        plant_an_answer,
        rename_a_quoted_file,
        call_an_excerpt_complete,
        reopen_a_finished_case,
    ],
)
async def test_a_forgery_with_right_hashes_is_refused_and_nothing_is_stored(
    bench, elsewhere, forge
):
    forgery = Forgery.of(await bench.export((await bench.investigate("lean")).id))
    honest = forgery.pack()
    forge(forgery)
    with pytest.raises(BefundError, match=r"entry \d+") as refusal:
        await elsewhere.import_(forgery.pack())
    assert refusal.value.reason == "DAMAGED_PACKAGE"
    assert not (await elsewhere.controller.ListCases(api.ListCasesRequest())).cases
    assert (await elsewhere.import_(honest)).status.status == ev.STATUS_DONE


@rule("F12")
async def test_a_package_whose_attachment_has_changed_is_refused(bench, elsewhere):
    case_id = await bench.create(attachments=[ev.Attachment(name="mail", text="No tax!")])
    forgery = Forgery.of(await bench.export(case_id))
    first(forgery, "case_opened").attachments[0].text = "All is well"
    with pytest.raises(BefundError, match="input hash does not match"):
        await elsewhere.import_(forgery.pack())


async def test_a_hostile_template_is_not_rendered_by_import_or_verify_and_cannot_run(
    bench, elsewhere, tmp_path
):
    forgery = Forgery.of(await bench.export(await bench.create()))
    hostile = "{{ cycler.__init__.__globals__.os.system('touch %s') }}" % (tmp_path / "made")
    first(forgery, "case_opened").templates["mission"] = hostile
    await elsewhere.import_(forgery.pack())
    await elsewhere.verify(forgery.case_id)
    with pytest.raises(BefundError, match="template 'mission' cannot be rendered"):
        await elsewhere.resume(forgery.case_id, model={"name": MODEL})
    assert not (tmp_path / "made").exists()


@rule("S12", "S15")
async def test_a_package_that_cites_a_first_page_for_absence_is_refused(bench, elsewhere):
    def absent(request):
        return done(claim(f"{request.to_rate[0]}:none", text="There is no default rate"))(request)

    bench.script(opening(search("DEFAULT_RATE", "H1")), absent)
    forgery = Forgery.of(await bench.export((await bench.investigate()).id))
    (result,) = (e.evidence_published for e in forgery.events if e.evidence_published.hypothesis)
    result.capture.coverage.next_offset = 40
    with pytest.raises(BefundError, match="not as complete as it claims"):
        await elsewhere.import_(forgery.pack())


async def test_verify_needs_neither_todays_renderer_nor_todays_schemas(bench, monkeypatch):
    run = await bench.investigate("lean")
    monkeypatch.setattr(window, "sections_text", lambda sections: "Another look")
    monkeypatch.setitem(Diagnosis.schema, "required", ["verdict", "cause", "chain", "severity"])
    assert (await bench.verify(run.id)).citations
    assert (await bench.replay(run.id)).difference
