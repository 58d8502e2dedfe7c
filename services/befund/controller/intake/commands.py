"""What people do to a case: open it, resume it, answer it, question it, cancel it."""

import uuid

from befund.controller.case.bill import usd
from befund.controller.case.fold import apply, fold
from befund.controller.case.policy import RULES
from befund.controller.case.state import State
from befund.controller.intake.marking import changed_lists
from befund.controller.intake.opening import clean, open_case, read_attachments, read_report
from befund.controller.intake.recheck import finished_diagnosis
from befund.controller.intake.settings import chosen_settings, require_room
from befund.controller.loop.effects import call_model, gather_leads, publish
from befund.controller.loop.journal import Writer, imported_length, load_state
from befund.controller.loop.next_action import next_action
from befund.controller.peers import Peers
from befund.controller.profiles import profile_of, require_same_profile, resolve_profile
from befund.controller.prompt.brought import words_as_capture
from befund.controller.prompt.templates import shipped_templates
from befund.errors import BefundError
from befund.hashing import digest
from befund.v1 import controller_pb2 as api
from befund.v1 import events_pb2 as ev
from befund.v1.evidence_store_pb2 import CreateJournalRequest
from befund.v1.llm_gateway_pb2 import CompleteRequest
from befund.v1.tool_gateway_pb2 import ListToolsRequest

_REOPENED = ev.Event(status_changed=ev.StatusChanged(status=ev.STATUS_OPEN))
_FINAL = (ev.STATUS_DONE, ev.STATUS_CANCELLED)


async def _first_events(peers: Peers, case: api.NewCase, *, sending: bool) -> list[ev.Event]:
    profile = resolve_profile(case.policy)
    report = await read_report(case)
    attachments = await read_attachments(case.attachments, case.attached_files)
    settings, _ = await chosen_settings(
        peers, profile, ev.Settings(), case.settings, sending=sending
    )
    tools = (await peers.tools.ListTools(ListToolsRequest())).tools
    if unknown := profile.policy.tool_costs.keys() - {tool.name for tool in tools}:
        raise BefundError("INVALID_CONFIG", f"tool_costs: there is no tool {min(unknown)!r}")
    opened = open_case(report, attachments, profile.text, list(tools))
    texts = (text for each in opened.attachments for text in (each.name, each.text))
    opened.personal.extend(await peers.personal_in(opened.report, *texts))
    opened.lists_hash = await peers.lists_hash()
    events = [
        ev.Event(case_opened=opened),
        ev.Event(settings_changed=settings),
    ]
    require_room(fold(events))
    return events


async def create(peers: Peers, request: api.CreateCaseRequest) -> tuple[str, State]:
    case_id = digest([request.request_id or uuid.uuid4().hex])[:12]
    events = await _first_events(peers, request.case, sending=True)
    await peers.store.CreateJournal(CreateJournalRequest(case_id=case_id, events=events))
    return case_id, fold(events)


async def preview(peers: Peers, case: api.NewCase) -> api.PreviewCaseResponse:
    state = fold(await _first_events(peers, case, sending=False))
    action: object = [each async for each in gather_leads(peers, "preview", state)][-1]
    while isinstance(action, list):
        for event in action:
            apply(state, event)
        action = next_action(state)
    call = state.call or ev.CallReserved()
    sent = "\n".join(part.text for part in state.request.parts)
    return api.PreviewCaseResponse(
        request=state.request,
        worst_tokens=call.reserved_tokens,
        worst_usd=call.reserved_usd,
        settings=state.settings,
        warnings=state.lead_warnings,
        pseudonyms=state.pseudonym_table().count(sent),
    )


async def resume(peers: Peers, request: api.RunCaseRequest) -> None:
    """Stores new settings, and reopens the case if it can go on.

    It takes the lease only if there is something to store, so a refused or repeated request does
    not stop a run that is under way.
    """
    state = await load_state(peers, request.case_id)
    status, given, before = state.status.status, request.settings, state.settings
    if request.policy:
        require_same_profile(state, request.policy)
    waits_for_test = status == ev.STATUS_WAITING and not state.status.for_reply
    if status == ev.STATUS_CUT_SHORT:
        if state.cut == ev.LIMIT_ITERATIONS or not (given.max_cost_usd or given.max_tokens):
            return
    elif status in _FINAL or (waits_for_test and given == ev.Settings()):
        return

    rules, events = state.rules, await _going_on(peers, request.case_id, state, given)
    raised = state.settings.max_tokens > before.max_tokens
    if state.cut == ev.LIMIT_COST:
        raised = usd(state.settings.max_cost_usd) > usd(before.max_cost_usd)
    stopped = status in (ev.STATUS_BLOCKED, ev.STATUS_PAUSED) or state.status.for_reply
    if stopped or (status == ev.STATUS_CUT_SHORT and raised):
        events.append(_REOPENED)
        apply(state, _REOPENED)
    if state.settings != before and not state.diagnosis:
        require_room(state)
    if events:
        writer = await Writer.take_over(peers, request.case_id)
        if (writer.state.status.status, writer.state.rules) == (status, rules):
            writer.record(events)
            await writer.save()


async def _going_on(peers: Peers, case_id: str, state: State, given: ev.Settings) -> list[ev.Event]:
    """What has to be stored before a case goes on. It is applied to `state`."""
    # A package must not choose models, caps or sources on this machine.
    imported = state.settings_sequence <= await imported_length(peers, case_id)
    stored = ev.Settings() if imported else state.settings
    settings, seen = await chosen_settings(peers, profile_of(state), stored, given, sending=True)
    events = [] if state.rules == RULES else await _todays_rules(peers, case_id, state)
    if imported or settings != state.settings:
        events.append(ev.Event(settings_changed=settings))
    known = state.fingerprints | {(name, each.fingerprint) for name, each in state.sources.items()}
    if not known.issuperset((name, each.fingerprint) for name, each in seen.states.items()):
        events.append(ev.Event(sources_seen=seen))
    if changed := await changed_lists(peers, case_id, state):
        events.append(ev.Event(lists_changed=changed))
    for event in events:
        apply(state, event)
    return events


