import shlex
from pathlib import Path

import pytest

MODEL = "--model local:test --base-url URL"
INVESTIGATE = f"investigate bug.md --repo shop {MODEL}"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"investigate nope.md --repo shop {MODEL}", "nope.md: No such file"),
        (f"investigate empty.md --repo shop {MODEL}", "empty.md is empty"),
        (f"investigate empty.json --repo shop {MODEL}", "empty.json is empty"),
        ("leads empty.json --repo shop", "empty.json is empty"),
        (f"investigate shop --repo shop {MODEL}", "Is a directory"),
        (f"investigate shop.sqlite --repo shop {MODEL}", "not text"),
        (f"investigate bug.md {MODEL}", "--repo DIR"),
        ("investigate bug.md --repo shop", "`befund leads` needs no model"),
        ("investigate bug.md --repo shop --model gpt-5", "PROVIDER:NAME"),
        ("investigate bug.md --repo shop --model openai:gpt-5", "OPENAI_API_KEY"),
        ("investigate bug.md --repo shop --model local:x", "--base-url"),
        ("investigate bug.md --repo shop --model qwen3:8b --base-url URL", "write local:qwen3:8b "),
        ("investigate bug.md --repo shop --model gpt-4o --base-url URL", "write local:gpt-4o "),
        (f"{INVESTIGATE} --log 'nope/*.log'", "nope/*.log"),
        (f"{INVESTIGATE} --log -", "standard input is empty"),
        (f"investigate - --repo shop --log - {MODEL}", "only one input"),
        (f"{INVESTIGATE} -m 'It is wrong'", "either a REPORT"),
        (f"investigate --repo shop {MODEL}", "either a REPORT"),
        (f"investigate -m ' ' --repo shop {MODEL}", "the report is empty"),
        ("leads -m \udcff --repo shop", "UTF-8"),
        (f"{INVESTIGATE} --rev v1", "git"),
        (f"{INVESTIGATE} --rev ''", "--rev is empty"),
        ("leads bug.md --db shop.sqlite --rev v1", "--rev needs a repository"),
        ("leads bug.md --db shop.sqlite --include a", "--include needs a repository"),
        ("serve mcp --log -", "save it to a file"),
        ("affected last -o bug.md", "--force"),
        ("affected last -o -", "goes into a file"),
        ("recheck last", "no case"),
        (f"{INVESTIGATE} --db shop.sqlite --config hides.toml", "(near: customers.city"),
        ("leads bug.md --db shop.sqlite --config hides.toml", "(near: customers.city"),
        ("tool db.schema --db shop.sqlite --config hides.toml", "(near: customers.city"),
        ("tool db.query --repo shop", "no source has the tool 'db.query'; they have source."),
        ("tool nope --help", "source.search"),
        ("""tool db.query '{"table": "orders", "where": [{}]}' --db shop.sqlite""", " in where[0]"),
        ("""tool db.query '{"table": "orders", "limit": 0}' --db shop.sqlite""", "value for limit"),
        ("verify c.befund", "befund import c.befund"),
        (f"investigate bug.md --repo nope {MODEL}", "nope"),
        (f"{INVESTIGATE} --db bug.md", "not a"),
        (f"{INVESTIGATE} --db nope.sqlite", "nope.sqlite"),
        (f"{INVESTIGATE} --db ''", "bad option: --db: "),
        (f"{INVESTIGATE} --db env:NOPE", "NOPE"),
        (f"{INVESTIGATE} --log nope.log", "nope.log"),
        (f"{INVESTIGATE} --source nope", "nope"),
        (f"{INVESTIGATE} --attach nope.txt", "nope.txt"),
        (f"{INVESTIGATE} --max-cost lots", "--max-cost"),
        (f"{INVESTIGATE} --max-cost 0", "--max-cost"),
        (f"{INVESTIGATE} --max-tokens 10", "too small"),
        (f"{INVESTIGATE} --effort extreme", "--effort"),
        (f"{INVESTIGATE} --config nope.toml", "nope.toml"),
        (f"{INVESTIGATE} --config typo.toml", "unknown key 'lean_lop'"),
        (f"{INVESTIGATE} --investigation-config typo.toml", "unknown key 'lean_lop'"),
        (f"{INVESTIGATE} --investigation-config fast", "startup-batch"),
        (f"{INVESTIGATE} --store bug.md", "bug.md"),
        (f"{INVESTIGATE} --controller 127.0.0.1:1", "--source NAME"),
        (f"{INVESTIGATE} --source \udcff", "--source"),
        ("leads bug.md", "--repo DIR"),
        ("leads bug.md --repo nope", "nope"),
        ("tool shell --repo shop", "source.search"),
        ("tool source.search '{' --repo shop", "JSON"),
        ("tool source.search '\"\udcff\"' --repo shop", "UTF-8"),
        ("""tool source.search '{"pattern": "x"}' --repo shop""", '(path_prefix="" searches'),
        ("show last", "no case"),
        ("resume abc", "no case"),
        ("delete ''", "no case"),
        ("report last -o report.pdf", ".html or .md"),
        ("import nope.befund", "nope.befund"),
        ("import bug.md", "package"),
        ("demo --model local:x", "--base-url"),
    ],
    ids=ascii,
)
def test_one_clear_message_and_nothing_left_behind(project, command, cause):
    Path("empty.md").write_text("\n")
    Path("empty.json").write_text('{"title": "", "body": "", "comments": []}')
    Path("typo.toml").write_text("lean_lop = true")
    Path("hides.toml").write_text('hidden_columns = ["customer.city"]')
    before = set(Path().rglob("*"))
    result = project.run(*shlex.split(command.replace("URL", project.model.url)))
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("befund: ")
    assert cause in result.err
    assert len(result.err.splitlines()) <= 2
    assert set(Path().rglob("*")) == before
    assert not project.store.exists()
    assert project.model.requests == []


@pytest.mark.parametrize("option", ["--db", "--log", "--repo"])
def test_a_variable_in_place_of_a_path_gets_a_hint(project, option):
    for command in (["doctor"], ["investigate", "bug.md"]):
        for given in ("SHOP_URL", "$SHOP_URL", "${SHOP_URL}", "shop.url"):
            result = project.run(*command, option, given, *project.model_options)
            assert result.status != 0
            assert ("write env:" in result.out + result.err) == (given != "shop.url")
            assert given == "shop.url" or "write env:SHOP_URL" in result.out + result.err
