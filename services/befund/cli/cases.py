"""Commands on stored cases. None of them calls a model or opens a source."""

import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING

from befund.cli import lazy
from befund.cli.connection import find_case, get_case, list_cases, services
from befund.cli.files import STDIN, explained, refuse_to_overwrite, replacing
from befund.cli.hidden import hidden_case, marked, request_says_too_much
from befund.cli.options import Flags
from befund.cli.output import note, result
from befund.cli.printing import outcome
from befund.cli.settings import bindings
from befund.cli.settings.setup import resolve
from befund.enums import name_of
from befund.errors import BefundError
from befund.outputs import REPORT_SUFFIXES
from befund.report import words
from befund.report.history import History
from befund.report.markdown import markdown
from befund.report.steps import next_steps
from befund.report.view import case_view
from befund.text import printable
from befund.v1 import controller_pb2 as api
from befund.v1.events_pb2 import Status

if TYPE_CHECKING:
    from befund.v1.controller_pb2_grpc import ControllerServiceAsyncStub as Controller

_CHUNK_BYTES = 1 << 20
# The store's limit. It would read a whole upload before refusing it.
_MAX_PACKAGE_BYTES = 512 << 20


@asynccontextmanager
async def _opened(
    flags: Flags, name: str, *, with_lists: bool = False
) -> AsyncIterator[tuple["Controller", str]]:
    """`with_lists` of what is personal or hidden: all that would hold if the case went on."""
    if with_lists:
        stored = await lazy.going_on.stored_case(flags, name)
        lists = stored.setup.preferences.model_copy(update={"sources": {}})
        setup, name = replace(stored.setup, preferences=lists), stored.case.case_id
    else:
        setup = resolve(flags, project=False)
    async with services(setup, create_store=False) as stubs:
        yield stubs.controller, (await find_case(stubs.controller, name)).case_id


async def list_all(flags: Flags, limit: int | None) -> int:
    async with services(resolve(flags, project=False), create_store=False) as stubs:
        heads = await list_cases(stubs.controller, limit=limit)
    cases, lines = [], []
    for head in heads:
        status, title = name_of(Status, head.status), printable(head.title)
        created = datetime.fromtimestamp(head.created_ms / 1000).astimezone()
        when = created.isoformat(timespec="seconds")
        cases.append({"case_id": head.case_id, "status": status, "created": when, "title": title})
        lines.append(f"{head.case_id}  {created:%Y-%m-%d %H:%M}  {words.spaced(status):9}  {title}")
    result(flags.json, {"cases": cases}, "\n".join(lines) or "No cases yet. Try `befund demo`.")
    return 0


async def completions(flags: Flags, start: str) -> list[tuple[str, str]]:
    try:
        async with services(resolve(flags, project=False), create_store=False) as stubs:
            heads = await list_cases(stubs.controller, start, limit=50)
    except BefundError:
        return []
    # Ids alone: a title is anybody's text, and some shells evaluate what they are offered.
    return [("last", "the newest case"), *((head.case_id, "") for head in heads)]


async def show(flags: Flags, name: str, pseudonyms: bool) -> int:
    async with _opened(flags, name, with_lists=pseudonyms) as (controller, case_id):
        case = await get_case(controller, case_id)
        view = case_view(await hidden_case(controller, case, is_copy=True) if pseudonyms else case)
    outcome.present(
        view, flags, pending=api.PendingCall() if pseudonyms else case.pending, part="all"
    )
    return 0


async def request(flags: Flags, name: str, only_new: bool) -> int:
    async with _opened(flags, name, with_lists=True) as (controller, case_id):
        case = await get_case(controller, case_id)
        if await request_says_too_much(controller, case):
            command = outcome.command(flags, "resume", case_id)
            problem = f"the request holds values that are personal by now; {command} renews it"
            raise BefundError("WRONG_STATUS", problem)
    if not case.HasField("pending"):
        problem = (
            f"this case is not waiting for a reply; try {outcome.command(flags, 'resume', case_id)}"
        )
        raise BefundError("WRONG_STATUS", problem)
    text = case.pending.text if only_new else case.pending.whole_text
    if flags.json:
        result(True, {"case_id": case_id, "call_id": case.pending.call_id, "text": text}, "")
    else:
        outcome.present_request(case, text, flags)
    return 0


async def cancel(flags: Flags, name: str) -> int:
    async with _opened(flags, name) as (controller, case_id):
        case = (await controller.CancelCase(api.CancelCaseRequest(case_id=case_id))).case
    _report_on(case, flags, f"Cancelled {case_id}. Its evidence is kept.")
    return 0


async def delete(flags: Flags, name: str) -> int:
    async with _opened(flags, name) as (controller, case_id):
        await controller.DeleteCase(api.DeleteCaseRequest(case_id=case_id))
    bindings.forget(resolve(flags, project=False), case_id)
    result(flags.json, {"case_id": case_id, "deleted": True}, f"Deleted {case_id}.")
    return 0


