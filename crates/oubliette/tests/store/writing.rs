use oubliette::{Import, Options, Value};

#[test]
fn the_client_sees_the_constraint_that_failed_and_no_absent_row() {
    let folder = tempfile::tempdir().unwrap();
    let options = || Options::new().home(folder.path().join("home"));
    let (path, file) = (folder.path().join("store"), folder.path().join("t.csv"));
    let mut store = options().create(&path).unwrap();
    store.query("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL DEFAULT 7)", &[]).unwrap();
    std::fs::write(&file, "id\n1\n2\n3\n").unwrap();
    store.import(Import::new(&file)).unwrap();
    assert_eq!(store.import(Import::new(&file)).unwrap_err().code(), "23505");
    assert_eq!(store.query("UPDATE t SET n = NULL", &[]).unwrap_err().code(), "23502");
    store.query("UPDATE t SET n = n + id", &[]).unwrap();
    store.query("DELETE FROM t WHERE id = 1", &[]).unwrap();
    drop(store);

    let mut store = options().open(&path).unwrap();
    let mut find = |id: i64| store.query("SELECT n FROM t WHERE id = $1", &[id.into()]).unwrap();
    assert!(find(1).is_empty());
    assert_eq!(find(3), [[Value::Integer(10)]]);
}

/// The files of an open store are what a crash would leave.
#[test]
fn a_write_that_returns_rows_is_durable_and_so_is_a_catalog_of_many_tables() {
    let folder = tempfile::tempdir().unwrap();
    let options = || Options::new().home(folder.path().join("home"));
    let [path, aside] = ["store", "aside"].map(|name| folder.path().join(name));
    let mut store = options().create(&path).unwrap();
    for at in 0..40 {
        store.query(&format!("CREATE TABLE t{at} (id SERIAL, n INT DEFAULT {at})"), &[]).unwrap();
    }
    let names = Vec::from_iter((7..17).map(|at| format!("t{at}")));
    store.query(&format!("DROP TABLE {}", names.join(", ")), &[]).unwrap();
    let insert = "INSERT INTO t30 DEFAULT VALUES RETURNING id + n";
    assert_eq!(store.query(insert, &[]).unwrap(), [[Value::Integer(31)]]);
    std::fs::create_dir(&aside).unwrap();
    for file in std::fs::read_dir(&path).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), aside.join(file.file_name())).unwrap();
    }
    oubliette::internal::abandon(store);

    let mut store = options().open(&aside).unwrap();
    assert_eq!(store.query(insert, &[]).unwrap(), [[Value::Integer(32)]]);
    assert_eq!(store.query("SELECT COUNT(*) FROM t30", &[]).unwrap(), [[Value::Integer(2)]]);
    assert_eq!(store.status().unwrap().tables.len(), 30);
}

#[test]
fn short_texts_with_four_indexes_take_at_most_45_mb() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Options::new()
        .home(folder.path().join("home"))
        .create(folder.path().join("store"))
        .unwrap();
    store.query("CREATE TABLE t (id INT, a TEXT, b TEXT, c TEXT, d TEXT)", &[]).unwrap();
    let rows = (0..20_000).map(|id| {
        format!("{id},first name {id},last name {id},town {},ward {}\n", id % 500, id % 20)
    });
    let file = format!("id,a,b,c,d\n{}", String::from_iter(rows));
    let import = Import::from_stream("t.csv", file.as_bytes()).unwrap();
    store.import(["a", "b", "c", "d"].into_iter().fold(import, Import::index)).unwrap();
    let bytes = store.status().unwrap().stored_bytes;
    assert!(bytes <= 45_000_000, "{bytes} bytes");
    println!("{bytes} bytes");
}

#[test]
fn an_import_takes_no_time_for_utc_in_a_session_of_another_zone() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new().home(folder.path().join("home"));
    let mut store = options.create(folder.path().join("store")).unwrap();
    store.query("CREATE TABLE t (seen TIMESTAMPTZ)", &[]).unwrap();
    let file = |rows: &str| Import::from_stream("t.csv", rows.as_bytes()).unwrap();
    store.import(file("seen\n2024-01-01 00:30\n")).unwrap();
    store.query("SET TIME ZONE 'Europe/Berlin'", &[]).unwrap();
    assert_eq!(store.import(file("seen\n2024-01-01 00:30\n")).unwrap_err().code(), "22P04");
    store.import(file("seen\n2024-01-01 01:30+01\n")).unwrap();
    assert_eq!(store.query("SELECT DISTINCT seen FROM t", &[]).unwrap().len(), 1);
}
