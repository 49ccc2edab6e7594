//! Volumes of shared blocks.

mod access;
mod data;
mod export;

use std::fmt;
use std::io::Read;
use std::ops::RangeInclusive;

use oubliette_protocol::message::{self, CHUNK_BYTES, Cells};
use oubliette_protocol::volume::{Grant, MAX_BLOCKS, Reply, Request, Shape, no_such_volume};
use oubliette_protocol::{Failure, SqlState};

pub use self::access::BlockRequest;
pub use self::data::VolumeData;
use crate::link::unexpected_reply;
use crate::users::padded_name;
use crate::{Permission, Result, Store};

/// The name and size of a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VolumeStatus {
    /// The volume's name.
    pub name: String,
    /// The number of blocks.
    pub blocks: u64,
    /// The bytes in each.
    pub block_size: usize,
}

impl VolumeStatus {
    pub(crate) fn of(Shape { name, blocks, block_size }: Shape) -> Self {
        Self { name, blocks, block_size }
    }
}

/// How far a long task on a volume has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VolumeProgress {
    /// The data of a new volume is being read into the store.
    #[non_exhaustive]
    Reading {
        /// The bytes so far.
        bytes: u64,
    },
    /// Blocks are being moved to random positions: those of a new volume, or all after a crash.
    #[non_exhaustive]
    Placing {
        /// The steps that have been taken.
        done: u64,
        /// The steps in all.
        total: u64,
    },
    /// The blocks of an export are being put in order.
    #[non_exhaustive]
    Sorting {
        /// The steps that have been taken.
        done: u64,
        /// The steps in all.
        total: u64,
    },
}

/// Only the owner may create or remove a volume; anyone else is [`Denied`](crate::ErrorKind::Denied).
impl Store {
    /// Creates a volume of up to 2^29 `blocks`, each of up to 64 KiB of zeros. That is quick and
    /// takes next to no room, whatever the size. Fails if the name is taken.
    ///
    /// # Leakage
    /// The name and the sizes.
    pub fn create_volume(&mut self, name: &str, blocks: u64, block_size: usize) -> Result<()> {
        self.load_volume(name, blocks, block_size, std::io::empty(), |_| ())
    }

    /// Like [`create_volume`](Self::create_volume), for a volume that starts with `data` and goes on
    /// with zeros. Fails, and creates nothing, if `data` cannot be read or does not fit. It is read to
    /// its end first, as by [`VolumeData::read_from`].
    ///
    /// # Leakage
    /// Also how many blocks `data` fills, and how long reading it took in all. To hide that time, read
    /// it into a [`VolumeData`] before the store is opened.
    pub fn load_volume(
        &mut self,
        name: &str,
        blocks: u64,
        block_size: usize,
        data: impl Read,
        mut progress: impl FnMut(VolumeProgress),
    ) -> Result<()> {
        let shape = Shape { name: name.into(), blocks, block_size };
        shape.check()?;
        let data = VolumeData::read_from(data.take(blocks * block_size as u64 + 1))?;
        self.send_volume(shape, data, &mut progress)
    }

    /// Like [`load_volume`](Self::load_volume), with just as many blocks as `data` needs. Gives that
    /// number.
    ///
    /// # Leakage
    /// The name and the sizes.
    pub fn load_volume_to_fit(
        &mut self,
        name: &str,
        block_size: usize,
        data: impl Read,
        mut progress: impl FnMut(VolumeProgress),
    ) -> Result<u64> {
        Shape { name: name.into(), blocks: 1, block_size }.check()?;
        let data = VolumeData::read_from(data.take(MAX_BLOCKS * block_size as u64 + 1))?;
        let blocks = data.size().div_ceil(block_size as u64);
        let shape = Shape { name: name.into(), blocks, block_size };
        self.send_volume(shape, data, &mut progress).map(|()| blocks)
    }

