//! Where a value could be read in two ways, the file settles it or the user is told how to.

use oubliette_import::{DateOrder, DecimalMark, Format};
use oubliette_protocol::{Column, Type};

use crate::{append, import, read};

#[test]
fn what_a_file_settles_is_read_without_a_word() {
    for (text, rows) in [
        ("d\n03/04/2020\n13/04/2020\n", "2020-04-03 / 2020-04-13"),
        ("d,e\n03/04/2020,4/13/2020 1:05 PM\n", "2020-03-04|2020-04-13 13:05:00"),
        ("d\n01/01/2020\n", "2020-01-01"),
        ("d\n\"March 4th, 2020\"\n05MAR2020\n2020/3/6\n", "2020-03-04 / 2020-03-05 / 2020-03-06"),
        ("n,m\n\"1,034\",0.5\n", "1034|0.5"),
        ("n\n\"1,234\"\n\"12,34,067\"\n", "1234 / 1234067"),
        ("n;m\n1.234;\u{2212}0,5\n", "1234|-0.5"),
        ("n;m\n1'234.5;1 234\n", "1234.5|1234"),
        ("zip,phone\n01234,555 123 456\n", "'01234'|'555 123 456'"),
        ("#,name\n1,x\n", "1|'x'"),
        ("t,f\n1,2\n", "1|2"),
        ("code\nf\nf\n", "'f' / 'f'"),
        ("n\n1.234\n", "1.234"),
        ("n\n3.25\n4\n12.5\n", "3.25 / 4 / 12.5"),
        ("Name,addr2,ICD10,2020\nAnn,Flat 2,I10,x\n", "'Ann'|'Flat 2'|'I10'|'x'"),
        (",name\n0,Ann\n1,Bob\n", "0|'Ann' / 1|'Bob'"),
        ("test,n\nNa,140\nK,4\nTotal protein,70\n", "'Na'|140 / 'K'|4 / 'Total protein'|70"),
        ("w,b\nn,10\ns,12\n,7\n", "'n'|10 / 's'|12 / _|7"),
        ("a,b,c\n1,\"x\ny\",z\n", "1|'x\ny'|'z'"),
        ("d\n3/14/85\n", "1985-03-14"),
        ("d\n14-Mar-21\n", "2021-03-14"),
        ("name,2019,2020\nBob,1,2\n", "'Bob'|1|2"),
        ("name,town\nAnn,Rome\n\nBob,Pisa\n", "'Ann'|'Rome' / 'Bob'|'Pisa'"),
        ("test,n\nSodium,1\nTotal protein,2\n", "'Sodium'|1 / 'Total protein'|2"),
        ("[{\"a\":[{}]}]", "'[{}]'"),
        ("n\n1e+3\n2.5E3\n1e-1\n", "1000 / 2500 / 0.1"),
        ("a\tb\n\"No,\" she said\t1\n", "'\"No,\" she said'|1"),
        ("\"a\",\"b\"\n\"NA\",1\n\"x\",2\n", "'NA'|1 / 'x'|2"),
    ] {
        let table = import(text).unwrap();
        assert_eq!((table.shown().as_str(), &table.notes[..]), (rows, &[][..]), "{text}");
    }
}

type Setting = fn(&mut Format);

fn with(setting: Setting, text: impl AsRef<[u8]>) -> String {
    let mut format = Format::default();
    setting(&mut format);
    read(text, &format, None).unwrap().shown()
}

#[test]
fn what_nothing_settles_is_refused_with_the_flag_that_does() {
    let cases: [(_, _, Setting, _); 5] = [
        (
            "d\n03/04/2020\n",
            "--date-order",
            |it| it.date_order = Some(DateOrder::DayFirst),
            "2020-04-03",
        ),
        (
            "d\n03/04/05\n",
            "--date-order",
            |it| it.date_order = Some(DateOrder::YearFirst),
            "2003-04-05",
        ),
        ("d\n03-04-2020\n", "--text", |it| it.text_columns = vec!["D".into()], "'03-04-2020'"),
        ("n\n\"1,234\"\n", "--decimal", |it| it.decimal = Some(DecimalMark::Point), "1234"),
        ("n;m\n1.234;1\n", "--decimal", |it| it.decimal = Some(DecimalMark::Comma), "1234|1"),
    ];
    for (text, flag, setting, rows) in cases {
        let failure = import(text).unwrap_err();
        assert!(
            failure.message.contains("line 2") && failure.message.contains("ambiguous"),
            "{failure}"
        );
        assert!(failure.help.unwrap().contains(flag), "{text}");
        assert_eq!(with(setting, text), rows);
    }
    assert!(append("d\n03/04/2020\n", &[Column::new("d", Type::Date)]).is_err());
    assert_eq!(append("n\n\"1,234\"\n", &[Column::new("n", Type::Int)]).unwrap().shown(), "1234");
}

