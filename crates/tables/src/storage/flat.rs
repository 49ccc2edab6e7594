//! Flat storage: one memory for each column, with its cells back to back at their [`stored_width`],
//! and one more that marks the free slots.
//!
//! Writing to a secret position takes a sweep. So a few changes wait in a backlog, and are all made
//! in one sweep before the next scan. That happens at public times, and shows only their number.

use oubliette_operators::{
    Batch, Needed, Shape, Stream, Vector, Want, for_each_batch, stored_width,
};
use oubliette_primitives::{
    Buffer, Byte, Choice, MemoryId, Persistent, Result, Rows, Secret, SecretBytes,
};
use oubliette_protocol::{Type, row_width};

use crate::storage::images::{self, FREE, Images, Order, TAIL};
use crate::storage::stoppable::Stoppable;
use crate::storage::sweep::{Target, sweep};

/// The backlog holds at most one image for so many slots.
const SLOTS_PER_WAITING: u64 = 8;
/// Each commit rewrites the backlog's last page, so its pages are small.
const BACKLOG_PAGE: usize = 4096;
/// The most bytes of a column that are blanked at a time.
const BLANK_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(crate) struct Flat {
    pub slots: u64,
    /// The table's types, and then [`FREE`].
    pub types: Vec<Type>,
    /// The name of each column's memory.
    pub memories: Vec<u64>,
    /// The name of the memory that holds the images that are waiting, oldest first.
    pub backlog: u64,
    /// For each column, whether an image in the backlog may change it.
    pub behind: Vec<bool>,
}

impl Flat {
    pub(crate) fn create<S: Persistent>(space: &S, types: &[Type]) -> Result<Self> {
        let types = [types, &[FREE]].concat();
        let create = |unit| Ok(space.id(&space.create(0, unit)?).0);
        let memories = types.iter().map(|_| create(0)).collect::<Result<_>>()?;
        let (backlog, behind) = (create(BACKLOG_PAGE)?, vec![false; types.len()]);
        Ok(Self { slots: 0, types, memories, backlog, behind })
    }

    fn table_types(&self) -> &[Type] {
        &self.types[..self.types.len() - 1]
    }

    fn column<S: Persistent>(&self, space: &S, at: usize) -> Result<Rows<S>> {
        Rows::over(space, space.open(MemoryId(self.memories[at]))?, stored_width(self.types[at]))
    }

    fn marks<S: Persistent>(&self, space: &S) -> Result<Rows<S>> {
        self.column(space, self.table_types().len())
    }

    fn backlog<S: Persistent>(&self, space: &S) -> Result<Rows<S>> {
        let width = row_width(self.table_types()) + row_width(&TAIL);
        Rows::over(space, space.open(MemoryId(self.backlog))?, width)
    }

    /// The needed ones of `columns`, with a row for each slot. Unless it is `sparse`, the caller
    /// knows that no slot is free.
    pub(crate) fn scan<S: Persistent>(
        &self,
        space: &S,
        columns: &[usize],
        needed: &Needed,
        sparse: bool,
    ) -> Result<Scan<S>> {
        self.catch_up(space)?;
        let open = |(output, &at)| needed.contains(output).then(|| self.column(space, at));
        Ok(Scan {
            rows: self.slots,
            types: columns.iter().map(|&at| self.types[at]).collect(),
            columns: columns
                .iter()
                .enumerate()
                .map(|c| open(c).transpose())
                .collect::<Result<_>>()?,
            marks: sparse.then(|| self.marks(space)).transpose()?,
        })
    }

    /// As [`scan`](Self::scan), of whole rows.
    pub(crate) fn scan_all<S: Persistent>(&self, space: &S, sparse: bool) -> Result<Scan<S>> {
        let width = self.table_types().len();
        self.scan(space, &Vec::from_iter(0..width), &Needed::all(width), sparse)
    }

