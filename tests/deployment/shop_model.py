"""A model for the demo shop whose answer depends on the request alone, so it can be asked again."""

import json
import re
import threading

from befund.v1 import controller_pb2 as api
from tests.controller.answers import is_diagnosis

MODEL = "local:scripted"
CAUSE = "A remote-area surcharge switches off free shipping."
_LOOKUPS = [
    ("source.search", {"pattern": "surcharge", "path_prefix": ""}),
    ("db.query", {"kind": "rows", "table": "remote_areas"}),
    ("log.search", {"pattern": "10482"}),
    ("source.read", {"path": "checkout.py"}),
    ("db.schema", {"tables": "orders"}),
]
_READ = ("source.read", {"path": "shipping.py"})


def step_of(request):
    """0 for the opening, 1 for the first step after it; None for the diagnosis."""
    if is_diagnosis(request):
        return None
    if not request.to_rate:
        return 0
    return int(request.to_rate[-1].removeprefix("E")) - _first_result(request) + 1


def shop_script(steps=3):
    """Opens the case, takes `steps` steps, and diagnoses."""

    def answer(request):
        step = step_of(request)
        if step is None:
            chain = [{"claim": "The surcharge comes first.", "cite": _cite(request)}]
            return {"diagnosis": {"verdict": "code", "cause": CAUSE, "chain": chain}}
        reply = {"assessment": [2] * len(request.to_rate)}
        if step == 0:
            reply["interpretation"] = "Shipping was charged above the free limit."
            reply["hypotheses"] = ["a surcharge applies", "the voucher lowers the total"]
        if step < steps:
            operation, arguments = _LOOKUPS[(step - 1) % len(_LOOKUPS)] if step else _READ
            reply["next"] = [{"operation": operation, "arguments": arguments, "for": "H1"}]
        else:
            reply |= {"confidence": [90, 5], "keep": _cite(request), "done": True}
        return reply

    return answer


def _first_result(request):
    return int(re.search(r"## E(\d+) source\.read", request.text)[1])


def _cite(request):
    return [f"E{_first_result(request)}:33-34"]


class Gate:
    """Wraps a script, and holds every request for one step open until it is released."""

    def __init__(self, script, step):
        self._script, self._step = script, step
        self.held, self._open = [], threading.Event()

    def __call__(self, request):
        if step_of(request) == self._step:
            self.held.append(request)
            self._open.wait(300)
        return self._script(request)

    def release(self):
        self._open.set()


def shop_settings(shop, model, team="example"):
    """What the example deployment needs beside its repository, by service."""
    return {
        "evidence-store": {},
        "tool-gateway": {f"teams.{team}.sources": shop.sources},
        "llm-gateway": {"base_urls.local": model.url},
        "controller": {},
    }


async def create_case(controller, report, **policy):
    case = api.NewCase(report=report, policy=json.dumps(policy))
    case.settings.model.name = MODEL
    return (await controller.CreateCase(api.CreateCaseRequest(case=case))).case.case_id


async def run_case(controller, case_id):
    updates = controller.RunCase(api.RunCaseRequest(case_id=case_id))
    return [update async for update in updates][-1].case
