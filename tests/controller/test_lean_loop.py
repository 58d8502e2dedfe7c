"""Short steps and consolidation at protocol 1, and what protocol 2 changes."""

import re

import pytest

from befund.controller.case.fold import fold
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex
from tests.controller.answers import (
    HYPOTHESES,
    block,
    brief,
    checkpoint,
    claim,
    detective,
    is_diagnosis,
    lookup,
    opening,
    read,
    rows,
    search,
    short_step,
    shown,
    step,
)
from tests.controller.workbench import MODEL

rule = pytest.mark.rule
ALONE = (opening(), checkpoint(block("H1", "defer")), checkpoint(block("H2")))


async def lean(bench, *answers, **policy):
    bench.script(opening(), *answers)
    return await bench.investigate("lean", **policy)


def tasks(run):
    return [call.request.task for call in run.of("call_reserved")][1:]


@rule("S20", "S22", "S28")
@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"confidence": 90}, ""),
        ({"findings": []}, ""),
        ({"question": "Why?"}, ""),
        ({"observation": "x" * 601}, "/observation"),
        ({"next": {"operation": "complete", "arguments": {}}}, "/next/operation"),
        ({"next": [rows(), search()]}, "/next"),
    ],
)
async def test_a_short_step_holds_an_assessment_an_observation_and_one_action(bench, change, path):
    fine = {"assessment": None, "observation": "x" * 600, "next": rows()}
    run = await lean(bench, fine | change, fine)
    assert [each.validation_path for each in run.corrections] == [path]


@rule("S22")
async def test_a_tool_call_is_checked_and_a_recall_is_local_and_free(bench):
    recall = short_step(lookup("recall", id="E1"))
    bench.script(opening(), short_step(rows(limit=0)), recall, short_step(), brief("reject"))
    run = await bench.investigate("lean")
    assert [each.validation_path for each in run.corrections] == ["/next/arguments/limit"]
    assert run.of("step_taken")[0].recalls[0].evidence_id == "E1"
    assert run.case.hypotheses[0].balance == 120


@rule("S21")
async def test_the_assessment_is_null_exactly_when_no_result_is_open(bench):
    def rated(value, action):
        return {"assessment": value, "observation": "", "next": action}

    run = await lean(
        bench, rated(2, rows()), rated(None, rows()), rated(None, search()), rated(3, search())
    )
    assert run.categories == ["wrong_ratings"] * 2
    settled = run.of("result_settled")[0]
    assert (settled.evidence_id, settled.value, settled.call_id) == (run.results[0].id, 3, "C5")


@rule("S23")
async def test_a_step_sees_the_hypothesis_a_short_brief_its_observations_and_the_schemas(bench):
    def many_findings(request):
        cite = request.to_rate[0]
        found = [claim(cite, text=f"Finding number {n}.", id=f"B{n:04}") for n in range(1, 26)]
        return brief(confidence=90, findings=found, question="Which rate?")(request)

    run = await lean(
        bench,
        short_step(lookup("db.schema")),
        short_step(search()),
        many_findings,
        short_step(),
        brief("reject"),
        short_step(rows(), observation="A provisional thought"),
        short_step(),
        brief("complete"),
        lean_checkpoint_steps=2,
    )
    seen, consolidation = run.requests[-3], run.requests[-2]
    assert HYPOTHESES[0] in seen.text and "Which rate?" in seen.text
    assert "Finding number 25." in seen.text and "Finding number 1." not in seen.text
    assert "A provisional thought" in seen.text
    assert run.results[0].id in shown(seen)
    assert "B0001 Finding number 1." in consolidation.last


