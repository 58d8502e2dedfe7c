"""What today's lists make personal in a case that was stored under others."""

from collections.abc import Iterator, Mapping

from google.protobuf.message import Message

from befund.controller.case.state import State
from befund.controller.loop.journal import read_entries
from befund.controller.peers import Peers
from befund.v1.capture_pb2 import Capture, Personal, Section
from befund.v1.controller_pb2 import MarkCaseResponse
from befund.v1.events_pb2 import ListsChanged
from befund.v1.evidence_store_pb2 import ReadExchangesRequest
from befund.v1.tool_gateway_pb2 import MarkPersonalRequest

# befund's own words, and what only repeats the rest.
_SKIPPED = ("policy", "templates", "tools", "call_reserved", "personal", "input_hash", "lists_hash")
_BATCH_BYTES = 500_000


async def changed_lists(peers: Peers, case_id: str, state: State) -> ListsChanged | None:
    lists_hash = await peers.lists_hash()
    if lists_hash == state.lists_hash:
        return None
    return ListsChanged(lists_hash=lists_hash, personal=await _unmarked(peers, case_id, state))


async def mark_case(peers: Peers, case_id: str, state: State, if_changed: bool) -> MarkCaseResponse:
    """Even under the same lists, a model's words and a recheck may hold more."""
    if changed := await changed_lists(peers, case_id, state):
        return MarkCaseResponse(personal=changed.personal, lists_changed=True)
    return MarkCaseResponse(personal=[] if if_changed else await _unmarked(peers, case_id, state))


async def _unmarked(peers: Peers, case_id: str, state: State) -> list[Personal]:
    pieces = [x async for entry in read_entries(peers, case_id) for x in _pieces(entry.event)]
    exchanges = peers.store.ReadExchanges(ReadExchangesRequest(case_id=case_id))
    pieces += [each.exchange.reply.raw async for each in exchanges]
    restore, requests, size = state.ledger.table.restore, [MarkPersonalRequest()], 0
    for piece in pieces:
        piece = restore(piece) if isinstance(piece, str) else piece
        more = len(piece) if isinstance(piece, str) else piece.ByteSize()
        if (size := size + more) > _BATCH_BYTES:
            requests.append(MarkPersonalRequest())
            size = more
        if isinstance(piece, str):
            requests[-1].texts.append(piece)
        else:
            requests[-1].stored.append(piece)
    found: dict[tuple[str, str], Personal] = {}
    for request in requests:
        marked = await peers.tools.MarkPersonal(request)
        found |= {(each.kind, each.value): each for each in marked.personal}
    known = {(each.kind, each.value) for each in state.personal}
    return [each for key, each in found.items() if key not in known]


def _pieces(value: object) -> Iterator[str | Capture]:
    """All results and texts, also in fields that are added later."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Capture):
        yield from (value, value.call.arguments)
    elif isinstance(value, Section):
        yield Capture(sections=[value])
    elif isinstance(value, Message):
        for field, inner in value.ListFields():
            if field.name not in _SKIPPED:
                each_one = inner.values() if isinstance(inner, Mapping) else inner
                for each in each_one if field.is_repeated else [inner]:
                    yield from _pieces(each)
