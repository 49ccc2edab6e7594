use oubliette_sql::{Text, is_complete, split};
use oubliette_testkit::seeded;
use proptest::prelude::*;

use crate::tables;

#[test]
fn only_a_semicolon_outside_quotes_and_comments_ends_a_statement() {
    let statements = [
        "SELECT 'a;''b', 'c\\'",
        "SELECT E'\\';', e'''\\';' AS \"x;\"\"\"",
        "SELECT $$;$$, $a$ $$; $a$ AS a$b$",
        "SELECT /* ; /* ; */ ; */ 1 -- ;\n",
    ];
    let script = format!("\u{FEFF};; -- ;\n{}; /* ; */", statements.join(";\n"));
    assert_eq!(split(&script).map(Text::as_str).collect::<Vec<_>>(), statements);
    assert!(split(&script).all(|text| oubliette_sql::plan(text, &[], &[]).is_ok()));
}

#[test]
fn an_error_is_placed_within_the_whole_script() {
    let script = "SELECT 1;\nSELECT 'é'; SELECT nothing;\nSELECT\n 1 +; SELECT 1 + true; SELECT 'open; SELECT 2";
    let place = |text| {
        oubliette_sql::plan(text, &tables(), &[])
            .err()
            .map(|failure| failure.message.split(':').next().unwrap().to_owned())
    };
    let places: Vec<_> =
        split(script).from_line(11).map(|text| place(text).unwrap_or_default()).collect();
    assert_eq!(
        places,
        ["", "", "line 12, column 20", "line 14, column 5", "line 14", "line 14, column 31"]
    );
}

#[test]
fn text_is_complete_once_its_last_statement_ends() {
    for text in ["", "-- note", "SELECT 1;", "SELECT ';'; /* done */\n"] {
        assert!(is_complete(text), "{text}");
    }
    for text in [
        "SELECT 1",
        "SELECT ';",
        "SELECT 1; SELECT",
        "SELECT 1 -- ;",
        "SELECT 1; /* ;",
        "SELECT $$;",
    ] {
        assert!(!is_complete(text), "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_text_splits_into_pieces_of_itself(script in "(SELECT |[;'\"$eé1\\\\/*\n -]){0,16}") {
        for text in split(&script) {
            let line = script.lines().nth(text.line() as usize - 1).unwrap();
            prop_assert_eq!(line.chars().nth(text.column() as usize - 1), text.as_str().chars().next());
            let failure = oubliette_sql::plan(text, &[], &[]).err();
            prop_assert!(failure.is_none_or(|failure| !failure.message.is_empty()));
        }
    }
}