@rule("S24", "S27")
async def test_the_freshest_capture_is_shown_to_the_next_hypothesis_and_older_ones_are_recalled(
    bench,
):
    def recall_the_read(request):
        (listed,) = re.findall(r"^(E\d+) source.read", request.last, re.M)
        return short_step(lookup("recall", id=listed))(request)

    run = await lean(
        bench,
        short_step(read(10, 12, "north.py")),
        short_step(read(20, 22, "south.py")),
        short_step(),
        brief("reject"),
        recall_the_read,
        short_step(),
        lambda r: brief("complete", findings=[claim(*shown(r), id="B0001")])(r),
    )
    opens_h2, consolidation = run.requests[5], run.requests[7]
    assert "south_20 =" in opens_h2.text and "north_10 =" not in opens_h2.text
    assert "south_20 =" in consolidation.text and "north_10 =" in consolidation.text
    assert "Observations are not facts" in consolidation.text
    assert (run.corrections, run.case.hypotheses[1].balance) == ([], 120)


async def test_the_catalogue_is_paged(bench):
    batches = [[search(f"north_{n}{k} ") for k in range(6)] for n in (1, 2)]
    bench.script(
        opening(),
        *(step(*batch) for batch in batches),
        checkpoint(block("H1", "defer")),
        step(lookup("recall", page=2)),
    )
    run = await bench.investigate("batch", account_size=500)
    assert "page 1 of 2" in run.requests[4].last and "north_10" not in run.requests[4].last
    assert "north_10" in run.requests[5].last


@rule("S25")
async def test_a_result_is_not_cut_at_a_thousand_characters(bench):
    run = await lean(bench, short_step(read(1, 100, "north.py")))
    assert len(run.requests[1 + 1].last) > 4000
    assert "100:north_100 =" in run.requests[2].last


@rule("S26", "S30")
async def test_it_consolidates_after_the_set_number_of_steps_and_on_checkpoint(bench):
    run = await lean(
        bench,
        short_step(rows()),
        short_step(search()),
        brief("complete"),
        short_step(),
        brief("reject"),
        lean_checkpoint_steps=2,
    )
    step_, consolidation = ex.TASK_STEP, ex.TASK_CONSOLIDATION
    assert tasks(run) == [step_, step_, consolidation, step_, consolidation, ex.TASK_DIAGNOSIS]
    assert run.state.iterations == 5
    assert [each.balance for each in run.case.hypotheses] == [120 - 2 * (10 - 4), 120]


@rule("S26", "F3")
async def test_it_consolidates_and_settles_before_an_account_ends(bench):
    run = await lean(bench, short_step(rows()), brief(), account_size=10)
    assert tasks(run)[:2] == [ex.TASK_STEP, ex.TASK_CONSOLIDATION]
    assert run.of("result_settled")[0].call_id == run.of("brief_consolidated")[0].call_id
    assert run.case.hypotheses[0].status == ev.HYPOTHESIS_STATUS_EXHAUSTED


@rule("F3")
async def test_a_consolidation_settles_a_result_that_there_was_no_room_to_show(bench):
    pages = [read(first, first + 139, "north.py") for first in range(1, 800, 140)]
    bench.script(opening(), step(*pages), checkpoint(block("H1", "defer")), then="?")
    run = await bench.investigate("batch", context_tokens=4000)
    assert len(run.requests[2].to_rate) < len(pages)
    assert [each.call_id for each in run.of("result_settled")] == ["C3"] * len(pages)


@rule("S26", "S30")
async def test_the_last_consolidation_is_allowed_at_the_iteration_limit(bench):
    run = await lean(bench, short_step(rows()), short_step(search()), max_iterations=2)
    assert tasks(run) == [ex.TASK_STEP, ex.TASK_STEP, ex.TASK_CONSOLIDATION, ex.TASK_DIAGNOSIS]
    assert (run.status, run.case.diagnosis.cut_by) == (ev.STATUS_CUT_SHORT, ev.LIMIT_ITERATIONS)
    assert "partial" in run.case.status.message


@rule("S46")
async def test_calls_and_results_outlast_their_sitting(bench):
    run = await bench.investigate("lean")
    assert run.results and list(run.state.evidence.values()) == run.of("evidence_published")
    assert len(await bench.exchanges(run.id)) == len(run.requests)


