"""The stable start of a request: instructions, the report, the interpretation."""

from collections.abc import Iterable, Mapping
from itertools import accumulate

from befund.controller.case.state import State
from befund.controller.prompt.templates import render
from befund.controller.prompt.window import size_of
from befund.text import printable_lines
from befund.v1 import exchange_pb2 as ex

# A longer report shows its start and its end, and is stored whole as evidence.
REPORT_BYTES = 8_000
_TAIL_BYTES = 2_500


def instructions_part(state: State, names: Iterable[str], own: Mapping[str, object]) -> ex.Part:
    offered = state.offered_tools()
    values = {
        "signatures": [tool.signature for tool in state.opened.tools if tool.name in offered],
        "several_sources": _has_several_of_a_kind(state),
        "recall": True,
        "probing": bool(state.probing_tools()),
        "short": False,
        "max_lookups": state.policy.max_lookups_per_step,
        **own,
    }
    text = "\n".join(render(state.opened.templates, name, **values) for name in names)
    return ex.Part(role=ex.ROLE_SYSTEM, stability=ex.STABILITY_SHARED, text=text)


def case_parts(state: State, *, described: bool = False) -> list[ex.Part]:
    head, tail = _report_lines(state)
    sources = [
        {
            "name": source.name,
            "kind": source.kind_name,
            "description": source.description if described else "",
            "notes": [line for line in printable_lines(source.notes) if line],
        }
        for source in state.settings.sources
    ]
    several = _has_several_of_a_kind(state)
    return [
        _part(
            state,
            "case",
            report=head,
            tail=tail,
            sources=sources,
            several_sources=several,
            warnings=state.lead_warnings,
        )
    ]


def interpretation_parts(state: State) -> list[ex.Part]:
    rivals = [{"id": each.id, "mechanism": each.mechanism} for each in state.rivals]
    values = {"interpretation": state.interpretation, "hypotheses": rivals}
    return [_part(state, "interpretation", **values)] if rivals else []


def _part(state: State, template: str, **values: object) -> ex.Part:
    text = render(state.opened.templates, template, **values)
    return ex.Part(role=ex.ROLE_USER, stability=ex.STABILITY_CASE, text=text)


def _has_several_of_a_kind(state: State) -> bool:
    sources = state.settings.sources
    return len({source.kind_name for source in sources}) < len(sources)


def _report_lines(state: State) -> tuple[list[str], list[str]]:
    report = state.opened.report
    if len(report.encode()) <= REPORT_BYTES:
        return [line for line in report.split("\n") if line.strip()], []
    head = _within(report[:REPORT_BYTES].split("\n"), REPORT_BYTES - _TAIL_BYTES)
    tail = _within(report[-_TAIL_BYTES:].split("\n")[::-1], _TAIL_BYTES)[::-1]
    cut = state.ledger.table.cut
    start = [line for line in report[: cut(report, REPORT_BYTES // 4)].split("\n") if line.strip()]
    return (
        start if len(start) > len(head) else head,
        tail or [report[cut(report, len(report) - _TAIL_BYTES // 4) :]],
    )


def _within(lines: list[str], most: int) -> list[str]:
    sizes = accumulate(map(size_of, lines))
    return [line for line, size in zip(lines, sizes, strict=True) if size <= most and line.strip()]
