//! What holds of every statement, whatever it says.

use oubliette::{Import, Store, TransactionState};

fn table() -> Store {
    let mut store = Store::in_memory().unwrap();
    store.execute("CREATE TABLE t (n BIGINT)", &[]).unwrap();
    store
}

#[test]
fn an_import_keeps_the_rules_of_its_transaction() {
    let import = |store: &mut Store, text: &str| {
        let imported = store.import(Import::from_stream("t", text.as_bytes()).unwrap());
        imported.map(|imported| imported.rows).map_err(|error| error.code().to_owned())
    };
    let mut store = table();
    store.execute("BEGIN READ ONLY", &[]).unwrap();
    assert_eq!(import(&mut store, "n\n1"), Err("25006".into()));
    store.execute("ROLLBACK", &[]).unwrap();

    store.execute("BEGIN", &[]).unwrap();
    assert_eq!(import(&mut store, "n\n1"), Ok(1));
    assert_eq!(import(&mut store, "n\none"), Err("22P02".into()));
    assert_eq!(store.transaction_state(), TransactionState::Failed);
    assert_eq!(import(&mut store, "n\n2"), Err("25P02".into()));
    store.execute("ROLLBACK", &[]).unwrap();
    assert_eq!(store.query("SELECT COUNT(*) FROM t", &[]).unwrap(), [[0.into()]]);
}

#[test]
fn the_deepest_statements_and_queries_fit_the_stack_of_a_thread() {
    let nested = |open: &str, core: &str, close: &str, depth| {
        open.repeat(depth) + core + &close.repeat(depth)
    };
    let check = move || {
        let mut store = table();
        store.execute("INSERT INTO t VALUES (1)", &[]).unwrap();
        for (open, core, close) in [
            ("ABS(", "n", ")"),
            ("", "n", " + 0"),
            ("CASE WHEN true THEN ", "n", " END"),
            ("(SELECT ", "1", ")"),
            ("* FROM (SELECT ", "1", " LIMIT 1) u"),
        ] {
            let from = if open.starts_with('*') { "" } else { " FROM t" };
            let sql = |depth| format!("SELECT {}{from}", nested(open, core, close, depth));
            let deepest =
                Vec::from_iter(1..=101).partition_point(|&it| store.prepare(&sql(it)).is_ok());
            assert!((20..=100).contains(&deepest), "{open}{close}: {deepest}");
            assert_eq!(store.query(&sql(deepest), &[]).unwrap(), [[1.into()]]);
            assert_eq!(store.query(&sql(101), &[]).unwrap_err().code(), "54001");
        }
        store.documents().add("one", &b"word"[..]).unwrap();
        assert_eq!(store.documents().search(&nested("NOT (", "word", ")", 256)).unwrap(), ["one"]);
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}
