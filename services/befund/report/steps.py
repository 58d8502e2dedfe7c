"""The commands that go on with a case."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

from befund.provider_names import AGENT
from befund.report.view import CaseView

Command = Callable[..., str]


@dataclass(frozen=True)
class NextStep:
    text: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.text}: {self.command}" if self.command else self.text


def plain_command(*arguments: str) -> str:
    return shlex.join(["befund", *arguments])


def next_steps(
    case: CaseView, command: Command = plain_command, *, in_report: bool = False
) -> list[NextStep]:
    """`command` makes a command line of a command's name and its arguments."""

    def step(text: str, name: str, *options: str) -> NextStep:
        return NextStep(text, command(name, case.case_id, *options))

    match case.status, case.diagnosis and case.diagnosis.cut_by:
        case "waiting", _ if case.waits_for == "agent":
            return [step("Save the reply in a file, then", "reply", "FILE")]
        case "waiting", _:
            return [
                step("Save the test's result in a file, then", "answer", "FILE"),
                step("If the test cannot be run", "answer", "--unavailable"),
            ]
        case "blocked", _:
            return [
                step("All work is kept. To try again", "resume"),
                step("With another model", "resume", "--model", "PROVIDER:NAME"),
            ]
        case "cut_short", "cost":
            higher = f"{2 * (case.max_cost_usd or 1):.6f}".rstrip("0").rstrip(".")
            return [step("To go on with a higher cap", "resume", "--max-cost", higher)]
        case "cut_short", "tokens":
            higher = str(2 * case.max_tokens)
            return [step("To go on with a higher cap", "resume", "--max-tokens", higher)]
        case "cut_short", _:
            return [
                NextStep(
                    "The iteration limit is part of the case's profile. To go further, investigate "
                    "again with a higher one in --investigation-config FILE."
                )
            ]
        case "paused", _:
            return [step("All work is kept. Once the model can be used", "resume")]
        case "open", _:
            return [step("Unless it is running, go on with", "resume")]
        case "done", _:
            # An agent runs what it is offered, and must not see personal values that way.
            hiding = ["--pseudonyms"] if case.model == AGENT and not in_report else []
            offers = {
                step("All affected records", "affected", "-o", "affected.csv"): case.kept_probes,
                step("After the fix", "recheck", *hiding): case.names_a_fault,
                step("The report with all evidence", "report", "-o", "report.html"): not in_report,
            }
            return [offer for offer, fits in offers.items() if fits]
    return []
