"""One command's settings: flags over environment over config files."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

import platformdirs

from befund.cli.files import is_stream, read_toml
from befund.cli.options import PROFILES, Flags
from befund.cli.output import note
from befund.cli.settings.preferences import (
    HIDING,
    KINDS,
    Gateway,
    Preferences,
    SourceEntry,
    TaskModel,
    provider_of,
    read_preferences,
)
from befund.cli.settings.trust import confine
from befund.configuration import default_store, parse_config
from befund.errors import BefundError
from befund.provider_names import AGENT, PROVIDERS
from befund.text import compact_json
from befund.v1.capture_pb2 import Source
from befund.v1.events_pb2 import Settings
from befund.v1.exchange_pb2 import ModelChoice

PROJECT_FILE = "befund.toml"
_VARIABLES = ("model", "base_url", "store", "controller", "tool_gateway", "ca_file")


@dataclass(frozen=True)
class IgnoredSource:
    """A source that a found file names and may not, with nothing given in its place."""

    name: str
    file: Path

    @property
    def problem(self) -> str:
        return f"{self.file} is not trusted to name the source '{self.name}'"

    @property
    def fix(self) -> str:
        option = shlex.join(["--config", str(self.file)])
        return f"If you trust that file, add {option}; else pick the sources with --source NAME."


@dataclass(frozen=True)
class IgnoredKeys:
    """What a found file sets and may not."""

    file: Path
    keys: Sequence[str]
    # All that it names.
    sources: Mapping[str, SourceEntry]


def warn_of(ignored: Iterable[IgnoredKeys]) -> None:
    for each in ignored:
        if each.keys:
            note(
                f"Ignored in {each.file}: {', '.join(each.keys)}. "
                "If you trust that file, name it with --config or BEFUND_CONFIG."
            )


@dataclass(frozen=True)
class Setup:
    preferences: Preferences
    config_files: tuple[Path, ...] = ()
    ignored_sources: tuple[IgnoredSource, ...] = ()
    # The token cap comes from a found file, so it cannot stand in for an unknown price.
    max_tokens_unchosen: bool = False
    # From --rev, by source.
    revisions: Mapping[str, str] = field(default_factory=dict)
    # A folder in the store with sources that are to stay with the case.
    kept: Path | None = None

    @property
    def store(self) -> Path:
        return Path(self.preferences.store or default_store())

    @property
    def source_names(self) -> list[str]:
        """Empty for all of them."""
        return list(self.preferences.source)

    @property
    def settings(self) -> Settings:
        given = self.preferences
        return Settings(
            model=_choice(given) if given.model or given.effort else None,
            task_models={task: _choice(chosen) for task, chosen in given.tasks.items()},
            max_cost_usd=f"{given.max_cost:f}" if given.max_cost else "",
            max_tokens=given.max_tokens or 0,
            context_size=given.context_size or 0,
            max_output_tokens=given.max_output_tokens or 0,
            sources=[
                Source(name=name, revision=self.revisions.get(name, ""))
                for name in self.source_names
            ],
            real_values=given.real_values or None,
            max_tokens_unchosen=self.max_tokens_unchosen,
        )

    @property
    def policy(self) -> str:
        """The profile's keys as JSON, which the controller checks; empty if none was chosen."""
        profile = self.preferences.investigation_config
        if profile is None:
            return ""
        if profile in PROFILES:
            name = "investigation.toml" if profile == "default" else f"investigation.{profile}.toml"
            profile = str(files("befund") / "config" / name)
        elif not os.path.lexists(profile):
            problem = f"there is no profile {profile}; give a file or one of {', '.join(PROFILES)}"
            raise BefundError("INVALID_CONFIG", problem)
        try:
            return compact_json(read_toml(Path(profile), "the profile"))
        except TypeError:
            raise BefundError("INVALID_CONFIG", f"{profile}: no key takes a date or time") from None


