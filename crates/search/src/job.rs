//! A request whose public part has been checked, and how it ends.

use oubliette_primitives::{Buffer, Byte, Choice, Secret, SecretBytes};
use oubliette_protocol::documents::{
    Action, Existing, MAX_PAD, MAX_TERMS, Order, Shape, Verdict, padded_keywords,
};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::gauge::Need;

pub(crate) struct Job {
    shape: Shape,
    action: Byte,
    existing: Byte,
    pub user: Secret<u64>,
    pub blocks: Need,
    pub keywords: Need,
    pub names: Need,
}

impl Job {
    /// `lens` are the numbers of blocks, keywords and names that came.
    pub fn new(shape: Shape, order: &Order, lens: [u64; 3], user: Secret<u64>) -> Result<Self> {
        let fits = match (shape, <(u64, u64, u64)>::from(lens)) {
            (Shape::Padded(pad @ 1..=MAX_PAD), _) => {
                lens == [pad, padded_keywords(pad), pad].map(u64::from)
            }
            (Shape::Plain(Action::Search | Action::Fetch), (0, terms @ 1.., 0)) => {
                terms <= MAX_TERMS as u64
            }
            (Shape::Plain(Action::Get), (0, 0, 1))
            | (Shape::Plain(Action::Remove), (0, 0, 1..))
            | (Shape::Plain(Action::Add), (1.., 1.., 1..)) => true,
            _ => false,
        };
        if !fits {
            return Err(malformed());
        }
        let order = Buffer::classify(&*order.0)?;
        let [blocks, keywords, names] = std::array::from_fn(|i| Need {
            shown: lens[i],
            real: order.load::<u32>(1 + 4 * i).cast::<u64>().min(lens[i]),
        });
        let action =
            if let Shape::Plain(action) = shape { Byte::new(action as u8) } else { order[0] };
        Ok(Self { shape, action, existing: order[13], user, blocks, keywords, names })
    }

    pub fn pad(&self) -> Option<u64> {
        if let Shape::Padded(pad) = self.shape { Some(pad.into()) } else { None }
    }

    /// The numbers of blocks, keywords and names that the host has seen.
    pub fn shown(&self) -> [u64; 3] {
        [self.blocks, self.keywords, self.names].map(|need| need.shown)
    }

    /// Whether it adds, and does this about a name that exists.
    pub fn adds_and(&self, existing: Existing) -> Choice {
        self.does(&[Action::Add]) & self.existing.equals(existing as u8)
    }

    /// Whether it is one of `actions`, for all that the host knows.
    pub fn may(&self, actions: &[Action]) -> bool {
        if let Shape::Plain(action) = self.shape { actions.contains(&action) } else { true }
    }

    /// Whether it is one of `actions`.
    pub fn does(&self, actions: &[Action]) -> Choice {
        actions.iter().fold(Choice::FALSE, |does, action| does | self.action.equals(*action as u8))
    }
}

pub(crate) fn malformed() -> Failure {
    Failure::new(SqlState::PROTOCOL_VIOLATION, "the rows do not fit the request")
}

/// The first fault that a request has met. The work goes on regardless, without effect.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ruling {
    verdict: Byte,
    /// That of the name at fault; or if there is none, how many documents were skipped.
    place: Secret<u32>,
}

impl Ruling {
    /// Notes a fault if there is one, which concerns the name at `place`.
    pub fn refuse_if(&mut self, fault: Choice, verdict: Verdict, place: u64) {
        let first = fault & self.is_done();
        first.assign(&mut self.verdict, Byte::new(verdict as u8));
        first.assign(&mut self.place, Secret::new(place as u32));
    }

    /// Counts a document as skipped, `when` a request that is done leaves it out.
    pub fn skip(&mut self, when: Choice) {
        self.place += when.to_word::<u32>();
    }

    pub fn is_done(self) -> Choice {
        self.verdict.equals(Verdict::Done as u8)
    }

    pub fn to_bytes(self) -> [Byte; 5] {
        let mut bytes = [self.verdict; 5];
        bytes.store(1, self.place);
        bytes
    }
}
