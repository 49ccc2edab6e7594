//! All entries in, or out, at once.
//!
//! A build sorts the entries by their bucket in the first table, and places the first few of each.
//! It does the same with the rest and the second table, and upserts what is still left.

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, Oram, Random, Result, Rows, Scheme, Secret, SecretBytes, Space,
    require,
};
use oubliette_tree_oram::CircuitOram;

use super::bucket::{Bucket, SLOTS};
use super::hash::Hash;
use super::{Map, STASH_BUCKETS, Sizes, both_tables, example_map, stash_buckets};
use crate::{check_whole, refuse_if};

/// The most entries that sorting puts in a bucket of each table. It leaves none full.
pub(super) const QUOTAS: [u32; 2] = [5, 6];
/// The number ahead of each entry during a build: its bucket, or later its slot.
const LABEL: usize = size_of::<u32>();
/// The label of an entry that has been placed.
const PLACED: u32 = u32::MAX;

/// A bound on the entries that both sorts leave over. They average under one in 96, and each key
/// sways their number by at most one. So by McDiarmid's inequality, this fails less than once in
/// 2^64 builds.
pub(super) fn most_left_over(entries: u64) -> u64 {
    entries.min(entries / 96 + 5 * (entries.isqrt() + 1))
}

impl<S: Space> Map<S> {
    /// A map of `entries`, each a key and then a value. The rows are freed. Far quicker than an
    /// upsert of each.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// # let mut rng = Random::from_seed([7; 32]);
    /// let entries = Rows::copy_of(&Heap, 5, as_secret(b"eve31ada36max52"))?;
    /// # use oubliette_ods::Map;
    /// let ages = Map::build(entries, 100, 3, &mut rng)?;
    /// assert_eq!(ages.len().declassify("an example"), 3);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number of entries, the capacity, the lengths of keys and values, and whether it failed.
    ///
    /// # Errors
    /// As [`new`](Self::new); [`Error::Invalid`] if a key repeats or is longer than a row; and
    /// [`Error::Full`] for more entries than `capacity`.
    pub fn build(
        entries: Rows<S>,
        capacity: u64,
        key_len: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        Self::sort_in(entries, 0, capacity, key_len, rng)
    }

    /// As [`build`](Self::build), for a secret number of entries. Each row starts with a byte that
    /// is zero if the row is only padding, as [`slots`](Self::slots) gives them.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// # let mut rng = Random::from_seed([7; 32]);
    /// let slots = Rows::copy_of(&Heap, 6, as_secret(b"\0ada00\x01ada36\0ada00"))?;
    /// # use oubliette_ods::Map;
    /// let ages = Map::load(slots, 100, 3, &mut rng)?;
    /// assert_eq!(ages.len().declassify("an example"), 1);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number of rows, the capacity, the lengths of keys and values, and whether it failed.
    ///
    /// # Errors
    /// As `build`. Padding counts against the capacity here, but takes no room in the map.
    #[doc(hidden)]
    pub fn load(
        slots: Rows<S>,
        capacity: u64,
        key_len: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        Self::sort_in(slots, 1, capacity, key_len, rng)
    }

