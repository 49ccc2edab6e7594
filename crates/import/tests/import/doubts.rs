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
fn stray_quotes_swallow_no_short_rows_and_no_other_row_excuses_them() {
    for (text, rows) in [
        ("id,said,who\n1,\"opens\n2,more\n3,pipe 12\",d\n", 3),
        ("id,said,who\n1,\"opens\n2\n3,pipe 12\",d\n", 3),
        ("id,said,who\n1,\"opens,a\n2,pipe 12\",d\n3,\"Lee, Ann\"\n", 3),
        ("id,said,who\n1,\"Lee, Ann\"\n2,\"opens,a\n3,pipe 12\",d\n", 3),
        ("id,said,who\n1,plain,a\n2,\"opens only, b\n3, more, c\n4, pipe 12\",d\n5,end,e\n", 5),
        ("note,who\n\"opens,a\npipe 12\",d\n", 2),
        ("id,ditto\n1,\"\n2,\"\n", 2),
        ("id, said\n1, \"opens\n2, pipe 12\"\n", 2),
        ("note\n\"opens\npipe 12\"\n", 2),
        ("id,\"said\n1,more\n2,pipe 12\"\n3,end\n", 3),
    ] {
        let mut format = Format::default();
        format.short_rows = true;
        let table = asks(text, &format, "--quote none", |it| it.quotes = Some(false));
        assert_eq!(table.rows.len(), rows, "{text}");
    }
}

