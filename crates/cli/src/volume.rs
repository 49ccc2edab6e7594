//! The `volume` commands.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use indicatif::ProgressBar;
use oubliette::toolkit::MAX_BLOCK_SIZE;
use oubliette::{Permission, Store, Volume, VolumeProgress, VolumeStatus};
use zeroize::Zeroizing;

use crate::connection::Connection;
use crate::failure::{Failure, Result, tell};
use crate::output::{counted, printable};
use crate::progress::bar;

#[derive(Subcommand)]
pub enum Command {
    /// Create a volume of zeros, or of a file's bytes
    #[command(
        after_help = "Example:\n  oubliette volume create clinic scans --blocks 1000000 --block-size 4096"
    )]
    Create(Create),
    /// Print a whole block on standard output
    #[command(after_help = "Example:\n  oubliette volume read clinic scans 42 > scan.bin")]
    Read(Block),
    /// Replace a block with standard input, padded with zeros
    #[command(after_help = "Example:\n  oubliette volume write clinic scans 42 < scan.bin")]
    Write(Block),
    /// Set what a user may do with a range of blocks
    #[command(
        after_help = "Example:\n  oubliette volume grant clinic scans nurse read --blocks 0-999"
    )]
    Grant(Grant),
    /// List the volumes and their sizes
    #[command(after_help = "Example:\n  oubliette volume list clinic")]
    List(Connection),
    /// Remove a volume, with its blocks and permissions
    #[command(after_help = "Example:\n  oubliette volume remove clinic scans")]
    Remove(Named),
}

#[derive(Args)]
pub struct Named {
    #[command(flatten)]
    store: Connection,
    /// The volume's name
    volume: String,
}

#[derive(Args)]
pub struct Create {
    #[command(flatten)]
    named: Named,
    /// The number of blocks, at most 536870912
    #[arg(long, value_name = "N")]
    blocks: u64,
    /// The size of a block, such as 4096 or 24KiB; at most 64KiB
    #[arg(long, value_name = "BYTES", value_parser = size)]
    block_size: usize,
    /// Start with this file's bytes, or with standard input for -; zeros follow them
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

#[derive(Args)]
pub struct Block {
    #[command(flatten)]
    named: Named,
    /// The block's number, counted from 0
    block: u64,
}

#[derive(Args)]
pub struct Grant {
    #[command(flatten)]
    named: Named,
    /// The user whose permission changes
    #[arg(value_name = "USER")]
    grantee: String,
    /// What the user may do from now on; write includes read
    #[arg(value_parser = PossibleValuesParser::new(["read", "write", "none"]).try_map(|word| word.parse::<Permission>()))]
    permission: Permission,
    /// The blocks, with both ends included, or a single one
    #[arg(long, value_name = "FIRST-LAST", value_parser = range)]
    blocks: RangeInclusive<u64>,
}

fn size(text: &str) -> std::result::Result<usize, &'static str> {
    let whole = text.parse().ok().filter(|_| !text.contains('.'));
    let bytes = whole.and_then(|ByteSize(bytes)| usize::try_from(bytes).ok());
    bytes.ok_or("expected a whole number of bytes, such as 4096 or 24KiB")
}

fn range(text: &str) -> std::result::Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        (Ok(_), Ok(_)) => Err("the first block must not come after the last"),
        _ => Err("expected the first block and the last, such as 0-99"),
    }
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Create(create) => create.run(),
        Command::Read(Block { named, block }) => {
            let data = named.open(|volume| volume.read(block).map(Zeroizing::new))?;
            // Only once the store is closed, so that a slow reader neither holds it nor shows the
            // host that this was a read.
            let mut out = io::stdout().lock();
            Ok(out.write_all(&data).and_then(|()| out.flush())?)
        }
        Command::Write(Block { named, block }) => {
            let data = block_from_input()?;
            named.open(|volume| volume.write(block, &data))
        }
        Command::Grant(Grant { named, grantee, permission, blocks }) => {
            named.open(|volume| volume.grant(&grantee, permission, blocks))
        }
        Command::List(store) => store.open(|store| {
            let out = &mut io::stdout().lock();
            Ok(store
                .volumes()?
                .iter()
                .try_for_each(|volume| writeln!(out, "{}", describe(volume)))?)
        }),
        Command::Remove(Named { store, volume }) => {
            store.open(|store| Ok(store.remove_volume(&volume)?))
        }
    }
}

/// A volume's name and size.
pub fn describe(volume: &VolumeStatus) -> String {
    format!("{}: {}", printable(&volume.name), extent(volume.blocks, volume.block_size))
}

