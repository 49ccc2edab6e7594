//! Labels, headers, pages and backups, as a hostile disk gives them: the right data, or a refusal.
//!
//! Also what lies within the pages: redo records, and the records of what is stored.

use std::sync::LazyLock;

use oubliette_pager::{
    BackupReader, Key, MIN_BUDGET, Pager, Position, Restore, RestoreKeys, StoreId, identify,
    identify_backup,
};
use oubliette_primitives::{
    Error, Memory, MemoryId, Persistent, Random, Result, as_secret, as_secret_mut,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::clinic::key;
use crate::disk::Disk;
use crate::edit::{Edit, Number, edited};
use crate::{records, script};

const ID: StoreId = StoreId([7; 32]);
/// The bytes of a label that its checksum covers.
const LABEL: usize = 52;
/// The length of each memory, its unit, and the start and length of what is written in it. One is
/// small, one has two levels of links, and one is nearly all holes.
const MEMORIES: [(u64, usize, u64, usize); 3] =
    [(100, 0, 0, 100), (9_000, 64, 0, 9_000), (1 << 40, 256, 1 << 39, 600)];

#[derive(Serialize, Deserialize)]
struct Attack {
    /// Whether to mend the label's checksum, which needs no key.
    relabel: bool,
    moment: Moment,
    edits: Vec<Edit>,
}

#[derive(Serialize, Deserialize)]
enum Moment {
    BeforeOpening,
    AfterOpening,
    BeforeVerifying,
    BeforeWriting,
    BeforeRekeying,
    /// The backup is edited, and comes in pieces of this size.
    InBackup(u16),
    /// The backup is sound, and the store that it replaces is edited.
    UnderRestore,
    /// The store crashes after these changes, and is edited before it is opened.
    AfterSmallCommits(Vec<Change>),
    /// This record is edited under the store's key, and some of its numbers are replaced.
    InRecord(u8, Vec<(u16, Number)>),
}

/// The flag picks one of two memories.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Change {
    Write(bool, u16, u8),
    Resize(bool, u16),
    Commit,
}

/// A store after its third opening, and after its second for the host to replay.
#[derive(Clone)]
struct Victim {
    image: Vec<u8>,
    older: Vec<u8>,
    backups: [Vec<u8>; 2],
    memories: Vec<MemoryId>,
    version: u8,
    pin: Position,
}

static VICTIM: LazyLock<Victim> = LazyLock::new(Victim::new);

/// Runs one input.
pub fn run(mut input: &[u8]) -> bool {
    let Some(attack) = script::take::<Attack>(&mut input) else { return false };
    if let Moment::InRecord(record, numbers) = &attack.moment {
        return records::open_forged(*record, numbers, &attack.edits);
    }
    match VICTIM.suffer(&attack) {
        Ok(()) => true,
        Err(Error::Untrusted(_)) => false,
        Err(Error::Storage(text)) if text.contains("format version") => false,
        Err(other) => panic!("tampering is reported as {other:?}"),
    }
}

/// An attack at each moment on the label, each header and the log, and one on each record.
pub fn seeds() -> Vec<Vec<u8>> {
    use Change::*;
    use Moment::*;
    let changes = [
        [Write(false, 10, 200), Write(true, 4000, 200), Commit],
        [Resize(false, 50), Resize(false, 9000), Write(false, 8000, 1)],
        [Commit, Write(true, 0, 7), Resize(true, 0)],
    ];
    let attacks = |at| {
        let late = [AfterOpening, BeforeVerifying, BeforeWriting, BeforeRekeying];
        let early = [BeforeOpening, InBackup(1000), UnderRestore];
        let moments = early.into_iter().chain(late).chain([AfterSmallCommits(changes.concat())]);
        moments.map(move |moment| Attack { relabel: at == 16, moment, edits: Edit::harmless(at) })
    };
    let places = [16, 100, 4096, 8192, 20_000, VICTIM.image.len() as u32 - 100];
    let in_records = records::first_numbers().into_iter().zip(0..).map(|(first, record)| Attack {
        relabel: false,
        moment: InRecord(record, vec![(0, first)]),
        edits: Edit::harmless(24),
    });
    places.into_iter().flat_map(attacks).chain(in_records).map(|it| script::encode([it])).collect()
}

