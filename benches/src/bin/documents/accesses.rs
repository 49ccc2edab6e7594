//! POSUP's Table 1: one access to each structure, under each ORAM. The computing alone is timed in
//! plain memory, and the whole in an encrypted file of which the budget holds a small part.

use oubliette_benches::{GENERATED, Result, check, generator, readable, scramble, timed};
use oubliette_device::FileDevice;
use oubliette_ods::{List, Lists, Piece};
use oubliette_pager::{Key, Pager, StoreId};
use oubliette_primitives::{Byte, Heap, Oram, Rows, Scheme, Secret, SecretBytes, Space};
use oubliette_tree_oram::{Circuit, Eviction, Path, TreeOram};

use crate::generated::median_of;

const BUDGET: usize = 2 << 20;
const ACCESSES: u64 = 100;
/// The bytes of a document's card, which has the head of its list.
const CARD: usize = 64;

pub fn report(blocks: u64) -> Result<()> {
    println!("\none access among {blocks} blocks      {:>10} {:>10}", "computing", "in a file");
    for (scheme, [plain, stored]) in
        [("Circuit", both::<Circuit>(blocks)?), ("Path", both::<Path>(blocks)?)]
    {
        for (i, structure) in
            ["index, 512 B", "documents, 3 KiB", "position map"].iter().enumerate()
        {
            println!(
                "{scheme:<8}{structure:<26} {:>10} {:>10}",
                readable(plain[i]),
                readable(stored[i])
            );
        }
    }
    Ok(())
}

fn both<E: Eviction>(blocks: u64) -> Result<[[f64; 3]; 2]> {
    let (folder, random) = (tempfile::tempdir()?, &mut generator(1));
    let device = FileDevice::create(folder.path().join("store"))?;
    let pager = Pager::create(device, StoreId([1; 32]), &Key::generate(random), BUDGET, random)?;
    Ok([each::<_, E>(&Heap, blocks)?, each::<_, E>(&pager, blocks)?])
}

fn each<S: Space, E: Eviction>(space: &S, blocks: u64) -> Result<[f64; 3]> {
    Ok([
        list::<S, E>(space, blocks, 512)?,
        list::<S, E>(space, blocks, 3 << 10)?,
        map::<S, E>(space, blocks)?,
    ])
}

/// The seconds of a step along a list.
fn list<S: Space, E: Eviction>(space: &S, capacity: u64, size: usize) -> Result<f64> {
    let mut rows = Rows::scratch(space, 1 + size, ACCESSES)?;
    rows.update(|_, row| {
        row.fill(Byte::new(Piece::More as u8));
        Ok(())
    })?;
    // A load writes every bucket, so an access moves as many bytes as in a full tree.
    let (mut lists, mut handles) = Lists::<S, E>::load(rows, capacity, &mut generator(2))?;
    let mut list = List::load(&handles.to_buffer()?[(ACCESSES as usize - 1) * List::SIZE..]);
    median_of(3, || {
        let mut sum = Secret::<u64>::new(0);
        let visit = |_, block: &mut [Byte]| sum += block[size - 1].cast::<u64>();
        let time = timed(|| Ok(lists.for_each(&mut list, ACCESSES as u32, visit)?))?.1;
        check(sum.declassify(GENERATED) == ACCESSES * Piece::More as u64, "a walk")?;
        Ok(time.as_secs_f64() / ACCESSES as f64)
    })
}

/// The seconds to read a card.
fn map<S: Space, E: Eviction>(space: &S, cards: u64) -> Result<f64> {
    let mut rows = Rows::scratch(space, CARD, cards)?;
    rows.update(|i, row| {
        row.store(0, Secret::new(i));
        Ok(())
    })?;
    let mut oram = TreeOram::<S, E>::load(rows, &mut generator(2))?;
    median_of(3, || {
        let mut read = |i: u64| {
            let found = oram.access(Secret::new(i), |card| card.load::<u64>(0))?;
            check(found.declassify(GENERATED) == i, "the position map")
        };
        let time = timed(|| (0..ACCESSES).try_for_each(|i| read(scramble(i) % cards)))?.1;
        Ok(time.as_secs_f64() / ACCESSES as f64)
    })
}
