//! The clinic files import whole, and queries over them agree with the `sqlite3` command. Files as
//! people saved them hold what the `csv` crate reads in them.

#![allow(clippy::unwrap_used)]

mod corpus;

use std::path::{Path, PathBuf};
use std::process::Command;

use oubliette::{Column, Export, Import, Options, Outcome, Store, Value};

/// Each file, and the columns to index in it.
const FILES: [(&str, &[&str]); 7] = [
    ("PERSON", &["person_id", "person_source_value"]),
    ("MEASUREMENT", &["measurement_id", "value_as_number", "measurement_date"]),
    ("CONCEPT", &["concept_id", "concept_code"]),
    ("CONCEPT_RELATIONSHIP", &["concept_id_1"]),
    ("CONDITION_OCCURRENCE", &["person_id"]),
    ("DRUG_EXPOSURE", &["drug_concept_id"]),
    ("VISIT_OCCURRENCE", &["visit_start_datetime"]),
];

/// Each query either fixes the order of its rows in full, or has no `ORDER BY`.
const QUERIES: &str = "
SELECT value_as_number FROM measurement WHERE measurement_id = 4242;
SELECT * FROM measurement WHERE measurement_id = 1;
SELECT * FROM measurement WHERE measurement_id = 5000000000;
SELECT measurement_id, unit_source_value FROM measurement WHERE measurement_id BETWEEN 9990 AND 10100;
SELECT measurement_id FROM measurement WHERE measurement_id IN (7, 7, 4242, -1, NULL);
SELECT measurement_id FROM measurement WHERE value_as_number = 48.1;
SELECT measurement_id, value_as_number FROM measurement WHERE value_as_number > 300 AND person_id <> 7;
SELECT COUNT(*), COUNT(value_as_number), COUNT(range_low) FROM measurement WHERE value_as_number IS NULL;
SELECT measurement_id FROM measurement WHERE measurement_date > '2020-03-01' AND measurement_date < '2020-04-15';
SELECT person_id, COUNT(*), AVG(value_as_number) FROM measurement
  WHERE measurement_date >= '2015-01-01' GROUP BY person_id ORDER BY person_id;
SELECT unit_source_value, COUNT(DISTINCT person_id), MIN(value_as_number), MAX(value_as_number), SUM(value_as_number)
  FROM measurement GROUP BY 1 HAVING COUNT(*) > 20 ORDER BY 1 NULLS FIRST;
SELECT measurement_id, value_as_number * 2.5 - person_id AS score FROM measurement
  ORDER BY score DESC NULLS LAST, measurement_id LIMIT 25 OFFSET 10;
SELECT CASE WHEN value_as_number < 10 THEN 'low' WHEN value_as_number < 100 THEN 'middle' ELSE 'other' END AS band,
  COUNT(*) FROM measurement GROUP BY band;
SELECT AVG(n), MAX(n), COUNT(*) FROM (SELECT visit_occurrence_id, COUNT(*) AS n FROM measurement GROUP BY 1) v;
SELECT gender_source_value, COUNT(*), AVG(2020 - year_of_birth), MIN(birth_datetime) FROM person GROUP BY 1;
SELECT year_of_birth / 10 * 10 AS decade, COUNT(*) FROM person GROUP BY decade ORDER BY decade DESC;
SELECT person_id FROM person WHERE person_source_value = '1007c05b-8d20-8fe6-6790-44622f8316df';
SELECT concept_name FROM concept WHERE concept_id = 40316773;
SELECT concept_id, concept_code FROM concept WHERE concept_code >= '29' AND concept_code < '30';
SELECT concept_id, LENGTH(concept_name), UPPER(SUBSTR(concept_name, 3, 12)) FROM concept
  WHERE concept_name LIKE '%ia_et%' OR LOWER(concept_name) LIKE 'covid%';
