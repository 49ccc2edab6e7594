use std::fs;

use oubliette::ErrorKind::{Failed, Untrusted};
use oubliette::{Import, Protection, Value};
use oubliette_channel::Call;
use oubliette_client_testkit::bare::Bare;
use oubliette_protocol::FailureKind;
use oubliette_protocol::message::Request;

use crate::harness::{Host, Person, assert_count, assert_refused, hash, insert};

#[test]
fn imports_and_results_of_many_chunks_go_through() {
    let (host, owner) = (Host::new(), Person::new());
    assert_refused(owner.options().open(&host.url), Failed, "there is no store");
    let mut store = owner.create(&host);
    let lines: String = (0..30_000).map(|n| format!("{n},w{n}\n")).collect();
    fs::write(owner.path("t.csv"), format!("n,word\n{lines}")).unwrap();
    assert_eq!(store.import(Import::new(owner.path("t.csv"))).unwrap().rows, 30_000);

    let mut other = owner.open(&host);
    let all = other.query("SELECT n, word FROM t ORDER BY n", &[]).unwrap();
    assert!(all.into_iter().eq((0..30_000_i64).map(|n| [Value::from(n), format!("w{n}").into()])));
    assert_eq!(other.status().unwrap().protection, Protection::SimulatedEnclave(hash(0)));
    store.query("DROP TABLE t", &[]).unwrap();
    assert_refused(other.query("SELECT n FROM t", &[]), Failed, "does not exist");
}

#[test]
fn an_owned_store_cannot_be_claimed_locked_or_not() {
    let (host, owner, stranger) = (Host::new(), Person::new(), Person::new());
    owner.create(&host);
    for host in [Host::over(host.disk.snapshot()), host] {
        let before = host.disk.snapshot();
        assert_refused(stranger.options().create(&host.url), Failed, "already holds a store");
        let claim = Call::Claim { key: [1; 32].into(), identity: [2; 32].into() };
        let answer = Bare::connect(&host.url).call(&claim).unwrap();
        assert_eq!(answer.reply.unwrap_err().kind, FailureKind::Denied);
        Bare::connect(&host.url).call(&Call::Unlock([1; 32].into(), Vec::new())).unwrap();
        assert!(Bare::connect(&host.url).sign_in(&[1; 32].into()).unwrap().reply.is_err());
        assert!(before == host.disk.snapshot());
        assert_count(&mut owner.options().replace(true).unlock(&host.url).unwrap(), 0);
    }
}

#[test]
fn nothing_is_answered_before_signing_in() {
    let (host, owner) = (Host::new(), Person::new());
    owner.create(&host);
    for call in [Call::Request(Request::Catalog), Call::CheckPin(Default::default())] {
        let mut bare = Bare::connect(&host.url);
        let answer = bare.call(&call).unwrap();
        assert!(answer.reply.is_err() && answer.newest.is_none());
        assert!(bare.answer().is_none());
    }
}

#[test]
fn a_store_moves_from_a_directory_to_an_enclave_and_back() {
    let owner = Person::new();
    let (folder, file) = (owner.path("store"), owner.path("store/store"));
    let look_up = |store: &mut oubliette::Store, n: i64| {
        assert_eq!(store.query("SELECT word FROM t WHERE n = $1", &[n.into()]).unwrap().len(), 1);
    };
    let mut store = owner.wary().create(&folder).unwrap();
    store.query("CREATE TABLE t (n BIGINT, word VARCHAR(16))", &[]).unwrap();
    store.query("CREATE INDEX ON t (n)", &[]).unwrap();
    insert(&mut store, 1).unwrap();
    let pin = store.key_file().unwrap().with_file_name("pin");
    let vouches = || !fs::read_to_string(&pin).unwrap().contains(r#""clean":[]"#);
    store.close().unwrap();
    assert!(vouches());

    let host = Host::over(fs::read(&file).unwrap());
    assert_refused(owner.options().open(&host.url), Failed, "lacks the store's key");
    assert_refused(Person::new().options().unlock(&host.url), Untrusted, "not known here");
    let mut store = owner.options().unlock(&host.url).unwrap();
    assert!(!vouches());
    look_up(&mut store, 1);
    insert(&mut store, 2).unwrap();

    assert_refused(owner.wary().open(&folder), Untrusted, "lacks changes");
    fs::write(&file, host.disk.snapshot()).unwrap();
    assert_refused(owner.wary().open(&folder), Untrusted, "still served at");
    // The enclave stops serving the store when its disk fails.
    host.disk.crash_after(0);
    assert!(insert(&mut store, 3).is_err());
    look_up(&mut owner.wary().open(&folder).unwrap(), 2);
}

#[test]
fn the_store_reopens_after_a_full_disk_and_connections_go_on() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    let many: Vec<_> = (0..12_000).map(|n| format!("({n}, 'w')")).collect();
    store.query(format!("INSERT INTO t VALUES {}", many.join(",")).as_str(), &[]).unwrap();
    let mut reader = owner.open(&host);
    let oubliette::Outcome::Rows(rows) = reader.execute("SELECT * FROM t", &[]).unwrap() else {
        panic!("a query gives rows");
    };

    host.disk.set_capacity(Some(0));
    assert_refused(insert(&mut store, 2), Failed, "full");
    host.disk.set_capacity(None);
    insert(&mut store, 3).unwrap();
    assert_eq!(rows.map(Result::unwrap).count(), 12_000);
    assert_count(&mut reader, 12_001);
}

#[test]
fn a_failed_claim_leaves_the_enclave_unowned() {
    let (host, owner) = (Host::new(), Person::new());
    host.disk.set_capacity(Some(100));
    assert_refused(owner.options().create(&host.url), Failed, "full");
    host.disk.set_capacity(None);
    assert_count(&mut owner.create(&host), 0);
}
