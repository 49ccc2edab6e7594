//! Selects: the ways to gather the live rows of a stream, in their order.
//!
//! The rows are counted first. Each algorithm is then told how many rows to give, which is that
//! count, its class or the padding, and gives so many: the first live rows, then dead ones.

mod continuous;
mod counted;
mod hash;
mod naive;
mod small;

use oubliette_primitives::{Random, Result, Rows, Secret, Space};
use oubliette_protocol::{SelectMethod, Type};

use crate::class::{LEAST_CLASS, size_class_within};
use crate::costs::{self, Sizes};
use crate::scalar::clear_unless;
use crate::sieve::{Mesh, Sieve};
use crate::{Context, Layout, Needed, RowStream, Stream};
use counted::Counted;
pub(crate) use small::buffer_len as small_buffer_len;

/// Rows that take fewer bytes than this are compacted without being counted first.
const WORTH_COUNTING: u64 = 64 << 10;

/// What the host learns of the number of rows that an operator gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// The number itself.
    Shown,
    /// Its [size class](crate::size_class), to which dead rows make it up. It is known to be at most this.
    Class(u64),
    /// Nothing. Dead rows make up this many, or as many as there could be if that is fewer. More
    /// live rows fail the statement.
    Padded(u64),
}

impl Count {
    /// The number of rows to give, where `live` of `rows` are live and each takes `width` bytes.
    pub(crate) fn settle(
        self,
        context: &Context,
        live: Secret<u64>,
        rows: u64,
        width: usize,
    ) -> u64 {
        match self {
            Self::Class(most) => size_class_within(
                live,
                context.least_class()..=most.min(rows),
                context.most_admitted(width),
            ),
            Self::Shown => live.declassify("the row count of a result"),
            Self::Padded(padding) if padding >= rows => rows,
            Self::Padded(padding) => {
                context.check_padding(live.greater(padding), "a result", padding);
                padding
            }
        }
    }
}

/// What reads the rows of a select, and so what it costs to leave dead ones among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// The client, to which they travel.
    Client,
    /// An operator that sorts them.
    Sort,
    /// One that multiplies them, so that none may be left.
    Product,
}

/// How to [`select`].
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    /// The method that is forced, if one is.
    pub method: Option<SelectMethod>,
    /// What shows of the number of live rows.
    pub count: Count,
    /// What reads the rows.
    pub reader: Reader,
}

impl Selection {
    /// How the needed columns are packed for the reader.
    pub fn layout(self, types: &[Type], needed: &Needed) -> Layout {
        match self.reader {
            Reader::Sort => Layout::tight(types, needed, &[], 0),
            Reader::Client | Reader::Product => Layout::plain(types, needed),
        }
    }

    /// The method, if it is the same whatever the sizes.
    pub fn forced(self) -> Option<SelectMethod> {
        self.method.filter(|&method| self.allows(method))
    }

    /// The method for these sizes: the one that is forced, or else the cheapest. That is never
    /// [`SelectMethod::Continuous`], which shows that the rows lie together. If no row is dropped,
    /// none is moved.
    pub fn method(self, sizes: Sizes) -> SelectMethod {
        use SelectMethod::{Compaction, Hash, Large, Naive, Small};
        self.forced().unwrap_or_else(|| {
            if self.count == Count::Shown && is_slight(sizes) {
                return Compaction;
            }
            if self.count != Count::Shown && sizes.kept == sizes.rows {
                return Large;
            }
            let large = (self.count == Count::Shown && self.allows(Large)).then_some(Large);
            let methods = large.into_iter().chain([Compaction, Small, Hash, Naive]);
            costs::cheapest(methods, sizes, self.reader)
        })
    }

    /// The number of rows that come out, dead ones included, if it follows from those that go in.
    pub fn rows(self, rows: Option<u64>) -> Option<u64> {
        match self.count {
            _ if self.forced() == Some(SelectMethod::Large) => rows,
            Count::Padded(padding) => rows.map(|rows| rows.min(padding)),
            Count::Class(most) => {
                rows.map(|rows| rows.min(most)).filter(|rows| *rows <= LEAST_CLASS)
            }
            Count::Shown => None,
        }
    }

    fn allows(self, method: SelectMethod) -> bool {
        (method, self.reader) != (SelectMethod::Large, Reader::Product)
    }
}

fn is_slight(Sizes { rows, width, working, .. }: Sizes) -> bool {
    rows.saturating_mul(width as u64) < WORTH_COUNTING.min(working as u64 / 4)
}

/// The rows that a select gave.
pub struct Selected<S: Space> {
    /// The rows, packed.
    pub rows: Rows<S>,
    /// Whether some may be dead.
    pub is_sparse: bool,
}

impl<S: Space> Selected<S> {
    /// Every row of `stream`, which is ObliDB's Large select.
    ///
    /// # Leakage
    /// The number of rows, dead ones included.
    ///
    /// # Errors
    /// If the `context` does not [admit](Context::admit) so many.
    pub fn all(
        space: &S,
        context: &Context,
        stream: &mut dyn Stream,
        layout: &Layout,
    ) -> Result<Self> {
        context.admit("a result", stream.rows(), layout.width())?;
        Self::copy(space, stream, layout)
    }

    fn copy(space: &S, stream: &mut dyn Stream, layout: &Layout) -> Result<Self> {
        Ok(Self { rows: layout.pack(space, stream)?, is_sparse: stream.is_sparse() })
    }

    /// The rows as a stream, given their layout.
    pub fn into_stream(self, layout: Layout) -> RowStream<S> {
        layout.stream(self.rows).sparse_if(self.is_sparse)
    }

