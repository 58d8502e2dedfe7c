import pytest

from befund.corrections import MAX_CORRECTIONS, MAX_HINT_CHARS, corrections_for, validator_for


def closed(**properties):
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required} | {
        "additionalProperties": False
    }


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


# Unions in unions, told apart by `operation` and `kind`, with constants and with enums.
VALIDATOR = validator_for(
    closed(next={"anyOf": [{"oneOf": [ref("query"), ref("stop")]}, {"type": "null"}]})
    | {
        "$defs": {
            "query": closed(
                operation={"const": "query"}, arguments={"oneOf": [ref("rows"), ref("schema")]}
            ),
            "stop": closed(operation={"const": "stop"}, reason={"type": "string"}),
            "rows": closed(
                kind={"enum": ["rows", "count"]}, filters={"type": "array", "items": ref("filter")}
            ),
            "schema": closed(kind={"const": "schema"}, table={"type": "string"}),
            "filter": closed(
                column={"type": "string"},
                value={"anyOf": [{"type": "integer"}, {"type": "string"}], "description": "a cell"},
            ),
        }
    }
)


def query(**arguments):
    return {"next": {"operation": "query", "arguments": arguments}}


def summary(answer, validator=VALIDATOR):
    return [
        (found.category, found.validation_path, list(found.validation_fields), found.hint)
        for found in corrections_for(validator, answer)
    ]


def test_a_valid_value_needs_no_correction():
    assert summary(query(kind="count", filters=[{"column": "id", "value": 1}])) == []


@pytest.mark.rule("S54", "S55")
@pytest.mark.parametrize("kind", ["rows", "count"])
def test_discriminators_lead_through_nested_unions_to_the_missing_field(kind):
    answer = query(kind=kind, filters=[{"column": "a", "value": 1}, {"column": "b"}])
    assert summary(answer) == [("missing_field", "/next/arguments/filters/1", ["value"], "a cell")]


@pytest.mark.rule("S56")
def test_a_wrong_type_is_not_a_missing_field():
    [found] = summary(query(kind="rows", filters=[{"column": "a", "value": []}]))
    path = "/next/arguments/filters/0/value"
    assert found == ("wrong_type", path, ["value"], "expected integer or string")


@pytest.mark.rule("S56")
@pytest.mark.parametrize("arguments", [{"kind": "sum", "table": "t"}, {"table": "t"}, {"kind": 1}])
def test_no_variant_is_guessed_from_an_unknown_discriminator(arguments):
    hint = "kind is one of: rows, count, schema"
    assert summary(query(**arguments)) == [("invalid_form", "/next/arguments", [], hint)]


@pytest.mark.rule("S56")
def test_no_variant_is_guessed_from_an_ambiguous_discriminator():
    twins = [closed(kind={"const": "a"}, **{name: {}}) for name in ("left", "right")]
    assert summary({"kind": "a"}, validator_for({"oneOf": twins})) == [("invalid_form", "", [], "")]


@pytest.mark.rule("S57")
def test_keys_that_the_caller_made_up_stay_out_of_paths():
    validator = validator_for(closed(labels={"additionalProperties": {"type": "integer"}}))
    found = summary({"labels": {"MADE-UP": "x"}, "ALSO-MADE-UP": 1}, validator)
    assert [each[:2] for each in found] == [("wrong_type", "/labels"), ("unknown_field", "")]
    assert "MADE-UP" not in str(found)


@pytest.mark.rule("S57")
def test_corrections_are_bounded_in_number_and_length():
    validator = validator_for({"items": {"enum": [f"choice{n}" for n in range(500)]}})
    found = corrections_for(validator, [0] * 5000)
    assert len(found) == MAX_CORRECTIONS
    assert {len(each.hint) for each in found} == {MAX_HINT_CHARS}


def test_a_lone_surrogate_is_judged_as_any_other_character():
    validator = validator_for({"type": "string", "maxLength": 1})
    assert not corrections_for(validator, "\ud800")
    assert corrections_for(validator, "\ud800\ud800")[0].hint == "at most 1 characters"
