//! A running proxy, and a client that writes down what it is sent.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use oubliette_client_testkit::desk::Desk;
use pgwire::messages::extendedquery::{Bind, Describe, Execute, Parse, Sync};
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::{Password, SecretKey, Startup};
use pgwire::messages::{DecodeContext, Message, PgWireBackendMessage as Reply, ProtocolVersion};
use socket2::Socket;

pub const PASSWORD: &str = "correct horse";
const ARGUMENTS: [&str; 4] = ["proxy", "store", "--listen", "127.0.0.1:0"];

/// A proxy over a store in which `alice` may create tables and `bob` may do nothing.
pub struct Proxy {
    pub desk: Desk,
    child: Child,
    log: BufReader<ChildStderr>,
    address: String,
}

impl Proxy {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(options: &[&str]) -> Self {
        Self::start_by(|desk| desk.command(&[&ARGUMENTS, options].concat()))
    }

    #[cfg(target_os = "linux")]
    pub fn start_capped(mib: u64) -> Self {
        Self::start_by(|desk| desk.capped(mib, &ARGUMENTS))
    }

    fn start_by(command: impl FnOnce(&Desk) -> Command) -> Self {
        let desk = Desk::new();
        for user in ["alice", "bob"] {
            let mut add = desk.command(&["user", "add", "store", user]);
            assert!(add.env("OUBLIETTE_NEW_PASSWORD", PASSWORD).status().unwrap().success());
        }
        desk.csv("GRANT CREATE ON SCHEMA public TO alice");
        let mut child = command(&desk).spawn().unwrap();
        let (mut log, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        log.read_line(&mut said).unwrap();
        let address = said.strip_prefix("listening on ").expect(&said).trim().to_owned();
        Self { desk, child, log, address }
    }

    pub fn connect(&self) -> Client {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.set_nodelay(true).unwrap();
        Client::over(stream.into())
    }

    /// Connects at the second place where the proxy listens.
    #[cfg(unix)]
    pub fn connect_by_socket(&mut self) -> (Client, std::path::PathBuf) {
        let mut said = String::new();
        self.log.read_line(&mut said).unwrap();
        let path = said.strip_prefix("listening on ").expect(&said).trim();
        (Client::over(std::os::unix::net::UnixStream::connect(path).unwrap().into()), path.into())
    }

    pub fn alice(&self) -> Client {
        let mut client = self.connect();
        assert_eq!(client.sign_in(&[("user", "alice")], PASSWORD), "idle");
        client
    }

    /// Sends a signal, and checks that the proxy ends well and never panicked.
    pub fn stop(&mut self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let mut said = String::new();
        self.log.read_to_string(&mut said).unwrap();
        assert_eq!((self.child.wait().unwrap().code(), said.as_str()), (Some(0), ""));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Client {
    pub stream: Socket,
    input: BytesMut,
    pub key: Option<(i32, SecretKey)>,
    /// What the proxy has reported unasked.
    pub settings: BTreeMap<String, String>,
}

pub fn encode(message: impl Message) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    message.encode(&mut bytes).unwrap();
    bytes.to_vec()
}

fn name(name: &str) -> Option<String> {
    Some(name.to_owned()).filter(|name| !name.is_empty())
}

pub fn parse(statement: &str, sql: &str, types: &[u32]) -> Vec<u8> {
    encode(Parse::new(name(statement), sql.into(), types.into()))
}

/// Parameters and results are both in `format`.
pub fn bind(portal: &str, statement: &str, format: i16, values: &[&[u8]]) -> Vec<u8> {
    let values = values.iter().map(|value| Some(Bytes::copy_from_slice(value))).collect();
    encode(Bind::new(name(portal), name(statement), vec![format], values, vec![format]))
}

pub fn describe(kind: u8, what: &str) -> Vec<u8> {
    encode(Describe::new(kind, name(what)))
}

pub fn execute(portal: &str, rows: i32) -> Vec<u8> {
    encode(Execute::new(name(portal), rows))
}

/// Parses, binds and executes a statement, with its parameters as text.
pub fn run(sql: &str, parameters: &[(u32, &str)]) -> Vec<u8> {
    let (types, values): (Vec<u32>, Vec<&[u8]>) =
        parameters.iter().map(|(oid, value)| (*oid, value.as_bytes())).unzip();
    [parse("", sql, &types), bind("", "", 0, &values), execute("", 0)].concat()
}

pub fn sync() -> Vec<u8> {
    encode(Sync::new())
}

impl Client {
    fn over(stream: Socket) -> Self {
        Self { stream, input: BytesMut::new(), key: None, settings: BTreeMap::new() }
    }

    pub fn sign_in(&mut self, parameters: &[(&str, &str)], password: &str) -> String {
        let mut startup = Startup::new();
        startup.parameters.extend(parameters.iter().map(|(k, v)| (k.to_string(), v.to_string())));
        self.say(&[encode(startup), encode(Password::new(password.into()))])
    }

    pub fn query(&mut self, sql: &str) -> String {
        self.say(&[encode(Query::new(sql.into()))])
    }

    /// Sends messages and then a Sync.
    pub fn batch(&mut self, messages: &[Vec<u8>]) -> String {
        self.say(&[messages.concat(), sync()])
    }

    /// Sends messages, and gives the replies until the proxy waits for more or hangs up.
    pub fn say(&mut self, messages: &[Vec<u8>]) -> String {
        self.stream.write_all(&messages.concat()).unwrap();
        let mut heard = Vec::new();
        loop {
            let Some(reply) = self.reply() else { break heard.push("closed".into()) };
            let waits = matches!(reply, Reply::ReadyForQuery(_) | Reply::CopyInResponse(_));
            heard.extend(self.note(reply));
            if waits {
                break;
            }
        }
        heard.join("; ")
    }

    pub fn reply(&mut self) -> Option<Reply> {
        let context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        loop {
            if let Some(reply) = Reply::decode(&mut self.input, &context).unwrap() {
                return Some(reply);
            }
            let mut chunk = [0; 1 << 14];
            let count = self.stream.read(&mut chunk).ok().filter(|count| *count > 0)?;
            self.input.extend_from_slice(&chunk[..count]);
        }
    }

    fn note(&mut self, reply: Reply) -> Option<String> {
        let field = |fields: &[(u8, String)], code| {
            fields.iter().find(|it| it.0 == code).unwrap().1.clone()
        };
        let state =
            |fields: &[(u8, String)]| format!("{} {}", field(fields, b'S'), field(fields, b'C'));
        Some(match reply {
            Reply::BackendKeyData(data) => {
                self.key = Some((data.pid, data.secret_key));
                return None;
            }
            Reply::ParameterStatus(status) => {
                self.settings.insert(status.name, status.value);
                return None;
            }
            Reply::RowDescription(row) => {
                let fields = row.fields.iter().map(|it| format!("{}:{}", it.name, it.type_id));
                format!("[{}]", fields.collect::<Vec<_>>().join(" "))
            }
            Reply::DataRow(mut row) => {
                let cell = |_| match usize::try_from(row.data.get_i32()) {
                    Ok(length) => shown(&row.data.split_to(length)),
                    Err(_) => "NULL".into(),
                };
                (0..row.field_count).map(cell).collect::<Vec<_>>().join("|")
            }
            Reply::ParameterDescription(parameters) => format!("takes {:?}", parameters.types),
            Reply::CommandComplete(complete) => complete.tag,
            Reply::ErrorResponse(error) => state(&error.fields),
            Reply::NoticeResponse(notice) => state(&notice.fields),
            Reply::CopyData(copy) => String::from_utf8_lossy(&copy.data).into(),
            Reply::CopyInResponse(_) => "copy in".into(),
            Reply::EmptyQueryResponse(_) => "empty".into(),
            Reply::NoData(_) => "no data".into(),
            Reply::PortalSuspended(_) => "suspended".into(),
            Reply::ReadyForQuery(ready) => format!("{:?}", ready.status).to_lowercase(),
            _ => return None,
        })
    }
}

/// Text as it is, and anything else in hexadecimal.
pub fn shown(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains(char::is_control) => text.into(),
        _ => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}
