use std::io::{Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use oubliette::ErrorKind::Failed;
use oubliette::Store;
use oubliette_channel::{Call, GREETING, HELLO_LEN};
use oubliette_client_testkit::bare::{Bare, key_of};
use oubliette_enclave::server::Limits;
use oubliette_protocol::message::{Credentials, Reply, Request};
use oubliette_protocol::{Action, Plan, Statement};

use crate::harness::{Host, Person, assert_count, assert_refused, insert};

fn host_with(change: impl FnOnce(&mut Limits)) -> Host {
    let mut limits = Limits::default();
    change(&mut limits);
    Host::with(Vec::new(), limits)
}

/// Creates a table whose columns' names are `width` bytes long.
fn create(store: &mut Store, table: usize, columns: usize, width: usize) -> oubliette::Result<()> {
    let columns: Vec<_> = (0..columns).map(|n| format!("c{n:_>0$} BOOLEAN", width - 1)).collect();
    store.query(format!("CREATE TABLE t{table} ({})", columns.join(",")).as_str(), &[]).map(drop)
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
    seated[0].write_all(&[0; HELLO_LEN]).unwrap();
    assert_eq!(seated[0].read(&mut [0]).unwrap(), 0);
    assert_count(&mut owner.open(&host), 1);
}

#[test]
fn a_long_statement_without_room_is_refused_and_the_connection_goes_on() {
    let (host, owner) = (host_with(|limits| limits.long_call_bytes = 1 << 20), Person::new());
    let mut store = owner.options().create(&host.url).unwrap();
    store.query("CREATE TABLE t (wide CHAR(30000))", &[]).unwrap();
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
fn a_user_without_rights_takes_no_room_for_a_long_call() {
    let (host, owner) = (host_with(|limits| limits.long_call_bytes = 1 << 20), Person::new());
    let key = key_of(&owner.create(&host));
    let [mut admin, mut user] = [(); 2].map(|()| Bare::connect(&host.url));
    let credentials = Credentials { name: [b'a'; 64].into(), proof: [1; 32].into() };
    admin.sign_in(&key).unwrap().reply.unwrap();
    admin.call(&Call::Request(Request::AddUser(credentials.clone()))).unwrap().reply.unwrap();
    user.call(&Call::SignIn { credentials, pin: Default::default() }).unwrap().reply.unwrap();

    let long = Call::Request(Request::Load(vec![0; 900 << 10].into()));
    let sealed = user.seal(&long);
    let (most, last) = sealed.split_at(sealed.len() - 1);
    user.stream.write_all(most).unwrap();
    for _ in 0..3 {
        assert!(admin.call(&long).unwrap().reply.unwrap_err().message.contains("no such result"));
    }
    user.stream.write_all(last).unwrap();
    assert!(user.answer().unwrap().reply.unwrap_err().message.contains("permission denied"));
}

#[test]
fn a_long_reply_is_refused_while_an_unread_one_holds_the_room() {
    let (host, owner) = (host_with(|limits| limits.long_reply_bytes = 600 << 10), Person::new());
    let mut store = owner.create(&host);
    (0..5).for_each(|table| create(&mut store, table, 1000, 63).unwrap());
    assert_count(&mut store, 0);
    let [mut deaf, mut other] = [(); 2].map(|()| Bare::connect(&host.url));
    for client in [&mut deaf, &mut other] {
        client.sign_in(&key_of(&store)).unwrap().reply.unwrap();
    }
    let (catalog, mut unread) = (Call::Request(Request::Catalog), 0);
    let refusal = loop {
        assert!(unread < 500, "far more was sent than sockets buffer");
        let call = deaf.seal(&catalog);
        deaf.stream.write_all(&call).unwrap();
        unread += 1;
        if let Err(refusal) = other.call(&catalog).unwrap().reply {
            break refusal;
        }
    };
    assert!(refusal.message.contains("no room"), "{refusal}");
    assert_count(&mut store, 0);
    (0..unread).for_each(|_| drop(deaf.answer().unwrap()));
    // The answer to a later call shows that the last long one has given its room back.
    deaf.call(&Call::Request(Request::Cancel)).unwrap().reply.unwrap();
    other.call(&catalog).unwrap().reply.unwrap();
}

#[test]
fn a_store_takes_no_more_columns_than_its_catalog_can_carry() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    (0..65).for_each(|table| create(&mut store, table, 1000, 4).unwrap());
    assert_refused(create(&mut store, 65, 535, 4), Failed, "at most 65536 columns");
    create(&mut store, 65, 534, 4).unwrap();
    insert(&mut store, 1).unwrap();
    assert_count(&mut owner.open(&host), 1);
}

#[test]
fn a_long_call_before_signing_in_ends_the_connection() {
    let load = Call::Request(Request::Load(vec![0; 6000].into()));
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

#[test]
fn guesses_on_many_connections_are_taken_one_by_one_and_lock_nobody_out() {
    const INTERVAL: Duration = Duration::from_millis(50);
    let host = host_with(|limits| (limits.free_guesses, limits.guess_interval) = (2, INTERVAL));
    let key = key_of(&Person::new().create(&host));
    let guessers = [(); 12].map(|()| Bare::connect(&host.url));
    let start = Instant::now();
    thread::scope(|scope| {
        for mut guesser in guessers {
            scope.spawn(move || guesser.sign_in(&[0; 32].into()).unwrap().reply.unwrap_err());
        }
    });
    assert!(start.elapsed() >= 10 * INTERVAL);
    Bare::connect(&host.url).sign_in(&key).unwrap().reply.unwrap();
}

#[test]
fn a_refusal_stays_short_whatever_tables_a_plan_names() {
    let (host, owner) = (Host::new(), Person::new());
    let key = key_of(&owner.create(&host));
    let [mut admin, mut user] = [(); 2].map(|()| Bare::connect(&host.url));
    let credentials = Credentials { name: [b'a'; 64].into(), proof: [1; 32].into() };
    admin.sign_in(&key).unwrap().reply.unwrap();
    admin.call(&Call::Request(Request::AddUser(credentials.clone()))).unwrap().reply.unwrap();
    user.call(&Call::SignIn { credentials, pin: Default::default() }).unwrap().reply.unwrap();

    let mut ask = |request| user.call(&Call::Request(request)).unwrap().reply;
    let Ok(Reply::Catalog(catalog)) = ask(Request::Catalog) else { panic!("no catalog") };
    for (tables, width) in [(1, 300_000), (5000, 20)] {
        let scan =
            |n| Plan::Scan { table: format!("{n}{}", "\x01".repeat(width)), columns: vec![] };
        let action = Action::Query { plan: Plan::Union((0..tables).map(scan).collect()) };
        let statement = Statement { action, parameters: vec![], settings: Default::default() };
        let refusal = ask(Request::Explain { catalog: catalog.version, statement }).unwrap_err();
        assert!(refusal.message.starts_with("permission denied") && refusal.message.len() < 4096);
    }
}
