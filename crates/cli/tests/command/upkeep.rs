use crate::harness::Desk;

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
