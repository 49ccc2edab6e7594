//! From steps to a chain of operators.

use oubliette_operators::{
    BoxStream, FewGroups, Joining, Needed, Selection, Side, admit_pairs, aggregate, assign, filter,
    group_limit, join, join_selected, limit, member, one_row, project, repeat, select, sort, union,
    window,
};
use oubliette_primitives::{Persistent, Result};
use oubliette_protocol::{Expr, JoinKind};

use super::Query;
use super::step::{Operator, Source, Step, passed};
use crate::storage::index::key_order;
use crate::storage::table::Storage;

impl<'a, S: Persistent + 'a> Query<'a, '_, '_, S> {
    pub(super) fn stream(&mut self, step: &Step<'a>) -> Result<BoxStream<'a>> {
        let (space, context, Step { needed, inputs, .. }) =
            (self.storage.space, self.context, step);
        match &step.operator {
            Operator::OneRow => Ok(one_row()),
            Operator::Scan(source) => self.scan(*source, needed),
            Operator::InKeyOrder(source, index) => self.in_key_order(*source, *index, needed),
            Operator::LookUp(source, probe, fetch) => self.look_up(step, *source, probe, *fetch),
            Operator::Filter(conditions) => {
                filter(context, self.stream(&inputs[0])?, conditions.clone())
            }
            Operator::Project(columns) => {
                project(context, self.stream(&inputs[0])?, *columns, needed)
            }
            Operator::Select(selection) => self.select(step, *selection),
            Operator::Aggregate(keys, aggregates, grouping) => {
                aggregate(space, context, self.stream(&inputs[0])?, keys, aggregates, *grouping)
            }
            Operator::FewGroups => self.few_groups(step),
            Operator::Sort(keys, wanted) => {
                sort(space, context, self.stream(&inputs[0])?, keys, *wanted, needed)
            }
            Operator::Only => limit(space, context, self.stream(&inputs[0])?, 0, Some(1), needed),
            Operator::Limit(offset, count) => {
                limit(space, context, self.stream(&inputs[0])?, *offset, *count, needed)
            }
            &Operator::GroupLimit(keys, groups, offset, count) => {
                let kept = offset..offset.saturating_add(count.unwrap_or(u64::MAX));
                group_limit(space, context, self.stream(&inputs[0])?, (keys, groups), kept, needed)
            }
            Operator::Join(keys, kind, joining) => self.join(step, keys, kind, *joining),
            Operator::IndexJoin(join) => self.index_join(step, join),
            &Operator::OncePerSlot(column) => {
                let slot = [key_order(column)];
                group_limit(space, context, self.stream(&inputs[0])?, (&slot, 1), 0..1, needed)
            }
            Operator::Union => {
                union(space, context, &mut inputs.iter().map(|part| self.stream(part)), needed)
            }
            Operator::Member(value) => self.member(step, value),
            Operator::Let(parameter) => {
                assign(space, context, *parameter, &mut *self.stream(&inputs[0])?)?;
                self.stream(&inputs[1])
            }
            Operator::Window(windows) => {
                window(space, context, self.stream(&inputs[0])?, *windows, needed)
            }
            Operator::Repeat(count) => {
                repeat(space, context, self.stream(&inputs[0])?, *count, needed)
            }
            Operator::With => inputs.iter().try_fold(one_row(), |_, step| self.stream(step)),
            Operator::Hold(_, place) => {
                place.fill(space, context, self.stream(&inputs[0])?).map(|()| one_row())
            }
            Operator::Shared(_, place, columns) => place.stream(columns),
        }
    }

    #[inline(never)]
    pub(super) fn allow_for(&self, table: usize) {
        self.context.allow_for(self.catalog.bytes(table));
    }

    #[inline(never)]
    pub(super) fn scan(&mut self, source: Source, needed: &Needed) -> Result<BoxStream<'a>> {
        self.allow_for(source.table);
        let (schema, table) = source.of(self.catalog);
        table.scan(schema, source.projection, needed, self.storage)
    }

    #[inline(never)]
    fn in_key_order(
        &mut self,
        source: Source,
        index: usize,
        needed: &Needed,
    ) -> Result<BoxStream<'a>> {
        self.allow_for(source.table);
        let (schema, table) = source.of(self.catalog);
        table.in_key_order((schema, index), source.projection, needed, self.storage)
    }

    #[inline(never)]
    fn select(&mut self, step: &Step<'a>, selection: Selection) -> Result<BoxStream<'a>> {
        if let Operator::Join(keys, kind @ JoinKind::Inner, joining) = step.inputs[0].operator {
            let sides = (self.sides(&step.inputs[0], keys, kind)?, &step.needed);
            let Storage { space, forest, .. } = self.storage;
            return join_selected(
                (*space, forest.random()),
                self.context,
                sides,
                joining,
                selection,
            );
        }
        let input = self.stream(&step.inputs[0])?;
        self.gather(input, step, selection)
    }

    /// Apart from [`select`](Self::select), whose frame stays on the stack while its input runs.
    #[inline(never)]
    fn gather(
        &mut self,
        mut input: BoxStream<'a>,
        step: &Step<'a>,
        selection: Selection,
    ) -> Result<BoxStream<'a>> {
        let layout = selection.layout(input.types(), &step.needed);
        let Storage { space, forest, .. } = self.storage;
        let rows = select(*space, forest.random(), self.context, &mut *input, &layout, selection)?;
        Ok(Box::new(rows.into_stream(layout)))
    }

    #[inline(never)]
    fn few_groups(&mut self, Step { inputs, .. }: &Step<'a>) -> Result<BoxStream<'a>> {
        let (space, context) = (self.storage.space, self.context);
        if let (&Operator::Scan(source), &Operator::Aggregate(keys, aggregates, _)) =
            (&inputs[0].operator, &inputs[1].operator)
        {
            self.allow_for(source.table);
            let (schema, table) = source.of(self.catalog);
            let needed = &inputs[0].needed;
            let settled = table.scan_settled(schema, source.projection, needed, self.storage)?;
            if FewGroups::suit(context, settled.types(), keys, aggregates)
                && let Some(mut groups) = FewGroups::of(space, context, settled, keys)?
            {
                if table.drift.appended > 0 {
                    let appended = table.scan_appended(source.projection, needed, space)?;
                    groups = groups.and(space, context, appended, keys)?;
                }
                let rows = self.stream(inputs[1].inputs[0].unselected())?;
                return groups.aggregate(space, context, rows, (keys, aggregates));
            }
        }
        self.stream(&inputs[1])
    }

    #[inline(never)]
    fn join(
        &mut self,
        step: &Step<'a>,
        keys: &'a [[Expr; 2]],
        kind: &'a JoinKind,
        joining: Joining,
    ) -> Result<BoxStream<'a>> {
        join(self.storage.space, self.context, self.sides(step, keys, kind)?, kind, joining)
    }

    fn sides(
        &mut self,
        Step { needed, inputs, rows, bounds, .. }: &Step<'a>,
        keys: &'a [[Expr; 2]],
        kind: &JoinKind,
    ) -> Result<[Side<'a>; 2]> {
        // Where the pairs are known in advance, a chain of joins is refused before its first.
        admit_pairs(self.context, rows.unwrap_or(0))?;
        let [of_left, of_right] = passed(needed, kind, inputs[0].plan.width());
        let (left_keys, right_keys) = keys.iter().map(|[left, right]| (left, right)).unzip();
        let left = Side { rows: self.stream(&inputs[0])?, keys: left_keys, needed: of_left };
        let right = Side { rows: self.stream(&inputs[1])?, keys: right_keys, needed: of_right };
        self.hide_pairs(bounds)?;
        Ok([left, right])
    }

    #[inline(never)]
    fn member(&mut self, step: &Step<'a>, value: &'a Expr) -> Result<BoxStream<'a>> {
        let [needed, _] = step.needed.clone().split(step.inputs[0].plan.width());
        let input = Side { rows: self.stream(&step.inputs[0])?, keys: vec![value], needed };
        member(self.storage.space, self.context, input, self.stream(&step.inputs[1])?)
    }
}
