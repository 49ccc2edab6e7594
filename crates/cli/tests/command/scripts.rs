//! How a script of `oubliette sql` ends.

use oubliette_client_testkit::desk::Desk;

#[test]
fn a_script_that_ends_inside_a_transaction_fails_and_says_that_it_was_rolled_back() {
    let desk = Desk::new();
    desk.csv("CREATE TABLE t (n INT)");
    let script = "INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (2);";
    desk.write("open.sql", script);
    for ran in [
        desk.run(&["sql", "store", script]),
        desk.run(&["sql", "store", "--file", "open.sql"]),
        desk.feed(&["sql", "store"], script),
    ] {
        assert_eq!(ran.status, Some(1), "{ran:?}");
        assert!(
            ran.err.contains("error: the script ended inside a transaction, which was rolled back")
        );
    }
    desk.csv("BEGIN; INSERT INTO t VALUES (3); ROLLBACK");
    assert_eq!(desk.csv("SELECT n FROM t"), "n\n1\n1\n1\n");
}
