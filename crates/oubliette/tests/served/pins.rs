use std::thread;

use oubliette::ErrorKind::{Failed, Untrusted};
use oubliette::Options;

use crate::harness::{Host, Person, assert_count, assert_refused, insert};

#[test]
fn an_older_copy_is_refused_by_all_who_saw_a_newer_one() {
    let (host, owner, user, newcomer) = (Host::new(), Person::new(), Person::new(), Person::new());
    let mut store = owner.create(&host);
    store.add_user("ada", "a long secret").unwrap();
    let ada = |person: &Person| person.options().user("ada", "a long secret");
    let (older, fingerprint) = (Host::over(host.disk.snapshot()), store.fingerprint());
    insert(&mut store, 1).unwrap();
    ada(&user).fingerprint(fingerprint).open(&host.url).unwrap();

    assert_refused(owner.options().replace(true).unlock(&older.url), Untrusted, "lacks changes");
    assert_refused(
        ada(&user).fingerprint(fingerprint).open(&older.url),
        Untrusted,
        "lacks changes",
    );
    // The control: one who has seen nothing cannot tell.
    ada(&newcomer).fingerprint(fingerprint).open(&older.url).unwrap();
}

#[test]
fn connections_that_share_a_pin_find_out_a_fork() {
    let (host, owner) = (Host::new(), Person::new());
    let mut left = owner.create(&host);
    let fork = Host::over(host.disk.snapshot());
    let mut right = owner.options().replace(true).unlock(&fork.url).unwrap();
    insert(&mut left, 1).unwrap();
    assert_refused(right.query("SELECT * FROM t", &[]), Untrusted, "lacks changes");
    // However far the fork runs ahead, it neither is acknowledged nor takes the pin.
    for n in 0..3 {
        assert_refused(insert(&mut right, n), Untrusted, "lacks changes");
        assert_refused(right.query("SELECT * FROM t", &[]), Untrusted, "lacks changes");
    }
    assert_count(&mut owner.open(&host), 1);
}

#[test]
#[cfg(unix)]
fn signing_in_writes_the_pin_even_if_it_is_current() {
    use std::os::unix::fs::MetadataExt;

    let (host, owner) = (Host::new(), Person::new());
    let pin = owner.create(&host).key_file().unwrap().with_file_name("pin");
    owner.open(&host);
    let (held, text) = (std::fs::File::open(&pin).unwrap(), std::fs::read(&pin).unwrap());
    owner.open(&host);
    assert_eq!(std::fs::read(&pin).unwrap(), text);
    assert_ne!(pin.metadata().unwrap().ino(), held.metadata().unwrap().ino());
}

#[test]
fn a_reopened_store_must_not_have_gone_back() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    let older = host.disk.snapshot();
    insert(&mut store, 1).unwrap();
    host.disk.crash_after(0);
    assert_refused(insert(&mut store, 2), Failed, "storage");
    host.disk.restart();
    let newer = host.disk.snapshot();
    host.disk.tamper(|bytes| *bytes = older);
    assert_refused(store.query("SELECT * FROM t", &[]), Untrusted, "lacks changes");
    host.disk.tamper(|bytes| *bytes = newer);
    assert_count(&mut store, 1);
}

#[test]
fn many_writers_with_one_home_leave_the_pin_at_the_last_change() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    let pin = store.key_file().unwrap().with_file_name("pin");
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut store = owner.open(&host);
                (0..5).for_each(|n| insert(&mut store, n).unwrap());
            });
        }
    });
    let left = std::fs::read(&pin).unwrap();
    assert_count(&mut store, 40);
    assert_eq!(left, std::fs::read(&pin).unwrap());
}

#[test]
fn a_home_that_has_lost_its_pin_stops_until_it_is_told_to_go_on() {
    let (host, owner, user) = (Host::new(), Person::new(), Person::new());
    let mut store = owner.create(&host);
    store.add_user("ada", "a long secret").unwrap();
    let (fingerprint, locked) = (store.fingerprint(), Host::over(host.disk.snapshot()));
    let ada = || user.options().user("ada", "a long secret").fingerprint(fingerprint);
    assert!(ada().user("ada", "a slip").open(&host.url).is_err());
    ada().open(&host.url).unwrap();

    let as_owner = || owner.options();
    for (who, options) in [(&user, &ada as &dyn Fn() -> Options), (&owner, &as_owner)] {
        std::fs::remove_file(who.path(&format!("home/stores/{fingerprint}/pin"))).unwrap();
        assert_refused(options().open(&host.url), Untrusted, "no pin");
        assert_refused(options().unlock(&host.url), Untrusted, "no pin");
        if std::ptr::eq(who, &owner) {
            assert_refused(options().unlock(&locked.url), Untrusted, "no pin");
        }
        options().accept_unpinned(true).open(&host.url).unwrap();
        options().open(&host.url).unwrap();
    }
}

#[test]
fn a_move_that_leaves_the_old_runner_serving_is_refused() {
    let (host, owner, user) = (Host::new(), Person::new(), Person::new());
    let mut store = owner.create(&host);
    store.add_user("ada", "a long secret").unwrap();
    store.query("GRANT INSERT ON t TO ada", &[]).unwrap();
    let copy = Host::over(host.disk.snapshot());
    let ada = user.options().user("ada", "a long secret").fingerprint(store.fingerprint());
    insert(&mut ada.open(&host.url).unwrap(), 1).unwrap();

    assert_refused(owner.options().unlock(&copy.url), Untrusted, "still served at");
    assert_refused(owner.options().open(&copy.url), Failed, "lacks the store's key");
    // The owner has now seen that write, so stopping the old runner would not be enough.
    let forced = owner.options().replace(true).unlock(&copy.url);
    assert_refused(forced, Untrusted, "lacks changes that this client has seen");

    // The old enclave stops serving the store when its disk fails.
    let copy = Host::over(host.disk.snapshot());
    host.disk.crash_after(0);
    assert!(insert(&mut store, 2).is_err());
    assert_count(&mut owner.options().unlock(&copy.url).unwrap(), 1);
}

#[test]
fn a_user_who_forgets_to_say_so_is_not_sent_for_the_key() {
    let (host, owner, user) = (Host::new(), Person::new(), Person::new());
    let fingerprint = owner.create(&host).fingerprint();
    let error = user.options().fingerprint(fingerprint).open(&host.url).unwrap_err();
    let help = error.help().unwrap();
    assert!(help.contains("you need no key: pass --user NAME") && !help.contains("copy"), "{help}");
}
