//! Buckets of S3 and of the services like it, as the environment names them.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, fmt, iter};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{ClientConfigKey, Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use oubliette_device::Result;
use sha2::{Digest, Sha256};
use tokio::runtime::{Builder, Runtime};

use crate::Bucket;
use crate::objects::{Objects, Put, failure};
use crate::signing::Signing;

const SCHEME: &str = "s3://";

/// The most bytes in a store's cache, unless the settings say otherwise.
const DEFAULT_CACHE_SIZE: u64 = 4 << 30;

/// How long a request is sent again, with growing pauses, after timeouts, throttling and server errors.
const PATIENCE: Duration = Duration::from_secs(60);

/// What the environment does not say.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The folder for the caches of stores. By default it is in the user's cache folder.
    pub cache: Option<PathBuf>,
    /// The most bytes in this store's cache.
    pub cache_size: Option<u64>,
    /// Whether the cloud may be asked for this machine's credentials.
    pub instance_credentials: bool,
}

/// A bucket, and a prefix in it. It displays as its URL.
#[derive(Clone, Debug)]
pub struct Location {
    bucket: String,
    prefix: Path,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{SCHEME}{}/{}", self.bucket, self.prefix)
    }
}

impl Location {
    /// Reads `s3://BUCKET/PREFIX`.
    pub fn parse(url: &str) -> Result<Self> {
        let malformed = || failure(format!("it is not of the form {SCHEME}BUCKET/PREFIX"));
        let rest = url.strip_prefix(SCHEME).ok_or_else(malformed)?;
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if !bucket.starts_with(char::is_alphanumeric) || !bucket.bytes().all(is_plain) {
            return Err(malformed());
        }
        Ok(Self { bucket: bucket.into(), prefix: Path::parse(prefix).map_err(|_| malformed())? })
    }

    /// The store that is there, which is empty if there is none.
    pub fn open(&self, settings: &Settings) -> Result<Bucket> {
        let default = || Some(dirs::cache_dir()?.join("oubliette/buckets"));
        let caches = settings.cache.clone().or_else(default);
        let caches = caches.ok_or_else(|| failure("there is no cache folder; pass --cache"))?;
        let cache = caches.join(hex::encode(&Sha256::digest(self.to_string())[..8]));
        let size = settings.cache_size.unwrap_or(DEFAULT_CACHE_SIZE);
        Bucket::open(self.connect(settings)?, &cache, size)
    }

    /// The objects under the prefix. It makes no request.
    pub fn connect(&self, settings: &Settings) -> Result<Arc<dyn Objects>> {
        let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
        let has_keys = is_set("AWS_ACCESS_KEY_ID") && is_set("AWS_SECRET_ACCESS_KEY");
        if !has_keys && !settings.instance_credentials {
            return Err(failure(
                "there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                 pass --instance-credentials to ask the cloud for those of this machine",
            ));
        }
        let builder = AmazonS3Builder::from_env();
        let mut endpoints = [Key::Endpoint, Key::S3Endpoint].into_iter();
        let allows_http = builder.get_config_value(&Key::Client(ClientConfigKey::AllowHttp));
        if endpoints
            .any(|key| builder.get_config_value(&key).is_some_and(|it| it.starts_with("http:")))
            && allows_http.as_deref() == Some("false")
        {
            return Err(failure("the endpoint has no TLS; set AWS_ALLOW_HTTP=true to use it"));
        }
        // The program may have chosen another.
        _ = rustls_graviola::default_provider().install_default();
        let store = builder
            .with_bucket_name(&self.bucket)
            .with_crypto_provider(Arc::new(Signing))
            .with_retry(RetryConfig { retry_timeout: PATIENCE, ..RetryConfig::default() })
            .build()
            .map_err(explain)?;
        let runtime = Some(Builder::new_multi_thread().worker_threads(2).enable_all().build()?);
        Ok(Arc::new(S3 { store, prefix: self.prefix.clone(), runtime }))
    }
}

