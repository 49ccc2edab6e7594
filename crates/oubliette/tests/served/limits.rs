use std::io::{Read, Write};

use oubliette::ErrorKind::Failed;
use oubliette_enclave::server::Limits;
use oubliette_protocol::channel::{Call, GREETING};
use oubliette_protocol::message::Request;

use crate::bare::{Bare, key_of};
use crate::harness::{Host, Person, assert_count, assert_refused, insert};

fn host_with(change: impl FnOnce(&mut Limits)) -> Host {
    let mut limits = Limits::default();
    change(&mut limits);
    Host::with(Vec::new(), limits)
}

#[test]
fn a_connection_over_the_limit_is_refused_until_a_seat_is_free() {
    let (host, owner) = (host_with(|limits| limits.connections = 4), Person::new());
    let mut store = owner.create(&host);
    let mut seated = Vec::new();
    while seated.len() < 3 {
        let (mut socket, mut greeting) = (host.socket(), [0; _]);
        socket.read_exact(&mut greeting).unwrap();
        seated.extend((greeting == GREETING).then_some(socket));
    }
    assert_refused(owner.options().open(&host.url), Failed, "too many connections");
    insert(&mut store, 1).unwrap();
    // Nonsense in place of a hello ends that connection.
    seated[0].write_all(&[0; 44]).unwrap();
    assert_eq!(seated[0].read(&mut [0]).unwrap(), 0);
    assert_count(&mut owner.open(&host), 1);
}

#[test]
fn a_long_statement_without_room_is_refused_and_the_connection_goes_on() {
    let (host, owner) = (host_with(|limits| limits.long_call_bytes = 1 << 20), Person::new());
    let mut store = owner.options().create(&host.url).unwrap();
    store.query("CREATE TABLE t (wide VARCHAR(30000))", &[]).unwrap();
    let mut add = |rows| {
        store.query(format!("INSERT INTO t VALUES {}", vec!["('x')"; rows].join(",")).as_str(), &[])
    };
    assert_refused(add(40), Failed, "no room");
    // Each takes most of the room, and gives it back.
    add(30).unwrap();
    add(30).unwrap();
    assert_count(&mut store, 60);
}

#[test]
fn a_long_call_before_signing_in_ends_the_connection() {
    let load = Call::Request(Request::Load(vec![0; 1000].into()));
    assert!(Bare::connect(&Host::new().url).call(&load).is_none());
}

#[test]
fn stalled_clients_hold_nobody_up() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    let columns: Vec<_> = (0..1000).map(|n| format!("column_{n:050} BOOLEAN")).collect();
    store.query(format!("CREATE TABLE wide ({})", columns.join(",")).as_str(), &[]).unwrap();
    let _silent = host.socket();
    let [mut halfway, mut deaf] = [(); 2].map(|()| Bare::connect(&host.url));
    for client in [&mut halfway, &mut deaf] {
        client.sign_in(&key_of(&store)).unwrap().reply.unwrap();
    }
    let catalog = Call::Request(Request::Catalog);
    let call = halfway.seal(&catalog);
    halfway.stream.write_all(&call[..30]).unwrap();
    // It asks for 20 MB, far more than sockets buffer, and reads none of it.
    let calls: Vec<u8> = (0..300).flat_map(|_| deaf.seal(&catalog)).collect();
    deaf.stream.write_all(&calls).unwrap();

    (0..300).for_each(|_| assert_count(&mut store, 0));
    halfway.stream.write_all(&call[30..]).unwrap();
    halfway.answer().unwrap().reply.unwrap();
    assert!((0..300).all(|_| deaf.answer().unwrap().reply.is_ok()));
}
