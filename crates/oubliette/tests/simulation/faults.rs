//! What can go wrong in one life of a process.

use crate::dice::Dice;
use crate::lies::Lie;
use crate::scene::Access;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// After so many more steps of the disk, or else before the stop.
    Crash(u64),
    /// One step fails, and the process lives.
    Hiccup(u64),
    /// After so many more calls, reads among them, all fail until the disk is mended. The process lives.
    Outage(u64),
    /// The disk has room for so many more bytes.
    Full(u64),
    Lie(Lie),
}

impl Fault {
    /// A server gets more of those that it must live through.
    pub fn draw(access: Access, dice: &mut Dice) -> Self {
        match dice.below(if access == Access::Directory { 10 } else { 16 }) {
            0..4 => Self::Crash(dice.scaled(5)),
            4..8 => Self::Lie(dice.pick(Lie::ALL)),
            8 | 10 => Self::Hiccup(dice.scaled(4)),
            9 | 11 => Self::Full(dice.scaled(17)),
            _ => Self::Outage(dice.scaled(6)),
        }
    }

    pub fn is_survivable(self) -> bool {
        matches!(self, Self::Hiccup(_) | Self::Outage(_) | Self::Full(_))
    }

    /// What it is counted as, once it has made the disk fail.
    pub fn name(self) -> &'static str {
        match self {
            Self::Crash(_) => "crashes at a write or sync",
            Self::Hiccup(_) => "passing I/O errors",
            Self::Outage(_) => "outages of the disk",
            Self::Full(_) => "full disks",
            Self::Lie(_) => "lies",
        }
    }
}