#[test]
fn no_reading_is_taken_for_being_the_likelier() {
    let as_text: Setting = |it| it.text_columns = vec!["a".into()];
    let no_header: Setting = |it| it.header_rows = Some(0);
    let skip_one: Setting = |it| it.skip = Some(1);
    let cases: &[(_, _, Setting, _)] = &[
        ("a\n12E3\n1234\n", "--text", as_text, "'12E3' / '1234'"),
        ("a\n12E3\n", "--number", |it| it.number_columns = vec!["a".into()], "12000"),
        ("a;b\n1,1;x\n1,10;y\n", "--text", as_text, "'1,1'|'x' / '1,10'|'y'"),
        ("a\tb\n1,2\t0.5\n", "--text", as_text, "'1,2'|0.5"),
        ("a|b\n1.234|x\n", "--decimal", |it| it.decimal = Some(DecimalMark::Comma), "1234|'x'"),
        (
            "a\n03.04.2020\n",
            "--date-order",
            |it| it.date_order = Some(DateOrder::DayFirst),
            "2020-04-03",
        ),
        ("a\n24-01-15\n", "ymd", |it| it.date_order = Some(DateOrder::YearFirst), "2024-01-15"),
        ("a\n4-Mar-65\n", "--first-year", |it| it.first_year = Some(1930), "1965-03-04"),
        ("t\nf\n", "--header-rows 0", no_header, "t / f"),
        ("x,1\ny,2\n", "--header-rows 0", no_header, "'x'|1 / 'y'|2"),
        ("Ann,F\nBob,M\nCy,F\n", "--header-rows 0", no_header, "'Ann'|'F' / 'Bob'|'M' / 'Cy'|'F'"),
        (
            "Ann,1984,2001\nBob,1990,2010\n",
            "--header-rows 0",
            no_header,
            "'Ann'|1984|2001 / 'Bob'|1990|2010",
        ),
        ("Ann,a@example.org\n", "--header-rows 0", no_header, "'Ann'|'a@example.org'"),
        ("Staff,,\nid,b,c\nx,y,z\n", "--skip 1", skip_one, "'x'|'y'|'z'"),
        ("# from,lab\nid,b\nx,y\n", "--skip 1", skip_one, "'x'|'y'"),
        ("a,b\n1,2\n# \"x\n3,4\n", "--short-rows", |it| it.comment = Some('#'), "1|2 / 3|4"),
        ("a;b,c\n1;2,3\n", "--delimiter", |it| it.delimiter = Some(','), "'1;2'|3"),
        ("a,b\n1,\"x\n2,y\"\n", "--quote none", |it| it.quotes = Some(false), "1|'\"x' / 2|'y\"'"),
        ("a,b\nx\\,y\\\\,\\z\n", "--escape", |it| it.escape = Some('\\'), "'x,y\\'|'\\z'"),
        ("a,b,c\n,x,2\n,Total:,2\n", "--skip-last 1", |it| it.skip_last = 1, "_|'x'|2"),
        ("a\n1,5\n2\n", "--delimiter", |it| it.delimiter = Some(';'), "1.5 / 2"),
        ("a\n'=x\n", "--apostrophes keep", |it| it.drop_apostrophes = Some(false), "''=x'"),
        ("{\"a\":[1,2]}", "--text", as_text, "'[1,2]'"),
    ];
    for &(text, flag, setting, rows) in cases {
        let failure = import(text).expect_err(text);
        assert!(failure.help.as_ref().unwrap().contains(flag), "{text}: {failure:?}");
        assert_eq!(with(setting, text), rows);
    }
}

#[test]
fn a_header_of_two_rows_takes_no_row_of_data() {
    assert_eq!(
        with(|it| it.header_rows = Some(2), "Who,,\na,b,c\n1,2,3\n4,5,6\n"),
        "1|2|3 / 4|5|6"
    );
}

#[test]
fn a_word_among_text_is_null_only_where_the_file_shows_it() {
    for (text, rows) in [
        ("allergy,n\nNone,None\nnuts,1\n", "'None'|_ / 'nuts'|1"),
        ("\"a\",\"n\"\nNA,1\n\"NA\",2\n\"x\",3\n", "_|1 / 'NA'|2 / 'x'|3"),
    ] {
        assert_eq!(import(text).unwrap().shown(), rows);
    }
}

