//! What the operators of one statement share: its parameters, and whether it has failed.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use oubliette_primitives::{Buffer, Byte, Choice, Error, Result};
use oubliette_protocol::{Failure, SqlState, Type, row_width};

use crate::{UNCHECKED, Vector, normalise};

/// What can go wrong with a value.
#[derive(Clone, Copy)]
pub(crate) enum Fault {
    DivisionByZero,
    NumberOutOfRange,
    DateOutOfRange,
    TextTooLong,
    NegativeLength,
    SeveralRows,
}

/// The state and message of each [`Fault`], in order.
const CAUSES: [(SqlState, &str); 6] = [
    (SqlState::DIVISION_BY_ZERO, "division by zero"),
    (SqlState::NUMBER_OUT_OF_RANGE, "a number is out of range for its type"),
    (SqlState::DATETIME_OUT_OF_RANGE, "a date is out of range"),
    (SqlState::STRING_TOO_LONG, "a value is too long for its type"),
    (SqlState::SUBSTRING_ERROR, "a substring has a negative length"),
    (SqlState(*b"21000"), "a subquery that stands for one value gave several rows"),
];

/// The class of all the causes.
const DATA_EXCEPTION: SqlState = SqlState(*b"22000");

/// The secret parameters of a statement, and the secret note of whether a value has failed it.
pub struct Context {
    parameters: Vec<Vector>,
    /// The values that subqueries have given to parameters.
    assigned: Vec<OnceCell<Vector>>,
    failed: Cell<Choice>,
    /// A failure whose cause is public.
    refusal: OnceCell<Failure>,
    /// One bit for each fault that an evaluated function can raise, whether or not it did.
    risks: Cell<u8>,
}

impl Context {
    /// A context with one parameter for each of `types`, whose cells may hold any bytes.
    ///
    /// # Leakage
    /// The types.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless `cells` is one row of those types long.
    pub fn new(types: &[Type], cells: &[Byte]) -> Result<Self> {
        if cells.len() != row_width(types) {
            return Err(Error::Invalid("the parameters do not have the length of their types"));
        }
        let mut bytes = Buffer::copy_of(cells)?;
        normalise(types, &mut bytes);
        let (bytes, mut end) = (Rc::new(bytes), 0);
        let parameters = types.iter().map(|&ty| {
            end += ty.cell_width();
            Vector::spaced(ty, bytes.clone(), end - ty.cell_width(), 0)
        });
        Ok(Self {
            parameters: parameters.collect(),
            assigned: vec![OnceCell::new(); types.len()],
            refusal: OnceCell::new(),
            failed: Cell::default(),
            risks: Cell::new(0),
        })
    }

    pub(crate) fn parameter(&self, at: usize) -> Result<&Vector> {
        let assigned = self.assigned.get(at).and_then(OnceCell::get);
        assigned.or(self.parameters.get(at)).ok_or(UNCHECKED)
    }

    /// Gives a parameter that exists a new value, unless it has had one.
    pub(crate) fn assign(&self, at: usize, value: Vector) {
        self.assigned[at].get_or_init(|| value);
    }

    /// Fails the statement for a reason that follows from public sizes.
    pub(crate) fn refuse(&self, failure: Failure) {
        self.failed.set(Choice::TRUE);
        self.refusal.get_or_init(|| failure);
    }

    pub(crate) fn raise(&self, fault: Fault, when: Choice) {
        self.failed.set(self.failed.get() | when);
        self.risks.set(self.risks.get() | 1 << fault as u8);
    }

    /// Ends the statement, whose results mean nothing unless this succeeds.
    ///
    /// # Leakage
    /// Whether it failed. Which row did, and why, stays secret: so the failure names every cause
    /// that the plan allows.
    ///
    /// # Errors
    /// If a live row divided by zero or gave a value that does not fit, or a join was too large.
    pub fn finish(&self) -> Result<(), Failure> {
        let (failed, failure) = self.verdict();
        if failed.declassify("whether a request failed") { Err(failure) } else { Ok(()) }
    }

    /// Whether [`finish`](Self::finish) would fail, in secret, and with what. The message is empty
    /// if nothing could have.
    ///
    /// # Leakage
    /// None.
    pub fn verdict(&self) -> (Choice, Failure) {
        if let Some(refusal) = self.refusal.get() {
            return (self.failed.get(), refusal.clone());
        }
        let possible = (0..).zip(CAUSES).filter(|(bit, _)| self.risks.get() >> bit & 1 == 1);
        let (states, messages): (Vec<_>, Vec<_>) = possible.map(|(_, cause)| cause).unzip();
        let state = if let [only] = states[..] { only } else { DATA_EXCEPTION };
        (self.failed.get(), Failure::new(state, messages.join(", or ")))
    }
}
