//! What a statement would do, and what the host would learn from it.
//!
//! The steps are those that would run. Where an operator waits for a count, this asks the function
//! that will pick it about each count.

use oubliette_operators::costs::Sizes;
use oubliette_operators::{
    Count, FEW_GROUPS, Grouping, Joining, LEAST_CLASS, Reader, Selection, Strategy, is_searched,
};
use oubliette_protocol::{
    Aggregate, Checked, JoinKind, JoinMethod, Result, SelectMethod, StorageMethod, Type, message,
};

use super::optimizer::{ALL, Optimizer};
use super::probe::Probe;
use super::step::{Fetch, IndexJoin, Operator, Source, Step};
use crate::catalog::Catalog;
use crate::mode::Mode;
use crate::storage::index::most_fetched;

const NOTHING: &str = "nothing more";
const EXPRESSIONS: &str = "the form of the expressions, and not their literals";
/// Into how many parts the possible counts are cut, to find where the choice of a select changes.
const SAMPLES: u64 = 256;

/// What is done, and what the host learns from it.
type Line = (String, &'static str);

pub(crate) fn explain(
    catalog: &Catalog,
    working: usize,
    statement: &Checked,
    parameters: &[Type],
    mode: Mode,
) -> Result<Vec<message::Step>> {
    let shows_bounds = !mode.settings.exact_counts;
    let mut text = Explainer { catalog, working, parameters, shows_bounds, lines: Vec::new() };
    let steps = match statement {
        Checked::Query(plan) | Checked::Draw(plan, _) => {
            let optimizer = Optimizer::new(catalog, mode, plan);
            let step = optimizer.result(Reader::Client)?;
            let result = if optimizer.is_padded() { "Result, padded" } else { "Result" };
            let learns = "the size of the reply, and whether the statement failed";
            text.sized(0, (result.into(), learns), &step);
            text.tree(1, &step)?;
            Vec::new()
        }
        Checked::Insert(insert) => {
            let mode = mode.for_source(&catalog.schemas[insert.table()]);
            let mut padded = false;
            if let Some(plans) = insert.plans() {
                text.push(0, ("Rows to insert".into(), NOTHING), None);
                for optimizer in plans.iter().map(|plan| Optimizer::new(catalog, mode, plan)) {
                    padded |= optimizer.is_padded();
                    text.tree(1, &optimizer.result(Reader::Product)?)?;
                }
            }
            catalog.describe_insert(insert, mode.settings, padded)
        }
        Checked::Change(change) => {
            let step = Optimizer::changed(catalog, mode, change)?;
            text.sized(0, ("Rows to change".into(), NOTHING), &step);
            text.tree(1, &step)?;
            catalog.describe_change(change, step.keeps_slot_order(catalog))
        }
        Checked::Definition => {
            let shows =
                "the definition but for its defaults, the table's size, and whether it failed";
            vec![["Change the catalog".into(), shows.into()]]
        }
    };
    text.lines.extend(steps.into_iter().map(|[action, learns]| message::Step { action, learns }));
    Ok(text.lines)
}

struct Explainer<'a> {
    catalog: &'a Catalog,
    /// The bytes of buffers that an operator may hold.
    working: usize,
    parameters: &'a [Type],
    /// Whether a step whose rows wait for a count is given with its bound.
    shows_bounds: bool,
    lines: Vec<message::Step>,
}

