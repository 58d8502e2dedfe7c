"""References are checked against what the call was shown, and corrections stay bounded."""

import re

import pytest

from befund.captures import excerpt, sections_text
from befund.v1 import capture_pb2 as cap
from befund.v1 import events_pb2 as ev
from tests.controller.answers import (
    block,
    brief,
    checkpoint,
    claim,
    detective,
    diagnosis,
    done,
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
from tests.controller.workbench import PROFILES

rule = pytest.mark.rule
NOBODY = [{"column": "id", "op": "=", "value": 1}]
# A citation names these by their position: {0}, {1}, ...
LOOKUPS = [
    read(4, 6, payer="H1"),
    search("number 7'", "H1"),
    search("no such text", "H1"),
    rows("H2", kind="count", where=NOBODY),
    rows("H2", limit=1),
    read(path="gone.py", payer="H2"),
]


async def citing(bench, reference, text="No such text is north or south"):
    def answer(request):
        return done(claim(reference.format(*request.to_rate), text=text))(request)

    bench.script(opening(*LOOKUPS), answer)
    return await bench.investigate()


@rule("F6")
@pytest.mark.parametrize(
    ("reference", "quote"),
    [
        ("{0}:5", "5:    rate = RATES.get(country, 0)"),
        ("{0}:billing.py:4,6", "6:    return net"),
        ("{1}:south.py:7", "7:south_7 ="),
        ("{3}:1", "1:"),
        ("{4}", "7000"),
    ],
)
async def test_a_reference_resolves_to_the_stored_lines(bench, reference, quote):
    run = await citing(bench, reference)
    (citation,) = run.case.hypotheses[0].findings[0].citations
    capture = run.state.evidence[citation.span.evidence_id].capture
    assert (run.corrections, citation.kind) == ([], ev.CITATION_KIND_SHOWS)
    assert quote in sections_text(excerpt(capture, citation.span.positions))


@rule("F6", "S18")
@pytest.mark.parametrize(
    ("reference", "category"),
    [
        ("E99", "unseen_evidence"),
        ("{0}:3", "unseen_evidence"),
        ("{0}:5-7", "unseen_evidence"),
        ("{0}:6-4", "unseen_evidence"),
        ("{0}:other.py:5", "unseen_evidence"),
        ("{2}:1", "unseen_evidence"),
        ("{1}:7", "ambiguous_citation"),
        ("billing.py:5", "bad_citation"),
    ],
)
async def test_a_reference_to_anything_else_is_refused(bench, reference, category):
    (correction,) = (await citing(bench, reference)).corrections
    assert (correction.category, correction.validation_path) == (
        category,
        "/findings/0/cite/0",
    )


@rule("S12", "S13", "S14", "S15")
@pytest.mark.parametrize(
    ("reference", "allowed"),
    [
        ("{2}:none", True),
        ("{2}", True),
        ("{1}:none:such", True),
        ("{0}:none:such", False),
        ("{3}:none", False),
        ("{4}:none", False),
        ("{5}:none", False),
        ("{5}", False),
    ],
)
async def test_absence_needs_a_complete_capture(bench, reference, allowed):
    run = await citing(bench, reference)
    assert run.categories == ([] if allowed else ["absence_not_proved"])
    kind = run.case.hypotheses[0].findings[0].citations[0].kind
    assert (kind == ev.CITATION_KIND_ABSENT) == allowed


@rule("F6", "S18")
async def test_evidence_that_is_only_listed_cannot_be_cited(bench):
    def cite_listed(request):
        (listed,) = re.findall(r"^(E\d+) source.read", request.last, re.M)
        return checkpoint(block("H1", "complete", findings=[claim(listed)]))(request)

    bench.script(
        opening(),
        step(read(), rows()),
        checkpoint(block("H1", "defer")),
        checkpoint(block("H2")),
        cite_listed,
    )
    assert (await bench.investigate("batch")).categories == ["unseen_evidence"]


@rule("F6")
async def test_a_diagnosis_that_cites_a_line_it_was_not_shown_is_refused_and_corrected(bench):
    bench.script(
        opening(read(1, 5), done=True),
        lambda r: diagnosis(f"{shown(r)[-1]}:6"),
        lambda r: diagnosis(f"{shown(r)[-1]}:5", at=[f"{shown(r)[-1]}:tax.py:5"]),
        lambda r: diagnosis(f"{shown(r)[-1]}:5"),
    )
    run = await bench.investigate()
    assert [each.validation_path for each in run.corrections] == [
        "/diagnosis/chain/0/cite/0",
        "/diagnosis/at/0",
    ]
    assert run.case.diagnosis.chain[0].citations[0].span.positions == [4]


@rule("F6")
async def test_a_finding_without_evidence_is_refused(bench):
    bench.script(opening(rows()), done(claim()))
    (correction,) = (await bench.investigate()).corrections
    assert (correction.category, correction.validation_fields) == ("missing_field", ["cite"])


@rule("F6")
async def test_an_excerpt_of_a_complete_result_proves_no_absence(bench):
    def conclude(request):
        return checkpoint(block("H1", "diagnose", findings=[claim(f"{request.to_rate[0]}:2")]))(
            request
        )

    def absent(request):
        is_first = is_diagnosis(request) and "discarded" not in request.text
        return diagnosis(f"{shown(request)[-1]}:none") if is_first else detective(request)

    bench.script(opening(), step(rows()), conclude, then=absent)
    assert (await bench.investigate("batch")).categories == ["absence_not_proved"]


@rule("S11", "S14", "S15")
async def test_the_model_is_told_how_complete_each_result_is(bench):
    count, page = rows("H1", kind="count", where=NOBODY), rows("H1", limit=1)
    bench.script(opening(lookup("db.schema", "H1"), count, page, read(2, 4, payer="H1")))
    turn = (await bench.investigate()).requests[1].end
    labels = re.findall(r"^## E\d+ \S+ (?:\{.*\} )?([a-z ]+[a-z])(?:\((\d+)\))?", turn, re.M)
    assert [label for label, _ in labels] == ["schema only", "count only", "partial", "as asked"]
    assert labels[1] == ("count only", "1")


@rule("S17", "S18", "S19", "S31")
async def test_a_repeated_or_empty_result_is_rewarded_as_rated_and_moves_no_confidence(bench):
    nothing = search("no such text")
    first_step = opening(nothing, confidence=[70, 5])
    bench.script(first_step, step(nothing, value=3), step(rows(), value=3), then="?")
    run = await bench.investigate()
    first, second, _ = run.results
    assert second.preflight.same_query_and_origin_ids == [first.id]
    assert [each.reward for each in run.of("result_settled")] == [6, 6]
    assert run.case.hypotheses[0].confidence == 70


@rule("S10", "S11", "S16", "S17")
@pytest.mark.parametrize("profile", PROFILES)
async def test_every_profile_shows_the_preflight(bench, profile):
    run = await bench.investigate(profile)
    result = run.results[0]
    assert result.preflight.previous_id == result.id
    assert result.preflight.completeness == cap.COMPLETENESS_COMPLETE_FOR_EXACT_QUERY
    assert any(
        re.search(rf"^## {result.id} db.query.* complete\(3\)", r.end, re.M) for r in run.requests
    )


@rule("S16")
async def test_schemas_that_are_not_shown_are_named_for_recall(bench):
    bench.script(opening(), step(*[lookup("db.schema")] * 3), checkpoint(block("H1")), step(rows()))
    run = await bench.investigate("batch")
    assert re.search(f"Schemas to recall: .*{run.results[0].id}", run.requests[4].last)


@rule("S55", "S58", "S59")
@pytest.mark.parametrize(
    ("profile", "path"), [("lean", "/next/arguments"), ("default", "/next/1/arguments")]
)
async def test_a_missing_path_prefix_is_named_in_the_next_prompt_and_not_filled_in(
    bench, profile, path
):
    faulty = lookup("source.search", "H1" if profile == "default" else None, pattern="tell-tale")
    bench.script(
        *([opening(), short_step(faulty)] if profile == "lean" else [opening(rows("H1"), faulty)])
    )
    run = await bench.investigate(profile)
    (correction,) = run.corrections
    assert (correction.validation_path, correction.validation_fields) == (path, ["path_prefix"])
    assert 'path_prefix=""' in correction.hint
    corrected = next(request for request in run.requests if path in request.last)
    assert correction.hint in corrected.last
    assert not any("tell-tale" in each.call.arguments for each in run.of("lookup_reserved"))
    bench.script()
    # The default profile runs the valid look-up beside it, and so loses no call.
    lost = profile == "lean"
    assert len(run.requests) == len((await bench.investigate(profile)).requests) + lost


@rule("S43")
async def test_one_bad_look_up_discards_the_whole_answer(bench):
    bench.script(opening(), step(rows()), then=step(search(), rows(limit=0), observation="Kept?"))
    run = await bench.investigate("batch")
    assert (len(run.results), run.of("result_settled"), len(run.of("step_taken"))) == (1, [], 1)


@rule("S57", "S58")
async def test_corrections_hold_nothing_that_the_model_wrote(bench):
    secret = "TELLTALE"
    bench.script(
        opening(),
        {"assessment": secret, "observation": secret, "next": rows(**{secret: secret}), secret: 1},
        short_step(lookup(secret)),
        short_step(),
        brief(findings=[claim("E1", text=secret, id=secret)]),
        brief(findings=[claim(secret, id="B0001")]),
    )
    run = await bench.investigate("lean")
    assert len(run.of("answer_rejected")) == 4
    assert secret.lower() not in str(run.corrections).lower()
    assert not any(secret in request.text for request in run.requests)
    assert any(
        "bad_finding_id" in request.last and "B0001" in request.last for request in run.requests
    )


@rule("F5", "S57")
@pytest.mark.parametrize(
    ("name", "valid"), [("B0001", True), ("B12345", True), ("B001", False), ("F0001", False)]
)
async def test_a_finding_id_is_b_and_at_least_four_digits(bench, name, valid):
    bench.script(opening(), short_step(), brief("complete", findings=[claim("E1", id=name)]))
    assert (await bench.investigate("lean")).categories == ([] if valid else ["bad_finding_id"])


@rule("F5")
async def test_the_controller_numbers_the_findings_of_a_checkpoint_in_that_form(bench):
    findings = (await citing(bench, "{0}")).case.hypotheses[0].findings
    assert [each.id for each in findings] == ["B0001"]


@rule("S57")
async def test_many_faults_give_few_corrections(bench):
    bench.script(opening(rows()), done(*[claim("E99")] * 20))
    assert len((await bench.investigate()).corrections) == 8


@rule("S59")
@pytest.mark.parametrize(
    ("profile", "answers", "field"),
    [
        ("default", [opening({"operation": "db.schema"})], "arguments"),
        ("lean", [opening(), short_step({"operation": "db.schema"})], "arguments"),
    ],
)
async def test_the_controller_fills_nothing_in_for_the_model(bench, profile, answers, field):
    bench.script(*answers)
    (correction,) = (await bench.investigate(profile)).corrections
    assert (correction.category, correction.validation_fields) == ("missing_field", [field])
