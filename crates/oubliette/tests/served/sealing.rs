//! Crashes and failures around the moments at which the enclave seals its keys.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, mem};

use oubliette::ErrorKind::Failed;
use oubliette_client_testkit::copy_all;
use oubliette_device::remote::Services;
use oubliette_device::simulation::SimulatedDevice;
use oubliette_enclave::platform::Platform;
use oubliette_enclave::server::Limits;

use crate::harness::{Host, Person, assert_count, assert_refused, insert};

/// A host that notes what a crash would leave, just before and just after it keeps each blob.
#[derive(Clone)]
struct Machine(Arc<Mutex<State>>);

struct State {
    disk: SimulatedDevice,
    sealed: Vec<u8>,
    owners_home: PathBuf,
    crashes: Vec<Crash>,
    /// Whether to report that the next blob was not kept, although it was.
    fails: bool,
}

struct Crash {
    disk: Vec<u8>,
    sealed: Vec<u8>,
    owner: Person,
}

impl Machine {
    fn boot(Crash { disk: bytes, sealed, owner }: Crash) -> (Self, Host, Person) {
        let (disk, owners_home) = (SimulatedDevice::new(1), owner.path("home"));
        disk.tamper(|image| *image = bytes);
        let state =
            State { disk: disk.clone(), sealed, owners_home, crashes: Vec::new(), fails: false };
        let machine = Self(Arc::new(Mutex::new(state)));
        let platform = Platform::stand_in_with(disk.clone(), machine.clone()).unwrap();
        (machine, Host::start(platform, disk, Limits::default()), owner)
    }

    fn empty(owner: Person) -> (Self, Host, Person) {
        Self::boot(Crash { disk: Vec::new(), sealed: Vec::new(), owner })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Starts another machine from each crash that was noted since the last call.
    fn reboot_each(&self) -> Vec<(Host, Person)> {
        let crashes = mem::take(&mut self.state().crashes);
        crashes.into_iter().map(Self::boot).map(|(_, host, owner)| (host, owner)).collect()
    }
}

impl State {
    fn crash(&self) -> Crash {
        let owner = Person::new();
        copy_all(&self.owners_home, &owner.path("home"));
        Crash { disk: self.disk.snapshot(), sealed: self.sealed.clone(), owner }
    }
}

impl Services for Machine {
    fn load_sealed(&self) -> io::Result<Vec<u8>> {
        Ok(self.state().sealed.clone())
    }

    fn keep_sealed(&self, blob: &[u8]) -> io::Result<()> {
        let mut state = self.state();
        let before = state.crash();
        state.sealed = blob.into();
        let after = state.crash();
        state.crashes.extend([before, after]);
        if mem::take(&mut state.fails) { Err(io::Error::other("no sync")) } else { Ok(()) }
    }

    fn target_info(&self, _simulated: bool) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn quote(&self, _report: &[u8]) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[test]
fn a_crash_at_any_seal_leaves_the_owner_a_way_to_the_store() {
    let (machine, host, owner) = Machine::empty(Person::new());
    let mut store = owner.create(&host);
    let [(unsealed, first), (sealed, second)] = &machine.reboot_each()[..] else { panic!() };
    assert_refused(first.options().open(&unsealed.url), Failed, "lacks the store's key");
    first.options().unlock(&unsealed.url).unwrap();
    second.open(sealed);

    let backup = owner.path("backup");
    insert(&mut store, 1).unwrap();
    store.backup(&backup).unwrap();
    insert(&mut store, 2).unwrap();
    owner.options().rekey(&host.url).unwrap();
    let during_rekey = machine.reboot_each();
    assert_eq!(during_rekey.len(), 4, "both keys are sealed, and then the new one");
    let restore = |owner: &Person, host: &Host| {
        owner.options().replace(true).restore(&host.url, &backup, None).unwrap();
        assert_count(&mut owner.open(host), 1);
    };
    restore(&owner, &host);
    for (host, owner) in during_rekey.iter().chain(&machine.reboot_each()) {
        assert_count(&mut owner.open(host), 2);
        restore(owner, host);
    }

    let (elsewhere, host, owner) = Machine::empty(owner);
    restore(&owner, &host);
    let during_move = elsewhere.reboot_each();
    assert!(!during_move.is_empty());
    during_move.iter().for_each(|(host, owner)| restore(owner, host));
}

#[test]
fn a_seal_that_fails_and_is_kept_all_the_same_changes_nothing() {
    let (machine, host, owner) = Machine::empty(Person::new());
    machine.state().fails = true;
    assert_refused(owner.options().create(&host.url), Failed, "no sync");
    insert(&mut owner.create(&host), 1).unwrap();

    machine.state().fails = true;
    assert_refused(owner.options().rekey(&host.url), Failed, "no sync");
    let crash = machine.state().crash();
    assert_count(&mut owner.open(&host), 1);
    let (_, host, owner) = Machine::boot(crash);
    assert_count(&mut owner.open(&host), 1);
}

#[test]
fn a_blob_of_a_later_version_leaves_the_store_locked() {
    let (machine, host, owner) = Machine::empty(Person::new());
    insert(&mut owner.create(&host), 1).unwrap();
    let mut crash = machine.state().crash();
    assert!(crash.sealed.starts_with(b"oubseal1"));
    crash.sealed[7] = b'2';
    let (_, host, owner) = Machine::boot(crash);
    assert_refused(owner.options().open(&host.url), Failed, "lacks the store's key");
    assert_count(&mut owner.options().replace(true).unlock(&host.url).unwrap(), 1);
}
