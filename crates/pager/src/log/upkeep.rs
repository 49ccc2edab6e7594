//! What snapshots, restores and changes of key need of the log.

use oubliette_primitives::{Error, Result};

use super::Log;
use crate::cipher::{Cipher, Key};
use crate::failure::{from_device, untrusted};
use crate::header::{self, Header, LOG_START};
use crate::link::MAX_OFFSET;
use crate::segments::{Hold, SEGMENT};

impl Log {
    /// Fails unless the device would open as this store, with `header` as its latest.
    pub fn check_header(&mut self, header: &Header) -> Result<()> {
        let subkeys = &mut self.cipher.subkeys;
        if header::identify(&mut *self.device)? != subkeys.id()
            || Header::read(&mut *self.device, subkeys)?.encode() != header.encode()
        {
            return Err(untrusted("the header of the store has been changed, replayed or lost"));
        }
        header.check_size(&mut *self.device)
    }

    pub fn fork_cipher(&mut self) -> Cipher {
        self.cipher.fork(None)
    }

    pub fn let_go(&mut self, hold: &Hold) {
        self.segments.iter_mut().for_each(|segments| segments.let_go(hold));
    }

    /// Condemns all that the device holds, and goes on past its end.
    pub fn leave_behind(&mut self) -> Result<()> {
        self.write_all()?;
        let size = self.device_size()?;
        let len = size.saturating_sub(LOG_START);
        if len >= MAX_OFFSET / 2 {
            return Err(Error::Storage("the store is too large to be written anew".into()));
        }
        self.segments()?.leave_behind(len);
        (self.cursor, self.len, self.former_size) = (0, len, Some(size));
        Ok(())
    }

    pub fn is_replacing(&self) -> bool {
        self.former_size.is_some()
    }

    /// Seals under `key` from now on. Records are still opened with the former one.
    pub fn change_key(&mut self, key: &Key) {
        let cipher = self.cipher.fork(Some(key));
        self.former = Some(std::mem::replace(&mut self.cipher, cipher).subkeys);
    }

    pub fn forget_former_key(&mut self) {
        self.former = None;
    }

    /// Durably zeroes the other header and every free segment, just after the commit of `header`.
    pub fn erase_all_but(&mut self, header: &Header) -> Result<()> {
        header.erase_other(&mut *self.device)?;
        let len = self.device_size()?.saturating_sub(LOG_START).min(self.len);
        let zeros = vec![0; 1 << self.batch.min(SEGMENT as usize).ilog2()];
        for start in (0..len).step_by(zeros.len()) {
            if self.segments()?.is_free(start) {
                let piece = &zeros[..(len - start).min(zeros.len() as u64) as usize];
                self.device.write(&[(LOG_START + start, piece)]).map_err(from_device)?;
            }
        }
        self.device.sync().map_err(from_device)
    }
}
