use oubliette_client_testkit::relay::contains;
use oubliette_client_testkit::tour;

use crate::host::{Host, SIMULATED, image};

#[test]
#[ignore = "needs the enclave's image"]
fn documents_work_in_the_enclave_and_outlast_a_kill() {
    let desk = tour::with_notes();
    let host = Host::init(&desk);
    tour::tour(&desk, &[&host.url, SIMULATED]);
    // Enough keywords for a sweep and a bulk build, on the enclave's small stack.
    let words: String = (0..50_000).map(|i| format!("word{i} ")).collect();
    desk.write("words", &words);
    desk.ok(&["docs", "add", &host.url, SIMULATED, "words"]);

    let host = host.restart(&desk, &image(), || ());
    let found = desk.ok(&["docs", "search", &host.url, SIMULATED, "recovered OR word49999"]);
    assert_eq!(found, "utf8.txt\nwords\n");
    assert!(desk.ok(&["docs", "get", &host.url, SIMULATED, "words"]) == words);
    assert!(!contains(&desk.read("served/store"), "recovered"));
}