    /// Removes a volume, with its blocks and permissions. Fails if there is none of that name.
    ///
    /// # Leakage
    /// The name.
    pub fn remove_volume(&mut self, name: &str) -> Result<()> {
        self.volume_request(Request::Remove(name.into())).map(drop)
    }

    /// Every volume, sorted by name. Any user may ask.
    ///
    /// # Leakage
    /// That it was called.
    pub fn volumes(&mut self) -> Result<Vec<VolumeStatus>> {
        self.refresh_catalog()?;
        let mut all: Vec<VolumeStatus> =
            self.catalog.volumes.iter().cloned().map(VolumeStatus::of).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    /// The volume of this name. Fails if there is none.
    ///
    /// # Leakage
    /// That it was called.
    pub fn volume(&mut self, name: &str) -> Result<Volume<'_>> {
        self.refresh_catalog()?;
        let shape = self.catalog.volumes.iter().find(|shape| shape.name == name).cloned();
        let shape = shape.ok_or_else(|| no_such_volume(name))?;
        Ok(Volume { store: self, shape, progress: Box::new(|_| ()) })
    }

    /// Creates a volume. Its `data` comes at one pace, where a file would speed up at a hole.
    pub(crate) fn send_volume(
        &mut self,
        shape: Shape,
        mut data: VolumeData,
        progress: &mut dyn FnMut(VolumeProgress),
    ) -> Result<()> {
        shape.check()?;
        self.volume_request(Request::Create(shape.clone()))?;
        if let Err(error) = self.send_blocks(&shape, &mut data, progress) {
            // It only frees what was sent, which the next request would do too.
            let _ = self.link.call(message::Request::Cancel);
            return Err(error);
        }
        self.repeat_until_done(&|| Request::Finish, progress)
    }

    fn send_blocks(
        &mut self,
        shape: &Shape,
        data: &mut dyn Read,
        progress: &mut dyn FnMut(VolumeProgress),
    ) -> Result<()> {
        let (full, mut bytes) = (CHUNK_BYTES / shape.block_size * shape.block_size, 0);
        loop {
            let mut cells = Cells::default();
            let chunk = cells.with_room(full);
            let len = data.take(full as u64).read_to_end(chunk).map_err(|error| {
                shape
                    .failure(SqlState::IO_ERROR, format!("cannot read the data: {error}"))
                    .with_help("nothing was created")
            })?;
            if len > 0 {
                chunk.resize(len.next_multiple_of(shape.block_size), 0);
                self.volume_request(Request::Load(cells))?;
                bytes += len as u64;
                progress(VolumeProgress::Reading { bytes });
            }
            if len < full {
                return Ok(());
            }
        }
    }

    /// Makes a request until it is done.
    fn repeat_until_done(
        &mut self,
        request: &dyn Fn() -> Request,
        progress: &mut dyn FnMut(VolumeProgress),
    ) -> Result<()> {
        loop {
            match self.volume_request(request())? {
                Reply::Working { done, total } => progress(VolumeProgress::Placing { done, total }),
                Reply::Done => return Ok(()),
                _ => return Err(unexpected_reply().into()),
            }
        }
    }

    fn volume_request(&mut self, request: Request) -> Result<Reply> {
        match self.link.call(message::Request::Volume(request))? {
            message::Reply::Volume(reply) => Ok(reply),
            _ => Err(unexpected_reply().into()),
        }
    }
}