impl Explainer<'_> {
    fn tree(&mut self, depth: usize, step: &Step) -> Result<()> {
        self.line(depth, step)?;
        step.inputs.iter().try_for_each(|input| self.tree(depth + 1, input))
    }

    fn sized(&mut self, depth: usize, (mut action, learns): Line, step: &Step) {
        if self.shows_bounds && step.rows.is_none() && step.bounds.most < ALL {
            action += &format!(" [at most {}]", counted(step.bounds.most, "row"));
        }
        self.push(depth, (action, learns), step.rows);
    }

    fn push(&mut self, depth: usize, (action, learns): Line, rows: Option<u64>) {
        let rows = rows.map(|rows| format!(" [{}]", counted(rows, "row"))).unwrap_or_default();
        let action = format!("{}{action}{rows}", "  ".repeat(depth));
        self.lines.push(message::Step { action, learns: learns.into() });
    }

    #[inline(never)]
    fn line(&mut self, depth: usize, step: &Step) -> Result<()> {
        let line = match &step.operator {
            Operator::OneRow => ("Values".into(), NOTHING),
            Operator::Scan(source) => {
                let storage = self.catalog.schemas[source.table].storage();
                self.scan(step, *source, (storage == StorageMethod::Indexed).then_some(0))
            }
            Operator::InKeyOrder(source, index) => self.scan(step, *source, Some(*index)),
            Operator::LookUp(source, probe, fetch) => self.look_up(*source, probe, *fetch),
            Operator::Filter(conditions) => {
                let learns =
                    "the form of the conditions, and not their literals or which rows pass";
                let conditions = counted(conditions.len() as u64, "condition");
                self.push(depth, (format!("Filter by {conditions}"), learns), None);
                return Ok(());
            }
            Operator::Project(columns) => {
                let columns = counted(step.needed.among(columns).count() as u64, "column");
                self.push(depth, (format!("Compute {columns}"), EXPRESSIONS), None);
                return Ok(());
            }
            Operator::Select(selection) => self.select(step, *selection)?,
            Operator::Aggregate([], ..) => {
                ("Aggregate".into(), "the functions, and not how many rows they take in")
            }
            Operator::Aggregate(_, aggregates, grouping) => {
                self.group(step, aggregates, *grouping)?
            }
            Operator::FewGroups => (
                format!(
                    "Group in one pass if all rows have at most {FEW_GROUPS} groups, else as below"
                ),
                "whether all the table's rows have so few groups",
            ),
            Operator::Sort(_, wanted) => {
                let kept = (*wanted < ALL).then(|| format!(", keeping the first {wanted}"));
                let learns = "the columns to sort by, and not the order of the rows";
                (format!("Sort{}", kept.unwrap_or_default()), learns)
            }
            Operator::Only => {
                ("Keep the one row of a unique key".into(), "nothing of whether the key exists")
            }
            Operator::Limit(offset, count) => {
                let count = count.map_or("all".into(), |count| count.to_string());
                (format!("Limit {count}, offset {offset}"), "both numbers")
            }
            Operator::GroupLimit(.., offset, count) => {
                let count = count.map_or("all".into(), |count| count.to_string());
                let action = format!("Sort, and limit each group to {count}, offset {offset}");
                (action, "both numbers, and nothing of the groups")
            }
            Operator::Join(keys, kind, joining) => join(step, keys.is_empty(), kind, *joining),
            Operator::IndexJoin(join) => self.index_join(join),
            Operator::OncePerSlot(_) => {
                ("Keep each row once, by a sort".into(), "nothing of which rows repeat")
            }
            Operator::Union => ("Union all".into(), NOTHING),
            Operator::Member(_) => (
                format!("IN (subquery): {}", by_partner(step, 1)),
                "nothing of which rows are members",
            ),
            Operator::Let(_) => {
                let action = "Subquery as a value, then the step that uses it";
                (action.into(), "nothing of the value, or of whether there is one")
            }
            Operator::Window(windows) => {
                let sorts = !windows.is_sorted && !windows.keys.is_empty();
                let how = if sorts { "a sort and scans" } else { "scans" };
                let action =
                    format!("Window: {}, by {how}", counted(windows.calls.len() as u64, "value"));
                (
                    action,
                    "the functions and the kinds of frames, and nothing of the partitions or offsets",
                )
            }
            Operator::Repeat(count) => {
                let learns = match count {
                    Count::Shown => "the number of rows, and not the bounds",
                    Count::Class(_) => "the size class of the rows, and not the bounds",
                    Count::Padded(_) => "nothing of the bounds, or of the number of rows",
                };
                ("Series".into(), learns)
            }
            Operator::With => ("Steps in turn, then the query that reads them".into(), NOTHING),
            Operator::Hold(name, _) => (format!("Hold as step {name}"), NOTHING),
            Operator::Shared(name, ..) => (format!("Read step {name}"), NOTHING),
        };
        self.sized(depth, line, step);
        Ok(())
    }

    fn scan(
        &self,
        step: &Step,
        Source { table, projection }: Source,
        index: Option<usize>,
    ) -> Line {
        let schema = &self.catalog.schemas[table];
        let names = step.needed.among(projection.columns).map(|&at| &*schema.columns[at].name);
        let what = format!("{} ({})", schema.name, Vec::from_iter(names).join(", "));
        let action = match index {
            Some(index) => format!("Linear scan of index {} on {what}", schema.indexes[index].name),
            None => format!("Scan {what}"),
        };
        match self.catalog.tables[table].size.exact {
            true => (action, "the table, its number of rows, and these columns"),
            false => (action, "the table, its padded size, and these columns"),
        }
    }

    fn index(&self, source: Source, index: usize) -> String {
        let schema = &self.catalog.schemas[source.table];
        format!("index {} on {}", schema.indexes[index].name, schema.name)
    }

    fn index_join(&self, join: &IndexJoin) -> Line {
        let index = self.index(join.source, join.index);
        let mut action = format!("{}: look up each row in {index}", name_of(join.kind));
        if !join.conditions.is_empty() {
            action +=
                &format!(", and filter by {}", counted(join.conditions.len() as u64, "condition"));
        }
        (action, "the index, and nothing of which rows pair up, or how many")
    }

    fn look_up(&self, source: Source, probe: &Probe, fetch: Fetch) -> Line {
        let index = self.index(source, probe.index);
        let what = match probe.ranges.len() {
            _ if !probe.is_list() => "a range".into(),
            1 => "one value".into(),
            values => format!("{values} values"),
        };
        match fetch {
            Fetch::Each(_) if probe.is_unique => (
                format!("Look up one key in unique {index}"),
                "the index, and not the key or whether it exists",
            ),
            Fetch::Equal => (
                format!("Look up {what} in {index}"),
                "the index and how many rows have the value, and not the value",
            ),
            Fetch::RangeOrScan(scanned) => (
                format!(
                    "Look up {what} in {index}, or scan if over {} rows",
                    most_fetched(scanned)
                ),
                "the index and how many rows are in the range, and not its bounds",
            ),
            Fetch::Each(_) | Fetch::ClassOrScan(_)
                if probe.most_found(source.of(self.catalog)) <= LEAST_CLASS =>
            {
                (format!("Look up {what} in {index}"), "the index, and not which rows or how many")
            }
            Fetch::ClassOrScan(scanned) => (
                format!(
                    "Look up {what} in {index}, or scan if its class is over {} rows",
                    most_fetched(scanned)
                ),
                "the index and the size class of the rows that it finds, and not which",
            ),
            Fetch::Each(_) | Fetch::Padded(_) => (
                format!("Look up {what} in {index}, padded"),
                "the index, and not which rows or how many",
            ),
        }
    }

    fn types(&self, step: &Step) -> Result<Vec<Type>> {
        step.plan.types(&self.catalog.schemas, self.parameters)
    }

    fn select(&self, step: &Step, selection: Selection) -> Result<Line> {
        let width = selection.layout(&self.types(step)?, &step.needed).width();
        let method =
            |rows, kept| selection.method(Sizes { rows, kept, width, working: self.working });
        let how = match (selection.forced(), step.inputs[0].rows, selection.count) {
            (Some(method), ..) => format!("{method} (forced)"),
            (None, Some(rows), Count::Padded(padding)) => {
                method(rows, padding.min(rows)).to_string()
            }
            (None, Some(rows), Count::Shown) => rule(rows, &|kept| method(rows, kept)),
            (None, Some(rows), Count::Class(most)) if most <= LEAST_CLASS => {
                method(rows, most.min(rows)).to_string()
            }
            (None, _, Count::Class(_)) => "the cheapest for the size class".into(),
            (None, None, _) => "the cheapest for the counts".into(),
        };
        let learns = match (selection.forced(), selection.count) {
            (Some(SelectMethod::Continuous), Count::Shown) => {
                "how many rows are selected, and that they are adjacent"
            }
            (Some(SelectMethod::Continuous), Count::Class(most)) if most > LEAST_CLASS => {
                "the size class of the selected rows, and that they are adjacent"
            }
            (Some(SelectMethod::Continuous), _) => "that the selected rows are adjacent",
            (Some(SelectMethod::Large), _)
            | (_, Count::Padded(_) | Count::Class(..=LEAST_CLASS)) => {
                "nothing of which rows are selected, or how many"
            }
            (_, Count::Class(_)) => "the size class of the selected rows, and not which",
            (_, Count::Shown) => "how many rows are selected, and not which",
        };
        Ok((format!("Select: {how}"), learns))
    }

    fn group(&self, step: &Step, aggregates: &[Aggregate], grouping: Grouping) -> Result<Line> {
        let types = self.types(step)?;
        let by_size = |rows| grouping.strategy(aggregates, &types, rows, self.working);
        let how = match grouping.forced(aggregates).or(step.inputs[0].rows.map(by_size)) {
            Some(Strategy::Low) => "low cardinality".into(),
            Some(Strategy::High) => "high cardinality".into(),
            Some(Strategy::Sorted) => "of rows that are in order already".into(),
            Some(Strategy::LowUpTo(most)) => {
                format!("low cardinality up to {most} groups, else high")
            }
            None if matches!(grouping.count, Count::Class(LEAST_CLASS..)) => {
                "high cardinality".into()
            }
            None => "low cardinality if the groups are few for the rows, else high".into(),
        };
        let learns = match grouping.count {
            Count::Shown => "the number of groups, and not their keys or sizes",
            Count::Class(most) if most > LEAST_CLASS => {
                "the size class of the groups, and not their keys or sizes"
            }
            Count::Padded(_) | Count::Class(_) => "nothing of the groups or their number",
        };
        Ok((format!("Group: {how}"), learns))
    }
}

