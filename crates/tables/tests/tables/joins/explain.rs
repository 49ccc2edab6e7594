//! `EXPLAIN` names the operators that run.

use oubliette_primitives::Stop;
use oubliette_protocol::Settings;
use oubliette_testkit::Access;

use crate::database::{Database, visits};

fn explain(database: &Database, sql: &str) -> Vec<String> {
    let steps = database.tables.explain(&database.plan(sql).unwrap().statement).unwrap();
    assert!(steps.iter().all(|step| !step.learns.is_empty()));
    steps.into_iter().map(|step| step.action).collect()
}

/// What follows `label` in the line that starts with it.
fn choice(database: &Database, sql: &str, label: &str) -> String {
    let lines = explain(database, sql);
    let found = lines.iter().find_map(|line| line.trim_start().strip_prefix(label));
    found.unwrap_or_else(|| panic!("no {label} in {lines:#?}")).to_owned()
}

/// What the host sees of a statement in a fresh process, with one setting forced.
fn trace(database: &mut Database, (name, value): (&str, &str), sql: &str) -> Vec<Access> {
    let mut process = database.restart(Stop::Clean, 2);
    process.settings.set(name, Some(value)).unwrap();
    process.rows(sql);
    process.space.take()
}

#[test]
fn a_plan_is_an_indented_tree_and_explaining_it_touches_nothing() {
    let mut database = visits(1000, true).restart(Stop::Clean, 2);
    database.settings = Settings { pad: Some(10), ..database.settings };
    for (name, value) in [("select", "hash"), ("grouping", "high"), ("join", "merge")] {
        database.settings.set(name, Some(value)).unwrap();
    }
    database.space.take();
    let sql = "SELECT a.ward FROM t a JOIN t b USING (id) WHERE b.cost > 2 GROUP BY 1
        HAVING COUNT(*) > 1 ORDER BY 1";
    let expected = [
        "Result, padded [10 rows]",
        "  Compute 1 column",
        "    Sort [10 rows]",
        "      Select: hash (forced) [10 rows]",
        "        Filter by 1 condition",
        "          Group: high cardinality [1000 rows]",
        "            Join: merge of two indexes [1000 rows]",
        "              Filter by 1 condition",
        "                Linear scan of index by_id on t (id, cost) [1000 rows]",
        "              Linear scan of index by_id on t (id, ward) [1000 rows]",
    ];
    assert_eq!(explain(&database, sql), expected);
    assert!(explain(&database, "INSERT INTO t SELECT * FROM t WHERE id = 1").len() > 2);
    assert!(database.space.take().is_empty() && database.ledger.checked_out.is_empty());
}

#[test]
fn the_select_that_runs_is_the_one_that_the_rule_names_for_its_count() {
    let mut database = visits(20_000, false);
    let sql = "SELECT * FROM t WHERE id < ?";
    let rule = choice(&database, &sql.replace('?', "0"), "Select: ");
    let (mut first, mut named) = (1, Vec::new());
    for part in rule.split(", ") {
        let (method, last) = match Vec::from_iter(part.split(' '))[..] {
            [method, "up", "to", last, "rows"] => (method, last.parse().unwrap()),
            ["else", method] => (method, 20_000),
            _ => panic!("{rule}"),
        };
        for count in [first, last] {
            let sql = sql.replace('?', &count.to_string());
            let [chosen, forced] =
                ["auto", method].map(|it| trace(&mut database, ("select", it), &sql));
            // A Large select that is forced does not count the rows first.
            let tail =
                |trace: &[Access]| Vec::from_iter(trace.iter().rev().take(9).map(|it| it.len));
            let agree =
                if method == "large" { tail(&chosen) == tail(&forced) } else { chosen == forced };
            assert!(agree, "{rule}: {count}");
        }
        first = last + 1;
        named.push(method);
    }
    assert!(["small", "compaction", "large"].iter().all(|it| named.contains(it)), "{rule}");
}

#[test]
fn the_grouping_that_runs_is_the_one_that_the_rule_names_for_its_count() {
    let mut database = visits(5000, false);
    let sql = "SELECT id % ?, COUNT(*) FROM t GROUP BY 1";
    let rule = choice(&database, &sql.replace('?', "1"), "Group: low cardinality up to ");
    let most: u64 = rule.split(' ').next().unwrap().parse().unwrap();
    let [few, many] = [most, most + 1].map(|groups| {
        let sql = sql.replace('?', &groups.to_string());
        let [chosen, sorted] =
            ["auto", "high"].map(|it| trace(&mut database, ("grouping", it), &sql));
        let moved = |trace: &[Access]| trace.iter().map(|access| access.len).sum::<u64>();
        moved(&chosen) < moved(&sorted)
    });
    assert!(few && !many, "{rule}");
}

#[test]
fn indexes_are_merged_where_a_scan_would_put_them_in_order_anyway() {
    for (storage, expected) in [("both", "flat"), ("indexed", "merge")] {
        let mut database = Database::new(&format!(
            "CREATE TABLE t (id INT PRIMARY KEY, k INT) WITH (storage = '{storage}')"
        ));
        let schema = database.tables.schemas().remove(0);
        database.load(&schema, (0..500).map(|id| format!("{id},{id}"))).unwrap();
        let sql = "SELECT * FROM t a JOIN t b USING (id)";
        assert!(choice(&database, sql, "Join: ").starts_with(expected));
        let [chosen, forced] = ["auto", expected].map(|it| trace(&mut database, ("join", it), sql));
        assert!(chosen == forced);

        database.settings.set("join", Some("merge")).unwrap();
        let unindexed = "SELECT * FROM t a JOIN t b ON a.id = b.k";
        assert!(choice(&database, unindexed, "Join: ").starts_with("flat"));
    }
}

#[test]
fn a_continuous_select_runs_only_when_forced_and_refuses_rows_that_lie_apart() {
    let mut database = visits(1000, false);
    let adjacent = "SELECT id FROM t WHERE id BETWEEN 7 AND 9";
    assert!(!choice(&database, adjacent, "Select: ").contains("continuous"));
    database.settings.set("select", Some("continuous")).unwrap();
    assert_eq!(choice(&database, adjacent, "Select: "), "continuous (forced)");
    assert_eq!(database.rows(adjacent), ["7", "8", "9"]);
    let failure = database.try_rows("SELECT id FROM t WHERE ward = 1").unwrap_err();
    assert!(failure.message.contains("needs rows that are adjacent"), "{failure}");
}