@rule("S45")
async def test_an_observation_is_stored_with_its_call_the_rated_result_and_what_was_shown(bench):
    run = await lean(bench, short_step(rows()), short_step(observation="A blank"))
    stored, request = run.of("step_taken")[1], run.requests[2]
    assert (stored.observation, stored.call_id) == ("A blank", "C3")
    assert (stored.rated, stored.shown) == ([run.results[0].id], shown(request))


@rule("S28", "S31", "S19", "F5")
async def test_only_a_consolidation_writes_the_brief_and_it_writes_all_of_it(bench):
    def first(request):
        entries = [claim(shown(request)[-1], id=name) for name in ("B0001", "B0002", "B0003")]
        more = {"open": ["Open?"], "solved": ["Solved?"], "question": "Next?"}
        return brief("defer", 61, entries[:2], entries[2:], **more)(request)

    run = await lean(
        bench,
        short_step(rows()),
        short_step(),
        first,
        short_step(),
        brief("reject"),
        short_step(search(), value=3),
        short_step(),
        brief("complete", 90, [{"id": "B0002"}]),
    )
    seen = []
    for end, event in enumerate(run.events, 1):
        if h1 := fold(run.events[:end]).hypotheses.get("H1"):
            now = (
                h1.confidence,
                list(h1.findings),
                h1.open_questions,
                h1.solved_questions,
                h1.next_question,
            )
            if not seen or now != seen[-1][1]:
                seen.append((event.WhichOneof("kind"), now))
    counter = [each.counter for each in run.of("brief_consolidated")[0].findings]
    assert counter == [False, False, True]
    assert seen == [
        ("case_interpreted", (None, [], [], [], "")),
        ("brief_consolidated", (61, ["B0001", "B0002", "B0003"], ["Open?"], ["Solved?"], "Next?")),
        ("brief_consolidated", (90, ["B0002"], [], ["Solved?"], "")),
    ]


@rule("S29")
@pytest.mark.parametrize(
    ("decision", "status", "then"),
    [
        ("defer", ev.HYPOTHESIS_STATUS_OPEN, ex.TASK_STEP),
        ("complete", ev.HYPOTHESIS_STATUS_COMPLETED, ex.TASK_STEP),
        ("reject", ev.HYPOTHESIS_STATUS_REJECTED, ex.TASK_STEP),
        ("diagnose", ev.HYPOTHESIS_STATUS_COMPLETED, ex.TASK_EARLY_REVIEW),
        ("test", ev.HYPOTHESIS_STATUS_WAITING, ex.TASK_STEP),
    ],
)
async def test_the_decisions_of_a_consolidation(bench, decision, status, then):
    bench.script(opening(), short_step(), brief(decision, question="Look at the PDF"), then="?")
    run = await bench.investigate("lean")
    assert (run.case.hypotheses[0].status, tasks(run)[2]) == (status, then)


@rule("S32")
async def test_the_early_review_has_its_own_prompt_and_effort_and_may_keep_a_rival_open(bench):
    reviews = [
        {"hypothesis": "H2", "decision": "continue", "reason": "The rate is unchecked"},
        {"hypothesis": "H3", "decision": "set_aside", "reason": "It changes nothing"},
    ]
    bench.script(
        opening(hypotheses=[*HYPOTHESES, "Third"]),
        *[brief(next=rows(), confidence=c) for c in (90, 20, 10)],
        brief("diagnose", 95, reason="Clear"),
        {"reviews": reviews},
    )
    run = await bench.investigate("focused", settings={"model": {"name": MODEL, "effort": "high"}})
    review = run.requests[5]
    assert review.in_hand == ["H2", "H3"]
    assert "could still change the diagnosis" in review.text
    assert "advance_selected_question" not in review.text and "source.search{" not in review.text
    efforts = [request.body["reasoning_effort"] for request in run.requests]
    assert efforts == ["high"] * 5 + ["low"] + ["high"] * 2
    assert run.requests[6].in_hand == ["H2"]
    assert run.case.hypotheses[2].status == ev.HYPOTHESIS_STATUS_SET_ASIDE
    assert not run.state.open_results


