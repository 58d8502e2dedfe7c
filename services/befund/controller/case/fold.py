"""state = fold(events). Running, resuming, importing and replaying a case all go through here."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from befund.controller.case.bill import Tally, input_tokens
from befund.controller.case.state import Hypothesis, Sitting, State, Want, text_bytes
from befund.controller.case.upgrade import upgrade
from befund.enums import name_of
from befund.preflight import query_key
from befund.provider_names import AGENT
from befund.v1 import events_pb2 as ev
from befund.v1 import exchange_pb2 as ex
from befund.v1.capture_pb2 import COMPLETENESS_SCHEMA_ONLY, SourceState
from befund.v1.controller_pb2 import FollowUp

# Outcomes in which the model itself spoke, well or badly.
REPLIED = (ex.OUTCOME_ANSWERED, ex.OUTCOME_UNPARSABLE, ex.OUTCOME_CUT_OFF, ex.OUTCOME_REFUSED)
_MAX_OUTPUT_BOOST = 4
_MISSHAPEN = ("no_json", "cut_off", "invalid_form", "missing_field", "unknown_field", "wrong_type")
_CLOSING = {
    ev.DECISION_COMPLETE: ev.HYPOTHESIS_STATUS_COMPLETED,
    ev.DECISION_DIAGNOSE: ev.HYPOTHESIS_STATUS_COMPLETED,
    ev.DECISION_REJECT: ev.HYPOTHESIS_STATUS_REJECTED,
}


def fold(events: Iterable[ev.Event]) -> State:
    state = State()
    for event in events:
        apply(state, event)
    return state


def apply(state: State, event: ev.Event) -> None:
    kind = event.WhichOneof("kind") or ""
    upgrade(event, state.opened, state.rules)
    state.length += 1
    _HANDLERS[kind](state, getattr(event, kind))
    state.last_kind = kind


def _case_opened(state: State, event: ev.CaseOpened) -> None:
    state.opened, state.rules = event, json.loads(event.policy)["version"]
    state.lists_hash = event.lists_hash
    state.learn(event.personal)


def _lists_changed(state: State, event: ev.ListsChanged) -> None:
    state.lists_hash = event.lists_hash
    state.learn(event.personal)
    state.request_says_too_much |= bool(event.personal) and not state.settings.real_values


def _rules_changed(state: State, event: ev.RulesChanged) -> None:
    opened = ev.CaseOpened(policy=event.policy, templates=event.templates, tools=event.tools)
    for name in ("title", "report", "input_hash"):
        setattr(opened, name, getattr(state.opened, name))
    opened.lists_hash = state.lists_hash
    opened.attachments.extend(state.opened.attachments)
    state.warnings.append(
        f"The case began under rules version {state.rules}, and goes on under version "
        f"{json.loads(event.policy)['version']}, with all its evidence and findings."
    )
    _case_opened(state, opened)
    _drop_sitting(state)


def _settings_changed(state: State, event: ev.Settings) -> None:
    state.settings, state.settings_sequence, state.output_boost = event, state.length, 1
    state.learn([each for source in event.sources for each in source.personal])


def _sources_seen(state: State, event: ev.SourcesSeen) -> None:
    for name, seen in sorted(event.states.items()):
        state.sources.setdefault(name, seen)
        _note_source(state, name, seen.fingerprint, f"before it went on, to: {seen.summary}")


def _note_source(state: State, name: str, fingerprint: str, when: str) -> None:
    first = state.sources.get(name, SourceState()).fingerprint
    if first and fingerprint not in ("", first) and (name, fingerprint) not in state.fingerprints:
        state.fingerprints.add((name, fingerprint))
        state.warnings.append(f"The source {name} changed during the case, {when}.")


def _status_changed(state: State, event: ev.StatusChanged) -> None:
    if event.status == ev.STATUS_OPEN and not state.status.for_reply:
        state.invalid_answers = state.failed_attempts = 0
        if state.status.status == ev.STATUS_CUT_SHORT and not state.question:
            state.cut = ev.LIMIT_UNSPECIFIED
            _replace_diagnosis(state, None)
            _drop_sitting(state)
    state.status = event


def _drop_sitting(state: State) -> None:
    state.sitting, state.corrections = None, []


def _leads_gathered(state: State, event: ev.LeadsGathered) -> None:
    state.leads, state.lead_warnings = [], list(event.warnings)


def _sitting_started(state: State, event: ev.SittingStarted) -> None:
    before = state.sitting
    _drop_sitting(state)
    state.sitting = Sitting(event.task, list(event.hypotheses), continues=event.continues)
    state.sitting.remembers = event.continues
    if event.continues:
        state.sitting.shown, state.sitting.echo = state.last_shown, state.last_answer
    elif event.inherits:
        assert before is not None
        state.sitting.inherits, state.sitting.shown = True, before.shown
        state.sitting.sizes, state.sitting.prefix_bytes = before.sizes, before.prefix_bytes
    if event.task == ex.TASK_STEP:
        queued = {want.evidence_id for want in state.wants}
        for name, payer in state.open_results.items():
            if payer in event.hypotheses and name not in queued:
                state.wants.append(Want(name, payer))
    elif event.task in (ex.TASK_STARTUP, ex.TASK_STARTUP_REVIEW):
        state.wants = [Want(e.id, e.hypothesis) for e in state.evidence.values() if e.hypothesis]


def _call_reserved(state: State, event: ev.CallReserved) -> None:
    request = ex.ModelRequest()
    request.parts.extend(state.request.parts[: event.reused_parts])
    request.answer_schema = state.request.answer_schema
    request.MergeFrom(event.request)
    state.known_parts = event.reused_parts * (request.model.name == state.request.model.name)
    is_new_schema = state.request.schema_withheld or event.request.answer_schema
    state.knows_schema = bool(state.known_parts) and not is_new_schema
    state.pseudonyms += event.pseudonyms
    state.ledger.add(event.pseudonyms)
    state.call, state.request, state.finished = event, request, None
    state.call_sequence, state.request_says_too_much = state.length, False

    sitting = state.current
    sitting.asked, sitting.echo, state.corrections, state.unlisted = True, "", [], {}
    sitting.turn = request.turn
    sitting.remembers, state.last_shown, state.last_answer = (
        request.model.name == AGENT,
        sitting.shown,
        "",
    )
    for span in event.shown:
        sitting.shown.setdefault(span.evidence_id, set()).update(span.positions)
    served = {span.evidence_id for span in event.shown}
    state.wants = [each for each in state.wants if not each.page and each.evidence_id not in served]
    for tally in _tallies(state, event):
        tally.reserve(event)


def _tallies(state: State, call: ev.CallReserved) -> list[Tally]:
    owner = call.hypotheses[0] if len(call.hypotheses) == 1 else "shared"
    by_task = state.bill_by_task[name_of(ex.Task, call.request.task)]
    return [state.bill, by_task, state.bill_by_hypothesis[owner]]


def _call_finished(state: State, event: ev.CallFinished) -> None:
    assert state.call is not None
    state.finished, reply = event, event.reply
    state.failed_attempts = 0 if reply.outcome in REPLIED else state.failed_attempts + 1
    state.retry_after = reply.retry_after_seconds
    if reply.outcome == ex.OUTCOME_CONTEXT_EXCEEDED:
        _drop_sitting(state)  # its prompt can only grow
    if reply.outcome == ex.OUTCOME_CUT_OFF:
        state.output_boost = min(2 * state.output_boost, _MAX_OUTPUT_BOOST)
    if reply.HasField("usage"):
        for tally in _tallies(state, state.call):
            tally.report(state.call, reply.usage)
    if reply.outcome in REPLIED:
        _measure(state, reply)


def _measure(state: State, reply: ex.ModelReply) -> None:
    state.last_answer, sitting, parts = reply.answer, state.current, state.request.parts
    output = reply.usage.reasoning_tokens + reply.usage.output_tokens
    if reply.outcome == ex.OUTCOME_CUT_OFF:
        output = 2 * state.request.max_output_tokens
    state.longest_output = max(state.longest_output, output)
    sitting.sizes.append(size := text_bytes(parts))
    sitting.prefix_bytes = text_bytes(parts[:2])
    if tokens := input_tokens(reply.usage):
        state.measured = [*state.measured[:1], (state.request, tokens)]
        state.bytes_per_token = min(4.0, max(1.0, size / tokens))


def _answer_rejected(state: State, event: ev.AnswerRejected) -> None:
    state.judged_call, state.corrections = event.call_id, list(event.corrections)
    state.invalid_answers += 1
    state.partly_accepted = False
    # No schema says what a tool's arguments are.
    state.needs_schema |= any(
        each.category in _MISSHAPEN and "/arguments" not in each.validation_path
        for each in event.corrections
    )
    if event.repeated:
        state.current.echo = state.last_answer


def _accept(state: State, call_id: str, *, iteration: bool = True) -> None:
    """Once per answer, however many events it gave."""
    if state.current.task == ex.TASK_OPENING:
        state.current.task = ex.TASK_STEP  # the answer that opened the case goes on with it
    if state.corrections:
        state.partly_accepted = True
    elif state.judged_call != call_id:
        state.judged_call, state.invalid_answers = call_id, 0
        state.current.echo = state.last_answer
        state.iterations += iteration


def _case_interpreted(state: State, event: ev.CaseInterpreted) -> None:
    state.interpretation = state.interpretation or event.interpretation
    if not state.corrections:
        state.invalid_answers = 0
    for number, mechanism in enumerate(event.hypotheses, len(state.rivals) + 1):
        state.hypotheses[f"H{number}"] = Hypothesis(f"H{number}", mechanism, event.balance)
        state.unlisted[f"H{number}"] = []
    state.current.hypotheses = [each.id for each in state.undecided]


def _step_taken(state: State, event: ev.StepTaken) -> None:
    sitting = state.current
    _accept(state, event.call_id, iteration=sitting.task != ex.TASK_DIAGNOSIS)
    sitting.steps += 1
    # A step that neither recalls nor reserves anything has asked for the checkpoint.
    sitting.closing = not event.recalls
    owner = sitting.hypotheses[0] if len(sitting.hypotheses) == 1 else ""
    state.wants += [Want(each.evidence_id, owner, each.offset, each.page) for each in event.recalls]

    assert state.call is not None
    for note in event.notes:
        brief = state.hypotheses[note.hypothesis]
        brief.confidence = note.confidence if note.HasField("confidence") else brief.confidence
        _add_findings(brief, note.findings)
        if note.findings:
            state.unlisted[brief.id] = [each.id for each in note.findings]
    if event.kept:
        state.kept = list(event.kept)
    if event.kept or state.call.last:
        state.loose = [name for name in state.loose if name not in sitting.shown]
    sitting.over = event.concludes or (state.call.last and not state.corrections)
    state.concluded = (state.concluded or event.concludes) and not event.hands_back
    if event.hands_back:
        sitting.task = ex.TASK_STEP


def _add_findings(brief: Hypothesis, findings: Iterable[ev.Finding]) -> None:
    for finding in findings:
        brief.findings[finding.id] = finding
        brief.last_finding_number = max(brief.last_finding_number, int(finding.id[1:]))


def _lookup_reserved(state: State, event: ev.LookupReserved) -> None:
    payer = state.hypotheses[event.hypothesis]
    payer.balance -= event.cost
    payer.lookups += 1
    if state.corrections:
        state.invalid_answers = 0  # the valid part of the answer has got the case further
    state.reserved[event.evidence_id] = event
    if state.sitting:
        state.sitting.closing = False
        state.sitting.own_lookups.add(event.evidence_id)


def _evidence_published(state: State, event: ev.Evidence) -> None:
    assert state.leads is not None
    state.evidence[event.id] = event
    state.learn(event.capture.personal)
    origin = event.capture.origin
    _note_source(state, origin.source, origin.fingerprint, f"before {event.id} was read")
    if event.hypothesis or state.call is None:
        state.loose.append(event.id)
    state.by_query.setdefault(query_key(event.capture), []).append(event.id)
    if event.preflight.completeness == COMPLETENESS_SCHEMA_ONLY:
        state.schemas.append(event.id)
    if state.reserved.pop(event.id, None):
        state.open_results[event.id] = event.hypothesis
    if event.hypothesis:
        state.wants.append(Want(event.id, event.hypothesis))
    elif state.call is None:
        state.leads.append(event.id)


def _result_settled(state: State, event: ev.ResultSettled) -> None:
    if payer := state.open_results.pop(event.evidence_id, None):
        state.hypotheses[payer].balance += event.reward


def _brief_consolidated(state: State, event: ev.BriefConsolidated) -> None:
    _accept(state, event.call_id)
    brief = state.hypotheses[event.hypothesis]
    for finding_id in event.retracted:
        del brief.findings[finding_id]
    _add_findings(brief, event.findings)
    brief.solved_questions = list(dict.fromkeys([*brief.solved_questions, *event.solved_questions]))
    brief.open_questions = [q for q in event.open_questions if q not in brief.solved_questions]
    brief.next_question, brief.confidence = event.next_question, event.confidence
    brief.status = _CLOSING.get(event.decision, brief.status)
    state.early_diagnosis |= event.decision == ev.DECISION_DIAGNOSE
    state.loose = [name for name in state.loose if name in state.open_results]
    if state.cut == ev.LIMIT_ITERATIONS and not state.undecided:
        state.cut = ev.LIMIT_UNSPECIFIED  # the last consolidation has decided the case after all
    state.current.hypotheses.remove(event.hypothesis)
    state.current.closing = True
    if not state.current.hypotheses:
        state.sitting = None


def _hypothesis_closed(state: State, event: ev.HypothesisClosed) -> None:
    closed = state.hypotheses[event.hypothesis]
    closed.status, closed.reason = event.status, event.reason


def _test_requested(state: State, event: ev.TestRequest) -> None:
    asker = state.hypotheses[event.hypothesis]
    asker.status, asker.test = ev.HYPOTHESIS_STATUS_WAITING, event.instructions
    state.unlisted.setdefault(asker.id, [])


def _test_answered(state: State, event: ev.TestAnswered) -> None:
    asker = state.hypotheses[event.hypothesis]
    asker.status, asker.test = ev.HYPOTHESIS_STATUS_OPEN, ""
    state.request_ids.add(event.request_id)


def _early_review_done(state: State, event: ev.EarlyReviewDone) -> None:
    _accept(state, event.call_id)
    state.early_diagnosis, state.sitting = False, None


def _investigation_cut(state: State, event: ev.InvestigationCut) -> None:
    state.cut = event.limit
    if not state.stepping:
        _drop_sitting(state)


def _diagnosed(state: State, event: ev.Diagnosis) -> None:
    _replace_diagnosis(state, event)
    state.sitting, state.invalid_answers, state.cut = None, 0, event.cut_by
    if question := state.question:
        question.revised_by, question.open = event.call_id, False


def _replace_diagnosis(state: State, diagnosis: ev.Diagnosis | None) -> None:
    state.earlier_diagnoses += [state.diagnosis] if state.diagnosis else []
    state.diagnosis, state.probes = diagnosis, None


def _probes_counted(state: State, event: ev.ProbesCounted) -> None:
    state.probes = list(event.counts)


def _rechecked(state: State, event: ev.Recheck) -> None:
    state.rechecks.append(event)
    examples = (section for count in event.counts for section in count.new_examples)
    for section in (*examples, *(place.now for place in event.places)):
        state.learn(section.personal)
    state.request_ids.add(event.request_id)


def _question_asked(state: State, event: ev.QuestionAsked) -> None:
    state.follow_ups.append(FollowUp(id=event.id, question=event.text, open=True))
    state.hypotheses[event.id] = Hypothesis(event.id, event.text, event.balance)
    state.request_ids.add(event.request_id)
    state.cut, state.iterations, state.loose, state.wants = ev.LIMIT_UNSPECIFIED, 0, [], []
    _drop_sitting(state)


def _question_answered(state: State, event: ev.QuestionAnswered) -> None:
    question = state.question
    assert question is not None and state.diagnosis is not None
    question.answer.extend(event.answer)
    question.open, state.sitting, state.invalid_answers = False, None, 0
    state.cut = state.diagnosis.cut_by


_HANDLERS: dict[str, Callable[[State, Any], None]] = {
    "case_opened": _case_opened,
    "rules_changed": _rules_changed,
    "settings_changed": _settings_changed,
    "status_changed": _status_changed,
    "leads_gathered": _leads_gathered,
    "sitting_started": _sitting_started,
    "call_reserved": _call_reserved,
    "call_finished": _call_finished,
    "answer_rejected": _answer_rejected,
    "case_interpreted": _case_interpreted,
    "step_taken": _step_taken,
    "lookup_reserved": _lookup_reserved,
    "evidence_published": _evidence_published,
    "result_settled": _result_settled,
    "brief_consolidated": _brief_consolidated,
    "hypothesis_closed": _hypothesis_closed,
    "test_requested": _test_requested,
    "test_answered": _test_answered,
    "early_review_done": _early_review_done,
    "investigation_cut": _investigation_cut,
    "diagnosed": _diagnosed,
    "sources_seen": _sources_seen,
    "lists_changed": _lists_changed,
    "probes_counted": _probes_counted,
    "rechecked": _rechecked,
    "question_asked": _question_asked,
    "question_answered": _question_answered,
}
