use oubliette_client_testkit::desk::Desk;

const COUNT: &str = "SELECT COUNT(*) FROM visits WHERE id = 7";

/// The path that a command gave after `words`.
fn named(desk: &Desk, arguments: &[&str], words: &str) -> String {
    let ran = desk.run(arguments);
    assert_eq!((ran.status, ran.out.as_str()), (Some(0), ""), "{ran:?}");
    ran.err.split_once(words).expect(&ran.err).1.lines().next().unwrap().to_owned()
}

#[test]
fn a_backup_from_before_a_rekey_restores_elsewhere_with_either_key_file() {
    let desk = Desk::with_visits(500);
    let old = named(&desk, &["backup", "store", "backup"], "needs the key file ");
    let new = named(&desk, &["rekey", "store"], "It is in ");
    desk.ok(&["verify", "store"]);
    let backup = desk.path("backup").display().to_string();
    for key in [old, new] {
        let other = Desk::new();
        other.refuses(&["restore", "copy", &backup], 3, "--key");
        other.ok(&["restore", "copy", &backup, "--key", &key]);
        assert_eq!(other.ok(&["sql", "copy", COUNT, "--format", "csv"]), "count\n1\n");
    }
}

#[test]
fn damage_ends_with_status_three_and_a_restore_mends_it() {
    let desk = Desk::with_visits(500);
    desk.ok(&["backup", "store", "backup", "--memory", "256KiB"]);
    let (mut store, backup) = (desk.read("store/store"), desk.read("backup"));
    let middle = store.len() / 2;
    store[middle] ^= 1;
    std::fs::write(desk.path("store/store"), store).unwrap();
    desk.refuses(&["verify", "store"], 3, "changed");
    desk.refuses(&["rekey", "store"], 3, "changed");
    std::fs::write(desk.path("cut"), &backup[..backup.len() - 1]).unwrap();
    desk.refuses(&["restore", "store", "cut"], 3, "cut short");
    desk.refuses(&["restore", "store", "missing"], 1, "missing");
    desk.ok(&["restore", "store", "backup", "--memory", "256KiB"]);
    desk.ok(&["verify", "store", "--threads", "2"]);
    assert_eq!(desk.csv(COUNT), "count\n1\n");
}

#[test]
fn a_trace_replaces_only_a_trace() {
    let desk = Desk::with_visits(20);
    let key = named(&desk, &["backup", "store", "backup"], "needs the key file ");
    desk.write("list", "read the manual\n");
    desk.write("blank", "\nsync\n");
    for precious in [&key, "backup", "visits.csv", "list", "blank"] {
        let before = desk.read(precious);
        desk.refuses(&["sql", "store", COUNT, "--trace", precious], 1, "only an earlier trace");
        assert!(desk.read(precious) == before, "{precious}");
    }
    desk.write("trace", "");
    let first = desk.trace("SELECT 1");
    assert!(!first.is_empty() && desk.trace("SELECT 1") == first);
}

#[test]
fn a_dash_is_not_taken_for_the_name_of_a_file() {
    let desk = Desk::new();
    desk.refuses(&["restore", "store", "-"], 2, "standard stream");
    desk.refuses(&["status", "store", "--trace", "-"], 2, "standard stream");
    assert!(!desk.path("-").exists());
}

#[test]
fn a_backup_does_not_replace_that_of_another_store() {
    let desk = Desk::new();
    desk.ok(&["init", "other"]);
    desk.ok(&["backup", "store", "backup"]);
    let before = desk.read("backup");
    desk.refuses(&["backup", "other", "backup"], 1, "is a backup of another store");
    assert!(desk.read("backup") == before);
    desk.ok(&["backup", "store", "backup"]);
}

#[test]
fn a_restore_adopts_no_key_of_another_store() {
    let desk = Desk::with_visits(20);
    desk.ok(&["init", "other"]);
    let foreign = named(&desk, &["backup", "other", "other.backup"], "needs the key file ");
    let first = named(&desk, &["backup", "store", "backup"], "needs the key file ");
    let before = desk.read("store/store");
    desk.refuses(&["restore", "store", "backup", "--key", &foreign], 3, "no key of this store");
    assert!(desk.read("store/store") == before && !desk.path(&format!("{first}.2")).exists());

    // An older file of the same store does not open this backup, but adds nothing either.
    let newest = named(&desk, &["rekey", "store"], "It is in ");
    desk.ok(&["backup", "store", "backup"]);
    assert_eq!(named(&desk, &["restore", "store", "backup", "--key", &first], "key is "), newest);
    assert_eq!(desk.csv(COUNT), "count\n1\n");
}

