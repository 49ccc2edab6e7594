//! Backups, restores and changes of key, through an enclave.

mod identity;

use std::fs;

use oubliette::ErrorKind::{Denied, Failed, Untrusted};
use oubliette_channel::Call;
use oubliette_client_testkit::bare::{Bare, key_of};
use oubliette_client_testkit::copy_all;
use oubliette_device::simulation::SimulatedDevice;
use oubliette_enclave::platform::Platform;
use oubliette_enclave::server::Limits;
use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::upkeep::StoreKey;
use oubliette_protocol::{FailureKind, upkeep};

use crate::harness::{Host, Person, assert_count, assert_refused, insert};

/// A store of one row, and its backup in the owner's folder.
fn backed_up() -> (Host, Person) {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    insert(&mut store, 1).unwrap();
    store.backup(owner.path("backup")).unwrap();
    (host, owner)
}

fn restore(owner: &Person, host: &Host) -> oubliette::Result<()> {
    owner.options().replace(true).restore(&host.url, owner.path("backup"), None).map(drop)
}

fn begin_restore(owner: &Person, former: StoreKey) -> Call {
    let fingerprint = fs::read(owner.path("backup")).unwrap()[20..52].try_into().unwrap();
    let (backup, new) = (former.clone(), former.clone());
    let (predecessors, over) = (Vec::new(), None);
    Call::Upkeep(upkeep::Call::BeginRestore {
        fingerprint,
        former,
        backup,
        new,
        predecessors,
        over,
    })
}

#[test]
fn others_are_served_during_a_backup_and_are_not_in_it() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    let many: Vec<_> = (0..8000).map(|n| format!("({n}, 'w')")).collect();
    store.query(format!("INSERT INTO t VALUES {}", many.join(",")).as_str(), &[]).unwrap();
    let mut bare = Bare::connect(&host.url);
    bare.sign_in(&key_of(&store)).unwrap().reply.unwrap();
    let (mut request, mut backup, mut steps) = (upkeep::Request::Backup, Vec::new(), 0);
    loop {
        let reply = bare.call(&Call::Request(Request::Upkeep(request))).unwrap().reply;
        let Ok(Reply::Upkeep(upkeep::Reply::Step { bytes, finished, .. })) = reply else {
            panic!("{reply:?}");
        };
        backup.extend_from_slice(&bytes);
        insert(&mut store, -1).unwrap();
        (request, steps) = (upkeep::Request::Continue, steps + 1);
        if finished {
            break;
        }
    }
    assert!(steps > 2);
    fs::write(owner.path("backup"), backup).unwrap();

    let (elsewhere, heir) = (Host::new(), Person::new());
    let key = store.key_file();
    heir.options().restore(&elsewhere.url, owner.path("backup"), key.as_deref()).unwrap();
    assert_count(&mut heir.open(&elsewhere), 8000);
    assert_count(&mut store, 8000 + steps);
}

#[test]
fn a_restore_over_the_served_store_signs_everyone_out_and_moves_the_pin() {
    let (host, owner) = backed_up();
    let mut store = owner.open(&host);
    insert(&mut store, 2).unwrap();
    let later = Host::over(host.disk.snapshot());
    restore(&owner, &host).unwrap();
    assert!(insert(&mut store, 3).is_err());
    assert_count(&mut owner.open(&host), 1);
    assert_refused(owner.options().replace(true).unlock(&later.url), Untrusted, "lacks changes");
}

#[test]
fn a_restore_gives_up_no_change_and_no_other_copy_unasked() {
    let ((host, owner), colleague, heir) = (backed_up(), Person::new(), Person::new());
    let key = owner.open(&host).key_file().unwrap();
    let unasked = |who: &Person, host: &Host| {
        who.options().restore(&host.url, owner.path("backup"), Some(&key))
    };
    let (unowned, same) = (Host::new(), Host::over(host.disk.snapshot()));
    assert_refused(unasked(&owner, &unowned), Failed, "another place");
    assert!(unowned.disk.snapshot().is_empty());

    // Only the enclave knows of a change that was made from another home.
    copy_all(&owner.path("home"), &colleague.path("home"));
    let mut store = colleague.open(&host);
    insert(&mut store, 2).unwrap();
    let (before, locked) = (host.disk.snapshot(), Host::over(host.disk.snapshot()));
    for (who, host) in [(&owner, &host), (&heir, &host), (&heir, &locked)] {
        assert_refused(unasked(who, host), Failed, "the store has changes");
        assert!(host.disk.snapshot() == before);
    }
    assert_refused(unasked(&colleague, &host), Failed, "this client has seen");
    assert_count(&mut store, 2);

    unasked(&heir, &same).unwrap();
    assert_count(&mut heir.open(&same), 1);
}

#[test]
fn a_restore_where_the_store_was_served_does_not_get_the_moved_store_refused_unasked() {
    let ((host, owner), emptied) = (backed_up(), Host::new());
    let store = owner.open(&host).fingerprint();
    // As if a runner had been started at the store's address, after its file was moved away.
    fs::write(owner.path(&format!("home/stores/{store}/last-place")), &emptied.url).unwrap();
    let restored = owner.options().restore(&emptied.url, owner.path("backup"), None);
    assert_refused(restored, Failed, "was moved");
    assert_count(&mut owner.open(&host), 1);
}

