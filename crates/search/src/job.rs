//! A request whose public part has been checked, and how it ends.

use oubliette_primitives::{Buffer, Byte, Choice, Secret, SecretBytes};
use oubliette_protocol::documents::{
    Action, EXISTING_AT, Existing, MAX_PAD, MAX_TERMS, MAX_TOP, Order, Shape, TOP_AT, Verdict,
    padded_rows,
};
use oubliette_protocol::{Failure, Result, SqlState};

/// How many rows of a kind a request brings: all that the host has seen, and those that are real.
#[derive(Clone, Copy)]
pub(crate) struct RowCount {
    pub shown: u64,
    pub real: Secret<u64>,
}

pub(crate) struct Job {
    shape: Shape,
    /// The action, if the host knows it.
    shown: Option<Action>,
    action: Byte,
    existing: Byte,
    /// How many of the best results are wanted, or zero for all.
    pub top: Secret<u64>,
    pub user: Secret<u64>,
    pub blocks: RowCount,
    pub lines: RowCount,
    pub terms: RowCount,
    pub names: RowCount,
}

impl Job {
    /// `lens` are the numbers of blocks, lines, terms and names that came.
    // The shape is lent: in a register, its padding would be compared along with its fields.
    pub fn new(shape: &Shape, order: &Order, lens: [u64; 4], user: Secret<u64>) -> Result<Self> {
        let shown = match (shape, <(u64, u64, u64, u64)>::from(lens)) {
            (&Shape::Padded(pad @ 1..=MAX_PAD), _) if lens == padded_rows(pad).map(u64::from) => {
                None
            }
            (&Shape::Search { fetches, top: ..=MAX_TOP, .. }, (0, 0, terms @ 1.., 0))
                if terms <= MAX_TERMS as u64 =>
            {
                Some(if fetches { Action::Fetch } else { Action::Search })
            }
            (&Shape::Plain(action @ Action::Get), (0, 0, 0, 1))
            | (&Shape::Plain(action @ Action::Remove), (0, 0, 0, 1..))
            | (&Shape::Plain(action @ (Action::Add | Action::Reindex)), (1.., 1.., 0, 1..))
            | (&Shape::Plain(action @ Action::Reindex), (0, 0, 0, 0)) => Some(action),
            _ => return Err(malformed()),
        };
        let order = Buffer::classify(&*order.0)?;
        let [blocks, lines, terms, names] = std::array::from_fn(|i| RowCount {
            shown: lens[i],
            real: order.load::<u32>(1 + 4 * i).cast::<u64>().min(lens[i]),
        });
        let (action, existing) = match shown {
            Some(Action::Reindex) => {
                (Byte::new(Action::Add as u8), Byte::new(Existing::Replace as u8))
            }
            Some(action) => (Byte::new(action as u8), order[EXISTING_AT]),
            None => (order[0], order[EXISTING_AT]),
        };
        let top = match *shape {
            Shape::Search { top, .. } => Secret::new(top),
            _ => order.load(TOP_AT),
        };
        Ok(Self {
            shape: *shape,
            shown,
            action,
            existing,
            top: top.cast(),
            user,
            blocks,
            lines,
            terms,
            names,
        })
    }

    pub fn pad(&self) -> Option<u64> {
        if let Shape::Padded(pad) = self.shape { Some(pad.into()) } else { None }
    }

    /// Whether it is an addition that puts each document in the place of one of a former name.
    pub fn reindexes(&self) -> bool {
        self.shown == Some(Action::Reindex)
    }

    /// Whether it has a phrase, for all that the host knows.
    pub fn may_have_phrase(&self) -> bool {
        matches!(self.shape, Shape::Search { has_phrase: true, .. } | Shape::Padded(_))
    }

    /// The most results that it has, if it may be ranked.
    pub fn most_ranked(&self) -> Option<u64> {
        match self.shape {
            Shape::Search { top: most @ 1.., .. } | Shape::Padded(most) => Some(most.into()),
            _ => None,
        }
    }

    /// The most documents that it adds, for all that the host knows.
    pub fn arrivals(&self) -> u64 {
        if self.may(&[Action::Add]) { self.names.shown } else { 0 }
    }

    /// Whether it adds, and does this about a name that exists.
    pub fn adds_and(&self, existing: Existing) -> Choice {
        self.does(&[Action::Add]) & self.existing.equals(existing as u8)
    }

    /// Whether it is one of `actions`, for all that the host knows.
    pub fn may(&self, actions: &[Action]) -> bool {
        let action = if self.reindexes() { Some(Action::Add) } else { self.shown };
        action.is_none_or(|action| actions.contains(&action))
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
    /// The place of the name at fault; or if there is none, how many documents were skipped.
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
