use oubliette::toolkit::rand_core::CryptoRng;
use oubliette::toolkit::{
    Buffer, Memory, MemoryId, Pages, Persistent, Result, Space, Stop, Stored, as_secret,
};

const RECORD: usize = 64;
const PAGE: usize = 4096;

/// Rows on pages that are encrypted like a store's but never move. A look-up reads the pages that
/// hold its rows, as one through an ordinary B-tree does in the end.
pub struct RowFile {
    pages: Pages,
    records: <Pages as Space>::Memory,
}

impl RowFile {
    pub fn build(pages: &Pages, rows: &[String]) -> Result<Self> {
        let mut records = pages.create((rows.len() * RECORD) as u64, PAGE)?;
        for (start, line) in (0..).step_by(RECORD).zip(rows) {
            records.write(start, as_secret(line.as_bytes()))?;
        }
        Ok(Self { pages: pages.clone(), records })
    }

    pub fn read(&mut self, position: u64) -> Result<Buffer> {
        let mut record = Buffer::zeroed(RECORD)?;
        self.records.read(position * RECORD as u64, &mut record)?;
        Ok(record)
    }
}

impl Stored<Pages> for RowFile {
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
