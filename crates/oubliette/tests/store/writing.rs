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
