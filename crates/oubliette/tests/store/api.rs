//! A user's program that names every public item with its signature. If a change makes this fail
//! to compile, it breaks users' programs too: add to this file, and never change what it has.

#![allow(clippy::type_complexity)]

use std::fmt::{Debug, Display};
use std::fs::File;
use std::hash::Hash;
use std::io::{self, BufWriter};
use std::ops::{DerefMut, RangeInclusive};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use oubliette::toolkit::{
    self, Linear, Memory, Pages, PagesMemory, Persistent, Random, Scheme, Vault,
};
use oubliette::{
    Addition, Bundle, CheckedBackup, Column, Date, DateOrder, Decimal, DecimalMark, DocumentFolder,
    DocumentLayout, DocumentStatus, Documents, Error, ErrorKind, Export, FileFormat, Fingerprint,
    HostAccess, Identity, Import, ImportProgress, Imported, IndexStatus, KeyFile, Measurement,
    Options, OramScheme, Outcome, ParseValueError, Permission, PlatformFlaw, Prepared, Protection,
    Result, Rows, Statement, Statements, Status, StorageMethod, Store, TableStatus, Timestamp,
    TransactionState, Type, Value, Volume, VolumeProgress, VolumeStatus,
};
use oubliette::{Interval, Time, Timestamptz, Uuid};

/// Each function has this signature.
macro_rules! functions {
    ($($function:expr => $signature:ty;)*) => { $(let _: $signature = $function;)* };
}

/// The struct has these public fields.
macro_rules! fields {
    ($name:ty { $($field:ident: $ty:ty),* }) => { let _ = |it: $name| { $(let _: $ty = it.$field;)* }; };
}

/// The enum has these variants, which hold nothing.
macro_rules! variants {
    ($name:ty: $($variant:ident),*) => { let _ = [$(<$name>::$variant),*]; };
}

/// Each type meets the bounds.
macro_rules! bounds {
    ($($ty:ty),*: $($bounds:tt)*) => {{
        fn meets<T: $($bounds)*>() {}
        $(meets::<$ty>();)*
    }};
}

// Stand-ins for the arguments that are generic.
type Place = &'static Path;
type Text = &'static str;
type Names = &'static [Text];
type Reader = io::Empty;
type Writer = io::Sink;

