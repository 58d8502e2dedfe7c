"""Every command's arguments and help. A command's code is imported only when it runs."""

from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from befund.cli import lazy, serve
from befund.cli.options import CAPS, MODEL, PLACE, SOURCES, Flags, with_flags
from befund.errors import BefundError

app = typer.Typer(
    name="befund",
    help="Diagnose a bug from its report, the code, the database and the logs.",
    epilog="New here? `befund demo` needs no key. CASE is an id, the start of one, or `last`.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _run(work: Coroutine[Any, Any, int]) -> None:
    raise typer.Exit(lazy.uvloop.run(work))


def _case_ids(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    flags = Flags(**{key: context.params[key] for key in PLACE})
    return lazy.asyncio.run(lazy.cases.completions(flags, incomplete))


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"befund {lazy.metadata.version('befund')}")
        raise typer.Exit


Report = Annotated[
    Path | None,
    Argument(metavar="[REPORT]", help="Text, a mail, HTML, PDF, docx, a tracker's JSON, or -."),
]
Message = Annotated[
    str | None, Option("-m", "--message", metavar="TEXT", help="The report, in place of a file.")
]
Attach = Annotated[
    list[Path] | None,
    Option("--attach", metavar="FILE", help="A file that goes with it. Repeatable."),
]
Case = Annotated[
    str,
    Argument(metavar="CASE", help="An id, the start of one, or `last`.", autocompletion=_case_ids),
]

Force = Annotated[bool, Option("--force", help="Overwrite a file that befund did not write.")]
Pseudonyms = Annotated[
    bool, Option("--pseudonyms", help="Put pseudonyms in place of personal data.")
]


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
@with_flags(*SOURCES, *MODEL, *CAPS, *PLACE, "json")
def investigate(
    flags: Flags,
    report: Report = None,
    message: Message = None,
    attach: Attach = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the first request and its worst case; send nothing.")
    ] = False,
) -> None:
    """Find the cause of a bug."""
    _run(lazy.starting.investigate(flags, report, message, attach or [], dry_run))


@app.command()
@with_flags(*SOURCES, *MODEL, *CAPS, *PLACE, "json")
def resume(flags: Flags, case: Case) -> None:
    """Go on with a case that stopped."""
    _run(lazy.going_on.resume(flags, case))


@app.command()
@with_flags(*SOURCES, *MODEL, *CAPS, *PLACE, "json")
def answer(
    flags: Flags,
    case: Case,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The result, or -.")] = None,
    unavailable: Annotated[bool, Option("--unavailable", help="The test cannot be run.")] = False,
    hypothesis: Annotated[
        str, Option(metavar="ID", help="Whose test it is; else the oldest.", show_default=False)
    ] = "",
) -> None:
    """Give a waiting case its test result, and go on."""
    if (file is not None) == unavailable:
        raise BefundError("INVALID_ARGUMENT", "give either a FILE with the result or --unavailable")
    _run(lazy.going_on.answer(flags, case, file, hypothesis))


@app.command()
@with_flags(*SOURCES, *MODEL, *CAPS, *PLACE, "json")
def ask(
    flags: Flags,
    case: Case,
    question: Annotated[str, Argument(metavar="TEXT")],
    attach: Attach = None,
) -> None:
    """Question or challenge a diagnosis."""
    _run(lazy.going_on.ask(flags, case, question, attach or []))


@app.command()
@with_flags("repo", "db", "log", "source", "include", *PLACE, "json")
def affected(
    flags: Flags,
    case: Case,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE.csv", help="The list.")],
    probe: Annotated[
        int | None, Option(metavar="N", min=1, max=999, help="Which of the diagnosis's counts.")
    ] = None,
    force: Force = False,
) -> None:
    """Write all records that a bug affects as CSV. Needs no model."""
    _run(lazy.probes.affected(flags, case, output, probe or 0, force))


@app.command()
@with_flags(*SOURCES, *PLACE, "json")
def recheck(flags: Flags, case: Case, pseudonyms: Pseudonyms = False) -> None:
    """See whether a bug is still there. Needs no model.

    The exit status is 6 if it is present, 0 if it is gone, and 1 if that is unknown.
    """
    _run(lazy.probes.recheck(flags, case, pseudonyms))


