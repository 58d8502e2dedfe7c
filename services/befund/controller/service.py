"""The controller's gRPC face."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from befund.controller.archive import packages
from befund.controller.archive.replay import replay
from befund.controller.case.summary import case_of
from befund.controller.config import Config
from befund.controller.intake import commands
from befund.controller.intake.marking import mark_case
from befund.controller.intake.recheck import read_affected, recheck
from befund.controller.loop.journal import load_state, read_entries
from befund.controller.loop.runner import run_case
from befund.controller.peers import Peers
from befund.v1 import controller_pb2 as api
from befund.v1 import evidence_store_pb2 as stored

if TYPE_CHECKING:
    from befund.v1.evidence_store_pb2_grpc import EvidenceStoreServiceAsyncStub
    from befund.v1.llm_gateway_pb2_grpc import LlmGatewayServiceAsyncStub
    from befund.v1.tool_gateway_pb2_grpc import ToolGatewayServiceAsyncStub

# Well below what clients accept by default.
_MAX_BATCH_BYTES = 2**20


class Controller:
    def __init__(self, config: Config, peers: Peers) -> None:
        self._config, self._peers = config, peers

    async def CreateCase(self, request: api.CreateCaseRequest, _: object) -> api.CreateCaseResponse:
        return api.CreateCaseResponse(case=case_of(*await commands.create(self._peers, request)))

    async def PreviewCase(
        self, request: api.PreviewCaseRequest, _: object
    ) -> api.PreviewCaseResponse:
        return await commands.preview(self._peers, request.case)

    async def RunCase(
        self, request: api.RunCaseRequest, _: object
    ) -> AsyncIterator[api.RunCaseResponse]:
        await commands.resume(self._peers, request)
        if self._config.temporal:
            # Temporal is an extra.
            run_on_worker = resolve_name("befund.controller.loop.temporal:run_on_worker")
            updates = run_on_worker(self._config.temporal, self._peers, request.case_id)
        else:
            updates = run_case(self._peers, request.case_id)
        async for update in updates:
            is_whole = request.batched and update.ByteSize() <= _MAX_BATCH_BYTES
            for each in [update] if is_whole else update.batch.updates or [update]:
                yield each

    async def AnswerTest(self, request: api.AnswerTestRequest, _: object) -> api.AnswerTestResponse:
        state = await commands.answer_test(self._peers, request)
        return api.AnswerTestResponse(case=case_of(request.case_id, state))

    async def Reply(self, request: api.ReplyRequest, _: object) -> api.ReplyResponse:
        return api.ReplyResponse(
            case=case_of(request.case_id, await commands.reply(self._peers, request))
        )

    async def AskCase(self, request: api.AskCaseRequest, _: object) -> api.AskCaseResponse:
        return api.AskCaseResponse(
            case=case_of(request.case_id, await commands.ask(self._peers, request))
        )

    async def RecheckCase(
        self, request: api.RecheckCaseRequest, _: object
    ) -> api.RecheckCaseResponse:
        result, state = await recheck(self._peers, request)
        case = case_of(request.case_id, state)
        return api.RecheckCaseResponse(
            recheck=case.rechecks[state.rechecks.index(result)], case=case
        )

    async def ReadAffected(
        self, request: api.ReadAffectedRequest, _: object
    ) -> AsyncIterator[api.ReadAffectedResponse]:
        async for item in read_affected(self._peers, request):
            yield item

    async def CancelCase(self, request: api.CancelCaseRequest, _: object) -> api.CancelCaseResponse:
        state = await commands.cancel(self._peers, request.case_id)
        return api.CancelCaseResponse(case=case_of(request.case_id, state))

    async def DeleteCase(self, request: api.DeleteCaseRequest, _: object) -> api.DeleteCaseResponse:
        await self._peers.store.DeleteJournal(stored.DeleteJournalRequest(case_id=request.case_id))
        return api.DeleteCaseResponse()

    async def GetCase(self, request: api.GetCaseRequest, _: object) -> api.GetCaseResponse:
        state = await load_state(self._peers, request.case_id)
        return api.GetCaseResponse(case=case_of(request.case_id, state))

    async def MarkCase(self, request: api.MarkCaseRequest, _: object) -> api.MarkCaseResponse:
        state = await load_state(self._peers, request.case_id)
        return await mark_case(self._peers, request.case_id, state, request.if_changed)

    async def ListCases(self, request: api.ListCasesRequest, _: object) -> api.ListCasesResponse:
        page = await self._peers.store.ListJournals(
            stored.ListJournalsRequest(
                id_prefix=request.id_prefix,
                page_size=request.page_size,
                page_token=request.page_token,
            )
        )
        return api.ListCasesResponse(cases=page.heads, next_page_token=page.next_page_token)

    async def ReadCase(
        self, request: api.ReadCaseRequest, _: object
    ) -> AsyncIterator[api.ReadCaseResponse]:
        async for entry in read_entries(self._peers, request.case_id):
            yield api.ReadCaseResponse(entry=entry)
        exchanges = stored.ReadExchangesRequest(case_id=request.case_id)
        async for each in self._peers.store.ReadExchanges(exchanges):
            yield api.ReadCaseResponse(exchange=each.exchange)

    async def ExportCase(
        self, request: api.ExportCaseRequest, _: object
    ) -> AsyncIterator[api.ExportCaseResponse]:
        export = stored.ExportPackageRequest(case_id=request.case_id)
        async for piece in self._peers.store.ExportPackage(export):
            yield api.ExportCaseResponse(chunk=piece.chunk)

    async def ImportCase(
        self, upload: AsyncIterator[api.ImportCaseRequest], _: object
    ) -> api.ImportCaseResponse:
        return api.ImportCaseResponse(case=await packages.import_package(self._peers, upload))

    async def VerifyCase(self, request: api.VerifyCaseRequest, _: object) -> api.VerifyCaseResponse:
        return await packages.verify_case(self._peers, request.case_id)

    async def ReplayCase(self, request: api.ReplayCaseRequest, _: object) -> api.ReplayCaseResponse:
        return await replay(self._peers, request.case_id)


@asynccontextmanager
async def open_service(
    config: Config,
    store: "EvidenceStoreServiceAsyncStub",
    tools: "ToolGatewayServiceAsyncStub",
    llm: "LlmGatewayServiceAsyncStub",
) -> AsyncIterator[Controller]:
    yield Controller(config, Peers(store, tools, llm))
