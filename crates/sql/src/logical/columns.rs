//! The columns of one statement.

use oubliette_protocol::{Expr, Type};

/// Names one column throughout a statement. Each use of a table has its own.
pub(crate) type ColumnId = usize;

/// The positions of a stored column: its table's in the catalog, and its own in that table.
#[derive(Clone, Copy)]
pub(crate) struct StoredColumn {
    pub(crate) table: usize,
    pub(crate) column: usize,
}

#[derive(Default)]
pub(crate) struct Columns(Vec<(Type, Option<StoredColumn>)>);

impl Columns {
    /// A new column that is computed.
    pub(crate) fn add(&mut self, ty: Type) -> ColumnId {
        self.push(ty, None)
    }

    /// A new column for each of a table's, in order.
    pub(crate) fn add_table(&mut self, table: usize, types: Vec<Type>) -> Vec<ColumnId> {
        let columns = types.into_iter().enumerate();
        columns.map(|(column, ty)| self.push(ty, Some(StoredColumn { table, column }))).collect()
    }

    pub(crate) fn add_like(&mut self, other: ColumnId) -> ColumnId {
        self.push(self.ty(other), self.origin(other))
    }

    fn push(&mut self, ty: Type, origin: Option<StoredColumn>) -> ColumnId {
        self.0.push((ty, origin));
        self.0.len() - 1
    }

    pub(crate) fn ty(&self, id: ColumnId) -> Type {
        self.0[id].0
    }

    pub(crate) fn origin(&self, id: ColumnId) -> Option<StoredColumn> {
        self.0[id].1
    }

    /// Which use of a table a stored column belongs to: the id of that table's first column there.
    pub(crate) fn scan_of(&self, id: ColumnId) -> Option<ColumnId> {
        self.origin(id).map(|origin| id - origin.column)
    }

    /// The type of a bound expression, given those of the statement's parameters.
    pub(crate) fn type_of(&self, expr: &Expr, parameters: &[Type]) -> Option<Type> {
        match expr {
            Expr::Column(id) => Some(self.ty(*id)),
            Expr::Parameter(at) => Some(parameters[*at]),
            Expr::Within { .. } => Some(Type::Boolean),
            Expr::Call(function, operands) => {
                let types = operands.iter().map(|operand| self.type_of(operand, parameters));
                function.result(&types.collect::<Option<Vec<_>>>()?).ok()
            }
        }
    }
}
