use std::time::Duration;

use oubliette::{ErrorKind, Permission, Store};
use oubliette_client_testkit::bare::{Bare, key_of};
use oubliette_client_testkit::crowd::{self, Event, PASSWORD, USERS};
use oubliette_client_testkit::relay::Relay;

use crate::harness::{Host, Person, assert_refused};

fn sign_in(person: &Person, url: &str, owner: &Store, user: &str) -> Store {
    person.options().fingerprint(owner.fingerprint()).user(user, PASSWORD).open(url).unwrap()
}

#[test]
fn a_grant_takes_effect_on_an_open_connection() {
    let (host, owner, ann) = (Host::new(), Person::new(), Person::new());
    let mut owner = owner.options().create(&host.url).unwrap();
    owner.add_user("ann", PASSWORD).unwrap();
    owner.load_volume("v", 10, 2, &b"aabbcc"[..], |_| ()).unwrap();
    let mut ann = sign_in(&ann, &host.url, &owner, "ann");
    let mut hers = ann.volume("v").unwrap();
    let mut grant =
        |permission| owner.volume("v").unwrap().grant("ann", permission, 1..=2).unwrap();

    assert_refused(hers.read(1), ErrorKind::Denied, "may not read block 1");
    grant(Permission::Read);
    assert_eq!(hers.read(1).unwrap(), b"bb");
    assert_refused(hers.write(1, b"x"), ErrorKind::Denied, "may not write block 1");
    grant(Permission::Write);
    hers.write(1, b"x").unwrap();
    assert_eq!(hers.read(1).unwrap(), b"x\0");
    grant(Permission::None);
    assert_refused(hers.read(1), ErrorKind::Denied, "may not read block 1");
    grant(Permission::Write);
    owner.remove_user("ann").unwrap();
    assert_refused(hers.read(1), ErrorKind::Denied, "signed out");
}

#[test]
fn every_request_and_reply_has_one_size_on_the_wire() {
    let (host, person, ann) = (Host::new(), Person::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut owner = person.options().create(&relay.url).unwrap();
    owner.add_user("ann", PASSWORD).unwrap();
    owner.create_volume("v", 1000, 300).unwrap();
    owner.volume("v").unwrap().grant("ann", Permission::Read, 0..=9).unwrap();
    let mut ann = sign_in(&ann, &relay.url, &owner, "ann");

    let mut seen = Vec::new();
    for store in [&mut owner, &mut ann] {
        for (block, write) in [(1, false), (1, true), (999, false), (1000, false), (u64::MAX, true)]
        {
            let (_, steps) = (relay.take(), host.disk.steps());
            let mut volume = store.volume("v").unwrap();
            let _ = if write { volume.write(block, b"new") } else { volume.read(block).map(drop) };
            seen.push((relay.take().map(|bytes| bytes.len()), host.disk.steps() > steps));
        }
    }
    assert!(seen.iter().all(|view| *view == (seen[0].0, true)), "{seen:?}");
}

#[test]
fn the_history_of_many_clients_is_linearizable() {
    let (host, people) = (Host::new(), [(); 13].map(|()| Person::new()));
    let mut owner = people[0].options().create(&host.url).unwrap();
    crowd::prepare(&mut owner);
    let join = |(person, user)| sign_in(person, &host.url, &owner, user);
    let mut clients: Vec<_> = people[1..].iter().zip(USERS.into_iter().cycle()).map(join).collect();
    crowd::check(crowd::run(&mut clients, Duration::from_millis(500), || ()), &mut owner);
}

#[test]
fn control_stale_lost_and_invented_values_are_caught() {
    let event = |write, value, start, end| Event { block: 0, write, value, start, end };
    let (write, read) = (|v, s, e| event(true, v, s, e), |v, s, e| event(false, v, s, e));
    assert!(crowd::is_linearizable(&[
        write(1, 1, 9),
        read(0, 2, 3),
        read(1, 4, 5),
        write(2, 6, 7)
    ]));
    for faulty in [
        &[write(1, 1, 2), read(0, 3, 4)][..],
        &[write(1, 1, 2), write(2, 3, 4), read(1, 5, 6)],
        &[write(1, 1, 9), read(1, 2, 3), read(0, 4, 5)],
        &[read(1, 1, 2), write(1, 3, 4)],
        &[read(7, 1, 2)],
    ] {
        assert!(!crowd::is_linearizable(faulty), "{faulty:?}");
    }
}

#[test]
fn a_range_looks_the_same_whether_read_or_written_and_allowed_or_denied() {
    let (host, person, ann) = (Host::new(), Person::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut owner = person.options().create(&relay.url).unwrap();
    owner.add_user("ann", PASSWORD).unwrap();
    owner.create_volume("v", 1000, 4096).unwrap();
    owner.volume("v").unwrap().grant("ann", Permission::Write, 1..=499).unwrap();
    let mut ann = sign_in(&ann, &relay.url, &owner, "ann");
    let mut volume = ann.volume("v").unwrap();

    // Each takes two batches, and a range from block 0 is denied in the first.
    let (mut seen, mut data) = (Vec::new(), vec![7; 70 * 4096 - 9]);
    for (first, way) in [0, 100].into_iter().flat_map(|first| (0..4).map(move |way| (first, way))) {
        relay.take();
        let outcome = match way {
            0 => volume.write_blocks(first..=first + 69, &b"new"[..]),
            1 => volume.read_blocks(first..=first + 69).map(drop),
            2 => volume.write_at(first * 4096 + 5, &data),
            _ => volume.read_at(first * 4096 + 5, &mut data),
        };
        assert_eq!(outcome.err().map(|it| it.kind()), (first == 0).then_some(ErrorKind::Denied));
        seen.push(relay.take().map(|bytes| bytes.len()));
    }
    assert!(seen.iter().all(|view| *view == seen[0]), "{seen:?}");
    assert_eq!(owner.volume("v").unwrap().read(0).unwrap(), [0; 4096]);
    assert_refused(volume.export(), ErrorKind::Denied, "may not read block 0");
}

#[test]
fn a_batch_that_is_empty_too_long_or_for_two_volumes_is_refused() {
    use oubliette_channel::Call;
    use oubliette_protocol::message::Request;
    use oubliette_protocol::volume::{Access, Shape};

    let (host, person) = (Host::new(), Person::new());
    let mut owner = person.options().create(&host.url).unwrap();
    owner.create_volume("v", 10, 1).unwrap();
    let write = |name: &str| {
        let shape = Shape { name: name.into(), blocks: 10, block_size: 1 };
        Access::new(&shape, 0, Some(b"x")).unwrap()
    };
    let mut bare = Bare::connect(&host.url);
    bare.sign_in(&key_of(&owner)).unwrap().reply.unwrap();
    for batch in [vec![], vec![write("v"); 513], vec![write("v"), write("w")]] {
        let answer = bare.call(&Call::Request(Request::Access(batch))).unwrap();
        assert!(answer.reply.unwrap_err().message.contains("not one batch"));
    }
    assert_eq!(owner.volume("v").unwrap().read(0).unwrap(), [0]);
}
