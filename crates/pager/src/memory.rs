use oubliette_primitives::{Buffer, Byte, Heap, HeapMemory, Memory, Result, Space, check_windows};

use crate::Pager;
use crate::paged::{Paged, lend_copies};
use crate::view::Viewed;

/// The cache yields to plain scratch in steps of this size, so that small ones need no lock.
const YIELD_STEP: usize = 16 << 10;
/// A loan of all of a memory counts as an access to at most so many bytes.
const WHOLE_LOAN: u64 = 1 << 20;

/// A [`Memory`] of a [`Pager`].
///
/// Several handles may name one memory. While one lends it, the others can only read the pages
/// that are not lent, and get `Invalid` for anything else.
pub struct PagerMemory(Place);

enum Place {
    /// Scratch that fits the budget.
    Plain(HeapMemory, Charge),
    Paged(Paged),
    Viewed(Viewed),
}

/// Bytes of the budget, given back when dropped.
pub(crate) struct Charge {
    pager: Pager,
    bytes: usize,
}

impl Charge {
    pub fn take(pager: &Pager, bytes: u64) -> Result<Option<Self>> {
        let Ok(bytes) = usize::try_from(bytes) else { return Ok(None) };
        let Some(before) = pager.budget().charge(bytes) else { return Ok(None) };
        let charge = Self { pager: pager.clone(), bytes };
        if before / YIELD_STEP != (before + bytes) / YIELD_STEP {
            pager.with(|store| store.make_room(0))?;
        }
        Ok(Some(charge))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.pager.budget().refund(self.bytes);
    }
}

impl PagerMemory {
    pub(crate) fn scratch(pager: &Pager, len: u64) -> Result<Self> {
        pager.supervision().pass(0)?;
        match Charge::take(pager, len)? {
            Some(charge) => Ok(Self(Place::Plain(Heap.scratch(len)?, charge))),
            None => Paged::scratch(pager, len).map(Self::from),
        }
    }

    pub(crate) fn paged(&self) -> Option<&Paged> {
        match &self.0 {
            Place::Plain(..) | Place::Viewed(_) => None,
            Place::Paged(paged) => Some(paged),
        }
    }

    /// Comes before an access to so many bytes, and fails if the work is to stop.
    #[inline]
    fn pass(&self, bytes: usize) -> Result<()> {
        let pager = match &self.0 {
            Place::Plain(_, charge) => &charge.pager,
            Place::Paged(paged) => paged.pager(),
            Place::Viewed(viewed) => &viewed.pager,
        };
        pager.supervision().pass(bytes)
    }
}

impl From<Viewed> for PagerMemory {
    fn from(viewed: Viewed) -> Self {
        Self(Place::Viewed(viewed))
    }
}

impl From<Paged> for PagerMemory {
    fn from(paged: Paged) -> Self {
        Self(Place::Paged(paged))
    }
}

impl Memory for PagerMemory {
    #[inline]
    fn len(&self) -> u64 {
        match &self.0 {
            Place::Plain(plain, _) => plain.len(),
            Place::Paged(paged) => paged.len(),
            Place::Viewed(viewed) => viewed.len,
        }
    }

    fn resize(&mut self, len: u64) -> Result<()> {
        let (plain, charge) = match &mut self.0 {
            Place::Plain(plain, charge) => (plain, charge),
            Place::Paged(paged) => return paged.resize(len),
            Place::Viewed(viewed) => return viewed.resize(len),
        };
        if len <= charge.bytes as u64 {
            return plain.resize(len);
        }
        // A buffer grows by at least half, and the old one lasts until it has been copied.
        if let Some(larger) = Charge::take(&charge.pager, len.max(plain.len() * 3 / 2))? {
            plain.resize(len)?;
            *charge = larger;
        } else {
            let paged = Paged::scratch(&charge.pager, len)?;
            paged.write(0, plain.contiguous().unwrap_or_default())?;
            *self = paged.into();
        }
        Ok(())
    }

    #[inline]
    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()> {
        self.pass(into.len())?;
        match &mut self.0 {
            Place::Plain(plain, _) => plain.read(start, into),
            Place::Paged(paged) => paged.read(start, into),
            Place::Viewed(viewed) => viewed.read(start, into),
        }
    }

    fn fetch(&mut self, start: u64, len: usize) -> Result<Buffer> {
        self.pass(len)?;
        match &mut self.0 {
            Place::Plain(plain, _) => plain.fetch(start, len),
            Place::Paged(paged) => paged.fetch(start, len),
            Place::Viewed(viewed) => {
                let mut bytes = Buffer::zeroed(len)?;
                viewed.read(start, &mut bytes).map(|()| bytes)
            }
        }
    }

    #[inline]
    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()> {
        self.pass(from.len())?;
        match &mut self.0 {
            Place::Plain(plain, _) => plain.write(start, from),
            Place::Paged(paged) => paged.write(start, from),
            Place::Viewed(viewed) => viewed.write(start, from),
        }
    }

    #[inline]
    fn lend<R>(
        &mut self,
        starts: &[u64],
        len: usize,
        work: impl FnOnce(&mut [&mut [Byte]]) -> R,
    ) -> Result<R> {
        self.pass(len)?;
        // One copy of `work` serves both places, and the paged path is compiled only once.
        let (mut work, mut result) = (Some(work), None);
        let once: &mut dyn FnMut(&mut [&mut [Byte]]) =
            &mut |windows| result = work.take().map(|work| work(windows));
        match &mut self.0 {
            Place::Plain(plain, _) => plain.lend(starts, len, once)?,
            Place::Paged(paged) => paged.lend(starts, len, once)?,
            Place::Viewed(viewed) => {
                check_windows(viewed.len, starts, len)?;
                let read = |start, into: &mut [Byte]| viewed.read(start, into);
                lend_copies(starts, len, read, once, |start, from| viewed.write(start, from))?;
            }
        }
        Ok(result.expect("a loan that succeeds runs its work"))
    }

    #[inline]
    fn prefetch(&mut self, starts: &[u64], len: usize) -> Result<()> {
        match &mut self.0 {
            Place::Plain(plain, _) => plain.prefetch(starts, len),
            Place::Paged(paged) => paged.prefetch(starts, len),
            Place::Viewed(_) => Ok(()),
        }
    }

    #[inline]
    fn contiguous(&mut self) -> Option<&mut [Byte]> {
        // Work that is to stop goes the long way, on which its first access fails.
        self.pass(self.len().min(WHOLE_LOAN) as usize).ok()?;
        match &mut self.0 {
            Place::Plain(plain, _) => plain.contiguous(),
            Place::Paged(_) | Place::Viewed(_) => None,
        }
    }
}
