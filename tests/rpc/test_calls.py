"""Calls between a real client and a real server, with a servicer that misbehaves on demand."""

import asyncio
import hashlib
import socket
from contextlib import asynccontextmanager

import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from befund.errors import BefundError
from befund.rpc import client
from befund.rpc.address import Address
from befund.rpc.client import SERVICE, Patience, connect, uses_tls
from befund.rpc.identity import current_case, current_team
from befund.rpc.limits import MAX_MESSAGE_BYTES
from befund.rpc.server import refuse_exposure, serve
from befund.rpc.tls import server_credentials
from befund.rpc.tokens import Tokens
from befund.v1 import evidence_store_pb2 as pb
from befund.v1 import evidence_store_pb2_grpc as rpc

RED, SERVICE_TOKEN = "red-" * 8, "service-" * 4
IMPATIENT = Patience(0.2, 0.2, 0.2)


def hashed(token):
    return ["sha256:" + hashlib.sha256(token.encode()).hexdigest()]


TOKENS = Tokens(teams={"red": hashed(RED)}, services={"controller": hashed(SERVICE_TOKEN)})


class Probe(rpc.EvidenceStoreServiceServicer):
    def __init__(self, *failures):
        self.failures, self.calls, self.tasks = list(failures), 0, set()
        self.entered, self.release, self.closed = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def ListJournals(self, request, context):
        self.tasks.add(asyncio.current_task())
        self.calls += 1
        if self.failures:
            raise self.failures.pop(0)
        return pb.ListJournalsResponse(next_page_token=f"{current_team.get()}/{current_case.get()}")

    async def AcquireLease(self, request, context):
        self.entered.set()
        try:
            await self.release.wait()
        finally:
            await asyncio.sleep(0.05)
            self.closed.set()
        return pb.AcquireLeaseResponse(epoch=7, head={"case_id": request.case_id})

    async def ReadJournal(self, request, context):
        self.calls += 1
        try:
            yield pb.ReadJournalResponse()
            if self.failures:
                raise self.failures.pop(0)
            await self.release.wait()
        finally:
            self.closed.set()

    async def ImportPackage(self, requests, context):
        length = sum([len(request.chunk) async for request in requests])
        return pb.ImportPackageResponse(head=pb.JournalHead(length=length))


def serving(probe, address="127.0.0.1:0", **options):
    return serve(probe, rpc.add_EvidenceStoreServiceServicer_to_server, address, **options)


@pytest.fixture(params=[False, True], ids=["alone", "on lines"])
def stub_for(request):
    @asynccontextmanager
    async def opened(probe, *, tokens=None, **options):
        async with (
            serving(probe, tokens=tokens, lines=request.param) as address,
            connect(address, lines=request.param, **options) as channel,
        ):
            yield rpc.EvidenceStoreServiceStub(channel)

    return opened


async def who(stub):
    return (await stub.ListJournals(pb.ListJournalsRequest())).next_page_token


async def failure(awaitable):
    with pytest.raises(BefundError) as caught:
        await awaitable
    return caught.value


@pytest.mark.parametrize(
    ("token", "team", "seen"),
    [
        (RED, "default", "red/"),
        (RED + "\r\n", "red", "red/"),
        (SERVICE_TOKEN, "blue", "blue/"),
        (SERVICE_TOKEN, "default", "default/"),
    ],
)
async def test_the_token_decides_the_team(stub_for, token, team, seen):
    async with stub_for(Probe(), tokens=TOKENS, token=token) as stub:
        current_team.set(team)
        assert await who(stub) == seen


@pytest.mark.parametrize(
    ("token", "team", "reason"),
    [
        (None, "red", "UNAUTHENTICATED"),
        ("wrong", "default", "UNAUTHENTICATED"),
        (hashed(RED)[0], "default", "UNAUTHENTICATED"),
        (RED, "blue", "PERMISSION_DENIED"),
        (SERVICE_TOKEN, "a/b", "INVALID_ARGUMENT"),
    ],
)
async def test_a_refused_call_never_reaches_the_servicer(stub_for, token, team, reason):
    probe = Probe()
    async with stub_for(probe, tokens=TOKENS, token=token) as stub:
        current_team.set(team)
        assert (await failure(who(stub))).reason == reason
        assert (await failure(anext(stub.ReadJournal(pb.ReadJournalRequest())))).reason == reason
    assert probe.calls == 0


async def test_team_and_case_travel_with_each_call_alone(stub_for):
    async def call(stub, team):
        current_team.set(team)
        current_case.set(f"case-{team}")
        return await who(stub)

    async with stub_for(Probe()) as stub:
        seen = await asyncio.gather(*(call(stub, f"t{number}") for number in range(20)))
        assert seen == [f"t{number}/case-t{number}" for number in range(20)]
        assert await who(stub) == "default/"
        assert [await call(stub, team) for team in "aab"] == ["a/case-a", "a/case-a", "b/case-b"]