#[test]
fn prose_of_several_lines_is_one_value() {
    for value in ["12 High St, Flat 2\nLeeds, UK", "Dear Ann,\nthanks", "a\nb\nc\nd\nof 1,000"] {
        let table = import(format!("name,text,town\nAnn,\"{value}\",Rome\n")).unwrap();
        assert_eq!(table.shown(), format!("'Ann'|'{value}'|'Rome'"));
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
fn a_row_does_not_become_names_unless_something_shows_it() {
    for text in [
        "Ann Lee,,HIV\nBob Ray,1950-01-02,flu\nCy Dunn,1960-03-04,cold\n",
        "Ann Lee,NA,HIV\nBob Ray,44,flu\nCy,55,cold\n",
        "Ann Lee,555-1234,HIV\nBob Ray,(020) 555-9876,flu\n",
        "Ann,E11.9\nBob,I10\nCy,J45.909\n",
        "Ann,I10\nBob,E11.9\n",
        "Ann Lee,HIV\nBob Ray,flu\n",
        "ann,flu\nbob,cold\n",
        "Ann Lee,HIV\n",
        "Ann Lee\nBob Ray\n",
        "Ann,Kansas City,ID\nBob,Austin,TX\n",
        "Ann,Email\nBob,Post\nCy,Email\n",
        "u1,u2\nu3,u4\n",
        "a\nb\nc\n",
        "Ann,12 High St\nBob,3 Low Road\n",
        "Ann,Ward 3\nBob,Ward 5\n",
        "Ann,Type 2 diabetes\nBob,flu\n",
        "Ann,Flat 2\nBob,Room 5\n",
        "Ann,Flat 2\nBob,The Lodge\nCy,12 High St\n",
        "Ann Lee,1980-03-04,<5,pending\nBob Raya,1950-01-02,10,40\nCy,1950-01-03,11,41\n",
        "1001,Ann Lee,HIV,pending,pending\n1002,Bob Ray,Flu,2024-01-02,4.5\n1003,Cy,Flu,2024-01-03,4.7\n",
        "Ann,HIV,pending,pending\nBob,HIV,1,2\nCy,,3,4\nDi,Flu,5,7\n",
        "Ann,HIV\nBob,\nCy,HIV\n",
        "p01,flu\np02,HIV\n",
        ",Ann,HIV\n,Bob,flu\n",
        ",Ann,flu\n,Bob,HIV\n",
        ",Ann,HIV\n7,Bob,flu\n,Cy,cold\n",
    ] {
        let table = asks(text, &Format::default(), "--header-rows", |it| it.header_rows = Some(0));
        assert_eq!(table.rows.len(), text.lines().count());
    }
}

#[test]
fn an_ordinary_header_above_text_needs_no_flag() {
    for text in [
        "Name,Town\nAnn,Rome\n",
        "Name,Town,\nAnn,Rome,\n",
        ",name,town\n,Ann,Rome\n",
        ",Name,Town\n0,Ann,Rome\n",
        "name,id,2019,total\nAnn,1,5,7\n",
        "name,2019,2020\nAnn,5.5,70000\n",
        "name,icd10\nAnn,I10\n",
        "Name,Q7\nAnn,yes\n",
        "Name,Address 1,Address 2\nAnn,12 High St,Flat 2\n",
    ] {
        let table = import(text).expect(text);
        assert!(table.rows.len() == 1 && table.names().contains(&"name"), "{table:?}");
    }
}

#[test]
fn the_style_of_the_names_shows_a_header() {
    for text in ["species,island\nAdelie,Dream\n", "Patient ID,Drug\nA7,x\n", "a,b\nAnn,flu\n"] {
        assert_eq!(import(text).expect(text).rows.len(), 1);
    }
}

#[test]
fn codes_and_lists_do_not_become_numbers() {
    for (text, rows) in [
        ("a\n250.00\n401.9\n428.0\n486\n", "'250.00' / '401.9' / '428.0' / '486'"),
        ("a\n428.0\n428\n", "'428.0' / '428'"),
        ("a\n250.0\n250.00\n250\n401.9\n1E3\n", "'250.0' / '250.00' / '250' / '401.9' / '1E3'"),
        ("a\n1000\n0.5\n1E3\n", "'1000' / '0.5' / '1E3'"),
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
fn a_column_of_doubles_takes_no_code_unasked() {
    let (table, mut format) = ([Column::new("a", Type::Double)], Format::default());
    format.number_columns = vec!["a".into()];
    for (text, rows) in [("a\n250.00\n", "250"), ("a\n250.00\n250\n", "250 / 250")] {
        let failure = append(text, &table).unwrap_err();
        assert!(failure.help.unwrap().contains("--number"), "{text}");
        assert_eq!(read(text, &format, Some(&table)).unwrap().shown(), rows);
    }
}

#[test]
fn zeros_that_the_file_or_the_table_explains_are_dropped_with_a_note() {
    for (table, rows) in [
        (append("a\n1.50\n2.25\n", &[Column::new("a", Type::Double)]), "1.5 / 2.25"),
        (append("a\n250.0\n", &[Column::new("a", Type::Double)]), "250"),
        (append("a\n1.50\n2\n", &[Column::new("a", Type::numeric(9, 2))]), "1.50 / 2.00"),
        (import("a\n1.0\n2.25\n"), "1 / 2.25"),
        (import("a\n70.5\n68.0\n72\n68.0\n"), "70.5 / 68 / 72 / 68"),
        (import("a\n1.50\n2.25\nInfinity\n"), "1.5 / 2.25 / Infinity"),
    ] {
        let table = table.unwrap();
        assert!(table.shown() == rows && table.notes[0].contains("are one value"), "{table:?}");
    }
}

#[test]
fn a_total_is_not_kept_unasked() {
    for (footer, skip_last, short_rows) in [
        ("Total beds,22", 0, false),
        ("Total (2 wards),22", 0, false),
        (",22", 0, false),
        ("All,22", 0, false),
        ("All wards,22", 0, false),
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
fn the_note_on_a_legacy_encoding_shows_a_word_in_it() {
    let table = import(b"id,name\n1,Ann\n2,M\xFCller\n").unwrap();
    assert!(table.notes[0].contains("windows-1252, which gives \"Müller\""), "{table:?}");
}

#[test]
fn a_stray_byte_among_lines_of_utf_8_is_refused() {
    for (above, below) in [(100, 0), (1, 0), (0, 3)] {
        let [first, last] = [above, below].map(|lines| "1,é\n".repeat(lines));
        let file = [b"a,b\n", first.as_bytes(), b"2,caf\xE9\n", last.as_bytes()].concat();
        let said = format!("line {}, column \"b\": the text is not valid UTF-8", above + 2);
        let message = import(file).unwrap_err().message;
        assert!(message.ends_with(&said), "{message}");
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

#[test]
fn codes_do_not_merge_among_more_numbers_than_are_compared() {
    let many: String = (0..40_000).map(|at| format!("{at}.5\n")).collect();
    for pair in ["250.0\n250", "\"51,000\"\n51000", "51000\n5.1e+4", ".25\n0.25", "+0.75\n0.75"] {
        for text in [format!("a\n{many}{pair}\n"), format!("a\n{pair}\n{many}")] {
            assert!(import(text).unwrap_err().help.unwrap().contains("--number"), "{pair}");
        }
    }
    // As Python and R print them.
    for rest in ["250.0\n1e+16\n1e-05", "1e+05\n123456\n250"] {
        assert_eq!(import(format!("a\n{many}{rest}\n")).unwrap().rows.len(), 40_003);
    }
}

#[test]
fn a_subtotal_far_from_the_end_is_not_kept_unasked() {
    let rest = "x,y,7\n".repeat(500);
    for rows in ["n,a,10\nn,b,12\n", "n,a,22\n"] {
        for label in ["Subtotal,", "North Total,", "n,Total", ",Sum:"] {
            let text = format!("area,ward,beds\n{rows}{label},22\n{rest}");
            let table = asks(&text, &Format::default(), "--keep-total", |it| it.keep_total = true);
            assert_eq!(table.rows.len(), text.lines().count() - 1);
        }
    }
    for text in [
        "id,test,n\n1,Sodium,140\n1,Total protein,70\n2,Bilirubin total,1\n",
        "rating,n\nGood,50\nAverage,7\nPoor,3\n",
        "id,name,note\n1,a,x\n2,b,y\n3,c,\n",
    ] {
        assert_eq!(import(text).expect(text).rows.len(), 3);
    }
}

#[test]
fn an_average_is_not_kept_unasked() {
    let text = "w,b\nn,10\ns,14\nAverage,12\n";
    assert_eq!(
        asks(text, &Format::default(), "--skip-last 1", |it| it.skip_last = 1).rows.len(),
        2
    );
}

#[test]
fn a_total_in_the_first_row_is_not_kept_unasked() {
    for label in ["Total", "All wards"] {
        let text = format!("w,b\n{label},22\nn,10\ns,12\n");
        let table = asks(&text, &Format::default(), "--keep-total", |it| it.keep_total = true);
        assert_eq!(table.rows.len(), 3);
    }
    assert_eq!(import("w,b\nTotal protein,7\nn,10\ns,12\n").unwrap().rows.len(), 3);
}

#[test]
fn ticked_boxes_that_repeat_their_names_need_no_flag() {
    let table = import("id,Cough,Fever\n1,Cough,\n2,,Fever\n").unwrap();
    assert_eq!(table.names(), ["id", "cough", "fever"]);
}

#[test]
fn one_word_of_a_patients_row_does_not_make_it_the_header() {
    for text in [
        "Ann,pending\nBob,4.5\n",
        "Ann,Pending\nBob,4.5\n",
        "Ann,clotted\nBob,4.5\n",
        "Ann,<0.1\nBob,4.5\n",
        "Ann Lee,Full code,Leeds\nBob Ray,DNR,York\n",
        "Ann Lee,email,HIV\nBob Ray,phone,asthma\n",
    ] {
        let table = asks(text, &Format::default(), "--header-rows", |it| it.header_rows = Some(0));
        assert_eq!(table.rows.len(), 2, "{text}");
    }
    assert_eq!(import("Ward,Beds\nNorth,4\n").unwrap().names(), ["ward", "beds"]);
}

#[test]
fn codes_keep_the_zeros_that_end_them() {
    for codes in [["250.10", "250.01", "401"], ["250.0", "401.9", "414.01"], ["36.10", "3", "4.25"]]
    {
        let table = import(format!("code\n{}\n", codes.join("\n"))).unwrap();
        assert_eq!(table.shown(), codes.join(" / "));
    }
}

#[test]
fn numbers_are_not_rounded_to_a_column_unasked() {
    let columns = [Column::new("dose", Type::numeric(38, 2))];
    assert_eq!(append("dose\n0.500\n0.250\n", &columns).unwrap().shown(), "0.50 / 0.25");
    assert!(append("dose\n0.125\n", &columns).unwrap_err().help.unwrap().contains("--number"));
}

#[test]
fn times_with_and_without_a_zone_stay_as_written() {
    let table = import("seen\n2024-01-01 00:30+02:00\n2024-01-01 00:30\n").unwrap();
    assert_eq!(table.shown(), "'2024-01-01 00:30+02:00' / '2024-01-01 00:30'");
}

#[test]
fn a_total_is_known_in_other_languages() {
    for total in ["Insgesamt", "Итого", "合计"] {
        let text = format!("ward,beds\nnorth,10\nsouth,12\n{total},22\n");
        assert_eq!(
            asks(text, &Format::default(), "--skip-last", |it| it.skip_last = 1).rows.len(),
            2
        );
    }
}

#[test]
fn an_odd_quote_among_tabs_is_read_alike_wherever_it_is() {
    for odd in ["\"No,\" she said", "\"opens only"] {
        for above in [0, 300, 70_000] {
            let file = |first: &str, last: &str| {
                format!("said\tn\n{first}\t1\n{}{odd}\t2\n{last}\t3\n", "x\t0\n".repeat(above))
            };
            assert_eq!(import(file("a", "b")).unwrap().rows[above + 1][0], odd.into());
            for text in [file("\"a\"", "b"), file("a", "\"a\"")] {
                let table =
                    asks(text, &Format::default(), "--quote none", |it| it.quotes = Some(false));
                assert!(table.rows.len() == above + 3 && table.shown().contains("'\"a\"'"));
            }
        }
    }
    let escaped = "said\tn\n\"say \\\"hi\\\"\"\t1\n";
    let table = asks(escaped, &Format::default(), "--escape", |it| it.escape = Some('\\'));
    assert_eq!(table.shown(), "'say \"hi\"'|1");
}

#[test]
fn an_offset_is_neither_applied_nor_dropped_unasked() {
    let new = import("seen\n2024-01-01 00:30+02:00\n").unwrap();
    assert_eq!(new.shown(), "2023-12-31 22:30:00+00");
    for (ty, time, drops, value) in [
        (Type::Timestamp, "00:30+02:00", true, "2024-01-01 00:30:00"),
        (Type::Timestamp, "00:30+02:00", false, "2023-12-31 22:30:00"),
        (Type::Date, "00:00+02:00", true, "2024-01-01"),
        (Type::Date, "22:00-02:00", false, "2024-01-02"),
    ] {
        let (text, table) = (format!("seen\n2024-01-01 {time}\n"), [Column::new("seen", ty)]);
        assert!(append(&text, &table).unwrap_err().help.unwrap().contains("--offsets"));
        let mut format = Format::default();
        format.drop_offsets = Some(drops);
        assert_eq!(read(text, &format, Some(&table)).unwrap().shown(), value);
    }
    let in_utc = append("seen\n2024-01-01T00:30Z\n", &[Column::new("seen", Type::Timestamp)]);
    assert_eq!(in_utc.unwrap().shown(), "2024-01-01 00:30:00");
}

#[test]
fn a_date_column_suggests_only_a_choice_of_offsets_that_works() {
    let table = [Column::new("seen", Type::Date)];
    let refusal = |time: &str| append(format!("seen\n2024-01-01 {time}\n"), &table).unwrap_err();
    let suggested = |time: &str| {
        let help = refusal(time).help.unwrap();
        ["--offsets drop", "--offsets utc"].map(|flag| help.contains(flag))
    };
    assert_eq!(suggested("00:00+02:00"), [true, false]);
    assert_eq!(suggested("22:00-02:00"), [false, true]);
    assert_eq!(suggested("10:30+02:00"), [false, false]);
    assert!(refusal("10:30+02:00").message.contains("is not a valid"));
}

#[test]
fn a_list_among_semicolons_keeps_its_column_text() {
    let many = "1,2;1,5\n".repeat(300);
    for list in ["1,2,3", "1, 2", "101,102,103", "1,22,333"] {
        let table = import(format!("wards;dose\n{many}3;2,25\n{list};1\n")).unwrap();
        let shown = table.shown();
        assert!(
            shown.starts_with("'1,2'|1.5") && shown.ends_with(&format!("'3'|2.25 / '{list}'|1"))
        );
    }
    let doubles = [Column::new("wards", Type::Double), Column::new("dose", Type::Double)];
    assert!(append("wards;dose\n1,2;1\n1,2,3;1\n", &doubles).is_err());
    assert_eq!(import("a;b\n1,5;2,25\n").unwrap().shown(), "1.5|2.25");
}
