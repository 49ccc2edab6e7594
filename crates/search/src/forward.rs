//! The forward index: the words of every document in their order, as lines of tokens in one array.
//!
//! It is only ever read from end to end, so it needs no ORAM. A scan finds phrases, and the words
//! of documents that came after the inverted index was built. A stored line is its tokens and then
//! its document's number. Numbers never fall, but for padding between documents, which is zeros.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::documents::{KEY, LINE_TOKENS, TOKEN};

use crate::passes::{RowReader, blank, derive, generate, is_real, spread};
use crate::query::Term;

const NUMBER: usize = LINE_TOKENS * TOKEN;
/// The bytes in a stored line.
pub(crate) const LINE: usize = NUMBER + 4;
/// The bits of a token that are its key.
pub(crate) const KEY_BITS: u64 = (1 << (8 * KEY)) - 1;

pub(crate) fn number(line: &[Byte]) -> Secret<u32> {
    line.load(NUMBER)
}

pub(crate) fn tokens(line: &[Byte]) -> impl Iterator<Item = Secret<u64>> {
    line[..NUMBER].chunks_exact(TOKEN).map(|token| token.load(0))
}

/// How often the word of a token comes in its document, or zero if the token is not its first.
#[inline]
pub(crate) fn frequency(token: Secret<u64>) -> Secret<u32> {
    (token >> (8 * KEY as u32)).cast()
}

/// Whether row `i` of an upload's blocks or lines is the first of a document.
pub(crate) fn starts_document(i: u64, row: &[Byte]) -> Choice {
    Choice::new(i == 0) | row[0].is_nonzero()
}

/// The first `real` lines of an upload as they are stored, for the documents after number `last`.
pub(crate) fn number_lines<S: Space>(
    uploaded: &mut Rows<S>,
    real: Secret<u64>,
    last: u64,
) -> Result<Rows<S>> {
    let mut number = Secret::new(last as u32);
    derive(uploaded, LINE, |i, row, line| {
        number += starts_document(i, row).to_word::<u32>();
        line[..NUMBER].copy_from_slice(&row[1..]);
        line.store(NUMBER, number);
        blank(line, !real.greater(i));
        Ok(())
    })
}

/// Where a document's lines are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub first: Secret<u32>,
    pub lines: Secret<u32>,
    /// Its distinct words.
    pub postings: Secret<u32>,
}

impl Extent {
    pub const SIZE: usize = 12;

    pub fn load(bytes: &[Byte]) -> Self {
        Self { first: bytes.load(0), postings: bytes.load(4), lines: bytes.load(8) }
    }

    pub fn store(self, bytes: &mut [Byte]) {
        bytes.store(0, self.first);
        bytes.store(4, self.postings);
        bytes.store(8, self.lines);
    }
}

/// The [`Extent`] of each of the `count` documents after number `last`, whose `lines` are to be
/// stored from `first` on.
pub(crate) fn extents<S: Space>(
    lines: &mut Rows<S>,
    first: u64,
    (last, count): (u64, u64),
) -> Result<Rows<S>> {
    let (space, len) = (lines.space().clone(), lines.len());
    let (mut lines, mut extent) = (RowReader::new(lines)?, Extent::default());
    lines.next()?;
    let extents = generate(&space, 4 + Extent::SIZE, len, |i, row| {
        let document = number(lines.latest());
        extent.lines += 1;
        for token in tokens(lines.latest()) {
            extent.postings += frequency(token).is_nonzero().to_word::<u32>();
        }
        extent.first = Secret::new((first + i + 1) as u32) - extent.lines;
        let ends = number(lines.next()?).differs(document);
        row.store(0, document - (last as u32 + 1));
        extent.store(&mut row[4..]);
        blank(row, !ends | document.is_zero());
        extent.lines = extent.lines.only_if(!ends);
        extent.postings = extent.postings.only_if(!ends);
        Ok(())
    })?;
    spread(extents, count)
}

