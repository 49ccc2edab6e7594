//! Real files load without flags, and the csv-spectrum files with the values of their JSON twins.

#![allow(clippy::unwrap_used)]

use std::path::PathBuf;

use oubliette_import::{Format, Source};
use oubliette_protocol::{decode_row, row_width};
use serde_json::{Map, Value};

#[test]
#[ignore = "needs $OUBLIETTE_TEST_DATA"]
fn the_csv_spectrum_files_hold_their_values() {
    let root = PathBuf::from(std::env::var_os("OUBLIETTE_TEST_DATA").unwrap());
    let mut files = 0;
    for entry in root.join("csv-spectrum").read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "csv") {
            continue;
        }
        let source = Source::open(&path).unwrap();
        let plan = source.survey(&Format::default(), None, &mut |_| {}).unwrap();
        let columns = &plan.columns;
        let types: Vec<_> = columns.iter().map(|column| column.ty).collect();
        let mut bytes = Vec::new();
        source
            .encode(&plan, 0, &mut |rows, _| {
                bytes.extend_from_slice(&rows);
                Ok(())
            })
            .unwrap();
        let object = |row: &[u8]| -> Map<_, _> {
            let values =
                decode_row(&types, row).unwrap().into_iter().map(|value| value.to_string().into());
            columns.iter().map(|column| column.name.clone()).zip(values).collect()
        };
        let found: Vec<_> = bytes.chunks(row_width(&types)).map(object).collect();
        let twin = std::fs::read(path.with_extension("json")).unwrap();
        assert_eq!(Value::from(found), serde_json::from_slice::<Value>(&twin).unwrap(), "{path:?}");
        files += 1;
    }
    assert_eq!(files, 11);
}

#[test]
#[ignore = "needs $OUBLIETTE_TEST_DATA"]
fn ordinary_files_need_no_flag() {
    let root = PathBuf::from(std::env::var_os("OUBLIETTE_TEST_DATA").unwrap());
    let folders = ["clinic", "clinical-notes", "csv-real"].map(|it| root.join(it));
    let paths = folders.iter().flat_map(|it| it.read_dir().unwrap()).map(|it| it.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|it| it.extension().is_some_and(|it| it == "csv")));
    assert_eq!(paths.len(), 13);
    for path in paths {
        let source = Source::open(&path).unwrap();
        let plan = source.survey(&Format::default(), None, &mut |_| {}).unwrap();
        source.encode(&plan, 0, &mut |_, _| Ok(())).unwrap();
    }
}