SELECT concept_name, concept_id FROM concept ORDER BY concept_name DESC, concept_id LIMIT 40;
SELECT DISTINCT domain_id, vocabulary_id FROM concept WHERE domain_id NOT IN ('Drug', 'Unit') ORDER BY 1, 2;
SELECT concept_id_2, relationship_id FROM concept_relationship WHERE concept_id_1 = 4304917;
SELECT relationship_id, COUNT(*), MIN(valid_start_date), SUM(concept_id_1) FROM concept_relationship GROUP BY 1 ORDER BY 1;
SELECT COUNT(DISTINCT concept_id_2), AVG(concept_id_2) FROM concept_relationship WHERE concept_id_1 < concept_id_2;
SELECT condition_concept_id, COALESCE(condition_end_date, condition_start_date) FROM condition_occurrence WHERE person_id = 7;
SELECT person_id, COUNT(*) - COUNT(condition_end_date) FROM condition_occurrence GROUP BY person_id;
SELECT drug_concept_id, SUM(days_supply), MAX(ABS(refills - 2)) FROM drug_exposure
  GROUP BY 1 ORDER BY SUM(days_supply) DESC, 1 LIMIT 10;
SELECT COUNT(*), SUM(DISTINCT days_supply) FROM drug_exposure WHERE drug_concept_id = 19073183;
SELECT visit_occurrence_id FROM visit_occurrence WHERE visit_start_datetime >= '2021-06-01 00:00:00' AND NOT visit_concept_id = 9202;
SELECT visit_concept_id, COUNT(preceding_visit_occurrence_id) FROM visit_occurrence
  WHERE visit_end_date > visit_start_date GROUP BY 1;
";

fn file(name: &str) -> PathBuf {
    data(&format!("clinic/{name}.csv"))
}

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("OUBLIETTE_TEST_DATA").unwrap()).join(path)
}

/// The rows that SQLite prints for some commands. NULL is an empty field.
fn sqlite(database: &Path, commands: &[&str]) -> Vec<Vec<String>> {
    let mut command = Command::new("sqlite3");
    command.args(["-bail", "-ascii", "-noheader"]).arg(database);
    let output = command.arg("PRAGMA case_sensitive_like = ON").args(commands).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    text.split_terminator('\x1E').map(|row| row.split('\x1F').map(String::from).collect()).collect()
}

/// Has SQLite read the file itself. It reads an empty field as a string, which is then made NULL.
fn load_into_sqlite(database: &Path, name: &str, columns: &[Column]) {
    let each =
        |write: fn(&Column) -> String| columns.iter().map(write).collect::<Vec<_>>().join(", ");
    let create =
        format!("CREATE TABLE {name} ({})", each(|c| format!("{} {}", c.name, c.sql_type)));
    let import = format!(".import --csv --skip 1 \"{}\" {name}", file(name).display());
    let nulls = format!("UPDATE {name} SET {}", each(|c| format!("{0} = NULLIF({0}, '')", c.name)));
    sqlite(database, &[&create, &import, &nulls]);
}

/// Gives fractions ten digits, since the two add floats in different orders and print them differently.
fn comparable(field: String, is_fraction: bool) -> String {
    match field.parse::<f64>() {
        Ok(number) if is_fraction => format!("{number:.9e}"),
        _ => field,
    }
}

fn agrees(store: &mut Store, ours: &str, database: &Path, theirs: &str) -> bool {
    let outcome = store.execute(ours, &[]).unwrap_or_else(|error| panic!("{ours}: {error}"));
    let Outcome::Rows(rows) = outcome else { panic!("{ours} is not a query") };
    let has_fraction =
        |ty: &str| ty.starts_with("DOUBLE") || ty.starts_with("NUMERIC") && !ty.ends_with(",0)");
    let fractions: Vec<_> =
        rows.columns().iter().map(|column| has_fraction(&column.sql_type)).collect();
    let found = rows.map(|row| row.unwrap().iter().map(Value::to_string).collect()).collect();
    let [found, expected] = [found, sqlite(database, &[theirs])].map(|rows: Vec<Vec<String>>| {
        let level = |row: Vec<String>| {
            assert_eq!(row.len(), fractions.len());
            row.into_iter().zip(&fractions).map(|(field, &is)| comparable(field, is)).collect()
        };
        let mut rows: Vec<Vec<_>> = rows.into_iter().map(level).collect();
        if !ours.contains("ORDER BY") {
            rows.sort_unstable();
        }
        rows
    });
    found == expected
}

