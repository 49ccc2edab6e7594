//! Gathers a file's text and gaps, and holds all its readers to one budget.

use std::io::Read;

use super::guard::guard;
use super::{Result, read_inner};
use crate::{Gap, Reason};

/// The most parts that may lie one inside another.
pub(super) const MAX_DEPTH: usize = 32;
/// What a part costs besides its bytes, so that there cannot be endless empty ones.
const PART: usize = 1024;

pub(super) struct Output {
    text: String,
    gaps: Vec<Gap>,
    /// The way to the part that is being read.
    part: String,
    depth: usize,
    /// The bytes that may still be unpacked or written. None is given back, so it bounds time.
    work: usize,
    /// Those that may still be held. A part gives back all but its text and gaps when it ends.
    room: usize,
    /// The bytes of the gaps.
    reported: usize,
}

impl Output {
    /// For a file of `size` bytes.
    pub fn for_size(size: usize) -> Self {
        Self {
            text: String::new(),
            gaps: Vec::new(),
            part: String::new(),
            depth: 0,
            work: size.saturating_mul(200).saturating_add(128 << 20),
            room: size.saturating_add(1 << 30),
            reported: 0,
        }
    }

    pub fn finish(self) -> (String, Vec<Gap>) {
        (self.text, self.gaps)
    }

    /// The bytes of text so far.
    pub fn written(&self) -> usize {
        self.text.len()
    }

    /// The letters and digits after the first `written` bytes of the text.
    pub fn letters_after(&self, written: usize) -> usize {
        self.text[written..].matches(char::is_alphanumeric).count()
    }

    pub fn spend(&mut self, bytes: usize) -> Result {
        if bytes > self.work.min(self.room) {
            return Err(Reason::TooLarge);
        }
        self.work -= bytes;
        self.room -= bytes;
        Ok(())
    }

    /// The most that one part may unpack to. A bomb thus leaves something for its neighbours.
    pub fn share(&self) -> usize {
        self.work.min(self.room) / 2
    }

    pub fn push(&mut self, text: &str) -> Result {
        self.spend(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    /// Adds `text`, and ends the line.
    pub fn line(&mut self, text: &str) -> Result {
        self.push(text)?;
        if self.text.is_empty() || self.text.ends_with('\n') { Ok(()) } else { self.push("\n") }
    }

    /// Reports the present part, once for each reason.
    pub fn gap(&mut self, reason: Reason) {
        let mut known = self.gaps.iter().rev().take_while(|gap| gap.part == self.part);
        if !known.any(|gap| gap.reason == reason) {
            self.reported += size_of::<Gap>() + self.part.len();
            self.gaps.push(Gap { part: self.part.clone(), reason });
        }
    }

    /// All that `packed` gives. If it breaks off, that is reported and the start is returned.
    pub fn unpack(&mut self, packed: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let share = self.share();
        let result = packed.take(share as u64 + 1).read_to_end(&mut bytes);
        self.spend(bytes.len())?;
        if bytes.len() > share {
            return Err(Reason::TooLarge);
        }
        if result.is_err() {
            self.gap(Reason::Damaged);
        }
        Ok(bytes)
    }

    /// Runs `read` one level down, and reports its failure under `name`, which may be empty.
    pub fn within(&mut self, name: &str, read: impl FnOnce(&mut Self) -> Result) {
        let length = self.part.len();
        let limit = self.room.saturating_add(self.text.len() + self.reported);
        if length > 0 && !name.is_empty() {
            self.part.push('/');
        }
        self.part.push_str(&name[..name.floor_char_boundary(PART)]);
        self.depth += 1;
        let result =
            if self.depth > MAX_DEPTH { Err(Reason::TooDeep) } else { guard(|| read(self)) };
        if let Err(reason) = result {
            self.gap(reason);
        }
        // A reader that failed may have stopped inside a word.
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.room = limit.saturating_sub(self.text.len() + self.reported);
        self.depth -= 1;
        self.part.truncate(length);
    }

    /// As [`within`](Self::within), for one of many. It fails when there is no budget for more.
    pub fn part(&mut self, name: &str, read: impl FnOnce(&mut Self) -> Result) -> Result {
        self.spend(PART)?;
        self.within(name, read);
        Ok(())
    }

    /// Adds the name and the text of a file that lies in the present one.
    pub fn file<B: AsRef<[u8]>>(
        &mut self,
        name: &str,
        bytes: impl FnOnce(&mut Self) -> Result<B>,
    ) -> Result {
        self.line(name)?;
        self.part(name, |out| read_inner(name, bytes(out)?.as_ref(), out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_gives_back_its_room_but_not_its_text_or_its_work() {
        let mut out = Output { work: 250, room: 100, ..Output::for_size(0) };
        for _ in 0..2 {
            out.within("", |out| out.spend(80).and(out.push("nine more\n")));
        }
        assert_eq!((out.room, out.work, out.gaps.len()), (80, 70, 0));
        assert_eq!(out.spend(71), Err(Reason::TooLarge));
    }
}
