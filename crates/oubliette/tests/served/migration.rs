//! A store of format 1 is migrated once, in one commit, wherever it is opened.

use std::fs;
use std::path::{Path, PathBuf};

use oubliette::{ErrorKind, Store};
use oubliette_client_testkit::copy_all;
use oubliette_device::simulation::SimulatedDevice;
use oubliette_device::{Device, MemoryDevice};
use oubliette_engine::{Engine, NoPin};
use oubliette_pager::{DEFAULT_BUDGET, Key, Pager, Position, identify, opens};
use oubliette_primitives::state::Record;
use oubliette_testkit::random;

use crate::harness::{Host, Person};

const SEEDS: u64 = 4;

/// A store of the first release.
struct Fixture {
    folder: PathBuf,
    image: Vec<u8>,
    key: Key,
}

impl Fixture {
    fn both() -> [Self; 2] {
        ["format-1", "format-1/large"].map(|name| {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(name);
            let image = fs::read(folder.join("store/store")).unwrap();
            let mut device = MemoryDevice::from(image.clone());
            let id = identify(&mut device).unwrap();
            let keys = folder.join("home/stores").join(hex::encode(id.0));
            let files = ["key", "key.2"].map(|name| fs::read_to_string(keys.join(name)));
            let key = (files.iter().flatten().flat_map(|text| text.split_whitespace()))
                .map(|key| Key::from_bytes(&hex::decode(key).unwrap().try_into().unwrap()))
                .find(|key| opens(&mut device, id, key).unwrap());
            Self { folder, image, key: key.unwrap() }
        })
    }

    /// Its owner, who has the pin of its last commit.
    fn owner(&self) -> Person {
        let owner = Person::new();
        copy_all(&self.folder.join("home"), &owner.path("home"));
        owner
    }

    fn pager(&self, device: impl Device + 'static, seed: u64) -> oubliette_protocol::Result<Pager> {
        Ok(Pager::open(device, &self.key, DEFAULT_BUDGET, &mut random(seed))?)
    }

    fn disk(&self, seed: u64) -> SimulatedDevice {
        let disk = SimulatedDevice::new(seed);
        disk.tamper(|image| image.clone_from(&self.image));
        disk
    }

    /// Opens the store, and gives its last commit.
    fn migrate(&self, disk: &SimulatedDevice, seed: u64) -> oubliette_protocol::Result<Position> {
        let pager = self.pager(disk.clone(), seed)?;
        Engine::open(pager.clone(), &mut NoPin, &mut random(seed)).map(|_| pager.position())
    }

    /// The root's kind and the last commit, if every page of that is sound.
    fn state(&self, image: Vec<u8>) -> oubliette_protocol::Result<([u8; 8], Position)> {
        let pager = self.pager(MemoryDevice::from(image), u64::MAX)?;
        pager.verify()?;
        Ok((Record::kind(&pager, pager.root().unwrap())?, pager.position()))
    }

    /// The [`answers`] that its owner gets of a directory with this file.
    fn answers(&self, image: &[u8]) -> Vec<String> {
        let owner = self.owner();
        fs::create_dir(owner.path("store")).unwrap();
        fs::write(owner.path("store/store"), image).unwrap();
        answers(owner.wary().open(owner.path("store")).unwrap())
    }

    /// Whether the store is migrated after a crash that came so many steps in. It is `None` if the
    /// store is neither the old one nor the new one, or has lost an acknowledged migration.
    fn crash(&self, disk: &SimulatedDevice, steps: u64, cuts_power: bool) -> Option<bool> {
        disk.crash_after(steps);
        let acknowledged = self.migrate(disk, steps).ok();
        if cuts_power {
            disk.power_cut()
        } else {
            disk.restart()
        }
        let (kind, position) = self.state(disk.snapshot()).ok()?;
        let is_old = position == self.pager(self.disk(0), 0).unwrap().position();
        let is_whole = kind == if is_old { *b"engine\0\0" } else { *b"engine\0\x02" };
        (is_whole && acknowledged.is_none_or(|commit| commit == position)).then_some(!is_old)
    }

    /// The writes and syncs of a migration.
    fn steps(&self) -> u64 {
        let disk = self.disk(0);
        self.migrate(&disk, 0).unwrap();
        disk.steps()
    }
}

