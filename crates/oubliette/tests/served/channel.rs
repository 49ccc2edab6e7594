use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use oubliette::ErrorKind::{Failed, Untrusted};
use oubliette_channel::{GREETING, HELLO_LEN};
use oubliette_client_testkit::bare::key_of;
use oubliette_client_testkit::relay::{ATTACKS, Relay, contains};

use crate::harness::{Host, Person, assert_count, assert_refused, hash, insert};

#[test]
fn a_doubtful_enclave_is_sent_nothing_but_the_hello() {
    let (host, owner, stranger) = (Host::new(), Person::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let refused = |result, words| {
        assert_refused(result, Untrusted, words);
        assert_eq!(relay.take()[0].len(), HELLO_LEN, "{words}");
    };
    refused(owner.wary().enclave(hash(0)).create(&relay.url), "simulated");
    refused(owner.wary().allow_simulated(true).create(&relay.url), "measurement is not known");
    refused(owner.options().enclave(hash(1)).create(&relay.url), "not 1111");

    owner.create(&host).add_user("ada", "a long secret").unwrap();
    refused(owner.wary().open(&relay.url), "simulated");
    refused(owner.options().enclave(hash(1)).open(&relay.url), "not 1111");
    refused(owner.options().enclave(hash(1)).unlock(&relay.url), "not 1111");
    refused(owner.options().fingerprint(hash(2)).open(&relay.url), "not store 2222");
    let ada = || stranger.options().user("ada", "a long secret");
    refused(ada().open(&relay.url), "not known here");
    refused(ada().fingerprint(hash(2)).open(&relay.url), "not store 2222");
}

#[test]
fn the_enclave_and_the_store_are_pinned_at_first_contact() {
    let (host, owner, user) = (Host::new(), Person::new(), Person::new());
    let mut store = owner.create(&host);
    store.add_user("ada", "a long secret").unwrap();
    user.options()
        .user("ada", "a long secret")
        .fingerprint(store.fingerprint())
        .open(&host.url)
        .unwrap();
    user.wary().allow_simulated(true).user("ada", "a long secret").open(&host.url).unwrap();

    // As if another image had been met before: naming the present one is not enough.
    let pinned = store.key_file().unwrap().with_file_name("enclave");
    std::fs::write(pinned, "3".repeat(64)).unwrap();
    assert_refused(owner.options().open(&host.url), Untrusted, "not 3333");
    owner.options().unlock(&host.url).unwrap();
    owner.wary().allow_simulated(true).open(&host.url).unwrap();
}

#[test]
fn tampering_ends_the_connection_and_runs_nothing_twice() {
    let (host, owner) = (Host::new(), Person::new());
    let (mut honest, mut rows) = (owner.create(&host), 0);
    for (attack, change, runs) in ATTACKS {
        let mut store = owner.options().open(Relay::new(&host.url, change).url).unwrap();
        let first = insert(&mut store, 1).and_then(|()| store.status().map(drop));
        assert_eq!(first.expect_err(attack).kind(), Untrusted, "{attack}");
        assert_refused(insert(&mut store, 3), Failed, "connection");
        rows += runs;
        assert_count(&mut honest, rows);
    }
}

#[test]
fn the_wire_shows_no_secret_and_its_lengths_follow_no_value() {
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    store.query("CREATE TABLE patients (surname VARCHAR(40), age BIGINT)", &[]).unwrap();
    store.query("INSERT INTO patients VALUES ('Nightingale', 1), ('Li', 9999999999)", &[]).unwrap();
    store.add_user("florence", "crimean-lamp").unwrap();
    assert_eq!(store.query("SELECT surname FROM patients", &[]).unwrap().len(), 2);
    let seen = [relay.take().concat(), host.disk.snapshot()].concat();
    for secret in ["patients", "surname", "Nightingale", "florence", "crimean-lamp"] {
        assert!(!contains(&seen, secret), "{secret}");
    }
    assert!(!contains(&seen, *key_of(&store).0));
    assert!(contains(&seen, "oubliette"), "the control: the greeting is in the clear");

    let mut lengths = |sql: &str| {
        store.query(sql, &[]).unwrap();
        relay.take().map(|bytes| bytes.len())
    };
    let [long, short] = ["'Nightingale'", "'Li'"]
        .map(|name| lengths(&format!("SELECT * FROM patients WHERE surname = {name}")));
    assert_eq!(long, short);
    let nobody = "SELECT * FROM patients WHERE surname = 'nobody'";
    assert_eq!(long, lengths(nobody));
    lengths("SET counts = exact");
    assert_ne!(lengths("SELECT * FROM patients WHERE surname = 'Li'"), lengths(nobody));

    let refusal = |name, password| {
        assert!(owner.options().user(name, password).open(&relay.url).is_err());
        relay.take().map(|bytes| bytes.len())
    };
    assert_eq!(refusal("florence", "x"), refusal("z", "a much longer password"));
}

#[test]
fn a_malformed_address_is_an_error() {
    for url in
        ["oubliette://", "oubliette://host", "oubliette://:7", "oubliette://h:70000", "x://h:1"]
    {
        assert_refused(Person::new().options().create(url), Failed, "oubliette://HOST:PORT");
    }
}

#[test]
fn an_enclave_of_another_version_is_refused_by_number_and_sent_nothing() {
    let ours = u16::from_be_bytes([GREETING[9], GREETING[10]]);
    for theirs in [ours - 1, ours + 1] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("oubliette://{}", listener.local_addr().unwrap());
        let enclave = thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            stream.write_all(&[&b"oubliette"[..], &theirs.to_be_bytes(), &[0]].concat()).unwrap();
            stream.read(&mut [0]).unwrap()
        });
        let error = Person::new().options().enclave(hash(0)).create(url).unwrap_err();
        let said = format!("the enclave speaks protocol version {theirs}, and this program {ours}");
        assert!(error.to_string().ends_with(&said), "{error}");
        assert!(error.help().unwrap().contains("the release of Oubliette"));
        assert_eq!(enclave.join().unwrap(), 0);
    }
}

#[test]
fn a_client_of_another_version_is_told_the_enclaves_and_gets_nothing_more() {
    let host = Host::new();
    let mut stream = TcpStream::connect(host.url.strip_prefix("oubliette://").unwrap()).unwrap();
    let mut hello = [7; HELLO_LEN];
    hello[..12].copy_from_slice(b"oubliette\0\x01\0");
    stream.write_all(&hello).unwrap();
    let mut heard = Vec::new();
    stream.read_to_end(&mut heard).unwrap();
    // Clients of every version read the number from this place.
    assert!(matches!(heard.strip_prefix(b"oubliette"), Some([0, 2..=255, 0])), "{heard:?}");
}