    /// Each row starts with `flags` bytes, which are zero in padding.
    fn sort_in(
        entries: Rows<S>,
        flags: usize,
        capacity: u64,
        key_len: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        let (sizes, (mut rows, len)) = entries.consume(|entries| {
            require(key_len <= entries.width() - flags, "the key is longer than a whole entry")?;
            let sizes = Sizes::new(capacity, key_len, entries.width() - flags - key_len)?;
            if entries.len() > capacity {
                return Err(Error::Full);
            }
            Ok((sizes, with_labels(entries, flags)?))
        })?;
        let mut random = Random::new(rng);
        let hash = Hash::fresh(sizes.buckets(), &mut random)?;

        label(&mut rows, &hash, key_len, 0)?;
        rows.sort_by_bytes(LABEL + key_len)?;
        check_distinct(&mut rows, key_len)?;
        let left = fill_table(&mut rows, sizes, QUOTAS[0])?;
        label(&mut rows, &hash, key_len, 1)?;
        rows.sort_by_bytes(LABEL)?;
        let right = fill_table(&mut rows, sizes, QUOTAS[1])?;

        let left_over = rows.compact(|row| row.load::<u32>(0).differs(PLACED))?;
        refuse_if(left_over.greater(most_left_over(rows.len())), Error::Overflow)?;
        let tables = both_tables([left, right], |buckets| CircuitOram::load(buckets, rng))?;
        let mut map = Self::assemble(rows.space(), sizes, tables, hash, random)?;
        map.len = len - left_over;
        let upserted = rows.resize(most_left_over(rows.len())).and_then(|()| {
            rows.scan(|_, row| {
                let (key, value) = row[LABEL..].split_at(key_len);
                let waits = row.load::<u32>(0).differs(PLACED);
                map.access(key, |found, held| {
                    held.assign_if(waits, value);
                    (found | waits, ())
                })
            })
        });
        match upserted {
            Ok(()) => Ok(map),
            Err(error) => map.tables.into_iter().try_for_each(CircuitOram::free).and(Err(error)),
        }
    }

    /// A copy of every entry, in no particular order: what a larger map is built from.
    ///
    /// ```
    #[doc = example_map!()]
    /// let larger = Map::build(ages.entries()?, 20, 3, &mut rng)?;
    /// assert_eq!(larger.len().declassify("an example"), 1);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number of entries.
    pub fn entries(&mut self) -> Result<Rows<S>> {
        let mut slots = self.slots()?;
        let len = slots.compact(|row| row[0].is_nonzero())?;
        slots.resize(len.declassify("the row count of a result"))?;
        let mut entries = Rows::scratch(&self.space, self.sizes.entry_len, slots.len())?;
        slots.scan(|i, row| entries.write(i, &row[1..]))?;
        Ok(entries)
    }

    /// A row for each slot, which number about twice the capacity: the byte 1 and an entry, or
    /// all zeros.
    ///
    /// ```
    #[doc = example_map!()]
    /// assert_eq!(ages.slots()?.compact(|slot| slot[0].is_nonzero())?.declassify("an example"), 1);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
    #[doc(hidden)]
    pub fn slots(&mut self) -> Result<Rows<S>> {
        check_whole(self.interrupted)?;
        let mut row = Buffer::zeroed(1 + self.sizes.entry_len)?;
        let buckets = 2 * self.sizes.buckets() + STASH_BUCKETS as u64;
        let mut slots = Rows::scratch(&self.space, row.len(), buckets * SLOTS as u64)?;
        let mut written = 0;
        let mut list = |mut bucket: Bucket| {
            bucket.entries().try_for_each(|(used, entry)| {
                row[0] = used.to_word();
                row[1..].copy_from_slice(entry);
                written += 1;
                slots.write(written - 1, &row)
            })
        };
        let mut block = Buffer::zeroed(self.sizes.bucket_size())?;
        for table in &mut self.tables {
            for index in 0..table.capacity() {
                table.read(Secret::new(index), &mut block)?;
                list(Bucket::new(&mut block))?;
            }
        }
        stash_buckets(&mut self.stash).try_for_each(list)?;
        Ok(slots)
    }

    /// Whether `wanted` holds for some entry. One pass over the map, in which nothing moves.
    ///
    /// ```
    #[doc = example_map!()]
    /// assert!(ages.any(|entry| entry[3].equals(36))?.declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called, and whatever `wanted` leaks. It sees the empty slots too.
    #[doc(hidden)]
    pub fn any(&mut self, wanted: impl Fn(&[Byte]) -> Choice) -> Result<Choice> {
        check_whole(self.interrupted)?;
        let (mut copy, mut found) = (Buffer::zeroed(self.sizes.bucket_size())?, Choice::FALSE);
        let mut search = |live: Choice, mut bucket: Bucket| {
            bucket.entries().for_each(|(used, entry)| found |= live & used & wanted(entry));
        };
        for table in &mut self.tables {
            table.scan_slots(|live, bucket| {
                copy.copy_from_slice(bucket);
                search(live, Bucket::new(&mut copy));
            })?;
        }
        stash_buckets(&mut self.stash).for_each(|bucket| search(Choice::TRUE, bucket));
        Ok(found)
    }
}

