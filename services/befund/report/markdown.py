"""A case, a recheck or a follow-up as Markdown to paste into an issue."""

import re
from collections.abc import Iterable, Iterator, Sequence

from befund.outputs import REPORT_MARK
from befund.report import words
from befund.report.claims import Claim, Diagnosis, FollowUp, Hypothesis
from befund.report.evidence import Citation, Quote
from befund.report.probes import Probe, Recheck
from befund.report.sources import Source
from befund.report.steps import NextStep
from befund.report.view import CaseView

_QUOTED_LINES = 30
# What a forge would turn into a mention, a link, a reference or an emoji, escaped or not;
# and a pseudonym, which an agent copies as it stands.
_ACTIVE = re.compile(r"@\w|://|www\.|#\d|GH-\d|:\w+:|<\w+#", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>&~|$#]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_BLOCK = re.compile(r"^(\d+(?=[.)])|(?=[-+=]))")


def markdown(case: CaseView, steps: Sequence[NextStep] = ()) -> str:
    return _document([REPORT_MARK, *_case(case, steps)], _footer(case))


def recheck_markdown(case: CaseView, recheck: Recheck) -> str:
    return _document([f"## {recheck.headline}: {_text(case.title)}", *_recheck(case, recheck)], [])


def follow_up_markdown(case: CaseView) -> str:
    """The answer to the latest question, or the case if it has none or a revised diagnosis."""
    if not case.follow_ups or case.follow_ups[-1].state != "answered":
        return markdown(case)
    return _document([*_follow_up(case.follow_ups[-1]), *_caveats(case.caveats)], _footer(case))


def _document(blocks: list[str], footer: list[str]) -> str:
    if any(words.OWN in block for block in blocks):
        footer = [f"{words.OWN} {words.OWN_NUMBER}", *footer]
    return "\n\n".join(filter(None, [*blocks, "---" * bool(footer), *footer])) + "\n"


def _case(case: CaseView, steps: Sequence[NextStep]) -> Iterator[str]:
    yield f"## {case.headline}: {_text(case.title)}"
    yield from _caveats(case.caveats)
    if case.diagnosis:
        yield from _cause(case.diagnosis)
        yield from map(_probe, case.probes)
        if recheck := case.latest_recheck:
            yield f"**Recheck:** {recheck.headline} ({words.minute(recheck.time)})."
        yield from _reasoning(case.diagnosis)
    elif case.hypotheses:
        yield "### Known so far"
        yield from map(_hypothesis, case.hypotheses)
    for request in case.open_tests:
        yield f"### A test is needed for {_text(request.hypothesis)}"
        yield _fenced(request.instructions.split("\n"))
    if steps and case.status != "done":
        yield "### To go on"
        yield _list(_text(s.text) + (s.command and f": {_code(s.command)}") for s in steps)
    if case.diagnosis or case.unchecked:
        yield "### Not checked"
        yield _list(map(_text, case.unchecked)) or words.NOTHING_UNCHECKED
    yield from _later(case)


def _later(case: CaseView) -> Iterator[str]:
    for follow_up in case.follow_ups:
        yield f"### Follow-up {_text(follow_up.id)}"
        yield from _follow_up(follow_up)
    for diagnosis in case.earlier_diagnoses:
        yield f"### An earlier diagnosis, since replaced: {diagnosis.headline}"
        yield from (*_caveats(diagnosis.caveats), *_cause(diagnosis), *_claims(diagnosis.chain))
    for recheck in case.rechecks:
        yield f"### {recheck.title}: {recheck.headline}"
        is_last = recheck is case.rechecks[-1]
        yield from _recheck(case, recheck) if is_last else [_text(recheck.digest)]


def _footer(case: CaseView) -> list[str]:
    bill = f"befund case {_code(case.case_id)} with {_code(case.model)}: {case.bill}."
    recorded = f" {words.RECORDED}" * case.is_recorded
    return [case.checked, _sources(case.source_states), bill + recorded]


def _caveats(caveats: Iterable[str]) -> list[str]:
    return [f"> {_text(caveat)}" for caveat in caveats]


def _sources(sources: Iterable[Source]) -> str:
    states = "; ".join(f"{_code(each.name)}: {_text(each.summary)}" for each in sources)
    return states and f"**Sources** {states}"


def _cause(diagnosis: Diagnosis) -> Iterator[str]:
    yield _text(diagnosis.marked_cause)
    if diagnosis.places:
        yield "**Where:** " + ", ".join(map(_code, diagnosis.places))
    if diagnosis.fix:
        yield f"**Suggested fix:** {_text(diagnosis.marked_fix)}"


def _probe(probe: Probe) -> str:
    evidence = f" ({_text(probe.evidence)})" if probe.evidence else ""
    return f"**{probe.title}:** {_text(probe.summary)}. Query: {_code(probe.call)}{evidence}"


def _reasoning(diagnosis: Diagnosis) -> Iterator[str]:
    if diagnosis.chain:
        yield "### How it happens"
    yield from _claims(diagnosis.chain)
    if diagnosis.ruled_out:
        yield "### Ruled out"
    for rival in diagnosis.ruled_out:
        yield _item("- ", _text(f"{rival.hypothesis} {rival.mechanism}".lstrip()), *_claim(rival))


def _hypothesis(hypothesis: Hypothesis) -> str:
    findings = (
        f"{'Against' if each.counter else 'Found'}: {_text(each.marked)} "
        + " ".join(_code(f"{c.evidence} {c.place}".strip()) for c in each.citations)
        for each in hypothesis.findings
    )
    head = f"**{_text(hypothesis.id)}** ({hypothesis.rating}) {_text(hypothesis.mechanism)}"
    return _item("- ", head, _text(hypothesis.reason), _list(findings))


def _follow_up(follow_up: FollowUp) -> Iterator[str]:
    yield f"**Asked:** {_text(follow_up.question)}"
    yield f"**Answer:** {follow_up.outcome}"
    yield from _claims(follow_up.answer)


def _recheck(case: CaseView, recheck: Recheck) -> Iterator[str]:
    yield _text(recheck.reason)
    said = case.said(recheck)
    for place in recheck.places:
        name = f"**{'Fault' if place.faulty else 'Cited'}** {_code(place.then.place)}"
        sides = (f"{side.title()}:\n{_quote(quote)}" for side, quote in place.change(said))
        yield _item("- ", f"{name}: {_text(place.summary)}", *sides)
    for count in recheck.probes:
        probe = count.now
        new = (f"New:\n{_quote(each)}" for each in count.examples(said))
        summary = f"**{probe.title}** {_text(f'{probe.marked}: {count.summary}')}"
        yield _item("- ", f"{summary}. Query: {_code(probe.call)}", *new)
    yield _sources(recheck.sources)


def _claims(claims: Iterable[Claim]) -> list[str]:
    return [_item(f"{number}. ", *_claim(claim)) for number, claim in enumerate(claims, 1)]


def _claim(claim: Claim) -> Iterator[str]:
    yield _text(claim.marked)
    for citation in claim.citations:
        yield from _citation(citation, claim.text)


def _citation(citation: Citation, claim: str) -> Iterator[str]:
    evidence, quotes = _text(citation.evidence), citation.shown(claim)
    if not quotes:
        yield f"{_code(citation.place)} ({evidence}{', complete' * (citation.kind == 'absent')})"
    for quote in quotes:
        caption = f"{_code(citation.caption(quote))} ({evidence}) {_text(quote.note)}"
        yield f"{caption.rstrip()}\n{_quote(quote)}"
    if citation.gaps:
        yield f"{evidence} is partial: {_text('; '.join(gap.text for gap in citation.gaps))}"


def _quote(quote: Quote) -> str:
    lines = quote.lines
    texts = [e.text if e.cells else f"{e.number:>4}  {e.text}" for e in lines[:_QUOTED_LINES]]
    if more := len(lines) - len(texts):
        texts.append(f"... {words.count(more, 'more line')}")
    return _fenced(texts)


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _item(marker: str, *blocks: str) -> str:
    first, *rest = "\n\n".join(filter(None, blocks)).split("\n")
    return "\n".join([marker + first, *(line and " " * len(marker) + line for line in rest)])


def _text(text: str) -> str:
    """On one line, and read as the very characters it holds."""
    pieces = [
        _code(word) if _ACTIVE.search(word) else _MARKUP.sub(r"\\\g<0>", word)
        for word in text.split()
    ]
    return _STARTS_BLOCK.sub(r"\1\\", " ".join(pieces))


def _backticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks = _backticks(text, 1)
    padding = " " if "`" in text or not text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _fenced(lines: list[str]) -> str:
    fence = _backticks("\n".join(lines), 3)
    return "\n".join([f"{fence}text", *lines, fence])
