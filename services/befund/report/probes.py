"""befund's own counts, and its rechecks of a diagnosis, as plain, printable data."""

from dataclasses import dataclass, replace
from itertools import groupby

from befund.enums import name_of
from befund.report import words
from befund.report.evidence import Citation, Cited, Gap, Quote, call_text, gaps_of, quote_of
from befund.report.marks import OwnNumber, marked, own_numbers, prose
from befund.report.sources import Source, sources_then
from befund.text import printable
from befund.v1 import events_pb2 as ev
from befund.v1.controller_pb2 import Case
from befund.v1.tool_gateway_pb2 import Presence

_STATES = {
    "present": "The fault is still there",
    "gone": "The fault is no longer found",
    "unknown": "Unknown whether the fault is gone",
}
_PRESENCES = {"there": "still there", "changed": "changed", "removed": "removed"}
_ABSENCES = {"there": "still absent", "changed": "no longer absent"}


@dataclass(frozen=True)
class Bucket:
    start: str
    records: int


@dataclass(frozen=True)
class Probe:
    # fault: records that have the defect. affected: records that show the symptom.
    kind: str
    label: str
    own_numbers: list[OwnNumber]
    tool: str
    arguments: str
    # Why it does not count. Then there are no `records`.
    dropped: str | None
    evidence: str | None
    records: int | None
    # With gaps, there may be more.
    at_least: bool
    gaps: list[Gap]
    first: str | None
    last: str | None
    # Where the times of rows are from. A row may have been spoilt long after it was made.
    time_column: str | None
    bucket_seconds: int
    buckets: list[Bucket]

    @property
    def call(self) -> str:
        return call_text(self.tool, self.arguments)

    @property
    def marked(self) -> str:
        return marked(self.label, self.own_numbers)

    @property
    def title(self) -> str:
        return "Dropped" if self.dropped else "Faulty" if self.kind == "fault" else "Affected"

    @property
    def amount(self) -> str:
        return f"{'at least ' * self.at_least}{self.records or 0:,}"

    @property
    def since(self) -> str:
        found, by = " found" * self.at_least, f" by {self.time_column}" if self.time_column else ""
        return f"the first{found} on {words.day(self.first)}{by}" if self.first else ""

    @property
    def summary(self) -> str:
        if self.dropped:
            return f'"{self.marked}" was not counted, since {self.dropped}'
        # The label is a plural, and may start with a number.
        leads = self.records != 1 and not self.label[:1].isdigit()
        counted = f"{self.amount} {self.marked}" if leads else f"{self.marked}: {self.amount}"
        gaps = "; ".join(gap.text for gap in self.gaps)
        return counted + (self.since and f", {self.since}") + (gaps and f" ({gaps})")


@dataclass(frozen=True)
class Recount:
    # At the diagnosis. A case keeps this only for its latest diagnosis.
    then: Probe | None
    now: Probe
    # Since the diagnosis or the recheck before; not set if an earlier count was cut.
    new_records: int | None
    new_examples: list[Quote]

    @property
    def summary(self) -> str:
        then = f"{self.then.amount} then, " if self.then else ""
        new = "how many are new is unknown"
        if self.new_records is not None:
            new = f"{'at least ' * self.now.at_least}{self.new_records:,} new since the last look"
        gaps = "; ".join(gap.text for gap in self.now.gaps)
        return f"{then}{self.now.amount} now, {new}" + (gaps and f" ({gaps})")

    def examples(self, said: str) -> list[Quote]:
        """One quote for each table or log, with the columns that `said` or the label needs."""
        runs = [list(run) for _, run in groupby(self.new_examples, lambda e: (e.name, e.columns))]
        joined = (replace(run[0], lines=[e for each in run for e in each.lines]) for run in runs)
        return [each.narrowed(f"{said} {self.now.label}") for each in joined]


