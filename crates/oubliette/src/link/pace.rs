//! When a client sends a message does not depend on what it has received, or on how much of a
//! request is padding.

#![allow(clippy::unwrap_used)]

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use oubliette_protocol::documents::{self, ENTRY_ROW};
use oubliette_protocol::volume::{self, Answer, Verdict};

use super::tests::{catalog, store, zeros};
use super::*;
use crate::load::Load;
use crate::pause::{ample_time, rest};
use crate::{Import, ImportProgress, Outcome, Store};

/// What has happened: `m` for each message of one transfer, and `c` for each turn of the caller's.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl Log {
    fn note(&self, event: char) {
        self.0.lock().unwrap().push(event);
    }

    /// Whether several messages went in a row, with nothing between them.
    fn is_one_rush(&self) -> bool {
        let log = self.0.lock().unwrap();
        let rush = log.trim_matches('c');
        rush.len() > 2 && rush.len() < log.len() && !rush.contains('c')
    }
}

impl Read for Log {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.note('c');
        out.fill(0xff);
        out[0] = 0;
        Ok(out.len())
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.note('c');
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A store whose every result has four chunks of one row, the first of which is `first`.
fn four_rows(log: &Log, first: [u8; 5]) -> Store {
    let log = log.clone();
    store(catalog(), move |request| {
        log.note('m');
        let columns = vec![oubliette_protocol::Column::new("", oubliette_protocol::Type::Int)];
        match request {
            Request::Fetch => Reply::Chunk(zeros(5)),
            _ => Reply::Rows { columns, count: 4, first: first.to_vec().into() },
        }
    })
}

#[test]
fn a_result_is_fetched_whole_before_any_of_it_is_decoded_or_handed_out() {
    // The second row cannot be decoded, so a client that tried would stop fetching.
    for (first, rows) in [([1, 7, 0, 0, 0], 4), ([9; 5], 1)] {
        let log = Log::default();
        let mut store = four_rows(&log, first);
        let Ok(Outcome::Rows(result)) = store.execute("SELECT a FROM t", &[]) else { panic!() };
        result.for_each(|_| log.note('c'));
        assert!(log.is_one_rush());
        assert_eq!(*log.0.lock().unwrap(), format!("mmmm{}", "c".repeat(rows)));
    }
}

#[test]
fn control_a_client_that_fetches_as_it_reads_is_caught() {
    let log = Log::default();
    let mut store = four_rows(&log, [0; 5]);
    for _ in 0..4 {
        store.link.call(Request::Fetch).unwrap();
        log.note('c');
    }
    assert!(!log.is_one_rush());
}

#[test]
fn an_import_is_encoded_whole_before_any_of_it_is_sent() {
    let (log, mut catalog) = (Log::default(), catalog());
    catalog.tables[0].pad = Some(200_000);
    let messages = log.clone();
    let mut store = store(catalog, move |request| {
        messages.note('m');
        if let Request::FinishLoad = request { Reply::Changed(2) } else { Reply::Done }
    });
    let observer = |progress| {
        if let ImportProgress::Reading { .. } = progress {
            log.note('c');
        }
    };
    let import = Import::from_stream("t", &b"a\n1\n2\n"[..]).unwrap();
    store.import(import.on_progress(observer)).unwrap();
    assert!(log.is_one_rush());
}

#[test]
fn a_load_of_values_is_encoded_whole_and_padded_before_any_of_it_is_sent() {
    let sizes = |pad, rows| {
        let (log, sizes, mut catalog) =
            (Log::default(), Arc::new(Mutex::new(Vec::new())), catalog());
        catalog.tables[0].pad = pad;
        let (messages, sent) = (log.clone(), sizes.clone());
        let mut store = store(catalog, move |request| {
            if let Request::Load(cells) = &request {
                messages.note('m');
                sent.lock().unwrap().push(cells.len());
            }
            if let Request::FinishLoad = request { Reply::Changed(0) } else { Reply::Done }
        });
        let mut load = Load::begin(&mut store, "t", &[]).unwrap();
        for n in 0..rows {
            log.note('c');
            load.push(&[n.into()]).unwrap();
        }
        load.finish().unwrap();
        assert!(log.is_one_rush());
        sizes.lock().unwrap().clone()
    };
    assert_eq!(sizes(Some(200_000), 1), sizes(Some(200_000), 150_000));
    assert_ne!(sizes(None, 120_000), sizes(None, 150_000), "the control: there is no padding");
}

#[test]
fn a_document_is_read_whole_before_it_is_sent_and_fetched_whole_before_it_is_written() {
    const BLOCK: usize = 8;
    let engine = |log: Log, blocks: u32| {
        store(catalog(), move |request| {
            log.note('m');
            let mut entry = vec![0; ENTRY_ROW * usize::from(blocks > 0)];
            let head = 1 | u128::from(blocks) << 32 | (u128::from(blocks) * BLOCK as u128) << 64;
            entry.iter_mut().zip(head.to_le_bytes()).for_each(|(to, from)| *to = from);
            Reply::Documents(match request {
                Request::Documents(documents::Request::Upload(_)) => documents::Reply::Done,
                Request::Documents(documents::Request::Fetch) => {
                    documents::Reply::Chunk(zeros(BLOCK))
                }
                _ => documents::Reply::Answer {
                    verdict: [documents::Verdict::Done as u8, 0, 0, 0, 0].into(),
                    entries: (blocks > 0).into(),
                    blocks: blocks.into(),
                    block_size: BLOCK as u32,
                    first: entry.into(),
                },
            })
        })
    };
    let (sent, fetched) = (Log::default(), Log::default());
    engine(sent.clone(), 0).documents().add("scan", sent.clone().take(20 << 20)).unwrap();
    engine(fetched.clone(), 4).documents().get_into("scan", fetched.clone()).unwrap();
    assert!(sent.is_one_rush() && fetched.is_one_rush());
}

#[test]
fn a_new_volumes_data_is_read_whole_before_any_of_it_is_sent() {
    let log = Log::default();
    let messages = log.clone();
    let mut store = store(catalog(), move |_| {
        messages.note('m');
        Reply::Volume(volume::Reply::Done)
    });
    store.load_volume("v", 256, 4096, log.clone().take(1 << 20), |_| ()).unwrap();
    assert!(log.is_one_rush());
}

#[test]
fn a_pause_ends_at_one_of_few_times() {
    let [ms, long] = [1, 1000].map(Duration::from_millis);
    let end = |taken: u32| taken * ms + rest(10 * ms, taken * ms, long);
    assert_eq!([0, 10, 11, 39, 60_000].map(end), [10, 10, 20, 40, 60_280].map(|it| it * ms));
}

/// The time before the first message that `answer` gets, and that after the last. Tests set only
/// lower bounds on them, which no busy machine can break.
fn pauses(
    catalog: Catalog,
    mut answer: impl FnMut(Request) -> Reply + Send + 'static,
    work: impl FnOnce(&mut Store),
) -> (Duration, Duration) {
    let (sender, times) = std::sync::mpsc::channel();
    let start = Instant::now();
    let mut store = store(catalog, move |request| {
        sender.send(Instant::now()).unwrap();
        answer(request)
    });
    work(&mut store);
    let times = Vec::from_iter(times.try_iter());
    (times[0] - start, times[times.len() - 1].elapsed())
}

#[test]
fn one_row_for_a_padded_table_is_sent_no_sooner_than_a_full_list_could_be() {
    let mut catalog = catalog();
    catalog.tables[0].pad = Some(20_000);
    let insert = |store: &mut Store| {
        store.pad_results(Some(20_000)).unwrap();
        store.execute("INSERT INTO t VALUES (1)", &[]).unwrap();
    };
    assert!(pauses(catalog, |_| Reply::Changed(1), insert).0 >= ample_time(8 * 20_000, 0));
}

#[test]
fn each_kind_of_padded_request_about_documents_has_the_pauses_of_a_full_one() {
    const PAD: usize = 2048;
    let answer = |request| {
        Reply::Documents(match request {
            Request::Documents(documents::Request::Upload(_)) => documents::Reply::Done,
            _ => documents::Reply::Answer {
                verdict: [documents::Verdict::Done as u8, 0, 0, 0, 0].into(),
                entries: PAD as u64,
                blocks: 0,
                block_size: 0,
                first: zeros(PAD * ENTRY_ROW),
            },
        })
    };
    let kinds: [fn(&mut crate::Documents) -> bool; 6] = [
        |it| it.search("word").is_ok(),
        |it| it.find("word").is_ok(),
        |it| it.get("absent").is_err(),
        |it| it.remove(&["name"]).is_ok(),
        |it| it.add("name", &b"word"[..]).is_ok(),
        |it| it.remove(&Vec::from_iter((0..=PAD).map(|n| n.to_string()))).is_err(),
    ];
    let blocks = PAD as u64 * u64::from(documents::Layout::default().document_block);
    for kind in kinds {
        let work = |store: &mut Store| assert!(kind(&mut store.documents().pad(PAD as u32)));
        let (before, after) = pauses(catalog(), answer, work);
        assert!(before >= ample_time(0, 2 * blocks) && after >= ample_time(0, blocks));
    }
}

#[test]
fn a_read_and_a_write_of_a_range_have_the_same_pauses_whatever_their_verdict() {
    const SIZE: usize = 64 << 10;
    for (write, verdict) in
        [(false, Verdict::Allowed), (true, Verdict::Allowed), (false, Verdict::Denied)]
    {
        let mut catalog = catalog();
        (catalog.volumes[0].blocks, catalog.volumes[0].block_size) = (64, SIZE);
        let served = move |_| Answer::Served { verdict: [verdict as u8].into(), data: zeros(SIZE) };
        let (before, after) = pauses(
            catalog,
            move |_| Reply::Answer((0..4).map(served).collect()),
            |store| {
                let mut volume = store.volume("v").unwrap();
                let done = match write {
                    true => volume.write_blocks(0..=63, io::empty()),
                    false => volume.read_blocks(0..=63).map(drop),
                };
                assert_eq!(done.is_ok(), verdict == Verdict::Allowed);
            },
        );
        let len = 64 * SIZE as u64;
        assert!(before >= ample_time(0, 2 * len) && after >= ample_time(0, len / 2));
    }
}
