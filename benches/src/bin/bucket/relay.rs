//! Stands between the command and the object store, and delays each request.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

pub const DELAY: Duration = Duration::from_millis(30);

#[derive(Default)]
pub struct Traffic {
    /// The first line of each.
    pub requests: Vec<String>,
    pub sent: usize,
    pub received: usize,
}

#[derive(Clone)]
pub struct Relay {
    pub endpoint: String,
    traffic: Arc<Mutex<Traffic>>,
}

impl Relay {
    pub fn to(service: String) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let relay = Self { endpoint, traffic: Arc::default() };
        let own = relay.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (own, service) = (own.clone(), service.clone());
                thread::spawn(move || own.join(&client, &TcpStream::connect(service)?));
            }
        });
        Ok(relay)
    }

    fn note<T>(&self, work: impl FnOnce(&mut Traffic) -> T) -> T {
        work(&mut self.traffic.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// What has passed since the last call.
    pub fn take(&self) -> Traffic {
        self.note(std::mem::take)
    }

    fn join(&self, client: &TcpStream, service: &TcpStream) -> io::Result<()> {
        let is_answered = AtomicBool::new(true);
        thread::scope(|scope| {
            scope.spawn(|| {
                pass(service, client, |bytes| {
                    is_answered.store(true, SeqCst);
                    self.note(|traffic| traffic.received += bytes.len());
                })
            });
            pass(client, service, |bytes| {
                self.note(|traffic| traffic.sent += bytes.len());
                if is_answered.swap(false, SeqCst) {
                    let line = bytes.split(|byte| *byte == b'\r').next().unwrap_or_default();
                    self.note(|it| it.requests.push(String::from_utf8_lossy(line).into()));
                    thread::sleep(DELAY);
                }
            })
        })
    }
}

fn pass(mut from: &TcpStream, mut to: &TcpStream, see: impl Fn(&[u8])) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut bytes = vec![0; 256 << 10];
    while let Ok(len @ 1..) = from.read(&mut bytes) {
        see(&bytes[..len]);
        to.write_all(&bytes[..len])?;
    }
    to.shutdown(Shutdown::Both)
}
