use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use oubliette_device::Operation;

use crate::directory::Local;
use crate::{Result, Store};

/// How to open or create a [`Store`].
pub struct Options {
    pub(crate) home: Option<PathBuf>,
    pub(crate) memory: u64,
    pub(crate) wait: Duration,
    pub(crate) observer: Option<Box<dyn FnMut(HostAccess) + Send>>,
}

impl Default for Options {
    fn default() -> Self {
        Self { home: None, memory: 1 << 30, wait: Duration::from_secs(5), observer: None }
    }
}

impl Options {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self::default()
    }

    /// The trusted folder for keys and pins. By default it is `$OUBLIETTE_HOME`, or else
    /// `oubliette` in the user's configuration folder.
    #[must_use]
    pub fn home(self, folder: impl Into<PathBuf>) -> Self {
        Self { home: Some(folder.into()), ..self }
    }

    /// The budget of trusted memory for a directory store, in bytes. By default it is 1 GiB.
    #[must_use]
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: bytes, ..self }
    }

    /// How long to wait for a directory store that another process is using. By default it is
    /// five seconds.
    #[must_use]
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Calls `observer` with each access that the host of a directory store sees.
    #[must_use]
    pub fn trace(self, observer: impl FnMut(HostAccess) + Send + 'static) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// Like [`Store::create`], with these options.
    pub fn create(self, location: impl AsRef<Path>) -> Result<Store> {
        Store::over(Box::new(Local::create(location.as_ref(), self)?))
    }

    /// Like [`Store::open`], with these options.
    pub fn open(self, location: impl AsRef<Path>) -> Result<Store> {
        Store::over(Box::new(Local::open(location.as_ref(), self)?))
    }
}

/// One thing that the host is asked to do. It displays as a line of a trace file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostAccess {
    /// Read bytes of the store.
    Read {
        /// Where they start.
        offset: u64,
        /// How many there are.
        len: u64,
    },
    /// Write bytes of the store.
    Write {
        /// Where they start.
        offset: u64,
        /// How many there are.
        len: u64,
    },
    /// Make the earlier writes durable.
    Sync,
}

impl HostAccess {
    /// A truncation is left out: it only hands back space that the writes show to be free.
    pub(crate) fn of(operation: Operation) -> Option<Self> {
        match operation {
            Operation::Read { offset, len } => Some(Self::Read { offset, len }),
            Operation::Write { offset, len } => Some(Self::Write { offset, len }),
            Operation::Sync => Some(Self::Sync),
            Operation::Truncate { .. } => None,
        }
    }
}

impl fmt::Display for HostAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Read { offset, len } => Operation::Read { offset, len },
            Self::Write { offset, len } => Operation::Write { offset, len },
            Self::Sync => Operation::Sync,
        }
        .fmt(f)
    }
}
