"""The command line as a user runs it, and a scripted model that solves the demo shop's bug."""

import io
import json
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import sync_playwright

from befund.cli.main import main
from tests.controller.answers import is_diagnosis
from tests.support.programs import need

BEFUND = [sys.executable, "-m", "befund.cli.main"]
SOURCES = ["--repo", "shop", "--db", "shop.sqlite", "--log", "shop.log"]

CAUSE = (
    "surcharge() ignores the country and compares postcodes as text, so the German 64521 falls "
    "into the Austrian remote area 6450-6458, which was imported on 4 March."
)


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class Project:
    home: Path
    shop: object
    model: object
    monkeypatch: object
    capfd: object

    @property
    def store(self):
        return self.home / "data" / "befund"

    @property
    def model_options(self):
        return ["--model", "local:test", "--base-url", self.model.url]

    def run(self, *arguments, stdin=b""):
        """Runs main() in this process, which saves starting Python for each command."""
        with self.monkeypatch.context() as patch:
            patch.setattr(sys, "argv", ["befund", *map(str, arguments)])
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
            patch.setattr(sys, "excepthook", sys.excepthook)
            patch.setenv("GRPC_VERBOSITY", os.environ.get("GRPC_VERBOSITY", "NONE"))
            self.capfd.readouterr()
            try:
                main()
            except SystemExit as stop:
                return Result(stop.code or 0, *self.capfd.readouterr())
        raise AssertionError("main() always exits")

    def investigate(self, *options):
        return self.run("investigate", "bug.md", *SOURCES, *self.model_options, *options)

    def commit(self, tag):
        """The shop's code as it is now becomes a release."""
        git = [need("git"), "-C", "shop", "-c", "user.name=a", "-c", "user.email=a@example.com"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", tag], ["tag", tag]):
            subprocess.run([*git, *words], check=True, capture_output=True)

    def mend(self):
        code = self.shop.repository / "shipping.py"
        code.write_text(code.read_text().replace("? BETWEEN", "country = 'AT' AND :a BETWEEN"))

    def write_user_config(self, text):
        path = self.home / "config" / "befund" / "befund.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.store.rglob("*") if path.is_file())


def suggested(text, command):
    return shlex.split(re.search(rf"befund ({command} .*)", text)[1])


def _lookup(payer, operation, **arguments):
    return {"for": payer, "operation": operation, "arguments": arguments}


def _rows(payer, table, **where):
    filters = [{"column": column, "value": value} for column, value in where.items()]
    return _lookup(payer, "db.query", kind="rows", table=table, where=filters)


def _claim(text, *cite, **more):
    return {"claim": text, "cite": list(cite), **more}


def evidence_id(request, tool, name):
    return re.search(rf"^## (E\d+) {tool}.*\n@ {name}", request.text, re.MULTILINE)[1]


OPENING = {
    "interpretation": "Order 10482 paid 13.40 EUR for shipping although it was above 60 EUR.",
    "hypotheses": [
        "A remote-area surcharge wrongly applies to her address and cancels free shipping.",
        "SPRING10 took the order below the free-shipping threshold.",
        "The rates of 1 March hold a wrong fee or threshold.",
    ],
    "next": [
        _lookup("H1", "source.read", path="shipping.py"),
        _rows("H1", "remote_areas"),
        _rows("H1", "customers", name="Marta Lindqvist"),
        _rows("H2", "orders", id=10482),
        _rows("H3", "shipping_rates", country="DE"),
    ],
}


def _claims(request):
    code = evidence_id(request, "source.read", "shipping")
    areas, customer, order, rates = (
        evidence_id(request, "db.query", table)
        for table in ("remote_areas", "customers", "orders", "shipping_rates")
    )
    chain = [
        _claim("On 4 March the carrier import added an Austrian area, 6450 to 6458.", f"{areas}:6"),
        _claim(
            "The query has no country filter, and as text her German postcode '64521' sorts "
            "between '6450' and '6458'.",
            f"{code}:24-27",
            f"{customer}:1",
        ),
        _claim("Any surcharge skips the free-shipping check: 490 + 850 = 1340.", f"{code}:33-35"),
    ]
    rivals = {
        "H2": _claim("After the discount 61.56 EUR is left, which is still enough.", f"{order}:1"),
        "H3": _claim("They are as advertised: 4.90 EUR, and free from 60 EUR.", f"{rates}:2"),
    }
    return chain, rivals, f"{code}:25"


def conclusion(request, **more):
    chain, rivals, _ = _claims(request)
    findings = [{"hypothesis": "H1", **claim} for claim in chain]
    findings += [{"hypothesis": name, "counter": True, **claim} for name, claim in rivals.items()]
    rated = {"assessment": [3] * len(request.to_rate), "confidence": [96, 3, 3]}
    return rated | {"findings": findings} | (more or {"done": True})


def diagnosis(request):
    chain, rivals, place = _claims(request)
    return {
        "diagnosis": {
            "verdict": "code",
            "cause": CAUSE,
            "chain": chain,
            "at": [place],
            "hypothesis": "H1",
            "ruled_out": [{"hypothesis": name, **claim} for name, claim in rivals.items()],
            "unchecked": ["Which other orders since 4 March were overcharged."],
            "fix": "Pass the country to surcharge() and filter remote_areas by it. "
            "Refund 13.40 EUR.",
        }
    }


def investigator(request):
    if is_diagnosis(request):
        return diagnosis(request)
    return conclusion(request) if request.to_rate else OPENING


def _probe(kind, label, operation, **arguments):
    return {"kind": kind, "label": label, "operation": operation, "arguments": arguments}


def with_probes(request):
    """The investigator, whose diagnosis also counts the faulty lines and the orders in the log."""
    answer = investigator(request)
    if found := answer.get("diagnosis"):
        log = re.search(r"^## (E\d+) leads.log", request.text, re.MULTILINE)[1]
        found["chain"].append(_claim("The order is in the log.", f"{log}:29"))
        found["probes"] = [
            _probe("fault", "such queries", "source.search", pattern="? BETWEEN", path_prefix=""),
            _probe("affected", "her orders", "log.search", pattern="customer=203"),
        ]
    return answer


@dataclass
class Agent:
    """Answers as `script` does, from all that it has been sent."""

    script: object = investigator
    text: str = ""
    last: str = ""
    fields = frozenset({"diagnosis"})

    @property
    def to_rate(self):
        return " ".join(re.findall(r"^Rate: (.*)$", self.last, re.MULTILINE)).split()

    def answer(self, sent):
        self.text, self.last = f"{self.text}\n{sent}", sent
        return self.script(self)


def asks_for_a_test(request):
    """H1 waits for a person, and is complete once they have answered."""
    if "test.result" in request.text and not is_diagnosis(request):
        return {"confidence": [97], "done": True}
    if request.to_rate:
        return conclusion(request, test="Order once more to 64521.")
    return investigator(request)


@contextmanager
def in_browser(path):
    """The file in headless Chromium. It must load nothing else and log no error."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"))
        page, faults, url = browser.new_page(), [], Path(path).absolute().as_uri()
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(url)
        yield page
    assert faults == []


def on_a_terminal(*arguments):
    """All that a command writes to a terminal of 100 columns."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "40"}
    chunks = []
    with subprocess.Popen([*BEFUND, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(65536):
                chunks.append(chunk)
    return b"".join(chunks).decode()