def _choice(chosen: Preferences | TaskModel) -> ModelChoice:
    return ModelChoice(name=chosen.model or "", effort=chosen.effort or "")


def models_of(settings: Settings) -> set[str]:
    return {each.name for each in (settings.model, *settings.task_models.values()) if each.name}


def user_config() -> Path:
    return platformdirs.user_config_path("befund") / PROJECT_FILE


def resolve(
    flags: Flags,
    *,
    project: bool = True,
    all_sources: bool = False,
    lookups: bool = False,
    on_ignored: Callable[[Iterable[IgnoredKeys]], None] = warn_of,
) -> Setup:
    """`project` also reads the befund.toml files that lie around, as far as they are trusted.

    `all_sources` refuses to go on without a source that one of them names.
    `lookups` is for commands that look into sources without a case, and so may use `tool_gateway`.
    """
    named = flags.config or os.environ.get("BEFUND_CONFIG")
    user_files = [user_config()] if user_config().is_file() else []
    named_files = [Path(named)] if named else []
    below = [read_preferences(path) for path in user_files]
    above = [*map(read_preferences, named_files), _from_environment(), from_flags(flags)]
    own = layered(*below, *above)

    found, ignored = [], []
    flagged_kinds = {kind for key, kind in KINDS.items() if getattr(flags, key)}
    trusted = {path.resolve() for path in (*user_files, *named_files)}
    for path in _project_files(flags) if project and not named else ():
        if path.resolve() not in trusted:
            project_file = read_preferences(path)
            kept, dropped = confine(project_file, path.parent, own)
            ignored += [
                IgnoredSource(name, path)
                for name, source in project_file.sources.items()
                if name not in kept.sources
                and source.kind not in flagged_kinds
                and not (flags.source or own.controller)
            ]
            if ignored and all_sources:
                raise BefundError("INVALID_CONFIG", f"{ignored[0].problem}.\n{ignored[0].fix}")
            below.append(kept)
            found.append(path)
            on_ignored([IgnoredKeys(path, dropped, project_file.sources)])
    merged = layered(*below, *above)
    if not lookups:
        merged = merged.model_copy(update={"tool_gateway": None})
    if project:
        _refuse_local_options(flags, merged, merged.tool_gateway or merged.controller)
    is_unchosen = bool(merged.max_tokens and not own.max_tokens)
    return Setup(merged, (*user_files, *found, *named_files), tuple(ignored), is_unchosen)


def _refuse_local_options(flags: Flags, given: Preferences, address: str | None) -> None:
    if address and (flags.repo or flags.db or flags.log or flags.include or flags.base_url):
        raise BefundError(
            "INVALID_ARGUMENT",
            f"{address} has its own sources and endpoints: pick them with --source NAME, "
            "in place of --repo, --db, --log, --include and --base-url",
        )
    # Going on would let the user believe that these are hidden.
    if address and given.hiding:
        raise BefundError(
            "INVALID_CONFIG",
            f"your {' and '.join(given.hiding)} cannot hold at {address}: move them to "
            "its tool gateway's config",
        )


def _merge(lower: Preferences, upper: Preferences) -> Preferences:
    update = {key: value for key, value in upper if value}
    update |= {key: getattr(lower, key) + getattr(upper, key) for key in HIDING}
    if "real_values" in upper.model_fields_set:
        update["real_values"] = upper.real_values
    update["sources"] = _merge_sources(lower.sources, upper.sources)
    if upper.store and not upper.controller:
        update["controller"] = None

    # Whoever names a model must not find the case going to one that a lower layer gave a task.
    efforts = {task: TaskModel(effort=one.effort) for task, one in lower.tasks.items()}
    update["tasks"] = (efforts if upper.model else lower.tasks) | upper.tasks

    # An endpoint given with a model stays with that provider, and never sees another's key.
    if upper.model and upper.base_url:
        upper = _bound(upper)
        update["base_url"] = None
    base_urls = lower.llm_gateway.base_urls | upper.llm_gateway.base_urls
    gateway = dict(lower.llm_gateway) | dict(upper.llm_gateway) | {"base_urls": base_urls}
    update["llm_gateway"] = Gateway(**gateway)
    return lower.model_copy(update=update)


