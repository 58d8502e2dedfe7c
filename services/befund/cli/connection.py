"""Reaching the services: in this process, or at the addresses given."""

import os
import re
import shlex
import tempfile
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from befund.cli.options import Flags
from befund.cli.settings.preferences import is_path
from befund.cli.settings.repositories import at_revisions
from befund.cli.settings.setup import Setup
from befund.errors import BefundError
from befund.launch.local import Stubs, local_services
from befund.launch.services import CONTROLLER, TOOL_GATEWAY, Service
from befund.redaction.secrets import redact
from befund.rpc.client import connect
from befund.v1.controller_pb2 import Case, GetCaseRequest, ListCasesRequest
from befund.v1.evidence_store_pb2 import JournalHead
from befund.v1.tool_gateway_pb2 import ListSourcesRequest

if TYPE_CHECKING:
    from befund.v1.controller_pb2_grpc import ControllerServiceAsyncStub as Controller

Item = TypeVar("Item")
_VARIABLE = re.compile(r"(?:\$\{?|%|(?i:env:))?([A-Z][A-Z0-9_]+)[}%]?")


@asynccontextmanager
async def services(setup: Setup, *, create_store: bool = True) -> AsyncIterator[Stubs]:
    """Without `create_store`, a store that does not exist yet is stood in for by an empty one."""
    given = setup.preferences
    async with AsyncExitStack() as stack:
        store = setup.store
        if not create_store and not os.path.lexists(store):
            store = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="befund-")))
        tools = {
            "sources": {name: each.given for name, each in given.sources.items()},
            "cache_dir": given.cache_dir,
            **given.hiding,
        }
        stubs = await stack.enter_async_context(
            local_services(store={"directory": store}, tools=tools, llm=dict(given.llm_gateway))
        )

        async def at(address: str, service: Service) -> Any:
            ca_file = Path(given.ca_file) if given.ca_file else None
            channel = connect(address, token=os.environ.get("BEFUND_TOKEN"), ca_file=ca_file)
            return service.stub(await stack.enter_async_context(channel))

        if address := given.controller:
            stubs = replace(stubs, controller=await at(address, CONTROLLER))
        if address := given.tool_gateway or given.controller:
            stubs = replace(stubs, tools=await at(address, TOOL_GATEWAY))
        try:
            yield stubs
        except BefundError as error:
            raise with_location(error, setup) from None


async def revised(setup: Setup, flags: Flags, stubs: Stubs, case: Case | None = None) -> Setup:
    """With --rev filed under the names of the sources, which a shared gateway alone may know."""
    if not flags.rev:
        return setup
    if case and not setup.source_names:
        return at_revisions(setup, flags.rev, case.settings.sources)
    listed = await stubs.tools.ListSources(ListSourcesRequest(sources=setup.source_names))
    return at_revisions(setup, flags.rev, listed.sources)


def with_location(error: BefundError, setup: Setup) -> BefundError:
    """The tool gateway tells no caller where a source is, but here the user gave it."""
    source = setup.preferences.sources.get(error.subject.get("source", ""))
    is_local = error.reason == "SOURCE_UNREADABLE" and not setup.preferences.controller
    if is_local and source and source.location and is_path(source.location):
        place = f"({redact(source.location)}){_variable_hint(Path(source.location))}"
        return BefundError(error.reason, f"{error.message} {place}")
    return error


def _variable_hint(path: Path) -> str:
    found = _VARIABLE.fullmatch(redact(path.name))
    if not found or os.path.lexists(path):
        return ""
    return f"; if you mean the environment variable, write env:{found[1]}"


async def list_cases(
    controller: "Controller", prefix: str = "", limit: int | None = None
) -> list[JournalHead]:
    """Newest first."""
    heads: list[JournalHead] = []
    request = ListCasesRequest(id_prefix=prefix, page_size=min(limit or 200, 200))
    while True:
        page = await controller.ListCases(request)
        heads += page.cases
        if not page.next_page_token or (limit and len(heads) >= limit):
            return heads[:limit]
        request.page_token = page.next_page_token


def closable(stream: AsyncIterable[Item]) -> aclosing[AsyncGenerator[Item, None]]:
    """For a call's stream that may be left before its end."""
    return aclosing(cast(AsyncGenerator[Item, None], stream))


async def get_case(controller: "Controller", case_id: str) -> Case:
    return (await controller.GetCase(GetCaseRequest(case_id=case_id))).case


async def find_case(controller: "Controller", name: str) -> JournalHead:
    """`name` is an id, the start of just one id, or `last`."""
    prefix = name.strip().lower()
    if prefix == "last":
        heads = await list_cases(controller, limit=1)
    else:
        heads = await list_cases(controller, prefix) if prefix and prefix.isascii() else []
        heads = [head for head in heads if head.case_id == prefix] or heads
    if not heads:
        hint = "`befund list` shows them all"
        if "." in name or "/" in name:
            hint = f"if it is a package, first run `befund import {shlex.quote(name)}`"
        raise BefundError("NOT_FOUND", f"there is no case '{name}'; {hint}")
    if len(heads) > 1:
        some = ", ".join(head.case_id for head in heads[:5])
        raise BefundError("INVALID_ARGUMENT", f"'{name}' fits {len(heads)} cases, such as {some}")
    return heads[0]