@rule("S32")
async def test_the_effort_of_the_early_review_is_set_on_its_own(bench):
    bench.script(opening(), checkpoint(block("H1", "diagnose")))
    settings = {
        "model": {"name": MODEL, "effort": "high"},
        "task_models": {"early_review": {"effort": "medium"}},
    }
    run = await bench.investigate("batch", settings=settings)
    assert [each.body["reasoning_effort"] for each in run.requests] == [
        "high",
        "high",
        "medium",
        "high",
    ]


async def test_each_task_can_have_its_own_model(bench):
    models = {
        "diagnosis": {"name": "local:strong", "effort": "high"},
        "opening": {"name": "local:first"},
    }
    lean_run = await bench.investigate("lean", settings={"task_models": models})
    names = [request.body["model"] for request in lean_run.requests]
    assert (names[0], set(names[1:-1]), names[-1]) == ("first", {"scripted"}, "strong")
    # A joint opening shares its model with the steps, so that they hit its cache.
    joint = await bench.investigate(settings={"task_models": models})
    assert [request.body["model"] for request in joint.requests] == [
        "scripted",
        "scripted",
        "strong",
    ]


async def test_a_checkpoint_holds_changes_and_may_bring_the_next_look_ups(bench):
    def found(*retract, **more):
        return lambda r: checkpoint(
            block("H1", findings=[claim(r.to_rate[0])], retract=list(retract), **more),
            next=[search()],
        )(r)

    bench.script(
        *ALONE,
        step(rows()),
        found(decision="defer"),
        found("B0001", decision="defer"),
        found(decision="complete"),
    )
    run = await bench.investigate("batch")
    assert [each.id for each in run.case.hypotheses[0].findings] == ["B0002", "B0003"]
    assert (len(run.results), run.corrections) == (3, [])
    assert "'FR'" not in run.requests[5].text


@rule("S26")
async def test_a_forced_checkpoint_is_the_same_request_with_one_line_added(bench):
    bench.script(*ALONE, step(rows()), step(search()), step(read()))
    run = await bench.investigate("batch", lean_checkpoint_steps=2)
    before, forced = run.requests[4:6]
    assert forced.body["response_format"] == before.body["response_format"]
    assert forced.last.endswith("\nCheckpoint now.") and "Checkpoint now" not in before.text
    assert [list(each.validation_fields) for each in run.corrections] == [["checkpoint"]]


@pytest.mark.parametrize(
    ("settings", "limit"),
    [({}, 14_000), ({"context_size": 16_384}, 12_288), ({"context_size": 8_192}, 6_144)],
)
async def test_requests_stay_inside_the_context_and_no_result_is_lost(bench, settings, limit):
    pages = [read(first, first + 139, "north.py") for first in range(1, 1000, 60)]
    waiting = [pages[at : at + 6] for at in range(0, len(pages), 6)]

    def greedy(request):
        if is_diagnosis(request):
            return detective(request)
        more = waiting.pop(0) if waiting and "no room here" not in request.last else []
        if more and "Checkpoint now" not in request.last:
            return step(*more)(request)
        found = [claim(name) for name in request.to_rate]
        done = not more and "no room here" not in request.last
        return checkpoint(block("H1", "complete" if done else "defer", findings=found), next=more)(
            request
        )

    bench.script(*ALONE, then=greedy)
    run = await bench.investigate("batch", account_size=1000, settings=settings)
    assert (run.status, run.corrections, len(run.results)) == (ev.STATUS_DONE, [], len(pages))
    assert max(len(r.schema) + len(r.text) for r in run.requests) <= 4 * limit
    assert {name for request in run.requests for name in shown(request)} >= {
        e.id for e in run.results
    }


async def test_ratings_with_nothing_to_rate_cost_no_correction_at_protocol_2(bench):
    bench.script(opening(), {"assessment": [3, 1], "next": [rows()]})
    run = await bench.investigate("batch")
    assert (run.corrections, run.of("result_settled")[0].value) == ([], 2)