def _bound(given: Preferences) -> Preferences:
    """With `base_url` filed under the provider of `model`."""
    if not given.base_url or given.model == AGENT:
        return given
    if provider_of(given.model) not in PROVIDERS:
        raise BefundError(
            "INVALID_ARGUMENT",
            f"the model '{given.model}' lacks its provider: write local:{given.model} for an "
            f"OpenAI-compatible server. The providers are {', '.join(PROVIDERS.names())}",
        )
    base_urls = given.llm_gateway.base_urls | {provider_of(given.model): given.base_url}
    gateway = given.llm_gateway.model_copy(update={"base_urls": base_urls})
    return given.model_copy(update={"base_url": None, "llm_gateway": gateway})


def layered(*layers: Preferences) -> Preferences:
    """Later layers win."""
    return _bound(reduce(_merge, layers, Preferences()))


def _merge_sources(
    lower: dict[str, SourceEntry], upper: dict[str, SourceEntry]
) -> dict[str, SourceEntry]:
    """Sources replace those of their own kind. One that is given again keeps its other keys."""
    replaced = {source.kind for source in upper.values()}
    earlier = {(each.kind, each.location): each for each in lower.values()}
    merged = {name: source for name, source in lower.items() if source.kind not in replaced}
    for name, source in upper.items():
        before = earlier.get((source.kind, source.location), source) if source.is_plain else source
        merged[_unused(name, merged)] = before.model_copy(update=source.given)
    return merged


def _from_environment() -> Preferences:
    values = {key: os.environ.get(f"BEFUND_{key.upper()}") or None for key in _VARIABLES}
    return parse_config(Preferences, values, "the environment").anchored(Path.cwd())


def from_flags(flags: Flags) -> Preferences:
    values: dict[str, Any] = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in vars(flags).items()
        if key in Preferences.model_fields and value is not None and value is not False
    }
    sources = values["sources"] = {}
    for key in KINDS:
        locations = list(dict.fromkeys(getattr(flags, key) or ()))
        for location in locations:
            name = key if len(locations) == 1 else _short_name(location) or key
            sources[_unused(name, sources)] = {key: location}
    if flags.source:
        values["source"] = [*flags.source, *sources]
    return parse_config(Preferences, values, "bad option", _option_name).anchored(Path.cwd())


def _option_name(path: Sequence[int | str]) -> str:
    """`max_cost`, `source.0` and `sources.NAME.db` come from --max-cost, --source and --db."""
    key = path[-1] if path[0] == "sources" else path[0]
    return f"--{key}".replace("_", "-")


def _short_name(location: str) -> str:
    """The model reads it, so it is never a part of a URL, which may hold a password."""
    if "://" in location or is_stream(location):
        return ""
    name = Path(location.removeprefix("env:")).absolute().name
    return name if name.isprintable() else ""


def _unused(name: str, taken: dict[str, Any]) -> str:
    names = (name, *(f"{name}{number}" for number in range(2, len(taken) + 2)))
    return next(each for each in names if each not in taken)


def _project_files(flags: Flags) -> Iterator[Path]:
    """The nearest one on the way up to this checkout's root, then that of each --repo."""
    way_up = [Path.cwd(), *Path.cwd().parents]
    root = next((at for at, folder in enumerate(way_up) if (folder / ".git").exists()), 0)
    nearest = [folder for folder in way_up[: root + 1] if (folder / PROJECT_FILE).is_file()][:1]
    repositories = [Path(os.path.realpath(repo)) for repo in flags.repo or ()]
    for folder in dict.fromkeys([*nearest, *repositories]):
        if (folder / PROJECT_FILE).is_file():
            yield folder / PROJECT_FILE
