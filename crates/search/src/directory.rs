//! From a document's name to its number, and from that to its card.
//!
//! The cards are the position map of the documents: an ORAM, itself with a recursive position map,
//! that holds the head of each one's list. Numbers count from one, and card zero is always blank,
//! so that padding can read it.

use oubliette_ods::{List, Map};
use oubliette_primitives::{
    Byte, Choice, Oram, Persistent, Result, Rows, Scheme, Secret, SecretBytes, Stored,
};
use oubliette_protocol::documents::{MAX_NAME, NAME_AT, NAME_HASH};
use oubliette_tree_oram::{CircuitOram, PathOram};

use crate::chains::Chains;
use crate::context::{Context, Saved, Schemed, either, under};
use crate::gauge::{Gauge, LEAST_CAPACITY};
use crate::passes::{derive, generate};

const NUMBER: usize = size_of::<u32>();

/// All that is known of a document. The default is blank.
#[derive(Clone, Copy, Default)]
pub(crate) struct Card {
    /// What grants name. It outlasts replacement, and no other document ever has it.
    pub serial: Secret<u64>,
    pub size: Secret<u64>,
    pub body: List,
    name: List,
    name_hash: Secret<u128>,
}

impl Card {
    pub const SIZE: usize = 64;
    const BODY: usize = 16;
    const NAME: usize = 32;

    pub fn load(bytes: &[Byte]) -> Self {
        let (body, name) = (List::load(&bytes[Self::BODY..]), List::load(&bytes[Self::NAME..]));
        Self { serial: bytes.load(0), size: bytes.load(8), body, name, name_hash: bytes.load(48) }
    }

    pub fn store(self, bytes: &mut [Byte]) {
        bytes.store(0, self.serial);
        bytes.store(8, self.size);
        self.body.store(&mut bytes[Self::BODY..]);
        self.name.store(&mut bytes[Self::NAME..]);
        bytes.store(48, self.name_hash);
    }

    pub fn exists(self) -> Choice {
        self.serial.is_nonzero()
    }
}

/// The secret counters of a directory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub documents: Secret<u64>,
    /// The last number that was given out.
    pub number: Secret<u32>,
    serial: Secret<u64>,
}

impl Counts {
    pub const SIZE: usize = 20;

    pub fn load(bytes: &[Byte]) -> Self {
        Self { documents: bytes.load(0), serial: bytes.load(8), number: bytes.load(16) }
    }

    pub fn store(self, bytes: &mut [Byte]) {
        bytes.store(0, self.documents);
        bytes.store(8, self.serial);
        bytes.store(16, self.number);
    }
}

pub(crate) struct Directory<S: Persistent> {
    numbers: Map<S>,
    cards: Schemed<CircuitOram<S>, PathOram<S>>,
    /// Bounds the numbers in use, zero and the stale ones included.
    gauge: Gauge,
    /// A list of one block for each document.
    pub names: Chains<S>,
    /// A bound on the documents removed since the last sweep.
    pub removed: u64,
    pub counts: Counts,
}

impl<S: Persistent> Directory<S> {
    pub fn new(cx: &mut Context<S>) -> Result<Self> {
        let (space, random) = (&cx.space, &mut cx.random);
        Ok(Self {
            numbers: Map::new(space, LEAST_CAPACITY, NAME_HASH, NUMBER, random)?,
            cards: under!(cx.layout, Scheme::new(space, LEAST_CAPACITY, Card::SIZE, random)?),
            gauge: Gauge { bound: 1 },
            names: Chains::new(cx, MAX_NAME)?,
            removed: 0,
            counts: Counts::default(),
        })
    }

    pub fn open(cx: &mut Context<S>, saved: &mut Saved, counts: Counts) -> Result<Self> {
        Ok(Self {
            numbers: saved.open(cx)?,
            cards: under!(cx.layout, saved.open(cx)?),
            gauge: Gauge { bound: saved.number()? },
            removed: saved.number()?,
            names: Chains::open(cx, saved)?,
            counts,
        })
    }

    pub fn save(&mut self, numbers: &mut Vec<u64>) -> Result<()> {
        let cards = either!(&mut self.cards, cards => cards.save())?;
        numbers.extend([self.numbers.save()?.0, cards.0, self.gauge.bound, self.removed]);
        self.names.save(numbers)
    }

    pub fn destroy(self) -> Result<()> {
        self.numbers.destroy()?;
        either!(self.cards, cards => cards.destroy())?;
        self.names.destroy()
    }

    /// A public bound on the numbers in use.
    pub fn bound(&self) -> u64 {
        self.gauge.bound.min(self.numbers.capacity())
    }

    /// Whether a good part of the documents may have been removed since the last sweep.
    pub fn is_due(&self) -> bool {
        self.removed >= self.numbers.capacity() / 4
    }

    /// The number of the document that a row of names names, or zero.
    pub fn resolve(&mut self, name: &[Byte]) -> Result<Secret<u32>> {
        self.numbers.access(&name[..NAME_HASH], |found, number| (found, number.load(0)))
    }

    pub fn card(&mut self, number: Secret<u32>) -> Result<Card> {
        self.with_card(number, &mut |_, _| Ok(()))
    }

