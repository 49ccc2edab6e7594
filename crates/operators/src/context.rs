//! What the operators of one statement share: its parameters, and whether it has failed.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use oubliette_primitives::{Buffer, Byte, Choice, Error, Result};
use oubliette_protocol::{Failure, Settings, SqlState, Type, require_none, row_width};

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
    InvalidText,
}

/// The state and message of each [`Fault`], in order.
const CAUSES: [(SqlState, &str); 7] = [
    (SqlState::DIVISION_BY_ZERO, "division by zero"),
    (SqlState::NUMBER_OUT_OF_RANGE, "a number is out of range for its type"),
    (SqlState::DATETIME_OUT_OF_RANGE, "a date is out of range"),
    (SqlState::STRING_TOO_LONG, "a value is too long for its type"),
    (SqlState::SUBSTRING_ERROR, "a substring has a negative length"),
    (SqlState::CARDINALITY_VIOLATION, "a subquery that stands for one value gave several rows"),
    (SqlState::INVALID_TEXT, "a text is not a valid value of the type that it is cast to"),
];

/// The secret parameters of a statement, and the secret note of whether a value has failed it.
pub struct Context {
    parameters: Vec<Vector>,
    /// The values that subqueries have given to parameters.
    assigned: Vec<OnceCell<Vector>>,
    settings: Settings,
    /// Whether a value has met a [`Fault`].
    failed: Cell<Choice>,
    /// The ways in which a count of rows could have failed the statement, and whether each did.
    checks: RefCell<Vec<(Choice, Failure)>>,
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
            settings: Settings::default(),
            checks: RefCell::default(),
            refusal: OnceCell::new(),
            failed: Cell::default(),
            risks: Cell::new(0),
        })
    }

    /// The same, for a statement that has these settings.
    #[must_use]
    pub fn with_settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// The statement's settings.
    pub fn settings(&self) -> Settings {
        self.settings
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
        self.refusal.get_or_init(|| failure);
    }

    /// Fails the statement, in secret, if `failed` is true.
    pub(crate) fn fail_if(&self, failed: Choice, failure: Failure) {
        let mut checks = self.checks.borrow_mut();
        match checks.iter_mut().find(|(_, known)| *known == failure) {
            Some((earlier, _)) => *earlier |= failed,
            None => checks.push((failed, failure)),
        }
    }

    /// Fails the statement if `outgrown` is true: `what` has more rows than its `padding`.
    ///
    /// # Leakage
    /// None.
    pub fn check_padding(&self, outgrown: Choice, what: &str, padding: u64) {
        // The way out is part of the message, since help does not travel with a secret cause.
        let message = format!("{what} has more rows than its padding of {padding}: raise pad");
        self.fail_if(outgrown, Failure::new(SqlState::LIMIT_EXCEEDED, message));
    }

    pub(crate) fn raise(&self, fault: Fault, when: Choice) {
        self.failed.set(self.failed.get() | when);
        self.risks.set(self.risks.get() | 1 << fault as u8);
    }

    /// Ends the statement, whose results mean nothing unless this succeeds.
    ///
    /// # Leakage
    /// Whether it failed. Which row did, and why, stays secret: so the failure lists every one of
    /// the [`causes`](Self::causes), and leaves it to the client to pick the first that held.
    ///
    /// # Errors
    /// If a live row divided by zero or gave a value that does not fit, a join was too large, a
    /// result outgrew its padding, or a continuous select met rows that lie apart.
    pub fn finish(&self) -> Result<(), Failure> {
        let causes = self.causes();
        let summary = any_of(&causes).1;
        require_none(causes, summary)
    }

    /// Each way in which the statement could have failed, and in secret whether it did. The faults
    /// of values count as one, and come last: a result that was cut short may have caused them.
    ///
    /// # Leakage
    /// None.
    pub fn causes(&self) -> Vec<(Choice, Failure)> {
        if let Some(refusal) = self.refusal.get() {
            return vec![(Choice::TRUE, refusal.clone())];
        }
        let risks = (0..).zip(CAUSES).filter(|(bit, _)| self.risks.get() >> bit & 1 == 1);
        let faults =
            risks.map(|(_, (state, message))| (self.failed.get(), Failure::new(state, message)));
        let (faults, mut causes) = (Vec::from_iter(faults), self.checks.borrow().clone());
        causes.extend((!faults.is_empty()).then(|| any_of(&faults)));
        causes
    }
}

/// Whether any of `causes` held, and a failure that names them all.
fn any_of(causes: &[(Choice, Failure)]) -> (Choice, Failure) {
    if let [only] = causes {
        return only.clone();
    }
    let failed = causes.iter().fold(Choice::FALSE, |any, (held, _)| any | *held);
    let messages = Vec::from_iter(causes.iter().map(|(_, cause)| &*cause.message));
    (failed, Failure::new(SqlState::DATA_EXCEPTION, messages.join(", or ")))
}