/// The users, and all that the owner and one user can read, or are refused. The command's `fixture`
/// tests compare such answers with what was stored.
fn answers(mut owner: Store) -> Vec<String> {
    let status = owner.status().unwrap();
    assert_eq!(status.format_version, 2);
    let mut answers = owner.users().unwrap();
    let mut note = |answer: oubliette::Result<String>| match answer {
        Err(error) if error.kind() == ErrorKind::Denied => answers.push("denied".into()),
        answer => answers.push(answer.unwrap()),
    };
    let mut ada = owner.sign_in("ada", "ada's password").unwrap();
    for store in [&mut owner, &mut ada] {
        for table in &status.tables {
            let rows = store.query(&*format!("SELECT * FROM {} ORDER BY 1", table.name), &[]);
            note(rows.map(|rows| format!("{:?} {:?} {rows:?}", table.columns, table.owner)));
        }
        note(store.documents().fetch_all("NOT absent").map(|found| format!("{found:?}")));
        for block in [0, 3, 39] {
            note(store.volume("disk").unwrap().read(block).map(|data| format!("{data:?}")));
        }
    }
    answers
}

#[test]
fn a_crash_at_any_write_of_the_migration_loses_nothing() {
    for fixture in Fixture::both() {
        let (expected, mut formats) = (fixture.answers(&fixture.image), [0; 2]);
        for steps in 0..=fixture.steps() {
            // The first crash is of the process alone. The others lose, tear and reorder writes.
            for seed in 0..SEEDS {
                let disk = fixture.disk(steps * SEEDS + seed);
                let is_new = fixture.crash(&disk, steps, seed > 0);
                let is_new = is_new.unwrap_or_else(|| panic!("step {steps}, seed {seed}"));
                formats[usize::from(is_new)] += 1;
                assert!(fixture.answers(&disk.snapshot()) == expected, "step {steps}, seed {seed}");
            }
        }
        assert!(formats.iter().all(|&count| count >= SEEDS), "{formats:?}");
    }
}

#[test]
fn control_a_disk_that_ignores_syncs_loses_a_migration() {
    let [fixture, _] = Fixture::both();
    let is_lost = |seed| {
        let disk = fixture.disk(seed);
        disk.ignore_syncs();
        fixture.crash(&disk, u64::MAX, true).is_none()
    };
    assert!((0..SEEDS).any(is_lost));
}

#[test]
fn the_migration_is_one_commit_and_is_made_once() {
    for fixture in Fixture::both() {
        let (disk, (_, before)) = (fixture.disk(0), fixture.state(fixture.image.clone()).unwrap());
        let after = fixture.migrate(&disk, 1).unwrap();
        assert_eq!(after.generation(), before.generation() + 1);
        let image = disk.snapshot();
        assert!(image[..4096] == fixture.image[..4096], "the label is written once");
        assert_eq!(fixture.migrate(&disk, 2).unwrap(), after);
        assert!(disk.snapshot() == image);
    }
}

#[test]
fn an_enclave_migrates_the_store_that_it_unlocks() {
    for fixture in Fixture::both() {
        let host = Host::over(fixture.image.clone());
        let owner = fixture.owner();
        let store = owner.options().unlock(&host.url).unwrap();
        assert_eq!(fixture.state(host.disk.snapshot()).unwrap().0, *b"engine\0\x02");
        assert!(answers(store) == fixture.answers(&fixture.image));
    }
}

#[test]
fn an_enclave_that_could_not_write_the_migration_makes_it_later() {
    let [fixture, _] = Fixture::both();
    let (host, owner) = (Host::over(fixture.image.clone()), fixture.owner());
    host.disk.crash_after(2);
    owner.options().unlock(&host.url).unwrap_err();
    host.disk.power_cut();
    let store = owner.options().unlock(&host.url).unwrap();
    assert!(answers(store) == fixture.answers(&fixture.image));
}

#[test]
fn an_enclave_migrates_the_backup_that_it_restores() {
    let ([fixture, _], host) = (Fixture::both(), Host::new());
    let owner = fixture.owner();
    owner.options().replace(true).restore(&host.url, fixture.folder.join("backup"), None).unwrap();
    assert!(answers(owner.open(&host)) == fixture.answers(&fixture.image));
}
