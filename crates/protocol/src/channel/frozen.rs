//! The bytes of protocol version 1, which released clients and stores depend on. If a test here
//! fails, change the code and not the test: see [`crate::message`].

#![allow(clippy::unwrap_used)]

use serde::de::value::Error;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};
use zeroize::Zeroizing;

use super::{Answer, Call, Encoded, Evidence, Message, Standing};
use crate::message::{Catalog, Reply, Request};
use crate::*;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[track_caller]
fn assert_bytes<M: Message>(message: M, expected: &str) {
    let bytes = Encoded::new(&message).unwrap().0.to_vec();
    assert_eq!(hex(&bytes), expected);
    let decoded: M = Encoded(Zeroizing::new(bytes)).decode().unwrap();
    assert_eq!(hex(&Encoded::new(&decoded).unwrap().0), expected);
}

fn schema() -> TableSchema {
    let id = Column { not_null: true, ..Column::new("a", Type::numeric(7, 2)) };
    let note = Column { has_default: true, ..Column::new("b", Type::Varchar(300)) };
    let to = Reference { table: "u".into(), columns: vec![2], restricts_update: true };
    TableSchema {
        indexes: vec![Index::new("i", 1)],
        constraints: vec![Constraint {
            name: "f".into(),
            columns: vec![0],
            rule: Rule::References(to),
        }],
        declared_storage: Some(StorageMethod::Both),
        pad: Some(1000),
        ..TableSchema::new("t", vec![id, note])
    }
}

/// One of each step.
fn plan() -> Plan {
    use Expr::{Column, Parameter};
    let scan = Plan::Scan { table: "t".into(), columns: vec![1] };
    let ranges = vec![Range { low: 2, high: 3, single: true }];
    let condition = Expr::Within { value: Column(0).into(), ranges };
    let left = Plan::Filter { input: scan.into(), condition }.into();
    let (keys, kind) = (vec![[Column(4), Column(5)]], JoinKind::Left(Some(Parameter(6))));
    let input = Plan::Join { left, right: Plan::OneRow.into(), keys, kind }.into();
    let input =
        Plan::Member { input, value: Column(7), set: Plan::Union(Vec::new()).into() }.into();
    let input = Plan::Let { input, parameter: 8, value: Plan::OneRow.into() }.into();
    let sum = Aggregate { function: AggregateFunction::Sum, argument: None, distinct: true };
    let input = Plan::Aggregate { input, keys: vec![Column(9)], aggregates: vec![sum] }.into();
    let columns = vec![Expr::Call(Function::Cast(Type::Date), vec![Parameter(10)])];
    let input = Plan::Project { input, columns }.into();
    let keys = vec![SortKey { column: 11, descending: true, nulls_first: false }];
    Plan::Limit { input: Plan::Sort { input, keys }.into(), offset: 12, count: Some(13) }
}

#[test]
fn a_request_and_its_plan_keep_their_bytes() {
    let statement = Statement {
        action: Action::Query { plan: plan(), names: vec!["x".into()] },
        parameters: vec![Type::Int],
        settings: Settings { join: Some(JoinMethod::Merge), pad: Some(14), ..Settings::default() },
    };
    let parameters = vec![1, 2, 3, 4, 5].into();
    assert_bytes(
        Call::Request(Request::Execute { catalog: 15, statement, parameters }),
        "04000000020000000f0000000000000000000000060000000500000003000000040000000a000000\
         09000000070000000200000001000000010000000000000074010000000000000001000000000000\
         00020000000000000000000000000000000100000000000000020000000000000003000000000000\
         00010000000001000000000000000000000004000000000000000000000005000000000000000100\
         00000101000000060000000000000000000000070000000000000008000000000000000000000008\
         00000000000000000000000100000000000000000000000900000000000000010000000000000001\
         000000000101000000000000000300000000000000070000000100000000000000010000000a0000\
         000000000001000000000000000b0000000000000001000c00000000000000010d00000000000000\
         01000000000000000100000000000000780100000000000000020000000000010100000000010e00\
         00000000000005000000000000000102030405",
    );
}

#[test]
fn replies_keep_their_bytes() {
    let (columns, first) = (vec![Column::new("x", Type::Boolean)], vec![1, 0].into());
    let reply = Ok(Reply::Rows { columns, count: 2, first });
    assert_bytes(
        Answer { reply, newest: Some([7; 24].into()) },
        "00000000050000000100000000000000010000000000000078000000000000020000000000000002\
         00000000000000010001180000000000000007070707070707070707070707070707070707070707\
         0707",
    );
}

#[test]
fn a_failure_and_its_causes_keep_their_bytes() {
    let cause = |held, state| (oubliette_primitives::Choice::new(held), Failure::new(state, "c"));
    let causes = vec![cause(false, SqlState::DIVISION_BY_ZERO), cause(true, SqlState::TOO_COMPLEX)];
    let failure = require_none(causes, Failure::denied("m").with_help("h")).unwrap_err();
    assert_bytes(
        Answer::from(failure),
        "0100000002000000343235303101000000000000006d010100000000000000680102000000000000\
         00323230313201000000000000006335343030310100000000000000630100000000",
    );
}

