//! The `verify`, `backup`, `restore` and `rekey` commands.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::Subcommand;
use oubliette::Store;

use crate::connection::{Connection, Settings, named_file};
use crate::failure::{Failure, Result, tell};
use crate::progress::with_spinner;

#[derive(Subcommand)]
pub enum Command {
    /// Read and check every page of a store, or of a backup
    #[command(
        after_help = "Examples:\n  oubliette verify clinic\n  oubliette verify --backup clinic.backup"
    )]
    Verify {
        /// The store's directory or s3://BUCKET/PREFIX, or oubliette://HOST:PORT for one behind an enclave
        #[arg(required_unless_present = "backup")]
        store: Option<PathBuf>,
        /// Check this backup in place of a store, and change nothing
        #[arg(long, value_name = "FILE", value_parser = named_file())]
        #[arg(conflicts_with_all = ["store", "trace", "user"])]
        backup: Option<PathBuf>,
        /// The key file for the backup, on a machine whose home folder lacks it
        #[arg(long, value_name = "FILE", conflicts_with = "store")]
        key: Option<PathBuf>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Write an encrypted copy of a store to a file, while it goes on serving
    #[command(after_help = "Example:\n  oubliette backup clinic clinic.backup")]
    Backup {
        #[command(flatten)]
        store: Connection,
        /// The file, which may replace only an earlier backup of this store, or - for standard output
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
        /// Give up changes that the backup lacks, and any copy of the store at another place
        #[arg(long)]
        replace: bool,
    },
    /// Encrypt a whole store again under a new key, which gives it a new identity
    #[command(after_help = "Example:\n  oubliette rekey clinic")]
    Rekey(Connection),
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Verify { backup: Some(file), key, settings, .. } => {
            let options = settings.options(false)?;
            let found = with_spinner("checking", || options.verify_backup(file, key.as_deref()))?;
            let (size, store) = (ByteSize(found.bytes), found.fingerprint);
            tell(format_args!("The backup of store {store} is sound: all {size} were checked."));
            if found.is_behind {
                tell("It lacks changes that this home folder has seen.");
            }
            Ok(())
        }
        Command::Verify { store, settings, .. } => {
            Connection { store: store.unwrap_or_default(), settings }.open(|store| {
                let size = ByteSize(with_spinner("checking", || store.verify())?);
                tell(format_args!("The store is sound: all {size} in use were read and checked."));
                Ok(())
            })
        }
        Command::Backup { store, file } => store.open(|store| {
            let size = ByteSize(with_spinner("backing up", || back_up(store, &file))?);
            let name = file.display().to_string();
            tell(format_args!("Wrote {size} to {}", if name == "-" { "standard output" } else { &name }));
            if let Some(key) = store.key_file() {
                tell(format_args!("Restoring it needs the key file {}", key.display()));
                tell("Keep a copy of that file, apart from the backup.");
            }
            Ok(())
        }),
        Command::Restore { store, file, key, replace } => store.with_options(|options, location| {
            let options = options.replace(replace);
            let kept =
                with_spinner("restoring", || options.restore(location, file, key.as_deref()))?;
            let (store, key) = (kept.fingerprint, kept.path.display());
            tell(format_args!("Restored store {store}. Its key is {key}"));
            tell("The pin has moved: this home folder now refuses every other copy of the store.");
            tell("Its users, passwords and grants are the backup's: repeat any change made since.");
            tell("Users who saw later changes refuse it, and are told how to accept it.");
            Ok(())
        }),
        Command::Rekey(store) => store.with_options(|options, location| {
            let kept = with_spinner("encrypting", || options.rekey(location))?;
            tell(format_args!("The store has a new key. It is in {}", kept.path.display()));
            tell("Keep a copy of that file somewhere safe: losing it loses the data.");
            tell("It opens earlier backups too. Earlier key files open only those, not the store.");
            tell(format_args!("The store's identity is now {}", kept.identity));
            tell("If the old key may be stolen, have every user pass that once with --identity.");
            Ok(())
        }),
    }
}

fn back_up(store: &mut Store, file: &Path) -> Result<u64> {
    if file == Path::new("-") && io::stdout().is_terminal() {
        Err(Failure::Usage("a backup is not for a terminal; send it to a pipe or a file".into()))
    } else if file == Path::new("-") {
        Ok(store.backup_to(io::stdout().lock())?)
    } else if is_pipe(file) {
        let pipe = File::options().write(true).open(file);
        Ok(store.backup_to(pipe.map_err(|error| Failure::file(file, error))?)?)
    } else {
        Ok(store.backup(file)?)
    }
}

#[cfg(unix)]
fn is_pipe(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_fifo(&it.file_type()))
}

#[cfg(not(unix))]
fn is_pipe(_: &Path) -> bool {
    false
}
