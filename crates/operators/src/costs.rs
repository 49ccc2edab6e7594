//! What each operator is expected to take, in nanoseconds, from public sizes alone.
//!
//! Each estimate counts an operator's steps and multiplies them by one constant. The constants come
//! from `cargo run --release -p oubliette-operators --example costs`, which times each operator in
//! plain memory over a grid of sizes, and prints the factor by which each constant should change.
//! Only their ratios matter. A word is eight bytes of a row.

use oubliette_protocol::SelectMethod;

use crate::Reader;
use crate::select::small_buffer_len;

/// Packing a word into fresh scratch memory.
const COPY: f64 = 6.5;
/// Taking a word through one layer of a compaction.
const ROUTE: f64 = 0.45;
/// The same in the buffer of the Small select, with its share of the packing.
const SIFT: f64 = 0.45;
/// Taking a word through one layer of a sort.
const COMPARE: f64 = 0.145;
/// Blending a word into the two buckets of the Hash select.
const BLEND: f64 = 15.0;
/// Taking a word through one level of an ORAM.
const ACCESS: f64 = 2.9;
/// Comparing a word of a row's key with that of one group.
const PROBE: f64 = 1.35;
/// Offering a row to one aggregate of one group.
const FOLD: f64 = 5.8;
/// Sending a word to the client. This alone is not measured: it stands for a link of 1 Gbit/s.
const SEND: f64 = 64.0;

/// The most of a sort's time that may go on finding out that a sort is needed.
const MOST_WASTED: f64 = 0.2;

/// The sizes on which the cost of a select depends.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The rows in the input, dead ones included.
    pub rows: u64,
    /// The rows in the result.
    pub kept: u64,
    /// The bytes in a row.
    pub width: usize,
    /// The bytes of buffers that an operator may hold.
    pub working: usize,
}

/// The time that a select takes once the rows have been counted.
pub fn select(method: SelectMethod, Sizes { rows, kept, width, working }: Sizes) -> f64 {
    let copy = copy(rows, width);
    match method {
        SelectMethod::Large => copy,
        SelectMethod::Compaction => {
            let held = compacted_at_once(rows, kept);
            let rounds = if held < rows { rows as f64 / (held - kept) as f64 } else { 1.0 };
            copy + rounds * compaction(held, width)
        }
        SelectMethod::Continuous => copy + compaction(kept.saturating_mul(2), width),
        SelectMethod::Small => {
            let len = small_buffer_len(kept, width, working) as u64;
            let passes = kept.div_ceil(len).max(1) as f64;
            let pass =
                cells(rows.div_ceil(len).saturating_mul(len), width) * (layers(len) + 3.0) * SIFT;
            passes * pass + (passes - 1.0) * copy + cells(kept, width) * COPY
        }
        SelectMethod::Hash => {
            let slots = kept.saturating_mul(5);
            cells(rows, width + 32) * BLEND + compaction(slots, width + 8) + sort(kept, width + 8)
        }
        SelectMethod::Naive => {
            cells(rows.saturating_add(kept), width + 128) * layers(kept).max(8.0) * ACCESS
        }
    }
}

/// How many of `rows` rows a compaction holds at a time, to keep `kept` of them.
pub(crate) fn compacted_at_once(rows: u64, kept: u64) -> u64 {
    let held = kept.saturating_mul(8).max(1 << 15);
    if held <= rows / 2 { held } else { rows }
}

/// The first of `methods` that costs least, with what its dead rows cost the reader.
pub(crate) fn cheapest(
    methods: impl Iterator<Item = SelectMethod>,
    sizes: Sizes,
    reader: Reader,
) -> SelectMethod {
    let Sizes { rows, kept, width, .. } = sizes;
    let dead = match reader {
        Reader::Client => cells(rows - kept, width) * SEND,
        Reader::Sort | Reader::Product => sort(rows, width) - sort(kept, width),
    };
    let cost =
        |method| select(method, sizes) + if method == SelectMethod::Large { dead } else { 0.0 };
    methods.min_by(|a, b| cost(*a).total_cmp(&cost(*b))).unwrap_or(SelectMethod::Compaction)
}

/// The time that it takes to read `rows` rows of `width` bytes into fresh memory.
pub fn copy(rows: u64, width: usize) -> f64 {
    cells(rows, width) * COPY
}

/// The time that it takes to sort `rows` rows of `width` bytes.
pub fn sort(rows: u64, width: usize) -> f64 {
    merge(rows, width) * (layers(rows) + 1.0) / 2.0
}

/// The time that it takes to merge two sorted runs that have `rows` rows in all.
pub fn merge(rows: u64, width: usize) -> f64 {
    rows as f64 * width.div_ceil(8) as f64 * layers(rows) * COMPARE
}

/// The time that it takes to compact `rows` rows of `width` bytes.
pub fn compaction(rows: u64, width: usize) -> f64 {
    cells(rows, width) * layers(rows) * ROUTE
}

/// The time that low-cardinality grouping takes for each group: to find its rows, and to fold them.
pub fn group(rows: u64, key_width: usize, aggregates: usize) -> [f64; 2] {
    [cells(rows, key_width) * PROBE, rows as f64 * aggregates as f64 * FOLD]
}

/// The most groups for which low-cardinality grouping beats a sort. If it is only `a_guess` that
/// there are so few, the work that a wrong guess wastes is bounded too.
pub(crate) fn few_groups(rows: u64, key_width: usize, aggregates: usize, a_guess: bool) -> u64 {
    let width = key_width + 8 * aggregates;
    let by_sorting = sort(rows, width) + compaction(rows, width);
    let [find, fold] = group(rows, key_width, aggregates);
    let most = by_sorting / (find + fold);
    (if a_guess { most.min(MOST_WASTED * by_sorting / find) } else { most }) as u64
}

/// The words in so many rows, and one more for each row's bookkeeping.
fn cells(rows: u64, width: usize) -> f64 {
    rows as f64 * (width.div_ceil(8) + 1) as f64
}

fn layers(rows: u64) -> f64 {
    f64::from(u64::BITS - rows.saturating_sub(1).leading_zeros())
}
