//! Reports over a small database of patients in the OMOP model agree with PostgreSQL.

use std::path::Path;

use oubliette::Import;
use oubliette_testkit::postgres::Postgres;

use crate::compare::{Step, Tally};
use crate::new_store;

const TABLES: &str =
    "person concept visit_occurrence condition_occurrence drug_exposure measurement";

#[test]
#[ignore = "needs PostgreSQL and OUBLIETTE_TEST_DATA"]
fn clinical_reports_agree_with_postgresql() {
    let folder = std::env::var_os("OUBLIETTE_TEST_DATA").expect("OUBLIETTE_TEST_DATA is not set");
    let (server, (_folder, mut store)) = (Postgres::start(), new_store());
    for table in TABLES.split(' ') {
        let file = Path::new(&folder).join(format!("clinic/{}.csv", table.to_uppercase()));
        store.import(Import::new(&file)).unwrap();
        let all = store.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let columns = all.columns().iter().map(|it| format!("{} {}", it.name, it.sql_type));
        server.run(&format!("CREATE TABLE {table} ({})", Vec::from_iter(columns).join(", ")));
        server.run(&format!("\\copy {table} FROM '{}' CSV HEADER", file.display()));
    }
    let reports = oubliette::statements(include_str!("clinic.sql"));
    let reports = Vec::from_iter(reports.map(|report| Step::both(report.as_str())));
    let mut tally = Tally::default();
    tally.compare(&mut store, &server, &reports, "clinic");
    tally.assert_all_agree(reports.len());
}
