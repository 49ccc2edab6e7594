use oubliette::ErrorKind::{Denied, Failed};
use oubliette::Import;

use crate::harness::{Host, Person, assert_refused, insert};

#[test]
fn a_new_user_signs_in_and_may_do_nothing() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    store.add_user("ada", "a long secret").unwrap();
    std::fs::write(owner.path("t.csv"), "n,word\n1,a\n").unwrap();
    let mut ada = owner.options().user("ada", "a long secret").open(&host.url).unwrap();
    for result in [
        insert(&mut ada, 1),
        ada.query("SELECT 1 FROM t", &[]).map(drop),
        ada.query("CREATE TABLE u (n BIGINT)", &[]).map(drop),
        ada.import(Import::new(owner.path("t.csv"))).map(drop),
        ada.query("BEGIN ISOLATION LEVEL SERIALIZABLE", &[]).map(drop),
        ada.status().map(drop),
        ada.users().map(drop),
        ada.add_user("bob", "a long secret"),
        ada.set_password("bob", "a long secret"),
        ada.remove_user("ada"),
    ] {
        assert_refused(result, Denied, "permission denied");
    }
}

#[test]
fn an_unknown_user_looks_like_a_wrong_password() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    store.add_user("ada", "a long secret").unwrap();
    store.add_user("bob", "other password").unwrap();
    for (name, password) in
        [("ada", "other password"), ("ada", ""), ("Ada", "a long secret"), ("eve", "a long secret")]
    {
        let opened = owner.options().user(name, password).open(&host.url);
        assert_refused(opened, Denied, "wrong user name or password");
    }
    assert_refused(owner.options().user("", "").open(&host.url), Denied, "name");
}

#[test]
fn removal_and_a_new_password_reach_open_connections() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    let open = |name, password| owner.options().user(name, password).open(&host.url);
    let [mut ada, mut bob, mut cy] = ["ada", "bob", "cy"].map(|name| {
        store.add_user(name, "first password").unwrap();
        open(name, "first password").unwrap()
    });
    store.set_password("bob", "second password").unwrap();
    // The same name and password again make another user.
    store.remove_user("ada").unwrap();
    store.add_user("ada", "first password").unwrap();
    assert_refused(ada.status(), Denied, "signed out");
    assert_refused(bob.status(), Denied, "signed out");
    assert_refused(cy.status(), Denied, "permission denied");
    assert_refused(open("bob", "first password"), Denied, "wrong");
    for (name, password) in
        [("ada", "first password"), ("bob", "second password"), ("cy", "first password")]
    {
        open(name, password).unwrap();
    }
}

#[test]
fn users_last_in_a_directory_and_bad_requests_change_none() {
    let owner = Person::new();
    let folder = owner.path("store");
    let mut store = owner.wary().create(&folder).unwrap();
    let longest = "é".repeat(31) + "x";
    for name in ["zoë", "gone", &longest] {
        store.add_user(name, "a long secret").unwrap();
    }
    store.remove_user("gone").unwrap();
    assert_refused(store.add_user("zoë", "again password"), Failed, "already exists");
    assert_refused(store.remove_user("gone"), Failed, "no such user");
    assert_refused(store.set_password("gone", "a long secret"), Failed, "no such user");
    assert_refused(store.set_password("zoë", ""), Failed, "12 characters");
    for name in ["", "a\0", "a\nb", &"x".repeat(64)] {
        assert_refused(store.add_user(name, "a long secret"), Failed, "1 to 63 bytes");
    }
    store.close().unwrap();

    assert_eq!(owner.wary().open(&folder).unwrap().users().unwrap(), ["zoë", &longest]);
    assert_refused(owner.wary().user("zoë", "again password").open(&folder), Denied, "wrong");
    let mut user = owner.wary().user("zoë", "a long secret").open(&folder).unwrap();
    assert_refused(user.status(), Denied, "permission denied");
}