/// Gives the documents new numbers, and keeps only the lines of those that have one, which are at
/// most `bound`. A row of `moves` is a document's first line, its new number or zero, and one;
/// or zeros.
pub(crate) fn renumber<S: Space>(
    lines: &mut Rows<S>,
    moves: Rows<S>,
    bound: u64,
) -> Result<Rows<S>> {
    let mut moves = spread(moves, lines.len())?;
    let (mut moves, mut successor) = (RowReader::new(&mut moves)?, Secret::<u32>::new(0));
    let mut kept = derive(lines, LINE, |_, line, kept| {
        let moved = moves.next()?;
        is_real(moved).assign(&mut successor, moved.load(0));
        kept.copy_from_slice(line);
        kept.store(NUMBER, successor);
        blank(kept, successor.is_zero() | !is_real(line));
        Ok(())
    })?;
    kept.compact(is_real)?;
    kept.resize(bound)?;
    Ok(kept)
}

/// How often each of the `terms` comes in each of the `count` documents after number `last`, whose
/// lines start at `first`. A row starts with a byte for each term.
pub(crate) fn tally<S: Space>(
    lines: &mut Rows<S>,
    first: u64,
    (last, count): (u64, u64),
    terms: &[Term],
) -> Result<Rows<S>> {
    let (space, len) = (lines.space().clone(), lines.len() - first);
    let (mut lines, mut scanner) = (RowReader::starting(lines, first)?, Scanner::new(terms)?);
    lines.next()?;
    let counts = generate(&space, 4 + terms.len() + 4, len, |_, row| {
        let document = number(lines.latest());
        scanner.scan(lines.latest());
        let ends = number(lines.next()?).differs(document);
        row.store(0, document - (last as u32 + 1));
        row[4..][..terms.len()].copy_from_slice(&scanner.counts);
        row.store(4 + terms.len(), document);
        blank(row, !ends | document.is_zero());
        scanner.restart(ends);
        Ok(())
    })?;
    spread(counts, count)
}

/// Counts terms in the lines of one document. A match is the top bit of a word.
struct Scanner<'a> {
    terms: &'a [Term],
    counts: Buffer,
    /// For each term, whether it matched the last token of the line before.
    carries: Vec<Secret<u64>>,
}

impl<'a> Scanner<'a> {
    fn new(terms: &'a [Term]) -> Result<Self> {
        let (counts, carries) = (Buffer::zeroed(terms.len())?, vec![Secret::new(0); terms.len()]);
        Ok(Self { terms, counts, carries })
    }

    fn scan(&mut self, line: &[Byte]) {
        let keys: [_; LINE_TOKENS] =
            std::array::from_fn(|i| line.load::<u64>(i * TOKEN) & KEY_BITS);
        // Where the term before matched, and where this one does, from the token before the line.
        let (mut even, mut odd) =
            ([Secret::new(0); 1 + LINE_TOKENS], [Secret::new(0); 1 + LINE_TOKENS]);
        let (mut before, mut matches) = (&mut even, &mut odd);
        for ((term, count), carry) in
            self.terms.iter().zip(&mut *self.counts).zip(&mut self.carries)
        {
            let anywhere = Secret::new(u64::MAX).only_if(!term.is_joined);
            let mut found = count.cast::<u64>();
            for i in 0..LINE_TOKENS {
                // Keys leave the top bit clear, so only a difference of zero borrows from it.
                matches[1 + i] = ((keys[i] ^ term.key) - 1) & (before[i] | anywhere);
                found += matches[1 + i] >> 63;
            }
            *count = found.min(u64::from(u8::MAX)).cast();
            matches[0] = std::mem::replace(carry, matches[LINE_TOKENS]);
            std::mem::swap(&mut before, &mut matches);
        }
    }

    /// Forgets the document, `when` it has ended.
    fn restart(&mut self, when: Choice) {
        blank(&mut self.counts, when);
        self.carries.iter_mut().for_each(|carry| *carry = carry.only_if(!when));
    }
}
