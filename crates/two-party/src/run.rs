//! Starting and ending a run, and the public values that the parties exchange in it.

use std::net::TcpStream;
use std::time::Duration;

use oubliette_primitives::Random;
use oubliette_primitives::rand_core::CryptoRng;
use sha2::{Digest, Sha256};

use crate::backend::{Clear, Link, Yao};
use crate::error::check;
use crate::session::{self, Cost};
use crate::{Bit, Error, Result};

/// How long a party waits for the other, unless it is told otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const LEAST_SECRET_BYTES: usize = 32;
/// How much of a value is shown to the other party, for its error message.
const SHOWN_BYTES: usize = 32;

/// One of the two parties. Either may give inputs and get outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Encrypts the gates, and sends most of the bytes.
    Garbler,
    /// Decrypts them.
    Evaluator,
}

impl Role {
    /// Whether this process plays the role. A run in the clear plays both.
    pub fn is_here(self) -> bool {
        session::with(|session| session.role().is_none_or(|role| role == self))
    }
}

/// One side of a computation, before it starts.
#[must_use]
pub struct Party {
    role: Role,
    key: [u8; 32],
    timeout: Duration,
    random: Option<Random>,
}

impl Party {
    /// A party with no shared secret, the [default timeout](DEFAULT_TIMEOUT) and the system's
    /// randomness.
    pub fn new(role: Role) -> Self {
        Self { role, key: [0; 32], timeout: DEFAULT_TIMEOUT, random: None }
    }

    /// Runs only with a party that has the same random secret. Without one the link is encrypted,
    /// but to whoever is at its other end.
    ///
    /// # Errors
    /// [`Error::Invalid`] for fewer than 32 bytes, since an eavesdropper can test guesses.
    pub fn secret(self, secret: &[u8]) -> Result<Self> {
        let rule = "a shared secret must be random, and at least 32 bytes long";
        check(secret.len() >= LEAST_SECRET_BYTES, rule)?;
        Ok(Self { key: Sha256::digest(secret).into(), ..self })
    }

    /// How long to wait for the other party to send or take one record.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Seeds this party's labels and permutations from `rng`, in place of the system.
    pub fn generator(self, rng: &mut impl CryptoRng) -> Self {
        Self { random: Some(Random::new(rng)), ..self }
    }

    /// Runs `program` together with the party at the other end, which must give the same `name`
    /// and take the same steps. Garbled values work only inside it.
    ///
    /// # Leakage
    /// The other party learns the name, each step, and what is revealed to it.
    ///
    /// # Errors
    /// The first failure of the run, even if the program ignored it, or else the program's own.
    pub fn run<R>(
        self,
        stream: TcpStream,
        name: &str,
        program: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let mut random = self.random.map_or_else(system_random, Ok)?;
        let (link, unique) = Link::open(stream, self.role, &self.key, self.timeout)?;
        let backend = Yao::new(self.role, link, &unique, &mut random)?;
        session::enter(Box::new(backend), random, || run_to_end(name, program))
    }
}

/// Runs `program` as both parties at once, with nothing hidden. It gives the answers and the
/// [`cost`] of a real run, far sooner.
///
/// # Errors
/// As [`Party::run`].
pub fn in_the_clear<R>(program: impl FnOnce() -> Result<R>) -> Result<R> {
    session::enter(Box::new(Clear::default()), Random::from_seed([0; 32]), || {
        run_to_end("", program)
    })
}

fn system_random() -> Result<Random> {
    Random::from_system().map_err(|error| Error::System(error.to_string()))
}

fn run_to_end<R>(name: &str, program: impl FnOnce() -> Result<R>) -> Result<R> {
    agree("the program", name)?;
    let value = program()?;
    settle()?;
    agree("the bytes that their steps took", cost().bytes).map(|()| value)
}

/// What this run has cost so far.
pub fn cost() -> Cost {
    session::with(|session| session.cost())
}

/// Checks that both parties give the same public value, such as a size.
///
/// # Leakage
/// The value.
///
/// # Errors
/// [`Error::Mismatch`], which names `what` and both values.
pub fn agree(what: &'static str, value: impl ToString) -> Result<()> {
    let ours = value.to_string();
    let mut message = [0; 32 + SHOWN_BYTES];
    message[..32].copy_from_slice(&Sha256::digest(&ours));
    message[32..].iter_mut().zip(ours.bytes()).for_each(|(shown, byte)| *shown = byte);
    let both = [tell(Role::Garbler, what, message)?, tell(Role::Evaluator, what, message)?];
    let Some(other) = both.iter().find(|other| **other != message) else { return Ok(()) };
    let shown = String::from_utf8_lossy(&other[32..]);
    let theirs = shown.trim_end_matches('\0').escape_debug().to_string();
    Err(session::with(|session| session.fail(Error::Mismatch { what, ours, theirs })))
}

/// Gives both parties a public number that only `owner` has, such as the length of its input.
///
/// # Leakage
/// The number.
///
/// # Errors
/// [`Error::Invalid`] if the number is above `most`, or the owner gives none.
pub fn publish(
    owner: Role,
    what: &'static str,
    number: Option<usize>,
    most: usize,
) -> Result<usize> {
    let number = own(owner, number) as u64;
    let number = u64::from_le_bytes(tell(owner, what, number.to_le_bytes())?);
    check(number <= most as u64, &format!("{what} is {number}, and may be at most {most}"))?;
    Ok(number as usize)
}

fn tell<const N: usize>(from: Role, what: &str, mut message: [u8; N]) -> Result<[u8; N]> {
    let subject = Sha256::digest(what);
    let mut heard = subject[..8].to_vec();
    session::with(|session| {
        session.tell(from, &mut heard)?;
        if heard != subject[..8] {
            return Err(session.fail(Error::Diverged));
        }
        session.tell(from, &mut message).map(|()| message)
    })
}

/// An input's value at its owner, and zero at the other party.
pub(crate) fn own<T: Default>(owner: Role, value: Option<T>) -> T {
    let (value, is_here) = (value.filter(|_| owner.is_here()), owner.is_here());
    if is_here && value.is_none() {
        let rule = format!("the {owner:?} must give a value for each of its inputs");
        session::with(|session| session.fail(Error::Invalid(rule)));
    }
    value.unwrap_or_default()
}

/// Fails the run with [`Error::Failed`] if `condition` is false, before anything more is revealed.
///
/// # Leakage
/// At the next output or the end of the run, both parties learn whether all the conditions with
/// this `message` held. They do not learn which did not.
pub fn require(condition: Bit, message: &'static str) {
    let mut conditions = session::with(|session| std::mem::take(&mut session.conditions));
    match conditions.iter_mut().find(|(known, _)| *known == message) {
        Some((_, held)) => *held &= condition,
        None => conditions.push((message, condition)),
    }
    session::with(|session| session.conditions = conditions);
}

/// Checks the wires that have become shares, and the conditions that have been required, since the
/// last output.
pub(crate) fn settle() -> Result<()> {
    session::with(|session| {
        session.check_shared()?;
        for (message, held) in std::mem::take(&mut session.conditions) {
            if session.open_to_both(&[held])? != [true] {
                return Err(session.fail(Error::Failed(message)));
            }
        }
        session.status()
    })
}
