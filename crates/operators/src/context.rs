//! What the operators of one statement share: its parameters, and whether it has failed.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use oubliette_primitives::{Buffer, Byte, Choice, Error, Result, Rows, Space};
use oubliette_protocol::limits::{HELD_PER_STORED, MAX_HELD_BYTES};
use oubliette_protocol::{Failure, Halt, SqlState, Type, require_none, row_width};

use crate::expr::BigDecimal;
use crate::scalar::Scalar;
use crate::{LEAST_CLASS, UNCHECKED, Vector, normalise};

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
    OutsideDomain,
}

/// The state and message of each [`Fault`], in order.
const CAUSES: [(SqlState, &str); 8] = [
    (SqlState::DIVISION_BY_ZERO, "division by zero"),
    (SqlState::NUMBER_OUT_OF_RANGE, "a number is out of range for its type"),
    (SqlState::DATETIME_OUT_OF_RANGE, "a date is out of range"),
    (SqlState::STRING_TOO_LONG, "a value is too long for its type"),
    (SqlState::SUBSTRING_ERROR, "a substring has a negative length"),
    (SqlState::CARDINALITY_VIOLATION, "a subquery that stands for one value gave several rows"),
    (SqlState::INVALID_TEXT, "a text is not a valid value of the type that it is cast to"),
    (SqlState::INVALID_PARAMETER, "a function is not defined for its argument"),
];

/// The secret parameters of a statement, and the secret note of whether a value has failed it.
pub struct Context {
    parameters: Vec<Vector>,
    /// The values that subqueries have given to parameters.
    assigned: Vec<OnceLock<Vector>>,
    /// Why the work was stopped, if that follows from public sizes.
    refusal: OnceLock<Failure>,
    notes: Mutex<Notes>,
}

/// What the threads of a statement add to as it runs.
#[derive(Default)]
struct Notes {
    /// Whether a value has met a [`Fault`].
    failed: Choice,
    /// One bit for each fault that an evaluated function can raise, whether or not it did.
    risks: u64,
    /// The ways in which a count of rows could have failed the statement, and whether each did.
    checks: Vec<(Choice, Failure)>,
    /// Whether a number in the result is too long for a client, if one could be.
    overlong: Option<Choice>,
    /// The most bytes that a step may hold.
    allowance: u64,
    /// Counts up to this are one class, if it is over [`LEAST_CLASS`].
    least_class: u64,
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
        let (bytes, mut end) = (Arc::new(bytes), 0);
        let parameters = types.iter().map(|&ty| {
            end += ty.cell_width();
            Vector::spaced(ty, bytes.clone(), end - ty.cell_width(), 0)
        });
        Ok(Self {
            parameters: parameters.collect(),
            assigned: vec![OnceLock::new(); types.len()],
            refusal: OnceLock::new(),
            notes: Mutex::new(Notes { allowance: MAX_HELD_BYTES, ..Notes::default() }),
        })
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn parameter(&self, at: usize) -> Result<&Vector> {
        let assigned = self.assigned.get(at).and_then(OnceLock::get);
        assigned.or(self.parameters.get(at)).ok_or(UNCHECKED)
    }

    /// Gives a parameter that exists a new value, unless it has had one.
    pub(crate) fn assign(&self, at: usize, value: Vector) {
        self.assigned[at].get_or_init(|| value);
    }

    /// Makes room for work on a table of so many `bytes`.
    pub fn allow_for(&self, bytes: u64) {
        let whole_gibs = bytes.saturating_mul(HELD_PER_STORED).checked_next_multiple_of(1 << 30);
        let allowance = &mut self.notes().allowance;
        *allowance = whole_gibs.unwrap_or(u64::MAX).max(*allowance);
    }

    /// Makes all counts up to `rows` one size class, for the rest of the statement.
    pub fn hide_counts_up_to(&self, rows: u64) {
        let least = &mut self.notes().least_class;
        *least = rows.next_power_of_two().max(*least);
    }

    /// The greatest count in the first size class.
    pub(crate) fn least_class(&self) -> u64 {
        self.notes().least_class.max(LEAST_CLASS)
    }

