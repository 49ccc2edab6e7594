//! Looking up and inserting 8-byte keys with 8-byte values.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use oubliette_btree::BTree;
use oubliette_ods::Map;
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Byte, Choice, Heap, Rows, Secret, SecretBytes, as_secret};

use crate::{GENERATED, Result, Workload, check, generator, scramble, timed};

/// A map under test. Entry `i` has the key `scramble(i)` and the value `i`.
pub trait Dictionary: Sized + 'static {
    /// One with room for `capacity` entries, that holds the first `len`.
    fn build(len: u64, capacity: u64) -> Result<Self>;

    /// The value of `key`.
    fn get(&mut self, key: u64) -> Result<Option<u64>>;

    /// Adds a key that is not there.
    fn insert(&mut self, key: u64, value: u64) -> Result<()>;
}

impl Dictionary for Map<Heap> {
    fn build(len: u64, capacity: u64) -> Result<Self> {
        Ok(Map::build(entries(len)?, capacity, 8, &mut generator(1))?)
    }

    fn get(&mut self, key: u64) -> Result<Option<u64>> {
        look_up(key, |key, value| Map::get(self, key, value))
    }

    fn insert(&mut self, key: u64, value: u64) -> Result<()> {
        self.upsert(as_secret(&key.to_le_bytes()), as_secret(&value.to_le_bytes()))?;
        Ok(())
    }
}

impl Dictionary for BTree<Heap> {
    fn build(len: u64, _: u64) -> Result<Self> {
        Ok(BTree::build(entries(len)?, 8, &mut generator(1))?)
    }

    fn get(&mut self, key: u64) -> Result<Option<u64>> {
        look_up(key, |key, value| BTree::get(self, key, value))
    }

    fn insert(&mut self, key: u64, value: u64) -> Result<()> {
        Ok(BTree::insert(self, as_secret(&key.to_le_bytes()), as_secret(&value.to_le_bytes()))?)
    }
}

fn entries(len: u64) -> Result<Rows<Heap>> {
    let mut rows = Rows::scratch(&Heap, 16, len)?;
    rows.update(|number, row| {
        row.store(0, Secret::new(scramble(number)));
        row.store(8, Secret::new(number));
        Ok(())
    })?;
    Ok(rows)
}

fn look_up(
    key: u64,
    get: impl FnOnce(&[Byte], &mut [Byte]) -> oubliette_primitives::Result<Choice>,
) -> Result<Option<u64>> {
    let mut value = [Byte::new(0); 8];
    let found = get(as_secret(&key.to_le_bytes()), &mut value)?.declassify(GENERATED);
    Ok(found.then(|| value.load::<u64>(0).declassify(GENERATED)))
}

/// A dictionary that starts fifteen sixteenths full, and starts again whenever it fills up.
struct Filling<D> {
    dictionary: Option<D>,
    len: u64,
    capacity: u64,
}

impl<D: Dictionary> Filling<D> {
    fn with_room(&mut self) -> Result<(&mut D, &mut u64)> {
        let dictionary = match self.dictionary.take().filter(|_| self.len < self.capacity) {
            Some(dictionary) => dictionary,
            None => {
                self.len = self.capacity - self.capacity / 16;
                D::build(self.len, self.capacity)?
            }
        };
        Ok((self.dictionary.insert(dictionary), &mut self.len))
    }
}

/// One look-up of a random key that is present, and one insertion of a new key. They share a
/// dictionary, since some take long to fill.
pub fn get_and_insert<D: Dictionary>(capacity: u64) -> [Workload; 2] {
    let for_get = Rc::new(RefCell::new(Filling::<D> { dictionary: None, len: 0, capacity }));
    let for_insert = for_get.clone();
    let mut random = generator(2);
    let get = Workload::new(move |count| {
        let mut filling = for_get.borrow_mut();
        let (dictionary, &mut len) = filling.with_room()?;
        Ok(timed(|| get_each(dictionary, (0..count).map(|_| random.next_u64() % len)))?.1)
    });
    let insert = Workload::new(move |mut count| {
        let (mut filling, mut total) = (for_insert.borrow_mut(), Duration::ZERO);
        loop {
            let (dictionary, len) = filling.with_room()?;
            let new = *len..capacity.min(*len + count);
            total += timed(|| new.clone().try_for_each(|i| dictionary.insert(scramble(i), i)))?.1;
            get_each(dictionary, new.clone())?;
            check(dictionary.get(scramble(capacity))?.is_none(), "a look-up of an absent key")?;
            (*len, count) = (new.end, count - (new.end - new.start));
            if count == 0 {
                return Ok(total);
            }
        }
    });
    [get, insert]
}

fn get_each(map: &mut impl Dictionary, mut numbers: impl Iterator<Item = u64>) -> Result<()> {
    numbers.try_for_each(|number| check(map.get(scramble(number))? == Some(number), "a look-up"))
}
