//! Times each operator in plain memory beside the optimizer's estimate, and prints the factor by
//! which each constant in `costs.rs` should change: the median over a grid of sizes.

use std::time::Instant;

use oubliette_operators::costs::{self, Sizes};
use oubliette_operators::{
    BoxStream, Context, Count, Grouping, Layout, Needed, Reader, Selection, aggregate, one_row,
    select,
};
use oubliette_primitives::{Byte, Heap, Random, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::SelectMethod::{Compaction, Hash, Large, Naive, Small};
use oubliette_protocol::{
    ABSENT_ROW, Aggregate, AggregateFunction, Expr, GroupingMethod, SelectMethod, Type, row_width,
};

const ROWS: [u64; 2] = [20_000, 200_000];
const TEXT_WIDTHS: [u16; 3] = [6, 30, 110];
const PERCENTS_KEPT: [u64; 3] = [1, 5, 30];
/// The least of so many times counts.
const RUNS: usize = 3;

/// A time that was measured and its estimate, in nanoseconds.
type Sample = [f64; 2];

fn main() -> Result<()> {
    let mut samples: [Vec<Sample>; 8] = Default::default();
    let [copy, route, sift, compare, blend, access, probe, fold] = &mut samples;
    for (rows, text) in ROWS.into_iter().flat_map(|rows| TEXT_WIDTHS.map(|text| (rows, text))) {
        let table = Table { rows, types: [Type::Varchar(text), Type::BigInt] };
        let width = row_width(&table.types);
        let large = table.select(Large, 100)?;
        copy.push(large);
        let [time, estimate] = table.select(Compaction, 30)?;
        route.push([time - large[0], estimate - large[1]]);
        for percent in PERCENTS_KEPT {
            sift.push(table.select(Small, percent)?);
        }
        blend.push(table.select(Hash, 5)?);
        if rows == ROWS[0] {
            access.push(table.select(Naive, 5)?);
        }
        let time = least(|| table.fill(100), |rows| rows.sort_by_bytes(width / 2))?;
        compare.push([time, costs::sort(rows, width)]);

        let [few, many, summed] = [table.group(4, 0)?, table.group(36, 0)?, table.group(36, 1)?];
        let [finding, folding] = costs::group(rows, table.types[0].cell_width(), 1);
        probe.push([many - few, 32.0 * finding]);
        if text == TEXT_WIDTHS[0] {
            fold.push([summed - many, 36.0 * folding]);
        }
    }
    let names = ["COPY", "ROUTE", "SIFT", "COMPARE", "BLEND", "ACCESS", "PROBE", "FOLD"];
    for (name, samples) in names.into_iter().zip(samples) {
        let mut ratios = Vec::from_iter(samples.iter().map(|[time, estimate]| time / estimate));
        ratios.sort_by(f64::total_cmp);
        let median = ratios[(ratios.len() - 1) / 2].midpoint(ratios[ratios.len() / 2]);
        println!("{name:<8} x {median:.2}, from {ratios:.2?}");
    }
    Ok(())
}

/// The least time that `work` takes on what `prepare` gives it.
fn least<T>(prepare: impl Fn() -> Result<T>, work: impl Fn(&mut T) -> Result<()>) -> Result<f64> {
    (0..RUNS).try_fold(f64::INFINITY, |best, _| {
        let (mut input, waited, start) = (prepare()?, waiting(), Instant::now());
        work(&mut input)?;
        Ok(best.min(start.elapsed().as_nanos() as f64 - (waiting() - waited)))
    })
}

/// The nanoseconds for which this thread has waited for a processor, where Linux tells.
fn waiting() -> f64 {
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    counts.split(' ').nth(1).and_then(|count| count.parse().ok()).unwrap_or(0.0)
}

/// Rows of one text and one number. Their values make no difference to any time.
struct Table {
    rows: u64,
    types: [Type; 2],
}

impl Table {
    fn layout(&self) -> Layout {
        Layout::plain(&self.types, &Needed::all(2))
    }

    fn fill(&self, percent_live: u64) -> Result<Rows<Heap>> {
        let mut rows = Rows::scratch(&Heap, row_width(&self.types), self.rows)?;
        rows.update(|number, row| {
            row[0] = Byte::new(if number % 100 < percent_live { 1 } else { ABSENT_ROW });
            row.store(1, Secret::new(number as u8 % 4));
            Ok(())
        })?;
        Ok(rows)
    }

    fn stream(&self, percent_live: u64) -> Result<BoxStream<'static>> {
        Ok(Box::new(self.layout().stream(self.fill(percent_live)?).sparse()))
    }

    /// The time of a select, less that of reading its input, which it does twice unless it is Large.
    fn select(&self, method: SelectMethod, percent: u64) -> Result<Sample> {
        let context = &Context::new(&[], &[])?;
        let time = |method, percent| {
            let selection =
                Selection { method: Some(method), count: Count::Shown, reader: Reader::Client };
            least(
                || self.stream(percent),
                |input| {
                    let random = &mut Random::from_seed([1; 32]);
                    select(&Heap, random, context, &mut **input, &self.layout(), selection)
                        .map(drop)
                },
            )
        };
        // With no live row, a select only counts.
        let reading = time(Small, 0)? * if method == Large { 1.0 } else { 2.0 };
        let (width, working) = (row_width(&self.types), Heap.working_bytes());
        let sizes = Sizes { rows: self.rows, kept: self.rows * percent / 100, width, working };
        Ok([time(method, percent)? - reading, costs::select(method, sizes)])
    }

    /// The time of low-cardinality grouping with room for so many `groups`, and so many `sums`.
    fn group(&self, groups: u64, sums: usize) -> Result<f64> {
        let (context, keys) = (&Context::new(&[], &[])?, &[Expr::Column(0)]);
        let argument = Some(Expr::Column(1));
        let sums =
            &vec![Aggregate { function: AggregateFunction::Sum, argument, distinct: false }; sums];
        let grouping = Grouping {
            method: Some(GroupingMethod::Low),
            count: Count::Padded(groups),
            is_sorted: false,
        };
        least(
            || self.stream(100),
            |input| {
                let input = std::mem::replace(input, one_row());
                aggregate(&Heap, context, input, keys, sums, grouping).map(drop)
            },
        )
    }
}
