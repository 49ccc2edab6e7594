//! Who owns each table, as psql and `status` show it.

use super::client::Proxy;

#[test]
fn the_catalog_and_status_show_each_tables_true_owner() {
    let mut proxy = Proxy::start();
    let mut alice = proxy.alice();
    alice.query("CREATE TABLE t (id INT PRIMARY KEY)");
    let mut rows = |sql| alice.query(sql).split_once("]; ").unwrap().1.to_owned();
    let listed = "SELECT c.relname, pg_catalog.pg_get_userbyid(c.relowner) AS \"Owner\"
        FROM pg_catalog.pg_class c ORDER BY 1";
    assert_eq!(rows(listed), "t|alice; t_pkey|alice; SELECT 2; idle");
    assert_eq!(rows("SELECT tableowner FROM pg_tables"), "alice; SELECT 1; idle");
    proxy.stop("TERM");

    assert!(proxy.desk.ok(&["status", "store"]).contains("\n  owner: alice\n"));
    proxy.desk.csv("REVOKE ALL ON t FROM alice");
    assert!(proxy.desk.ok(&["status", "store"]).contains("\n  owner: the store's owner\n"));
}
