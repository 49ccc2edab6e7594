use oubliette_protocol::SqlState;
use oubliette_sql::MAX_STATEMENT_BYTES;

use crate::refusals::failure;
use crate::{plan, plan_with};

#[test]
fn a_statement_is_refused_just_past_each_limit_on_its_length() {
    let commented = |bytes: usize| format!("SELECT 1--{}", "x".repeat(bytes - 10));
    plan(&commented(2 << 20));
    let spaced = |head: &str, tokens: usize| head.to_owned() + &" ".repeat(tokens);
    plan(&spaced("SELECT 12345", (1 << 20) - 3));
    plan(&spaced("INSERT INTO t DEFAULT VALUES", 1 << 20));
    for (sql, message) in [
        (commented(MAX_STATEMENT_BYTES + 1), "the statement is over 32 MiB long"),
        (spaced("SELECT 12345", (1 << 20) - 2), "the statement has over 1048576 tokens"),
        (spaced("INSERT", 1 << 22), "the statement has over 4194304 tokens"),
    ] {
        let refusal = failure(&sql);
        assert_eq!((refusal.state, &*refusal.message), (SqlState::LIMIT_EXCEEDED, message));
    }
    let set = spaced("SET", 1 << 20);
    assert_eq!(oubliette_sql::control((&set).into()).unwrap_err().state, SqlState::LIMIT_EXCEEDED);
}

#[test]
fn a_short_statement_cannot_ask_for_endless_planning() {
    let wide = format!("SELECT {}* FROM t", "*,".repeat(89));
    let long = format!("{}1", "0".repeat(100_000));
    for sql in [
        format!("SELECT {}x FROM t ORDER BY {}1", "x, ".repeat(999), "1,".repeat(70_000)),
        format!("SELECT CASE {long}{} END", " WHEN 1 THEN 1".repeat(1_000)),
        format!("SELECT 1{}", format!(" UNION SELECT 1 FROM ({wide}) u").repeat(600)),
    ] {
        assert_eq!(failure(&sql).state, SqlState::TOO_COMPLEX, "{sql:.80}");
    }
    let many = format!("VALUES ({}1)", "1, ".repeat(1_000));
    assert_eq!(failure(&many).message, "a query may have at most 1000 columns");

    let copies = format!("SELECT s IN ({}$1) FROM t", "$1, ".repeat(100));
    assert!(plan_with(&copies, &["x".repeat(1 << 10).into()]).is_ok());
    let refusal = plan_with(&copies, &["x".repeat(1 << 20).into()]).err().unwrap();
    assert_eq!(refusal.state, SqlState::TOO_COMPLEX);
}

#[test]
fn signs_and_qualified_names_are_no_nesting() {
    plan(&format!("SELECT {}1 FROM (SELECT x AS case FROM t) u", "u.case, ".repeat(120)));
    // Wrong at its start, so that the parser need not build it.
    let signs = format!("INSERT INTO t ({}", "-,".repeat(1_100_000));
    assert_eq!(failure(&signs).state, SqlState::SYNTAX_ERROR);
}

#[test]
fn a_refusal_names_the_limit_that_was_passed() {
    for (sql, limit) in [
        (format!("SELECT x IN ({}1) FROM t", "1,".repeat(32_768)), "65536 parameters"),
        (format!("INSERT {}", "x ".repeat(1_100_000)), "operators and words"),
    ] {
        let help = failure(&sql).help.unwrap();
        assert!(help.contains(limit), "{help}");
    }
}

#[test]
fn nesting_past_the_limit_is_refused_as_that_and_not_as_bad_syntax() {
    for (open, close) in
        [("NOT ", ""), ("CASE WHEN flag THEN ", " END"), ("(", ")"), ("NOT (", ")")]
    {
        for depth in [100, 101, 108, 120, 1000] {
            let sql = format!("SELECT {}flag{} FROM t", open.repeat(depth), close.repeat(depth));
            assert_eq!(failure(&sql).state, SqlState::TOO_COMPLEX, "{depth} of {open}");
        }
    }
}