async def _todays_rules(peers: Peers, case_id: str, state: State) -> list[ev.Event]:
    """A call under way is closed first. It is paid for, but no rules are left to judge it by."""
    events = []
    if state.call_under_way:
        *_, last = [each async for each in call_model(peers, case_id, state)]
        events = last if isinstance(last, list) else []
    tools = (await peers.tools.ListTools(ListToolsRequest())).tools
    policy = profile_of(state).text
    rules = ev.RulesChanged(policy=policy, templates=shipped_templates(), tools=tools)
    return [*events, ev.Event(rules_changed=rules)]


async def ask(peers: Peers, request: api.AskCaseRequest) -> State:
    if not request.question.strip():
        raise BefundError("INVALID_ARGUMENT", "the question is empty")
    state = await load_state(peers, request.case_id)
    if request.request_id and request.request_id in state.request_ids:
        return state
    finished_diagnosis(state)
    attachments = await read_attachments([], request.attached_files)
    question, *texts = clean(
        request.question,
        *(each.text for each in attachments),
        names=["", *(each.name for each in attachments)],
    )
    length, events = state.length, await _going_on(peers, request.case_id, state, request.settings)

    asked = ev.QuestionAsked(
        request_id=request.request_id,
        id=f"Q{len(state.follow_ups) + 1}",
        text=question,
        balance=state.policy.account_size,
    )
    said = [("attachment", a.name, text) for a, text in zip(attachments, texts, strict=True)]
    captures = [
        words_as_capture(state, *each, await peers.personal_in(*each[1:]))
        for each in (*said, ("question", "a person asks", question))
    ]
    brought = [
        ev.Evidence(id=state.evidence_id(at), hypothesis=asked.id, capture=capture)
        for at, capture in enumerate(captures)
    ]
    asking = [ev.Event(question_asked=asked), *publish(state, brought), _REOPENED]
    for event in asking:
        apply(state, event)
    require_room(state)
    writer = await Writer.take_over(peers, request.case_id, unless_longer_than=length)
    writer.record([*events, *asking])
    await writer.save()
    return writer.state


async def reply(peers: Peers, request: api.ReplyRequest) -> State:
    state = await load_state(peers, request.case_id)
    pending = state.call.call_id if state.call and state.status.for_reply else ""
    made = [f"C{number}" for number in range(1, state.bill.calls + 1)]
    if request.call_id != pending and request.call_id in made:
        return state
    if not pending or request.call_id not in ("", pending):
        waits = f"waits for the reply to {pending}" if pending else "is not waiting for a reply"
        raise BefundError("WRONG_STATUS", f"this case {waits}")
    if not request.reply.strip():
        raise BefundError("INVALID_ARGUMENT", "the reply is empty")
    await peers.llm.Complete(
        CompleteRequest(
            case_id=request.case_id,
            request_id=pending,
            request=state.request,
            given_reply=request.reply,
        )
    )
    writer = await Writer.take_over(peers, request.case_id, unless_longer_than=state.length)
    writer.record([_REOPENED])
    await writer.save()
    return writer.state


async def answer_test(peers: Peers, request: api.AnswerTestRequest) -> State:
    if not request.unavailable and not request.result.strip():
        message = "the answer is empty; give the test's result, or say that it cannot be run"
        raise BefundError("INVALID_ARGUMENT", message)
    (words,) = clean(request.result or "This test cannot be run.")
    # Look before taking the lease, which would stop a run for nothing.
    state = await load_state(peers, request.case_id)
    if request.request_id and request.request_id in state.request_ids:
        return state
    _asker(state, request.hypothesis)
    personal = await peers.personal_in(words)

    writer = await Writer.take_over(peers, request.case_id)
    state = writer.state
    asker = state.hypotheses[_asker(state, request.hypothesis)]
    capture = words_as_capture(
        state, "test.result", "a person's answer to:", words, personal, asker.test
    )
    evidence = ev.Evidence(id=state.evidence_id(), hypothesis=asker.id, capture=capture)
    answered = ev.TestAnswered(hypothesis=asker.id, request_id=request.request_id)
    writer.record([ev.Event(test_answered=answered), *publish(state, [evidence])])
    if state.status.status == ev.STATUS_WAITING and not state.status.for_reply:
        writer.record([_REOPENED])
    await writer.save()
    return state


def _asker(state: State, hypothesis: str) -> str:
    waiting = [each.id for each in state.with_status(ev.HYPOTHESIS_STATUS_WAITING)]
    if not waiting or state.status.status in _FINAL:
        raise BefundError("WRONG_STATUS", "this case is not waiting for a test")
    if state.cut == ev.LIMIT_ITERATIONS:
        message = "this case has used all its iterations; attach the result to a new case"
        raise BefundError("WRONG_STATUS", message)
    if hypothesis and hypothesis not in waiting:
        raise BefundError("WRONG_STATUS", f"tests are open only for {', '.join(waiting)}")
    return hypothesis or waiting[0]


async def cancel(peers: Peers, case_id: str) -> State:
    writer = await Writer.take_over(peers, case_id)
    status = writer.state.status.status
    if status == ev.STATUS_DONE:
        raise BefundError("WRONG_STATUS", "this case is done, so there is nothing to cancel")
    if status != ev.STATUS_CANCELLED:
        writer.record([ev.Event(status_changed=ev.StatusChanged(status=ev.STATUS_CANCELLED))])
        await writer.save()
    return writer.state
