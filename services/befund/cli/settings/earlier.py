"""A stored case's settings. Only flags change them: today's config may be another project's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from befund.cli.options import Flags
from befund.cli.settings import bindings
from befund.cli.settings.preferences import KINDS, Preferences, optional, read_preferences
from befund.cli.settings.setup import PROJECT_FILE, IgnoredKeys, Setup, from_flags, layered
from befund.cli.settings.trust import confine
from befund.enums import name_of
from befund.v1.capture_pb2 import Source, SourceKind
from befund.v1.controller_pb2 import Case


def as_it_was(setup: Setup, flags: Flags, case: Case) -> Setup:
    """But what is hidden today is hidden too."""
    today = setup.preferences
    keys = ("store", "controller", "ca_file", "llm_gateway", *today.hiding)
    place = Preferences(**{key: getattr(today, key) for key in keys})
    note = bindings.recall(setup, case.case_id) or bindings.Note(sources=today.sources)
    bound = Preferences(**{key: value for key, value in note if key != "config_files"})
    if today.databases and today.databases.isdisjoint(layered(bound, from_flags(flags)).databases):
        place = place.with_optional_columns()
    model = Preferences(model=case.settings.model.name)
    files = tuple(dict.fromkeys([*note.config_files, *_in_repositories(bound)]))
    given = layered(place, *_hiding_in(files), model, bound, from_flags(flags))
    # What was checked at the start may match in a database that the case does not use.
    checked = set(map(optional, (*bound.hidden_columns, *bound.personal_columns)))
    given = given.with_optional_columns(lambda entry: optional(entry) in checked)
    if not flags.source and (flags.repo or flags.db or flags.log):
        given = under_known_names(given, flags, case.settings.sources)
        given = given.model_copy(update={"source": tuple(given.sources)})
    return replace(setup, preferences=given, config_files=files, max_tokens_unchosen=False)


def at_odds_with_case(ignored: IgnoredKeys, setup: Setup, case: Case) -> IgnoredKeys:
    """Only a source that the case has with other settings. It takes no other key from a file."""
    if setup.preferences.controller:
        return replace(ignored, keys=())
    if not (note := bindings.recall(setup, case.case_id)):
        return ignored
    differing = {
        f"sources.{name}"
        for name, source in ignored.sources.items()
        if name in note.sources and not source.given.items() <= note.sources[name].given.items()
    }
    return replace(ignored, keys=[key for key in ignored.keys if key in differing])


def under_known_names(given: Preferences, flags: Flags, known: Sequence[Source]) -> Preferences:
    """A source that takes the place of a case's only one of its kind is what its evidence means."""
    renamed = {}
    for key, kind in KINDS.items():
        before = [each.name for each in known if name_of(SourceKind, each.kind) == kind]
        now = [name for name, each in given.sources.items() if each.kind == kind]
        is_alone = len(before) == len(now) == 1 and not flags.source
        if getattr(flags, key) and is_alone and before[0] not in given.sources:
            renamed[now[0]] = before[0]
    sources = {renamed.get(name, name): each for name, each in given.sources.items()}
    return given.model_copy(update={"sources": sources})


def _in_repositories(given: Preferences) -> list[Path]:
    folders = [each.location for each in given.sources.values() if each.kind == KINDS["repo"]]
    return [Path(folder) / PROJECT_FILE for folder in folders if folder]


def _hiding_in(files: Iterable[Path]) -> list[Preferences]:
    found = {path: read_preferences(path) for path in files if path.is_file()}
    confined = (confine(each, path.parent, Preferences())[0] for path, each in found.items())
    return [Preferences.model_validate(each.hiding) for each in confined]
