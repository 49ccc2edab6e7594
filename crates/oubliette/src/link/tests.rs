//! A client whose engine answers anything at all.

#![allow(clippy::unwrap_used)]

use std::io::{self, Read};

use oubliette_protocol::documents::{self, ENTRY_ROW, Setup};
use oubliette_protocol::message::{Cells, Step};
use oubliette_protocol::volume::{Answer, Shape, Verdict};
use oubliette_protocol::{Column, Constraint, Index, Reference, Rule, Type};

use super::*;
use crate::internal::MAX_DOCUMENT_BYTES;
use crate::{Export, Import, Store};

struct Scripted<F>(Catalog, F);

impl<F: FnMut(Request) -> Reply + Send> Link for Scripted<F> {
    fn call(&mut self, request: Request) -> Result<Reply> {
        Ok(match request {
            Request::Catalog => Reply::Catalog(self.0.clone()),
            Request::PeekCatalog(_) => Reply::Stale,
            Request::Documents(documents::Request::Setup | documents::Request::SetupFor(_)) => {
                Reply::Documents(documents::Reply::Setup(Setup::default()))
            }
            request => self.1(request),
        })
    }

    fn sign_in(&self, _: Login) -> Result<Box<dyn Link>> {
        Err(unexpected_reply())
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    fn fingerprint(&self) -> Fingerprint {
        Fingerprint([0; 32])
    }

    fn identity(&self) -> Identity {
        Identity([0; 32])
    }

    fn protection(&self) -> Protection {
        Protection::Directory
    }

    fn key_file(&self) -> Option<PathBuf> {
        None
    }
}

pub(super) fn catalog() -> Catalog {
    let tables = vec![TableSchema::new("t", vec![Column::new("a", Type::Int)])];
    let volumes = vec![Shape { name: "v".into(), blocks: 4, block_size: 8 }];
    Catalog { version: 1, tables, secrets: Default::default(), statistics: Vec::new(), volumes }
}

pub(super) fn store(
    catalog: Catalog,
    answer: impl FnMut(Request) -> Reply + Send + 'static,
) -> Store {
    Store::over(Box::new(Scripted(catalog, answer))).unwrap()
}

pub(super) fn zeros(bytes: usize) -> Cells {
    vec![0; bytes].into()
}

#[track_caller]
fn assert_unfit<T: std::fmt::Debug>(result: crate::Result<T>) {
    assert_eq!(result.unwrap_err().code(), "08P01");
}

#[test]
fn a_catalog_that_no_engine_could_hold_is_refused() {
    fn constrain(catalog: &mut Catalog, column: usize, rule: Rule) {
        let constraint = Constraint { name: "k".into(), columns: vec![column], rule };
        catalog.tables[0].constraints.push(constraint);
    }
    let faults: [fn(&mut Catalog); 9] = [
        |it| it.tables[0].columns.clear(),
        |it| it.tables[0].columns[0].ty = Type::Varchar(0),
        |it| it.tables[0].columns[0].ty = Type::Numeric { precision: 1, scale: 200 },
        |it| it.tables[0].indexes.push(Index::new("i", 1)),
        |it| it.tables[0].pad = Some(u64::MAX),
        |it| constrain(it, 1, Rule::PrimaryKey),
        |it| {
            let to = Reference {
                table: "t".into(),
                columns: vec![1],
                restricts_update: false,
                on_delete: Default::default(),
                deferral: Default::default(),
            };
            constrain(it, 0, Rule::References(to));
        },
        |it| it.volumes[0].block_size = usize::MAX,
        |it| it.volumes[0].blocks = 0,
    ];
    assert!(store(catalog(), |_| Reply::Done).prepare("SELECT a FROM t WHERE a < 1").is_ok());
    for fault in faults {
        let mut catalog = catalog();
        fault(&mut catalog);
        let mut store = store(catalog, |_| Reply::Done);
        assert_unfit(store.query("SELECT a FROM t WHERE a < '1'", &[]));
        assert_unfit(store.import(Import::from_stream("t", &b"a\n1"[..]).unwrap()));
        assert_unfit(store.export_schema(&Export::new("t")));
        assert_unfit(store.volume("v"));
    }
}

#[test]
fn rows_that_do_not_fit_their_count_or_their_columns_are_refused() {
    for (count, first, next) in [(u64::MAX, 5, 0), (1, 4, 5), (2, 5, 4), (3, 11, 5)] {
        let mut store = store(catalog(), move |request| match request {
            Request::Fetch => Reply::Chunk(zeros(next)),
            _ => Reply::Rows {
                columns: catalog().tables.remove(0).columns,
                count,
                first: zeros(first),
            },
        });
        assert_unfit(store.query("SELECT a FROM t", &[]));
        assert_unfit(store.query("SELECT a, a FROM t", &[]));
    }
    assert_unfit(store(catalog(), |_| Reply::Stale).query("SELECT 1", &[]));
}

#[test]
fn a_short_reply_cannot_take_much_memory() {
    let mut store = store(catalog(), |_| {
        let step = |width| Step { action: "x".repeat(width), learns: String::new() };
        Reply::Steps([vec![step(60_000)], vec![step(0); 100_000]].concat())
    });
    assert_eq!(store.query("EXPLAIN SELECT 1", &[]).unwrap_err().code(), "54001");
}

#[test]
fn a_block_of_another_size_is_refused() {
    let served = |size| {
        move |_| {
            let verdict = [Verdict::Allowed as u8].into();
            Reply::Answer(vec![Answer::Served { verdict, data: zeros(size) }])
        }
    };
    assert_eq!(store(catalog(), served(8)).volume("v").unwrap().read(0).unwrap(), [0; 8]);
    assert_unfit(store(catalog(), served(7)).volume("v").unwrap().read(0));
}

#[test]
fn an_answer_about_documents_that_does_not_add_up_is_refused() {
    for (pad, entries, blocks, block_size, first) in [
        (None, u64::MAX, u64::MAX, u32::MAX, 0),
        (None, 0, u64::MAX, 0, 0),
        (None, 1, 0, 0, ENTRY_ROW + 1),
        (None, 2, 0, 0, ENTRY_ROW + 1),
        (Some(4), 1 << 40, 0, 0, 0),
    ] {
        let mut store = store(catalog(), move |request| {
            Reply::Documents(match request {
                Request::Documents(documents::Request::Fetch) => documents::Reply::Chunk(zeros(1)),
                _ => {
                    let verdict = [documents::Verdict::Done as u8, 0, 0, 0, 0].into();
                    let first = zeros(first);
                    documents::Reply::Answer { verdict, entries, blocks, block_size, first }
                }
            })
        });
        assert_unfit(store.documents().pad(pad).fetch_all("word"));
    }
}

#[test]
fn an_endless_document_is_refused_though_the_engine_takes_it() {
    let mut store = store(catalog(), |_| Reply::Documents(documents::Reply::Done));
    let mut binary = b"\xff".chain(io::repeat(0)).take(u64::MAX);
    let error = store.documents().add("zero", &mut binary).unwrap_err();
    assert_eq!(error.to_string(), "\"zero\" is over the limit of 1 GiB for a document");
    assert!(u64::MAX - binary.limit() < MAX_DOCUMENT_BYTES + (8 << 20));
}