fn name_of(kind: &JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "Join",
        JoinKind::Left(_) => "Left join",
        JoinKind::Mark(_) => "Mark join",
    }
}

fn join(step: &Step, is_product: bool, kind: &JoinKind, joining: Joining) -> Line {
    let (marks, forms_pairs) = (matches!(kind, JoinKind::Mark(_)), *kind != JoinKind::Mark(None));
    let sizes = [0, 1].map(|side| step.inputs[side].rows.unwrap_or(ALL));
    let parent = joining.parent(kind, sizes);
    let (carries, kind) = (forms_pairs && joining.carries(kind), name_of(kind));
    let has_class = step.rows.is_none()
        && matches!(joining.count, Count::Class(most) if most > LEAST_CLASS)
        && !joining.unique.contains(&true);
    let by_class = "the size class of the pairs, and not which rows pair up";
    let how = match joining.method {
        _ if is_product => {
            return (
                format!("{kind}: every row with every other"),
                if has_class { by_class } else { NOTHING },
            );
        }
        JoinMethod::Merge if carries => "merge of two indexes, on a unique key",
        _ if carries => &format!("{}, on a unique key", by_partner(step, parent)),
        JoinMethod::Flat if !forms_pairs => by_partner(step, 1),
        JoinMethod::Flat | JoinMethod::Index => "flat, by a sort of both sides",
        JoinMethod::Merge => "merge of two indexes",
    };
    let learns = match joining.count {
        Count::Shown if forms_pairs => "the number of pairs, and not which rows pair up",
        _ if forms_pairs && has_class => by_class,
        _ => "nothing of which rows pair up, or how many",
    };
    let pairs = match joining.count {
        Count::Class(most) if marks && forms_pairs && has_class => {
            format!(", of at most {most} pairs")
        }
        _ => String::new(),
    };
    (format!("{kind}: {how}{pairs}"), learns)
}