impl Victim {
    fn new() -> Self {
        let disk = Disk::default();
        let pager = Pager::create(disk.clone(), ID, &key(), MIN_BUDGET, &mut random(0)).unwrap();
        let create = |(len, unit, _, _)| pager.id(&pager.create_memory(len, unit).unwrap());
        let memories = MEMORIES.map(create).to_vec();
        pager.set_root(memories[0]).and_then(|()| pager.commit()).unwrap();
        drop(pager);
        let [(older, old_backup, _), (image, backup, pin)] = [1, 2].map(|version| {
            let pager = open(&disk, version).unwrap();
            write(&pager, &memories, version).unwrap();
            (disk.image(), back_up(&pager).unwrap(), pager.position())
        });
        Self { image, older, backups: [old_backup, backup], memories, version: 2, pin }
    }

    fn suffer(&self, attack: &Attack) -> Result<()> {
        let forged = attack.forge(&self.image, &self.older);
        let [old_backup, backup] = &self.backups;
        match attack.moment {
            Moment::BeforeOpening => {
                let mut disk = Disk::holding(&forged);
                identify(&mut disk)?;
                self.read(&open(&disk, 3)?, self.version)
            }
            Moment::InBackup(piece) => {
                let forged = attack.forge(backup, old_backup);
                let (disk, mut reader) = (Disk::default(), BackupReader::new(ID, &key()));
                let named = identify_backup(&forged).map(drop);
                let checked = reader.check(&forged).and_then(|()| reader.finish());
                assert_eq!(checked.is_ok(), self.backups.contains(&forged));
                let restored = restore(&disk, &forged, usize::from(piece) + 1);
                assert_eq!(restored.is_ok(), checked.is_ok());
                assert!(restored.is_ok() || disk.image().is_empty(), "a refusal left bytes behind");
                named.and_then(|()| self.read(&restored?, self.version))
            }
            Moment::UnderRestore => {
                let disk = Disk::holding(&forged);
                drop(restore(&disk, backup, backup.len())?);
                open(&disk, 3).and_then(|pager| self.read(&pager, self.version)).unwrap();
                Ok(())
            }
            Moment::AfterSmallCommits(ref changes) => attack.crash_after(changes),
            ref moment => self.suffer_while_open(moment, &forged),
        }
    }

    fn suffer_while_open(&self, moment: &Moment, forged: &[u8]) -> Result<()> {
        let mut disk = Disk::holding(&self.image);
        let pager = open(&disk, 3).unwrap();
        disk.replace(forged);
        match moment {
            Moment::BeforeVerifying => {
                back_up(&pager)?;
                open(&disk, 4).and_then(|pager| self.read(&pager, self.version)).unwrap();
                Ok(())
            }
            Moment::BeforeWriting => {
                write(&pager, &self.memories, self.version + 1)?;
                let pin = pager.position();
                drop(pager);
                let pager = open(&disk, 4)?;
                check_pin(&pager, &pin).and_then(|()| self.read(&pager, self.version + 1))
            }
            Moment::BeforeRekeying => {
                pager.rekey(&Key::from_bytes(&[10; 32]))?;
                self.read(&pager, self.version)
            }
            _ => self.read(&pager, self.version),
        }
    }

    /// Reads everything, as a client with a pin does.
    fn read(&self, pager: &Pager, version: u8) -> Result<()> {
        check_pin(pager, &self.pin)?;
        assert_eq!(pager.root(), Some(self.memories[0]));
        for (id, (size, _, start, len)) in self.memories.iter().zip(MEMORIES) {
            let (mut memory, mut bytes) = (pager.open_memory(*id)?, vec![0; len]);
            memory.read(start, as_secret_mut(&mut bytes))?;
            assert!(memory.len() == size && bytes == contents(len, version), "wrong data");
        }
        Ok(())
    }
}

impl Attack {
    fn forge(&self, bytes: &[u8], older: &[u8]) -> Vec<u8> {
        let mut forged = edited(bytes, &self.edits, older);
        if let Some(label) = forged.get_mut(..LABEL + 32).filter(|_| self.relabel) {
            let checksum = Sha256::digest(&label[..LABEL]);
            label[LABEL..].copy_from_slice(&checksum);
        }
        forged
    }