#[test]
fn a_schema_keeps_its_bytes_on_the_wire() {
    let volumes = vec![volume::Shape { name: "v".into(), blocks: 2, block_size: 3 }];
    let reply = Ok(Reply::Catalog(Catalog { version: 1, tables: vec![schema()], volumes }));
    assert_bytes(
        Answer { reply, newest: None },
        "00000000010000000100000000000000010000000000000001000000000000007402000000000000\
         000100000000000000610400000009020100010000000000000062090000002c0100010100000000\
         00000001000000000000006901000000000000000001000000000000000100000000000000660100\
         00000000000000000000000000000300000001000000000000007501000000000000000200000000\
         00000001010200000001e80300000000000001000000000000000100000000000000760200000000\
         000000030000000000000000",
    );
}

#[test]
fn a_schema_keeps_its_bytes_in_a_store() {
    let stored = bincode::serde::encode_to_vec(schema(), bincode::config::standard()).unwrap();
    assert_eq!(
        hex(&stored),
        "01740201610409020100016209fb2c01000101016901000101660100030175010201010201fbe803"
    );
}

/// Fails to decode any enum, with the names of its variants.
struct Variants;

impl<'de> Deserializer<'de> for Variants {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("not an enum"))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Error> {
        Err(Error::custom(variants.join(" ")))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

#[track_caller]
fn begins_with<E: DeserializeOwned>(released: &str) {
    let present = E::deserialize(Variants).err().unwrap();
    assert!(format!("{present} ").starts_with(&format!("{released} ")), "{present}");
}

#[test]
fn enums_gain_variants_only_at_their_ends() {
    begins_with::<Evidence>("Quote Simulated Missing");
    begins_with::<Standing>("Unowned Locked Serving Failed");
    begins_with::<Call>("Claim Unlock SignIn CheckPin Request Upkeep");
    begins_with::<message::Request>(
        "Catalog Status Execute Fetch BeginLoad Load FinishLoad Cancel AddUser SetPassword \
         RemoveUser ListUsers Grant Begin Commit Rollback Explain Documents Volume Access \
         Upkeep",
    );
    begins_with::<message::Reply>(
        "Done Catalog Status Stale Changed Rows Chunk Users Steps Documents Volume Answer \
         Upkeep",
    );
    begins_with::<documents::Request>("Layout Configure Upload Run Grant Fetch");
    begins_with::<documents::Reply>("Done Layout Answer Chunk");
    begins_with::<documents::Action>("Search Fetch Get Add Remove");
    begins_with::<documents::Shape>("Plain Padded");
    begins_with::<documents::OramScheme>("Circuit Path");
    begins_with::<volume::Request>("Create Load Finish Remove Grant Refresh");
    begins_with::<volume::Reply>("Done Working Stale");
    begins_with::<volume::Answer>("Served Stale");
    begins_with::<upkeep::Request>("Verify Backup Continue");
    begins_with::<upkeep::Call>("Rekey BeginRestore Restore FinishRestore");
    begins_with::<upkeep::Reply>("Done Step Restored");
    begins_with::<Action>(
        "Query Insert Update Delete CreateTable DropTable CreateIndex DropIndex AddConstraint \
         DropConstraint",
    );
    begins_with::<Source>("Rows Plans");
    begins_with::<Plan>("OneRow Scan Filter Project Aggregate Sort Limit Join Union Member Let");
    begins_with::<JoinKind>("Inner Left");
    begins_with::<AggregateFunction>("Count Sum Min Max Avg");
    begins_with::<Expr>("Column Parameter Within Call");
    begins_with::<Comparison>("Equal NotEqual Less LessOrEqual Greater GreaterOrEqual");
    begins_with::<Field>(
        "Year Quarter Month Day DayOfWeek IsoDayOfWeek Week DayOfYear Hour Minute Microseconds",
    );
    begins_with::<Function>(
        "Cast Add Subtract Multiply Divide Remainder Negate Abs Round Compare And Or Not IsNull \
         Case Coalesce Like Length Lower Upper Substring Concat TrimStart TrimEnd Format \
         Extract Truncate AddInterval",
    );
    begins_with::<Type>(
        "Boolean SmallInt Int BigInt Numeric Real Double Date Timestamp Varchar Char",
    );
    begins_with::<StorageMethod>("Flat Indexed Both");
    begins_with::<Rule>("PrimaryKey Unique UniqueIndex References");
    begins_with::<SelectMethod>("Naive Continuous Small Large Hash Compaction");
    begins_with::<GroupingMethod>("Low High");
    begins_with::<JoinMethod>("Flat Merge");
    begins_with::<InsertMethod>("Fast Reuse");
    begins_with::<FailureKind>("Failed Untrusted Denied");
}
