//! The host sees nothing of the pace at which the proxy's client gives or takes the rows of a `COPY`.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::thread;

use oubliette_client_testkit::relay::Relay;

use crate::grants::run;
use crate::harness::{Host, Person};

/// Enough to fill many chunks, and more than a socket holds.
const ROWS: usize = 4000;
const WIDTH: usize = 4000;

struct Client(BufReader<TcpStream>);

impl Client {
    /// Sends a message, whose kind is one letter or, for the first, none.
    fn send(&mut self, kind: &str, body: &str) {
        let length = (body.len() as u32 + 4).to_be_bytes();
        self.0.get_mut().write_all(&[kind.as_bytes(), &length, body.as_bytes()].concat()).unwrap();
    }

    /// The kinds of the replies, up to one of the kind `last`.
    fn hear(&mut self, last: char) -> String {
        let mut kinds = String::new();
        while !kinds.ends_with(last) {
            let mut head = [0; 5];
            self.0.read_exact(&mut head).unwrap();
            let [kind, length @ ..] = head;
            self.0.read_exact(&mut vec![0; u32::from_be_bytes(length) as usize - 4]).unwrap();
            kinds.push(kind.into());
            assert!(kind != b'Z' || last == 'Z', "{kinds}");
        }
        kinds
    }
}

#[test]
fn the_enclave_is_sent_nothing_while_a_client_gives_or_takes_rows() {
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    store.add_user("ada", "a long secret").unwrap();
    run(&mut store, &format!("CREATE TABLE t (s VARCHAR({WIDTH})); GRANT ALL ON t TO ada"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client =
        Client(BufReader::new(TcpStream::connect(listener.local_addr().unwrap()).unwrap()));
    let never = AtomicBool::new(false);
    thread::spawn(move || oubliette_proxy::serve([listener], &mut store, &never, drop));
    client.send("", "\0\x03\0\0user\0ada\0\0");
    client.send("p", "a long secret\0");
    client.hear('Z');

    let row = "x".repeat(WIDTH) + "\n";
    let mut sent_for = |last_row: &str, replies: &str| {
        client.send("Q", "COPY t FROM STDIN\0");
        client.hear('G');
        relay.take();
        (1..ROWS).for_each(|_| client.send("d", &row));
        client.send("d", last_row);
        client.send("c", "");
        assert_eq!(client.hear('Z'), replies);
        relay.take()[0].len()
    };
    assert_eq!(sent_for("two\tfields\n", "EZ"), 0);
    assert!(sent_for(&row, "CZ") > ROWS * WIDTH, "the control: rows that are sent are seen");

    client.send("Q", "COPY t TO STDOUT\0");
    client.hear('d');
    assert!(relay.take()[1].len() > ROWS * WIDTH);
    assert_eq!(client.hear('Z'), "d".repeat(ROWS - 1) + "cCZ");
    assert_eq!(relay.take().map(|bytes| bytes.len()), [0, 0]);
}
