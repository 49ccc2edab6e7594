//! What a device needs of an object store.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use oubliette_device::{Error, Result};

/// How many requests of one kind are made at once.
pub(crate) const PARALLEL: usize = 16;

/// How often a write is sent whose answer is lost.
const ATTEMPTS: usize = 3;

/// What a write does to an object that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Put {
    /// It replaces it.
    Always,
    /// It leaves it.
    IfAbsent,
}

/// Named objects. A request that fails may still take effect, at any later time.
pub trait Objects: Send + Sync {
    /// The bytes of an object, if it exists. One of over `limit` bytes is not fetched: it gives an
    /// error, or is empty.
    fn get(&self, name: &str, limit: u64) -> Result<Option<Bytes>>;

    /// Whether the object was written.
    fn put(&self, name: &str, bytes: Bytes, how: Put) -> Result<bool>;

    /// The names in `folder` that sort after `after`, without the folder.
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>>;

    /// Deletes those of the objects that exist.
    fn delete(&self, names: Vec<String>) -> Result<()>;
}

/// Writes an object unless it exists, and says whether the last attempt did.
pub(crate) fn put(objects: &dyn Objects, name: &str, bytes: &Bytes) -> Result<bool> {
    let attempt = || objects.put(name, bytes.clone(), Put::IfAbsent);
    (1..ATTEMPTS).fold(attempt(), |outcome, _| outcome.or_else(|_| attempt()))
}

/// Creates an object, and says whether it has these bytes: an earlier attempt may have made it.
pub(crate) fn create(objects: &dyn Objects, name: &str, bytes: &Bytes) -> Result<bool> {
    Ok(put(objects, name, bytes)? || objects.get(name, u32::MAX.into())?.as_ref() == Some(bytes))
}

/// Refuses a service that would let two writers create one object.
pub(crate) fn probe(objects: &dyn Objects) -> Result<()> {
    let write = || objects.put("probe", Bytes::from_static(b"oubliette"), Put::IfAbsent);
    if write()? && write()? {
        return Err(failure(
            "the service ignores conditional writes (If-None-Match), so it could not keep out a \
             second writer; use one that honours them",
        ));
    }
    Ok(())
}

pub(crate) fn failure(message: impl Into<String>) -> Error {
    Error::Io(io::Error::other(message.into()))
}

/// Requests on a thread of their own.
pub(crate) struct Task<T>(io::Result<JoinHandle<Result<T>>>);

impl<T: Send + 'static> Task<T> {
    pub fn start(
        objects: &Arc<dyn Objects>,
        work: impl FnOnce(&dyn Objects) -> Result<T> + Send + 'static,
    ) -> Self {
        let objects = objects.clone();
        Self(thread::Builder::new().spawn(move || work(&*objects)))
    }

    pub fn is_finished(&self) -> bool {
        self.0.as_ref().map_or(true, JoinHandle::is_finished)
    }

    pub fn wait(self) -> Result<T> {
        self.0?.join().unwrap_or_else(|_| Err(failure("a request to the bucket panicked")))
    }
}
