//! Rows that are computed once, and read by several steps.

use std::cell::RefCell;
use std::rc::Rc;

use oubliette_primitives::{Result, Space};
use oubliette_protocol::Type;

use crate::{Batch, BoxStream, Context, Layout, Needed, Shape, Stream, UNCHECKED, Want};

/// A place for some rows, which its clones share.
#[derive(Clone, Default)]
pub struct Shared<'a>(Rc<RefCell<Option<BoxStream<'a>>>>);

impl<'a> Shared<'a> {
    /// Computes the rows of `input`, and holds them in their order.
    ///
    /// # Leakage
    /// The number of rows, dead ones included.
    #[inline(never)]
    pub fn fill<S: Space + 'a>(
        &self,
        space: &S,
        context: &Context,
        mut input: BoxStream<'_>,
    ) -> Result<()> {
        let layout = Layout::plain(input.types(), &Needed::all(input.types().len()));
        context.admit("a query in WITH", input.rows(), layout.width())?;
        let rows = layout.pack(space, &mut *input)?;
        self.0.replace(Some(Box::new(layout.stream(rows).sparse_if(input.is_sparse()))));
        Ok(())
    }

    /// The given `columns` of the rows, each by its position and with its type.
    ///
    /// # Leakage
    /// None.
    pub fn stream(&self, columns: &[(usize, Type)]) -> Result<BoxStream<'a>> {
        let held = self.0.borrow();
        let Shape { rows, is_sparse, footprint, .. } = held.as_ref().ok_or(UNCHECKED)?.shape();
        let (columns, types) = columns.iter().copied().unzip();
        let shape = Shape { types: &[], rows, is_sparse, footprint };
        Ok(Box::new(Reading { source: self.clone(), columns, types, shape }))
    }
}

struct Reading<'a> {
    source: Shared<'a>,
    columns: Vec<usize>,
    types: Vec<Type>,
    /// All but the types.
    shape: Shape<'static>,
}

impl Stream for Reading<'_> {
    fn shape(&self) -> Shape<'_> {
        Shape { types: &self.types, ..self.shape }
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let mut source = self.source.0.borrow_mut();
        let batch = source.as_mut().ok_or(UNCHECKED)?.read(first, len, Want::All)?;
        let columns = self.columns.iter().map(|&at| batch.column(at).cloned().map(Some));
        Ok(Batch { columns: columns.collect::<Result<_>>()?, live: batch.live })
    }
}
