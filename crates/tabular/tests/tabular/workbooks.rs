use oubliette_import::DecimalMark;
use oubliette_protocol::Type;

use crate::{assert_refused, import, read, sample};

#[test]
fn one_of_several_sheets_must_be_named() {
    let book = sample("libreoffice.xlsx");
    assert_refused(
        import("libreoffice.xlsx"),
        "2 sheets with values; name one with --sheet: \"Beds\"",
    );
    assert_refused(read(&book, |it| it.sheet = Some("x".into()), None), "no sheet \"x\"");
    assert_refused(read(&book, |it| it.sheet = Some("Empty".into()), None), "empty");
    assert_refused(read(b"a\n1\n", |it| it.sheet = Some("x".into()), None), "not an xlsx");
}

#[test]
fn a_sheets_title_and_total_are_found_and_its_formulas_give_their_values() {
    let book = sample("libreoffice.xlsx");
    let asked = read(&book, |it| it.sheet = Some("beds".into()), None);
    assert_refused(asked, "row 6: the last row could be a total");
    let table =
        read(&book, |it| (it.sheet, it.skip_last) = (Some("Beds".into()), 1), None).unwrap();
    assert_eq!(table.shown(), "north|10|1985-01-30|08:30:00|0.25 / south|30|2020-02-29|09:00:00|_");
    assert!(table.schema().starts_with("ward TEXT, beds BIGINT, opened DATE"), "{table:?}");
}

#[test]
fn a_formula_that_was_never_computed_does_not_become_null() {
    let asked = read(&sample("formulas.xlsx"), |it| it.sheet = Some("Beds".into()), None);
    assert_refused(asked, "row 4 has a formula without a value");
}

#[test]
fn the_decimal_mark_of_text_changes_no_number() {
    let staff = |it: &mut oubliette_import::Format| {
        (it.sheet, it.decimal) = (Some("Staff".into()), Some(DecimalMark::Comma));
    };
    assert_eq!(read(&sample("formulas.xlsx"), staff, None).unwrap().shown(), "Ann|1.5 / Bob|1.250");
}

#[test]
fn a_code_keeps_the_zeros_that_its_cell_shows() {
    let (book, mut table) = (sample("codes.xlsx"), import("codes.xlsx").unwrap());
    assert_eq!(table.shown(), "00501|008.45|7 / 10001|250.0|1234.5");
    table.columns[0] = oubliette_protocol::Column::new("zip", Type::Int);
    assert_refused(read(&book, |_| (), Some(&table.columns)), "--number");
    let numbers = read(&book, |it| it.number_columns = vec!["zip".into()], None).unwrap();
    assert_eq!(numbers.rows[0][0], 501.into());
}