async def test_calls_in_turn_share_a_stream_only_on_lines(stub_for, request):
    probe = Probe()
    async with stub_for(probe) as stub:
        for _ in range(3):
            await who(stub)
    assert len(probe.tasks) == (1 if "on lines" in request.node.name else 3)


async def test_a_call_goes_well_after_one_that_failed(stub_for):
    async with stub_for(probe := Probe()) as stub:
        await who(stub)
        probe.failures.append(BefundError("NOT_FOUND", "gone"))
        assert (await failure(who(stub))).reason == "NOT_FOUND"
        assert await who(stub) == "default/"


async def test_a_call_that_is_given_up_ends_on_the_server_and_answers_no_other(stub_for):
    async with stub_for(probe := Probe()) as stub:
        pending = asyncio.create_task(stub.AcquireLease(pb.AcquireLeaseRequest(case_id="a")))
        await probe.entered.wait()
        pending.cancel()
        assert await asyncio.wait_for(probe.closed.wait(), 30)
        probe.release.set()
        assert (await stub.AcquireLease(pb.AcquireLeaseRequest(case_id="b"))).head.case_id == "b"


async def test_a_slow_call_holds_up_no_other(stub_for):
    async with stub_for(probe := Probe()) as stub:
        slow = asyncio.create_task(stub.AcquireLease(pb.AcquireLeaseRequest(case_id="a")))
        await probe.entered.wait()
        release, probe.release = probe.release, asyncio.Event()
        probe.release.set()
        assert (await stub.AcquireLease(pb.AcquireLeaseRequest(case_id="b"))).head.case_id == "b"
        release.set()
        assert (await slow).head.case_id == "a"


@pytest.mark.parametrize(
    "teams",
    [
        {"red": [RED]},
        {"red": ["env:BEFUND_UNSET"]},
        {"red": hashed("")},
        {"red team": hashed(RED)},
        {"red": hashed(RED), "blue": hashed(RED)},
    ],
)
def test_unsafe_tokens_are_refused_without_being_echoed(teams):
    with pytest.raises(BefundError) as caught:
        Tokens(teams=teams)
    assert caught.value.reason == "INVALID_CONFIG"
    assert RED not in caught.value.message


@pytest.mark.parametrize(
    ("address", "encrypted"),
    [
        ("127.0.0.1:1", False),
        ("LocalHost:1", False),
        ("[::1]:1", False),
        ("unix:/run/befund", False),
        ("192.0.2.1:1", True),
        ("0.0.0.0:1", True),
        ("localhost.example:1", True),
        ("127.0.0.1.example:1", True),
    ],
)
def test_only_loopback_is_reached_in_clear_text(address, encrypted):
    assert uses_tls(Address.parse(address), None) is encrypted


