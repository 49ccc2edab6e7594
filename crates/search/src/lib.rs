//! Documents and their index, after POSUP. Internal to Oubliette: depend on `oubliette` instead.
//!
//! | Structure | From | To |
//! |---|---|---|
//! | Directory | A name's hash, and then a number | A card with the heads of the lists that hold the document and its name |
//! | Bodies | | The documents, as linked lists |
//! | Register | A number | The document's sizes, and each user's rights on it |
//! | Forward index | | The words of every document, in order |
//! | Inverted index | A word's key | Which documents have it, and how often |
//!
//! A search makes a vector over all the documents for each of its terms, at a cost that depends on
//! none of them, and masks the result with what the user may read. Only then is anything counted.
//!
//! Deletion is lazy. Each version of a document has its own number, and removing it only blanks
//! that card and marks that row. A sweep drops its words. A [purge](Documents::purge) builds
//! everything anew, so that no trace of the document is left.
//!
//! Every request is the same few stages, each of a public size and with a secret say in whether it
//! takes effect. A plain request leaves out the stages that its kind has no use for. A padded one
//! runs them all.
//!
//! # Leakage
//! The kind of a request, and its totals of terms, lines, results and blocks, each rounded up to a
//! power of two; or the padded size alone. Rounded occupancy at each sweep. Not the user, nor, but
//! for what a sweep shows, whether the request was refused.

mod answer;
mod bits;
mod chains;
mod change;
mod collection;
mod context;
mod directory;
mod documents;
mod forward;
mod grants;
mod index;
mod job;
mod migration;
mod passes;
mod query;
mod rank;
mod read;
mod record;
mod register;
mod rounding;
mod upload;
mod walk;

pub mod stored;

pub use answer::Answer;
pub use documents::Documents;
pub use grants::Grant;
pub use migration::migrate;
pub use upload::Upload;
