//! A client in miniature, whose keywords and names are numbers.

use oubliette_primitives::{Custody, Secret, SecretBytes, Stop};
use oubliette_protocol::Result;
use oubliette_protocol::documents::*;
use oubliette_search::{Answer, Documents};
use oubliette_testkit::{Recorder, TEST, random};

pub const BLOCK: usize = 32;
/// The one user beside the owner.
pub const ADA: u64 = 7;

/// Always gives the same account of the last stop.
pub struct Pin(pub Stop);

impl Custody for Pin {
    fn check_out(&mut self, _: u64) -> oubliette_primitives::Result<Stop> {
        Ok(self.0)
    }
}

/// A request before it is padded.
#[derive(Clone)]
pub struct Ask {
    pub action: Action,
    pub existing: Existing,
    pub user: u64,
    pub pad: Option<u32>,
    /// Blocks, keywords and names.
    pub rows: [Vec<Vec<u8>>; 3],
}

fn row(width: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut row = vec![0; width];
    fields.iter().for_each(|(at, bytes)| row[*at..][..bytes.len()].copy_from_slice(bytes));
    row
}

impl Ask {
    pub fn naming(action: Action, names: &[u32]) -> Self {
        let name =
            |name: &u32| row(NAME_ROW, &[(0, &name.to_le_bytes()), (NAME_AT, &name.to_le_bytes())]);
        Self {
            action,
            existing: Existing::Replace,
            user: 0,
            pad: None,
            rows: [vec![], vec![], names.iter().map(name).collect()],
        }
    }

    /// Fetches the documents that have `all` the keywords, or else any.
    pub fn fetch(keywords: &[u32], all: bool) -> Self {
        let mut ask = Self::naming(Action::Fetch, &[]);
        for (next, keyword) in (1_u16..).zip(keywords) {
            let jumps = match all {
                _ if usize::from(next) == keywords.len() => [ACCEPT, REJECT],
                true => [next, REJECT],
                false => [ACCEPT, next],
            };
            let jumps = jumps.map(u16::to_le_bytes);
            let fields = [(0, &keyword.to_le_bytes()[..]), (KEYWORD_HASH, jumps.as_flattened())];
            ask.rows[1].push(row(KEYWORD_ROW, &fields));
        }
        ask
    }

    /// Adds documents, each a name, a number of blocks and keywords.
    pub fn add(documents: impl IntoIterator<Item = (u32, usize, Vec<u32>)>) -> Self {
        let mut ask = Self::naming(Action::Add, &[]);
        for (place, (name, blocks, keywords)) in (0_u32..).zip(documents) {
            let keyword = |keyword: &u32| {
                row(
                    KEYWORD_ROW,
                    &[(0, &keyword.to_le_bytes()), (KEYWORD_HASH, &place.to_le_bytes())],
                )
            };
            ask.rows[0].extend(
                (0..blocks).map(|i| row(1 + BLOCK, &[(0, &[(i == 0).into(), name as u8])])),
            );
            ask.rows[1].extend(keywords.iter().map(keyword));
            ask.rows[2].append(&mut Self::naming(Action::Add, &[name]).rows[2]);
        }
        ask
    }

    pub fn by(self, user: u64) -> Self {
        Self { user, ..self }
    }

    pub fn or(self, existing: Existing) -> Self {
        Self { existing, ..self }
    }

    pub fn padded(self, pad: u32) -> Self {
        Self { pad: Some(pad), ..self }
    }

    pub fn encode(&self) -> (Shape, Order, Batch) {
        let mut order = Order::default();
        (order.0[0], order.0[13]) = (self.action as u8, self.existing as u8);
        let [blocks, keywords, names] = [0, 1, 2].map(|part| {
            let (real, width) = (self.rows[part].len(), [1 + BLOCK, KEYWORD_ROW, NAME_ROW][part]);
            order.0[1 + 4 * part..][..4].copy_from_slice(&(real as u32).to_le_bytes());
            let shown = match self.pad {
                Some(pad) => [pad, padded_keywords(pad), pad][part] as usize,
                None => real.next_power_of_two() * real.min(1),
            };
            row(shown * width, &[(0, &self.rows[part].concat())]).into()
        });
        let shape = self.pad.map_or(Shape::Plain(self.action), Shape::Padded);
        (shape, order, Batch { continues: false, blocks, keywords, names })
    }
}

pub struct Shelf {
    pub space: Recorder,
    pub documents: Documents<Recorder>,
    pub stop: Stop,
}

