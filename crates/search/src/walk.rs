//! One loop of a public length over many lists, which hides each one's share.

use oubliette_ods::{Cursor, List};
use oubliette_primitives::{Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};

use crate::chains::Chains;
use crate::passes::{derive, is_real, scatter};

// A row is the step at which a list's turn comes, its cursor, and one more than its number.
const CURSOR: usize = 4;
const NUMBER: usize = CURSOR + Cursor::SIZE;
const ROW: usize = NUMBER + 4;

pub(crate) struct Walk<S: Persistent> {
    cursors: Rows<S>,
    included: u64,
    limit: u64,
    /// The blocks that will be visited.
    pub total: Secret<u64>,
    /// Whether some were left out, to keep within the limit.
    pub cut: Choice,
}

impl<S: Persistent> Walk<S> {
    /// A walk over so many `lists`, and at most `limit` blocks if there is one.
    pub fn new(space: &S, lists: u64, limit: Option<u64>) -> Result<Self> {
        let (cursors, limit) = (Rows::scratch(space, ROW, lists)?, limit.unwrap_or(u64::MAX));
        Ok(Self { cursors, included: 0, limit, total: Secret::new(0), cut: Choice::FALSE })
    }

    /// Adds the next list if it is `wanted`, and tells how many of its blocks will be visited. The
    /// walk must then be [run](Self::run). A list may come twice, since turns do not overlap.
    pub fn include(
        &mut self,
        chains: &mut Chains<S>,
        wanted: Choice,
        list: &mut List,
    ) -> Result<Secret<u32>> {
        let len = list.len().only_if(wanted).cast::<u64>();
        let blocks = len.min(Secret::new(self.limit) - self.total);
        let mut row = [Byte::new(0); ROW];
        row.store(0, self.total.cast::<u32>());
        chains.start(list, blocks.cast()).store(&mut row[CURSOR..]);
        row.store(NUMBER, Secret::new(self.included as u32 + 1).only_if(blocks.is_nonzero()));
        self.cursors.write(self.included, &row)?;
        self.included += 1;
        self.total += blocks;
        self.cut |= blocks.less(len);
        Ok(blocks.cast())
    }

    /// A row of `width` bytes for each of `steps`, which is at least the total. `copy` fills it in
    /// from the number of a list and its next block, which is zeros once all are done.
    pub fn run(
        self,
        chains: &mut Chains<S>,
        steps: u64,
        width: usize,
        mut copy: impl FnMut(Secret<u32>, &[Byte], &mut [Byte]),
    ) -> Result<Rows<S>> {
        let (mut cursor, mut number) = (Cursor::default(), Secret::new(0));
        derive(&mut scatter(self.cursors, steps)?, width, |_, turn, row| {
            is_real(turn).assign(&mut cursor, Cursor::load(&turn[CURSOR..]));
            is_real(turn).assign(&mut number, turn.load::<u32>(NUMBER) - 1);
            chains.step(&mut cursor, &mut |block| copy(number, block, row))
        })
    }
}