@pytest.mark.parametrize("address", ["host", ":80", "host:70000", "https://me:hunter2@host:1"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(BefundError, match=r"^an address must be HOST:PORT or unix:PATH$"):
        Address.parse(address)


def test_listening_beyond_loopback_needs_both_tls_and_tokens():
    everywhere, tls = Address.parse("0.0.0.0:0"), object()
    refuse_exposure(everywhere, tls, TOKENS)
    for credentials, tokens in [(None, None), (None, TOKENS), (tls, Tokens())]:
        with pytest.raises(BefundError, match="needs both"):
            refuse_exposure(everywhere, credentials, tokens)


async def test_tls_checks_the_server_and_health_needs_no_token(tmp_path):
    authority, certificate = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    credentials = server_credentials(certificate, certificate)

    async with serving(Probe(), credentials=credentials, tokens=TOKENS) as address:
        async with connect(address, ca_file=tmp_path / "ca.pem") as channel:
            request = health_pb2.HealthCheckRequest(service="befund.v1.EvidenceStoreService")
            health = await health_pb2_grpc.HealthStub(channel).Check(request)
            assert health.status == health.SERVING
        async with connect(address, token=RED, ca_file=tmp_path / "ca.pem") as channel:
            assert await who(rpc.EvidenceStoreServiceStub(channel)) == "red/"
        for ca_file in (tmp_path / "other.pem", None):
            async with connect(address, token=RED, ca_file=ca_file, patience=IMPATIENT) as channel:
                error = await failure(who(rpc.EvidenceStoreServiceStub(channel)))
                assert error.reason == "UNAVAILABLE"


async def test_an_unexpected_exception_is_internal_and_keeps_its_text_to_itself(stub_for):
    async with stub_for(Probe(KeyError("hunter2"))) as stub:
        error = await failure(who(stub))
    assert error.reason == "INTERNAL"
    assert "KeyError" in error.message and "hunter2" not in error.message


async def test_a_long_message_with_any_characters_still_arrives(stub_for):
    async with stub_for(Probe(BefundError("NOT_FOUND", "\ud800" + "🐛" * 5000))) as stub:
        error = await failure(who(stub))
    assert error.reason == "NOT_FOUND" and "🐛" in error.message


async def test_an_oversized_message_is_too_large(stub_for):
    async with stub_for(Probe()) as stub:
        request = pb.ListJournalsRequest(id_prefix="x" * MAX_MESSAGE_BYTES)
        assert (await failure(stub.ListJournals(request))).reason == "TOO_LARGE"


async def test_a_dead_address_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        async with connect(address, patience=Patience(0.2, 3600, 0)) as channel:
            error = await failure(who(rpc.EvidenceStoreServiceStub(channel)))
    assert error.reason == "UNAVAILABLE"
    assert error.message.startswith(f"{address} does not answer") and "refused" in error.message


async def test_a_call_outlasts_the_restart_of_a_peer_that_has_answered(tmp_path):
    address, first, second = f"unix:{tmp_path}/s", Probe(), Probe()
    second.release.set()
    async with connect(address, patience=Patience(0, 60, 0)) as channel:
        stub = rpc.EvidenceStoreServiceStub(channel)
        async with serving(first, address):
            await who(stub)
            pending = asyncio.create_task(stub.AcquireLease(pb.AcquireLeaseRequest()))
            await first.entered.wait()
        assert first.closed.is_set()
        async with serving(second, address):
            assert (await pending).epoch == 7


async def test_only_services_wait_out_a_rate_limit(stub_for):
    limited = BefundError("RATE_LIMITED", "slow down")
    async with stub_for(Probe(limited)) as stub:
        assert (await failure(who(stub))).reason == "RATE_LIMITED"
    async with stub_for(Probe(limited, limited), patience=SERVICE) as stub:
        assert await who(stub) == "default/"


async def test_retries_are_bounded(stub_for):
    probe = Probe(*[BefundError("UNAVAILABLE", "the database is down")] * 100)
    async with stub_for(probe, patience=IMPATIENT) as stub:
        assert (await failure(who(stub))).message == "the database is down"
    assert 1 < probe.calls < 10


async def test_a_call_ends_at_its_deadline(stub_for, monkeypatch):
    monkeypatch.setattr(client, "deadline_seconds", lambda method: 0.2)
    async with stub_for(Probe(), patience=Patience(3600, 3600, 0)) as stub:
        assert (await failure(stub.AcquireLease(pb.AcquireLeaseRequest()))).reason == "UNAVAILABLE"


async def test_an_errors_subject_reaches_the_caller(stub_for):
    async with stub_for(Probe(BefundError("NOT_FOUND", "gone", {"source": "Läden"}))) as stub:
        assert (await failure(who(stub))).subject == {"source": "Läden"}


async def test_a_repeated_call_is_not_logged(stub_for, caplog):
    probe = Probe(BefundError("UNAVAILABLE", "gone"))
    async with stub_for(probe, patience=SERVICE) as stub:
        await who(stub)
    assert (probe.calls, caplog.text) == (2, "")


async def test_a_stream_that_has_begun_is_not_repeated(stub_for):
    probe = Probe(BefundError("UNAVAILABLE", "gone"))
    async with stub_for(probe, patience=SERVICE) as stub:
        stream = stub.ReadJournal(pb.ReadJournalRequest())
        await anext(stream)
        assert (await failure(anext(stream))).message == "gone"
    assert probe.calls == 1


async def test_leaving_a_stream_ends_it_on_the_server(stub_for):
    probe = Probe()
    async with stub_for(probe) as stub:
        stream = stub.ReadJournal(pb.ReadJournalRequest())
        await anext(stream)
        await stream.aclose()
        assert await asyncio.wait_for(probe.closed.wait(), 30)


async def test_an_error_while_uploading_reaches_the_uploader(stub_for):
    def chunks(fail):
        yield pb.ImportPackageRequest(chunk=b"abc")
        if fail:
            raise BefundError("TOO_LARGE", "too large")

    async with stub_for(Probe()) as stub:
        assert (await stub.ImportPackage(chunks(False))).head.length == 3
        assert (await failure(stub.ImportPackage(chunks(True)))).reason == "TOO_LARGE"


async def test_a_refused_upload_gets_its_reason(stub_for):
    async with stub_for(Probe(), tokens=TOKENS) as stub:
        for _ in range(30):
            chunks = [pb.ImportPackageRequest(chunk=bytes(100_000))] * 20
            assert (await failure(stub.ImportPackage(chunks))).reason == "UNAUTHENTICATED"


async def test_shutdown_lets_a_call_finish():
    probe = Probe()
    server = serving(probe, grace_seconds=60)
    async with connect(await server.__aenter__()) as channel:
        stub = rpc.EvidenceStoreServiceStub(channel)
        pending = asyncio.create_task(stub.AcquireLease(pb.AcquireLeaseRequest()))
        await probe.entered.wait()
        stopping = asyncio.create_task(server.__aexit__(None, None, None))
        await asyncio.sleep(0.2)
        probe.release.set()
        assert (await pending).epoch == 7
        await stopping


async def test_a_port_in_use_is_refused():
    async with serving(Probe()) as address:
        assert "in use" in (await failure(serving(Probe(), address).__aenter__())).message
