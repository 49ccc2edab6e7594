//! Every operator and function, on every mix of types, gives PostgreSQL's type and prints its value.

use oubliette::{Store, Type};
use oubliette_primitives::rand_core::Rng;
use oubliette_testkit::postgres::Postgres;
use oubliette_testkit::random;

use crate::compare::{Answer, Step, answers};
use crate::new_store;

const TABLE: [&str; 2] = [
    "CREATE TABLE t (id INT, b BOOLEAN, s SMALLINT, i INT, l BIGINT, n NUMERIC(9,2), w NUMERIC(38,30), \
     r REAL, f DOUBLE PRECISION, d DATE, m TIMESTAMP, c CHAR(4), k CHAR(2), v VARCHAR(5), x TEXT, \
     a NUMERIC, z TIMESTAMPTZ, h TIME, p INTERVAL, g UUID, e BYTEA, j JSONB)",
    "INSERT INTO t VALUES \
     (1, true, 2, 3, 7, 2.5, 0.1, 0.1, 0.1, '2020-02-29', '2020-02-29 10:00:00.5', 'é', 'é', 'é ', 'é ', \
      2.50, '2020-02-29 10:00+01', '10:00', '1 day', '0123456789abcdef0123456789abcdef', 'é', '[1.0]'), \
     (2, false, -3, 2, 2, 2, 2, 2, -2.5, '1999-12-31', '1999-12-31', '12', 'B', 'B  ', '12', \
      2, '1999-12-31', '00:00', '24:00', 'ffffffffffffffffffffffffffffffff', '', '{}'), \
     (3, NULL, NULL, 1, NULL, NULL, 3.5, NULL, 1e-7, NULL, '2001-01-01', NULL, 'a', NULL, 'a ', \
      NULL, NULL, NULL, '-1 mon', NULL, NULL, NULL)",
];

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "s", "i", "l", "a", "n", "w", "r", "f", "(n / i)", "(n * 1.5)", "2", "2::smallint", "3000000000", "0.1",
    "2.000", "0.0000000001", "1.5::numeric(4,2)", "0.1::real", "0.1::float8", "'2'", "NULL",
];
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "c", "k", "v", "x", "(v || '')", "x::varchar", "COALESCE(c, k)", "'é '", "'é '::text",
    "'é '::varchar", "'é'::char(3)", "N'é '", "NULL",
];
const OTHERS: &[&str] = &["b", "true", "d", "m", "DATE '2020-02-29'", "'2020-02-29'"];
const COLUMNS: &[&str] = &["z", "h", "p", "g", "e", "j"];

/// In each form, `@` and `#` stand for operands.
#[rustfmt::skip]
const UNARY: &[&str] = &[
    "@", "+ @", "- @", "NOT @", "ABS(@)", "ROUND(@)", "ROUND(@, 1)", "ROUND(@, 4)", "ROUND(@, -1)",
    "ROUND(@, i)", "FLOOR(@)", "CEIL(@)", "LENGTH(@)", "LOWER(@)", "UPPER(@)", "TRIM(@)", "LTRIM(@)",
    "RTRIM(@)", "SUBSTR(@, 2)", "CONCAT(@)", "CONCAT(@, '.')", "@ LIKE '_ '", "@ ILIKE 'É%'",
    "@ IS NULL", "@ IS TRUE", "DATE(@)", "EXTRACT(YEAR FROM @)", "EXTRACT(SECOND FROM @)",
    "EXTRACT(EPOCH FROM @)", "DATE_PART('second', @)", "DATE_PART('epoch', @)",
    "DATE_TRUNC('day', @)", "@ + INTERVAL '1 day'", "@::boolean", "@::smallint", "@::int",
    "@::bigint", "@::numeric", "@::numeric(20,3)", "@::real", "@::float8", "@::date",
    "@::timestamp", "@::text", "@::varchar", "@::varchar(60)", "@::char(60)", "COUNT(@)", "SUM(@)",
    "AVG(@)", "MIN(@)", "MAX(@)", "COUNT(DISTINCT @)", "SUM(DISTINCT @)", "AVG(DISTINCT @)",
    "AVG(@) FILTER (WHERE id > 1)", "MIN(@) = 'é'::char(2)", "BOOL_AND(@)",
    "SIGN(@)", "TRUNC(@)", "TRUNC(@, 1)", "SQRT(@)", "LN(@)", "LOG(@)", "@ ^ 2", "LEFT(@, 1)", "LPAD(@, 3)",
    "STRPOS(@, ' ')", "@ ~ ' $'", "CONCAT_WS(',', @, @)", "TO_CHAR(@, '99')", "@::timestamptz",
    "@::time", "@::interval", "@::varchar(1)", "@::char(1)",
];
#[rustfmt::skip]
const BINARY: &[&str] = &[
    "@ + #", "@ - #", "@ * #", "@ / #", "@ % #", "MOD(@, #)", "@ = #", "@ < #", "@ || #",
    "@ IS DISTINCT FROM #", "@ BETWEEN # AND #", "@ IN (#)", "@ IN (#, #)", "@ IN (SELECT # FROM t)",
    "NULLIF(@, #)", "COALESCE(@, #)", "GREATEST(@, #)", "LEAST(@, #)",
    "CASE WHEN id = 1 THEN @ ELSE # END", "CASE @ WHEN # THEN 1 END",
    "COALESCE(@, #) || '.'", "CONCAT(CASE WHEN id = 1 THEN @ ELSE # END, '.')",
];
/// Whole queries.
const QUERIES: &[&str] = &[
    "SELECT @ FROM t UNION ALL SELECT # FROM t",
    "SELECT COUNT(*) FROM (SELECT @ FROM t UNION SELECT # FROM t) u",
    "SELECT u.id FROM (SELECT @ AS y, id FROM t UNION ALL SELECT #, id + 3 FROM t) u ORDER BY y, id DESC",
    "SELECT y FROM (SELECT @ AS y FROM t WHERE id = 1) p LEFT JOIN (SELECT # AS y FROM t) q USING (y)",
    "SELECT COUNT(*) FROM (SELECT @ AS y FROM t) p JOIN (SELECT # AS z FROM t) q ON y = z",
];

