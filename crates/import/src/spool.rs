//! A stream, kept so that it can be read again without its plaintext ever reaching a disk.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use aes_gcm::aead::Nonce;
use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use oubliette_protocol::{Failure, Result, SqlState};
use zeroize::Zeroizing;

use crate::unreadable;

const BLOCK: usize = 256 << 10;
const TAG: usize = 16;

/// Whole blocks lie sealed in a file without a name. The rest stays in memory, so a short stream
/// needs no file, and the file shows a length only to the block.
pub(crate) struct Spool {
    cipher: Aes256Gcm,
    file: Option<File>,
    blocks: u64,
    rest: Vec<u8>,
}

impl Spool {
    pub(crate) fn fill(name: &str, stream: &mut dyn Read) -> Result<Self> {
        let no_room = |error: io::Error| {
            Failure::new(SqlState::IO_ERROR, format!("cannot keep a copy of {name}: {error}"))
                .with_help("set TMPDIR to a folder with room for it, or import from a file")
        };
        let mut key = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *key).map_err(|error| unreadable(name, error))?;
        let cipher = Aes256Gcm::new((&*key).into());
        let mut spool = Self { cipher, file: None, blocks: 0, rest: Vec::with_capacity(BLOCK) };
        loop {
            let read = (&mut *stream).take(BLOCK as u64).read_to_end(&mut spool.rest);
            if read.map_err(|error| unreadable(name, error))? < BLOCK {
                return Ok(spool);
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
        Ok(Blocks { spool: self, next: 0, block: io::Cursor::default() }.chain(&self.rest[..]))
    }
}

struct Blocks<'a> {
    spool: &'a Spool,
    next: u64,
    block: io::Cursor<Vec<u8>>,
}

impl Read for Blocks<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64
            && self.next < self.spool.blocks
            && let Some(mut file) = self.spool.file.as_ref()
        {
            let (mut block, mut tag) = (std::mem::take(&mut self.block).into_inner(), [0; TAG]);
            block.resize(BLOCK, 0);
            file.read_exact(&mut block)?;
            file.read_exact(&mut tag)?;
            let (cipher, nonce) = (&self.spool.cipher, nonce(self.next));
            cipher
                .decrypt_inout_detached(&nonce, &[], block.as_mut_slice().into(), &tag.into())
                .map_err(|_| io::Error::other("its temporary copy was changed"))?;
            self.block = io::Cursor::new(block);
            self.next += 1;
        }
        self.block.read(out)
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