fn extent(blocks: u64, block_size: usize) -> String {
    let total = ByteSize(blocks.saturating_mul(block_size as u64));
    format!("{} of {} ({total})", counted(blocks, "block"), counted(block_size as u64, "byte"))
}

/// Standard input, or enough of it to tell that it fits no block.
fn block_from_input() -> Result<Zeroizing<Vec<u8>>> {
    if io::stdin().is_terminal() {
        tell("Reading the block from the terminal; end it with Ctrl-D.");
    }
    let mut data = Zeroizing::new(Vec::with_capacity(MAX_BLOCK_SIZE + 1));
    let read = io::stdin().take(MAX_BLOCK_SIZE as u64 + 1).read_to_end(&mut data);
    read.map(|_| data)
        .map_err(|error| Failure::Local(format!("cannot read standard input: {error}")))
}

impl Named {
    fn open<T>(&self, work: impl FnOnce(&mut Volume) -> oubliette::Result<T>) -> Result<T> {
        self.store.open(|store| {
            let mut meter = Meter::new("giving the blocks fresh positions", None);
            let mut volume =
                store.volume(&self.volume)?.on_progress(|progress| meter.show(progress));
            Ok(work(&mut volume)?)
        })
    }
}

impl Create {
    fn run(&self) -> Result<()> {
        let (data, len): (Box<dyn Read>, _) = match self.from.as_deref() {
            None => (Box::new(io::empty()), None),
            Some(path) if path == Path::new("-") => (Box::new(io::stdin()), None),
            Some(path) => self.open_file(path).map(|(file, len)| (Box::new(file) as _, len))?,
        };
        self.named.store.open(|store| self.load(store, data, len))?;
        let (name, extent) = (printable(&self.named.volume), extent(self.blocks, self.block_size));
        tell(format_args!("Created the volume {name}: {extent}."));
        Ok(())
    }

    /// The file, and its length if it has one.
    fn open_file(&self, path: &Path) -> Result<(File, Option<u64>)> {
        let file = File::open(path).map_err(|error| Failure::file(path, error))?;
        let about = file.metadata().map_err(|error| Failure::file(path, error))?;
        let len = about.is_file().then_some(about.len());
        if about.is_dir() {
            return Err(Failure::file(path, "this is a directory, not a file"));
        }
        let needed = len.unwrap_or(0).div_ceil(self.block_size.max(1) as u64);
        // The store refuses a size that no block can have, and more blocks would not mend that.
        if needed > self.blocks && (1..=MAX_BLOCK_SIZE).contains(&self.block_size) {
            let room = extent(self.blocks, self.block_size);
            let cause = format!("the file is larger than {room}; give --blocks {needed} or more");
            return Err(Failure::file(path, cause));
        }
        Ok((file, len))
    }

    fn load(&self, store: &mut Store, data: Box<dyn Read>, len: Option<u64>) -> Result<()> {
        let mut meter = Meter::new("placing the blocks", len);
        let progress = |progress| meter.show(progress);
        Ok(store.load_volume(&self.named.volume, self.blocks, self.block_size, data, progress)?)
    }
}

/// What follows the last report of progress.
const SAVING: &str = "saving the volume";

/// Shows progress as a bar on a terminal, and elsewhere as a line for each quarter of the placing.
struct Meter {
    placing: &'static str,
    bytes_to_read: Option<u64>,
    bar: Option<ProgressBar>,
    quarters_told: u64,
}

impl Meter {
    fn new(placing: &'static str, bytes_to_read: Option<u64>) -> Self {
        Self { placing, bytes_to_read, bar: None, quarters_told: 0 }
    }

    fn show(&mut self, progress: VolumeProgress) {
        let bar = self.bar.get_or_insert_with(|| bar("{msg} {wide_bar} {percent}% ({elapsed})"));
        let (task, done, total) = match progress {
            VolumeProgress::Reading { bytes, .. } => {
                (format!("reading {}", ByteSize(bytes)), bytes, self.bytes_to_read)
            }
            VolumeProgress::Placing { done, total, .. } => {
                let quarters = (4 * done).checked_div(total).unwrap_or(0) + 1;
                if bar.is_hidden() && quarters > self.quarters_told {
                    tell(format_args!("{}: {}%", self.placing, 25 * (quarters - 1)));
                    self.quarters_told = quarters;
                }
                if bar.is_hidden() && done == total {
                    tell(SAVING);
                }
                let task = if done == total { SAVING } else { self.placing };
                (task.into(), done, Some(total))
            }
            _ => return,
        };
        total.inspect(|total| bar.set_length(*total));
        bar.set_position(done);
        bar.set_message(task);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