    /// Copies out a document's name, lets `walk` start on its body, and gives its card.
    pub fn visit(
        &mut self,
        number: Secret<u32>,
        name: &mut [Byte],
        walk: &mut dyn FnMut(&mut List) -> Result<()>,
    ) -> Result<Card> {
        self.with_card(number, &mut |card, names| {
            let mut cursor = names.start(&mut card.name, Secret::new(1));
            names.step(&mut cursor, &mut |block| name.copy_from_slice(block))?;
            walk(&mut card.body)
        })
    }

    /// Blanks the card of `number`, unless that is zero. Its name is kept for a successor, unless
    /// the document goes `for_good`. Its body is the caller's to free.
    pub fn retire(&mut self, number: Secret<u32>, for_good: Choice) -> Result<()> {
        let mut old = Card::default();
        self.with_card(number, &mut |card, names| {
            old = std::mem::take(card);
            names.clear(for_good, old.name)
        })?;
        self.counts.documents -= old.exists().to_word::<u64>();
        let mut hash = [Byte::new(0); NAME_HASH];
        hash.store(0, old.name_hash);
        self.numbers.access(&hash, |found, _| (found & !old.exists(), ()))
    }

    /// Accounts for so many more numbers, or tells that it takes a [sweep](Self::renumber).
    pub fn reserve(&mut self, more: u64) -> bool {
        let used = self.counts.number.cast::<u64>() + 1;
        self.gauge.take(more, used, self.numbers.capacity()).is_none()
    }

    /// If `when`, gives the next number to the document with this row of names and this `body`. It
    /// succeeds the retired card `old`, unless that is blank. A successor keeps the name as it was
    /// stored, so that nobody can rename a document by replacing it.
    pub fn install(&mut self, when: Choice, name: &[Byte], old: Card, body: List) -> Result<()> {
        let (counts, new) = (&mut self.counts, when & !old.exists());
        counts.documents += when.to_word::<u64>();
        counts.number += when.to_word::<u32>();
        counts.serial += new.to_word::<u64>();
        let (number, serial) = (counts.number, new.select(counts.serial, old.serial));
        let (name_hash, size) = (name.load(0), name.load(NAME_HASH));
        let mut card = Card { serial, size, body, name: old.name, name_hash };
        self.names.push(new, &mut card.name, &name[NAME_AT..])?;

        let mut bytes = [Byte::new(0); Card::SIZE];
        card.store(&mut bytes);
        let place = number.only_if(when).cast();
        either!(&mut self.cards, cards => cards.access(place, |card| card.assign_if(when, &bytes)))?;
        self.numbers.access(&name[..NAME_HASH], |found, held| {
            held.store(0, when.select(number, held.load(0)));
            (found | when, ())
        })
    }

    /// A row for each number that may be in use, with its card.
    pub fn cards(&mut self, space: &S) -> Result<Rows<S>> {
        generate(space, Card::SIZE, self.bound(), |number, row| {
            self.card(Secret::new(number as u32)).map(|card| card.store(row))
        })
    }

    /// Numbers the documents afresh, with room for `more`. Gives a row for each old number, with
    /// the new one, or zero if it was stale. Given the `bodies`, it repacks those and the names too.
    pub fn renumber(
        &mut self,
        cx: &mut Context<S>,
        more: u64,
        bodies: Option<&mut Chains<S>>,
    ) -> Result<Rows<S>> {
        let mut cards = self.cards(&cx.space)?;
        let mut last = Secret::<u32>::new(0);
        let successors = derive(&mut cards, NUMBER, |_, card, successor| {
            let exists = Card::load(card).exists();
            last += exists.to_word::<u32>();
            successor.store(0, last.only_if(exists));
            Ok(())
        })?;
        let mut zeroth = true;
        cards
            .compact(|card| Choice::new(std::mem::take(&mut zeroth)) | Card::load(card).exists())?;

        // Cards are small, and room for as many again keeps sweeps far apart.
        let (gauge, capacity) = self.gauge.measure(last.cast::<u64>() + 1, more);
        let capacity = 2 * capacity;
        cards.resize(cards.len().min(gauge.bound))?;
        if let Some(bodies) = bodies {
            bodies.repack(cx, &mut cards, Card::BODY)?;
            self.names.repack(cx, &mut cards, Card::NAME)?;
        }
        let slots = derive(&mut cards, 1 + NAME_HASH + NUMBER, |number, card, slot| {
            let card = Card::load(card);
            slot[0] = card.exists().to_word();
            slot.store(1, card.name_hash);
            slot.store(1 + NAME_HASH, Secret::new(number as u32));
            Ok(())
        })?;
        cards.resize(capacity)?;
        let numbers = Map::load(slots, capacity, NAME_HASH, &mut cx.random)?;
        let cards = under!(cx.layout, Scheme::load(cards, &mut cx.random)?);
        std::mem::replace(&mut self.numbers, numbers).destroy()?;
        either!(std::mem::replace(&mut self.cards, cards), old => old.destroy())?;
        (self.gauge, self.removed, self.counts.number) = (gauge, 0, last);
        Ok(successors)
    }

    fn with_card(
        &mut self,
        number: Secret<u32>,
        work: &mut dyn FnMut(&mut Card, &mut Chains<S>) -> Result<()>,
    ) -> Result<Card> {
        either!(&mut self.cards, cards => cards.access(number.cast(), |bytes| {
            let mut card = Card::load(bytes);
            let worked = work(&mut card, &mut self.names);
            card.store(bytes);
            worked.map(|()| card)
        }))?
    }
}