fn check_against_sqlite(with_indexes: bool) {
    let folder = tempfile::tempdir().unwrap();
    let (location, database) = (folder.path().join("store"), folder.path().join("clinic.db"));
    let options = || Options::new().home(folder.path().join("home"));
    let mut store = options().create(&location).unwrap();
    for (name, indexes) in FILES {
        let indexes = indexes.iter().filter(|_| with_indexes);
        let import = indexes.fold(Import::new(file(name)), |import, column| import.index(*column));
        load_into_sqlite(&database, name, &store.import(import).unwrap().columns);
    }
    for opening in ["first", "second"] {
        let dumps = FILES.map(|(name, _)| format!("SELECT * FROM {name}"));
        let queries = oubliette::statements(QUERIES).map(|statement| statement.as_str());
        for sql in queries.chain(dumps.iter().map(String::as_str)) {
            assert!(agrees(&mut store, sql, &database, sql), "on the {opening} opening: {sql}");
        }
        store.close().unwrap();
        store = options().open(&location).unwrap();
    }
    let [ours, other] = [1, 2]
        .map(|id| format!("SELECT value_as_number FROM measurement WHERE measurement_id = {id}"));
    assert!(!agrees(&mut store, &ours, &database, &other), "the comparison misses a wrong answer");
}

#[test]
#[ignore = "needs $OUBLIETTE_TEST_DATA and sqlite3"]
fn flat_tables_agree_with_sqlite() {
    check_against_sqlite(false);
}

#[test]
#[ignore = "needs $OUBLIETTE_TEST_DATA and sqlite3"]
fn indexed_tables_agree_with_sqlite() {
    check_against_sqlite(true);
}

/// Each file, its rows, its word for NULL, and the first letter of each column's type.
const SAVED: [(&str, usize, &str, &str); 6] = [
    ("csv-real/StarWars.csv", 1187, "", "BTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTT"),
    ("csv-real/avengers.csv", 173, "", "TTBTTTTBBTTTTTTTTTTTT"),
    ("csv-real/congress-terms.csv", 18_635, "", "BTTTTTTDTTTDD"),
    ("csv-real/movies.csv", 1794, "#N/A", "BTTTTTBBBTBBBBB"),
    ("csv-real/nasdaq_data.csv", 3209, "n/a", "TTDDBTTTTB"),
    ("clinical-notes/MTS-Dialog-TrainingSet.csv", 1201, "", "BTTT"),
];

/// The rows as the `csv` crate reads them, from UTF-8 or else from Windows-1252.
fn read_with_csv(path: &Path) -> Vec<csv::StringRecord> {
    let decode = |byte: &u8| match byte {
        0x8C => 'Œ',
        0x80..0xA0 => panic!("{byte:#X} differs from Latin-1 too"),
        _ => char::from(*byte),
    };
    let text = String::from_utf8(std::fs::read(path).unwrap())
        .unwrap_or_else(|error| error.as_bytes().iter().map(decode).collect());
    csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect()
}

#[test]
#[ignore = "needs $OUBLIETTE_TEST_DATA"]
fn files_as_people_saved_them_keep_every_value_in_and_out() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new().home(folder.path().join("home"));
    let mut store = options.create(folder.path().join("store")).unwrap();
    for (name, count, null, types) in SAVED {
        let imported = store.import(Import::new(data(name)).table("first")).unwrap();
        let letters: String = imported.columns.iter().map(|it| &it.sql_type[..1]).collect();
        let rows = store.query("SELECT * FROM first", &[]).unwrap();
        let expected = read_with_csv(&data(name));
        assert_eq!((&*letters, rows.len(), expected.len()), (types, count, count), "{name}");
        for (value, field) in rows.iter().flatten().zip(expected.iter().flatten()) {
            match value {
                _ if field.is_empty() || field == null => assert_eq!(*value, Value::Null, "{name}"),
                Value::Double(number) => assert_eq!(Ok(*number), field.parse(), "{name}"),
                _ => assert_eq!(value.to_string(), field, "{name}"),
            }
        }

        let mut exported = Vec::new();
        store.export(&Export::new("first"), &mut exported).unwrap();
        let again = store.import(Import::from_stream("second", &exported[..]).unwrap()).unwrap();
        assert_eq!(again.columns, imported.columns, "{name}");
        assert!(store.query("SELECT * FROM second", &[]).unwrap() == rows, "{name}");
        for table in ["first", "second"] {
            store.execute(format!("DROP TABLE {table}").as_str(), &[]).unwrap();
        }
    }
}
