//! Building blocks for constant-time code, whose branches and addresses do not depend on its data.
//!
//! Internal: any version may change it. Depend on `oubliette-toolkit`, which has the stable part.
//!
//! Data lives in [`Secret`] values and slices of [`Byte`]. Comparing two gives a [`Choice`], which
//! can select and swap but cannot be branched on. The one way out is `declassify(reason)`.
//!
//! ```
//! use oubliette_primitives::Secret;
//!
//! let (a, b) = (Secret::new(7_u32), Secret::new(4_u32));
//! let least = a.less(b).select(a, b);
//! assert_eq!(least.declassify("an example"), 4);
//! ```
//!
//! Larger data lives in a [`Memory`], which a [`Space`] hands out: the [`Heap`], or an encrypted
//! store. Algorithms and each [`Oram`] are written once, over those traits.
//!
//! # Leakage
//! Lengths, widths and offsets are public throughout. Nothing else is, unless an operation says so.

#![no_std]

extern crate alloc;
#[cfg(test)]
extern crate std;

mod arch;
mod buffer;
mod bytes;
mod check;
mod choice;
mod custody;
mod error;
mod heap;
mod memory;
mod oram;
mod random;
mod rows;
mod secret;
mod wiped;

pub mod arithmetic;
pub mod linear;
pub mod memcheck;
#[doc(hidden)]
pub mod path;
#[doc(hidden)]
pub mod shift_and;
pub mod state;
pub mod tasks;
#[doc(hidden)]
pub mod vectors;
pub mod waksman;

pub use arch::vector_path;
pub use buffer::Buffer;
pub use bytes::{Byte, SecretBytes, as_secret, as_secret_mut};
pub use check::{check_block, check_block_size, check_index, require};
pub use choice::{Choice, Select};
pub use custody::{Custody, DOCUMENT_ORAMS, NoPin, VOLUME_ORAMS};
pub use error::{Error, Result};
pub use heap::{Heap, HeapMemory};
pub use memory::{MAX_WINDOWS, Memory, MemoryId, Persistent, Space, check_windows};
pub use oram::{MAX_BLOCK_SIZE, Oram, Scheme, Stop, Stored};
pub use rand_core;
pub use random::Random;
#[doc(hidden)]
pub use rows::Collector;
pub use rows::{Recoding, Rows, Towards};
pub use secret::{Secret, Word};
pub use tasks::Task;
pub use wiped::Wiped;
