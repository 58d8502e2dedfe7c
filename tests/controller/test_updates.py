import pytest

from befund.controller import service
from befund.v1.controller_pb2 import RunCaseRequest


def kinds(updates):
    return [each.event.WhichOneof("kind") or each.WhichOneof("update") for each in updates]


async def responses(bench, **options):
    request = RunCaseRequest(case_id=await bench.create(), **options)
    found = [each async for each in bench.controller.RunCase(request)]
    return [each for each in found if not each.HasField("progress")]


@pytest.mark.parametrize("fits", [True, False])
async def test_updates_come_in_batches_only_if_asked_for_and_small(bench, monkeypatch, fits):
    if not fits:
        monkeypatch.setattr(service, "_MAX_BATCH_BYTES", 0)
    single, batched = await responses(bench), await responses(bench, batched=True)
    assert "batch" not in kinds(single)
    assert ("batch" in kinds(batched)) == fits
    assert kinds(one for each in batched for one in each.batch.updates or [each]) == kinds(single)