impl Shelf {
    /// Forty documents of one block. Document `n` has the keywords `100 + n`, 1 if it is even, 2 if
    /// it is below 18, and 3 if it is a multiple of 4. Ada may write document 1.
    pub fn new(scheme: OramScheme, seed: u64) -> Self {
        let (space, mut layout) = (Recorder::default(), Layout::default());
        (layout.scheme, layout.index_block, layout.document_block) = (scheme, 32, BLOCK as u32);
        let mut documents = Documents::open(&space, None, &mut random(seed)).unwrap();
        documents.configure(layout, &mut Pin(Stop::Unclean)).unwrap();
        let mut shelf = Self { space, documents, stop: Stop::Unclean };
        let keywords = |n: u32| {
            let each =
                [(100 + n, true), (1, n.is_multiple_of(2)), (2, n < 18), (3, n.is_multiple_of(4))];
            each.into_iter().filter_map(|(keyword, has)| has.then_some(keyword)).collect()
        };
        shelf.run(&Ask::add((0..40).map(|n| (n, 1, keywords(n)))));
        shelf.grant(ADA, 2, &[1]);
        shelf
    }

    pub fn send(
        &mut self,
        user: u64,
        (shape, order, batch): (Shape, Order, Batch),
    ) -> Result<Answer<Recorder>> {
        let mut upload = self.documents.upload()?;
        upload.push(&batch)?;
        self.documents.run(Secret::classify(user), shape, &order, upload, &mut Pin(self.stop))
    }

    /// Runs a request and saves, and gives its verdict and the names in its answer.
    pub fn run(&mut self, ask: &Ask) -> (u8, Vec<u32>) {
        let mut answer = self.send(ask.user, ask.encode()).unwrap();
        self.documents.save().unwrap();
        let (entries, mut bytes) = (answer.remaining()[0] as usize, Vec::new());
        while answer.remaining() != [0, 0] {
            bytes.extend(answer.take_chunk().unwrap().declassify(TEST));
        }
        let real = bytes.chunks(ENTRY_ROW).take(entries).filter(|entry| entry[0] == 1);
        let name =
            |entry: &[u8]| u32::from_le_bytes(*entry[ENTRY_NAME_AT..].first_chunk().unwrap());
        let mut names: Vec<_> = real.map(name).collect();
        names.sort();
        (answer.verdict()[0].declassify(TEST), names)
    }

    pub fn grant(&mut self, user: u64, level: u8, names: &[u32]) {
        let ((_, order, batch), mut upload) =
            (Ask::naming(Action::Get, names).encode(), self.documents.upload().unwrap());
        upload.push(&batch).unwrap();
        let grant = (Secret::classify(user), Secret::classify(level));
        self.documents
            .grant(grant, &order, upload, &[Secret::classify(ADA)], &mut Pin(self.stop))
            .unwrap();
    }

    pub fn purge(&mut self) {
        self.documents.purge(&[Secret::classify(ADA)], &mut Pin(self.stop)).unwrap();
        self.documents.save().unwrap();
    }

    /// Opens what was saved, as after a crash.
    pub fn recover(&mut self, seed: u64) {
        let id = self.documents.save().unwrap();
        self.documents = Documents::open(&self.space, id, &mut random(seed)).unwrap();
    }
}

/// One request of each kind and outcome, with its verdict and its count of results when padded to 4.
pub fn every_kind() -> Vec<(Ask, Verdict, usize)> {
    vec![
        (Ask::fetch(&[105], true), Verdict::Done, 1),
        (Ask { action: Action::Search, ..Ask::fetch(&[101, 102, 999], false) }, Verdict::Done, 2),
        (Ask::fetch(&[2], true).by(ADA), Verdict::Done, 1),
        (Ask::fetch(&[1], true), Verdict::TooManyResults, 4),
        (Ask::fetch(&[1, 2, 1, 108], true), Verdict::TooManyIndexBlocks, 1),
        (Ask::naming(Action::Get, &[3]), Verdict::Done, 1),
        (Ask::naming(Action::Get, &[3]).by(ADA), Verdict::Done, 0),
        (Ask::add([(50, 3, vec![1, 2, 900]), (4, 1, vec![901])]), Verdict::Done, 0),
        (Ask::add([(1, 2, vec![1])]).by(ADA), Verdict::Done, 0),
        (Ask::add([(51, 1, vec![1])]).by(ADA), Verdict::Denied, 0),
        (Ask::naming(Action::Remove, &[5, 6]), Verdict::Done, 0),
        (Ask::naming(Action::Remove, &[99]), Verdict::Missing, 0),
        (Ask::add([(52, 1, vec![1]), (7, 2, vec![902])]).or(Existing::Refuse), Verdict::Exists, 0),
        (Ask::add([(7, 2, vec![902]), (52, 1, vec![1])]).or(Existing::Skip), Verdict::Done, 0),
    ]
}
