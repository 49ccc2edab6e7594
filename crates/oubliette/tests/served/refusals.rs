//! The length of a refusal shows that a request failed, and not why.

use oubliette::ErrorKind::{Denied, Failed};
use oubliette::Store;
use oubliette_client_testkit::relay::Relay;

use crate::harness::{Host, Person, assert_refused};

#[test]
fn a_grant_that_is_refused_for_any_reason_has_one_size_on_the_wire() {
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    owner.create(&host).add_user("ada", "a long secret").unwrap();
    let mut store = owner.options().open(&relay.url).unwrap();
    let mut ada = owner.options().user("ada", "a long secret").open(&relay.url).unwrap();
    let wire = |store: &mut Store, grant: &str, kind, words| {
        relay.take();
        assert_refused(store.query(format!("GRANT ALL ON {grant}").as_str(), &[]), kind, words);
        relay.take().map(|bytes| bytes.len())
    };
    let seen = [
        wire(&mut store, "t TO eve, ada", Failed, "no such user"),
        wire(&mut store, "t TO ada, eve", Failed, "no such user"),
        wire(&mut ada, "t TO ada, ada", Denied, "permission denied"),
        wire(&mut ada, "t TO ada, eve", Denied, "permission denied"),
    ];
    assert!(seen.iter().all(|each| *each == seen[0]), "{seen:?}");
}

#[test]
fn a_statement_that_fails_on_any_row_and_in_any_way_has_one_size_on_the_wire() {
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    store.query("CREATE TABLE t (n BIGINT PRIMARY KEY)", &[]).unwrap();
    store.query("INSERT INTO t VALUES (1), (2), (3)", &[]).unwrap();
    let mut wire = |sql: &str, values: [i64; 2], words| {
        relay.take();
        assert_refused(store.query(sql, &values.map(Into::into)), Failed, words);
        relay.take().map(|bytes| bytes.len())
    };
    let update = "UPDATE t SET n = n * $1 / (n - $2)";
    let seen = [
        wire(update, [1, 1], "division by zero"),
        wire(update, [1, 3], "division by zero"),
        wire(update, [i64::MAX, 0], "out of range"),
    ];
    assert!(seen.iter().all(|each| *each == seen[0]), "{seen:?}");
    assert_ne!(seen[0][1], wire("SELECT n / $1, n + $2 FROM t", [0, 0], "zero")[1], "the control");
}
