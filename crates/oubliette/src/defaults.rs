//! The computed defaults of the columns that an import or a `COPY` leaves out.

use oubliette_protocol::{
    Action, Column, ColumnDefault, Failure, Result, Source, TableSchema, ValueExt,
};
use oubliette_sql::{Session, Text};

use crate::Value;

/// The default of a column, as the client computes it.
pub(crate) struct Computed {
    /// A table of that column alone.
    table: [TableSchema; 1],
    session: Session,
    /// Its value, unless each row has another.
    constant: Option<Value>,
}

impl Computed {
    /// That of `column`, if it has one. Fails if it takes the engine to compute.
    pub(crate) fn of(column: &Column, session: &Session) -> Result<Option<Self>> {
        if column.default != Some(ColumnDefault::Computed) {
            return Ok(None);
        }
        let table = [TableSchema::new("t", vec![column.clone()])];
        let default = Self { table, session: session.clone(), constant: None };
        let (first, second) = (default.value()?, default.value()?);
        Ok(Some(Self { constant: (first == second).then_some(first), ..default }))
    }

    /// The value for one row.
    pub(crate) fn value(&self) -> Result<Value> {
        if let Some(value) = &self.constant {
            return Ok(value.clone());
        }
        let text = Text::from("INSERT INTO t DEFAULT VALUES").in_session(&self.session);
        let planned = oubliette_sql::plan(text, &self.table, &[])?;
        match &planned.statement.action {
            Action::Insert { source: Source::Rows(_, types), .. } => {
                Value::decode(types[0], &planned.parameters)
            }
            _ => Err(self.refusal()),
        }
    }

    /// Makes it the constant default of `column`, which grows to hold it unless its width `is_fixed`.
    pub(crate) fn settle(self, column: &mut Column, is_fixed: bool) -> Result<()> {
        let value =
            column.admit(self.constant.as_ref().ok_or_else(|| self.refusal())?, is_fixed)?;
        column.default = Some(ColumnDefault::Constant(column.ty));
        column.hidden = Default::default();
        value.encode(column.ty, &mut column.hidden.cells)
    }

    fn refusal(&self) -> Failure {
        let name = &self.table[0].columns[0].name;
        Failure::unsupported(format!(
            "computing the default of column {name:?} while rows are loaded"
        ))
        .with_help("give its values, or use INSERT")
    }
}