/// Whether PostgreSQL may refuse what Oubliette answers: a chain of comparisons, a function of more
/// types, or an untyped literal that it finds ambiguous.
fn is_extension(sql: &str, code: &str) -> bool {
    let is_wider =
        ["ROUND(", "MIN(", "MAX(", " + ", " - ", "::boolean"].iter().any(|form| sql.contains(form));
    let is_untyped = sql.contains("NULL") || sql.contains('\'');
    code == "42601" || (code.starts_with("42") && (is_wider || is_untyped))
}

/// Whether two rows are printed alike. A float may have other digits that read back the same, and
/// a result holds a long `NUMERIC` only rounded.
fn same(types: &[Type], ours: &str, theirs: &str) -> bool {
    let numbers = ours.parse::<f64>().ok().zip(theirs.parse::<f64>().ok());
    ours == theirs
        || numbers.is_some_and(|(a, b)| match types {
            [Type::Real] => (a as f32).to_bits() == (b as f32).to_bits(),
            [Type::Double] => a.to_bits() == b.to_bits(),
            [Type::Numeric] => theirs.len() > 38 && (a - b).abs() <= b.abs() * 5e-16,
            _ => false,
        })
}

/// Fails if any answer is not PostgreSQL's, and gives the number that were, and those that failed
/// where PostgreSQL's did not.
fn compare(store: &mut Store, server: &Postgres, queries: &[String]) -> (usize, Vec<String>) {
    compare_with(store, server, queries, &[])
}

/// The same, but a refusal with one of these `codes` counts as such a failure too.
pub fn compare_with(
    store: &mut Store,
    server: &Postgres,
    queries: &[String],
    codes: &[&str],
) -> (usize, Vec<String>) {
    let steps = Vec::from_iter(queries.iter().map(Step::both));
    let (mut agreed, mut failed, mut wrong) = (0, Vec::new(), Vec::new());
    for (sql, (mut ours, mut theirs)) in queries.iter().zip(answers(store, server, &steps)) {
        if let (Answer::Rows(_, a), Answer::Rows(_, b)) = (&mut ours, &mut theirs)
            && !sql.contains("ORDER BY")
        {
            a.sort();
            b.sort();
        }
        match (&ours, &theirs) {
            (Answer::Rows(types, a), Answer::Rows(their_types, b))
                if (types, a.len()) == (their_types, b.len())
                    && a.iter().zip(b).all(|(a, b)| same(types, a, b)) =>
            {
                agreed += 1;
            }
            (Answer::Failed(code, _), Answer::Failed(..)) if !codes.contains(&&**code) => {}
            (Answer::Failed(code, message), _) => failed.push(format!("{sql}: {code} {message}")),
            (_, Answer::Failed(code, _)) if is_extension(sql, code) => {}
            _ => wrong.push(format!("{sql}\n  gave {ours:?}\n  not {theirs:?}")),
        }
    }
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
    (agreed, failed)
}

