"""The form of a diagnosis, and its checks."""

import re

from befund.controller.case.state import State
from befund.controller.case.summary import citations_of
from befund.controller.checks import schemas
from befund.controller.checks.claims import Claims
from befund.controller.checks.form import Answer, Invalid
from befund.controller.checks.lookups import tool_call
from befund.controller.checks.schemas import CLAIM, ID, choice, listed, record, text
from befund.v1 import events_pb2 as ev

# What the reporter suspected may be no hypothesis of the case. It is then named in words.
_NO_WORDS = re.compile(r"(?is)\W*(?:H\d+\b.*|\d*)")
_PROBE = {"kind": choice("fault", "affected"), "label": schemas.SENTENCE} | schemas.LOOKUP[
    "properties"
]
DIAGNOSIS = record(
    {
        "verdict": choice("code", "data", "code_and_data", "works_as_designed", "inconclusive"),
        "cause": text(2000),
        "chain": schemas.CLAIMS,
    },
    at=schemas.CITE,
    hypothesis=ID,
    ruled_out=listed(record({"hypothesis": ID} | CLAIM), 100),
    unchecked=listed(schemas.SENTENCE),
    fix=text(2000),
    probes=listed(record(_PROBE), 12),
)


def checked_diagnosis(state: State, answer: Answer, path: str = "") -> ev.Diagnosis:
    assert state.call is not None
    if not answer["cause"]:
        raise Invalid("missing_field", path, "cause")
    if not answer["chain"] and answer["verdict"] != "inconclusive":
        raise Invalid("missing_field", path, "chain")
    rivals = [each.id for each in state.rivals]
    for index, rival in enumerate(answer.get("ruled_out", [])):
        name = rival["hypothesis"]
        if name == answer.get("hypothesis") or (name not in rivals and _NO_WORDS.fullmatch(name)):
            hint = "a hypothesis that does not hold, or the suspicion in words"
            raise Invalid("invalid_value", f"{path}/ruled_out/{index}/hypothesis", hint=hint)

    diagnosis = ev.Diagnosis(
        call_id=state.call.call_id,
        verdict=ev.Verdict.Value(f"VERDICT_{answer['verdict'].upper()}"),
        cause=answer["cause"],
        hypothesis=answer["hypothesis"] if answer.get("hypothesis") in rivals else "",
        unchecked=answer.get("unchecked"),
        fix=answer.get("fix", ""),
        cut_by=state.cut,
        statements_checked=True,
        dependent=state.current.continues,
    )
    claims = Claims(state)
    # All faults are named at once: each correction costs a whole diagnosis.
    with Invalid.gathering() as attempt:
        for name in ("chain", "ruled_out"):
            for index, entry in enumerate(answer.get(name, [])):
                with attempt():
                    getattr(diagnosis, name).append(claims.claim(entry, f"{path}/{name}/{index}"))
        with attempt():
            said = " ".join([diagnosis.cause, *(each["claim"] for each in answer["chain"])])
            diagnosis.locations.extend(claims.citations(answer.get("at", []), f"{path}/at", said))
        cited, own_numbers = citations_of(diagnosis), claims.statements.own_numbers
        for index, rival in enumerate(answer.get("ruled_out", [])):
            with attempt():
                own_numbers(rival["hypothesis"], f"{path}/ruled_out/{index}/hypothesis", cited)
        with attempt():
            diagnosis.cause_own_numbers.extend(own_numbers(diagnosis.cause, f"{path}/cause", cited))
        with attempt():
            marks = own_numbers(diagnosis.fix, f"{path}/fix", cited, coining=True)
            diagnosis.fix_own_numbers.extend(marks)
        for index, probe in enumerate(answer.get("probes", [])):
            with attempt():
                marks = own_numbers(probe["label"], f"{path}/probes/{index}/label", cited)
                diagnosis.probes.add(
                    kind=ev.ProbeKind.Value(f"PROBE_KIND_{probe['kind'].upper()}"),
                    label=ev.Claim(text=probe["label"], own_numbers=marks),
                    call=tool_call(probe),
                )
    return diagnosis
