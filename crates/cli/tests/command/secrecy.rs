use oubliette_client_testkit::desk::Desk;

#[test]
fn no_name_or_value_shows_in_the_store() {
    let desk = Desk::with_visits(2000);
    let shows = |file, text: &[u8]| desk.read(file).windows(text.len()).any(|bytes| bytes == text);
    for text in ["visits", "admitted", "cardiology"] {
        assert!(!shows("store/store", text.as_bytes()), "{text}");
    }
    assert!(!shows("store/store", &102.5_f64.to_le_bytes()));
    assert!(shows("visits.csv", b"cardiology"));
}

#[test]
fn filters_that_match_equally_many_rows_give_one_trace() {
    let desk = Desk::with_visits(20_000);
    let trace = |filter| desk.trace(&format!("SELECT id FROM visits WHERE {filter}"));
    assert_eq!(trace("ward = 'oncology'"), trace("ward = 'cardiology'"));
    assert_eq!(trace("pulse < 62"), trace("pulse >= 108.25"));
    assert_eq!(trace("id > 5 AND pulse < 0"), trace("id > 19990 AND pulse < 0"));
    // The control: the trace does show which columns a plan reads.
    assert_ne!(trace("ward = 'oncology'"), trace("pulse < 62"));
}

#[test]
fn a_trace_has_only_reads_writes_and_syncs() {
    let trace = Desk::with_visits(2000).trace("SELECT ward FROM visits WHERE id = 5");
    let kind = |line: &String| match line.split(' ').collect::<Vec<_>>()[..] {
        ["sync"] => "sync".to_owned(),
        [kind, offset, len] if offset.parse::<u64>().and(len.parse::<u64>()).is_ok() => kind.into(),
        _ => line.clone(),
    };
    let kinds: std::collections::BTreeSet<_> = trace.iter().map(kind).collect();
    assert_eq!(Vec::from_iter(kinds), ["read", "sync", "write"]);
}

#[cfg(unix)]
#[test]
fn the_key_is_private_to_its_owner() {
    use std::os::unix::fs::PermissionsExt;

    let desk = Desk::new();
    let told = desk.run(&["init", "other"]).err;
    let key = told.lines().find_map(|line| line.split_once("key is ")).unwrap().1;
    assert_eq!(std::fs::metadata(key).unwrap().permissions().mode() & 0o077, 0);
}
