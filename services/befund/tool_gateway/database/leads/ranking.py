"""The tables that matter: those near the report's rows, on its topic, and used by its code.

A score is a weighted sum of signals, most of them from 0 to 1, and reads as log odds.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from befund.redaction.names import words
from befund.tool_gateway.database.catalog import Table, squeeze
from befund.tool_gateway.database.leads.nearness import Scores, scaled
from befund.tool_gateway.database.leads.samples import Sample
from befund.tool_gateway.database.leads.scout import Finds
from befund.tool_gateway.lead_finder import LeadsRequest
from befund.tool_gateway.mentions import stem
from befund.tool_gateway.odds import shares, weighted

_WEIGHTS = {
    # By the report's rows.
    "own": 0.65,
    "near": 1.15,
    "near_best": 1.5,
    "refers": 1.5,
    "between": 0.75,
    "access": 0.9,
    # By the report's words, and by its code.
    "topic": 1.2,
    "columns": 1.65,
    "code_topic": 0.8,
    "quoted": 1.1,
    "used": 0.25,
    # By the table alone.
    "empty": -2.1,
    "record": -2,
    "events": -1.15,
    "hub": -0.3,
}
# Who may do what is decided by rows, and reports do not use these words for it.
_ACCESS = re.compile(r"(?i)permission|privilege|role|grant|acl|group|access_?level")
# These are written, and decide nothing.
_RECORD = re.compile(
    r"(?i)(?<!cata)log$|history|audit|analytic|cache|session$|stats?$|content_type|change$"
)
_MANY_EVENTS = 100
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{2,}")


def rank_tables(finds: Finds, request: LeadsRequest) -> Scores:
    """Best first. The scores add up to 1."""
    by_words = _word_signals(finds, request)
    signals = {
        table: _row_signals(finds, sample) | {name: x[table] for name, x in by_words.items()}
        for table, sample in finds.samples.items()
    }
    chances = zip(signals, shares([weighted(x, _WEIGHTS) for x in signals.values()]), strict=True)
    return dict(sorted(chances, key=lambda each: -each[1]))


def _row_signals(finds: Finds, sample: Sample) -> dict[str, float]:
    table, near = sample.table, finds.near
    # Also where no row does so: that row may be the one that is missing.
    targets = {x.target: near.own[x.target] for x in table.links if x.target in near.own}
    targets.pop(table, None)
    things = [fit for each, fit in targets.items() if not finds.samples[each].holds_people]
    has_many = len(sample.rows) > _MANY_EVENTS or not sample.whole
    return {
        "own": near.own.get(table, 0),
        "near": math.sqrt(near.ties.get(table, 0)),
        "near_best": near.ties_to_best.get(table, 0),
        "refers": max(things, default=0) / math.sqrt(len(table.links) or 1),
        "between": sorted([0, 0, *targets.values()])[-2],
        "access": table in near.ties and _ACCESS.search(table.name) is not None,
        "empty": sample.is_empty,
        "record": _RECORD.search(table.name) is not None,
        # Orders and bookings show a fault. It mostly lies in what they were made from.
        "events": has_many and len(table.links) > 1 and not table.is_link_table,
        "hub": math.log1p(len(table.backlinks)),
    }


def _word_signals(finds: Finds, request: LeadsRequest) -> dict[str, Scores]:
    samples, said = finds.samples, finds.mentions.weights
    quoted: dict[str, float] = defaultdict(float)
    for place, text in enumerate(
        [" ".join([request.quoted, *request.trail.lines]), *request.places]
    ):
        for name in set(_IDENTIFIER.findall(text)):
            quoted[words(name)] += 1 / (2 + place)
    code_words: dict[str, float] = defaultdict(float)
    for name, weight in quoted.items():
        for part in name.split("_"):
            code_words[stem(part)] = min(1.5, code_words[stem(part)] + weight)
    used = ((name, math.sqrt(chance)) for name, chance in request.trail.identifiers.items())
    in_report, in_code = scaled(_by_name(samples, said)), scaled(_by_name(samples, code_words))
    return {
        "topic": {table: max(in_report[table], in_code[table]) for table in samples},
        "columns": scaled(_by_columns(samples, said)),
        "code_topic": in_code,
        "quoted": scaled(_by_identifiers(samples, quoted.items())),
        "used": scaled(_by_identifiers(samples, used)),
    }


def _by_name(samples: Mapping[Table, Sample], weights: Mapping[str, float]) -> Scores:
    """Names run words together, as in `pricelistitem`, so a longer word may be anywhere in one."""
    parts = {table: [stem(part) for part in words(table.name).split("_")] for table in samples}
    found = {
        table: [w for w in weights if any(w == part or (len(w) > 3 and w in part) for part in own)]
        for table, own in parts.items()
    }
    spread = Counter(word for named in found.values() for word in named)
    scores = {}
    for table, named in found.items():
        own = parts[table]
        # The first part may be the name of the application.
        main = "".join(own[1:] or own)
        covered = min(1.0, sum(len(word) for word in named if word in main) / max(1, len(main)))
        worth = (weights[w] ** 0.5 * math.log(1 + len(samples) / spread[w]) for w in named)
        scores[table] = math.hypot(*worth) * (0.3 + 0.7 * covered)
    return scores


def _by_columns(samples: Mapping[Table, Sample], weights: Mapping[str, float]) -> Scores:
    found = {
        table: {stem(p) for c in table.visible for p in words(c.name).split("_")} & weights.keys()
        for table in samples
    }
    return _by_rarity(found, weights)


def _by_identifiers(
    samples: Mapping[Table, Sample], in_code: Iterable[tuple[str, float]]
) -> Scores:
    """Code that spells out a table's or a column's name."""
    weights = {squeeze(name): weight for name, weight in sorted(in_code, key=lambda x: x[1])}
    found = {}
    for table in samples:
        columns = (words(column.name).removesuffix("_id") for column in table.visible)
        names = {table.bare_name, table.bare_name.partition("_")[2]}
        names |= {name for name in columns if "_" in name}
        found[table] = set(map(squeeze, names)) & weights.keys()
    return _by_rarity(found, weights)


def _by_rarity(found: Mapping[Table, set[str]], weights: Mapping[str, float]) -> Scores:
    spread = Counter(word for named in found.values() for word in named)
    return {
        table: math.hypot(*(min(1, weights[w]) / math.sqrt(spread[w]) for w in named))
        for table, named in found.items()
    }