@dataclass(frozen=True)
class Place:
    then: Citation
    # The diagnosis puts the fault here.
    faulty: bool
    # there, changed, removed or unknown. An absence is there for as long as it holds.
    presence: str
    now: Quote | None
    gaps: list[Gap]

    @property
    def summary(self) -> str:
        is_absence = self.then.kind == "absent"
        if found := (_ABSENCES if is_absence else _PRESENCES).get(self.presence):
            moved = self.now and self.now.where not in ("", self.then.where)
            return f"{found}, now at {self.now.where}" if self.now and moved else found
        return "; ".join(["unknown", *(gap.text for gap in self.gaps)])

    def change(self, said: str) -> list[tuple[str, Quote]]:
        """Then and now, if they differ. Rows keep the columns that changed or that `said` needs."""
        if self.presence not in ("changed", "removed"):
            return []
        sides = [("then", each) for each in self.then.shown(None)]
        sides += [("now", self.now.dedented())] if self.now else []
        cells = [
            dict(zip(quote.columns, line.cells, strict=False))
            for _, quote in sides
            for line in quote.lines[:1]
        ]
        then, now = (cells[0], cells[-1]) if cells else ({}, {})
        changed = [column for column, cell in then.items() if now.get(column, cell) != cell]
        return [(side, quote.narrowed(" ".join([said, *changed]))) for side, quote in sides]


@dataclass(frozen=True)
class Recheck:
    time: str
    # present, gone or unknown
    state: str
    reason: str
    # The `call_id` of the diagnosis, and whether that is still the case's.
    diagnosis: str
    of_latest_diagnosis: bool
    places: list[Place]
    probes: list[Recount]
    sources: list[Source]

    @property
    def headline(self) -> str:
        return _STATES[self.state]

    @property
    def title(self) -> str:
        which = "" if self.of_latest_diagnosis else " of an earlier diagnosis"
        return f"Recheck{which} on {words.minute(self.time)}"

    @property
    def digest(self) -> str:
        """For one that a later recheck follows: a nightly job makes many."""
        counts = (f"{each.now.marked}: {each.summary}." for each in self.probes)
        return " ".join([self.reason, *counts])


def probe_of(count: ev.ProbeCount) -> Probe:
    probe, label = count.probe, count.probe.label
    return Probe(
        kind=name_of(ev.ProbeKind, probe.kind),
        label=prose(label.text),
        own_numbers=own_numbers(label.text, label.own_numbers),
        tool=printable(probe.call.tool),
        arguments=printable(probe.call.arguments),
        dropped=printable(count.dropped) or None,
        evidence=printable(count.evidence_id) or None,
        records=None if count.dropped else count.records,
        at_least=bool(count.gaps) and not count.dropped,
        gaps=gaps_of(count.gaps),
        first=words.timestamp(count.first_ms) if count.HasField("first_ms") else None,
        last=words.timestamp(count.last_ms) if count.HasField("last_ms") else None,
        time_column=printable(count.time_column) or None,
        bucket_seconds=count.bucket_ms // 1000,
        buckets=[
            Bucket(words.timestamp(count.first_bucket_ms + at * count.bucket_ms), records)
            for at, records in enumerate(count.buckets)
        ],
    )


def recheck_view(recheck: ev.Recheck, case: Case) -> Recheck:
    cited, is_latest = Cited(case), recheck.diagnosis_call_id == case.diagnosis.call_id
    first = {each.evidence_id: probe_of(each) for each in case.probes if is_latest}
    return Recheck(
        time=words.timestamp(recheck.time_ms),
        state=name_of(ev.RecheckState, recheck.state) or "unknown",
        reason=prose(recheck.reason),
        diagnosis=printable(recheck.diagnosis_call_id),
        of_latest_diagnosis=is_latest,
        places=[
            Place(
                then=cited.citation(each.citation),
                faulty=each.faulty,
                presence=name_of(Presence, each.presence) or "unknown",
                now=quote_of(each.now) if each.now.lines else None,
                gaps=gaps_of(each.gaps),
            )
            for each in recheck.places
        ],
        probes=[
            Recount(
                then=first.get(each.evidence_id),
                now=probe_of(each),
                new_records=each.new_records if each.HasField("new_records") else None,
                new_examples=[quote_of(section) for section in each.new_examples],
            )
            for each in recheck.counts
        ],
        sources=sources_then(case, recheck.sources),
    )
