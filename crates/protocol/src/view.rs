//! Views. A user who may read a view's tables plans its text in place of its name. Any other scans the
//! view as a table, and the engine then puts in the plan that the view's creator compiled.

use serde::{Deserialize, Serialize};

use crate::limits::MAX_COMPILED_VIEW;
use crate::{Action, Expr, Failure, Function, Hidden, JoinKind, Kind, Plan, Result, Source};
use crate::{Statement, TableSchema, Type, find_table, row_width};

/// The most bytes of compiled views that one statement may bring in.
const MOST_EXPANDED: usize = 16 * MAX_COMPILED_VIEW;

/// A named query.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// The tables and views that it names, each with the number of columns that it then had.
    pub reads: Vec<(String, usize)>,
    /// The bytes of its compiled plan, and of that plan's cells. Both are zero if it has none.
    pub compiled: [usize; 2],
    /// The query's text. The cells are the compiled plan, in CBOR, and then its own cells.
    #[serde(skip)]
    pub hidden: Hidden,
}

impl View {
    pub(crate) fn compiled_len(&self) -> usize {
        self.compiled[0].saturating_add(self.compiled[1])
    }

    /// Keeps a plan of the query, unless it is too large. Its scans must give the `tables`' columns,
    /// and are cast to those widths, so that the plan holds however the stored columns grow.
    pub fn compile(&mut self, mut plan: Plan, given: (&[Type], &[u8]), tables: &[TableSchema]) {
        plan.each_scan(&mut |scan| {
            let types = scan.types(tables, &[]).unwrap_or_default();
            let columns = types.iter().enumerate().map(|(at, ty)| at_width(at, *ty)).collect();
            *scan = Plan::Project { input: std::mem::replace(scan, Plan::OneRow).into(), columns };
        });
        let bytes = cbor4ii::serde::to_vec(Vec::new(), &(&plan, given.0)).unwrap_or_default();
        if bytes.len() + given.1.len() <= MAX_COMPILED_VIEW && decode(&bytes).is_some() {
            self.compiled = [bytes.len(), given.1.len()];
            self.hidden.cells = [&bytes, given.1].concat().into();
        }
    }
}

fn decode(bytes: &[u8]) -> Option<(Plan, Vec<Type>)> {
    cbor4ii::serde::from_slice(bytes).ok()
}

/// A column, which has the type `ty` but perhaps for its width.
fn at_width(column: usize, ty: Type) -> Expr {
    match ty.width() {
        Some(_) => Expr::Call(Function::Cast(ty), vec![Expr::Column(column)]),
        None => Expr::Column(column),
    }
}

impl Statement {
    /// Whether it scans any view. It must have been checked.
    pub fn scans_a_view(&self, tables: &[TableSchema]) -> bool {
        let is_view = |table: &TableSchema| matches!(table.kind, Kind::View(_));
        let mut found = false;
        if tables.iter().any(is_view) && !matches!(self.action, Action::Several(_)) {
            for plan in self.action.clone().plans_mut() {
                plan.each_scan(&mut |scan| {
                    found |= matches!(scan, Plan::Scan { table, .. } if find_table(tables, table).is_ok_and(is_view));
                });
            }
        }
        found
    }

    /// Puts the compiled plan of each view in the place of its scans, and of the views within those.
    /// It must have been checked, so that it cannot name the parameters that are added.
    ///
    /// `open` gives the plan of the view at a position, and appends its cells to the parameters'.
    pub fn expand_views(
        &mut self,
        tables: &[TableSchema],
        open: &mut dyn FnMut(usize, &View) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let mut room = MOST_EXPANDED;
        while self.scans_a_view(tables) {
            let (Self { action, parameters, .. }, mut outcome) = (&mut *self, Ok(()));
            let mut expand = |scan: &mut Plan| -> Result<()> {
                let Plan::Scan { table, columns } = scan else { return Ok(()) };
                let at = tables.iter().position(|it| it.name == *table).unwrap_or_default();
                let schema = find_table(tables, table)?;
                let Kind::View(view) = &schema.kind else { return Ok(()) };
                room = room.checked_sub(view.compiled_len()).ok_or_else(Failure::too_complex)?;
                let (mut plan, own) = schema.checked_plan(view, &open(at, view)?, tables)?;
                plan.shift_parameters(parameters.len());
                parameters.extend(own);
                let columns =
                    columns.iter().map(|&at| at_width(at, schema.columns[at].ty)).collect();
                *scan = Plan::Project { input: plan.into(), columns };
                Ok(())
            };
            for plan in action.plans_mut() {
                plan.each_scan(&mut |scan| outcome = outcome.clone().and_then(|()| expand(scan)));
            }
            outcome?;
            self.check(tables)?;
        }
        Ok(())
    }
}