/// How each row finds its one partner in the input at this position.
fn by_partner(step: &Step, parent: usize) -> &'static str {
    match step.inputs[parent].rows.map(|rows| is_searched(rows, JoinMethod::Flat)) {
        Some(true) => "in one pass, by a search of the small side",
        Some(false) => "flat, by a sort of both sides",
        None => "in one pass if one side is small, else by a sort of both",
    }
}

/// Which method each count of selected rows up to `rows` leads to.
fn rule(rows: u64, method: &dyn Fn(u64) -> SelectMethod) -> String {
    let powers = (0..rows.max(1).ilog2()).map(|bit| 1 << bit);
    let steps = (1..=SAMPLES).map(|part| rows.div_ceil(SAMPLES).saturating_mul(part).min(rows));
    let mut samples = Vec::from_iter(powers.chain(steps));
    samples.sort_unstable();
    // No rows take no work, whatever the method.
    let (mut text, mut low) = (String::new(), 1);
    for sample in samples {
        while method(low) != method(sample) {
            let mut high = sample;
            while low + 1 < high {
                let middle = low.midpoint(high);
                if method(middle) == method(low) { low = middle } else { high = middle }
            }
            text += &format!("{} up to {low} rows, ", method(low));
            low = high;
        }
        low = sample;
    }
    format!("{text}{}{}", if text.is_empty() { "" } else { "else " }, method(rows))
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
