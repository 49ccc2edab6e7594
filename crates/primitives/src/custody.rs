//! How the engine sees to it that an ORAM never goes backwards.

use crate::{Result, Stop};

/// Keeps the record, out of the host's reach, of which ORAMs are in use.
pub trait Custody {
    /// Notes durably that the ORAM of this number is about to be used, and tells how its last use
    /// ended. No two ORAMs of a store ever have the same number: those of indexes count from zero,
    /// and the others from [`DOCUMENT_ORAMS`] and [`VOLUME_ORAMS`].
    fn check_out(&mut self, oram: u64) -> Result<Stop>;
}

/// The custody of one who can keep no record out of the host's reach, such as an enclave. It
/// vouches for no ORAM.
pub struct NoPin;

impl Custody for NoPin {
    fn check_out(&mut self, _oram: u64) -> Result<Stop> {
        Ok(Stop::Unclean)
    }
}

/// The first number of an ORAM that holds documents or their index.
pub const DOCUMENT_ORAMS: u64 = 1 << 48;
/// The first number of an ORAM that holds a volume.
pub const VOLUME_ORAMS: u64 = 2 << 48;
