use oubliette_protocol::{Failure, SqlState};
use oubliette_testkit::seeded;
use proptest::prelude::*;

use crate::plan_with;

pub fn failure(sql: &str) -> Failure {
    plan_with(sql, &[]).err().unwrap_or_else(|| panic!("{sql:.200} was accepted"))
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let cases = [
        ("SELECT (SELECT random() WHERE x > 0) FROM t", "random value"),
        ("SELECT (SELECT random() + x) FROM t", "random value"),
        (
            "SELECT 1 FROM t WHERE EXISTS (SELECT 1 FROM t u WHERE u.x > t.x AND random() < 0.5)",
            "random value",
        ),
        (
            "SELECT 1 FROM t, LATERAL (SELECT s FROM t u WHERE t.x > 0 ORDER BY random() LIMIT 1) w",
            "random value",
        ),
        ("CREATE UNIQUE INDEX ON t (x) NULLS NOT DISTINCT", "NULLS NOT DISTINCT"),
        ("CREATE INDEX ON t (x) WHERE flag", "partial"),
        ("CREATE INDEX ON t USING hash (x)", "USING"),
        ("CREATE TABLE u (a INT PRIMARY KEY DEFERRABLE)", "DEFERRABLE"),
        ("CREATE TABLE u (a INT, UNIQUE NULLS NOT DISTINCT (a))", "NULLS NOT DISTINCT"),
        ("CREATE TABLE u (a INT UNIQUE REFERENCES u (a) ON UPDATE SET NULL)", "ON UPDATE SET NULL"),
        ("CREATE TABLE u (a INT UNIQUE REFERENCES u (a) MATCH FULL)", "MATCH FULL"),
        ("ALTER TABLE t ADD UNIQUE (x) NOT VALID", "NOT VALID"),
        ("CREATE TABLE u (a INT) INHERITS (t)", "INHERITS"),
        ("CREATE TABLE u (a INT[])", "INT[]"),
        ("CREATE TABLE u (a TIMETZ)", "TIMETZ"),
        ("WITH RECURSIVE w AS (SELECT 1) SELECT * FROM w", "WITH RECURSIVE"),
        ("SELECT 1 FROM t FULL JOIN t u ON t.x IN (SELECT 1)", "FULL JOIN"),
        ("SELECT (SELECT SUM(t.x)) FROM t", "outer columns alone"),
        ("SELECT (SELECT SUM((SELECT t.x)) FROM t u) FROM t", "outer columns alone"),
        ("SELECT 1 FROM t TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("(SELECT x FROM t LIMIT 2) ORDER BY x", "in parentheses"),
        ("(SELECT x FROM t LIMIT 2) OFFSET 1", "in parentheses"),
        ("SELECT x FROM t ORDER BY x FETCH FIRST 1 ROW WITH TIES", "WITH TIES"),
        ("SELECT LAG(x, x) OVER () FROM t", "LAG"),
        ("SELECT SUM(x ORDER BY v) FROM t", "ORDER BY"),
        ("SELECT (SELECT SUM(t.x) FROM t u) FROM t", "outer columns"),
        ("SELECT ARRAY[1]", "array"),
        ("SELECT s ~ '(a)\\1' FROM t", "escape"),
        ("SELECT SUBSTRING(s FROM 'a') FROM t", "SUBSTRING"),
        ("SELECT DATE_TRUNC('dow', moment) FROM t", "dow"),
        ("SELECT moment AT TIME ZONE s FROM t", "time zone"),
        ("WITH t AS (SELECT 1 AS x) DELETE FROM t WHERE x = 1", "a table's name"),
        ("WITH w AS (DELETE FROM t) SELECT 1", "changes data"),
        ("SELECT x BETWEEN SYMMETRIC 2 AND 1 FROM t", "BETWEEN SYMMETRIC"),
        ("SELECT x not between symmetric -2 AND 1 FROM t", "BETWEEN SYMMETRIC"),
        ("SELECT s LIKE s FROM t", "LIKE pattern"),
        ("SELECT s COLLATE \"C\" FROM t", "COLLATE"),
        ("SELECT s::jsonb FROM t", "cast from VARCHAR to JSONB"),
        ("SELECT INTERVAL '1:30' HOUR TO MINUTE", "INTERVAL"),
        ("SELECT '1'::jsonb < '2'", "JSONB"),
        ("SELECT '1'::jsonb ORDER BY 1", "the order of JSON"),
        ("SELECT sin(v) FROM t", "sin"),
        ("SELECT CURRENT_TIME", "CURRENT_TIME"),
    ];
    let outcomes = cases.iter().map(|(sql, name)| (sql, name, plan_with(sql, &[]).err()));
    let wrong = Vec::from_iter(outcomes.filter(|(_, name, failure)| {
        !failure.as_ref().is_some_and(|it| {
            it.state == SqlState::FEATURE_NOT_SUPPORTED && it.message.contains(**name)
        })
    }));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_grant_on_another_schema_is_refused_and_does_not_deny_that_it_exists() {
    for sql in
        ["GRANT CREATE ON SCHEMA app TO ada", "GRANT SELECT ON ALL TABLES IN SCHEMA app TO ada"]
    {
        let failure = oubliette_sql::control(sql.into()).unwrap_err();
        assert_eq!(failure.state, SqlState::FEATURE_NOT_SUPPORTED, "{sql}");
    }
}

#[test]
fn an_error_names_the_cause_the_place_and_a_near_name() {
    for (sql, message, help) in [
        (
            "SELECT x,\n  pirce FROM t",
            "line 2, column 3: column \"pirce\" does not exist",
            Some("did you mean \"price\"?"),
        ),
        (
            "SELECT Ward FROM t",
            "line 1, column 8: column \"ward\" does not exist",
            Some("write \"Ward\", with the double quotes"),
        ),
        ("SELECT * FROM visits", "line 1, column 15: table \"visits\" does not exist", None),
        ("SELECT t.x FROM t u", "line 1, column 8: there is no table \"t\" in FROM", None),
        (
            "SELECT x FROM t WHERE",
            "line 1, column 22: syntax error: expected an expression, found the end of the statement",
            None,
        ),
        ("SELECT 'open", "line 1, column 8: syntax error: unterminated string literal", None),
        ("SELECT 1; SELECT 2", "line 1, column 9: syntax error: expected only one statement", None),
        (
            "SELECT x, COUNT(*) FROM t",
            "column \"x\" must be in GROUP BY, or inside an aggregate",
            None,
        ),
        (
            "INSERT INTO t (x) VALUES (1), ('abcd')",
            "row 2: column \"x\": \"abcd\" is not a valid INT",
            None,
        ),
        ("SELECT $1", "there is no parameter $1", None),
    ] {
        let failure = failure(sql);
        assert_eq!((&*failure.message, failure.help.as_deref()), (message, help));
    }
    assert!(plan_with("SELECT $1", &[1.into(), 2.into()]).is_err());
}

fn expression() -> impl Strategy<Value = String> {
    let leaves = "flag small x big price r v day moment s NULL true 1 -3 2.5 1e30 1e-25 'a' '1' \
                  '2020-01-01' COUNT(*) 99999999999999999999";
    let forms = [
        "? + #",
        "? - #",
        "? * #",
        "? / #",
        "? % #",
        "-(?)",
        "? = #",
        "? < #",
        "? AND #",
        "NOT ?",
        "? IN (#, 1)",
        "? BETWEEN # AND #",
        "? LIKE #",
        "? IS DISTINCT FROM #",
        "COALESCE(?, #)",
        "NULLIF(?, #)",
        "CASE ? WHEN # THEN # END",
        "CASE WHEN flag THEN ? ELSE # END",
        "ROUND(?, #)",
        "ROUND(?)",
        "ABS(?)",
        "SUBSTR(?, #)",
        "LENGTH(?)",
        "EXTRACT(SECOND FROM ?)",
        "?::numeric",
        "?::int",
        "?::real",
        "?::text",
        "?::date",
        "?::char(3)",
        "? || #",
        "CONCAT(?, #)",
        "GREATEST(?, #)",
        "CEIL(?)",
        "TRIM(?)",
        "SUM(?)",
        "AVG(DISTINCT ?)",
        "MIN(?)",
    ];
    let leaf =
        prop::sample::select(leaves.split_whitespace().map(String::from).collect::<Vec<_>>());
    leaf.prop_recursive(2, 6, 2, move |inner| {
        (prop::sample::select(forms.to_vec()), inner.clone(), inner)
            .prop_map(|(form, a, b)| format!("({})", form.replace('?', &a).replace('#', &b)))
    })
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn the_planner_never_builds_a_plan_that_the_checker_refuses(
        expr in expression(),
        form in prop::sample::select(&[
            "SELECT ? FROM t",
            "SELECT ?, COUNT(*) FROM t GROUP BY ? ORDER BY ?",
            "SELECT DISTINCT a FROM (SELECT s, ? AS a FROM t ORDER BY v LIMIT 3) u WHERE a IS NULL",
            "INSERT INTO t (price) SELECT ? FROM t",
        ][..]),
    ) {
        if let Err(Failure { message, .. }) = plan_with(&form.replace('?', &expr), &[]) {
            prop_assert!(!message.contains("malformed") && !message.contains("does not apply"), "{}", message);
        }
    }
}