#[test]
fn a_restore_needs_replace_to_give_up_a_change_or_another_copy() {
    let desk = Desk::with_visits(20);
    desk.ok(&["backup", "store", "backup"]);
    desk.refuses(&["restore", "trial", "backup"], 1, "verify --backup");
    desk.csv("DELETE FROM visits");
    desk.refuses(&["restore", "store", "backup"], 1, "--replace");
    assert_eq!(desk.csv(COUNT), "count\n0\n");
    desk.ok(&["restore", "store", "backup", "--replace"]);
    assert_eq!(desk.csv(COUNT), "count\n1\n");
}

#[test]
fn verifying_a_backup_changes_nothing() {
    let (desk, other) = (Desk::with_visits(20), Desk::copy_of("".as_ref(), &[]));
    let key = named(&desk, &["backup", "store", "backup"], "needs the key file ");
    let (verify, pin) = (["verify", "--backup", "backup"], format!("{}pin", &key[..key.len() - 3]));
    assert!(!desk.run(&verify).err.contains("lacks changes"));
    desk.csv("DELETE FROM visits");
    let (before, mut backup) = ([desk.read("store/store"), desk.read(&pin)], desk.read("backup"));
    assert_eq!(named(&desk, &verify, "It lacks changes"), " that this home folder has seen.");
    assert!([desk.read("store/store"), desk.read(&pin)] == before);

    std::fs::write(other.path("backup"), &backup).unwrap();
    other.refuses(&verify, 3, "--key");
    other.ok(&[&verify[..], &["--key", &key]].concat());
    assert!(!other.path("home").exists());
    *backup.last_mut().unwrap() ^= 1;
    std::fs::write(desk.path("backup"), backup).unwrap();
    desk.refuses(&verify, 3, "damaged");
    desk.refuses(&["verify"], 2, "STORE");
    desk.refuses(&["verify", "store", "--backup", "backup"], 2, "cannot be used with");
}

#[test]
fn a_rekey_names_an_identity_that_no_older_copy_has() {
    let desk = Desk::new();
    let older = Desk::copy_of(&desk.path(""), &["store", "home"]);
    let identity = named(&desk, &["rekey", "store"], "identity is now ");
    desk.ok(&["rekey", "store"]);
    desk.ok(&["status", "store", "--identity", &identity]);
    older.refuses(&["status", "store", "--identity", &identity], 3, "cannot prove identity");
}

#[test]
fn a_backup_does_not_replace_one_with_changes_that_the_store_lacks() {
    let desk = Desk::with_visits(20);
    desk.ok(&["backup", "store", "monday"]);
    desk.csv("DELETE FROM visits");
    desk.ok(&["backup", "store", "tuesday"]);
    let before = desk.read("tuesday");
    desk.ok(&["restore", "store", "monday", "--replace"]);
    desk.refuses(&["backup", "store", "tuesday"], 1, "changes that this store lacks");
    assert!(desk.read("tuesday") == before);
    desk.ok(&["backup", "store", "monday"]);
}

#[test]
fn a_restore_goes_back_to_a_retired_key_only_on_purpose() {
    let desk = Desk::with_visits(20);
    desk.ok(&["backup", "store", "backup"]);
    let newest = desk.path(&named(&desk, &["rekey", "store"], "It is in "));
    std::fs::remove_file(&newest).unwrap();
    let restore = ["restore", "store", "backup", "--replace"];
    desk.refuses(&restore, 3, "newest key is gone");
    std::fs::remove_file(newest.with_file_name("in-use")).unwrap();
    desk.ok(&restore);
    assert_eq!(desk.csv(COUNT), "count\n1\n");
}

#[test]
fn no_document_is_fetched_into_a_stores_directory() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("notes")).unwrap();
    desk.write("notes/store", "word");
    desk.ok(&["docs", "add", "store", "notes", "--into", "store"]);
    for folder in ["store", "."] {
        let ran = desk.run(&["docs", "search", "store", "word", "--fetch", folder, "--replace"]);
        assert!(ran.status == Some(1) && ran.err.contains("holds a store"), "{ran:?}");
        desk.ok(&["verify", "store"]);
    }
}
