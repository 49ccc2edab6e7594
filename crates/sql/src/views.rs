//! The plan by which a view is read without its tables.

use oubliette_protocol::{Column, Kind, Plan, Result, TableSchema, Timestamp, View};
use sqlparser::ast;

use crate::arguments::Arguments;
use crate::parameters::Parameters;
use crate::planner::Planner;
use crate::query::Relation;
use crate::{Now, Session, Zone};

/// The plan cannot follow a column as it widens, so it takes each to be at least this wide.
const LEAST_WIDTH: usize = 256;

/// The `tables` for a user who may read none that a view reads. Views that can be read so are tables.
pub fn with_views_as_tables(tables: &[TableSchema]) -> Option<Vec<TableSchema>> {
    let is_compiled =
        |table: &TableSchema| matches!(&table.kind, Kind::View(view) if view.compiled[0] > 0);
    let opaque = |table: &TableSchema| match is_compiled(table) {
        true => TableSchema { kind: Kind::Table, ..table.clone() },
        false => table.clone(),
    };
    tables.iter().any(is_compiled).then(|| tables.iter().map(opaque).collect())
}

/// What stays true of a relation for as long as a view reads it.
fn lasting(table: &TableSchema) -> TableSchema {
    let mut table = table.clone();
    (table.kind, table.constraints, table.indexes) = Default::default();
    for column in &mut table.columns {
        column.not_null = false;
        column.make_room(LEAST_WIDTH);
    }
    table
}

impl Planner<'_> {
    /// Gives `view` a compiled plan, and its `columns` room for that plan's values. A query that reads
    /// the session or draws at random gets none, since the reader could then choose its rows.
    pub(crate) fn compile_view(&self, query: &ast::Query, view: &mut View, columns: &mut [Column]) {
        let read = self.tables.iter().filter(|it| view.reads.iter().any(|read| read.0 == it.name));
        let tables = Vec::from_iter(read.map(lasting));
        let plan_in = |zone: Zone, time: Now| -> Result<(Plan, Parameters)> {
            let arguments = &mut Arguments::open(&[]);
            let session = Session { zone, started: time, received: time };
            let mut planner = Planner::new(&tables, arguments, self.path, session);
            planner.planned_at = time;
            let Relation { node, slots } = planner.query(query, &[])?;
            let values = planner.as_stored(&slots, columns)?;
            Ok((planner.project(node, values)?, planner.parameters))
        };
        let elsewhere = Zone::fixed(3600).unwrap_or_default();
        let plans =
            [plan_in(Zone::default(), Now::default()), plan_in(elsewhere, Now(Timestamp::MAX))];
        if let [Ok((plan, given)), Ok((other, others))] = plans
            && (&plan, &given.types, &*given.cells) == (&other, &others.types, &*others.cells)
            && let Ok(types) = plan.types(&tables, &given.types)
        {
            let widths =
                columns.iter_mut().zip(types).filter_map(|(it, ty)| Some((it, ty.width()?)));
            widths.for_each(|(column, width)| column.make_room(width.into()));
            view.compile(plan, (&given.types, &given.cells), &tables);
        }
    }
}
