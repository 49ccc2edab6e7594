use std::fs;

use oubliette_client_testkit::desk::Desk;

const TOTAL: [&str; 3] = ["sql", "store", "SELECT SUM(id), MAX(ward), MAX(pulse) FROM visits"];

#[test]
fn a_flipped_byte_in_anything_that_is_read_is_refused() {
    let desk = Desk::with_visits(3000);
    let answer = desk.ok(&TOTAL);
    let (good, mut refused) = (desk.read("store/store"), 0);
    let mut reads = desk.trace(TOTAL[2]);
    reads.retain(|line| line.starts_with("read"));
    for read in &reads {
        let numbers: Vec<usize> = read.split(' ').skip(1).map(|n| n.parse().unwrap()).collect();
        for at in [0, numbers[1] / 2, numbers[1] - 1] {
            let mut bad = good.clone();
            bad[numbers[0] + at] ^= 1;
            fs::write(desk.path("store/store"), bad).unwrap();
            let ran = desk.run(&TOTAL);
            // A read may take in padding or a spare header, which nothing relies on.
            match ran.status {
                Some(3) if ran.out.is_empty() => refused += 1,
                Some(0) if ran.out == answer => {}
                _ => panic!("byte {at} of {read}: {ran:?}"),
            }
        }
    }
    assert!(refused >= 2 * reads.len(), "{refused} refusals for {reads:?}");
    fs::write(desk.path("store/store"), good).unwrap();
    assert_eq!(desk.ok(&TOTAL), answer);
}

#[test]
fn an_older_copy_is_refused_even_after_only_a_look_up() {
    let desk = Desk::with_visits(3000);
    for sql in ["INSERT INTO visits (id) VALUES (-1)", "SELECT ward FROM visits WHERE id = 3"] {
        desk.copy("store", "old");
        desk.csv(sql);
        desk.copy("store", "new");
        desk.copy("old", "store");
        desk.refuses(&TOTAL, 3, "rolled back");
        desk.refuses(&["status", "old"], 3, "rolled back");
        desk.copy("new", "store");
        desk.ok(&TOTAL);
    }
}

#[test]
fn another_store_in_its_place_is_refused() {
    let desk = Desk::new();
    desk.ok(&["init", "other"]);
    desk.copy("other", "store");
    desk.refuses(&["status", "store"], 3, "was here before");

    #[cfg(unix)]
    {
        fs::remove_dir_all(desk.path("store")).unwrap();
        std::os::unix::fs::symlink("other", desk.path("store")).unwrap();
        desk.refuses(&["status", "store"], 3, "was here before");
    }
}

#[cfg(unix)]
#[test]
fn a_link_on_the_way_cannot_lead_to_another_store() {
    let desk = Desk::new();
    desk.ok(&["init", "host/a/db"]);
    desk.ok(&["init", "host/b/db"]);
    fs::remove_dir_all(desk.path("host/a")).unwrap();
    std::os::unix::fs::symlink("b", desk.path("host/a")).unwrap();
    for spelling in ["host/a/db", "./host/a/db/", "store/../host/a/db"] {
        desk.refuses(&["status", spelling], 3, "was here before");
    }
}

#[test]
fn a_store_may_be_moved_and_its_place_reused() {
    let desk = Desk::with_visits(5);
    fs::rename(desk.path("store"), desk.path("moved")).unwrap();
    desk.ok(&["init", "store"]);
    assert!(desk.ok(&["status", "moved"]).contains("5 rows"));
    assert!(desk.ok(&["status", "store"]).contains("tables: 0"));
}

#[test]
fn a_cut_or_missing_file_is_refused() {
    let desk = Desk::with_visits(3000);
    let good = desk.read("store/store");
    for len in [good.len() / 100, 10, 0] {
        fs::write(desk.path("store/store"), &good[..len]).unwrap();
        desk.refuses(&TOTAL, 3, "error: ");
    }
    fs::remove_file(desk.path("store/store")).unwrap();
    desk.refuses(&TOTAL, 3, "gone");
}

#[test]
fn a_missing_or_wrong_key_is_refused() {
    let desk = Desk::new();
    let key =
        fs::read_dir(desk.path("home/stores")).unwrap().next().unwrap().unwrap().path().join("key");
    fs::write(&key, "0".repeat(64)).unwrap();
    desk.refuses(&["status", "store"], 3, "key");
    fs::remove_file(&key).unwrap();
    desk.refuses(&["status", "store"], 3, "no key");
}

#[test]
fn a_key_without_its_pin_takes_a_store_as_found_only_on_purpose() {
    let desk = Desk::with_visits(5);
    desk.copy("store", "old");
    desk.csv("DELETE FROM visits");
    desk.copy("old", "store");
    desk.refuses(&["status", "store", "--accept-unpinned"], 3, "rolled back");
    let kept = fs::read_dir(desk.path("home/stores")).unwrap().next().unwrap().unwrap().path();
    fs::remove_file(kept.join("pin")).unwrap();
    for command in ["status", "verify", "rekey", "status"] {
        desk.refuses(&[command, "store"], 3, "--accept-unpinned");
    }
    desk.ok(&["verify", "store", "--accept-unpinned"]);
    assert!(desk.ok(&["status", "store"]).contains("5 rows"));
}
