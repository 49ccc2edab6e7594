//! From merged rows to two arrays whose rows pair up one to one.
//!
//! A key with `a` left rows and `b` right ones gives `a * b` pairs, from some position on. Left row
//! `i` is spread over the `b` places from `i * b`. Right row `j` is spread over the `a` places from
//! `j * a`, and a sort then takes its copy `i` to `i * b + j`. In a left join, a left row with no
//! partner takes one place, and stands in for its own partner with a row of NULLs.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};

use super::merge::{Groups, Merged, Standing};
use crate::scalar::clear_unless;
use crate::stream::runs;

/// Places are counted in 32 bits, which the limit on a join allows.
const _: () = assert!(oubliette_protocol::limits::MAX_JOIN_ROWS < u32::MAX as u64);
type Place = Secret<u32>;
type Total = Secret<u64>;

/// On both sides: one more than the place of the first copy, or zero for a row that has no copies.
/// In a left copy it stays nonzero, unless the pair is only padding.
pub(super) const START: usize = 0;
/// On the left: the place after the last copy.
pub(super) const END: usize = 4;
/// On the left: the bytes before the cells.
pub(super) const LEFT_HEAD: usize = 8;
/// On the right: the place that a copy must reach.
const TARGET: usize = 4;
/// On the right: how far apart the copies must end up, or zero for a row of NULLs.
pub(super) const STRIDE: usize = 8;
/// On the right: the bytes before the cells.
pub(super) const RIGHT_HEAD: usize = 12;

/// The bytes in a count of left rows and one of right rows.
const TALLY: usize = 16;

/// For each merged row, a row on each side that says where its copies go, if it has any there.
pub(super) struct Copies<S: Space> {
    left: Rows<S>,
    right: Rows<S>,
    /// The number of pairs.
    pub total: Total,
}

impl<S: Space> Copies<S> {
    /// `widths` are those of the cells on each side. No row starts past the first `most` places.
    pub(super) fn count(
        mut merged: Merged<S>,
        widths: [usize; 2],
        outer: bool,
        most: u64,
    ) -> Result<Self> {
        let mut tallies = tally(&mut merged)?;
        let Merged { mut rows, mut groups, .. } = merged;
        groups.restart();
        let (space, len) = (rows.space().clone(), rows.len());
        let widths = [rows.width(), TALLY, LEFT_HEAD + widths[0], RIGHT_HEAD + widths[1]];
        let mut left = Rows::scratch(&space, widths[2], len)?;
        let mut right = Rows::scratch(&space, widths[3], len)?;
        let mut placer = Placer { outer: Choice::new(outer), most, ..Placer::default() };
        let mut buffers: [Buffer; 4] = Default::default();
        for (first, len) in runs(&space, len, widths.iter().sum()) {
            buffers
                .iter_mut()
                .zip(widths)
                .try_for_each(|(each, width)| each.resize(len * width))?;
            rows.read(first, &mut buffers[0])?;
            tallies.read(first, &mut buffers[1])?;
            placer.place_all(&mut groups, &mut buffers, widths);
            left.write(first, &buffers[2])?;
            right.write(first, &buffers[3])?;
        }
        Ok(Self { left, right, total: placer.left_end })
    }

    /// The left row and the right row of each pair, and padding after them up to `len` pairs. The
    /// pairs of one left row are adjacent. If there are more than `len`, all are padding.
    pub(super) fn align(self, len: u64) -> Result<[Rows<S>; 2]> {
        let Self { mut left, mut right, total } = self;
        let total = total.only_if(total.at_most(len));
        spread(&mut left, len, |place, _, copy| {
            copy.store(START, total.greater(place).to_word::<u32>());
        })?;
        spread(&mut right, len, |place, latest, copy| {
            let target: Place = latest.load(TARGET);
            copy.store(START, total.greater(place).select(target, !Place::default()).swap_bytes());
            latest.store(TARGET, target + latest.load::<u32>(STRIDE));
        })?;
        right.sort_by_bytes(size_of::<Place>())?;
        Ok([left, right])
    }
}

