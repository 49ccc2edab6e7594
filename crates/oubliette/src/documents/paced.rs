//! The pauses around a request about documents. Encoding it, and reading its answer, take a time that
//! follows its kind and its real rows.

use std::time::{Duration, Instant};

use oubliette_documents::{Link, Outgoing};
use oubliette_protocol::Failure;
use oubliette_protocol::documents::{Reply, Request};

use super::Wire;
use crate::Result;
use crate::pause::{Pause, ample_time};

/// For parsing a query or checking names, which comes before the first message.
const PREPARATION: Duration = Duration::from_millis(1);
/// No more of a request than this is still in memory, to be wiped, when its answer comes.
const MOST_WIPED: u64 = 16 << 20;

/// The link for one request.
struct Paced<'a> {
    link: &'a mut dyn Link,
    last_reply: Instant,
    sent: u64,
    received: u64,
}

impl Link for Paced<'_> {
    fn call(&mut self, request: Request) -> Result<Reply, Failure> {
        let reply = self.link.call(request);
        self.last_reply = Instant::now();
        if let Ok(Reply::Answer { first: rows, .. } | Reply::Chunk(rows)) = &reply {
            self.received += rows.len() as u64;
        }
        reply
    }

    fn encoded(&mut self, bytes: u64) {
        self.sent = bytes;
        // A request that outgrows its padding is encoded twice.
        Pause::since(self.last_reply, ample_time(0, 2 * bytes)).end();
    }
}

impl Wire<'_> {
    /// Has `work` make one request with this `pad` and read its answer, at a public pace.
    pub(super) fn request<T>(
        &mut self,
        pad: Option<u32>,
        work: impl FnOnce(Outgoing) -> Result<T>,
    ) -> Result<T> {
        if pad.is_some() {
            Pause::new(PREPARATION).reaching_back(self.0).end();
        }
        let mut link = Paced { link: self, last_reply: Instant::now(), sent: 0, received: 0 };
        let done = work(Outgoing::new(&mut link, pad)?);
        let bytes = link.received + link.sent.min(MOST_WIPED);
        Pause::since(link.last_reply, ample_time(0, bytes)).end();
        done
    }
}
