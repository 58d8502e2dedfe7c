import pytest

from befund.report.columns import needed, needed_of_note

ROW = {
    "id": "7",
    "customer_id": "203",
    "customer_email": "'ilse@example.org'",
    "street": "'Am Anger 12'",
    "isActive": "5",
    "fee_cents": "850",
    "added_on": "'2026-03-04 10:00:00'",
    "deleted_at": "NULL",
    "options": "'{\"vat\": false}'",
}


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("The customer was charged.", []),
        ("The customer's email is stale.", ["customer_email"]),
        ("It went to ILSE@example.org.", ["customer_email"]),
        ("She is not active.", ["isActive"]),
        ("Fees are wrong.", ["fee_cents"]),
        ("Es kostet 8,50 EUR.", ["fee_cents"]),
        ("Since 4 March.", ["added_on"]),
        ("Since 14 March, 8500 of them.", []),
        ("One date is empty.", ["deleted_at"]),
        ('It has `"vat": false`.', ["options"]),
    ],
)
def test_a_claim_needs_the_keys_and_what_it_names_or_quotes(claim, expected):
    columns = list(ROW)
    kept = [columns[at] for at in needed(columns, [list(ROW.values())], claim)]
    assert kept == ["id", "customer_id", *expected]


def test_a_claim_may_name_a_column_by_another_form_of_its_word():
    assert needed(["id", "last_escalation", "title"], [], "It was escalated.") == [0, 1]


def test_cells_that_all_rows_share_are_quoted_only_if_needed():
    note = "by ticket_id; all status='held' owner_id,due=NULL city='Linz' public=1"
    assert needed_of_note(note, "1 is held, and never due.") == (
        "by ticket_id; with status='held' due=NULL"
    )
