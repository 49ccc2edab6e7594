//! What passes the check before a message of several statements, PostgreSQL parses too.
//!
//! `OUBLIETTE_SEEDS=100..200` tries other changes to the statements.

use std::collections::BTreeSet;

use oubliette_primitives::rand_core::Rng;
use oubliette_sql::{Text, Words};
use oubliette_testkit::postgres::Postgres;

use crate::generate::session;

/// Each rule of the grammar, and each statement that has no plan, in few words.
const FORMS: &str = include_str!("grammar.sql");
const SIGNS: &str = "( ) , . * + - / % || = <> < <= == :: [ ] ~ ^ 1 1.5 0 54 1_0 1L 0x1 9999999999 \
    $1 $a ? :a @a 'a' N'a' E'\\u' U&'a' B'1' \"a\" \"\" `a` minus top qualify";
const CHANGES_PER_SEED: usize = 20_000;

fn passes(statement: &str) -> bool {
    Text::from(statement).check_grammar().is_ok()
}

fn forms() -> impl Iterator<Item = &'static str> {
    oubliette::statements(FORMS).map(|statement| statement.as_str())
}

/// Those that PostgreSQL cannot parse. It runs none: a text that parses fails at the division.
fn unparsed(server: &Postgres, statements: &BTreeSet<String>) -> String {
    let rows: Vec<_> = statements.iter().map(|it| format!("($row${it}$row$)")).collect();
    server.run_script(&format!(
        "CREATE OR REPLACE FUNCTION parses(statement text) RETURNS boolean LANGUAGE plpgsql AS $$
         BEGIN EXECUTE 'SELECT 1 / 0; ' || statement;
         EXCEPTION WHEN division_by_zero THEN RETURN true; WHEN OTHERS THEN RETURN false; END $$;
         SELECT s FROM (VALUES {}) v (s) WHERE NOT parses(s) UNION ALL SELECT 'done';",
        rows.join(",")
    ))
}

/// A word of the store's settings that PostgreSQL reserves.
fn names_our_setting(statement: &str) -> bool {
    let words: Vec<_> = statement.split(' ').filter(|word| *word != "session").take(2).collect();
    matches!(words[..], ["set" | "reset" | "show", "select" | "join"])
}

#[test]
fn every_statement_that_is_supported_passes() {
    let generated = (0..12).flat_map(|seed| session(seed, 180)).map(|step| step.ours);
    let recorded = [
        include_str!("../sql/answers.txt"),
        include_str!("../sql/dialect.txt"),
        include_str!("../sql/joins.txt"),
        include_str!("../sql/subqueries.txt"),
    ];
    let recorded = recorded.map(|file| file.replace("\n>  ", " "));
    let answered =
        recorded.iter().flat_map(|file| file.split("\n> ").skip(1)).filter_map(|entry| {
            let (statement, answer) = entry.split_once('\n').unwrap_or((entry, ""));
            (!answer.starts_with("error")).then(|| statement.to_owned())
        });
    let all = forms().map(String::from).chain(generated).chain(answered);
    let refused: Vec<_> = all.filter(|statement| !passes(statement)).collect();
    assert!(refused.is_empty(), "{}", refused.join("\n"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_change_to_a_statement_passes_unless_postgresql_parses_it() {
    let seeds = std::env::var("OUBLIETTE_SEEDS").map_or(0..3, |seeds| {
        let (first, end) = seeds.split_once("..").expect("seeds are written as 100..200");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let server = Postgres::start();
    let keywords = server.run("SELECT word FROM pg_get_keywords()");
    let tokens = |form| Words::new(form).unwrap().rest().map(ToString::to_string).collect();
    let forms: Vec<Vec<String>> = forms().map(tokens).collect();
    let signs: Vec<_> = SIGNS.split(' ').map(String::from).collect();

    let mut changed = BTreeSet::from_iter(forms.iter().map(|form| form.join(" ")));
    for mut random in seeds.map(oubliette_testkit::random) {
        let mut below = |count: usize| random.next_u32() as usize % count;
        for _ in 0..CHANGES_PER_SEED {
            let mut form = forms[below(forms.len())].clone();
            for _ in 0..1 + below(2) {
                let source = [&keywords, &signs, &forms[below(forms.len())], &form][below(4)];
                let new: Vec<_> =
                    source.iter().skip(below(source.len() + 1)).take(below(4)).cloned().collect();
                let at = below(form.len() + 1);
                form.splice(at..form.len().min(at + below(3)), new);
            }
            changed.insert(form.join(" "));
        }
    }
    // Every keyword, in each kind of place that takes a name.
    let places = [
        "select #",
        "select 1 #",
        "select a and b #",
        "select #(1)",
        "select 1::#",
        "select # 'a'",
        "select 1 from # #",
        "select 1 from t # join u on true",
        "select 1 group by #(distinct a)",
        "with # as (select 1) select 1",
        "update t # set # = 1",
        "insert into t (#) values (1)",
        "create table # (# int)",
        "create table t (a #)",
        "savepoint #",
        "set # = 1",
        "set a = #",
        "set time zone #",
        "show #",
        "grant select on # to a",
        "grant select on t to #",
        "copy # (#) to stdout",
        "copy t to stdout (# #)",
        "deallocate #",
    ];
    changed
        .extend(places.iter().flat_map(|place| keywords.iter().map(|it| place.replace('#', it))));
    changed.retain(|statement| passes(statement) && !names_our_setting(statement));
    assert!(changed.len() > 5000, "only {} passed", changed.len());
    let found = unparsed(&server, &changed);
    assert!(found == "done\n", "{found}");

    let control = BTreeSet::from(["select 1 < 2 < 3".into(), "select (1 < 2) < 3".into()]);
    assert_eq!(unparsed(&server, &control), "select 1 < 2 < 3\ndone\n");
}
