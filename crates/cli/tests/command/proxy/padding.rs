//! Padding, as a client of the proxy gets it.

use pgwire::messages::copy::{CopyData, CopyDone};

use super::client::{PASSWORD, Proxy, encode};

#[test]
fn every_reset_comes_back_to_the_padding_that_the_client_started_with() {
    let proxy = Proxy::start();
    let mut alice = proxy.connect();
    assert_eq!(alice.sign_in(&[("user", "alice"), ("options", "-c pad=64")], PASSWORD), "idle");
    for reset in ["RESET pad", "SET pad = DEFAULT", "RESET ALL", "DISCARD ALL"] {
        assert_eq!(alice.query("SET pad = off; SHOW pad"), "SET; [pad:1043]; off; SHOW; idle");
        alice.query(reset);
        assert_eq!(alice.query("SHOW pad"), "[pad:1043]; 64; SHOW; idle", "{reset}");
    }
    assert_eq!(proxy.alice().query("SHOW pad"), "[pad:1043]; off; SHOW; idle");
}

/// The host's view of a proxy through which `rows` rows are copied into a padded table.
fn traced_copy(pad: &str, rows: usize) -> Vec<u8> {
    let mut proxy = Proxy::start_with(&["--trace", "trace"]);
    let mut alice = proxy.alice();
    alice.query("CREATE TABLE t (id INT PRIMARY KEY) WITH (pad = 4096)");
    assert_eq!(alice.query(&format!("SET pad = {pad}; COPY t FROM STDIN")), "SET; copy in");
    let data: String = (0..rows).map(|id| format!("{id}\n")).collect();
    let heard = alice.say(&[encode(CopyData::new(data.into())), encode(CopyDone::new())]);
    assert_eq!(heard, format!("COPY {rows}; idle"));
    proxy.stop("TERM");
    proxy.desk.read("trace")
}

#[test]
fn a_copy_into_a_padded_table_shows_a_power_of_two_or_the_sessions_padding() {
    let rounded = traced_copy("off", 512);
    assert!(traced_copy("off", 257) == rounded && traced_copy("512", 1) == rounded);
    assert!(traced_copy("off", 1) != rounded);
}
