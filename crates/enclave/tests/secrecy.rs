//! Marked secrets go through the enclave's own program, run natively. None may reach the host, or
//! stay in memory once the store has let go of it. Both checks need a process of its own.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use hmac::{Hmac, KeyInit, Mac};
use oubliette::{Options, Permission, Store};
use oubliette_channel::Call;
use oubliette_client_testkit::bare::{Bare, key_of};
use oubliette_client_testkit::relay::Relay;
use oubliette_device::simulation::SimulatedDevice;
use oubliette_enclave::platform::{Platform, hush_panics};
use oubliette_protocol::message::{Credentials, Request};
use oubliette_protocol::volume;
use sha2::Sha256;
use tempfile::TempDir;

// The allocator overwrites the start of what is freed, so each is long, and found by its end.
const VALUE: &str = "a value in a table, marked: ~value~mark~";
const TEXT: &str = "some text of a document, marked ~text~mark~";
const NAME: &str = "the name of a document, marked ~name~mark~";
const BLOCK: &str = "a block of a volume, marked: ~block~mark~";
const USER: &str = "the name of a user, marked: ~user~mark~";
const PROOF: &[u8; 32] = b"a stretched password~proof~mark~";

type Marks = Vec<(&'static str, Vec<u8>)>;

/// The program, and all that passes between it and the world.
struct Watched {
    process: Child,
    disk: SimulatedDevice,
    storage: Relay,
    clients: Relay,
    home: TempDir,
}

impl Watched {
    fn start() -> Self {
        let (disk, home) = (SimulatedDevice::new(1), tempfile::tempdir().unwrap());
        let platform = Platform::stand_in(disk.clone()).unwrap();
        let storage = Relay::watching(&format!("oubliette://{}", platform.storage()));
        let log = File::create(home.path().join("log")).unwrap();
        let mut process = Command::new(env!("CARGO_BIN_EXE_oubliette-enclave"))
            .args(["--listen", "127.0.0.1:0", "--storage"])
            .arg(storage.url.strip_prefix("oubliette://").unwrap())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let address = loop {
            let log = fs::read_to_string(home.path().join("log")).unwrap();
            if let Some((_, rest)) = log.split_once("listening on ")
                && let Some(address) = rest.strip_suffix('\n')
            {
                break address.to_owned();
            }
            assert!(process.try_wait().unwrap().is_none(), "{log}");
            thread::sleep(Duration::from_millis(10));
        };
        let clients = Relay::watching(&format!("oubliette://{address}"));
        Self { process, disk, storage, clients, home }
    }

    fn options(&self) -> Options {
        let stand_in = "0".repeat(64).parse().unwrap();
        Options::new().home(self.home.path().join("home")).allow_simulated(true).enclave(stand_in)
    }

    /// All that the process can write to.
    fn memory(&self) -> Vec<u8> {
        let folder = format!("/proc/{}", self.process.id());
        let (memory, mut bytes) = (File::open(format!("{folder}/mem")).unwrap(), Vec::new());
        for line in fs::read_to_string(format!("{folder}/maps")).unwrap().lines() {
            let Some((range, _)) = line.split_once(" rw") else { continue };
            let (start, end) = range.split_once('-').unwrap();
            let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            let mut region = vec![0; (end - start) as usize];
            // It may have been unmapped since.
            let _ = memory.read_exact_at(&mut region, start);
            bytes.extend(region);
        }
        bytes
    }

    /// The store's key, and the subkey under which the enclave is writing.
    fn keys(&self, store: &Store) -> Marks {
        let (key, mut start) = (key_of(store), [0; 4096 + 16]);
        self.disk.snapshot().as_slice().read_exact(&mut start).unwrap();
        let (id, salt) = (&start[20..52], &start[4096..]);
        let mac = Hmac::<Sha256>::new_from_slice(&*key.0).unwrap();
        let subkey = mac.chain_update("oubliette page key").chain_update(id).chain_update(salt);
        vec![("key", key.0[16..].into()), ("subkey", subkey.finalize().into_bytes()[16..].into())]
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn marks() -> Marks {
    let texts =
        [("value", VALUE), ("text", TEXT), ("name", NAME), ("block", BLOCK), ("user", USER)];
    let all = texts.map(|(what, text)| (what, text.as_bytes())).into_iter();
    let end = |(what, bytes): (_, &[u8])| (what, bytes[bytes.len() - 12..].into());
    all.chain([("proof", &PROOF[..])]).map(end).collect()
}

fn found(marks: &Marks, bytes: &[u8]) -> Vec<&'static str> {
    let is_there = |(_, mark): &&(_, Vec<u8>)| memchr::memmem::find(bytes, mark).is_some();
    marks.iter().filter(is_there).map(|(what, _)| *what).collect()
}

/// Requests of each kind that succeed and that fail, for the owner and for a user without rights.
fn use_every_way(watched: &Watched, store: &mut Store) {
    let url = &watched.clients.url;
    let sql = |store: &mut Store, sql: &str| store.query(sql, &[VALUE.into()]).is_ok();
    store.query("CREATE TABLE t (word VARCHAR(64) PRIMARY KEY)", &[]).unwrap();
    assert!(sql(store, "INSERT INTO t VALUES ($1)"));
    assert!(!sql(store, "INSERT INTO t VALUES ($1)"));
    assert!(sql(store, "SELECT * FROM t WHERE word = $1"));
    assert!(sql(store, "SELECT word || $1 FROM t ORDER BY 1"));
    assert!(!sql(store, "UPDATE t SET word = word || $1"));
    let file = watched.home.path().join("t.csv");
    fs::write(&file, format!("word\n\"{VALUE}\"\n")).unwrap();
    assert!(store.import(oubliette::Import::new(file)).is_err());

    store.documents().add(NAME, TEXT.as_bytes()).unwrap();
    assert_eq!(store.documents().fetch_all("marked").unwrap().len(), 1);
    assert!(store.documents().pad(2).remove(&[TEXT]).is_err());
    store.load_volume("v", 4, 64, BLOCK.as_bytes(), |_| ()).unwrap();
    store.volume("v").unwrap().write(1, BLOCK.as_bytes()).unwrap();
    assert!(store.volume("v").unwrap().read(1).unwrap().starts_with(BLOCK.as_bytes()));

    let grant_all = |store: &mut Store| {
        [
            store.query(format!("GRANT UPDATE ON t TO \"{USER}\"").as_str(), &[]).is_ok(),
            store.documents().grant(USER, Permission::Read, &[NAME]).is_ok(),
            store.volume("v").unwrap().grant(USER, Permission::Read, 0..=0).is_ok(),
        ]
    };
    assert_eq!(grant_all(store), [false; 3]);
    store.add_user(USER, "a long secret").unwrap();
    assert!(store.add_user(USER, "again password").is_err());
    assert_eq!((grant_all(store), store.users().unwrap()), ([true; 3], vec![USER.into()]));
    assert!(watched.options().user(USER, "wrong").open(url).is_err());
    let mut user = watched.options().user(USER, "a long secret").open(url).unwrap();
    assert_eq!(grant_all(&mut user), [false; 3]);
    assert!(!sql(&mut user, "INSERT INTO t VALUES ($1)"));
    assert!(user.documents().add(NAME, TEXT.as_bytes()).is_err());
    assert!(user.volume("v").unwrap().write(0, BLOCK.as_bytes()).is_err());
    store.remove_user(USER).unwrap();

    let credentials = Credentials { name: [b'a'; 64].into(), proof: (*PROOF).into() };
    let [mut owner, mut user] = [(); 2].map(|()| Bare::connect(url));
    owner.sign_in(&key_of(store)).unwrap().reply.unwrap();
    owner.call(&Call::Request(Request::AddUser(credentials.clone()))).unwrap().reply.unwrap();
    user.call(&Call::SignIn { credentials, pin: Default::default() }).unwrap().reply.unwrap();
    let stray = Call::Request(Request::Load(VALUE.as_bytes().to_vec().into()));
    assert!(user.call(&stray).unwrap().reply.is_err());

    store.verify().unwrap();
    store.backup(watched.home.path().join("backup")).unwrap();
}

#[test]
fn no_secret_reaches_the_host_or_stays_in_memory_after_a_change_of_key() {
    let watched = Watched::start();
    let url = &watched.clients.url;
    let mut store = watched.options().create(url).unwrap();
    use_every_way(&watched, &mut store);
    let marks = [marks(), watched.keys(&store)].concat();
    let held = found(&marks, &watched.memory());
    for what in ["value", "text", "name", "block", "key", "subkey"] {
        assert!(held.contains(&what), "the control: the {what} is in use");
    }

    watched.disk.crash_after(0);
    assert!(store.query("DELETE FROM t WHERE word = $1", &[VALUE.into()]).is_err());
    watched.disk.restart();
    drop(store);
    watched.options().replace(true).restore(url, watched.home.path().join("backup"), None).unwrap();
    watched.options().rekey(url).unwrap();

    // The threads of the last connections may not have ended yet.
    let clean = (0..100).any(|_| {
        thread::sleep(Duration::from_millis(50));
        found(&marks, &watched.memory()).is_empty()
    });
    assert!(clean, "{:?}", found(&marks, &watched.memory()));

    for (seen, control) in [
        (fs::read(watched.home.path().join("log")).unwrap(), "the store stopped"),
        (watched.storage.take().concat(), "oubseal1"),
        (watched.clients.take().concat(), "oubliette"),
    ] {
        let marks = [&marks[..], &[(control, control.into())]].concat();
        assert_eq!(found(&marks, &seen), [control]);
    }
}

#[test]
fn memory_that_no_type_wipes_is_wiped_when_it_is_freed() {
    let watched = Watched::start();
    let mut store = watched.options().create(&watched.clients.url).unwrap();
    let mut owner = Bare::connect(&watched.clients.url);
    owner.sign_in(&key_of(&store)).unwrap().reply.unwrap();
    // A volume's name is a plain string. The refusal repeats only its start.
    let name = [&"-".repeat(20_000), VALUE, &"-".repeat(20_000)].concat();
    let remove = Call::Request(Request::Volume(volume::Request::Remove(name)));
    assert!(owner.call(&remove).unwrap().reply.is_err());
    assert!(found(&marks(), &watched.memory()).is_empty());
    store.create_volume(VALUE, 1, 1).unwrap();
    assert_eq!(found(&marks(), &watched.memory()), ["value"], "the control: a name that is kept");
}

#[test]
fn a_panic_logs_its_place_and_not_its_message() {
    const ROLE: &str = "OUBLIETTE_TEST_PANIC";
    if let Ok(role) = env::var(ROLE) {
        (role == "hushed").then(hush_panics);
        assert!(thread::spawn(|| panic!("{VALUE}")).join().is_err());
        return;
    }
    let log = |role| {
        let mut this_test = Command::new(env::current_exe().unwrap());
        this_test.args(["a_panic_logs_its_place", "--nocapture"]).env(ROLE, role);
        String::from_utf8(this_test.stdin(Stdio::null()).output().unwrap().stderr).unwrap()
    };
    let hushed = log("hushed");
    assert!(hushed.contains("internal error at") && !hushed.contains(VALUE), "{hushed}");
    assert!(log("plain").contains(VALUE), "the control");
}
