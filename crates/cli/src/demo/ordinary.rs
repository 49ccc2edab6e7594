use oubliette::toolkit::rand_core::CryptoRng;
use oubliette::toolkit::{
    Buffer, Memory, MemoryId, Pages, Persistent, Result, Space, Stop, Stored, as_secret,
};

use super::sample;

const RECORD: usize = 64;
const PAGE: usize = 4096;

/// The patients in order of their numbers, on pages that are encrypted like a store's but never
/// move. A look-up reads the one page that holds its key, as an ordinary B-tree does in the end.
pub struct SortedFile {
    pages: Pages,
    records: <Pages as Space>::Memory,
}

impl SortedFile {
    pub fn build(pages: &Pages, patients: u64) -> Result<Self> {
        let mut records = pages.create(patients * RECORD as u64, PAGE)?;
        for (start, line) in (0..).step_by(RECORD).zip(sample::lines(patients)) {
            records.write(start, as_secret(line.as_bytes()))?;
        }
        Ok(Self { pages: pages.clone(), records })
    }

    pub fn find(&mut self, key: u64) -> Result<Buffer> {
        let mut record = Buffer::zeroed(RECORD)?;
        self.records.read(key * RECORD as u64, &mut record)?;
        Ok(record)
    }
}

impl Stored<Pages> for SortedFile {
    fn save(&mut self) -> Result<MemoryId> {
        Ok(self.pages.id(&self.records))
    }

    fn open(pages: &Pages, id: MemoryId, _: Stop, _: &mut impl CryptoRng) -> Result<Self> {
        Ok(Self { pages: pages.clone(), records: Persistent::open(pages, id)? })
    }

    fn destroy(self) -> Result<()> {
        self.pages.free(self.records)
    }
}