    /// Adds a slot for each row of `added`, which is free if the row is dead.
    pub(crate) fn append<S: Persistent>(
        &mut self,
        space: &S,
        added: &mut dyn Stream,
    ) -> Result<()> {
        let (end, sparse) = (self.slots, added.is_sparse());
        self.resize(space, end + added.rows())?;
        let columns = (0..self.table_types().len()).map(|at| self.column(space, at));
        let (mut columns, mut marks) = (columns.collect::<Result<Vec<_>>>()?, self.marks(space)?);
        let mut buffer = Buffer::default();
        for_each_batch(space, added, &mut |first, batch| {
            if sparse {
                let free = batch.live.iter().flat_map(|&live| [(!live).to_word(); 2]);
                marks.write(end + first, &Vec::from_iter(free))?;
            }
            columns.iter_mut().enumerate().try_for_each(|(at, column)| {
                let len = batch.live.len() * column.width();
                buffer.resize(buffer.len().max(len))?;
                batch.column(at)?.scatter(&mut buffer[..len], column.width(), 0);
                column.write(end + first, &buffer[..len])
            })
        })
    }

    /// Makes an empty table one of so many free slots.
    pub(crate) fn reserve<S: Persistent>(&mut self, space: &S, slots: u64) -> Result<()> {
        self.resize(space, slots)?;
        self.marks(space)?.update(|_, mark| {
            mark.fill(Byte::new(1));
            Ok(())
        })
    }

    /// Gives each slot of `images` the `columns` of its image, among which the marks come last.
    /// If they are few and in no order, that is put off.
    pub(crate) fn write<S: Persistent>(
        &mut self,
        space: &S,
        images: &mut Images<S>,
        columns: &Needed,
        order: Order,
    ) -> Result<()> {
        let changed = Vec::from_iter((0..self.types.len()).map(|at| columns.contains(at)));
        if !changed.contains(&true) {
            return Ok(());
        }
        let room = self.slots / SLOTS_PER_WAITING;
        if order != Order::Any || images.len() > room {
            self.catch_up(space)?;
            return self.sweep(space, &mut images.rows, &changed, order);
        }
        let mut backlog = self.backlog(space)?;
        if backlog.is_empty() {
            self.behind.fill(false);
        }
        self.behind.iter_mut().zip(changed).for_each(|(behind, changed)| *behind |= changed);
        images::append(&mut backlog, &mut images.rows)?;
        if backlog.len() > room { self.catch_up(space) } else { Ok(()) }
    }

    /// Empties the backlog, and the cells of the free slots. Unless it is `sparse`, there are none.
    pub(crate) fn blank<S: Persistent>(&mut self, space: &S, sparse: bool) -> Result<()> {
        self.catch_up(space)?;
        if !sparse {
            return Ok(());
        }
        let mut marks = self.marks(space)?;
        for at in 0..self.table_types().len() {
            let mut column = self.column(space, at)?;
            let (width, mark_width) = (column.width(), marks.width());
            let step = (BLANK_BYTES.min(space.working_bytes() / 4) / width).max(1);
            let (mut cells, mut free) = (Buffer::default(), Buffer::default());
            let zeros = Buffer::zeroed(width)?;
            for first in (0..self.slots).step_by(step) {
                let len = (self.slots - first).min(step as u64) as usize;
                cells.resize(len * width)?;
                free.resize(len * mark_width)?;
                column.read(first, &mut cells)?;
                marks.read(first, &mut free)?;
                for (cell, mark) in cells.chunks_exact_mut(width).zip(free.chunks(mark_width)) {
                    cell.assign_if(mark[0].is_nonzero(), &zeros);
                }
                column.write(first, &cells)?;
            }
        }
        Ok(())
    }

    fn catch_up<S: Persistent>(&self, space: &S) -> Result<()> {
        let mut backlog = self.backlog(space)?;
        if backlog.is_empty() {
            return Ok(());
        }
        let _whole = Stoppable::forbid(space);
        self.sweep(space, &mut backlog, &self.behind, Order::Any)?;
        backlog.resize(0)
    }