impl TableSchema {
    /// The plan and the parameters in a view's `bytes`, if they stand by themselves, read only what
    /// the view names, and give its columns. Its creator is trusted no more than any client.
    fn checked_plan(&self, view: &View, bytes: &[u8], all: &[Self]) -> Result<(Plan, Vec<Type>)> {
        let unusable = || {
            let name = &self.name;
            Failure::denied(format!("permission denied: view {name:?} needs SELECT on its tables"))
        };
        let (mut plan, parameters) = decode(bytes).ok_or_else(unusable)?;
        let query =
            Statement { parameters, ..Statement::new(Action::Query { plan: plan.clone() }) };
        let types = query.check(all)?.result().to_vec();
        let mut is_sound = row_width(&query.parameters) == view.compiled[1]
            && types.len() == self.columns.len()
            && types.iter().zip(&self.columns).all(|(ty, column)| ty.is_like(column.ty));
        plan.each_scan(&mut |scan| {
            is_sound &=
                matches!(scan, Plan::Scan { table, .. } if self.reads().any(|it| it == table));
        });
        if is_sound { Ok((plan, query.parameters)) } else { Err(unusable()) }
    }
}

impl Action {
    /// Its own plans, and not those of any steps.
    fn plans_mut(&mut self) -> &mut [Plan] {
        match self {
            Self::Query { plan } | Self::Draw { plan, .. } => std::slice::from_mut(plan),
            Self::Update { rows, .. } | Self::Delete { rows, .. } => std::slice::from_mut(rows),
            Self::Insert { source: Source::Plans(plans), .. } => plans,
            _ => &mut [],
        }
    }
}

impl Plan {
    /// The plans and the expressions that it holds itself.
    fn parts_mut(&mut self) -> (Vec<&mut Self>, Vec<&mut Expr>) {
        match self {
            Self::OneRow | Self::Scan { .. } | Self::Target { .. } | Self::Shared { .. } => {
                (Vec::new(), Vec::new())
            }
            Self::Sort { input, keys: _ }
            | Self::Limit { input, offset: _, count: _ }
            | Self::GroupLimit { input, keys: _, groups: _, offset: _, count: _ }
            | Self::Repeat { input } => (vec![input], Vec::new()),
            Self::Filter { input, condition } => (vec![input], vec![condition]),
            Self::Project { input, columns } => (vec![input], columns.iter_mut().collect()),
            Self::Aggregate { input, keys, aggregates } => {
                let arguments = aggregates.iter_mut().filter_map(|it| it.argument.as_mut());
                (vec![input], keys.iter_mut().chain(arguments).collect())
            }
            Self::Window { input, keys: _, calls } => {
                (vec![input], calls.iter_mut().flat_map(|call| call.exprs_mut()).collect())
            }
            Self::Join { left, right, keys, kind } => {
                let condition = match kind {
                    JoinKind::Inner => None,
                    JoinKind::Left(condition) | JoinKind::Mark(condition) => condition.as_mut(),
                };
                (vec![left, right], keys.iter_mut().flatten().chain(condition).collect())
            }
            Self::Union(plans) => (plans.iter_mut().collect(), Vec::new()),
            Self::Member { input, value, set } => (vec![input, set], vec![value]),
            Self::Let { input, parameter: _, value } => (vec![input, value], Vec::new()),
            Self::With { steps, input } => (
                steps.iter_mut().map(|step| &mut step.1).chain([&mut **input]).collect(),
                Vec::new(),
            ),
        }
    }

    /// Lends each scan, and does not look into what takes its place.
    fn each_scan(&mut self, visit: &mut dyn FnMut(&mut Self)) {
        match self {
            Self::Scan { .. } => visit(self),
            _ => self.parts_mut().0.into_iter().for_each(|part| part.each_scan(visit)),
        }
    }

    fn shift_parameters(&mut self, by: usize) {
        if let Self::Let { parameter, .. } = self {
            *parameter += by;
        }
        let (plans, exprs) = self.parts_mut();
        plans.into_iter().for_each(|plan| plan.shift_parameters(by));
        exprs.into_iter().for_each(|expr| expr.shift_parameters(by));
    }
}

impl Expr {
    fn shift_parameters(&mut self, by: usize) {
        match self {
            Self::Column(_) => {}
            Self::Parameter(at) => *at += by,
            Self::Within { value, ranges } => {
                value.shift_parameters(by);
                ranges.iter_mut().for_each(|it| (it.low, it.high) = (it.low + by, it.high + by));
            }
            Self::Call(_, operands) => operands.iter_mut().for_each(|it| it.shift_parameters(by)),
        }
    }
}