    /// The memories must come back as they were at the last commit.
    fn crash_after(&self, changes: &[Change]) -> Result<()> {
        let disk = Disk::default();
        let pager = Pager::create(disk.clone(), ID, &key(), MIN_BUDGET, &mut random(0)).unwrap();
        let mut memories = [0, 64].map(|unit| pager.create_memory(0, unit).unwrap());
        let names = memories.each_ref().map(|memory| pager.id(memory));
        pager.commit().unwrap();
        let mut model: [Vec<u8>; 2] = Default::default();
        let (mut committed, mut older) = (model.clone(), disk.image());
        for (change, version) in changes.iter().zip(1..=32) {
            match *change {
                Change::Write(which, start, len) => {
                    let which = usize::from(which);
                    let (memory, model) = (&mut memories[which], &mut model[which]);
                    let bytes = contents(len.into(), version);
                    model.resize(model.len().max(usize::from(start) + bytes.len()), 0);
                    model[usize::from(start)..][..bytes.len()].copy_from_slice(&bytes);
                    memory.resize(model.len() as u64).unwrap();
                    memory.write(start.into(), as_secret(&bytes)).unwrap();
                }
                Change::Resize(which, len) => {
                    model[usize::from(which)].resize(len.into(), 0);
                    memories[usize::from(which)].resize(len.into()).unwrap();
                }
                Change::Commit => {
                    (committed, older) = (model.clone(), disk.image());
                    if !pager.commit_small().unwrap() {
                        pager.commit().unwrap();
                    }
                }
            }
        }
        let pin = pager.position();
        let pager = open(&Disk::holding(&self.forge(&disk.image(), &older)), 1)?;
        check_pin(&pager, &pin)?;
        for (name, expected) in names.into_iter().zip(committed) {
            let mut memory = pager.open_memory(name)?;
            let mut bytes = vec![0; memory.len() as usize];
            memory.read(0, as_secret_mut(&mut bytes))?;
            assert!(bytes == expected, "wrong data");
        }
        Ok(())
    }
}

fn random(opening: u8) -> Random {
    Random::from_seed([opening; 32])
}

fn open(disk: &Disk, opening: u8) -> Result<Pager> {
    Pager::open(disk.clone(), &key(), MIN_BUDGET, &mut random(opening))
}

fn check_pin(pager: &Pager, pin: &Position) -> Result<()> {
    let descends = pager.descends_from(pin)?.declassify("a test");
    descends.then_some(()).ok_or_else(|| Error::Untrusted("rolled back".into()))
}

fn contents(len: usize, version: u8) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8 ^ version).collect()
}

fn write(pager: &Pager, memories: &[MemoryId], version: u8) -> Result<()> {
    for (id, (.., start, len)) in memories.iter().zip(MEMORIES) {
        pager.open_memory(*id)?.write(start, as_secret(&contents(len, version)))?;
    }
    pager.commit()
}

fn back_up(pager: &Pager) -> Result<Vec<u8>> {
    let (mut snapshot, mut backup) = (pager.begin_backup()?, Vec::new());
    loop {
        let step = snapshot.advance()?;
        backup.extend(step.bytes);
        if step.finished {
            return Ok(backup);
        }
    }
}

fn restore(disk: &Disk, backup: &[u8], piece: usize) -> Result<Pager> {
    let keys = RestoreKeys { backup: &key(), new: &key(), former: &[key()] };
    let mut restore = Restore::begin(disk.clone(), ID, keys, MIN_BUDGET, &mut random(5))?;
    backup.chunks(piece).try_for_each(|piece| restore.push(piece))?;
    restore.finish()
}

#[test]
#[should_panic(expected = "wrong data")]
fn control_a_rollback_that_the_pin_misses_is_caught() {
    let pin = open(&Disk::holding(&VICTIM.older), 3).unwrap().position();
    let edits = vec![Edit::Replay(0, u32::MAX)];
    let attack = Attack { relabel: false, moment: Moment::BeforeOpening, edits };
    _ = Victim { pin, ..VICTIM.clone() }.suffer(&attack);
}
