use std::io::Read;
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use oubliette::{Outcome, Value};
use oubliette_client_testkit::desk::{Desk, visits};

use crate::host::{Host, SIMULATED, image};

#[test]
#[ignore = "needs the enclave's image"]
fn no_acknowledged_write_of_many_clients_is_lost_to_a_kill() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    host.csv(&desk, "CREATE TABLE t (client BIGINT, n BIGINT); CREATE INDEX ON t (client)");
    let stores: Vec<_> = (0..32).map(|_| host.open(&desk).unwrap()).collect();
    let _stalled = TcpStream::connect(&host.address).unwrap();
    let count = "SELECT COUNT(*) FROM t WHERE client = $1";

    let (host, acknowledged) = thread::scope(|scope| {
        let work = |(mut store, client): (oubliette::Store, i64)| {
            scope.spawn(move || {
                let mut done = 0_i64;
                while store
                    .query("INSERT INTO t VALUES ($1, $2)", &[client.into(), done.into()])
                    .is_ok()
                {
                    done += 1;
                    if let Ok(seen) = store.query(count, &[client.into()]) {
                        assert_eq!(seen, [[Value::from(done)]]);
                    }
                }
                done
            })
        };
        let clients: Vec<_> = stores.into_iter().zip(0..).map(work).collect();
        let (mut watcher, start) = (host.open(&desk).unwrap(), Instant::now());
        while watcher.status().unwrap().tables[0].rows < 200 && start.elapsed().as_secs() < 60 {
            thread::sleep(Duration::from_millis(100));
        }
        let host = host.restart(&desk, &image(), || {});
        (host, clients.into_iter().map(|client| client.join().unwrap()).collect::<Vec<_>>())
    });

    let mut store = host.open(&desk).unwrap();
    for (done, client) in acknowledged.into_iter().zip(0_i64..) {
        assert!(done > 0, "client {client} was never served");
        let kept = store.query(count, &[client.into()]).unwrap();
        assert!(kept == [[Value::from(done)]] || kept == [[Value::from(done + 1)]]);
    }
}

#[test]
#[ignore = "needs the enclave's image"]
fn a_full_house_of_results_and_long_statements_is_refused_and_does_not_crash() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    desk.write("visits.csv", &visits(50_000));
    desk.ok(&["import", &host.url, "visits.csv", SIMULATED]);
    host.csv(&desk, "CREATE TABLE wide (text VARCHAR(32000))");

    // Unfetched results of over 2 MB each: together, more than the enclave's heap.
    let mut readers: Vec<_> = (0..220).map(|_| host.open(&desk).unwrap()).collect();
    let sql = "SELECT *, id AS a, id AS b FROM visits";
    let mut results: Vec<_> = readers.iter_mut().map(|s| s.execute(sql, &[]).unwrap()).collect();

    // Statements of 16 MB each: again more than the heap.
    let long = format!("INSERT INTO wide VALUES {}", ["('x')"; 500].join(","));
    let mut writers: Vec<_> = (0..26).map(|_| host.open(&desk).unwrap()).collect();
    let added = thread::scope(|scope| {
        let write = |store: &mut oubliette::Store| match store.query(long.as_str(), &[]) {
            Ok(_) => 500,
            Err(error) if error.to_string().contains("no room") => 0,
            Err(error) => panic!("{error}"),
        };
        let threads: Vec<_> = writers.iter_mut().map(|s| scope.spawn(move || write(s))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum::<i64>()
    });
    assert!(added > 0);
    assert_eq!(writers[0].query("SELECT COUNT(*) FROM wide", &[]).unwrap(), [[Value::from(added)]]);

    let greeted = |_| {
        let mut socket = TcpStream::connect(&host.address).unwrap();
        socket.read_exact(&mut [0; 12]).map(|()| socket).unwrap()
    };
    let _crowd: Vec<_> = (0..100).map(greeted).collect();
    desk.refuses(&["status", &host.url, SIMULATED], 1, "too many connections");
    for result in [results.swap_remove(0), results.swap_remove(218)] {
        let Outcome::Rows(rows) = result else { panic!("a query gives rows") };
        assert_eq!(rows.map(Result::unwrap).count(), 50_000);
    }
}
