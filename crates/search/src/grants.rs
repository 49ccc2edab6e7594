//! Who may read or change which document. Neither a user's number nor a document's serial is ever
//! given out twice, so a grant that outlives either applies to nothing, and waits for a sweep.

use oubliette_ods::Map;
use oubliette_primitives::{Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes, Stored};

use crate::context::{Context, Saved};
use crate::directory::{Card, Directory};
use crate::gauge::{Gauge, LEAST_CAPACITY};
use crate::passes::{Reader, derive, generate, join};

const READ: u8 = 1;
const WRITE: u8 = 2;

/// A key is a user's number and a document's serial.
const FIELD: usize = size_of::<u64>();
const KEY: usize = 2 * FIELD;

#[derive(Clone, Copy)]
pub(crate) struct Rights {
    pub read: Choice,
    pub write: Choice,
}

pub(crate) struct Grants<S: Persistent> {
    permissions: Map<S>,
    gauge: Gauge,
}

impl<S: Persistent> Grants<S> {
    pub fn new(cx: &mut Context<S>) -> Result<Self> {
        let permissions = Map::new(&cx.space, LEAST_CAPACITY, KEY, 1, &mut cx.random)?;
        Ok(Self { permissions, gauge: Gauge::default() })
    }

    pub fn open(cx: &mut Context<S>, saved: &mut Saved) -> Result<Self> {
        Ok(Self { permissions: saved.open(cx)?, gauge: Gauge { bound: saved.number()? } })
    }

    pub fn save(&mut self, numbers: &mut Vec<u64>) -> Result<()> {
        numbers.extend([self.permissions.save()?.0, self.gauge.bound]);
        Ok(())
    }

    pub fn destroy(self) -> Result<()> {
        self.permissions.destroy()
    }

    /// The owner is looked up like anyone else, since who asks is a secret.
    pub fn rights(&mut self, user: Secret<u64>, card: Card) -> Result<Rights> {
        let granted = self.permissions.access(&key(user, card), |found, held| (found, held[0]))?;
        let level = user.is_zero().select(Byte::new(WRITE), granted).only_if(card.exists());
        Ok(Rights { read: level.at_least(READ), write: level.at_least(WRITE) })
    }

    pub fn set(&mut self, when: Choice, user: Secret<u64>, card: Card, level: Byte) -> Result<()> {
        self.permissions.access(&key(user, card), |_, held| {
            when.assign(&mut held[0], level);
            (held[0].is_nonzero(), ())
        })
    }

    /// Whether `user` is the owner or has a grant, be it one that waits for a sweep.
    pub fn knows(&mut self, user: Secret<u64>) -> Result<Choice> {
        Ok(user.is_zero() | self.permissions.any(|entry| entry.load::<u64>(0).equals(user))?)
    }

    /// Accounts for so many more, or tells that it takes a [sweep](Self::sweep).
    pub fn reserve(&mut self, more: u64) -> bool {
        self.gauge.take(more, self.permissions.len(), self.permissions.capacity()).is_none()
    }

    /// Keeps only the grants to `users` on documents that exist, with room for `more`.
    pub fn sweep(
        &mut self,
        cx: &mut Context<S>,
        more: u64,
        directory: &mut Directory<S>,
        users: &[Secret<u64>],
    ) -> Result<()> {
        let mut users = generate(&cx.space, FIELD, users.len() as u64, |i, row| {
            row.store(0, users[i as usize]);
            Ok(())
        })?;
        let mut serials = derive(&mut directory.cards(&cx.space)?, FIELD, |_, card, row| {
            row.store(0, Card::load(card).serial);
            Ok(())
        })?;
        let slots = keep_listed(self.permissions.slots()?, 1, &mut users)?;
        let mut slots = keep_listed(slots, 1 + FIELD, &mut serials)?;
        let kept = slots.compact(|slot| slot[0].is_nonzero())?;
        // Twice the least, or grants that hover at its limit would be swept again and again.
        let capacity;
        (self.gauge, capacity) = self.gauge.measure(kept, more);
        slots.resize(slots.len().min(self.gauge.bound))?;
        let swept = Map::load(slots, 2 * capacity, KEY, &mut cx.random)?;
        std::mem::replace(&mut self.permissions, swept).destroy()
    }
}

fn key(user: Secret<u64>, card: Card) -> [Byte; KEY] {
    let mut key = [Byte::new(0); KEY];
    key.store(0, user);
    key.store(FIELD, card.serial);
    key
}

/// The `slots` of a map among empty ones, emptied too unless their field at `at` is `listed`.
fn keep_listed<S: Persistent>(
    mut slots: Rows<S>,
    at: usize,
    listed: &mut Rows<S>,
) -> Result<Rows<S>> {
    let (space, width, facts) = (slots.space().clone(), slots.width(), listed.len());
    let len = facts + slots.len();
    let (mut listed, mut slots) = (Reader::new(listed)?, Reader::new(&mut slots)?);
    let mut rows = generate(&space, FIELD + width, len, |i, row| {
        let key = if i < facts {
            listed.next()?.load::<u64>(0) << 1
        } else {
            row[FIELD..].copy_from_slice(slots.next()?);
            row.load::<u64>(FIELD + at) << 1 | 1
        };
        row.store(0, key.swap_bytes());
        Ok(())
    })?;
    join(&mut rows, FIELD, |found, _, row| row[FIELD] = row[FIELD].only_if(found))?;
    derive(&mut rows, width, |_, row, slot| {
        slot.copy_from_slice(&row[FIELD..]);
        Ok(())
    })
}
