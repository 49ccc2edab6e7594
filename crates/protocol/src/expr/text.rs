//! The functions that search text, and their types.

use serde::{Deserialize, Serialize};

use crate::Type;
use crate::limits::MAX_TEXT_WIDTH;

/// The numbers of states that the automaton of a regular expression may have.
pub const REGEX_STATES: [usize; 3] = [64, 128, 256];

/// The bytes in an automaton of so many states. It is sets of states, each a little-endian bit for
/// each state: those that accept; for each state, those that may follow it; and for as many classes
/// of characters, those that such a character may enter. At first, only state 0 is active.
pub const fn regex_bytes(states: usize) -> usize {
    (1 + 2 * states) * states / 8
}

/// A function of `VARCHAR`s, which counts in characters as PostgreSQL's of that name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Search {
    /// (text, count `INT`) gives the type of the text.
    Left,
    /// Likewise.
    Right,
    /// (text, sought) gives an `INT`.
    Position,
    /// (text, sought, replacement) gives a text that is wider by its own width, but by no less than
    /// 256 bytes and no more than 1,024.
    Replace,
    /// (text, delimiter, number `INT`) gives the type of the text. The number 0 fails with 22023.
    SplitPart,
    /// (text, characters) gives the type of the text.
    TrimStart,
    /// Likewise.
    TrimEnd,
    /// (text, alphabet `BYTEA`, [automaton](regex_bytes) `BYTEA`) gives whether that accepts the
    /// text. The alphabet is ascending `u32`s: a code point, and in the low byte the class of the
    /// characters from there on.
    Matches,
}

impl Search {
    pub(super) fn rule(self, operands: &[Type]) -> Option<Type> {
        use Type::{Boolean, Bytea, Int, Varchar};
        match (self, operands) {
            (Self::Left | Self::Right, &[text @ Varchar(_), Int])
            | (Self::SplitPart, &[text @ Varchar(_), Varchar(_), Int])
            | (Self::TrimStart | Self::TrimEnd, &[text @ Varchar(_), Varchar(_)]) => Some(text),
            (Self::Position, [Varchar(_), Varchar(_)]) => Some(Int),
            (Self::Replace, &[Varchar(width), Varchar(_), Varchar(_)]) => {
                Some(Varchar(width.saturating_add(width.clamp(256, 1024)).min(MAX_TEXT_WIDTH)))
            }
            (Self::Matches, &[Varchar(_), Bytea(_), Bytea(width)]) => {
                REGEX_STATES.map(regex_bytes).contains(&width.into()).then_some(Boolean)
            }
            _ => None,
        }
    }
}
