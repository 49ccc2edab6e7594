//! From a document's name to its number, and from that to its card.
//!
//! The cards are the position map of the documents: an ORAM, itself with a recursive position map,
//! that holds the head of each one's list. Numbers count from one, and card zero is always blank,
//! so that padding can read it.

use oubliette_ods::{List, Map};
use oubliette_primitives::{
    Byte, Choice, Oram, Persistent, Result, Scheme, Secret, SecretBytes, Stored, as_secret_mut,
};
use oubliette_protocol::documents::{MAX_NAME, NAME_HASH};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::chains::Chains;
use crate::context::{Blocks, Context, Saved, either, under};
use crate::passes::{derive, generate};
use crate::rounding::{LEAST_CAPACITY, capacity_for};

const NUMBER: usize = size_of::<u32>();

/// The hash by which a name, which is padded, is looked up.
pub(crate) fn hash_of(name: &[Byte]) -> Secret<u128> {
    let mut plain = Zeroizing::new([0; MAX_NAME]);
    as_secret_mut(&mut *plain).copy_from_slice(name);
    as_secret_mut(&mut Sha256::digest(&plain[..])).load(0)
}

/// Where a document and its name lie. The default is blank.
#[derive(Clone, Copy, Default)]
pub(crate) struct Card {
    /// Not zero. Format 1 kept a number here, by which its grants named the document.
    pub serial: Secret<u64>,
    pub size: Secret<u64>,
    pub body: List,
    name: List,
    pub name_hash: Secret<u128>,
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

pub(crate) struct Directory<S: Persistent> {
    numbers: Map<S>,
    cards: Blocks<S>,
    /// A list of one block for each document.
    pub names: Chains<S>,
    pub documents: Secret<u64>,
}

impl<S: Persistent> Directory<S> {
    pub fn new(cx: &mut Context<S>) -> Result<Self> {
        let (space, random) = (&cx.space, &mut cx.random);
        Ok(Self {
            numbers: Map::new(space, LEAST_CAPACITY, NAME_HASH, NUMBER, random)?,
            cards: under!(cx.layout, Scheme::new(space, LEAST_CAPACITY, Card::SIZE, random)?),
            names: Chains::new(cx, MAX_NAME)?,
            documents: Secret::new(0),
        })
    }

    pub fn open(cx: &mut Context<S>, saved: &mut Saved, documents: Secret<u64>) -> Result<Self> {
        Ok(Self {
            numbers: saved.open(cx)?,
            cards: under!(cx.layout, saved.open(cx)?),
            names: Chains::open(cx, saved)?,
            documents,
        })
    }

    pub fn save(&mut self, numbers: &mut Vec<u64>) -> Result<()> {
        let cards = either!(&mut self.cards, cards => cards.save())?;
        numbers.extend([self.numbers.save()?.0, cards.0]);
        self.names.save(numbers)
    }

    pub fn destroy(self) -> Result<()> {
        self.numbers.destroy()?;
        either!(self.cards, cards => cards.destroy())?;
        self.names.destroy()
    }

    /// The greatest number that there is a card for.
    pub fn last_number(&self) -> u64 {
        self.numbers.capacity() - 1
    }

    /// The number of the document whose name has this hash, or zero.
    pub fn resolve(&mut self, hash: Secret<u128>) -> Result<Secret<u32>> {
        self.numbers.access(&key(hash), |found, number| (found, number.load(0)))
    }

    /// Copies out a document's name, and lets `work` change its card.
    pub fn visit(
        &mut self,
        number: Secret<u32>,
        name: &mut [Byte],
        work: &mut dyn FnMut(&mut Card, &[Byte]) -> Result<()>,
    ) -> Result<Card> {
        self.with_card(number, &mut |card, names| {
            let mut cursor = names.start(&mut card.name, Secret::new(1));
            names.step(&mut cursor, &mut |block| name.copy_from_slice(block))?;
            work(card, name)
        })
    }

    /// Blanks the card of `number`, unless that is zero, and gives the body for the caller to free.
    pub fn retire(&mut self, number: Secret<u32>) -> Result<List> {
        let mut old = Card::default();
        self.with_card(number, &mut |card, names| {
            old = std::mem::take(card);
            names.clear(Choice::TRUE, old.name)
        })?;
        self.documents -= old.exists().to_word::<u64>();
        self.numbers.access(&key(old.name_hash), |found, _| (found & !old.exists(), old.body))
    }

    /// If `when`, gives the unused `number` to the document of this name, size and body.
    pub fn install(
        &mut self,
        when: Choice,
        number: u32,
        (name, size): (&[Byte], Secret<u64>),
        body: List,
    ) -> Result<()> {
        let (serial, name_hash) = (Secret::new(1), hash_of(name));
        let mut card = Card { serial, size, body, name: List::default(), name_hash };
        self.names.push(when, &mut card.name, name)?;
        self.documents += when.to_word::<u64>();

        let (mut bytes, number) = ([Byte::new(0); Card::SIZE], Secret::new(number));
        card.store(&mut bytes);
        either!(&mut self.cards, cards => cards.access(number.cast(), |card| card.assign_if(when, &bytes)))?;
        self.numbers.access(&key(name_hash), |found, held| {
            held.store(0, when.select(number, held.load(0)));
            (found | when, ())
        })
    }

    /// Numbers the documents afresh, in the same order. They had numbers up to `last`, are at most
    /// `bound`, and get room for `more`. Given the `bodies`, it repacks those and the names too.
    pub fn renumber(
        &mut self,
        cx: &mut Context<S>,
        [last, bound, more]: [u64; 3],
        bodies: Option<&mut Chains<S>>,
    ) -> Result<()> {
        let mut cards = generate(&cx.space, Card::SIZE, 1 + last, |number, row| {
            let card = self.with_card(Secret::new(number as u32), &mut |_, _| Ok(()))?;
            card.store(row);
            Ok(())
        })?;
        let mut zeroth = true;
        cards
            .compact(|card| Choice::new(std::mem::take(&mut zeroth)) | Card::load(card).exists())?;
        cards.resize(1 + bound)?;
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
        // Cards are small, and room for half as many again keeps sweeps far apart.
        let capacity = capacity_for(1 + bound + bound / 2 + more);
        cards.resize(capacity)?;
        let numbers = Map::load(slots, capacity, NAME_HASH, &mut cx.random)?;
        let cards = under!(cx.layout, Scheme::load(cards, &mut cx.random)?);
        std::mem::replace(&mut self.numbers, numbers).destroy()?;
        either!(std::mem::replace(&mut self.cards, cards), old => old.destroy())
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

fn key(hash: Secret<u128>) -> [Byte; NAME_HASH] {
    let mut key = [Byte::new(0); NAME_HASH];
    key.store(0, hash);
    key
}
