//! The bytes of a schema in a store's catalog, which released stores depend on.

use oubliette_protocol::{
    Column, Constraint, Index, Reference, Rule, StorageMethod, TableSchema, Type,
};

fn stored(value: impl serde::Serialize) -> String {
    let bytes = bincode::serde::encode_to_vec(value, bincode::config::standard()).unwrap();
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn a_schema_keeps_its_bytes_in_a_store() {
    let columns = vec![Column::new("a", Type::numeric(7, 2)), Column::new("b", Type::Varchar(300))];
    let mut schema = TableSchema::new("t", columns);
    schema.columns[0].not_null = true;
    schema.columns[1].has_default = true;
    schema.indexes = vec![Index::new("i", 1)];
    let to = Reference { table: "u".into(), columns: vec![2], restricts_update: true };
    let rule = Rule::References(to);
    schema.constraints = vec![Constraint { name: "f".into(), columns: vec![0], rule }];
    schema.declared_storage = Some(StorageMethod::Both);
    schema.pad = Some(1000);
    assert_eq!(
        stored(schema),
        "01740201610409020100016209fb2c01000101016901000101660100030175010201010201fbe803"
    );
}

#[test]
fn stored_enums_keep_their_numbers() {
    use Type::*;
    let types = [Boolean, SmallInt, Int, BigInt, Real, Double, Date, Timestamp, Char(1)];
    assert_eq!(stored(types), "00010203050607080a01");
    assert_eq!(stored([StorageMethod::Flat, StorageMethod::Indexed]), "0001");
    assert_eq!(stored([Rule::PrimaryKey, Rule::Unique, Rule::UniqueIndex]), "000102");
}
