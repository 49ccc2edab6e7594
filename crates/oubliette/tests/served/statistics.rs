//! The catalog tells a column's number of values only to those who may read it.

use oubliette::Store;
use oubliette::internal::catalog;

use crate::grants::run;
use crate::harness::{Host, Person, insert};

fn distinct(store: &mut Store) -> u64 {
    catalog(store).unwrap().statistics[0].distinct[0].1
}

fn insert_all(store: &mut Store, values: impl Iterator<Item = i64>) {
    let rows = Vec::from_iter(values.map(|n| format!("({n}, 'a')")));
    run(store, &format!("INSERT INTO t VALUES {}", rows.join(", ")));
}

#[test]
fn a_user_who_may_only_insert_cannot_tell_whether_a_value_was_new() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    store.add_user("ada", "a long secret").unwrap();
    run(&mut store, "GRANT INSERT ON t TO ada");
    insert_all(&mut store, (0..40).map(|n| n % 16));
    let mut ada = store.sign_in("ada", "a long secret").unwrap();
    assert_eq!([distinct(&mut store), distinct(&mut ada)], [16, 0]);

    let version = catalog(&mut ada).unwrap().version;
    (0..16).for_each(|_| insert(&mut ada, 16).unwrap());
    assert_eq!(distinct(&mut owner.open(&host)), 32, "the control: the new value doubled it");
    assert_eq!((catalog(&mut ada).unwrap().version, distinct(&mut ada)), (version, 0));

    run(&mut store, "GRANT SELECT ON t TO ada");
    assert_eq!(distinct(&mut ada), 32);
}

#[test]
fn a_planner_gets_the_statistics_of_a_load_that_a_transaction_has_made() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    run(&mut store, "BEGIN");
    insert_all(&mut store, 0..300);
    assert_eq!(distinct(&mut store), 16);
    run(&mut store, "COMMIT");
    assert_eq!(distinct(&mut store), 512);
}
