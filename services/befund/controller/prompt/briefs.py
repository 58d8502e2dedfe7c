"""What a sitting starts with: briefs, and the evidence that goes with them."""

from collections.abc import Iterable
from itertools import accumulate, chain, zip_longest

from befund.controller.case.state import Hypothesis, State
from befund.controller.prompt.kept import evidence_of
from befund.controller.prompt.templates import render
from befund.controller.prompt.window import Window, size_of
from befund.enums import name_of
from befund.v1 import events_pb2 as ev

# The shortened view of a brief keeps this many of the latest findings, and as many against.
_OWN_FINDINGS = 20
_RIVAL_FINDINGS = 3
_FINDING_FRAME_BYTES = 30
# For the leads and attachments together. What does not fit can be recalled.
LEADS_BYTES = 26_000


def selected_question(brief: Hypothesis) -> tuple[str, str]:
    """The question to advance, and where it comes from."""
    if brief.next_question and brief.next_question not in brief.solved_questions:
        return brief.next_question, "last brief"
    if brief.open_questions:
        return brief.open_questions[0], "first unsolved question"
    return brief.mechanism, "mechanism"


def show_briefs(
    state: State,
    window: Window,
    *,
    whole: bool = False,
    all_alike: bool = False,
    always_ask: bool = False,
) -> None:
    """The briefs in hand, and a glance at the others."""
    views, share = [], window.room // 3
    for brief in sorted(state.rivals, key=lambda h: h.id not in state.current.hypotheses):
        own = brief.id in state.current.hypotheses
        most = _OWN_FINDINGS if own or all_alike else _RIVAL_FINDINGS
        findings = list(brief.findings.values())
        if not (own and whole):
            findings = _within(_latest(findings, most), share)
        share -= _size(findings)
        view = _view(brief, findings, ids=own, standing=_standing(brief))
        if own:
            view |= {"open": brief.open_questions}
            view |= {"solved": brief.solved_questions[-_OWN_FINDINGS:] if whole else []}
            question, source = selected_question(brief)
            if source == "last brief" or always_ask:
                view |= {"question": question, "question_source": source}
        if own or brief.confidence is not None:
            views.append(view)
    window.add_text(render(state.opened.templates, "briefs", briefs=views))


def brief_bytes(state: State) -> int:
    briefs = (state.hypotheses[name] for name in state.current.hypotheses)
    return sum(_size(brief.findings.values()) for brief in briefs)


def show_background(state: State, window: Window) -> None:
    """For a step: the freshest capture, schemas, and the leads for a hypothesis that is new."""
    unrated = any(state.hypotheses[name].confidence is None for name in state.current.hypotheses)
    keep = window.room // 3  # for the steps to come
    for name in list(state.evidence)[-1:]:
        if not window.has(name):
            window.add(name, clip=True)
    with window.keeping(keep):
        for name in [*state.schemas[-2:], *(leads_to_show(state) if unrated else [])]:
            if not window.has(name):
                window.add(name)


def show_leads(state: State, window: Window) -> None:
    with window.keeping(max(window.room // 3, window.room - LEADS_BYTES)):
        for name in leads_to_show(state):
            if not window.has_all(name):
                window.add(name, clip=True)


def leads_to_show(state: State) -> list[str]:
    """The whole report is there to be recalled; attachments get what room the leads leave."""
    tools = {name: state.evidence[name].capture.call.tool for name in state.leads or []}
    return sorted(
        (n for n in tools if tools[n] != "report"), key=lambda n: tools[n] == "attachment"
    )


def show_new_notes(state: State, window: Window) -> None:
    """The hypotheses and findings of the latest answer."""
    views = [
        _view(h, [h.findings[name] for name in findings], ids=False)
        | {"mechanism": h.mechanism, "test": h.test, "hidden": 0}
        for owner, findings in state.unlisted.items()
        for h in [state.hypotheses[owner]]
    ]
    window.add_text(render(state.opened.templates, "briefs", briefs=views))


def show_findings(state: State, window: Window) -> list[ev.Span]:
    """The findings with no confidence or standing. Gives the lines that they cite."""
    newest_first = [[(h.id, f) for f in reversed(h.findings.values())] for h in state.rivals]
    ranked = [each for each in chain(*zip_longest(*newest_first)) if each]
    listed = ranked[: len(_within([f for _, f in reversed(ranked)], window.room // 2))]
    kept = {(owner, finding.id) for owner, finding in listed}
    views = [
        _view(h, [f for f in h.findings.values() if (h.id, f.id) in kept], ids=False)
        | {"mechanism": h.mechanism, "test": h.test}
        for h in state.rivals
    ]
    window.add_text(render(state.opened.templates, "briefs", briefs=views))
    return [citation.span for _, finding in listed for citation in finding.citations]


def _latest(findings: list[ev.Finding], most: int) -> list[ev.Finding]:
    sides = ([f.id for f in findings if f.counter == side][-most:] for side in (False, True))
    kept = set(chain(*sides))
    return [finding for finding in findings if finding.id in kept]


def _size(findings: Iterable[ev.Finding]) -> int:
    return sum(size_of(finding.claim) + _FINDING_FRAME_BYTES for finding in findings)


def _within(findings: list[ev.Finding], room: int) -> list[ev.Finding]:
    """The last ones that fit."""
    count = sum(size <= room for size in accumulate(_size([f]) for f in reversed(findings)))
    return findings[len(findings) - count :]


def _standing(brief: Hypothesis) -> str:
    status = name_of(ev.HypothesisStatus, brief.status)
    return "" if brief.confidence is None else f"{status}, {brief.confidence}%"


def _view(
    brief: Hypothesis, findings: list[ev.Finding], *, ids: bool, standing: str = ""
) -> dict[str, object]:
    listed = [
        {
            "id": finding.id if ids else "",
            "counter": finding.counter,
            "claim": finding.claim,
            "evidence": evidence_of(finding.citations),
        }
        for finding in findings
    ]
    return {
        "id": brief.id,
        "standing": standing,
        "findings": listed,
        "hidden": len(brief.findings) - len(findings),
        **dict.fromkeys(["mechanism", "question", "question_source", "test", "open", "solved"], ""),
    }
