"""Running a diagnosis's probes, and counting their records."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from functools import partial
from hashlib import blake2b

from befund.captures import line_text
from befund.controller.case.state import State
from befund.controller.case.summary import citations_of
from befund.controller.peers import Peers
from befund.controller.probes.anchors import Anchors
from befund.errors import BefundError
from befund.gaps import gap_text
from befund.v1 import capture_pb2 as cap
from befund.v1 import events_pb2 as ev
from befund.v1 import tool_gateway_pb2 as tools

# Past either limit, a count is "at least".
MOST_RECORDS = 50_000
MOST_SECONDS = 30
KEY_BYTES = 8
_EXAMPLES = 5
_EXAMPLE_CHARS = 2_000
_MOST_BUCKETS = 48
_MINUTE_MS, _DAY_MS = 60_000, 86_400_000
_BUCKET_MS = (
    *(_MINUTE_MS * minutes for minutes in (1, 10, 60, 360)),
    *(_DAY_MS * days for days in (1, 7, 30, 365, 365_000)),
)


async def selected(
    peers: Peers, request: tools.SelectRequest
) -> AsyncIterator[cap.Section | cap.Coverage]:
    """Records, and last the coverage, in which a failure is a gap."""
    problem = "the selection ended early"
    try:
        async for item in peers.tools.Select(request):
            if item.HasField("coverage"):
                yield item.coverage
                return
            if item.HasField("records"):
                yield item.records
            problem = item.failure or problem
    except BefundError as error:
        problem = error.message
    yield cap.Coverage(gaps=[cap.Gap(kind=cap.GAP_KIND_UNREADABLE, detail=problem)])


class _Keys:
    """Short keys, which tell equal records apart by their order."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def of(self, line: cap.Line) -> bytes:
        self._seen[line.key] += 1
        return blake2b(
            f"{self._seen[line.key]} {line.key}".encode(), digest_size=KEY_BYTES
        ).digest()


class Count:
    """Of one probe. `known` are the keys of earlier counts."""

    def __init__(
        self,
        probe: ev.Probe,
        request_id: str,
        source: str,
        revisions: Mapping[str, str],
        known: Collection[bytes] = (),
    ) -> None:
        self.result, self._known = ev.ProbeCount(probe=probe), known
        self._request = partial(
            tools.SelectRequest,
            request_id=request_id,
            sources=[source],
            call=probe.call,
            revisions=revisions,
            most_records=MOST_RECORDS,
            most_seconds=MOST_SECONDS,
        )
        self._keys = _Keys()
        self._new: list[bytes] = []
        # The source's keys of the first new records, by their short ones.
        self._first_new: dict[bytes, str] = {}
        self._times: list[int] = []

    async def run(self, peers: Peers, anchors: Anchors | None = None) -> bool:
        """Whether it has met one of the anchors."""
        anchored = False
        async for item in selected(peers, self._request(unmarked=True)):
            if isinstance(item, cap.Coverage):
                self.result.gaps.extend(item.gaps)
            else:
                anchored = anchored or bool(anchors and anchors.any_in(item))
                self._add(item)
        self.result.keys = b"".join(self._new)
        self._chart()
        return anchored

    async def add_examples(self, peers: Peers) -> None:
        """They are read again, as only a record whose personal values are marked may be kept."""
        if not self._first_new:
            return
        keys = _Keys()
        async for item in selected(peers, self._request(keys=self._first_new.values())):
            if isinstance(item, cap.Section):
                lines = (line for line in item.lines if keys.of(line) in self._first_new)
                self.result.new_examples.extend(_example(item, line) for line in lines)

    def _add(self, records: cap.Section) -> None:
        self.result.records += len(records.lines)
        self.result.time_column = records.time_column
        if records.kind == cap.SECTION_KIND_LOG:
            self.result.probe.kind = ev.PROBE_KIND_AFFECTED  # no fix takes lines out of a log
        for line in records.lines:
            if (key := self._keys.of(line)) not in self._known:
                self._new.append(key)
                if len(self._new) <= _EXAMPLES:
                    self._first_new[key] = line.key
            if line.HasField("time_ms"):
                self._times.append(line.time_ms)

    def _chart(self) -> None:
        if not self._times:
            return
        result, first, last = self.result, min(self._times), max(self._times)
        size = next(each for each in _BUCKET_MS if (last - first) // each < _MOST_BUCKETS)
        counts = Counter(time // size for time in self._times)
        result.first_ms, result.last_ms = first, last
        result.first_bucket_ms, result.bucket_ms = first // size * size, size
        result.buckets.extend(counts[at] for at in range(first // size, last // size + 1))


def _example(records: cap.Section, line: cap.Line) -> cap.Section:
    """Too long a value is left out whole: a part of it might be a part of a personal one."""

    def short(text: str) -> str:
        return text if len(text) <= _EXAMPLE_CHARS else "…"

    shown = cap.Line(number=line.number, text=short(line.text), cells=map(short, line.cells))
    text = line_text(shown)
    return cap.Section(
        kind=records.kind,
        name=records.name,
        columns=records.columns,
        lines=[shown],
        personal=[each for each in records.personal if each.value in text],
    )


def _dropped(probe: ev.Probe, gaps: Sequence[cap.Gap]) -> ev.ProbeCount:
    reason = "it selects no row or line that the diagnosis cites"
    if gaps := open_gaps(gaps):
        reason = f"it could not be run in full ({gap_text(gaps[0])})"
    return ev.ProbeCount(probe=probe, dropped=reason, gaps=gaps)


def open_gaps(gaps: Sequence[cap.Gap]) -> list[cap.Gap]:
    """What a diagnosis cites is in plain sight, so removed secrets hide none of it."""
    return [gap for gap in gaps if gap.kind != cap.GAP_KIND_REDACTED]


async def count_probes(
    peers: Peers, case_id: str, state: State
) -> tuple[list[ev.Evidence], ev.ProbesCounted]:
    """The first page of each kept probe is evidence."""
    assert state.diagnosis is not None
    request_id, cited = f"{case_id}/probes", citations_of(state.diagnosis)

    async def run(probe: ev.Probe) -> tuple[ev.ProbeCount, cap.Capture]:
        capture = await peers.look_up(state, request_id, probe.call)
        source = capture.origin.source
        count = Count(probe, request_id, source, state.revisions)
        if capture.failure:
            count.result.gaps.add(kind=cap.GAP_KIND_UNREADABLE, detail=capture.failure)
        if capture.failure or not await count.run(peers, Anchors(state, cited, source)):
            return _dropped(probe, count.result.gaps), capture
        return count.result, capture

    results = await asyncio.gather(*map(run, state.diagnosis.probes))
    evidence: list[ev.Evidence] = []
    for count, capture in results:
        if not count.dropped:
            count.evidence_id = state.evidence_id(len(evidence))
            evidence.append(ev.Evidence(id=count.evidence_id, capture=capture))
    return evidence, ev.ProbesCounted(counts=[count for count, _ in results])
