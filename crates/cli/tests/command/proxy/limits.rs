//! The proxy's limits, under caps on memory and processor time.

use pgwire::messages::PgWireBackendMessage as Reply;

use super::client::{Client, PASSWORD, Proxy, parse};

/// The SQLSTATE and the message with which the proxy disconnects `client`.
fn dismissal(mut client: Client) -> String {
    let Some(Reply::ErrorResponse(error)) = client.reply() else { panic!("no error came") };
    let said = error.fields.into_iter().filter(|(code, _)| b"CM".contains(code));
    said.map(|(_, text)| text).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_connection_past_the_limit_is_told_so() {
    // Each has a stack of 8 MiB, which counts whether it is touched or not.
    let mut proxy = Proxy::start_capped(2048);
    let mut alice = proxy.alice();
    let strangers: Vec<_> = (1..200).map(|_| proxy.connect()).collect();
    for _ in 0..10 {
        assert_eq!(dismissal(proxy.connect()), "53300 the proxy already has 200 connections");
    }
    assert_eq!(alice.query("SELECT 1 AS n"), "[n:23]; 1; SELECT 1; idle");
    for mut stranger in strangers {
        assert_eq!(stranger.say(&[vec![0; 4]]), "FATAL 08P01; closed");
    }
    proxy.alice();
    proxy.stop("TERM");
}

#[test]
#[ignore = "stretches a hundred passwords"]
fn a_client_past_the_limit_is_refused_until_another_leaves() {
    let mut proxy = Proxy::start_capped(2048);
    let mut clients: Vec<_> = (0..100).map(|_| proxy.alice()).collect();
    assert_eq!(proxy.connect().sign_in(&[("user", "bob")], PASSWORD), "FATAL 53300; closed");
    assert!(clients.iter_mut().all(|client| client.query("SELECT 1").ends_with("1; idle")));
    assert_eq!(clients[0].say(&[b"X\0\0\0\x04".into()]), "closed");
    proxy.alice();
    proxy.stop("TERM");
}

#[test]
fn a_client_cannot_fill_the_proxys_memory() {
    let mut proxy = Proxy::start_capped(384);
    let mut alice = proxy.alice();
    for verb in ["SELECT", "SET x =", "COPY"] {
        assert_eq!(alice.query(&format!("{verb} {}", "1,".repeat(2 << 20))), "ERROR 54000; idle");
    }
    let savepoint = format!("BEGIN; SAVEPOINT {}", "s".repeat(64));
    assert_eq!(alice.query(&savepoint), "BEGIN; ERROR 54000; error");
    alice.query("ROLLBACK");

    let mut prepare = |n: usize| alice.batch(&[parse(&"n".repeat((1 << 20) + n), "COMMIT", &[])]);
    assert!((0..63).all(|n| prepare(n) == "idle"));
    assert_eq!(prepare(63), "ERROR 54000; idle");
    assert_eq!(alice.query("DEALLOCATE ALL"), "DEALLOCATE ALL; idle");
    assert_eq!(alice.say(&[b"Q\x7f\xff\xff\xff".into()]), "FATAL 08P01; closed");
    proxy.stop("TERM");
}

#[test]
#[ignore = "parses four large statements"]
fn large_statements_of_several_clients_fit_together() {
    let mut proxy = Proxy::start_capped(1024);
    let mut clients: Vec<_> = (0..4).map(|_| proxy.alice()).collect();
    clients[0].query("CREATE TABLE t (id INT, n INT)");
    let rows = Vec::from_iter((0..150_000).map(|id| format!("({id},100)"))).join(",");
    let insert = format!("INSERT INTO t VALUES {rows}");
    std::thread::scope(|scope| {
        for client in &mut clients {
            scope.spawn(|| assert_eq!(client.query(&insert), "INSERT 0 150000; idle"));
        }
    });
    proxy.stop("TERM");
}
