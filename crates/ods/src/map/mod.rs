mod bucket;
mod bulk;
mod hash;
mod stored;

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, Oram, Random, Result, Scheme, Secret, SecretBytes, Space, require,
};
use oubliette_tree_oram::{CircuitOram, MAX_CAPACITY};

use self::bucket::{Bucket, SLOTS};
use self::hash::Hash;
use crate::{check_whole, refuse_if};

/// The entries of a full map, for each pair of buckets.
const ENTRIES_PER_PAIR: u64 = 8;
const STASH_BUCKETS: usize = 2;
/// The operations between two cuckoo steps.
const STEP_PERIOD: u64 = 16;
const MAX_ENTRY_LEN: usize = 8 << 10;

/// Gives the examples a map of three-byte keys and one-byte values.
macro_rules! example_map {
    () => {
        "# use oubliette_primitives::*;
# let mut rng = Random::from_seed([7; 32]);
# use oubliette_ods::Map;
let mut ages = Map::new(&Heap, 10, 3, 1, &mut rng)?;
ages.upsert(as_secret(b\"ada\"), as_secret(&[36]))?;"
    };
}
use example_map;

/// A hash map from fixed-width keys, all zeros included, to fixed-width values.
///
/// It is a cuckoo table over two Circuit ORAMs. A keyed hash gives each key a bucket of seven slots
/// in each, and every operation accesses those two. A new entry goes to the emptier one, or to a
/// stash of 14 if both are full. Every sixteenth operation also moves one entry from the stash to
/// its buckets, where it may displace another.
///
/// # The size of the stash
/// A full map uses 4 of every 7 slots. In simulations of a full map under churn, which the tests
/// repeat, fewer than one new entry in 2^10 finds both buckets full. Take those as independent
/// arrivals at a queue that serves one in 16 operations. Its tail falls by the factor `z` that
/// solves `(1 + (z - 1) / 2^10)^16 = z`, which is above 2^8, for each further entry. So 14 slots
/// overflow with a chance below 2^-112 an operation, and below 2^-64 even at eight times that rate
/// of arrival. This is a model fed by a measurement, and no proof.
///
/// # Leakage
/// The capacity, the widths of keys and values, the number of operations, and whether one failed.
/// Not the key, whether it exists, the number of entries, or, in the accesses, the kind of
/// operation. To hide the kind from a host that sees branches, make it a [`Choice`] in
/// [`access`](Self::access).
///
/// # Errors
/// [`Error::Invalid`] for a key or value of the wrong length, [`Error::Full`] for a new key in a
/// full map, and [`Error::Overflow`]; the entries are unchanged. After any other error, and after
/// an overflow, reopen the map with [`Stop::Unclean`](oubliette_primitives::Stop::Unclean).
/// Do so too after a panic in [`access`](Self::access), which makes every access and save fail.
pub struct Map<S: Space> {
    space: S,
    sizes: Sizes,
    tables: [CircuitOram<S>; 2],
    hash: Hash,
    stash: Buffer,
    /// The entry on the move.
    carry: Buffer,
    len: Secret<u64>,
    since_step: u64,
    random: Random,
    record: Record,
    /// Set while a caller's closure runs, since a panic would lose the entry on the move.
    interrupted: bool,
}

/// The public sizes of a map.
#[derive(Clone, Copy)]
struct Sizes {
    capacity: u64,
    key_len: usize,
    entry_len: usize,
}

impl Sizes {
    fn new(capacity: u64, key_len: usize, value_len: usize) -> Result<Self> {
        require(capacity <= MAX_CAPACITY, "the capacity must be at most 536,870,912 entries")?;
        let entry_len = key_len.saturating_add(value_len);
        require(key_len > 0, "a key must be at least one byte long")?;
        require(entry_len <= MAX_ENTRY_LEN, "a key and its value must fit in 8,192 bytes")?;
        Ok(Self { capacity, key_len, entry_len })
    }

    fn buckets(self) -> u64 {
        self.capacity.div_ceil(ENTRIES_PER_PAIR).max(1)
    }

    fn bucket_size(self) -> usize {
        Bucket::size(self.entry_len)
    }
}

impl<S: Space> Map<S> {
    /// An empty map with room for `capacity` entries. `rng` seeds its hash and its generator.
    ///
    /// ```
    #[doc = example_map!()]
    /// assert_eq!((ages.capacity(), ages.len().declassify("an example")), (10, 1));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The capacity and the two lengths.
    ///
    /// # Errors
    /// [`Error::Invalid`] past [`MAX_CAPACITY`], for an empty key, or if a key
    /// and a value together pass 8 KiB.
    pub fn new(
        space: &S,
        capacity: u64,
        key_len: usize,
        value_len: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        let sizes = Sizes::new(capacity, key_len, value_len)?;
        let mut random = Random::new(rng);
        let hash = Hash::fresh(sizes.buckets(), &mut random)?;
        let table = |()| CircuitOram::new(space, hash.buckets, sizes.bucket_size(), &mut random);
        Self::assemble(space, sizes, both_tables([(); 2], table)?, hash, random)
    }

    fn assemble(
        space: &S,
        sizes: Sizes,
        tables: [CircuitOram<S>; 2],
        hash: Hash,
        random: Random,
    ) -> Result<Self> {
        Ok(Self {
            space: space.clone(),
            sizes,
            tables,
            hash,
            stash: Buffer::zeroed(STASH_BUCKETS * sizes.bucket_size())?,
            carry: Buffer::zeroed(sizes.entry_len)?,
            len: Secret::new(0),
            since_step: 0,
            random,
            record: Record::default(),
            interrupted: false,
        })
    }

    /// The most entries that fit.
    ///
    /// # Leakage
    /// None.
    pub fn capacity(&self) -> u64 {
        self.sizes.capacity
    }

    /// The bytes in each key.
    ///
    /// # Leakage
    /// None.
    pub fn key_len(&self) -> usize {
        self.sizes.key_len
    }

    /// The bytes in each value.
    ///
    /// # Leakage
    /// None.
    pub fn value_len(&self) -> usize {
        self.sizes.entry_len - self.sizes.key_len
    }

    /// The number of entries.
    ///
    /// # Leakage
    /// None.
    pub fn len(&self) -> Secret<u64> {
        self.len
    }

    /// Whether there are no entries.
    ///
    /// # Leakage
    /// None.
    pub fn is_empty(&self) -> Choice {
        self.len.is_zero()
    }

    /// Copies out the value of `key`, or zeros, and tells whether the key exists.
    ///
    /// ```
    #[doc = example_map!()]
    /// let mut age = Buffer::zeroed(1)?;
    /// assert!(!ages.get(as_secret(b"eve"), &mut age)?.declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As [`access`](Self::access).
    pub fn get(&mut self, key: &[Byte], value: &mut [Byte]) -> Result<Choice> {
        self.check_value(value)?;
        self.access(key, |found, held| {
            value.copy_from_slice(held);
            (found, found)
        })
    }

    /// Sets the value of `key`, and tells whether the key existed.
    ///
    /// ```
    #[doc = example_map!()]
    /// assert!(ages.upsert(as_secret(b"ada"), as_secret(&[37]))?.declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As [`access`](Self::access).
    pub fn upsert(&mut self, key: &[Byte], value: &[Byte]) -> Result<Choice> {
        self.check_value(value)?;
        self.access(key, |found, held| {
            held.copy_from_slice(value);
            (Choice::TRUE, found)
        })
    }

    /// Removes `key`, and tells whether it existed.
    ///
    /// ```
    #[doc = example_map!()]
    /// assert!(ages.delete(as_secret(b"ada"))?.declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As [`access`](Self::access).
    pub fn delete(&mut self, key: &[Byte]) -> Result<Choice> {
        self.access(key, |found, _| (Choice::FALSE, found))
    }

    /// Calls `work` once, with whether `key` exists and with its value, or zeros. `work` may change
    /// the value, and says whether the key is to exist afterwards.
    ///
    /// ```
    #[doc = example_map!()]
    /// // A birthday, if the name is known.
    /// ages.access(as_secret(b"ada"), |found, age| {
    ///     age[0] += 1;
    ///     (found, ())
    /// })?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whether it failed, and whatever `work` leaks.
    pub fn access<R>(
        &mut self,
        key: &[Byte],
        work: impl FnOnce(Choice, &mut [Byte]) -> (Choice, R),
    ) -> Result<R> {
        check_whole(self.interrupted)?;
        require(key.len() == self.key_len(), "the key is not as long as the map's keys")?;
        if self.since_step >= STEP_PERIOD {
            self.cuckoo_step()?;
            self.since_step = 0;
        }
        self.since_step += 1;

        self.interrupted = true;
        let Self { sizes, tables, hash, stash, carry, len, .. } = self;
        let outcome = with_buckets(tables, hash.homes(key), |pair| {
            let found = take(pair, stash, carry, key);
            let (keep, result) = work(found, &mut carry[key.len()..]);
            carry[..key.len()].copy_from_slice(key);

            // An entry that was found has just left a slot free, so only a new one can be refused.
            *len -= found.to_word::<u64>();
            let full = keep & len.at_least(sizes.capacity);
            let homeless = settle(keep & !full, pair, carry);
            let lost = put_in_stash(homeless, stash, carry);
            *len += (keep & !full & !lost).to_word::<u64>();
            (full, lost, result)
        });
        self.interrupted = false;
        let (full, lost, result) = outcome?;
        refuse_if(full, Error::Full)?;
        refuse_if(lost, Error::Overflow)?;
        Ok(result)
    }

    /// Moves an entry from the stash to its buckets. If both are full, another takes its place.
    fn cuckoo_step(&mut self) -> Result<()> {
        let Self { sizes, tables, hash, stash, carry, random, .. } = self;
        carry.clear();
        let mut real = Choice::FALSE;
        for mut bucket in stash_buckets(stash) {
            real |= bucket.take(carry, |_| !real);
        }
        let victim = random.below(2 * SLOTS as u64);
        with_buckets(tables, hash.homes(&carry[..sizes.key_len]), |pair| {
            let homeless = settle(real, pair, carry);
            pair[0].displace(homeless, victim, carry);
            pair[1].displace(homeless, victim - SLOTS as u64, carry);
            put_in_stash(homeless, stash, carry);
        })
    }

    fn check_value(&self, value: &[Byte]) -> Result<()> {
        require(value.len() == self.value_len(), "the value is not as long as the map's values")
    }
}

/// Makes both tables, or neither.
fn both_tables<S: Space, T>(
    [left, right]: [T; 2],
    mut make: impl FnMut(T) -> Result<CircuitOram<S>>,
) -> Result<[CircuitOram<S>; 2]> {
    let left = make(left)?;
    match make(right) {
        Ok(right) => Ok([left, right]),
        Err(error) => left.free().and(Err(error)),
    }
}

fn with_buckets<O: Oram, R>(
    [left, right]: &mut [O; 2],
    homes: [Secret<u64>; 2],
    work: impl FnOnce(&mut [Bucket; 2]) -> R,
) -> Result<R> {
    left.access(homes[0], |left| {
        right.access(homes[1], |right| work(&mut [Bucket::new(left), Bucket::new(right)]))
    })?
}

fn stash_buckets(stash: &mut [Byte]) -> impl Iterator<Item = Bucket<'_>> {
    stash.chunks_exact_mut(stash.len() / STASH_BUCKETS).map(Bucket::new)
}

/// Moves the entry of `key` into `carry`, or zeros, and tells whether there was one.
fn take(pair: &mut [Bucket; 2], stash: &mut [Byte], carry: &mut [Byte], key: &[Byte]) -> Choice {
    carry.clear();
    let mut found = Choice::FALSE;
    let mut search = |bucket: &mut Bucket| {
        found |= bucket.take(carry, |entry| entry[..key.len()].equals(key));
    };
    pair.iter_mut().for_each(&mut search);
    stash_buckets(stash).for_each(|mut bucket| search(&mut bucket));
    found
}

/// Moves `carry` to the emptier bucket if `when`, and tells whether it is left over.
fn settle(when: Choice, [left, right]: &mut [Bucket; 2], carry: &mut [Byte]) -> Choice {
    let leftward = left.fill().at_most(right.fill());
    when & !left.put(when & leftward, carry) & !right.put(when & !leftward, carry)
}

/// Moves `carry` to the stash if `when`, and tells whether it is left over.
fn put_in_stash(when: Choice, stash: &mut [Byte], carry: &mut [Byte]) -> Choice {
    stash_buckets(stash)
        .fold(when, |left_over, mut bucket| left_over & !bucket.put(left_over, carry))
}

#[cfg(test)]
mod tests;
