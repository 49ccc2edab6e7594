//! The `volume` commands.

#[cfg(unix)]
mod nbd;
#[cfg(unix)]
pub mod socket;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use indicatif::ProgressBar;
use oubliette::toolkit::MAX_BLOCK_SIZE;
use oubliette::{Permission, Store, Volume, VolumeData, VolumeProgress, VolumeStatus, internal};
use oubliette_protocol::volume::MAX_BLOCKS;

use crate::connection::Connection;
use crate::failure::{Failure, Result, tell};
use crate::output::{counted, printable};
use crate::progress::{self, bar};

#[derive(Subcommand)]
pub enum Command {
    /// Create a volume of zeros, or of a file's bytes
    #[command(
        after_help = "Example:\n  oubliette volume create clinic scans --blocks 1000000 --block-size 4096"
    )]
    Create(Create),
    /// Print all the bytes of a volume on standard output
    #[command(after_help = "Example:\n  oubliette volume export clinic disk > disk.img")]
    Export(Named),
    /// Serve a volume as a block device, to NBD clients on this machine
    #[cfg(unix)]
    #[command(after_help = "Example:\n  oubliette volume nbd clinic disk --socket disk.socket")]
    Nbd {
        #[command(flatten)]
        named: Named,
        /// The Unix socket to make, which only you may use
        #[arg(long, value_name = "PATH")]
        socket: PathBuf,
    },
    /// Print whole blocks on standard output
    #[command(after_help = "Example:\n  oubliette volume read clinic scans 42 > scan.bin")]
    Read(Blocks),
    /// Replace blocks with standard input, padded with zeros
    #[command(after_help = "Example:\n  oubliette volume write clinic scans 42 < scan.bin")]
    Write(Blocks),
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
    /// The number of blocks, at most 536870912 [default: as many as --from needs]
    #[arg(long, value_name = "N", required_unless_present = "from")]
    blocks: Option<u64>,
    /// The size of a block, such as 4096 or 24KiB; at most 64KiB
    #[arg(long, value_name = "BYTES", value_parser = size, default_value = "4096")]
    block_size: usize,
    /// Start with this file's bytes, or with standard input for -; zeros follow them
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

#[derive(Args)]
pub struct Blocks {
    #[command(flatten)]
    named: Named,
    /// A block's number, counted from 0, or FIRST-LAST with both ends included
    #[arg(value_parser = range)]
    blocks: RangeInclusive<u64>,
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
        _ => Err("expected a block, or the first and the last, such as 0-99"),
    }
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Create(create) => create.run(),
        Command::Export(named) => print(named.open(|volume| volume.export())?),
        #[cfg(unix)]
        Command::Nbd { named, socket } => socket::serve(&named, &socket),
        Command::Read(Blocks { named, blocks }) => {
            print(named.open(|volume| volume.read_blocks(blocks))?)
        }
        Command::Write(Blocks { named, blocks }) => {
            let data =
                standard_input((blocks.end() - blocks.start()).saturating_add(1), MAX_BLOCK_SIZE)?;
            named.open(|volume| volume.write_blocks(blocks, data))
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

/// This comes once the store is closed, so that a slow reader neither holds it nor shows the host
/// that this was a read.
fn print(data: VolumeData) -> Result<()> {
    let mut out = io::stdout().lock();
    io::copy(&mut io::BufReader::with_capacity(MAX_BLOCK_SIZE, data), &mut out)?;
    Ok(out.flush()?)
}

fn standard_input(blocks: u64, block_size: usize) -> Result<VolumeData> {
    if io::stdin().is_terminal() {
        tell("Reading from the terminal; end with Ctrl-D.");
    }
    read(io::stdin(), blocks, block_size)
}

/// The `input`, or enough of it to tell that it does not fit so many `blocks`. This comes before the
/// store is opened: the host would see how quickly it comes, and what writes to a pipe may hold the
/// same store.
fn read(input: impl Read, blocks: u64, block_size: usize) -> Result<VolumeData> {
    let most = blocks.min(MAX_BLOCKS) * block_size.min(MAX_BLOCK_SIZE) as u64;
    Ok(VolumeData::read_from(input.take(most + 1))?)
}

impl Named {
    fn open<T>(&self, work: impl FnOnce(&mut Volume) -> oubliette::Result<T>) -> Result<T> {
        self.store.open(|store| self.in_store(store, work))
    }

    /// Shows the progress of `work`.
    fn in_store<T>(
        &self,
        store: &mut Store,
        work: impl FnOnce(&mut Volume) -> oubliette::Result<T>,
    ) -> Result<T> {
        let mut meter = Meter::new("giving the blocks fresh positions", None);
        let mut volume = store.volume(&self.volume)?.on_progress(|progress| meter.show(progress));
        Ok(work(&mut volume)?)
    }
}

impl Create {
    fn run(&self) -> Result<()> {
        let (name, block_size) = (&self.named.volume, self.block_size);
        let most = self.blocks.unwrap_or(MAX_BLOCKS);
        let data = match self.from.as_deref() {
            None => read(io::empty(), most, block_size),
            Some(path) if path == Path::new("-") => standard_input(most, block_size),
            Some(path) => {
                let ((file, len), bar) = (self.open_file(path)?, progress::reading());
                len.inspect(|len| bar.set_length(*len));
                let data = read(bar.wrap_read(file), most, block_size);
                bar.finish_and_clear();
                data
            }
        }?;
        let blocks = self.blocks.unwrap_or(self.needed(data.size()));
        self.named.store.open(|store| {
            let mut meter = Meter::new("placing the blocks", Some(data.size()));
            let progress = |progress| meter.show(progress);
            Ok(internal::load_volume(store, name, blocks, block_size, data, progress)?)
        })?;
        tell(format_args!(
            "Created the volume {}: {}.",
            printable(name),
            extent(blocks, block_size)
        ));
        Ok(())
    }

    /// The blocks that hold so many bytes.
    fn needed(&self, len: u64) -> u64 {
        len.div_ceil(self.block_size.max(1) as u64)
    }

    /// The file, and its length if it has one.
    fn open_file(&self, path: &Path) -> Result<(File, Option<u64>)> {
        let file = File::open(path).map_err(|error| Failure::file(path, error))?;
        let about = file.metadata().map_err(|error| Failure::file(path, error))?;
        let len = about.is_file().then_some(about.len());
        if about.is_dir() {
            return Err(Failure::file(path, "this is a directory, not a file"));
        }
        let needed = self.needed(len.unwrap_or(0));
        // The store refuses a size that no block can have, and more blocks would not mend that.
        if let Some(blocks) = self.blocks.filter(|blocks| needed > *blocks)
            && (1..=MAX_BLOCK_SIZE).contains(&self.block_size)
        {
            let room = extent(blocks, self.block_size);
            let cause = format!("the file is larger than {room}; give --blocks {needed} or more");
            return Err(Failure::file(path, cause));
        }
        Ok((file, len))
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
                (format!("sending {}", ByteSize(bytes)), bytes, self.bytes_to_read)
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
            VolumeProgress::Sorting { done, total, .. } => {
                ("putting the blocks in order".into(), done, Some(total))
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