async def verify(flags: Flags, name: str) -> int:
    async with _opened(flags, name) as (controller, case_id):
        checked = await controller.VerifyCase(api.VerifyCaseRequest(case_id=case_id))
    counts = {field.name: getattr(checked, field.name) for field in checked.DESCRIPTOR.fields}
    listed = ", ".join(f"{number:,} {name}" for name, number in counts.items())
    value = {"case_id": case_id, "intact": True, **counts}
    result(flags.json, value, f"Case {case_id} is intact: {listed}.")
    return 0


async def replay(flags: Flags, name: str) -> int:
    async with _opened(flags, name) as (controller, case_id):
        replayed = await controller.ReplayCase(api.ReplayCaseRequest(case_id=case_id))
    same = f"{replayed.entries:,} entries and {words.count(replayed.calls, 'model call')}"
    identical: bool | None
    if replayed.difference:
        identical, text = False, f"differs after {same}: {replayed.difference}"
    elif replayed.recorded_rules == replayed.current_rules:
        identical, text = True, f"replays the same: {same}."
    else:
        rules = f"rules version {replayed.recorded_rules} (now {replayed.current_rules})"
        checked = "it was verified against its record, and not run again"
        identical, text = None, f"was recorded under {rules}, so {checked}."
    value = {
        "case_id": case_id,
        "identical": identical,
        "entries": replayed.entries,
        "calls": replayed.calls,
        "difference": replayed.difference or None,
        "recorded_rules": replayed.recorded_rules,
        "current_rules": replayed.current_rules,
    }
    result(flags.json, value, f"Case {case_id} {text}")
    return 1 if replayed.difference else 0


async def _page(controller: "Controller", case: api.Case, pseudonyms: bool) -> str:
    history, items = History(), controller.ReadCase(api.ReadCaseRequest(case_id=case.case_id))
    if pseudonyms:
        case = await marked(controller, case, is_copy=True)
        case, record = lazy.hiding.with_pseudonyms(case, [item async for item in items])
        for item in record:
            history.add(item)
    else:
        async for item in items:
            history.add(item)
    return lazy.page.page(case_view(case), history)


async def report(flags: Flags, name: str, path: Path | None, force: bool, pseudonyms: bool) -> int:
    path = None if path == STDIN else path
    suffix = path.suffix.lower() if path else ".md"
    if suffix not in REPORT_SUFFIXES:
        raise BefundError("INVALID_ARGUMENT", f"{path} must end in .html or .md")
    if path and not force:
        refuse_to_overwrite(path, "report")
    async with _opened(flags, name, with_lists=pseudonyms) as (controller, case_id):
        case = await get_case(controller, case_id)
        if suffix.startswith(".htm"):
            text = await _page(controller, case, pseudonyms)
        else:
            view = case_view(
                await hidden_case(controller, case, is_copy=True) if pseudonyms else case
            )
            text = markdown(view, next_steps(view, in_report=True))
    if path:
        with replacing(path) as file:
            file.write(text.encode())
        result(flags.json, {"case_id": case_id, "file": str(path)}, f"Wrote {path}.")
    elif flags.json:
        result(True, {"case_id": case_id, "markdown": text}, "")
    else:
        sys.stdout.buffer.write(text.encode())
    return 0


async def export(flags: Flags, name: str, path: Path, force: bool) -> int:
    if path == STDIN:
        raise BefundError("INVALID_ARGUMENT", "a package goes into a file; name one with -o")
    if not force:
        refuse_to_overwrite(path, "package")
    size = 0
    async with _opened(flags, name) as (controller, case_id):
        with replacing(path) as file:
            async for part in controller.ExportCase(api.ExportCaseRequest(case_id=case_id)):
                size += file.write(part.chunk)
    value = {"case_id": case_id, "file": str(path), "bytes": size}
    result(flags.json, value, f"Wrote {path} ({words.count(size, 'byte')}).")
    return 0


async def import_package(flags: Flags, path: Path) -> int:
    def chunks(file: IO[bytes]) -> Iterator[api.ImportCaseRequest]:
        while chunk := file.read(_CHUNK_BYTES):
            yield api.ImportCaseRequest(chunk=chunk)

    setup = resolve(flags, project=False)
    with explained(f"read {path}"):
        file = path.open("rb")
    with file:
        if os.fstat(file.fileno()).st_size > _MAX_PACKAGE_BYTES:
            raise BefundError("TOO_LARGE", f"{path} is over the limit of 512 MiB for a package")
        if not (setup.preferences.controller or os.path.lexists(setup.store)) and file.seekable():
            # A trial in a stand-in, so that a bad package does not leave an empty store behind.
            async with services(setup, create_store=False) as stubs:
                await stubs.controller.ImportCase(chunks(file))
            file.seek(0)
        async with services(setup) as stubs:
            case = (await stubs.controller.ImportCase(chunks(file))).case
    _report_on(case, flags, f"Imported {case.case_id}: {printable(case.title)}")
    note(f"To read it: {outcome.command(flags, 'show', case.case_id)}")
    return 0


def _report_on(case: api.Case, flags: Flags, text: str) -> None:
    result(flags.json, outcome.case_json(case_view(case), flags, pending=case.pending), text)
