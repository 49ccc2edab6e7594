//! The inverted index from the forward one.

use oubliette_primitives::{Byte, Error, Persistent, Result, Rows, Scheme, Secret, SecretBytes};
use oubliette_protocol::documents::LINE_TOKENS;

use super::{CELL, Form, Index, KEY, levels, pack};
use crate::context::{Blocks, Context, under};
use crate::forward::{KEY_BITS, frequency, number, tokens};
use crate::passes::{RowReader, append, derive, gather, generate, reshape, reversed};

/// A posting is a key and the cell of a list, both high byte first. Padding is zeros.
const POSTING: usize = KEY + CELL;

impl<S: Persistent> Index<S> {
    /// The index of `lines`, which hold at most so many `documents` and `postings`. The postings
    /// are a power of two, and more than one block holds.
    pub fn build(
        cx: &mut Context<S>,
        lines: &mut Rows<S>,
        documents: u64,
        postings: u64,
    ) -> Result<Self> {
        if postings >> 32 != 0 {
            return Err(Error::Invalid("the index would pass two billion entries"));
        }
        let mut postings = gather(
            reshape(derive(lines, LINE_TOKENS * POSTING, write_postings)?, POSTING)?,
            postings,
        )?;
        postings.sort_by_bytes(POSTING)?;

        let size = cx.layout.index_block as usize;
        let keys = derive(&mut postings, KEY, |_, posting, key| {
            key.store(0, posting.load_ordered::<u64>(0));
            Ok(())
        })?;
        let mut leaves = reshape(keys, size)?;
        let branches = branches(&mut leaves)?;
        let mut load = |blocks| -> Result<Blocks<S>> {
            Ok(under!(cx.layout, Scheme::load(blocks, &mut cx.random)?))
        };
        let (leaves, branches, mut runs) = (load(leaves)?, load(branches)?, runs(&mut postings)?);
        drop(postings);
        let mut array = |form| load(reshape(cells(&mut runs, form, documents)?, size)?);
        let arrays = [leaves, branches, array(Form::Presence)?, array(Form::Frequency)?];
        Ok(Self { documents, lines: lines.len(), arrays })
    }
}

fn write_postings(_: u64, line: &[Byte], postings: &mut [Byte]) -> Result<()> {
    let document = (number(line) - 1) << 8;
    for (token, posting) in tokens(line).zip(postings.chunks_exact_mut(POSTING)) {
        let real = frequency(token).is_nonzero();
        posting.store_ordered(0, (token & KEY_BITS).only_if(real));
        posting.store_ordered(KEY, (document | frequency(token)).only_if(real));
    }
    Ok(())
}

/// The levels of the B-tree above `leaves`.
fn branches<S: Persistent>(leaves: &mut Rows<S>) -> Result<Rows<S>> {
    let (space, size) = (leaves.space().clone(), leaves.width());
    let (fan_out, mut all) = ((size / KEY) as u64, Rows::scratch(&space, size, 0)?);
    let mut latest = None;
    for blocks in levels(leaves.len(), fan_out).skip(1) {
        let below = latest.as_mut().unwrap_or(&mut *leaves);
        let (len, mut below) = (below.len(), RowReader::new(below)?);
        let keys = generate(&space, KEY, blocks * fan_out, |i, key| {
            key.store(
                0,
                if i < len { below.next()?.load(size - KEY) } else { Secret::new(u64::MAX) },
            );
            Ok(())
        })?;
        append(&mut all, latest.insert(reshape(keys, size)?))?;
    }
    Ok(all)
}

// A row of runs is a posting's cell, where its word's run starts, and how long that is.
const START: usize = CELL;
const LEN: usize = START + 4;

fn runs<S: Persistent>(postings: &mut Rows<S>) -> Result<Rows<S>> {
    let (mut key, mut start) = (Secret::<u64>::new(0), Secret::new(0));
    let mut starts = derive(postings, LEN, |i, posting, row| {
        posting.load::<u64>(0).differs(key).assign(&mut start, Secret::new(i as u32));
        key = posting.load(0);
        row.store(0, posting.load_ordered::<u32>(KEY));
        row.store(START, start);
        Ok(())
    })?;
    let (mut at, mut end) = (starts.len() as u32, Secret::new(starts.len() as u32));
    let mut backwards = reversed(&mut starts, LEN + 4, |posting, row| {
        let start = posting.load::<u32>(START);
        row[..LEN].copy_from_slice(posting);
        row.store(LEN, end - start);
        at -= 1;
        start.equals(at).assign(&mut end, start);
    })?;
    drop(starts);
    reversed(&mut backwards, LEN + 4, |from, row| row.copy_from_slice(from))
}

/// The cells of every run: its list, or if there is room for that, its vector and then zeros.
fn cells<S: Persistent>(runs: &mut Rows<S>, form: Form, documents: u64) -> Result<Rows<S>> {
    let (space, len) = (runs.space().clone(), runs.len());
    let is_list = |run: &[Byte]| run.load::<u32>(LEN).less(form.cells(documents) as u32);
    let mut cells = {
        let mut runs = RowReader::new(runs)?;
        pack(&space, len, len, |_| {
            let run = runs.next()?;
            let (place, bits) = form.place(run.load(0));
            Ok((run.load::<u32>(START) + place, bits.only_if(!is_list(run))))
        })?
    };
    let mut runs = RowReader::new(runs)?;
    cells.update(|_, cell| {
        let run = runs.next()?;
        cell.store(0, is_list(run).select(run.load::<u32>(0), cell.load(0)));
        Ok(())
    })?;
    Ok(cells)
}