/// The entries behind labels, where padding counts as placed, and how many are real.
fn with_labels<S: Space>(entries: &mut Rows<S>, flags: usize) -> Result<(Rows<S>, Secret<u64>)> {
    let (mut row, mut len) = (Buffer::zeroed(LABEL + entries.width() - flags)?, Secret::new(0));
    let mut rows = Rows::scratch(entries.space(), row.len(), entries.len())?;
    entries.scan(|i, entry| {
        let real = Choice::new(flags == 0) | entry[0].is_nonzero();
        len += real.to_word::<u64>();
        row.store(0, Secret::new(PLACED).only_if(!real));
        row[LABEL..].copy_from_slice(&entry[flags..]);
        rows.write(i, &row)
    })?;
    Ok((rows, len))
}

/// Labels each entry that is yet to be placed with its bucket in `table`, high byte first.
fn label<S: Space>(rows: &mut Rows<S>, hash: &Hash, key_len: usize, table: usize) -> Result<()> {
    rows.update(|_, row| {
        let bucket = hash.homes(&row[LABEL..][..key_len])[table].cast::<u32>().swap_bytes();
        row.store(0, row.load::<u32>(0).equals(PLACED).select(Secret::new(PLACED), bucket));
        Ok(())
    })
}

fn check_distinct<S: Space>(sorted: &mut Rows<S>, key_len: usize) -> Result<()> {
    let (mut previous, mut repeats) = (Buffer::zeroed(key_len)?, Choice::FALSE);
    sorted.scan(|i, row| {
        let key = &row[LABEL..][..key_len];
        repeats |= Choice::new(i > 0) & row.load::<u32>(0).differs(PLACED) & key.equals(&previous);
        previous.copy_from_slice(key);
        Ok(())
    })?;
    refuse_if(repeats, Error::Invalid("two entries have the same key"))
}

/// The buckets of a table with the first `quota` entries of each, which are marked as placed.
fn fill_table<S: Space>(sorted: &mut Rows<S>, sizes: Sizes, quota: u32) -> Result<Rows<S>> {
    // A slot's label is one more than its number, so that a row of zeros is no entry.
    let mut slots = Rows::scratch(sorted.space(), sorted.width(), sorted.len())?;
    let (mut previous, mut rank) = (Secret::new(PLACED), Secret::new(0));
    sorted.update(|i, row| {
        let bucket = row.load_ordered::<u32>(0);
        rank = (rank + 1).only_if(bucket.equals(previous));
        previous = bucket;
        let real = bucket.differs(PLACED);
        let fits = real & rank.less(quota);
        row.store(0, (bucket * quota + rank + 1).only_if(fits));
        slots.write(i, row)?;
        row.store(0, Secret::new(PLACED).only_if(fits | !real));
        Ok(())
    })?;
    let is_entry = |slot: &[Byte]| slot.load::<u32>(0).is_nonzero();
    slots.compact(is_entry)?;
    slots.resize(sizes.buckets() * u64::from(quota))?;
    slots.expand(|slot| (is_entry(slot), (slot.load::<u32>(0) - 1).cast()))?;

    let mut buckets = Rows::scratch(slots.space(), sizes.bucket_size(), sizes.buckets())?;
    let mut group = Buffer::zeroed(quota as usize * slots.width())?;
    buckets.update(|i, bucket| {
        slots.read(i * u64::from(quota), &mut group)?;
        for slot in group.chunks_exact_mut(slots.width()) {
            Bucket::new(bucket).put(is_entry(slot), &mut slot[LABEL..]);
        }
        Ok(())
    })?;
    Ok(buckets)
}