    /// The rows, with each dead one made into an [`ABSENT_ROW`](oubliette_protocol::ABSENT_ROW)
    /// and zeros.
    ///
    /// # Leakage
    /// None.
    pub fn into_blanked(mut self) -> Result<Rows<S>> {
        if self.is_sparse {
            self.rows.update(|_, row| {
                let live = Layout::is_live(row);
                clear_unless(row, live);
                Layout::mark(row, live);
                Ok(())
            })?;
        }
        Ok(self.rows)
    }

    /// The live rows alone.
    ///
    /// # Leakage
    /// How many they are.
    pub fn into_dense(mut self) -> Result<Rows<S>> {
        if self.is_sparse {
            let live = self.rows.compact(Layout::is_live)?;
            self.rows.resize(live.declassify("the row count of a result"))?;
        }
        Ok(self.rows)
    }
}

/// The live rows of `stream`, in order, packed into scratch memory. Under a class or padding, and after
/// [`SelectMethod::Large`], dead rows stand among them.
///
/// More live rows than the padding fail the `context`, and so do live rows that lie apart under
/// [`SelectMethod::Continuous`].
///
/// # Leakage
/// The number of rows, and what the [`Count`] shows of how many are live, unless the method is
/// forced to be [`SelectMethod::Large`].
pub fn select<S: Space>(
    space: &S,
    random: &mut Random,
    context: &Context,
    stream: &mut dyn Stream,
    layout: &Layout,
    selection: Selection,
) -> Result<Selected<S>> {
    let (all, forced) = (sizes(space, stream, layout, stream.rows()), selection.forced());
    let keeps_all = forced == Some(SelectMethod::Large) || !stream.is_sparse();
    match selection.count {
        Count::Shown | Count::Class(_) if keeps_all => {
            return Selected::all(space, context, stream, layout);
        }
        Count::Shown if forced.is_none() && is_slight(all) => {
            return Ok(Selected { rows: collect(space, stream, layout)?, is_sparse: false });
        }
        _ => {}
    }
    let stream = &mut Counted::new(space, stream, layout.needed())?;
    let kept = selection.count.settle(context, stream.live, all.rows, all.width);
    let method = selection.method(Sizes { kept, ..all });
    admit(context, method, Sizes { kept, ..all })?;
    let rows = match method {
        SelectMethod::Large => return Selected::copy(space, stream, layout),
        _ if kept == 0 => Rows::scratch(space, layout.width(), 0)?,
        SelectMethod::Naive => naive::select(space, random, stream, layout, kept)?,
        SelectMethod::Continuous => continuous::select(space, context, stream, layout, kept)?,
        SelectMethod::Small => small::select(space, stream, layout, kept)?,
        SelectMethod::Hash => hash::select(space, random, context, stream, layout, kept)?,
        SelectMethod::Compaction => compact(space, stream, layout, kept)?,
    };
    Ok(Selected { rows, is_sparse: selection.count != Count::Shown })
}

/// The live rows of `stream`, in order, and no others, whatever the settings. No limit applies.
///
/// # Leakage
/// The number of rows, and how many of them are live.
pub fn collect<S: Space>(space: &S, stream: &mut dyn Stream, layout: &Layout) -> Result<Rows<S>> {
    if !stream.is_sparse() || is_slight(sizes(space, stream, layout, 0)) {
        return Selected::copy(space, stream, layout)?.into_dense();
    }
    let stream = &mut Counted::new(space, stream, layout.needed())?;
    let live = stream.live.declassify("the row count of a result");
    first(space, stream, layout, live, |_, _| Ok(()))
}

/// Fails unless the `context` admits the rows that `method` would hold.
pub(crate) fn admit(context: &Context, method: SelectMethod, sizes: Sizes) -> Result<()> {
    let held = match method {
        SelectMethod::Large => sizes.rows,
        SelectMethod::Compaction => costs::compacted_at_once(sizes.rows, sizes.kept),
        _ => sizes.kept,
    };
    context.admit("a result", held, sizes.width)
}

/// `kept` of the rows of `stream`, which has at least so many: the first live ones, then dead ones.
/// `admit` may refuse the method that is picked.
pub(crate) fn first<S: Space>(
    space: &S,
    stream: &mut dyn Stream,
    layout: &Layout,
    kept: u64,
    admit: impl FnOnce(SelectMethod, Sizes) -> Result<()>,
) -> Result<Rows<S>> {
    let methods = [SelectMethod::Compaction, SelectMethod::Small].into_iter();
    let sizes = sizes(space, stream, layout, kept);
    let method = costs::cheapest(methods, sizes, Reader::Product);
    admit(method, sizes)?;
    match method {
        SelectMethod::Small => small::select(space, stream, layout, kept),
        _ => compact(space, stream, layout, kept),
    }
}

fn compact<S: Space>(
    space: &S,
    stream: &mut dyn Stream,
    layout: &Layout,
    kept: u64,
) -> Result<Rows<S>> {
    let mesh = Mesh { kept, capacity: costs::compacted_at_once(stream.rows(), kept) };
    let compact = |rows: &mut Rows<S>| rows.compact(Layout::is_live).map(drop);
    let mut sieve = Sieve::new(space, mesh, layout.width(), &compact)?;
    layout.each_packed(space, stream, &mut |_, rows| sieve.pour(rows))?;
    sieve.finish()
}

fn sizes(space: &impl Space, stream: &dyn Stream, layout: &Layout, kept: u64) -> Sizes {
    Sizes { rows: stream.rows(), kept, width: layout.width(), working: space.working_bytes() }
}
