"""The modules that cost start-up time. `lazy.NAME` imports one when it is first used."""

# mypy: implicit-reexport
# ruff: noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio
    from importlib import metadata

    import uvloop

    from befund import pseudonyms
    from befund.cli import cases, doctor, files, going_on, lookups, output, probes, skill, starting
    from befund.cli.mcp import session
    from befund.cli.printing import panel
    from befund.launch import standalone, worker
    from befund.report import hiding, page, terminal
    from befund.rpc import health
else:
    _PACKAGES = {
        "": ("asyncio", "uvloop"),
        "importlib.": ("metadata",),
        "befund.": ("pseudonyms",),
        "befund.cli.": (
            "cases",
            "doctor",
            "files",
            "going_on",
            "lookups",
            "output",
            "probes",
            "skill",
            "starting",
        ),
        "befund.cli.mcp.": ("session",),
        "befund.cli.printing.": ("panel",),
        "befund.launch.": ("standalone", "worker"),
        "befund.report.": ("hiding", "page", "terminal"),
        "befund.rpc.": ("health",),
    }

    def __getattr__(name: str) -> object:
        for package, names in _PACKAGES.items():
            if name in names:
                return import_module(package + name)
        raise AttributeError(name)
