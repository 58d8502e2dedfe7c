"""A case's state as callers see it."""

from befund.controller.case.state import State
from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev
from befund.v1.exchange_pb2 import ROLE_ASSISTANT


def progress_of(case_id: str, state: State) -> api.Case:
    hypotheses = [
        api.Hypothesis(
            id=each.id,
            mechanism=each.mechanism,
            status=each.status,
            confidence=each.confidence,
            balance=each.balance,
            reason=each.reason,
        )
        for each in state.rivals
    ]
    return api.Case(
        case_id=case_id,
        title=state.opened.title,
        status=state.status,
        settings=state.settings,
        hypotheses=hypotheses,
        usage=state.bill.to_bill(),
        warnings=[*state.lead_warnings, *state.warnings],
    )


def case_of(case_id: str, state: State) -> api.Case:
    case = api.Case(
        usage_by_task={name: each.to_bill() for name, each in state.bill_by_task.items()},
        usage_by_hypothesis={n: each.to_bill() for n, each in state.bill_by_hypothesis.items()},
        input_hash=state.opened.input_hash,
        interpretation=state.interpretation,
        test_requests=[
            ev.TestRequest(hypothesis=each.id, instructions=each.test)
            for each in state.with_status(ev.HYPOTHESIS_STATUS_WAITING)
        ],
        diagnosis=state.diagnosis,
        failed_lookups=[each for each in state.evidence.values() if each.capture.failure],
        source_states=state.sources,
        probes=state.probes,
        rechecks=state.rechecks,
        follow_ups=state.follow_ups,
        earlier_diagnoses=state.earlier_diagnoses,
        pending=_pending(state),
        pseudonyms=state.pseudonyms,
        personal={(each.kind, each.value): each for each in state.personal}.values(),
    )
    case.MergeFrom(progress_of(case_id, state))
    for hypothesis in case.hypotheses:
        hypothesis.findings.extend(state.hypotheses[hypothesis.id].findings.values())
        hypothesis.open_questions.extend(state.hypotheses[hypothesis.id].open_questions)
    for count in (*case.probes, *(count for each in case.rechecks for count in each.counts)):
        count.ClearField("keys")
    claims = [claim for each in state.follow_ups for claim in each.answer]
    claims += state.claims()
    citations = [
        c for each in (case.diagnosis, *case.earlier_diagnoses) for c in citations_of(each)
    ]
    citations += [citation for claim in claims for citation in claim.citations]
    names = {each.span.evidence_id for each in citations} | {p.evidence_id for p in case.probes}
    for name in names - {""}:
        case.cited[name].CopyFrom(state.evidence[name])
    return case


def _pending(state: State) -> api.PendingCall | None:
    if not (state.status.for_reply and state.call):
        return None
    request, known = state.request, state.known_parts
    parts = request.parts
    schema = [f"The answer's JSON Schema: {request.answer_schema}"] * (not request.schema_withheld)
    new = [part.text for part in parts[known:] if not known or part.role != ROLE_ASSISTANT]
    new += [] if state.knows_schema else schema
    whole = [f"You answered: {p.text}" if p.role == ROLE_ASSISTANT else p.text for p in parts]
    return api.PendingCall(
        call_id=state.call.call_id, text="\n".join(new), whole_text="\n".join(whole + schema)
    )


def citations_of(diagnosis: ev.Diagnosis) -> list[ev.Citation]:
    claims = [*diagnosis.chain, *diagnosis.ruled_out]
    return [*diagnosis.locations, *(each for claim in claims for each in claim.citations)]