fn stores() {
    functions! {
        Options::new => fn() -> Options;
        Options::home => fn(Options, PathBuf) -> Options;
        Options::memory => fn(Options, u64) -> Options;
        Options::threads => fn(Options, usize) -> Options;
        Options::wait => fn(Options, Duration) -> Options;
        Options::trace => fn(Options, Box<dyn FnMut(HostAccess) + Send>) -> Options;
        Options::user => fn(Options, Text, String) -> Options;
        Options::fingerprint => fn(Options, Fingerprint) -> Options;
        Options::identity => fn(Options, Identity) -> Options;
        Options::accept_unpinned => fn(Options, bool) -> Options;
        Options::replace => fn(Options, bool) -> Options;
        Options::min_tcb_evaluation => fn(Options, u32) -> Options;
        Options::enclave => fn(Options, Measurement) -> Options;
        Options::allow_simulated => fn(Options, bool) -> Options;
        Options::allow_debug => fn(Options, bool) -> Options;
        Options::allow_platform => fn(Options, PlatformFlaw) -> Options;
        Options::collateral => fn(Options, PathBuf) -> Options;
        Options::create => fn(Options, Place) -> Result<Store>;
        Options::open => fn(Options, Place) -> Result<Store>;
        Options::unlock => fn(Options, Place) -> Result<Store>;
        Options::restore => fn(Options, Place, Place, Option<&Path>) -> Result<KeyFile>;
        Options::verify_backup => fn(Options, Place, Option<&Path>) -> Result<CheckedBackup>;
        Options::rekey => fn(Options, Place) -> Result<KeyFile>;

        Store::create => fn(Place) -> Result<Store>;
        Store::open => fn(Place) -> Result<Store>;
        Store::in_memory => fn() -> Result<Store>;
        Store::sign_in => fn(&Store, &str, &str) -> Result<Store>;
        Store::close => fn(Store) -> Result<()>;
        Store::status => fn(&mut Store) -> Result<Status>;
        Store::fingerprint => fn(&Store) -> Fingerprint;
        Store::identity => fn(&Store) -> Identity;
        Store::key_file => fn(&Store) -> Option<PathBuf>;
        Store::verify => fn(&mut Store) -> Result<u64>;
        Store::backup => fn(&mut Store, Place) -> Result<u64>;
        Store::add_user => fn(&mut Store, &str, &str) -> Result<()>;
        oubliette::generate_password => fn() -> Result<String>;
        Store::set_password => fn(&mut Store, &str, &str) -> Result<()>;
        Store::remove_user => fn(&mut Store, &str) -> Result<()>;
        Store::users => fn(&mut Store) -> Result<Vec<String>>;

        Error::kind => fn(&Error) -> ErrorKind;
        Error::code => fn(&Error) -> &str;
        Error::help => fn(&Error) -> Option<&str>;
        |result| result => fn(Result<(), u8>) -> std::result::Result<(), u8>;
        |result| result => fn(Result<()>) -> std::result::Result<(), Error>;

        |offset, len| HostAccess::Read { offset, len } => fn(u64, u64) -> HostAccess;
        |offset, len| HostAccess::Write { offset, len } => fn(u64, u64) -> HostAccess;
        Protection::Enclave => fn(Measurement) -> Protection;
        Protection::DebugEnclave => fn(Measurement) -> Protection;
        Protection::SimulatedEnclave => fn(Measurement) -> Protection;
    }
    variants!(HostAccess: Sync);
    variants!(Protection: Directory);
    variants!(ErrorKind: Failed, Untrusted, Denied);
    variants!(PlatformFlaw: SwHardeningNeeded, ConfigurationNeeded, OutOfDate);
    variants!(Permission: None, Read, Write);
    variants!(StorageMethod: Flat, Indexed, Both);
    fields!(KeyFile { fingerprint: Fingerprint, path: PathBuf, identity: Identity });
    fields!(CheckedBackup { fingerprint: Fingerprint, bytes: u64, is_behind: bool });
    fields!(Status {
        fingerprint: Fingerprint, protection: Protection, format_version: u32, stored_bytes: u64,
        live_bytes: u64, tables: Vec<TableStatus>, documents: Option<DocumentStatus>,
        volumes: Vec<VolumeStatus>
    });
    fields!(TableStatus {
        name: String, columns: Vec<Column>, rows: u64, row_width: u64, storage: StorageMethod,
        pad: Option<u64>, indexes: Vec<IndexStatus>
    });
    fields!(IndexStatus { name: String, column: String, entries: u64, capacity: u64 });

    bounds!(Store, Options: Debug + Send + 'static);
    bounds!(Options: Default);
    bounds!(Error: std::error::Error + Clone + Send + Sync + From<toolkit::Error> + 'static);
    bounds!(Status, TableStatus, IndexStatus, KeyFile: Clone + Debug + Eq + Send + Sync);
    bounds!(ErrorKind: Copy + Debug + Eq + Hash);
    bounds!(PlatformFlaw: Copy + Debug + Eq);
    bounds!(HostAccess, Protection, StorageMethod: Copy + Debug + Display + Eq);
    bounds!(Fingerprint, Identity, Measurement, Permission: Copy + Debug + Display + Eq + Hash);
    bounds!(Fingerprint, Identity, Measurement, Permission: FromStr<Err = Error>);
    bounds!(Permission: Ord);
}

fn sql<'a>(_: &'a ()) {
    functions! {
        Store::execute => for<'s> fn(&'s mut Store, Statement<'a>, &[Value]) -> Result<Outcome<'s>>;
        Store::query => fn(&mut Store, &'a str, &[Value]) -> Result<Vec<Vec<Value>>>;
        Store::prepare => fn(&mut Store, &'a String) -> Result<Prepared>;
        Store::prepare_typed => fn(&mut Store, &'a str, &[Option<Type>]) -> Result<Prepared>;
        Store::run => for<'s> fn(&'s mut Store, &Prepared, &[Value]) -> Result<Outcome<'s>>;
        Store::transaction_state => fn(&Store) -> TransactionState;
        Store::pad_results => fn(&mut Store, Option<u64>) -> Result<()>;

        oubliette::statements => fn(&str) -> Statements<'_>;
        oubliette::is_complete => fn(&str) -> bool;
        Statements::from_line => fn(Statements<'a>, u64) -> Statements<'a>;
        Statements::next => fn(&mut Statements<'a>) -> Option<Statement<'a>>;
        Statement::as_str => fn(Statement<'a>) -> &'a str;
        Statement::line => fn(Statement<'a>) -> u64;
        Statement::column => fn(Statement<'a>) -> u64;

        Prepared::sql => fn(&Prepared) -> &str;
        Prepared::parameters => fn(&Prepared) -> &[Type];
        Prepared::columns => fn(&Prepared) -> &[Column];

        Outcome::Rows => fn(Rows<'a>) -> Outcome<'a>;
        Outcome::Changed => fn(u64) -> Outcome<'a>;
        Rows::columns => fn(&Rows<'a>) -> Vec<Column>;
        Rows::into_owned => fn(Rows<'a>) -> Rows<'static>;
        |rows: Rows<'a>| rows.named().collect() => fn(Rows<'a>) -> Result<Vec<oubliette::Row>>;
        Store::query_rows => fn(&mut Store, Text, &[Value]) -> Result<Vec<oubliette::Row>>;
        Store::query_as => fn(&mut Store, Text, &[Value]) -> Result<Vec<i64>>;
        oubliette::Row::columns => fn(&oubliette::Row) -> &[Column];
        oubliette::Row::values => fn(&oubliette::Row) -> &[Value];
        oubliette::Row::get => fn(&oubliette::Row, &str) -> Result<Date>;
        oubliette::Row::deserialize => fn(&oubliette::Row) -> Result<(i64, String)>;
        Store::transaction => fn(&'a mut Store) -> Result<oubliette::Transaction<'a>>;
        oubliette::Transaction::commit => fn(oubliette::Transaction<'a>) -> Result<()>;
        oubliette::Transaction::rollback => fn(oubliette::Transaction<'a>) -> Result<()>;
        Rows::remaining => fn(&Rows<'a>) -> u64;
    }
    variants!(TransactionState: Idle, Open, Failed);
    variants!(Type: Boolean, SmallInt, Int, BigInt, Numeric, Real, Double, Date, Timestamp);
    variants!(Type: Char, Varchar);
    fields!(Column { name: String, sql_type: String, ty: Type });

    bounds!(Rows: Iterator<Item = Result<Vec<Value>>>);
    bounds!(Rows, Outcome: Debug + Send);
    bounds!(Statement, Statements, Prepared, Column: Clone + Debug + Send + Sync);
    bounds!(Statement: Copy);
    bounds!(Column: Eq);
    bounds!(TransactionState, Type: Copy + Debug + Eq);
    bounds!(Type: Hash);
}

fn sessions() {
    use oubliette::{Canceller, SessionState, SessionStatus, TableGrant};
    functions! {
        Options::max_spill => fn(Options, u64) -> Options;
        Store::canceller => fn(&Store) -> Canceller;
        Canceller::cancel => fn(&Canceller);
        Canceller::withdraw => fn(&Canceller) -> bool;
        Store::sessions => fn(&mut Store) -> Result<Vec<SessionStatus>>;
        Store::end_session => fn(&mut Store, u64) -> Result<()>;
        Store::table_grants => fn(&mut Store) -> Result<Vec<TableGrant>>;
        Store::backup_to => fn(&mut Store, Writer) -> Result<u64>;
    }
    variants!(SessionState: Idle, Waiting, Running);
    fields!(SessionStatus { id: u64, user: Option<String>, state: SessionState, holds_store: bool });
    fields!(TableGrant { user: String, table: Option<String>, privileges: Vec<String> });

    bounds!(Canceller, SessionStatus, TableGrant: Clone + Debug + Send + Sync);
    bounds!(SessionState: Copy + Debug + Eq);
}

fn values() {
    functions! {
        Value::Boolean => fn(bool) -> Value;
        Value::Integer => fn(i64) -> Value;
        Value::Numeric => fn(Decimal) -> Value;
        Value::Real => fn(f32) -> Value;
        Value::Double => fn(f64) -> Value;
        Value::Date => fn(Date) -> Value;
        Value::Timestamp => fn(Timestamp) -> Value;
        Value::Text => fn(String) -> Value;
        Value::is_null => fn(&Value) -> bool;
        Value::as_bool => fn(&Value) -> Option<bool>;
        Value::as_i64 => fn(&Value) -> Option<i64>;
        Value::as_f64 => fn(&Value) -> Option<f64>;
        Value::as_str => fn(&Value) -> Option<&str>;

        Decimal::new => fn(i128, u8) -> Option<Decimal>;
        Decimal::units => fn(Decimal) -> i128;
        Decimal::scale => fn(Decimal) -> u8;
        Decimal::trim => fn(Decimal, u8) -> Decimal;
        Date::new => fn(u32, u32, u32) -> Option<Date>;
        Date::from_days => fn(i32) -> Option<Date>;
        Date::days => fn(Date) -> i32;
        Date::parts => fn(Date) -> (u32, u32, u32);
        Timestamp::from_micros => fn(i64) -> Option<Timestamp>;
        Timestamp::micros => fn(Timestamp) -> i64;
        Timestamp::date => fn(Timestamp) -> Date;
        Timestamp::is_midnight => fn(Timestamp) -> bool;
        Timestamp::time => fn(Timestamp) -> Time;
        Timestamp::checked_add => fn(Timestamp, Interval) -> Option<Timestamp>;
        Time::from_micros => fn(i64) -> Option<Time>;
        Time::micros => fn(Time) -> i64;
        Timestamptz::new => fn(Timestamp, i32) -> Option<Timestamptz>;
        Timestamptz::at_offset => fn(Timestamptz, i32) -> Timestamptz;
        Timestamptz::utc => fn(Timestamptz) -> Timestamp;
        Timestamptz::local => fn(Timestamptz) -> Timestamp;
        Timestamptz::offset => fn(Timestamptz) -> i32;
        Interval::new => fn(i32, i32, i64) -> Interval;
        Interval::checked_add => fn(Interval, Interval) -> Option<Interval>;
        Interval::checked_mul => fn(Interval, i64) -> Option<Interval>;
        Uuid => fn([u8; 16]) -> Uuid;
        Value::Timestamptz => fn(Timestamptz) -> Value;
        Value::Time => fn(Time) -> Value;
        Value::Interval => fn(Interval) -> Value;
        Value::Uuid => fn(Uuid) -> Value;
        Value::Bytes => fn(Vec<u8>) -> Value;
        Value::Json => fn(String) -> Value;
        Value::Array => fn(Vec<Value>) -> Value;
        Type::Array => fn(&'static Type) -> Type;
    }
    variants!(Type: Timestamptz, Time, Interval, Uuid, Bytea, Json, Jsonb);
    bounds!(Time, Timestamptz, Interval, Uuid: Copy + Debug + Display + Eq + Hash + Into<Value>);
    bounds!(Time, Timestamptz, Interval, Uuid: FromStr<Err = ParseValueError>);
    variants!(Value: Null);
    let _: ([Date; 2], [Timestamp; 2]) = ([Date::MIN, Date::MAX], [Timestamp::MIN, Timestamp::MAX]);

    bounds!(Value: Clone + Debug + Display + PartialEq + Send + Sync);
    bounds!(bool, i16, i32, u32, i64, f32, f64, String, &str, Option<i64>: Into<Value>);
    bounds!(Decimal, Date, Timestamp: Copy + Debug + Display + Eq + Hash + Into<Value>);
    bounds!(Decimal, Date, Timestamp: FromStr<Err: std::error::Error + Into<Error>>);
    bounds!(Decimal, Date, Timestamp: FromStr<Err = ParseValueError>);
    bounds!(ParseValueError: Clone + Eq + std::error::Error + Send + Sync);
    bounds!(Date, Timestamp: Ord + Into<Timestamp>);
}

fn files<'a>(_: &'a ()) {
    functions! {
        Store::import => fn(&mut Store, Import<'_>) -> Result<Imported>;
        Import::new => fn(PathBuf) -> Import<'a>;
        Import::from_stream => fn(&str, Reader) -> Result<Import<'a>>;
        Import::format => fn(Import<'a>, FileFormat) -> Import<'a>;
        Import::table => fn(Import<'a>, Text) -> Import<'a>;
        Import::index => fn(Import<'a>, Text) -> Import<'a>;
        Import::dry_run => fn(Import<'a>, bool) -> Import<'a>;
        Import::on_progress => fn(Import<'a>, &'a mut (dyn FnMut(ImportProgress) + Send)) -> Import<'a>;

        Store::export => fn(&mut Store, &Export, Writer) -> Result<u64>;
        Store::export_counted => fn(&mut Store, &Export, Writer) -> Result<(u64, u64)>;
        Store::export_schema => fn(&mut Store, &Export) -> Result<String>;
        Export::new => fn(Text) -> Export;
        Export::escape_formulas => fn(Export, bool) -> Export;
    }
    let _: fn(ImportProgress) -> [u64; 2] = |progress| match progress {
        ImportProgress::Reading { done, total, .. } => [done, total],
        _ => [0; 2],
    };
    variants!(ImportProgress: Finishing);
    variants!(DecimalMark: Point, Comma);
    variants!(DateOrder: DayFirst, MonthFirst, YearFirst);
    fields!(Imported {
        table: String, created: bool, columns: Vec<Column>, rows: u64, format: String,
        notes: Vec<String>, names: Vec<String>
    });
    fields!(FileFormat {
        encoding: Option<String>, delimiter: Option<char>, skip: Option<u64>, skip_last: u64,
        header_rows: Option<u8>, keep_empty_rows: Option<bool>, trim: bool, ignore_quotes: bool,
        decimal: Option<DecimalMark>, date_order: Option<DateOrder>, first_year: Option<u16>,
        nulls: Option<Vec<String>>, text_columns: Vec<String>, quotes: Option<bool>,
        escape: Option<char>, comment: Option<char>, short_rows: bool, keep_total: bool,
        number_columns: Vec<String>, drop_apostrophes: Option<bool>, sheet: Option<String>, drop_offsets: Option<bool>
    });

    bounds!(Import: Debug + Send);
    bounds!(Export, Imported, FileFormat: Clone + Debug + Send + Sync);
    bounds!(Imported, FileFormat: Eq);
    bounds!(FileFormat: Default);
    bounds!(ImportProgress, DecimalMark, DateOrder: Copy + Debug + Eq);
}

fn documents<'a>(_: &'a ()) {
    type Opener = fn(&str) -> io::Result<Writer>;
    type Outcomes = Vec<(String, io::Result<()>)>;
    functions! {
        Store::documents => fn(&mut Store) -> Documents<'_>;
        Documents::pad => fn(Documents<'a>, u32) -> Documents<'a>;
        Documents::pad => fn(Documents<'a>, Option<u32>) -> Documents<'a>;
        Documents::replace => fn(Documents<'a>) -> Documents<'a>;
        Documents::skip_existing => fn(Documents<'a>) -> Documents<'a>;
        Documents::skipped => fn(&Documents<'a>) -> u64;
        Documents::limit_padding => fn(&mut Documents<'a>, u32) -> Result<()>;
        Documents::configure => fn(&mut Documents<'a>, DocumentLayout) -> Result<()>;
        Documents::add => fn(&mut Documents<'a>, &str, Reader) -> Result<()>;
        Documents::begin_addition => for<'d> fn(&'d mut Documents<'a>) -> Result<Addition<'d>>;
        Documents::add_bundle => fn(&mut Documents<'a>, Bundle) -> Result<()>;
        Documents::remove => fn(&mut Documents<'a>, Names) -> Result<()>;
        Documents::grant => fn(&mut Documents<'a>, &str, Permission, Names) -> Result<()>;
        Documents::get => fn(&mut Documents<'a>, &str) -> Result<Vec<u8>>;
        Documents::get_into => fn(&mut Documents<'a>, &str, Writer) -> Result<()>;
        Documents::search => fn(&mut Documents<'a>, &str) -> Result<Vec<String>>;
        Documents::fetch::<Writer> => fn(&mut Documents<'a>, &str, Opener) -> Result<Vec<String>>;
        Documents::fetch_into => fn(&mut Documents<'a>, &str, Place) -> Result<Vec<String>>;
        Documents::fetch_to => fn(&mut Documents<'a>, &str, &DocumentFolder) -> Result<Outcomes>;
        Documents::fetch_all => fn(&mut Documents<'a>, &str) -> Result<Vec<(String, Vec<u8>)>>;

        Addition::add => fn(&mut Addition<'a>, &str, Reader) -> Result<()>;
        Addition::commit => fn(Addition<'a>) -> Result<()>;
        Bundle::new => fn() -> Bundle;
        Bundle::add => fn(&mut Bundle, &str, Reader) -> Result<()>;
        DocumentFolder::create => fn(Place) -> Result<DocumentFolder>;
        DocumentFolder::replace => fn(DocumentFolder) -> DocumentFolder;
        DocumentFolder::skip_existing => fn(DocumentFolder) -> DocumentFolder;
        DocumentFolder::write => fn(&DocumentFolder, &str, &[u8]) -> io::Result<()>;
        DocumentFolder::file => fn(&DocumentFolder, &str) -> io::Result<BufWriter<File>>;
    }
    variants!(OramScheme: Circuit, Path);
    fields!(DocumentLayout { scheme: OramScheme, index_block: u32, document_block: u32 });
    fields!(DocumentStatus {
        layout: DocumentLayout,
        count: u64,
        blocks: u64,
        block_capacity: u64,
        keywords: u64,
        keyword_capacity: u64,
        max_pad: u32
    });

    bounds!(Documents, Addition: Debug + Send);
    bounds!(Bundle: Debug + Default + Send + Sync);
    bounds!(DocumentFolder, DocumentStatus: Clone + Debug + Send + Sync);
    bounds!(DocumentStatus: Eq);
    bounds!(DocumentLayout, OramScheme: Copy + Debug + Default + Eq);
}

fn volumes<'a>(_: &'a ()) {
    use oubliette::{BlockRequest, VolumeData};
    type Observer<'a> = &'a mut (dyn FnMut(VolumeProgress) + Send);
    functions! {
        Store::create_volume => fn(&mut Store, &str, u64, usize) -> Result<()>;
        Store::load_volume => fn(&mut Store, &str, u64, usize, Reader, Observer<'a>) -> Result<()>;
        Store::remove_volume => fn(&mut Store, &str) -> Result<()>;
        Store::volumes => fn(&mut Store) -> Result<Vec<VolumeStatus>>;
        Store::volume => for<'s> fn(&'s mut Store, &str) -> Result<Volume<'s>>;

        Volume::on_progress => fn(Volume<'a>, Observer<'a>) -> Volume<'a>;
        Volume::blocks => fn(&Volume<'a>) -> u64;
        Volume::block_size => fn(&Volume<'a>) -> usize;
        Volume::read => fn(&mut Volume<'a>, u64) -> Result<Vec<u8>>;
        Volume::write => fn(&mut Volume<'a>, u64, &[u8]) -> Result<()>;
        Store::load_volume_to_fit => fn(&mut Store, &str, usize, Reader, Observer<'a>) -> Result<u64>;
        Volume::batch => fn(&mut Volume<'a>, &[BlockRequest<'_>]) -> Result<Vec<Result<Vec<u8>>>>;
        Volume::read_blocks => fn(&mut Volume<'a>, RangeInclusive<u64>) -> Result<VolumeData>;
        Volume::write_blocks => fn(&mut Volume<'a>, RangeInclusive<u64>, Reader) -> Result<()>;
        Volume::read_at => fn(&mut Volume<'a>, u64, &mut [u8]) -> Result<()>;
        Volume::write_at => fn(&mut Volume<'a>, u64, &[u8]) -> Result<()>;
        Volume::export => fn(&mut Volume<'a>) -> Result<VolumeData>;
        Volume::refresh => fn(&mut Volume<'a>) -> Result<()>;
        VolumeData::read_from => fn(Reader) -> Result<VolumeData>;
        VolumeData::size => fn(&VolumeData) -> u64;
        BlockRequest::Read => fn(u64) -> BlockRequest<'a>;
        BlockRequest::Write => fn(u64, &'a [u8]) -> BlockRequest<'a>;
        Volume::grant => fn(&mut Volume<'a>, &str, Permission, RangeInclusive<u64>) -> Result<()>;
    }
    let _: fn(VolumeProgress) -> [u64; 2] = |progress| match progress {
        VolumeProgress::Reading { bytes, .. } => [bytes, 0],
        VolumeProgress::Placing { done, total, .. } => [done, total],
        VolumeProgress::Sorting { done, total, .. } => [done, total],
        _ => [0; 2],
    };
    fields!(VolumeStatus { name: String, blocks: u64, block_size: usize });

    bounds!(Volume: Debug + Send);
    bounds!(VolumeData: Debug + Send + io::Read);
    bounds!(BlockRequest: Copy + Debug + Eq);
    bounds!(VolumeStatus: Clone + Debug + Eq + Send + Sync);
    bounds!(VolumeProgress: Copy + Debug + Eq);
}

/// The rest of the toolkit belongs to a crate of its own.
fn vaults() {
    type Kept = Linear<Pages>;
    type Builder = fn(&Pages, &mut Random) -> toolkit::Result<Kept>;
    functions! {
        toolkit::system_random => fn() -> toolkit::Result<Random>;
        Vault::create => fn(Place, Options, Builder) -> Result<Vault<Kept>>;
        Vault::open => fn(Place, Options) -> Result<Vault<Kept>>;
        Vault::commit => fn(&mut Vault<Kept>) -> Result<()>;
        Vault::close => fn(Vault<Kept>) -> Result<()>;
    }
    bounds!(Vault<Kept>: DerefMut<Target = Kept> + Debug + Send);
    bounds!(Pages: Persistent<Memory = PagesMemory> + Debug + Send + Sync);
    bounds!(PagesMemory: Memory + Debug + Send);
}

const _: fn() = || _ = (stores, sql, sessions, values, files, documents, volumes, vaults);

#[test]
fn debug_shows_no_password_and_no_contents() {
    let options = Options::new().user("ada", "hunter2");
    let (mut bundle, mut store) = (Bundle::new(), Store::in_memory().unwrap());
    bundle.add("hunter2", &b"hunter2"[..]).unwrap();
    let import = Import::from_stream("people", &b"name\nhunter2"[..]).unwrap();
    let outcome = store.execute("SELECT 'hunter2' AS word", &[]).unwrap();
    let shown = format!("{options:?} {bundle:?} {import:?} {outcome:?}");
    assert!(["ada", "people", "word"].iter().all(|public| shown.contains(public)), "{shown}");
    assert!(!shown.contains("hunter2") && !shown.contains("104, 117"), "{shown}");
}

#[test]
fn a_vault_refuses_options_that_it_cannot_honour() {
    let folder = tempfile::tempdir().unwrap();
    let (home, path) =
        (|| Options::new().home(folder.path().join("home")), folder.path().join("v"));
    let create =
        |options| Vault::create(&path, options, |pages, rng| Linear::new(pages, 4, 1, rng));
    assert_eq!(create(home().user("ada", "secret")).unwrap_err().code(), "22023");
    create(home()).unwrap().close().unwrap();
    let opened = Vault::<Linear<_>>::open(&path, home().user("ada", "secret"));
    assert_eq!(opened.unwrap_err().code(), "22023");
}