    /// The most rows of `width` bytes that a step may hold.
    pub(crate) fn most_admitted(&self, width: usize) -> u64 {
        self.notes().allowance / width.max(1) as u64
    }

    /// Lets `what` hold so many `rows` of `width` bytes. Both numbers are public.
    ///
    /// # Errors
    /// If they are over the limit. [`halt`](Self::halt) then gives the reason.
    pub fn admit(&self, what: &str, rows: u64, width: usize) -> Result<()> {
        if rows.saturating_mul(width as u64) <= self.notes().allowance {
            return Ok(());
        }
        let gibs = self.notes().allowance >> 30;
        let message =
            format!("{what} of {rows} rows of {width} bytes is over the limit of {gibs} GiB");
        Err(self.refuse(message, "filter first, or use fewer or narrower columns"))
    }

    /// An error that stops the work, which is over a limit.
    pub(crate) fn refuse(&self, message: String, help: &str) -> Error {
        self.refusal
            .get_or_init(|| Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help(help));
        Error::Invalid("the statement is over a limit")
    }

    /// What an `error` of the operators means. A refusal comes between their steps, and so leaves
    /// nothing half done.
    pub fn halt(&self, error: Error) -> Halt {
        self.refusal.get().cloned().map_or(error.into(), Halt::Refused)
    }

    /// Fails the statement, in secret, if `failed` is true.
    pub(crate) fn fail_if(&self, failed: Choice, failure: Failure) {
        let checks = &mut self.notes().checks;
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

    /// Fails the statement if a client could not decode one of the `rows` of its result, whose dead
    /// ones are blank. The client would find out only after any commit.
    ///
    /// # Leakage
    /// None.
    pub fn check_result<S: Space>(&self, types: &[Type], rows: &mut Rows<S>) -> Result<()> {
        let numbers = (0..types.len()).filter(|at| types[*at] == Type::AnyNumeric);
        let starts = Vec::from_iter(numbers.map(|at| row_width(&types[..at]) + 1));
        if starts.is_empty() {
            return Ok(());
        }
        let (mut overlong, len) = (Choice::FALSE, Type::AnyNumeric.payload_width());
        rows.scan(|_, row| {
            for &start in &starts {
                overlong |= !BigDecimal::load(&row[start..][..len]).fits_a_result();
            }
            Ok(())
        })?;
        *self.notes().overlong.get_or_insert(Choice::FALSE) |= overlong;
        Ok(())
    }

    pub(crate) fn raise(&self, fault: Fault, when: Choice) {
        let mut notes = self.notes();
        notes.failed |= when;
        notes.risks |= 1 << fault as u8;
    }

    /// Ends the statement, whose results mean nothing unless this succeeds.
    ///
    /// # Leakage
    /// Whether it failed. Which row did, and why, stays secret: so the failure lists every one of
    /// the [`causes`](Self::causes), and leaves it to the client to pick the first that held.
    ///
    /// # Errors
    /// If a live row divided by zero or gave a value that does not fit, a result outgrew its
    /// padding, or a select could not place its rows.
    pub fn finish(&self) -> Result<(), Failure> {
        let causes = self.causes();
        let summary = any_of(&causes).1;
        require_none(causes, summary)
    }

    /// Each way in which the statement could have failed, and in secret whether it did. The faults
    /// of values count as one, and follow those of counts: a result that was cut short may have caused them.
    ///
    /// # Leakage
    /// None.
    pub fn causes(&self) -> Vec<(Choice, Failure)> {
        let notes = self.notes();
        let risks = (0..).zip(CAUSES).filter(|(bit, _)| notes.risks >> bit & 1 == 1);
        let faults =
            risks.map(|(_, (state, message))| (notes.failed, Failure::new(state, message)));
        let (faults, mut causes) = (Vec::from_iter(faults), notes.checks.clone());
        causes.extend((!faults.is_empty()).then(|| any_of(&faults)));
        let message = "a number does not fit the 38 digits of a NUMERIC result: \
            round it, or cast it to DOUBLE PRECISION or TEXT";
        let overlong = |held| (held, Failure::new(SqlState::NUMBER_OUT_OF_RANGE, message));
        causes.extend(notes.overlong.map(overlong));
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
