//! The options that every command on a store takes, and opening and closing that store.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use oubliette::{Fingerprint, Identity, Measurement, Options, PlatformFlaw, Store};

use crate::failure::{Failure, Result};
use crate::trace::Trace;
use crate::{interrupt, password};

#[derive(Args)]
pub struct Connection {
    /// The store's directory or s3://BUCKET/PREFIX, oubliette://HOST:PORT for one behind an enclave, or a saved @NAME
    pub store: PathBuf,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
pub struct Settings {
    /// The budget of trusted memory, such as 96MiB [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Store options", value_parser = size)]
    memory: Option<u64>,
    /// The most room on the disk for one statement's scratch [default: 16GiB, or 16 times the tables]
    #[arg(long, value_name = "SIZE", help_heading = "Store options", value_parser = size)]
    max_spill: Option<u64>,
    /// How many threads share the work [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Store options")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=64))]
    threads: Option<u8>,
    /// Write the host's view to this file: one line for each read, write and sync
    #[arg(long, value_name = "FILE", help_heading = "Store options", value_parser = named_file())]
    trace: Option<PathBuf>,
    /// Act as this user, with the password from $OUBLIETTE_PASSWORD or a prompt [default: the owner]
    #[arg(long, value_name = "NAME", help_heading = "Store options")]
    user: Option<String>,
    /// The store's name for life; all but the owner need it or --identity on first contact
    #[arg(long, value_name = "HASH", help_heading = "Store options")]
    fingerprint: Option<Fingerprint>,
    /// The store's identity since its last `rekey`, which shuts out whoever has an older key
    #[arg(long, value_name = "HASH", help_heading = "Store options")]
    identity: Option<Identity>,
    /// Trust the store as it is found if the home folder lacks its pin, though it may be an old copy
    #[arg(long, help_heading = "Store options")]
    accept_unpinned: bool,
    /// Where a store in a bucket keeps its cache [default: in the user's cache folder]
    #[arg(long, value_name = "DIR", help_heading = "Bucket options")]
    cache: Option<PathBuf>,
    /// The most that its cache holds [default: 4GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Bucket options", value_parser = size)]
    cache_size: Option<u64>,
    /// Ask the cloud's metadata service for credentials, if the environment has none
    #[arg(long, help_heading = "Bucket options")]
    instance_credentials: bool,
    /// The enclave's MRENCLAVE; needed on first contact, and pinned from then on
    #[arg(long, value_name = "HASH", help_heading = "Enclave options")]
    enclave: Option<Measurement>,
    /// Intel's signed collateral for the enclave's platform [default: what its runner sends]
    #[arg(
        long,
        value_name = "FILE",
        env = "OUBLIETTE_COLLATERAL",
        help_heading = "Enclave options"
    )]
    collateral: Option<PathBuf>,
    /// The least TCB evaluation number of the collateral [default: the newest that is known here]
    #[arg(long, value_name = "N", help_heading = "Enclave options")]
    min_tcb_evaluation: Option<u32>,
    /// Accept an SGX platform with these flaws [default: only one that is up to date]
    #[arg(long, value_name = "FLAWS", value_delimiter = ',', help_heading = "Enclave options")]
    allow_platform: Vec<Flaw>,
    /// Accept an enclave in debug mode, whose host can read its memory
    #[arg(long, help_heading = "Enclave options")]
    allow_debug: bool,
    /// Accept an enclave that runs in simulation, which protects nothing
    #[arg(long, help_heading = "Enclave options")]
    allow_simulated: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Flaw {
    SwHardeningNeeded,
    ConfigurationNeeded,
    OutOfDate,
}

fn size(text: &str) -> std::result::Result<u64, &'static str> {
    let bytes = text.parse().ok().map(|ByteSize(bytes)| bytes).filter(|bytes| *bytes >= 256 << 10);
    bytes.ok_or("expected a size of at least 256KiB, such as 96MiB or 2GiB")
}

/// For a file that no standard stream can stand in for.
pub fn named_file() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path == Path::new("-") {
        true => {
            Err("this must be a file, not a standard stream; write ./- for a file of that name")
        }
        false => Ok(path),
    })
}