struct S3 {
    store: AmazonS3,
    prefix: Path,
    /// Gone while it is dropped.
    runtime: Option<Runtime>,
}

impl S3 {
    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain(name.split('/').map(Into::into)).collect()
    }

    /// Unlike `block_on`, this works on the threads of a caller's own runtime too.
    fn run<T: Send + 'static>(
        &self,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::channel();
        self.runtime.as_ref().map(|it| it.spawn(async move { _ = sender.send(request.await) }));
        receiver.recv().map_err(|_| failure("a request to the bucket panicked"))?.map_err(explain)
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Objects for S3 {
    fn get(&self, name: &str, limit: u64) -> Result<Option<Bytes>> {
        let (store, path) = (self.store.clone(), self.path(name));
        self.run(async move {
            match store.get(&path).await {
                Ok(found) if found.meta.size <= limit => found.bytes().await.map(Some),
                // No checksum passes this, so it is taken for damage.
                Ok(_) => Ok(Some(Bytes::new())),
                Err(Error::NotFound { .. }) => Ok(None),
                Err(error) => Err(error),
            }
        })
    }

    fn put(&self, name: &str, bytes: Bytes, how: Put) -> Result<bool> {
        let (store, path) = (self.store.clone(), self.path(name));
        let mode = if how == Put::Always { PutMode::Overwrite } else { PutMode::Create };
        self.run(async move {
            match store.put_opts(&path, bytes.into(), mode.into()).await {
                Err(Error::AlreadyExists { .. }) if how == Put::IfAbsent => Ok(false),
                other => other.map(|_| true),
            }
        })
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let folder = self.path(folder);
        let found = self.store.list_with_offset(Some(&folder), &folder.clone().join(after));
        // Another store may lie further down.
        let depth = folder.parts().count() + 1;
        let found = found.try_filter_map(move |object| async move {
            let is_here = object.location.parts().count() == depth;
            Ok(object.location.filename().filter(|_| is_here).map(str::to_owned))
        });
        self.run(found.try_collect())
    }

    fn delete(&self, names: Vec<String>) -> Result<()> {
        let paths = Vec::from_iter(names.iter().map(|name| Ok(self.path(name))));
        let deleted = self.store.delete_stream(stream::iter(paths).boxed());
        self.run(deleted.try_collect::<Vec<_>>()).map(drop)
    }
}

/// Names the usual causes by the service's codes, which `object_store` leaves in its text.
fn explain(error: Error) -> oubliette_device::Error {
    const CAUSES: [(&str, &str); 7] = [
        ("NoSuchBucket", "the bucket does not exist; create it first"),
        (
            "InvalidAccessKeyId",
            "the credentials are wrong: the service knows no such AWS_ACCESS_KEY_ID",
        ),
        ("SignatureDoesNotMatch", "the credentials are wrong: check AWS_SECRET_ACCESS_KEY"),
        ("ExpiredToken", "the credentials have expired"),
        ("AccessDenied", "the credentials may not list, read, write and delete in the bucket"),
        ("AuthorizationHeaderMalformed", "the bucket is in another region; set AWS_REGION"),
        ("NotImplemented", "the service lacks conditional writes, or another request of S3"),
    ];
    let first: &dyn std::error::Error = &error;
    let root = iter::successors(Some(first), |error| error.source()).last().unwrap_or(first);
    let text = error.to_string();
    if let Some((code, cause)) = CAUSES.iter().find(|(code, _)| text.contains(code)) {
        return failure(format!("{cause} ({code})"));
    }
    // The service's words may reach a terminal.
    let root = root.to_string();
    let text = if text.contains(&root) { text } else { format!("{root}: {text}") };
    let text = String::from_iter(text.chars().filter(|it| !it.is_control()).take(400));
    failure(format!("the object store could not be reached, or refused a request: {text}"))
}
