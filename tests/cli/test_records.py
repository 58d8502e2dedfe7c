import csv
import io
from decimal import Decimal

import pytest

from befund.cli.records import RecordList
from befund.tool_gateway.database.cells import literal
from befund.v1.capture_pb2 import Line, Section


def written(*cells, columns=("value",)):
    listed = RecordList(file := io.BytesIO())
    listed.add(Section(columns=columns, lines=[Line(cells=cells)]))
    listed.close("")
    return file.getvalue().decode("utf-8-sig")


def table(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *(
            (text, text)
            for text in ['O\'Neil, "Ann" ', "a\\n\nb", "Mo\u0308hre\xa0東京", "NULL", "-5"]
        ),
        *((text, text) for text in ["wait…", "007", "ann@example.com", "X11; Linux", "a'b"]),
        (-9007199254740993, "-9007199254740993"),
        (Decimal("-0.10"), "-0.10"),
        (1e-7, "1e-07"),
        (True, "true"),
        (b"text as bytes", "text as bytes"),
        (b"\x00\xff", "x'00ff'"),
    ],
    ids=ascii,
)
def test_a_cell_holds_the_value_and_not_its_literal(value, expected):
    assert table(written(literal(value))) == [["befund_record", "value"], ["1", expected]]


def test_null_differs_from_empty_text_and_a_cut_shows():
    text = written(literal(None), literal(""), literal("one two three", 7), columns="abc")
    assert text.endswith('1,,"","one two…"\r\n')


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("start", ["", " ", "\t", "\r", "a;", "a; ", "a\t", "a\n", 'a;"', '",'])
@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\uff1d1"])
def test_no_cell_is_a_formula_wherever_a_spreadsheet_splits(delimiter, start, formula):
    text = written(literal(start + formula), columns=[start + formula])
    cells = [cell.lstrip() for row in table(text, delimiter) for cell in row]
    assert formula in text
    assert [cell for cell in cells if cell.startswith(formula[0])] == []