/// Numbered blocks of one size, which users share as the owner allows.
///
/// ```
/// use oubliette::{ErrorKind, Options, Permission};
///
/// # let folder = tempfile::tempdir()?;
/// # let (keys, path) = (folder.path().join("keys"), folder.path().join("store"));
/// let mut store = Options::new().home(&keys).create(&path)?;
/// store.add_user("reader", "a long password")?;
/// store.create_volume("scans", 1_000_000, 4096)?;
/// let mut scans = store.volume("scans")?;
/// scans.write(7, b"an image")?;
/// scans.grant("reader", Permission::Read, 0..=99)?;
/// # drop(scans);
/// store.close()?;
///
/// let mut store = Options::new().home(&keys).user("reader", "a long password").open(&path)?;
/// let mut scans = store.volume("scans")?;
/// assert!(scans.read(7)?.starts_with(b"an image"));
/// assert_eq!(scans.write(7, b"a forgery").unwrap_err().kind(), ErrorKind::Denied);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// After a crash, and after each start of an enclave, the first call waits until every block has a
/// fresh position; [`on_progress`](Self::on_progress) can show that.
///
/// # Leakage
/// For a read or a write, only which volume it is for. Not the user, the block, which of the two it
/// is, or whether it was allowed, denied or out of range. For several blocks at once, also how many.
pub struct Volume<'a> {
    store: &'a mut Store,
    shape: Shape,
    progress: Box<dyn FnMut(VolumeProgress) + Send + 'a>,
}

impl fmt::Debug for Volume<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Volume")
            .field("name", &self.shape.name)
            .field("blocks", &self.blocks())
            .field("block_size", &self.block_size())
            .finish_non_exhaustive()
    }
}

impl<'a> Volume<'a> {
    /// Calls `progress` again and again while the blocks get fresh positions.
    #[must_use]
    pub fn on_progress(self, progress: impl FnMut(VolumeProgress) + Send + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// The number of blocks. They count from zero.
    pub fn blocks(&self) -> u64 {
        self.shape.blocks
    }

    /// The bytes in each block.
    pub fn block_size(&self) -> usize {
        self.shape.block_size
    }

    /// Gives `user` just this `permission` on `blocks`, from their next request on.
    ///
    /// Fails if there is no such user, or if the range is empty or passes the last block. Anyone but
    /// the owner is [`Denied`](crate::ErrorKind::Denied).
    ///
    /// # Leakage
    /// That a grant was made on this volume. Not the user, the permission, the range or its size.
    pub fn grant(
        &mut self,
        user: &str,
        permission: Permission,
        blocks: RangeInclusive<u64>,
    ) -> Result<()> {
        self.count(&blocks)?;
        if *blocks.end() >= self.shape.blocks {
            return Err(self.out_of_range(*blocks.end()).into());
        }
        loop {
            let grant = Grant::new(
                &self.shape.name,
                padded_name(user)?,
                permission.in_transit(),
                blocks.clone(),
            );
            // The engine leaves the name out of its failures, whose length the host sees.
            let reply = self.store.link.call(message::Request::Volume(Request::Grant(grant)));
            match reply.map_err(|failure| failure.at(format_args!("grant to {user:?}")))? {
                message::Reply::Volume(Reply::Done) => return Ok(()),
                message::Reply::Volume(Reply::Stale) => self.refresh()?,
                _ => return Err(unexpected_reply().into()),
            }
        }
    }

    /// Gives every block a fresh position now, if the next read or write would have to wait for that.
    ///
    /// # Leakage
    /// That it was called.
    pub fn refresh(&mut self) -> Result<()> {
        self.store
            .repeat_until_done(&|| Request::Refresh(self.shape.name.clone()), &mut self.progress)
    }

    /// The number of `blocks`. Fails if there are none.
    fn count(&self, blocks: &RangeInclusive<u64>) -> Result<u64> {
        if blocks.is_empty() {
            let message = format!("the range {}-{} is empty", blocks.start(), blocks.end());
            let failure = self.shape.failure(SqlState::INVALID_PARAMETER, message);
            return Err(failure.with_help("the first block must not come after the last").into());
        }
        Ok((blocks.end() - blocks.start()).saturating_add(1))
    }

    fn out_of_range(&self, block: u64) -> Failure {
        let help = format!("its blocks are 0 to {}", self.shape.blocks.saturating_sub(1));
        let message = format!("block {block} is out of range");
        self.shape.failure(SqlState::NUMBER_OUT_OF_RANGE, message).with_help(help)
    }
}
