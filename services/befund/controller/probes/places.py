"""Looking again at the lines, rows and absences that a diagnosis cites."""

import json
from collections.abc import Iterator, Mapping

from befund.captures import excerpt, lines_of
from befund.controller.case.state import State
from befund.controller.case.summary import citations_of
from befund.controller.checks.absences import holds
from befund.controller.checks.rows import cells_of
from befund.controller.peers import Peers
from befund.controller.probes.changes import is_a_remark, named_columns
from befund.errors import BefundError
from befund.preflight import completeness
from befund.v1 import capture_pb2 as cap
from befund.v1 import events_pb2 as ev
from befund.v1 import tool_gateway_pb2 as tools

# Lines this close are one passage; a read leaves out blank ones.
_NEAR_LINES = 3


def places_of(state: State) -> list[ev.RecheckedPlace]:
    """One for each passage, row and absence, so that mending one of several shows as that."""
    assert state.diagnosis is not None
    places: dict[bytes, ev.RecheckedPlace] = {}
    for citation in citations_of(state.diagnosis):
        capture = state.evidence[citation.span.evidence_id].capture
        for piece in _pieces(citation, capture) if capture.origin.source else ():
            place = ev.RecheckedPlace(citation=piece, faulty=citation in state.diagnosis.locations)
            # History and summaries cannot be looked at again, which matters only for the fault.
            if place.faulty or section_of(state, piece).kind != cap.SECTION_KIND_TEXT:
                places.setdefault(piece.SerializeToString(), place)
    return list(places.values())


def _pieces(citation: ev.Citation, capture: cap.Capture) -> Iterator[ev.Citation]:
    if citation.kind == ev.CITATION_KIND_ABSENT:
        yield citation
        return
    lines = list(lines_of(capture))
    runs: list[list[int]] = []
    for position in citation.span.positions:
        section, line = lines[position]
        before, last = lines[runs[-1][-1]] if runs else (None, line)
        goes_on = before and before.name == section.name and not line.cells
        # Two hits of a search are two places, however near.
        are_hits = capture.call.tool == "source.search" and not (line.context or last.context)
        goes_on = goes_on and runs[-1][-1] == position - 1 and not are_hits
        if goes_on and 0 < line.number - last.number <= _NEAR_LINES:
            runs[-1].append(position)
        else:
            runs.append([position])
    for run in runs:
        span = ev.Span(evidence_id=citation.span.evidence_id, positions=run)
        yield ev.Citation(kind=citation.kind, span=span)


def section_of(state: State, citation: ev.Citation) -> cap.Section:
    sections = excerpt(state.evidence[citation.span.evidence_id].capture, citation.span.positions)
    return next((each for each in sections if each.lines), cap.Section())


async def look_again(
    peers: Peers,
    state: State,
    request_id: str,
    revisions: Mapping[str, str],
    place: ev.RecheckedPlace,
) -> None:
    capture = state.evidence[place.citation.span.evidence_id].capture
    source = capture.origin.source

    async def run_again() -> cap.Capture:
        asked = tools.CallToolRequest(
            request_id=request_id, sources=[source], call=capture.call, revisions=revisions
        )
        return (await peers.tools.CallTool(asked)).capture

    async def find(cited: cap.Section) -> tools.FindAgainResponse:
        asked = tools.FindAgainRequest(
            request_id=request_id, source=source, cited=cited, revisions=revisions
        )
        return await peers.tools.FindAgain(asked)

    try:
        if place.citation.kind == ev.CITATION_KIND_ABSENT:
            _judge_absence(place, await run_again())
            return
        cited = section_of(state, place.citation)
        found = await find(cited)
        if found.presence == tools.PRESENCE_REMOVED and cited.columns and place.faulty:
            # Without its key, a row seems removed whichever of its cells has changed.
            fewer = await find(_named_cells(state, cited))
            if fewer.presence == tools.PRESENCE_THERE:
                found = tools.FindAgainResponse(presence=tools.PRESENCE_CHANGED, now=fewer.now)
        if not found.presence and "" in cited.origins:
            _judge_group(place, cited, await run_again())
        else:
            place.MergeFrom(
                ev.RecheckedPlace(presence=found.presence, now=found.now, gaps=found.gaps)
            )
    except BefundError as error:
        place.gaps.add(kind=cap.GAP_KIND_UNREADABLE, detail=error.message)


def _named_cells(state: State, row: cap.Section) -> cap.Section:
    """Cut down to its ids, and the columns that the diagnosis names, if it names any."""
    assert state.diagnosis is not None
    cells = cells_of(row, row.lines[0])
    named = named_columns(state.diagnosis, (column.name for column in cells))
    kept = [x for x in cells if x.name in named or x.name.lower().endswith("id") or not named]
    return cap.Section(
        kind=row.kind,
        name=row.name,
        columns=[".".join(filter(None, [each.prefix, each.name])) for each in kept],
        origins=[each.table and f"{each.table}.{each.name}" for each in kept],
        lines=[cap.Line(cells=[cells[each] for each in kept])],
    )


def _judge_absence(place: ev.RecheckedPlace, now: cap.Capture) -> None:
    was_empty, absent = not place.citation.span.positions, place.citation.absent
    found = {
        position: is_a_remark(section, line.text)
        for position, (section, line) in enumerate(lines_of(now))
        if not line.context and (was_empty or (absent and holds(section, line, absent)))
    }
    hits = [position for position, is_remark in found.items() if not is_remark]
    if hits:
        place.presence = tools.PRESENCE_CHANGED
        place.now.CopyFrom(next(each for each in excerpt(now, hits[:3]) if each.lines))
        place.now.personal.extend(now.personal)
    elif found:
        place.gaps.add(kind=cap.GAP_KIND_COMPARISON, detail="it is only in comments or documents")
    elif completeness(now) == cap.COMPLETENESS_COMPLETE_FOR_EXACT_QUERY and (was_empty or absent):
        place.presence = tools.PRESENCE_THERE
    else:
        _note_gaps(place, now)


def _judge_group(place: ev.RecheckedPlace, then: cap.Section, now: cap.Capture) -> None:
    """A group is there for as long as any row is in it, whatever its count."""

    # The first column of a group is part of its key, even if it is computed.
    is_grouped = bool(json.loads(now.call.arguments or "{}").get("group_by"))
    wanted = {
        column: cell
        for at, (column, cell) in enumerate(cells_of(then, then.lines[0]).items())
        if column.table or (is_grouped and not at)
    }
    rows = [cells_of(*each) for each in lines_of(now)]
    same = wanted and any(wanted.items() <= row.items() for row in rows)
    if same:
        place.presence = tools.PRESENCE_THERE
    elif (
        wanted
        and completeness(now) != cap.COMPLETENESS_PARTIAL_OR_UNKNOWN
        and all(wanted.keys() <= row.keys() for row in rows)
    ):
        place.presence = tools.PRESENCE_REMOVED
    else:
        _note_gaps(place, now)


def _note_gaps(place: ev.RecheckedPlace, now: cap.Capture) -> None:
    place.gaps.extend(now.coverage.gaps)
    if now.failure:
        place.gaps.add(kind=cap.GAP_KIND_UNREADABLE, detail=now.failure)
