"""From what a recheck found to its state. In doubt, a fault is never gone."""

import re
from collections.abc import Iterator, Sequence

from befund.captures import line_count
from befund.controller.case.state import State
from befund.controller.probes.anchors import Anchors
from befund.controller.probes.changes import (
    has_changed_as_named,
    has_only_a_new_layout,
    untouched_columns,
)
from befund.controller.probes.counting import open_gaps
from befund.controller.probes.places import section_of
from befund.gaps import gap_text
from befund.preflight import completeness
from befund.v1 import capture_pb2 as cap
from befund.v1 import events_pb2 as ev
from befund.v1 import tool_gateway_pb2 as tools

Sign = tuple[ev.RecheckState.ValueType, str]
# With what was cited of it.
_Place = tuple[ev.RecheckedPlace, cap.Section]
_PRESENT, _GONE, _UNKNOWN = (
    ev.RECHECK_STATE_PRESENT,
    ev.RECHECK_STATE_GONE,
    ev.RECHECK_STATE_UNSPECIFIED,
)
_CHANGED = "The faulty lines have changed; whether the change is right, befund cannot tell."
_READS_THE_CLOCK = re.compile(r"(?i)\bnow\b|\bcur(?:rent_)?(?:date|time)")
# A symptom that has outlived the fix has to stay away for this long.
QUIET_HOURS = 12


def rule(state: State, recheck: ev.Recheck, before: Sequence[ev.Recheck]) -> Sign:
    """`before` are the earlier rechecks of the same diagnosis."""
    assert state.diagnosis is not None
    if state.diagnosis.verdict in (ev.VERDICT_WORKS_AS_DESIGNED, ev.VERDICT_INCONCLUSIVE):
        return _UNKNOWN, "The diagnosis names no fault to look for."
    places = _faulty_places(state, recheck)
    faults = [*_fault_probes(recheck), *_judged(state, recheck, places)]
    recheck.faults_gone = bool(faults) and all(found == _GONE for found, _ in faults)
    # A recheck that could not tell changes nothing.
    told = [each for each in before if each.faults_gone or each.state == _PRESENT]
    just_mended = recheck.faults_gone and not (told and told[-1].faults_gone)
    signs = [*faults, *_symptoms(recheck, just_mended=just_mended)]
    lately = (x for x in before if recheck.time_ms - x.time_ms < QUIET_HOURS * 3_600_000)
    if any(each.faults_gone and each.state == _PRESENT for each in lately):
        reason = f"Records were affected after the fix, and seen less than {QUIET_HOURS} hours ago"
        signs.append((_UNKNOWN, f"{reason}. Recheck again later."))
    if any(
        each.dropped and open_gaps(each.gaps) and each.probe.kind == ev.PROBE_KIND_FAULT
        for each in state.probes or ()
    ):
        signs.append(
            (_UNKNOWN, "The probe for the defect could not be run, so others may have it.")
        )
    if not faults:
        signs.append((_UNKNOWN, "The diagnosis has no faulty place or probe to look at again."))
    elif half := _unwatched_half(state, recheck, places):
        signs.append(
            (_UNKNOWN, f"The diagnosis has no place or probe for the fault in the {half}.")
        )
    found = next(each for each in (_PRESENT, _UNKNOWN, _GONE) if each in dict(signs))
    return found, " ".join(dict.fromkeys(reason for each, reason in signs if each == found))


def _unread(gaps: Sequence[cap.Gap]) -> Sign:
    return _UNKNOWN, f"Not all could be read: {'; '.join(map(gap_text, gaps)) or 'unknown why'}."


def _fault_probes(recheck: ev.Recheck) -> Iterator[Sign]:
    for count in recheck.counts:
        if count.probe.kind != ev.PROBE_KIND_FAULT:
            continue
        if count.records:
            yield _PRESENT, "The probe for the defect still finds it."
        else:
            yield (
                _unread(gaps)
                if (gaps := open_gaps(count.gaps))
                else (_GONE, "The defect's probe is empty.")
            )


def _symptoms(recheck: ev.Recheck, *, just_mended: bool) -> Iterator[Sign]:
    for count in recheck.counts:
        if count.probe.kind != ev.PROBE_KIND_AFFECTED:
            continue
        if count.new_records and just_mended:
            reason = "The fault is mended, but records were affected since the last look"
            yield _UNKNOWN, f"{reason}, perhaps before the fix. Recheck again later."
        elif count.new_records:
            yield _PRESENT, "More records are affected than at the last look."
        elif open_gaps(count.gaps) or not count.HasField("new_records"):
            yield _unread(count.gaps)


def _probe_pages(state: State, recheck: ev.Recheck) -> list[cap.Capture]:
    """What the fault probes selected at the diagnosis."""
    counts = (each for each in recheck.counts if each.probe.kind == ev.PROBE_KIND_FAULT)
    return [state.evidence[each.evidence_id].capture for each in counts]


