//! Stored records, forged by one who has the key: each opens or is refused.
//!
//! What has opened is not used, since the rest of a store is trusted to agree with its records.

use std::sync::LazyLock;

use oubliette_engine::{Engine, NoPin};
use oubliette_pager::Pager;
use oubliette_toolkit::{
    BTree, CircuitOram, Linear, Lists, Map, Memory, MemoryId, Queue, Random, Result, Scheme,
    SqrtOram, Stop, Stored, TaggedOram, as_secret, as_secret_mut,
};

use crate::clinic::{BUDGET, Clinic, key};
use crate::disk::Disk;
use crate::edit::{Edit, Number, cbor_numbers, edited, set_cbor_number};

const WORD: usize = size_of::<u64>();
/// How the kinds of record start whose fields are in CBOR, and then the other kinds.
const WITH_FIELDS: [&str; 5] = ["engine", "tables", "shelf", "docs", "volumes"];
const WITH_WORDS: [&str; 8] =
    ["btree", "tagtree", "tree", "linear", "sqrt", "map", "lists", "queue"];

type Open = fn(&Pager, MemoryId) -> bool;

/// The clinic, and beside it each of the toolkit's structures.
struct Victim {
    image: Vec<u8>,
    structures: Vec<(MemoryId, Open)>,
    /// The longest record of each kind.
    records: Vec<(MemoryId, Vec<u8>)>,
}

static VICTIM: LazyLock<Victim> = LazyLock::new(|| {
    fn saved<T: Stored<Pager>>(structure: Result<T>) -> (MemoryId, Open) {
        (structure.unwrap().save().unwrap(), opens::<T>)
    }
    let mut clinic = Clinic::open();
    // The catalog's own record has room for only so many.
    (0..8).for_each(|number| clinic.run_script(&format!("CREATE SEQUENCE s{number}")));
    clinic.run_script(
        "CREATE TABLE c (n SERIAL CHECK (n > 0), s TEXT DEFAULT 'a', UNIQUE (n, s));
         CREATE VIEW x AS SELECT k FROM e; CREATE SEQUENCE s",
    );
    let (disk, random) = (Disk::holding(&clinic.image()), &mut Random::from_seed([5; 32]));
    let pager = &Pager::open(disk.clone(), &key(), BUDGET, random).unwrap();
    let structures = vec![
        saved(Linear::new(pager, 4, 8, random)),
        saved(SqrtOram::new(pager, 40, 8, random)),
        saved(CircuitOram::new(pager, 40, 8, random)),
        saved(Map::new(pager, 8, 4, 4, random)),
        saved(Lists::<Pager>::new(pager, 8, 8, random)),
        saved(Queue::new(pager, 8, 8, random)),
    ];
    pager.commit().unwrap();
    // A name is a place, and the number of its earlier tenants.
    let names = (0..32).flat_map(|tenants| (1..256).map(move |at| MemoryId(tenants << 32 | at)));
    let all = Vec::from_iter(names.filter_map(|name| Some((name, read(pager, name).ok()?))));
    let longest = |kind: &&str| {
        let of_kind = all.iter().filter(|(_, bytes)| bytes.starts_with(kind.as_bytes()));
        of_kind.max_by_key(|(_, bytes)| bytes.len()).expect(kind).clone()
    };
    let records = WITH_FIELDS.iter().chain(&WITH_WORDS).map(longest).collect();
    Victim { image: disk.image(), structures, records }
});

/// The first public number of each record.
pub fn first_numbers() -> Vec<Number> {
    let first = |(_, record): &(_, Vec<u8>)| match fields_start(record) {
        Some(start) => cbor_numbers(&record[start..])[0].0,
        None => word(record, 1).into(),
    };
    VICTIM.records.iter().map(first).collect()
}

/// Changes one record, and tells whether all still opens.
pub fn open_forged(record: u8, numbers: &[(u16, Number)], edits: &[Edit]) -> bool {
    let Victim { image, structures, records } = &*VICTIM;
    let (name, mut record) = records[usize::from(record) % records.len()].clone();
    let mut fields = fields_start(&record).map(|start| record.split_off(start));
    for &(which, number) in numbers {
        if let Some(fields) = &mut fields {
            set_cbor_number(fields, which.into(), number);
        } else {
            let at = (1 + u32::from(which) % 16) * WORD as u32;
            Edit::Write(at, number.value().to_le_bytes().into()).apply(&mut record, &[]);
        }
    }
    record.extend(fields.unwrap_or_default());
    let forged = edited(&record, edits, &[]);

    let random = &mut Random::from_seed([6; 32]);
    let pager = Pager::open(Disk::holding(image), &key(), BUDGET, random).unwrap();
    let mut memory = pager.open_memory(name).unwrap();
    memory.resize(forged.len() as u64).and_then(|()| memory.write(0, as_secret(&forged))).unwrap();
    drop(memory);
    // The engine leaves its indexes closed until they are used.
    let index_opens = match &record[..] {
        [b'b', b't', ..] => opens::<BTree<Pager>>(&pager, name),
        [b't', b'a', b'g', ..] => opens::<TaggedOram<Pager>>(&pager, name),
        _ => true,
    };
    structures.iter().all(|(name, open)| open(&pager, *name))
        && Engine::open(pager, &mut NoPin, random).is_ok()
        && index_opens
}

fn opens<T: Stored<Pager>>(pager: &Pager, name: MemoryId) -> bool {
    T::open(pager, name, Stop::Clean, &mut Random::from_seed([7; 32])).is_ok()
}

fn read(pager: &Pager, name: MemoryId) -> Result<Vec<u8>> {
    let mut memory = pager.open_memory(name)?;
    let mut bytes = vec![0; memory.len().min(1 << 20) as usize];
    memory.read(0, as_secret_mut(&mut bytes)).map(|()| bytes)
}

fn word(record: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(record.as_chunks().0[at])
}

/// Where a sound record's CBOR starts, which is after its secret bytes.
fn fields_start(record: &[u8]) -> Option<usize> {
    let has_fields = WITH_FIELDS.iter().any(|kind| record.starts_with(kind.as_bytes()));
    has_fields.then(|| 2 * WORD + word(record, 1) as usize)
}