/// For each row, how many left rows and how many right rows have its key, from that row on.
fn tally<S: Space>(Merged { rows, groups, .. }: &mut Merged<S>) -> Result<Rows<S>> {
    let (width, total) = (rows.width(), rows.len());
    let mut tallies = Rows::scratch(rows.space(), TALLY, total)?;
    let (mut lefts, mut rights) = (Total::default(), Total::default());
    let (mut read, mut written) = (Buffer::default(), Buffer::default());
    for (after, len) in runs(rows.space(), total, width + TALLY) {
        let first = total - after - len as u64;
        read.resize(len * width)?;
        written.resize(len * TALLY)?;
        rows.read(first, &mut read)?;
        for (row, tally) in read.chunks_exact(width).zip(written.chunks_exact_mut(TALLY)).rev() {
            let Standing { is_left, is_right, continues, .. } = groups.step(row);
            lefts = lefts.only_if(continues) + is_left.to_word::<u64>();
            rights = rights.only_if(continues) + is_right.to_word::<u64>();
            tally.store(0, lefts);
            tally.store(8, rights);
        }
        tallies.write(first, &written)?;
    }
    Ok(tallies)
}

/// The state of the sweep that gives each row its places.
#[derive(Default)]
struct Placer {
    outer: Choice,
    most: u64,
    /// The right rows so far that have the present key.
    rights: Total,
    /// The places taken so far on each side.
    left_end: Total,
    right_end: Total,
}

impl Placer {
    /// The buffers hold merged rows, their tallies, and room for their left and right rows.
    fn place_all(&mut self, groups: &mut Groups, buffers: &mut [Buffer; 4], widths: [usize; 4]) {
        let [rows, tallies, left, right] = buffers;
        let inputs = rows.chunks_exact(widths[0]).zip(tallies.chunks_exact(widths[1]));
        let outputs = left.chunks_exact_mut(widths[2]).zip(right.chunks_exact_mut(widths[3]));
        for ((row, tally), (left, right)) in inputs.zip(outputs) {
            let (step, cells) = (groups.step(row), &row[groups.cells_start()..]);
            left[LEFT_HEAD..].copy_from_slice(&cells[..widths[2] - LEFT_HEAD]);
            right[RIGHT_HEAD..].copy_from_slice(&cells[..widths[3] - RIGHT_HEAD]);
            clear_unless(&mut right[RIGHT_HEAD..], step.is_right);
            self.place(step, tally, left, right);
        }
    }

    #[inline]
    fn place(&mut self, step: Standing, tally: &[Byte], left: &mut [Byte], right: &mut [Byte]) {
        let (is_left, is_right) = (step.is_left, step.is_right);
        let rights_before = self.rights.only_if(step.continues);
        let alone = (self.outer & is_left & rights_before.is_zero()).to_word::<u64>();
        let left_copies = rights_before.only_if(is_left) + alone;
        let right_copies = tally.load::<u64>(0).only_if(is_right) + alone;
        let start = |end: Total, copies: Total| {
            (end + 1).only_if(copies.is_nonzero() & end.less(self.most)).cast::<u32>()
        };

        right.store(START, start(self.right_end, right_copies));
        right.store(TARGET, (self.left_end + rights_before).cast::<u32>());
        right.store(STRIDE, (rights_before + tally.load::<u64>(8)).cast::<u32>());
        left.store(START, start(self.left_end, left_copies));
        self.left_end += left_copies;
        left.store(END, self.left_end.cast::<u32>());
        self.right_end += right_copies;
        self.rights = rights_before + is_right.to_word::<u64>();
    }
}

/// Makes `rows` into `len` copies, with more of the last as padding. `copied` gets each place, the
/// row being copied, and the new copy.
fn spread<S: Space>(
    rows: &mut Rows<S>,
    len: u64,
    copied: impl Fn(u64, &mut [Byte], &mut [Byte]),
) -> Result<()> {
    let start = |row: &[Byte]| row.load::<u32>(START);
    // How many rows have copies stays secret: they are at most `len`, so all are kept.
    rows.compact(|row| start(row).is_nonzero())?;
    rows.resize(len)?;
    rows.expand(|row| (start(row).is_nonzero(), (start(row) - 1).cast()))?;
    let mut latest = Buffer::zeroed(rows.width())?;
    rows.update(|place, row| {
        latest.assign_if(start(row).is_nonzero(), row);
        row.copy_from_slice(&latest);
        copied(place, &mut latest, row);
        Ok(())
    })
}