fn with_table() -> (tempfile::TempDir, Store, Postgres) {
    let ((folder, mut store), server) = (new_store(), Postgres::start());
    for sql in TABLE {
        store.execute(sql, &[]).unwrap();
        server.run(sql);
    }
    (folder, store, server)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_mix_of_types_gives_the_type_and_value_of_postgresql() {
    let (_folder, mut store, server) = with_table();
    let selected =
        |forms: &[&str]| Vec::from_iter(forms.iter().map(|it| format!("SELECT {it} FROM t")));
    let (all, mut queries) = ([NUMBERS, TEXTS, OTHERS, COLUMNS].concat(), Vec::new());
    for form in selected(UNARY) {
        queries.extend(all.iter().map(|operand| form.replace('@', operand)));
    }
    for form in selected(BINARY).into_iter().chain(QUERIES.iter().map(|&query| query.into())) {
        for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            // Two kinds meet only in their columns.
            let is_alike = [NUMBERS, TEXTS].iter().any(|kind| kind.contains(a) && kind.contains(b));
            if is_alike || (a.len() == 1 && b.len() == 1) || OTHERS.contains(a) {
                queries.push(form.replace('@', a).replace('#', b));
            }
        }
    }
    let (agreed, failed) = compare(&mut store, &server, &queries);
    println!("{agreed} agreed, and {} failed:\n{}", failed.len(), failed.join("\n"));
    assert!(agreed > 10_000 && failed.len() * 50 < agreed, "{agreed}, {}", failed.len());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn operators_without_parentheses_bind_as_in_postgresql() {
    let (_folder, mut store, server) = with_table();
    #[rustfmt::skip]
    let steps = [
        "+ @", "- @", "* @", "/ @", "% @", "|| @", "= @", "< @", "AND @", "OR @", "AND NOT @", "* - @",
        "IS NULL", "IS NOT TRUE", "IS DISTINCT FROM @", "IS NOT DISTINCT FROM @", "IN (@, 'f')",
        "BETWEEN @ AND @", "NOT BETWEEN @ AND @", "LIKE 't%'", "NOT ILIKE 'T' ESCAPE ''", "::text",
        "::int", "= NOT @", "= ANY (SELECT b FROM t)",
    ];
    let mut queries = Vec::new();
    for (first, second) in steps.iter().flat_map(|a| steps.map(|b| (a, b))) {
        let starts = ["i", "- i", "- 2", "b", "NOT b", "v"];
        for (start, a) in starts.iter().flat_map(|start| ["s", "(i > 2)"].map(|a| (start, a))) {
            for b in ["l", "false", "x"] {
                let (first, second) = (first.replace('@', a), second.replace('@', b));
                queries.push(format!("SELECT {start} {first} {second} FROM t ORDER BY id"));
            }
        }
    }
    let (agreed, failed) = compare(&mut store, &server, &queries);
    println!("{agreed} agreed, and {} failed:\n{}", failed.len(), failed.join("\n"));
    assert!(agreed > 1_000 && failed.len() * 10 < agreed, "{agreed}, {}", failed.len());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn seeded_arithmetic_on_numerics_gives_every_digit_of_postgresql() {
    let ((_folder, mut store, server), mut dice) = (with_table(), random(7));
    let mut number = || {
        let mut below = |bound: u64| dice.next_u64() % bound;
        let alphabet = ["0123456789", "09", "9", "05", "0001"][below(5) as usize].as_bytes();
        let digits =
            (0..=below(20)).map(|_| char::from(alphabet[below(alphabet.len() as u64) as usize]));
        let digits = String::from_iter(digits);
        format!("({}{digits}e{})", ["", "-"][below(2) as usize], below(24) as i64 - 20)
    };
    #[rustfmt::skip]
    let forms = [
        "(@ / #)::text", "(@ * # * @)::text", "(@ / # - # / @)::text", "(@ / 7 % #)::text", "@ / # * #",
        "ROUND(@ / #, 11)::text", "(@ / #)::numeric(38,9)", "(@ / #)::float8", "(@ / #)::real",
        "@ / 3 * 3 < @", "FLOOR(@ / #)", "(@::float8 * #)::numeric::text", "(@ + f)::real::numeric",
        "(@::float8 / 8)::numeric(38,12)", "(@ / 4)::text::numeric",
    ];
    let fill = |form: &str| {
        format!("SELECT {} FROM t", form.replace('@', &number()).replace('#', &number()))
    };
    let queries = Vec::from_iter(forms.repeat(300).into_iter().map(fill));
    let (agreed, failed) = compare(&mut store, &server, &queries);
    assert!(agreed > 3_000 && failed.len() * 20 < agreed, "{agreed}:\n{}", failed.join("\n"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_letter_has_the_cases_that_postgresql_gives_it() {
    let (_folder, mut store, server) = with_table();
    // Unicode has paired these since the version that Debian 12 knows.
    let is_new = |letter: &char| {
        matches!(letter, '\u{19B}' | '\u{264}' | '\u{1C89}'..='\u{1C8A}' | '\u{A7CB}'..='\u{A7DC}')
            || matches!(letter, '\u{10D50}'..='\u{10D85}' | '\u{16EA0}'..='\u{16ED3}')
    };
    let letters = Vec::from_iter(('\u{A1}'..='\u{1FBFF}').filter(|letter| !is_new(letter)));
    let query = |letters: &[char]| {
        let text = format!("SUBSTR('{}', id)", String::from_iter(letters));
        format!("SELECT LOWER({text}), UPPER({text}) FROM t WHERE id = 1")
    };
    let queries = Vec::from_iter(letters.chunks(500).map(query));
    assert_eq!(compare(&mut store, &server, &queries), (queries.len(), Vec::new()));
}

#[test]
#[ignore = "needs PostgreSQL"]
#[should_panic(expected = "2 are wrong")]
fn control_another_type_or_scale_is_caught() {
    let (_folder, mut store, server) = with_table();
    server.run("ALTER TABLE t ALTER s TYPE INT, ALTER n TYPE NUMERIC(9,3)");
    compare(&mut store, &server, &["s", "n", "i"].map(|name| format!("SELECT {name} FROM t")));
}