#[test]
fn a_host_cannot_pass_one_of_an_owners_stores_off_as_another_at_a_new_address() {
    let (host, owner) = backed_up();
    let (swapped, meant) =
        (Host::over(host.disk.snapshot()), owner.create(&Host::new()).fingerprint());
    assert_refused(owner.options().unlock(&swapped.url), Untrusted, "several stores");
    assert_refused(owner.options().fingerprint(meant).unlock(&swapped.url), Untrusted, "not store");
    let there = owner.open(&host).fingerprint();
    assert_count(
        &mut owner.options().fingerprint(there).replace(true).unlock(&swapped.url).unwrap(),
        1,
    );
}

#[test]
fn a_restore_mends_a_damaged_or_locked_store() {
    let (host, owner) = backed_up();
    let locked = Host::over(host.disk.snapshot());
    for ruin in
        [|bytes: &mut Vec<u8>| bytes[3 * 4096..].fill(0), |bytes: &mut Vec<u8>| bytes.fill(0)]
    {
        let mut store = owner.open(&host);
        host.disk.tamper(ruin);
        assert_refused(store.verify(), Untrusted, "changed");
        restore(&owner, &host).unwrap();
        assert_count(&mut owner.open(&host), 1);
    }
    restore(&owner, &locked).unwrap();
    assert_count(&mut owner.open(&locked), 1);
}

#[test]
fn nobody_restores_or_rekeys_without_the_key() {
    let (host, owner) = backed_up();
    let (mut store, wrong) = (owner.open(&host), || StoreKey::from([1; 32]));
    for host in [&Host::over(host.disk.snapshot()), &host] {
        let before = host.disk.snapshot();
        for call in [
            begin_restore(&owner, wrong()),
            Call::Upkeep(upkeep::Call::Rekey {
                former: wrong(),
                new: wrong(),
                predecessors: Vec::new(),
            }),
            Call::Upkeep(upkeep::Call::FinishRestore),
        ] {
            assert!(Bare::connect(&host.url).call(&call).unwrap().reply.is_err());
        }
        assert!(host.disk.snapshot() == before);
    }
    assert_count(&mut store, 1);

    let other = Host::new();
    owner.create(&other);
    assert_refused(restore(&owner, &other), Failed, "another store");
}

#[test]
fn a_restore_that_is_given_up_leaves_things_as_they_were() {
    let ((host, owner), unowned) = (backed_up(), Host::new());
    let key = key_of(&owner.open(&host));
    for host in [&host, &unowned] {
        let (before, mut bare) = (host.disk.snapshot(), Bare::connect(&host.url));
        bare.call(&begin_restore(&owner, key.clone())).unwrap().reply.unwrap();
        assert_refused(owner.options().open(&host.url), Failed, "being restored");
        let mut backup = fs::read(owner.path("backup")).unwrap();
        backup.pop();
        bare.call(&Call::Upkeep(upkeep::Call::Restore(backup.into()))).unwrap().reply.unwrap();
        let reply = bare.call(&Call::Upkeep(upkeep::Call::FinishRestore)).unwrap().reply;
        assert_eq!(reply.unwrap_err().kind, FailureKind::Untrusted);
        assert!(host.disk.snapshot() == before);
    }
    assert_count(&mut owner.open(&host), 1);
    assert_count(&mut owner.create(&unowned), 0);
}

#[test]
fn a_rekey_keeps_users_and_their_pins_and_shuts_the_old_key_out() {
    let ((host, owner), ada) = (backed_up(), Person::new());
    let mut earlier = owner.open(&host);
    earlier.add_user("ada", "a long secret").unwrap();
    let (fingerprint, old) = (earlier.fingerprint(), key_of(&earlier));
    let as_ada =
        || ada.options().user("ada", "a long secret").fingerprint(fingerprint).open(&host.url);
    let mut user = as_ada().unwrap();

    assert_eq!(owner.options().rekey(&host.url).unwrap().fingerprint, fingerprint);
    assert_refused(insert(&mut earlier, 2), Denied, "signed out");
    assert!(Bare::connect(&host.url).sign_in(&old).unwrap().reply.is_err());
    assert!(Bare::connect(&host.url).call(&begin_restore(&owner, old)).unwrap().reply.is_err());
    assert_refused(user.verify(), Denied, "only the store's owner");
    as_ada().unwrap();
    assert_count(&mut owner.open(&host), 1);
    assert_count(
        &mut owner.options().replace(true).unlock(Host::over(host.disk.snapshot()).url).unwrap(),
        1,
    );
}

#[test]
fn a_rekey_that_is_cut_short_anywhere_needs_no_owner_to_restart() {
    for step in 0.. {
        let (disk, owner) = (SimulatedDevice::new(step), Person::new());
        let platform = Platform::stand_in(disk.clone()).unwrap();
        let start = || Host::start(platform.clone(), disk.clone(), Limits::default());
        let host = start();
        let mut store = owner.create(&host);
        insert(&mut store, 1).unwrap();
        store.add_user("ada", "a long secret").unwrap();
        let (user, first) = (Person::new(), store.identity());
        let as_ada = |host: &Host| {
            user.options().user("ada", "a long secret").identity(first).open(&host.url).unwrap()
        };
        as_ada(&host);
        disk.crash_after(step);
        let done = owner.options().rekey(&host.url).is_ok();
        disk.power_cut();
        // One that failed has let go of the disk, so another enclave can take its place.
        let host = if done || step % 2 == 0 { host } else { start() };
        let mut store = owner.open(&host);
        assert_count(&mut store, 1);
        store.verify().unwrap();
        assert_eq!(as_ada(&host).identity(), store.identity());
        if done {
            assert_ne!(store.identity(), first);
            assert!(step > 6, "{step}");
            break;
        }
    }
}