def _faulty_places(state: State, recheck: ev.Recheck) -> list[_Place]:
    assert state.diagnosis is not None
    faulty = [(each, section_of(state, each.citation)) for each in recheck.places if each.faulty]
    faulty = [pair for pair in faulty if pair[1].kind != cap.SECTION_KIND_LOG]
    # Where rows are at fault, the code that reads them stays as it is, and the other way round.
    other = {ev.VERDICT_DATA: cap.SECTION_KIND_FILE, ev.VERDICT_CODE: cap.SECTION_KIND_ROWS}
    fitting = [pair for pair in faulty if pair[1].kind != other.get(state.diagnosis.verdict)]
    is_probed = state.diagnosis.verdict == ev.VERDICT_DATA and _probe_pages(state, recheck)
    return fitting or ([] if is_probed else faulty)


def _judged(state: State, recheck: ev.Recheck, places: Sequence[_Place]) -> Iterator[Sign]:
    assert state.diagnosis is not None
    pages = _probe_pages(state, recheck)
    for place, then in places:
        if not any(_speaks_for(state, page, place, then) for page in pages):
            yield _place(state.diagnosis, place, then)
        elif place.presence == tools.PRESENCE_CHANGED and (
            left := untouched_columns(state.diagnosis, then, place.now)
        ):
            yield _GONE, f"The fix names {', '.join(left)}, but a faulty row is the same there."


def _speaks_for(
    state: State, page: cap.Capture, place: ev.RecheckedPlace, then: cap.Section
) -> bool:
    """A probe knows what the defect is; a cited row or line only shows one that had it."""
    assert state.diagnosis is not None
    span, source = place.citation.span, page.origin.source
    if place.citation.kind == ev.CITATION_KIND_ABSENT:
        return False
    if source != state.evidence[span.evidence_id].capture.origin.source:
        return False
    selects_it = Anchors(state, [place.citation], source).any_in
    # A joined row bears the name of whichever table came first.
    selected = [each for each in page.sections if each.name == then.name or selects_it(each)]
    if not selected:
        return False
    # Lines can move out of a probe's reach, and rows can grow too old for it.
    if not then.columns:
        return not place.presence and any(map(selects_it, selected))
    if place.presence == tools.PRESENCE_THERE and _READS_THE_CLOCK.search(page.call.arguments):
        return False
    # Of rows that are cited together, such as duplicates, a fix may leave some as they are.
    together = (
        each
        for each in state.diagnosis.locations
        if each.span.evidence_id == span.evidence_id and span.positions[0] in each.span.positions
    )
    is_whole = completeness(page) == cap.COMPLETENESS_COMPLETE_FOR_EXACT_QUERY
    return not (is_whole and all(map(Anchors(state, together, source).surely_not_in, selected)))


def _unwatched_half(state: State, recheck: ev.Recheck, places: Sequence[_Place]) -> str:
    """Mended rows say nothing about the code that spoilt them, and the other way round."""
    assert state.diagnosis is not None
    cited = [state.evidence[place.citation.span.evidence_id].capture for place, _ in places]
    are_rows = {_gives_rows(each) for each in (*cited, *_probe_pages(state, recheck))}
    verdict = state.diagnosis.verdict
    # Settings count as code, and may stand in rows.
    if verdict == ev.VERDICT_CODE and not places and False not in are_rows:
        return "code"
    if verdict == ev.VERDICT_CODE_AND_DATA and False not in are_rows:
        return "code"
    claims = (each for claim in state.diagnosis.chain for each in claim.citations)
    cites_rows = any(_gives_rows(state.evidence[x.span.evidence_id].capture) for x in claims)
    return "data" * (verdict == ev.VERDICT_CODE_AND_DATA and cites_rows and True not in are_rows)


def _gives_rows(capture: cap.Capture) -> bool:
    is_rows = capture.coverage.kind == cap.COVERAGE_KIND_COMPLETE_FILTERED_ROWS
    return any(each.columns for each in capture.sections) or (is_rows and not line_count(capture))


def _place(diagnosis: ev.Diagnosis, place: ev.RecheckedPlace, then: cap.Section) -> Sign:
    if not place.presence:
        return _unread(place.gaps)
    if place.citation.kind == ev.CITATION_KIND_ABSENT:
        if place.presence == tools.PRESENCE_THERE:
            return _PRESENT, "What was missing is still missing."
        return _GONE, "What was missing is there now; whether it is right, befund cannot tell."
    if place.presence == tools.PRESENCE_THERE:
        return _PRESENT, f"The faulty {'row is' if then.columns else 'lines are'} still there."
    if not then.columns:
        if has_only_a_new_layout(then, place.now):
            return _UNKNOWN, "The faulty lines have changed only in their layout or comments."
        return _GONE, _CHANGED
    if place.presence == tools.PRESENCE_REMOVED:
        return _GONE, "The faulty row is no longer there as it was cited."
    if has_changed_as_named(diagnosis, then, place.now):
        return _GONE, "The faulty row has changed; whether it is right now, befund cannot tell."
    return _UNKNOWN, "The faulty row has changed, but in no column that the diagnosis names."
