"""Near misses: statements and absences that are almost what a project's evidence shows."""

import pytest

from befund.controller.checks.statements import occurs
from tests.controller.answers import claim, diagnosis, lookup, opening, read, rows, search, shown
from tests.controller.test_probes import own
from tests.controller.test_statements import own_numbers

__all__ = ["own"]
FEES = 'base_fee_cents = 15 * weight\nshare = 0.19\ngröße_netto = {"DE": 1}\nhint = "Loading…"\n'
REFUSED = [
    "It is in tests/tax_fees.py.",
    "It is in app/fees.py.",
    "It is in app/billing.py.",
    "See app/share.tf.",
    "fee_cents is too high.",
    "It fails on line 6 of app/tax_fees.py.",
    "See `app/tax_fees.py` line 6.",
    "Compare {0}:88.",
    "It says `share = 0`.",
    "It says `5*weight`.",
    'It says `{{"DE ": 1}}`.',
    "land.net is zero.",
]
ACCEPTED = [
    "größe_netto is set on line 3 of app/tax_fees.py, and `base_fee_cents = 15*weight` above.",
    "tax_fees.py and ./app/tax_fees.py are one file; see {0}:2 and `tests/test_a.py`.",
    "invoice.net and land.code are never `NULL`, `None` or `false`, and no BETWEEN is used.",
]


@pytest.fixture
def judge(own):
    """Gives the categories of the corrections, and the diagnosis."""
    for name, text in {"app/tax_fees.py": FEES, "tests/test_a.py": "pass\n"}.items():
        (own.folder / "repo" / name).parent.mkdir()
        (own.folder / "repo" / name).write_text(text, encoding="utf-8")
    own.sql("CREATE TABLE land (code TEXT); INSERT INTO land VALUES ('DE')")
    own.sql("CREATE TABLE twins (id, land); INSERT INTO twins VALUES (1, 'AT'), (2, 'AT')")

    async def judged(asked, text, cite="{0}"):
        def conclude(request):
            names = shown(request)[-len(asked) :]
            said = claim(cite.format(*names), text=text.format(*names))
            return diagnosis() | {"chain": [said]}

        own.bench.script(opening(*asked, done=True), conclude)
        run = await own.bench.investigate()
        return run.categories, run.case.diagnosis

    return judged


def whole(path):
    return lookup("source.read", path=path)


async def test_near_misses_are_refused_and_right_statements_are_not(judge):
    land = lookup("db.query", table="land")
    asked = [whole("app/tax_fees.py"), whole("tests/test_a.py"), read(), rows(), land]
    assert [x for x in REFUSED + ACCEPTED if (await judge(asked, x))[0]] == REFUSED


async def test_a_file_of_a_listing_is_shown(judge):
    assert (await judge([whole("app"), whole("")], "See app/tax_fees.py and tests/."))[0] == []
    assert (await judge([whole("app"), whole("")], "See app/billing.py."))[0] == ["unshown_name"]


def test_a_time_version_or_amount_may_lack_its_end():
    assert all(occurs(x, "12:00:05.123 v2.4.1 19.00") for x in ("12:00:05", "v2.4", "19"))


async def test_a_page_size_and_a_number_in_an_id_are_the_models_own(judge):
    text = "All 40 invoices since INV7005 are wrong in UTF8, as is INV7001."
    _, found = await judge([rows(limit=40)], text)
    assert own_numbers(text, found.chain[0].own_numbers) == ["40", "7005"]


async def test_an_absence_needs_a_result_that_proves_it(judge):
    nets = rows(where="trim(country) = 'DE'", columns=["id", "country"])
    regex = lookup("source.search", pattern=r"vat_?rate|\bVAT\b", regex=True, path_prefix="")
    cases = [
        (lookup("db.query", table="twins"), "AT", "not_absent"),
        (nets, "country='DE'", "not_absent"),
        (nets, "country = 'AT'", None),
        (search("RATES"), "billing.py", "not_absent"),
        (whole("billing.py"), "RATES.get(country,0)", "not_absent"),
        (whole("billing.py"), "'DE'", "not_absent"),
        (whole("app/tax_fees.py"), "discount", None),
        (search("DEFAULT_RATE"), "RATES", "absence_unnamed"),
        (search("rates"), "RATES", "absence_unnamed"),
        (search("strip"), ".strip()", None),
        (regex, "vat_rate", None),
        (regex, "rate", "absence_unnamed"),
        (lookup("log.search", pattern="timeout"), "Timeout", None),
        (rows(where="country = 'AT'"), "FR", "absence_unnamed"),
        (rows(where="country = 'AT'"), "invoice for AT", None),
    ]
    found = []
    for asked, absent, _ in cases:
        text = f"No invoice or line has {absent}".replace("'AT'", "AT")
        categories, _ = await judge([asked], text, f"{{0}}:none:{absent}")
        found.append((absent, next(iter(categories), None)))
    assert found == [each[1:] for each in cases]


async def test_a_version_is_found_with_or_without_its_v(own, judge):
    (own.folder / "repo/version.txt").write_text("v2.6.2 follows 2.5.1\n")
    text = "It broke in v2.6.2, or 2.6.2, after v2.5.1 and before v2.7.0."
    _, found = await judge([whole("version.txt")], text)
    assert own_numbers(text, found.chain[0].own_numbers) == ["2.7.0"]