#[test]
fn a_legacy_encoding_is_read_as_its_language_or_asked_about() {
    use encoding_rs::{ISO_8859_2, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
    let czech = "Novák Novotný Dvořák Černý Procházka Kučera Veselý Horák Němec Pokorný Pospíšil \
                 Hájek Jelínek Král Růžička Beneš Sedláček Doležal Kolář Navrátil Čermák Vaněk \
                 Blažek Kříž Kovář Kratochvíl Bartoš Vlček Polák Kopecký Šimek Konečný Malý";
    let hungarian = "kórház beteg vérnyomás láz köhögés műtét gyógyszer kezelés vizsgálat eredmény \
                     kérés érték részleg ápoló sebészet szülészet belgyógyászat felvétel étrend \
                     elbocsátás szédülés fejfájás légzés vérkép érzés sérülés törés égés mérés \
                     védelem személy név Győr";
    let polish = "Łukasz Wałęsa zgłasza ból głowy i gorączkę";
    for (encoding, text, is_clear) in [
        (WINDOWS_1252, "Zoë", true),
        (WINDOWS_1252, "José Niño", true),
        (WINDOWS_1252, "5 € “Café”", true),
        (WINDOWS_1252, "Großmünster São Tomé", true),
        (WINDOWS_1252, "Muñoz García y Gómez Pérez: 20 µg a £5", true),
        (WINDOWS_1252, "Søren Müller; José Niño; François Lefèvre; Åsa Björk", true),
        (WINDOWS_1251, "Иванов Пётр", true),
        (WINDOWS_1250, czech, true),
        (SHIFT_JIS, "山田たろう", true),
        (WINDOWS_1252, "Simões", true),
        (WINDOWS_1252, "à Genève en août", true),
        (WINDOWS_1250, "Győr", false),
        (WINDOWS_1250, "SZŰCS László", false),
        (WINDOWS_1250, hungarian, false),
        (WINDOWS_1250, "Gdańsk", false),
        (encoding_rs::MACINTOSH, "Müller Jäger Köln", false),
        (WINDOWS_1252, "£5", false),
        (WINDOWS_1252, "µg", false),
        (WINDOWS_1252, "Hélène", false),
        (WINDOWS_1250, "Jiří Novák", false),
        (WINDOWS_1250, "Němec", false),
        (WINDOWS_1250, polish, false),
        (ISO_8859_2, polish, false),
    ] {
        // Repeats are no further evidence.
        let file =
            encoding.encode(&format!("a,b\n{}", format!("1,{text}\n").repeat(99))).0.to_vec();
        let mut format = Format::default();
        if !is_clear {
            let failure = import(&file).expect_err(text);
            assert!(failure.message.contains("line 2, column \"b\""), "{failure:?}");
            assert!(failure.help.unwrap().contains("--encoding windows-1252"), "{text}");
            format.encoding = Some(encoding.name().into());
        }
        assert_eq!(read(file, &format, None).expect(text).rows[98][1], text.into());
    }
}

#[test]
fn what_a_user_may_not_expect_is_noted_with_the_flag_that_changes_it() {
    let na: Setting = |it| it.nulls = Some(vec!["NA".into()]);
    let no_nulls: Setting = |it| it.nulls = Some(vec![String::new()]);
    let cases: &[(&[u8], _, _, Setting, _)] = &[
        (b"a,n\nNA,NA\nDE,1\n", "'NA'|_ / 'DE'|1", "--null 'NA'", na, "_|_ / 'DE'|1"),
        (b"a\nNA\nSmith\n", "'NA' / 'Smith'", "--null 'NA'", na, "_ / 'Smith'"),
        (
            b"a,n\nn/a,n/a\nSmith,1\n",
            "_|_ / 'Smith'|1",
            "--null ''",
            no_nulls,
            "'n/a'|'n/a' / 'Smith'|'1'",
        ),
        (
            b"a\nNaN\n1\n",
            "NaN / 1",
            "--null 'NaN'",
            |it| it.nulls = Some(vec!["NaN".into()]),
            "_ / 1",
        ),
        (
            b"a\n1\n2\nlost\n",
            "'1' / '2' / 'lost'",
            "--null",
            |it| it.nulls = Some(vec!["lost".into()]),
            "1 / 2 / _",
        ),
        (b"a\n\"1\"\n", "'1'", "--ignore-quotes", |it| it.ignore_quotes = true, "1"),
        (b"\"a\",\"name\"\n\"\",\"x\"\n", "_|'x'", "--null ''", no_nulls, "''|'x'"),
        (
            b"a\nkg\n1\n2\n",
            "'kg' / '1' / '2'",
            "--header-rows 2",
            |it| it.header_rows = Some(2),
            "1 / 2",
        ),
        (b"name\n x\n", "' x'", "--trim", |it| it.trim = true, "'x'"),
        (
            b"code\nZo\xEB\n",
            "'Zoë'",
            "--encoding",
            |it| it.encoding = Some("cp1251".into()),
            "'Zoл'",
        ),
        (
            b"a,b\n1,2\n,\n",
            "1|2",
            "--empty-rows keep",
            |it| it.keep_empty_rows = Some(true),
            "1|2 / _|_",
        ),
        (
            b"a,,\nx,y,z\n1,2,3\n",
            "1|2|3",
            "--skip",
            |it| (it.skip, it.header_rows) = (Some(0), Some(1)),
            "'x'|'y'|'z' / '1'|'2'|'3'",
        ),
    ];
    for &(text, likely, flag, setting, otherwise) in cases {
        let table = import(text).unwrap();
        assert_eq!(table.shown(), likely);
        assert!(table.notes.iter().any(|note| note.contains(flag)), "{table:?}");
        assert_eq!(with(setting, text), otherwise);
    }
}

#[test]
fn a_title_is_told_from_a_header_with_blank_names() {
    for (text, names, rows) in [
        ("id,,\n7,1,2\n", ["id", "column_2", "column_3"], "7|1|2"),
        ("Sales,,\nname,2019,2020\nBob,1,2\n", ["name", "2019", "2020"], "'Bob'|1|2"),
        ("From:;x\nOn:;1.2.2020\n\na;b;c\n1;2;3\n", ["a", "b", "c"], "1|2|3"),
        ("Run 7\n\nt,x,f\n1,2,3\n", ["t", "x", "f"], "1|2|3"),
        ("Run 7\n\na,b,b\n1,2,3\n", ["a", "b", "b_2"], "1|2|3"),
        ("sep=:\na:b:c\n1:2:3\n", ["a", "b", "c"], "1|2|3"),
        (",,,\n,a,b,c\n,1,2,3\n", ["a", "b", "c"], "1|2|3"),
    ] {
        let table = import(text).unwrap();
        assert_eq!((table.names(), table.shown().as_str()), (names.to_vec(), rows));
    }
}

#[test]
fn a_column_that_is_not_what_it_seems_is_noted() {
    for (text, cause) in [
        ("a\n1.5\n2\n(3.5)\n", "\"(3.5)\" on line 4 is not a number"),
        ("a\n13/1/2020\n1/13/2020\n", "different orders"),
    ] {
        let notes = import(text).unwrap().notes;
        assert!(notes.iter().any(|note| note.contains(cause)), "{notes:?}");
    }
    let mut format = Format::default();
    format.number_columns = vec!["a".into()];
    let rounded =
        read("a\n1.25\n", &format, Some(&[Column::new("a", Type::numeric(3, 1))])).unwrap();
    assert!(rounded.shown() == "1.3" && rounded.notes[0].contains("rounded"), "{rounded:?}");
}

#[test]
fn a_column_of_integers_takes_no_code_unasked() {
    let (table, mut format) = ([Column::new("a", Type::BigInt)], Format::default());
    format.number_columns = vec!["a".into()];
    for (code, number) in
        [("007", "7"), ("+4420", "4420"), ("555 123 456", "555123456"), ("12E3", "12000")]
    {
        let text = format!("a\n{code}\n");
        assert!(append(&text, &table).unwrap_err().help.unwrap().contains("--number"), "{code}");
        assert_eq!(read(text, &format, Some(&table)).unwrap().shown(), number);
    }
}

#[test]
fn keys_that_clash_get_a_column_each() {
    let table = import(r#"{"a":1,"A":2}"#).unwrap();
    assert_eq!(table.names(), ["a", "a_2"]);
    assert_eq!(table.shown(), "1|2");
}

#[test]
fn the_last_row_of_a_long_file_still_settles_the_encoding_and_the_order() {
    let text = [b"a,d\n", &b"x,03/04/2020\n".repeat(30_000)[..], b"\xE9,03/13/2020\n"].concat();
    let shown = import(text).unwrap().shown();
    assert!(shown.starts_with("'x'|2020-03-04") && shown.ends_with("'é'|2020-03-13"));
}