impl Connection {
    pub fn create(&self, work: impl FnOnce(&mut Store) -> Result<()>) -> Result<()> {
        let Settings { user, fingerprint, identity, .. } = &self.settings;
        if user.is_some() || fingerprint.is_some() || identity.is_some() {
            let message = "a new store has no --user, --fingerprint or --identity yet";
            return Err(Failure::Usage(message.into()));
        }
        self.with(|options| options.create(&self.store), work)
    }

    /// What `work` gives, once the store is closed again.
    pub fn open<T>(&self, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
        self.with(|options| options.open(&self.store), work)
    }

    pub fn unlock(&self, replace: bool, work: impl FnOnce(&mut Store) -> Result<()>) -> Result<()> {
        self.with(|options| options.replace(replace).unlock(&self.store), work)
    }

    /// Closes the store even if `work` fails, so that a mistyped statement is still a clean stop.
    fn with<T>(
        &self,
        connect: impl FnOnce(Options) -> oubliette::Result<Store>,
        work: impl FnOnce(&mut Store) -> Result<T>,
    ) -> Result<T> {
        self.with_options(|options, _| {
            interrupt::deferred(|| {
                let mut store = connect(options)?;
                let worked = interrupt::watch(&mut store, work);
                match (worked, store.close()) {
                    (Ok(_) | Err(Failure::Unread), Err(error)) => Err(error.into()),
                    (worked, _) => worked,
                }
            })
        })
    }

    /// Gives `work` the options and the store's location.
    pub fn with_options<T>(&self, work: impl FnOnce(Options, &Path) -> Result<T>) -> Result<T> {
        let location = self.store.to_string_lossy();
        let served = location.contains("://") && !location.starts_with("s3://");
        let mut options = self.settings.options(served)?;
        let trace = self.settings.trace.as_deref();
        let trace = trace.map(|path| Trace::create(path, &self.store)).transpose()?;
        if let Some(trace) = trace.clone() {
            options = options.trace(move |access| trace.record(access));
        }
        let done = work(options, &self.store)?;
        trace.map_or(Ok(()), |trace| trace.finish()).map(|()| done)
    }
}

impl Settings {
    pub fn options(&self, served: bool) -> Result<Options> {
        if served
            && (self.memory.or(self.max_spill).is_some()
                || self.threads.is_some()
                || self.trace.is_some())
        {
            return Err(Failure::Usage(
                "--memory, --max-spill, --threads and --trace are for directory stores".into(),
            ));
        } else if !served && self.enclave.is_some() {
            return Err(Failure::Usage("--enclave is for a store at oubliette://HOST:PORT".into()));
        }
        let mut options =
            Options::new().allow_simulated(self.allow_simulated).allow_debug(self.allow_debug);
        options = options.accept_unpinned(self.accept_unpinned);
        options = self.memory.into_iter().fold(options, Options::memory);
        options = self.max_spill.into_iter().fold(options, Options::max_spill);
        options = self.cache.iter().fold(options, Options::cache);
        options = self.cache_size.into_iter().fold(options, Options::cache_size);
        options = options.instance_credentials(self.instance_credentials);
        options = self.threads.into_iter().map(usize::from).fold(options, Options::threads);
        options = self.fingerprint.into_iter().fold(options, Options::fingerprint);
        options = self.identity.into_iter().fold(options, Options::identity);
        options = self.min_tcb_evaluation.into_iter().fold(options, Options::min_tcb_evaluation);
        options = self.enclave.into_iter().fold(options, Options::enclave);
        options = self.collateral.iter().fold(options, Options::collateral);
        for flaw in &self.allow_platform {
            options = options.allow_platform(match flaw {
                Flaw::SwHardeningNeeded => PlatformFlaw::SwHardeningNeeded,
                Flaw::ConfigurationNeeded => PlatformFlaw::ConfigurationNeeded,
                Flaw::OutOfDate => PlatformFlaw::OutOfDate,
            });
        }
        Ok(match &self.user {
            Some(name) => options.user(name, password::current(name)?.as_str()),
            None => options,
        })
    }
}