@app.command()
@with_flags(*SOURCES, *MODEL, *CAPS, *PLACE, "json")
def reply(
    flags: Flags,
    case: Case,
    file: Annotated[Path, Argument(metavar="FILE", help="The JSON answer, or -.")],
    call: Annotated[
        str, Option(metavar="ID", help="The request that it answers.", show_default=False)
    ] = "",
) -> None:
    """With --model agent: answer the request, and get the next."""
    _run(lazy.going_on.reply(flags, case, file, call))


@app.command()
@with_flags(*PLACE, "json")
def request(
    flags: Flags,
    case: Case,
    new: Annotated[bool, Option("--new", help="Only what is new since the last reply.")] = False,
) -> None:
    """With --model agent: print the whole request again."""
    _run(lazy.cases.request(flags, case, new))


@app.command()
def skill(
    install: Annotated[
        Literal["claude", "codex", "cursor"] | None,
        Option(help="Save it where this agent finds it.", show_default=False),
    ] = None,
    force: Force = False,
) -> None:
    """Print or install the instructions for a coding agent."""
    if install:
        lazy.skill.install(install, force)
    else:
        lazy.skill.show()


@app.command()
@with_flags(*SOURCES, *PLACE, "tool_gateway", "json")
def leads(flags: Flags, report: Report = None, message: Message = None) -> None:
    """Rank the code, tables and log lines that fit a report. Needs no model."""
    _run(lazy.lookups.leads(flags, report, message))


@app.command(add_help_option=False)
@with_flags(*SOURCES, *PLACE, "tool_gateway", "json")
def tool(
    flags: Flags,
    context: typer.Context,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Without it, list them.")] = None,
    arguments: Annotated[str, Argument(metavar="[JSON_ARGUMENTS]", show_default=False)] = "{}",
    explain: Annotated[
        bool, Option("-h", "--help", help="Show this message or, with NAME, that tool's arguments.")
    ] = False,
) -> None:
    """Make one look-up, as the model would."""
    if name:
        _run(
            lazy.lookups.tool_help(flags, name)
            if explain
            else lazy.lookups.tool(flags, name, arguments)
        )
    elif explain:
        typer.echo(context.get_help())
    else:
        _run(lazy.lookups.list_tools(flags))


@app.command()
@with_flags(*MODEL, *CAPS, "config", "store", "json")
def demo(flags: Flags) -> None:
    """Investigate a bug in a small shop, with recorded answers or --model."""
    _run(lazy.starting.demo(flags))


@app.command()
@with_flags(*SOURCES, *MODEL, *CAPS, *PLACE, "json")
def doctor(flags: Flags) -> None:
    """Check the config, sources and model, and say how to fix them."""
    _run(lazy.doctor.doctor(flags))


@app.command("list")
@with_flags(*PLACE, "json")
def list_all(
    flags: Flags,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="Only the newest N.")] = None,
) -> None:
    """List the cases, newest first."""
    _run(lazy.cases.list_all(flags, limit))


@app.command()
@with_flags(*PLACE, "json")
def show(flags: Flags, case: Case, pseudonyms: Pseudonyms = False) -> None:
    """Show a case in full, with its bill by task and hypothesis."""
    _run(lazy.cases.show(flags, case, pseudonyms))


@app.command()
@with_flags(*PLACE, "json")
def report(
    flags: Flags,
    case: Case,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE.html|FILE.md", help="Without it, print Markdown."),
    ] = None,
    force: Force = False,
    pseudonyms: Pseudonyms = False,
) -> None:
    """Write a case as one HTML page or as Markdown."""
    _run(lazy.cases.report(flags, case, output, force, pseudonyms))


def _add_case_command(name: str, summary: str) -> None:
    @app.command(name, help=summary)
    @with_flags(*PLACE, "json")
    def command(flags: Flags, case: Case) -> None:
        _run(getattr(lazy.cases, name)(flags, case))


_add_case_command("cancel", "End a case for good, and keep its evidence.")
_add_case_command("delete", "Remove a case and all that was stored for it alone.")
_add_case_command("verify", "Check a case's hashes, citations and model answers.")
_add_case_command("replay", "Run a case again from its record, with no model or source.")


@app.command()
@with_flags(*PLACE, "json")
def export(
    flags: Flags,
    case: Case,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The package.")],
    force: Force = False,
) -> None:
    """Write a case into one file."""
    _run(lazy.cases.export(flags, case, output, force))


@app.command("import")
@with_flags(*PLACE, "json")
def import_package(flags: Flags, file: Annotated[Path, Argument(metavar="FILE")]) -> None:
    """Check an exported case and store it."""
    _run(lazy.cases.import_package(flags, file))


app.add_typer(serve.app, name="serve")
