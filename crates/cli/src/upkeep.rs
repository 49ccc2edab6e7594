//! The `verify`, `backup`, `restore` and `rekey` commands.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Subcommand;

use crate::connection::{Connection, named_file};
use crate::failure::{Result, tell};
use crate::progress::with_spinner;

#[derive(Subcommand)]
pub enum Command {
    /// Read every page of a store from its disk, and check it
    #[command(after_help = "Example:\n  oubliette verify clinic")]
    Verify(Connection),
    /// Write an encrypted copy of a store to a file, while it goes on serving
    #[command(after_help = "Example:\n  oubliette backup clinic clinic.backup")]
    Backup {
        #[command(flatten)]
        store: Connection,
        /// The file to write; it may replace an earlier backup of this store, and nothing else
        #[arg(value_parser = named_file())]
        file: PathBuf,
    },
    /// Make a store from its backup: in a new place, or in place of that same store
    #[command(after_help = "Example:\n  oubliette restore clinic clinic.backup --key clinic.key")]
    Restore {
        #[command(flatten)]
        store: Connection,
        /// The backup
        #[arg(value_parser = named_file())]
        file: PathBuf,
        /// The store's key file, on a machine whose home folder lacks it
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Encrypt a whole store again under a new key
    #[command(after_help = "Example:\n  oubliette rekey clinic")]
    Rekey(Connection),
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Verify(store) => store.open(|store| {
            let checked = ByteSize(with_spinner("checking", || store.verify())?);
            tell(format_args!("The store is sound: all {checked} in use were read and checked."));
            Ok(())
        }),
        Command::Backup { store, file } => store.open(|store| {
            let size = ByteSize(with_spinner("backing up", || store.backup(&file))?);
            tell(format_args!("Wrote {size} to {}", file.display()));
            if let Some(key) = store.key_file() {
                tell(format_args!("Restoring it needs the key file {}", key.display()));
                tell("Keep a copy of that file, apart from the backup.");
            }
            Ok(())
        }),
        Command::Restore { store, file, key } => store.with_options(|options, location| {
            let kept =
                with_spinner("restoring", || options.restore(location, file, key.as_deref()))?;
            let (store, key) = (kept.fingerprint, kept.path.display());
            tell(format_args!("Restored store {store}. Its key is {key}"));
            tell("The pin has moved: this home folder now refuses every other copy of the store.");
            tell("Users who saw later changes refuse this one, until they delete their own pins.");
            Ok(())
        }),
        Command::Rekey(store) => store.with_options(|options, location| {
            let kept = with_spinner("encrypting", || options.rekey(location))?;
            tell(format_args!("The store has a new key. It is in {}", kept.path.display()));
            tell("Keep a copy of that file somewhere safe: losing it loses the data.");
            tell("It opens earlier backups too. Earlier key files open only those, not the store.");
            Ok(())
        }),
    }
}
