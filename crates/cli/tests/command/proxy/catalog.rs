//! Queries of the catalog. `.ci/clients` runs those of real tools.

use super::client::{bind, describe, execute, parse};
use super::{converse, with_table};

fn rows(heard: &str) -> &str {
    let rows = heard.split_once("]; ").and_then(|it| it.1.rsplit_once("SELECT"));
    rows.expect(heard).0.trim_end_matches("; ")
}

#[test]
fn the_catalog_joins_groups_and_nests_as_postgresql_does() {
    let (_proxy, mut alice) = with_table();
    alice.query("CREATE TABLE \"V\" (t INT REFERENCES t, day DATE, PRIMARY KEY (day, t))");
    for (query, expected) in [
        (
            "SELECT indkey, indkey[0], indkey::int2[] FROM pg_index WHERE indrelid = '\"V\"'::regclass",
            "2 1|2|[0:1]={2,1}",
        ),
        (
            "SELECT relname, count(c.oid), string_agg(contype, '' ORDER BY contype DESC)
             FROM pg_constraint c RIGHT JOIN pg_class r ON conrelid = r.oid GROUP BY 1 ORDER BY 1",
            "V|2|pf; V_pkey|0|NULL; t|1|p; t_pkey|0|NULL",
        ),
        (
            "SELECT conrelid::regclass, pg_get_constraintdef(oid) FROM pg_constraint c
             WHERE EXISTS (SELECT FROM pg_class WHERE oid = c.confrelid)",
            "\"V\"|FOREIGN KEY (t) REFERENCES t(id)",
        ),
        (
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i % 3 + 1 FROM n)
             SELECT array_agg(i ORDER BY i DESC), current_user FROM n, pg_database",
            "{3,2,1}|alice",
        ),
        ("SELECT 1 IN (2, NULL), 1 <> ALL ('{}'), 'a_' LIKE 'a\\_' FROM pg_database", "NULL|t|t"),
        (
            "SELECT 'MÜLLER' ILIKE 'müller', 'É' ~* '^é$', upper('ß'), lower('İΑΣ'), current_user",
            "t|t|ß|iασ|alice",
        ),
        // Text that looks like SQL stays text.
        (
            "SELECT 'pg_catalog.format_type(a, b) FROM pg_class'::text, current_user",
            "pg_catalog.format_type(a, b) FROM pg_class|alice",
        ),
    ] {
        assert_eq!(rows(&alice.query(query)), expected, "{query}");
    }
    converse(
        &mut alice,
        &[
            ("SELECT relname FROM pg_class, t", "ERROR 42P01; idle"),
            ("SELECT relname, count(*) FROM pg_class", "ERROR 42803; idle"),
            ("SELECT 'absent'::regclass", "ERROR 42P01; idle"),
            ("SELECT 1 FROM pg_class FULL JOIN pg_type ON true", "ERROR 0A000; idle"),
        ],
    );
}

#[test]
fn a_query_of_the_catalog_has_its_types_before_it_runs() {
    let (_proxy, mut alice) = with_table();
    let query = "SELECT typarray, ARRAY[typlen] FROM pg_type WHERE oid = $1";
    let int4 = 23_u32.to_be_bytes();
    assert_eq!(
        alice.batch(&[
            parse("", query, &[]),
            describe(b'S', ""),
            bind("", "", 1, &[&int4]),
            execute("", 0)
        ]),
        "takes [26]; [typarray:26 array:1005]; \
         000003ef|0000000100000000000000150000000100000001000000020004; SELECT 1; idle"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn no_query_of_the_catalog_takes_more_than_its_share() {
    let proxy = super::Proxy::start_capped(512);
    let mut alice = proxy.alice();
    let long = format!("SELECT 1 FROM pg_class WHERE {}true", "true AND ".repeat(10_000));
    let deep = format!("SELECT {}1 FROM pg_class", "1 + ".repeat(10_000));
    let copied = format!("SELECT {}1{} FROM pg_type", "nullif(".repeat(40), ", 2)".repeat(40));
    for (query, state) in [
        ("SELECT * FROM pg_type a, pg_type b, pg_type c, pg_type d", "54000"),
        ("SELECT generate_series(1, 9223372036854775807) FROM pg_type", "54000"),
        (
            "WITH RECURSIVE r (t) AS (SELECT 'a' UNION ALL SELECT t || t FROM r) SELECT t FROM r, pg_am",
            "54000",
        ),
        (&long, "54001"),
        (&deep, "54001"),
        (&copied, "54001"),
    ] {
        assert_eq!(alice.query(query), format!("ERROR {state}; idle"), "{query:.80}");
    }
    assert_eq!(rows(&alice.query("SELECT count(*) FROM pg_am a, pg_am b")), "4");
}