#[test]
fn deep_or_long_statements_do_not_overflow_a_small_stack() {
    let nested = |open: &str, core: &str, close: &str, depth: usize| {
        format!("SELECT {}{core}{} FROM t", open.repeat(depth), close.repeat(depth))
    };
    let json_table = |depth| {
        let (open, close) = ("NESTED PATH '$' COLUMNS (".repeat(depth), ")".repeat(depth));
        format!("SELECT 1 FROM JSON_TABLE(s, '$' COLUMNS ({open}a FOR ORDINALITY{close}))")
    };
    let check = move || {
        let chain = "1 + ".repeat(10_000) + "1";
        plan(&nested("", "flag", " OR x = 1", 5_000));
        plan(&nested("", "flag", " OR 1 IN (SELECT 1)", 120));
        plan(&nested("ABS(", "x", ")", 90));
        let choices = "x = 0".to_owned() + &" OR x = 1".repeat(1_000);
        plan(&format!("CREATE TABLE u (x INT CHECK ({choices}))"));
        plan(&format!("SELECT 1 INTO u{}", " UNION SELECT 1".repeat(10_000)));
        plan(&format!("SELECT x INTO u FROM t WHERE {choices}"));
        plan(&nested("* FROM (SELECT ", "x FROM t", ") u", 30).replace("u FROM t", "u"));
        for sql in [
            nested("(", "x", ")", 10_000),
            nested("- ", "x", "", 10_000),
            nested("NOT ", "flag", "", 10_000),
            nested("CASE WHEN flag THEN ", "x", " END", 1_000),
            nested("* FROM (SELECT ", "1", ") u", 10_000),
            nested("", "x", " + 1", 50_000),
            nested("", "x", "::int", 50_000),
            nested("", "x", " IS NULL", 50_000),
            nested("", "1, 2", " UNION SELECT 1, 2", 20_000),
            nested("", "1 FROM t", " LEFT JOIN (SELECT 1) ON true", 20_000),
            nested("", "1 FROM t", " LEFT JOIN (SELECT 1) ON true", 250),
            nested("", "1 FROM t", " RIGHT JOIN (SELECT 1) ON true", 250),
            nested("", "1, 2", " EXCEPT SELECT 1, 2 UNION SELECT 1, 2", 10_000),
            nested("", "CONCAT(s", ", s", 20_000).replace(" FROM", ") FROM"),
            nested("", "GREATEST(x", ", x", 20_000).replace(" FROM", ") FROM"),
            nested("FLOOR(", "v", ")", 40),
            nested("", "flag", " OR 1 IN (SELECT 1)", 300),
            (0..40).fold("WITH w0 AS (SELECT 1)".to_owned(), |sql, at| {
                format!("{sql}, w{} AS NOT MATERIALIZED (SELECT 1 FROM w{at} a, w{at} b)", at + 1)
            }) + " SELECT 1",
            nested("", "x", " + 1", 50_000) + " )",
            nested("TRIM(", &"x + ".repeat(20_000), "1)", 1),
            nested("(", "flag", " BETWEEN false AND true)", 40),
            nested("NULLIF(", "x", ", 1)", 40),
            format!("SELECT x::int{}", "[]".repeat(20_000)),
            format!("CREATE TABLE u (a INT) PARTITION BY {}1", "a + ".repeat(20_000)),
            format!("SELECT x::int{}", "[]".repeat(256)),
            format!("CREATE TABLE u (a INT CHECK ({chain}))"),
            format!("CREATE TABLE u (a INT, CHECK ({chain}))"),
            format!("CREATE TABLE u (a INT, UNIQUE ({chain}))"),
            format!("CREATE TABLE u (a INT DEFAULT {chain})"),
            format!("CREATE TABLE u (a INT) WITH (pad = {chain})"),
            format!("CREATE TABLE u (a INT DEFAULT {}1) INHERITS (t)", "- ".repeat(90)),
            format!("ALTER TABLE t ADD CHECK ({chain})"),
            format!("ALTER TABLE t ADD a INT CHECK ({chain})"),
            format!("CREATE VIEW u AS SELECT {chain}"),
            format!("SELECT {chain} INTO u"),
            format!("CREATE TABLE u (a INT CHECK ({}1))", "1 + ".repeat(100_000)),
            format!("SELECT 1 FROM t{}", " JOIN t".repeat(20_000)),
            format!("SELECT {}(SELECT 1 FROM t{})", "NOT ".repeat(90), " JOIN t".repeat(256)),
            format!("SELECT 1 FROM t{}", " UNPIVOT (a FOR b IN (c))".repeat(256)),
            format!("SELECT 1 FROM t{}", " UNPIVOT (a FOR b IN (c))".repeat(5_000)),
            json_table(98),
            json_table(10_000),
        ] {
            assert!(failure(&sql).message.len() < 300);
        }
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(check).unwrap().join().unwrap();
}
