//! Streams that lend, pick, convert or pair up the rows and columns of others.

use oubliette_operators::{Batch, BoxStream, Context, Needed, Shape, Stream, Want, project};
use oubliette_primitives::Result;
use oubliette_protocol::{Expr, Function, Type};

/// Some columns of a stream, each as a given type. A value that does not fit becomes another.
pub(crate) struct Conversion {
    context: Context,
    columns: Vec<Expr>,
}

impl Conversion {
    /// Of the column at each position, to the type beside it.
    pub(crate) fn of(columns: impl IntoIterator<Item = (usize, Type)>) -> Result<Self> {
        let columns = columns.into_iter().map(|(at, ty)| cast(Expr::Column(at), ty));
        Ok(Self { context: Context::new(&[], &[])?, columns: columns.collect() })
    }

    /// Of the first columns, to these types.
    pub(crate) fn to(types: &[Type]) -> Result<Self> {
        Self::of(types.iter().copied().enumerate())
    }

    pub(crate) fn apply<'a>(&'a self, rows: &'a mut dyn Stream) -> Result<BoxStream<'a>> {
        let columns = self.columns.iter().map(|column| match column {
            Expr::Call(Function::Cast(ty), operands)
                if matches!(operands[..], [Expr::Column(at)] if rows.types()[at] == *ty) =>
            {
                &operands[0]
            }
            _ => column,
        });
        let columns = Vec::from_iter(columns);
        project(&self.context, lend(rows), columns, &Needed::all(self.columns.len()))
    }
}

pub(crate) fn cast(value: Expr, ty: Type) -> Expr {
    Expr::Call(Function::Cast(ty), vec![value])
}

/// The same rows, for an operator that wants to own them.
pub(crate) fn lend<'a>(rows: &'a mut dyn Stream) -> BoxStream<'a> {
    Box::new(rows)
}

/// Each row of `left`, followed by that of `right`, which says whether it is live.
pub(crate) fn side_by_side<'a>(left: BoxStream<'a>, right: BoxStream<'a>) -> BoxStream<'a> {
    Box::new(SideBySide { types: [left.types(), right.types()].concat(), left, right })
}

struct SideBySide<'a> {
    left: BoxStream<'a>,
    right: BoxStream<'a>,
    types: Vec<Type>,
}

impl Stream for SideBySide<'_> {
    fn shape(&self) -> Shape<'_> {
        let right = self.right.shape();
        Shape {
            types: &self.types,
            footprint: right.footprint + self.left.shape().footprint,
            ..right
        }
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let mut columns = self.left.read(first, len, Want::All)?.columns;
        let right = self.right.read(first, len, Want::All)?;
        columns.extend(right.columns);
        Ok(Batch { columns, live: right.live })
    }
}
