//! `ORDER BY`, `LIMIT` and `OFFSET`.

use oubliette_primitives::{Result, Space};
use oubliette_protocol::{SortKey, Type};

use crate::collect::{dense, drop_dead};
use crate::sieve::Sieve;
use crate::{Batch, BoxStream, Layout, Needed, Stream, Want, collect};

/// The fewest rows that a sieve sorts at a time.
const LEAST_SIEVE: u64 = 256;

/// The live rows of `input` in the order of `keys`. Ties keep their order. Rows after the first
/// `wanted` may be left out.
///
/// # Leakage
/// The number of rows, how many of them are live, and `wanted`.
pub fn sort<'a, S: Space + 'a>(
    space: &S,
    mut input: BoxStream<'_>,
    keys: &[SortKey],
    wanted: u64,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let layout = Layout::keyed(input.types(), needed, keys, Layout::number_len(input.rows()));
    let mut rows;
    if let Some(sieve) = Sieve::new(space, &layout, input.rows(), wanted, LEAST_SIEVE) {
        rows = sieve.run(&mut *input, |rows| rows.sort(layout.key_len()))?;
        drop_dead(&mut rows)?;
    } else {
        rows = collect(space, &mut *input, &layout)?;
        drop(input);
        rows.sort(layout.key_len())?;
    }
    Ok(Box::new(layout.stream(rows)))
}

/// At most `count` live rows of `input`, after the first `offset`.
///
/// # Leakage
/// Both numbers, the number of rows, and how many of them are live.
pub fn limit<'a, S: Space + 'a>(
    space: &S,
    input: BoxStream<'a>,
    offset: u64,
    count: Option<u64>,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let input = dense(space, input, needed)?;
    let rows = input.rows().saturating_sub(offset).min(count.unwrap_or(u64::MAX));
    Ok(Box::new(Window { input, offset, rows }))
}

struct Window<'a> {
    input: BoxStream<'a>,
    offset: u64,
    rows: u64,
}

impl Stream for Window<'_> {
    fn types(&self) -> &[Type] {
        self.input.types()
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn footprint(&self) -> usize {
        self.input.footprint()
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        self.input.read(self.offset + first, len, want)
    }
}
