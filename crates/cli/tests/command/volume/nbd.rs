//! `volume nbd`, with a client of these tests' own and with libnbd's.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::{Child, ChildStderr};

use oubliette_client_testkit::desk::Desk;

use super::{copy_tree, ok, refuses, with_volume};

const READ: u16 = 0;
const WRITE: u16 = 1;
const FLUSH: u16 = 3;

/// The command, which serves `v` on `socket` until it is stopped, or killed by being dropped.
struct Server(Child, #[allow(dead_code)] BufReader<ChildStderr>);

impl Server {
    fn start(desk: &Desk, flags: &[&str]) -> Self {
        let line = [&["volume", "nbd", "store", "v", "--socket", "socket"], flags].concat();
        let mut child =
            desk.command(&line).env("OUBLIETTE_PASSWORD", "open, sesame").spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap());
        assert!(said.by_ref().lines().any(|line| line.unwrap() == "listening on socket"));
        Self(child, said)
    }

    fn stop(mut self, desk: &Desk) {
        run(desk, "sh", &["-c", &format!("kill {}", self.0.id())]);
        assert!(self.0.wait().unwrap().success() && !desk.path("socket").exists());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Client(UnixStream);

impl Client {
    /// Chooses the volume in the oldest way, and gives its size.
    fn connect(desk: &Desk) -> (Self, u64) {
        let mut client = Self(UnixStream::connect(desk.path("socket")).unwrap());
        assert_eq!(client.take(18), b"NBDMAGICIHAVEOPT\0\x03");
        client.0.write_all(b"\0\0\0\x03IHAVEOPT\0\0\0\x01\0\0\0\0").unwrap();
        let size = u64::from_be_bytes(*client.take(10).first_chunk().unwrap());
        (client, size)
    }

    fn take(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.read_exact(&mut bytes).map(|()| bytes).unwrap()
    }

    /// A read is of as many bytes as `data` has.
    fn send(&mut self, command: u16, offset: u64, data: &[u8]) {
        let (len, sent) = (data.len() as u32, if command == WRITE { data } else { &[] });
        let head = [&b"\x25\x60\x95\x13\0\0"[..], &command.to_be_bytes(), b"a cookie"].concat();
        self.0
            .write_all(&[&head[..], &offset.to_be_bytes(), &len.to_be_bytes(), sent].concat())
            .unwrap();
    }

    /// The data or the error of a request.
    fn ask(&mut self, command: u16, offset: u64, data: &[u8]) -> Result<Vec<u8>, u8> {
        self.send(command, offset, data);
        let reply = self.take(16);
        assert!(reply.starts_with(b"\x67\x44\x66\x98\0\0\0") && reply.ends_with(b"a cookie"));
        match reply[7] {
            0 => Ok(self.take(if command == READ { data.len() } else { 0 })),
            error => Err(error),
        }
    }
}

#[track_caller]
fn run(desk: &Desk, program: &str, arguments: &[&str]) -> Vec<u8> {
    let mut command = desk.program(program);
    command.env("PATH", format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap()));
    let output = command.args(arguments).output().expect(program);
    assert!(output.status.success(), "{program} {arguments:?}: {output:?}");
    output.stdout
}

#[test]
fn a_disk_is_private_shared_by_its_clients_and_keeps_what_it_answered() {
    let desk = with_volume();
    let server = Server::start(&desk, &[]);
    assert_eq!(desk.path("socket").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let ((mut one, size), (mut other, _)) = (Client::connect(&desk), Client::connect(&desk));
    assert_eq!((size, one.ask(WRITE, 3, b"123456")), (400, Ok(vec![])));
    assert_eq!(other.ask(READ, 1, &[0; 10]).unwrap(), b"aa123456c\0");
    assert_eq!(one.ask(FLUSH, 0, b""), Ok(vec![]));
    drop(server);

    let server = Server::start(&desk, &[]);
    let (mut idle, _) = Client::connect(&desk);
    assert_eq!(idle.ask(READ, 0, &[0; 10]).unwrap(), b"aaa123456c");
    server.stop(&desk);
    assert_eq!(super::run(&desk, "volume read store v 0", "").err, "", "the stop was clean");
}

#[test]
fn a_refused_request_changes_nothing_and_the_next_is_answered() {
    let desk = with_volume();
    ok(&desk, "user add store ann", "");
    ok(&desk, "volume grant store v ann read --blocks 1", "");
    let _server = Server::start(&desk, &["--user", "ann"]);
    let mut stranger = UnixStream::connect(desk.path("socket")).unwrap();
    stranger.write_all(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").unwrap();
    let (mut client, _) = Client::connect(&desk);
    for (command, offset, error) in [
        (READ, 3, 1),
        (WRITE, 4, 1),
        (READ, 399, 22),
        (WRITE, 399, 28),
        (WRITE, u64::MAX, 28),
        (99, 0, 22),
    ] {
        assert_eq!(client.ask(command, offset, b"xx"), Err(error), "{command} at {offset}");
        assert_eq!(client.ask(READ, 4, &[0; 4]).unwrap(), b"bbbb");
    }
}

#[test]
fn the_next_request_reaches_the_store_while_the_data_of_a_read_is_still_being_sent() {
    const MORE_THAN_A_SOCKET_HOLDS: usize = 1 << 20;
    let desk = Desk::new();
    ok(&desk, "volume create store v --blocks 16 --block-size 64KiB", "");
    let _server = Server::start(&desk, &[]);
    let ((mut one, _), (mut other, _)) = (Client::connect(&desk), Client::connect(&desk));
    one.send(READ, 0, &vec![0; MORE_THAN_A_SOCKET_HOLDS]);
    one.send(WRITE, 0, b"new");
    one.take(16);
    assert!((0..1000).any(|_| other.ask(READ, 0, b"...").unwrap() == b"new"));
    assert!(
        one.take(MORE_THAN_A_SOCKET_HOLDS).iter().all(|byte| *byte == 0),
        "they kept their order"
    );
    assert_eq!(one.take(16)[4..8], [0; 4]);
}

#[test]
fn a_path_that_is_taken_is_left_alone() {
    let (desk, other) = (with_volume(), with_volume());
    refuses(&desk, "volume nbd store v --socket data", "", 1, "is not a socket");
    assert_eq!(desk.read("data"), b"aaaabbbbcc");
    let _server = Server::start(&other, &[]);
    let line = format!("volume nbd store v --socket {}", other.path("socket").display());
    refuses(&desk, &line, "", 1, "in use");
    assert_eq!(Client::connect(&other).1, 400);
}

#[test]
fn the_disk_sees_the_same_for_reads_and_writes_of_parts_of_blocks_and_sees_no_flush() {
    let desk = with_volume();
    let view = |requests: &[(u16, u64, &[u8])]| {
        let twin = Desk::copy_of(&desk.path(""), &["store"]);
        copy_tree(&desk.path("home"), &twin.path("home"));
        let server = Server::start(&twin, &["--trace", "trace"]);
        let (mut client, _) = Client::connect(&twin);
        for (command, offset, data) in requests {
            client.ask(*command, *offset, data).unwrap();
        }
        server.stop(&twin);
        let trace = fs::read_to_string(twin.path("trace")).unwrap();
        let mut kinds = Vec::from_iter(trace.lines().map(|line| line[..4].to_owned()));
        kinds.dedup();
        kinds
    };
    let read = view(&[(READ, 0, b"12345678")]);
    assert_eq!(view(&[(WRITE, 203, b"12"), (FLUSH, 0, b"")]), read);
    assert_ne!(view(&[(READ, 0, b"1"), (READ, 4, b"1")]), read, "the control");
}

#[test]
#[ignore = "needs nbdcopy, mke2fs and e2fsck"]
fn an_ext4_image_goes_in_and_comes_out_clean_even_after_a_kill() {
    const DISK: &str = "nbd+unix:///?socket=socket";
    let desk = Desk::new();
    fs::create_dir(desk.path("files")).unwrap();
    ok(&desk, "volume create store v --blocks 4096", "");
    let check = |image: &str| {
        assert!(desk.read(image) == desk.read("in.img"), "{image}");
        run(&desk, "e2fsck", &["-fn", image]);
    };
    // The second image is written over the first, which the kill must not bring back.
    for (word, is_killed) in [("first ", false), ("second ", true)] {
        (1..40).for_each(|n| desk.write(&format!("files/{n}"), &word.repeat(n * 500)));
        let _ = fs::remove_file(desk.path("in.img"));
        run(&desk, "mke2fs", &["-q", "-t", "ext4", "-d", "files", "in.img", "16M"]);
        let mut server = Server::start(&desk, &[]);
        run(&desk, "nbdcopy", &["--flush", "in.img", DISK]);
        if is_killed {
            drop(server);
            server = Server::start(&desk, &[]);
        }
        run(&desk, "nbdcopy", &[DISK, "out.img"]);
        server.stop(&desk);
        check("out.img");
    }
    let exported = run(&desk, env!("CARGO_BIN_EXE_oubliette"), &["volume", "export", "store", "v"]);
    fs::write(desk.path("exported.img"), exported).unwrap();
    check("exported.img");
}
