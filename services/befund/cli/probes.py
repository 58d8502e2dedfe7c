"""`recheck` and `affected`: a diagnosis against its sources as they are now, with no model."""

import uuid
from dataclasses import asdict
from pathlib import Path

from befund.cli import lazy
from befund.cli.files import STDIN, refuse_to_overwrite, replacing
from befund.cli.going_on import stored_case
from befund.cli.hidden import hidden_case
from befund.cli.options import Flags
from befund.cli.output import result, say_json, warn
from befund.cli.printing import outcome
from befund.cli.printing.captures import reach_json
from befund.cli.records import RecordList, affected_records
from befund.cli.settings import bindings, kept
from befund.cli.settings.setup import Setup
from befund.enums import name_of
from befund.errors import BefundError
from befund.report import words
from befund.report.probes import recheck_view
from befund.report.view import case_view
from befund.text import printable
from befund.v1 import controller_pb2 as api
from befund.v1.events_pb2 import ProbeKind, Recheck

_EXIT_STATUS = {"gone": 0, "unknown": 1, "present": 6}


async def recheck(flags: Flags, name: str, pseudonyms: bool) -> int:
    stored = await stored_case(flags, name)
    bindings.require_complete(stored.setup.preferences)
    async with stored.connected(flags, set_up_first=True) as (controller, setup):
        request = api.RecheckCaseRequest(
            case_id=stored.case.case_id, request_id=uuid.uuid4().hex, revisions=setup.revisions
        )
        case = (await controller.RecheckCase(request)).case
        warnings = [*_stale_logs(setup), *other_revisions(stored.case, setup)]
        case = await hidden_case(controller, case, is_copy=True) if pseudonyms else case
    found = recheck_view(recheck_of(case, request.request_id), case)
    if flags.json:
        say_json({"case_id": case.case_id, **asdict(found), "warnings": warnings})
    else:
        lazy.terminal.print_recheck(case_view(case), found, lazy.terminal.console())
    for warning in warnings:
        warn(warning)
    return _EXIT_STATUS[found.state]


def recheck_of(case: api.Case, request_id: str) -> Recheck:
    return next(each for each in case.rechecks if each.request_id == request_id)


def _stale_logs(setup: Setup) -> list[str]:
    return [
        f"'{name}' is the log as it was once piped in, so it has no new lines. Give --log again."
        for name in kept.saved_logs(setup)
    ]


def other_revisions(case: api.Case, setup: Setup) -> list[str]:
    """A fix in the checkout says nothing about the release that was investigated."""
    configured = {name for name, each in setup.preferences.sources.items() if "rev" in each.given}
    return [
        printable(
            f"'{each.name}' was diagnosed at {each.revision[:10]}, and rechecked as it is now. "
            "To recheck a release, give --rev."
        )
        for each in case.settings.sources
        if each.revision and each.name not in (*setup.revisions, *configured)
    ]


async def affected(flags: Flags, name: str, path: Path, probe: int, force: bool) -> int:
    if path == STDIN:
        raise BefundError("INVALID_ARGUMENT", "the list goes into a file; name one with -o")
    if not force:
        refuse_to_overwrite(path, "list")
    stored = await stored_case(flags, name)
    bindings.require_complete(stored.setup.preferences)
    async with stored.connected(flags, set_up_first=True) as (controller, setup):
        with replacing(path) as file:
            listed = RecordList(file)
            read = await affected_records(controller, stored.case.case_id, probe, listed.add)
            listed.close(read.left_out)
        warnings = _stale_logs(setup)
    label, scope = printable(read.probe.label.text), read.coverage.scope
    value = {
        "case_id": stored.case.case_id,
        "file": str(path),
        "kind": name_of(ProbeKind, read.probe.kind),
        "label": label,
        "records": read.records,
        "complete": not read.left_out,
        **reach_json(read.coverage),
        "warnings": warnings,
    }
    text = f"Wrote {path}: {words.count(read.records, 'record')}{scope and f' ({scope})'}."
    result(flags.json, value, text)
    for warning in [*warnings, *filter(None, [read.left_out])]:
        warn(warning)
    return outcome.PARTIAL if read.left_out else 0
