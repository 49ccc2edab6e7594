use crate::{import, read, sample};

const SAMPLES: [&str; 6] = [
    "pandas.csv.gz",
    "pandas.xlsx",
    "duckdb.parquet",
    "zstd.parquet",
    "gzip.parquet",
    "delta.parquet",
];

#[test]
fn a_file_that_is_cut_short_imports_nothing() {
    for name in SAMPLES {
        let file = sample(name);
        for length in (5..file.len()).step_by(23).chain([file.len() - 1]) {
            assert!(read(&file[..length], |_| (), None).is_err(), "{name} of {length} bytes");
        }
    }
}

#[test]
fn a_changed_byte_causes_no_panic_and_changes_no_value_that_has_a_checksum() {
    for name in SAMPLES {
        let (file, sound) = (sample(name), import(name).unwrap());
        for at in (4..file.len()).step_by(file.len() / 300 + 1) {
            let mut changed = file.clone();
            changed[at] ^= 1 << (at % 8);
            if let (Ok(table), false) = (read(&changed, |_| (), None), name.ends_with(".parquet")) {
                assert_eq!(table.rows, sound.rows, "{name} at {at}");
            }
        }
    }
}
