//! No row is lost, added or changed on a guess.

use oubliette_import::{DateOrder, DecimalMark, Format};
use oubliette_protocol::{Column, Type};

use crate::{Table, append, import, read};

/// Checks that `text` is refused under `format` with the advice `flag`, and reads it with `answer`.
#[track_caller]
fn asks(
    text: impl AsRef<[u8]>,
    format: &Format,
    flag: &str,
    answer: impl Fn(&mut Format),
) -> Table {
    let failure = read(&text, format, None).unwrap_err();
    assert!(failure.help.as_ref().unwrap().contains(flag), "{failure:?}");
    let mut format = format.clone();
    answer(&mut format);
    read(text, &format, None).unwrap()
}

#[test]
fn stray_quotes_swallow_no_rows_of_another_width() {
    let mut format = Format::default();
    let long =
        "id,said,who\n1,\"opens,a\n2,more,b\n3,yes, really,c\n4,more,c\n5,pipe 12\",d\n6,end,e\n";
    assert_eq!(asks(long, &format, "--quote", |it| it.quotes = Some(true)).rows.len(), 2);
    let short = long.replace("yes, really,c", "yes").replace(',', "\t");
    for short_rows in [false, true] {
        format.short_rows = short_rows;
        let table =
            asks(&short, &format, "--quote", |it| (it.quotes, it.short_rows) = (Some(false), true));
        assert_eq!(table.rows.len(), 6);
    }
}

#[test]
fn a_year_in_the_future_decides_no_order() {
    let text = "id,due\n1,26-12-20\n2,31-01-15\n";
    let table = asks(text, &Format::default(), "--date-order", |it| {
        (it.date_order, it.first_year) = (Some(DateOrder::YearFirst), Some(2000));
    });
    assert_eq!(table.shown(), "1|2026-12-20 / 2|2031-01-15");
}

#[test]
fn a_row_with_a_blank_or_a_digit_does_not_become_names() {
    for text in [
        "Ann Lee,,HIV\nBob Ray,1950-01-02,flu\nCy Dunn,1960-03-04,cold\n",
        "Ann Lee,NA,HIV\nBob Ray,44,flu\nCy,55,cold\n",
        "Ann Lee,555-1234,HIV\nBob Ray,(020) 555-9876,flu\n",
        "Ann,E11.9\nBob,I10\nCy,J45.909\n",
        "Ann,I10\nBob,E11.9\n",
        "Ann,12 High St\nBob,3 Low Road\n",
        "Ann,Ward 3\nBob,Ward 5\n",
        "Ann,Type 2 diabetes\nBob,flu\n",
    ] {
        let table = asks(text, &Format::default(), "--header-rows", |it| it.header_rows = Some(0));
        assert_eq!(table.rows.len(), text.lines().count());
    }
}

#[test]
fn codes_and_lists_do_not_become_numbers() {
    for (text, rows) in [
        ("a\n250.00\n401.9\n428.0\n486\n", "'250.00' / '401.9' / '428.0' / '486'"),
        ("a\n428.0\n486\n", "'428.0' / '486'"),
        ("a\n1.10\n1.9\n1.2\n", "'1.10' / '1.9' / '1.2'"),
        ("a\n\"101,102\"\n\"101,102,103\"\n104\n", "'101,102' / '101,102,103' / '104'"),
        ("a,b\n\"101,102\",0.5\n", "'101,102'|0.5"),
        ("id\ta\n1\t1,2\n2\t3\n3\t4,10\n", "1|'1,2' / 2|'3' / 3|'4,10'"),
    ] {
        let table =
            asks(text, &Format::default(), "--text", |it| it.text_columns = vec!["a".into()]);
        assert_eq!(table.shown(), rows);
    }
}

#[test]
fn zeros_that_are_dropped_unasked_are_noted() {
    let appended = append("a\n250.00\n250\n", &[Column::new("a", Type::Double)]);
    for table in [appended, import("a\n1.0\n2.25\n")] {
        assert!(table.unwrap().notes[0].contains("are one value"));
    }
}

#[test]
fn a_total_is_not_kept_unasked() {
    for (footer, skip_last, short_rows) in [
        ("Total beds,22", 0, false),
        ("Total (2 wards),22", 0, false),
        (",22", 0, false),
        ("Total,22\nAverage,11", 0, false),
        ("Total,22\nSource: NHS,", 0, false),
        ("Total,22\nSource: NHS", 1, false),
        ("Total,22\nSource: NHS", 0, true),
    ] {
        let (text, rows) = (format!("w,b\nn,10\ns,12\n{footer}\n"), footer.lines().count() as u64);
        let mut format = Format::default();
        (format.skip_last, format.short_rows) = (skip_last, short_rows);
        let without =
            asks(&text, &format, &format!("--skip-last {rows} "), |it| it.skip_last = rows);
        assert_eq!(without.shown(), "'n'|10 / 's'|12");
        let with = asks(&text, &format, "to keep it", |it| it.keep_total = true);
        assert_eq!(with.rows.len() as u64, 2 + rows - skip_last);
    }
}

#[test]
fn a_guess_at_the_encoding_garbles_no_word() {
    for (bytes, encoding, word) in [
        (&b"\xA3ukasz"[..], "windows-1250", "Łukasz"),
        (b"Micha\xB3", "windows-1250", "Michał"),
        (b"M\x9Fller", "macintosh", "Müller"),
        (b"M\x81ller", "macintosh", "MÅller"),
    ] {
        let text = [b"id,name\n1,", bytes].concat();
        let table =
            asks(text, &Format::default(), "--encoding", |it| it.encoding = Some(encoding.into()));
        assert_eq!(table.shown(), format!("1|'{word}'"));
    }
}

#[test]
fn naming_the_decimal_mark_merges_no_codes() {
    let mut format = Format::default();
    format.decimal = Some(DecimalMark::Comma);
    let table =
        asks("a;b\n1,1;x\n1,10;y\n", &format, "--text", |it| it.text_columns = vec!["a".into()]);
    assert_eq!(table.shown(), "'1,1'|'x' / '1,10'|'y'");
}
