use std::fs;

use oubliette_client_testkit::desk::{Desk, Ran};
use oubliette_client_testkit::relay::{ATTACKS, Relay};

use crate::host::{Host, SIMULATED, image, measurement, other_image};

/// The client's greeting and its ephemeral key.
const HELLO_LEN: usize = 76;

fn with_password(desk: &Desk, arguments: &[&str], password: &str) -> Ran {
    let mut command = desk.command(arguments);
    command.env("OUBLIETTE_PASSWORD", password).env("OUBLIETTE_NEW_PASSWORD", password);
    command.output().unwrap().into()
}

#[test]
#[ignore = "needs the enclave's image"]
fn a_doubtful_enclave_is_refused_before_any_secret_is_sent() {
    let (desk, stranger, right, wrong) =
        (Desk::new(), Desk::new(), &*measurement(&image()), &*"ab".repeat(32));
    let host = Host::start(&image(), &desk.path("served"));
    let relay = Relay::watching(&host.url);
    let refused = |desk: &Desk, command: &str, options: &[&str], cause| {
        let ran = with_password(desk, &[&[command, &relay.url], options].concat(), "a long secret");
        assert!(ran.status == Some(3) && ran.err.contains(cause), "{options:?}: {ran:?}");
        assert_eq!(relay.take()[0].len(), HELLO_LEN);
    };
    refused(&desk, "init", &["--enclave", right], SIMULATED);
    refused(&desk, "init", &[SIMULATED], "--enclave");
    refused(&desk, "init", &[SIMULATED, "--enclave", wrong], wrong);
    desk.ok(&["init", &host.url, SIMULATED, "--enclave", right]);
    let named = &*host.fingerprint(&desk);
    for command in ["status", "unlock"] {
        refused(&desk, command, &[SIMULATED], "several stores");
        refused(&desk, command, &[], SIMULATED);
        refused(&desk, command, &[SIMULATED, "--fingerprint", named, "--enclave", wrong], wrong);
        refused(&desk, command, &[SIMULATED, "--fingerprint", wrong], wrong);
    }
    let user = [SIMULATED, "--user", "ada", "--enclave", right];
    refused(&stranger, "status", &user, "--fingerprint");
    refused(&stranger, "status", &[&user[..], &["--fingerprint", wrong]].concat(), wrong);
    stranger.refuses(&["init", &host.url, SIMULATED, "--enclave", right], 1, "already holds");
}

#[test]
#[ignore = "needs the enclave's image"]
fn tampering_with_a_message_ends_the_connection() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    host.csv(&desk, "CREATE TABLE t (n BIGINT)");
    for (n, (attack, change, runs)) in ATTACKS.into_iter().enumerate() {
        let script = format!("INSERT INTO t VALUES ({n}); SELECT 1");
        let relay = Relay::new(&host.url, change);
        let sql =
            ["sql", &relay.url, SIMULATED, "--fingerprint", &host.fingerprint(&desk), &script];
        desk.refuses(&sql, 3, "altered, replayed or reordered");
        let count = host.csv(&desk, &format!("SELECT COUNT(*) FROM t WHERE n = {n}"));
        assert_eq!(count, format!("count\n{runs}\n"), "{attack}");
    }
}

#[test]
#[ignore = "needs the enclave's image"]
fn an_older_missing_or_other_store_is_refused() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    host.csv(&desk, "CREATE TABLE t (n BIGINT)");
    desk.copy("served", "older");
    host.csv(&desk, "INSERT INTO t VALUES (1)");
    desk.copy("served", "newer");
    let status = ["status", &host.url.clone(), SIMULATED];

    let host = host.restart(&desk, &image(), || desk.copy("older", "served"));
    desk.refuses(&status, 3, "lacks changes");
    let host = host.restart(&desk, &image(), || desk.copy("store", "served"));
    desk.refuses(&status, 3, "which was here before");
    let host = host.restart(&desk, &image(), || desk.write("served/store", ""));
    desk.refuses(&status, 3, "the store is gone");
    let host = host.restart(&desk, &image(), || desk.copy("newer", "served"));
    assert_eq!(host.csv(&desk, "SELECT n FROM t"), "n\n1\n");
}

