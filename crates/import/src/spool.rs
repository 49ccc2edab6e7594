//! A stream, kept so that it can be read again without its plaintext ever reaching a disk.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use aes_gcm::aead::Nonce;
use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use oubliette_protocol::{Failure, Result, SqlState};
use zeroize::Zeroizing;

use crate::window::{MAX_RECORD, overlong};
use crate::{malformed, unreadable};

const BLOCK: usize = 256 << 10;
const TAG: usize = 16;
/// More bytes than a row takes in any encoding.
const ENDLESS: usize = 4 * MAX_RECORD;

/// Whole blocks lie sealed in a file without a name. The rest stays in memory, so a short stream
/// needs no file, and the file shows a length only to the block.
pub(crate) struct Spool {
    /// Boxed, so that a move leaves no copy of its key.
    cipher: Box<Aes256Gcm>,
    file: Option<File>,
    blocks: u64,
    rest: Zeroizing<Vec<u8>>,
}

impl Spool {
    pub(crate) fn fill(name: &str, stream: &mut dyn Read) -> Result<Self> {
        let no_room = |error: io::Error| {
            Failure::new(SqlState::IO_ERROR, format!("cannot keep a copy of {name}: {error}"))
                .with_help("set TMPDIR to a folder with room for it, or import from a file")
        };
        let mut key = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *key).map_err(|error| unreadable(name, error))?;
        let (cipher, rest) = (Aes256Gcm::new((&*key).into()), Vec::with_capacity(BLOCK).into());
        let mut spool = Self { cipher: Box::new(cipher), file: None, blocks: 0, rest };
        let mut unended = 0;
        loop {
            let read = (&mut *stream).take(BLOCK as u64).read_to_end(&mut spool.rest);
            if read.map_err(|error| unreadable(name, error))? < BLOCK {
                return Ok(spool);
            }
            // A stream that is no table must not fill the disk before it is refused.
            let has_end = memchr::memchr3(b'\n', b'\r', b'}', &spool.rest).is_some();
            unended = if has_end { 0 } else { unended + BLOCK };
            if unended >= ENDLESS {
                return Err(overlong(malformed("a row does not end")).at(name));
            }
            spool.seal_rest().map_err(no_room)?;
        }
    }

    fn seal_rest(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let block = self.rest.as_mut_slice().into();
        let tag = self.cipher.encrypt_inout_detached(&nonce(self.blocks), &[], block);
        let tag = tag.map_err(|_| io::Error::other("it could not be encrypted"))?;
        file.write_all(&self.rest)?;
        file.write_all(&tag)?;
        self.rest.clear();
        self.blocks += 1;
        Ok(())
    }

    pub(crate) fn len(&self) -> u64 {
        self.blocks * BLOCK as u64 + self.rest.len() as u64
    }

    pub(crate) fn reader(&self) -> io::Result<impl Read> {
        self.file.as_ref().map_or(Ok(()), |mut file| file.rewind())?;
        Ok(Blocks { spool: self, next: 0, block: Zeroizing::default(), read: 0 }
            .chain(&self.rest[..]))
    }
}

struct Blocks<'a> {
    spool: &'a Spool,
    next: u64,
    block: Zeroizing<Vec<u8>>,
    /// How much of it has been read.
    read: usize,
}

impl Read for Blocks<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.read == self.block.len()
            && self.next < self.spool.blocks
            && let Some(mut file) = self.spool.file.as_ref()
        {
            let mut tag = [0; TAG];
            self.block.resize(BLOCK, 0);
            // After a failure, nothing of the block may be read.
            self.read = BLOCK;
            file.read_exact(&mut self.block)?;
            file.read_exact(&mut tag)?;
            let (cipher, nonce) = (&self.spool.cipher, nonce(self.next));
            cipher
                .decrypt_inout_detached(&nonce, &[], self.block.as_mut_slice().into(), &tag.into())
                .map_err(|_| io::Error::other("its temporary copy was changed"))?;
            (self.read, self.next) = (0, self.next + 1);
        }
        let count = (&self.block[self.read..]).read(out)?;
        self.read += count;
        Ok(count)
    }
}

/// Each key seals one stream, once, so a block's number is never used twice.
fn nonce(block: u64) -> Nonce<Aes256Gcm> {
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&block.to_le_bytes());
    nonce.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_holds_no_plaintext_and_a_change_to_it_is_caught() -> io::Result<()> {
        let text = b"a secret".repeat(BLOCK / 4 + 1);
        let spool = Spool::fill("text", &mut &text[..]).map_err(io::Error::other)?;
        let read = || {
            let mut bytes = Vec::new();
            spool.reader()?.read_to_end(&mut bytes).map(|_| bytes)
        };
        assert!(read()? == text && read()? == text);

        let (mut file, mut sealed) = (spool.file.as_ref().expect("two blocks"), Vec::new());
        file.rewind()?;
        file.read_to_end(&mut sealed)?;
        assert_eq!(sealed.len(), 2 * (BLOCK + TAG));
        assert!(memchr::memmem::find(&sealed, b"secret").is_none());
        assert!(sealed[..BLOCK] != sealed[BLOCK + TAG..][..BLOCK]);

        sealed.rotate_left(BLOCK + TAG);
        file.rewind()?;
        file.write_all(&sealed)?;
        assert!(read().is_err());
        Ok(())
    }
}