    fn sweep<S: Persistent>(
        &self,
        space: &S,
        images: &mut Rows<S>,
        changed: &[bool],
        order: Order,
    ) -> Result<()> {
        let (mut targets, mut offset) = (Vec::new(), 0);
        for (at, ty) in self.types.iter().enumerate() {
            if changed[at] {
                targets.push(Target { column: self.column(space, at)?, offset });
            }
            offset += ty.cell_width();
        }
        sweep(images, order, &mut targets, self.slots)
    }

    /// The positions of the first `len` free slots, in eight bytes each. Any past the last free
    /// slot mean nothing.
    pub(crate) fn free_slots<S: Persistent>(&self, space: &S, len: u64) -> Result<Rows<S>> {
        self.catch_up(space)?;
        let mut positions = Rows::scratch(space, size_of::<u64>(), self.slots)?;
        let mut word = [Byte::new(0); size_of::<u64>()];
        self.marks(space)?.scan(|at, mark| {
            word.store(0, mark[0].is_nonzero().select(Secret::new(at), Secret::new(u64::MAX)));
            positions.write(at, &word)
        })?;
        positions.compact(|word| word.load::<u64>(0).differs(u64::MAX))?;
        positions.resize(len)?;
        Ok(positions)
    }

    /// Moves the rows to the front, in order, and keeps so many `slots`, which must hold them all.
    pub(crate) fn compact<S: Persistent>(&mut self, space: &S, slots: u64) -> Result<()> {
        if slots == 0 {
            self.backlog(space)?.resize(0)?;
            return self.resize(space, 0);
        }
        let mut rows = self.scan_all(space, true)?;
        let mut images = Images::of_rows(space, self.table_types(), &mut rows, 0)?;
        drop(rows);
        images.keep_first(slots)?;
        self.resize(space, 0)?;
        self.append(space, &mut images)
    }

    /// Keeps the first `slots` slots. Only the `recent` last images of the backlog can be of others,
    /// and those must not reach the rows that will next take their places.
    pub(crate) fn truncate<S: Persistent>(
        &mut self,
        space: &S,
        slots: u64,
        recent: u64,
    ) -> Result<()> {
        if slots == self.slots {
            return Ok(());
        }
        let mut backlog = self.backlog(space)?;
        let mut image = Buffer::zeroed(backlog.width())?;
        for at in backlog.len().saturating_sub(recent)..backlog.len() {
            backlog.read(at, &mut image)?;
            let (real, position) = images::position(&image);
            images::set_position(&mut image, real & position.less(slots), position);
            backlog.write(at, &image)?;
        }
        self.resize(space, slots)
    }

    fn resize<S: Persistent>(&mut self, space: &S, slots: u64) -> Result<()> {
        self.slots = slots;
        (0..self.types.len()).try_for_each(|at| self.column(space, at)?.resize(slots))
    }

    pub(crate) fn destroy<S: Persistent>(self, space: &S) -> Result<()> {
        let mut memories = self.memories.into_iter().chain([self.backlog]);
        memories.try_for_each(|id| space.free(space.open(MemoryId(id))?))
    }
}

/// Some columns of a flat table, as a [`Stream`].
pub(crate) struct Scan<S: Persistent> {
    rows: u64,
    types: Vec<Type>,
    columns: Vec<Option<Rows<S>>>,
    /// Which slots are free, unless none is.
    marks: Option<Rows<S>>,
}

impl<S: Persistent> Stream for Scan<S> {
    fn shape(&self) -> Shape<'_> {
        let footprint = self.columns.iter().chain([&self.marks]).flatten().map(Rows::width).sum();
        Shape { types: &self.types, rows: self.rows, is_sparse: self.marks.is_some(), footprint }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let cells = |column: &mut Rows<S>| column.fetch(first, len);
        let mut columns = vec![None; self.types.len()];
        for (at, column) in self.columns.iter_mut().enumerate() {
            if let Some(column) = column.as_mut().filter(|_| want.includes(at)) {
                columns[at] = Some(Vector::stored(self.types[at], cells(column)?));
            }
        }
        let live = match &mut self.marks {
            Some(marks) => cells(marks)?.chunks(marks.width()).map(|m| m[0].is_zero()).collect(),
            None => vec![Choice::TRUE; len],
        };
        Ok(Batch { columns, live })
    }
}
