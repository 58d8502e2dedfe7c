"""The repository as a kind of source: its settings, tools and leads."""

from typing import Annotated

from pydantic import Field

from befund.tool_gateway.kind import Kind, on_first_use
from befund.tool_gateway.repository.arguments import Blame, Diff, Log, Rank, Read, Search, Tags
from befund.tool_gateway.repository.config import RepositoryConfig
from befund.tool_gateway.repository.lead_finder import FINDER
from befund.tool_gateway.tool import Tool

TOOLS = (
    Tool(
        "source.search",
        "source.search(pattern,path_prefix,regex?:bool,ignore_case?,uses?:bool,glob?,context?,"
        'limit?,offset?) grep a folder or file, ""=all; uses: a name, by function',
        Search,
        on_first_use(f"{__package__}.search:search"),
        select=on_first_use(f"{__package__}.search:select"),
    ),
    Tool(
        "source.read",
        "source.read(path?,symbol?,callers?:bool) a file, file:10-40, a folder, or a function"
        " or class by name; also in node_modules/x, site-packages/x",
        Read,
        on_first_use(f"{__package__}.read:read"),
    ),
    Tool(
        "source.rank",
        "source.rank(text,path_prefix?) functions that fit a description",
        Rank,
        on_first_use(f"{__package__}.rank:rank"),
    ),
    Tool(
        "source.history",
        "source.history(kind:log|blame|diff|tags,path?,commit?,offset?) git; commit may be a..b;"
        " log takes text? (who added or removed it), blame path,first?,last?",
        Annotated[Log | Blame | Diff | Tags, Field(discriminator="kind")],
        on_first_use(f"{__package__}.history.tool:history"),
    ),
)

KIND = Kind(
    RepositoryConfig, on_first_use(f"{__package__}.repository:open_repository"), TOOLS, FINDER
)