#[test]
#[ignore = "needs the enclave's image"]
fn an_upgrade_needs_the_owner_and_users_follow_it() {
    let (desk, ada) = (Desk::new(), Desk::new());
    let host = Host::init(&desk);
    let (url, fingerprint) = (&*host.url.clone(), host.fingerprint(&desk));
    let added = with_password(&desk, &["user", "add", url, "ada", SIMULATED], "a long secret");
    assert_eq!(added.status, Some(0), "{added:?}");
    assert_eq!(desk.ok(&["user", "list", url, SIMULATED]), "ada\n");
    let as_ada = |command, options: &[&str], password, status, cause| {
        let arguments = [&[command, url, SIMULATED, "--user", "ada"], options].concat();
        let ran = with_password(&ada, &arguments, password);
        assert!(ran.status == Some(status) && ran.err.contains(cause), "{arguments:?}: {ran:?}");
    };
    let (old, other) = (measurement(&image()), other_image(&desk));
    as_ada(
        "status",
        &["--enclave", &old, "--fingerprint", &fingerprint],
        "a long secret",
        4,
        "permission",
    );
    as_ada("status", &[], "guess", 4, "wrong user name or password");

    let (host, new) = (host.restart(&desk, &other, || {}), measurement(&other));
    desk.refuses(&["unlock", url, SIMULATED], 3, &old);
    desk.refuses(&["status", url, SIMULATED, "--enclave", &new], 3, "oubliette unlock");
    as_ada("unlock", &["--enclave", &new], "a long secret", 4, "owner");
    desk.ok(&["unlock", url, SIMULATED, "--enclave", &new]);
    as_ada("status", &[], "a long secret", 3, &old);
    as_ada("unlock", &["--enclave", &new], "a long secret", 0, "");

    let host = host.restart(&desk, &other, || {});
    as_ada("status", &[], "a long secret", 4, "permission");
    let _host =
        host.restart(&desk, &other, || fs::remove_file(desk.path("served/sealed")).unwrap());
    desk.refuses(&["status", url, SIMULATED], 1, "oubliette unlock");
}

#[test]
fn options_that_do_not_fit_the_store_are_wrong_usage() {
    let (desk, url, hash) = (Desk::new(), "oubliette://127.0.0.1:0", "ab".repeat(32));
    desk.refuses(&["status", url, "--memory", "96MiB"], 2, "directory stores");
    desk.refuses(&["status", url, "--trace", "trace"], 2, "directory stores");
    desk.refuses(&["status", url, "--enclave", "abc"], 2, "64 hexadecimal digits");
    desk.refuses(&["status", "store", "--enclave", &hash], 2, "oubliette://");
    desk.refuses(&["init", "new", "--user", "ada"], 2, "--user");
    desk.refuses(&["user", "add", "store", "ada"], 2, "OUBLIETTE_NEW_PASSWORD");
    desk.refuses(&["status", "store", "--fingerprint", &hash], 3, &hash);
}

#[test]
fn the_user_commands_work_on_a_directory() {
    let desk = Desk::new();
    for (arguments, password, status, cause) in [
        (&["user", "add", "store", "ada"][..], "first password", 0, ""),
        (&["user", "add", "store", "bob"], "first password", 0, ""),
        (&["user", "add", "store", "ada"], "again password", 1, "already exists"),
        (&["user", "passwd", "store", "ada"], "second password", 0, ""),
        (&["sql", "store", "SELECT 1", "--user", "ada"], "first password", 4, "wrong"),
        (&["user", "remove", "store", "bob", "--user", "ada"], "second password", 4, "permission"),
        (&["user", "remove", "store", "bob"], "", 0, ""),
        (&["status", "store", "--user", "bob"], "first password", 4, "wrong"),
    ] {
        let ran = with_password(&desk, arguments, password);
        assert!(ran.status == Some(status) && ran.err.contains(cause), "{arguments:?}: {ran:?}");
    }
    assert_eq!(desk.ok(&["user", "list", "store"]), "ada\n");
}
