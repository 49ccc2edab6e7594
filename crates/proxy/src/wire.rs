//! Whole messages to and from a client.

use std::io::{ErrorKind, Read, Write};
use std::mem::take;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use oubliette::internal::{Backlog, Pause};
use oubliette_protocol::{Failure, SqlState};
use pgwire::messages::response::{CommandComplete, ErrorResponse, NoticeResponse};
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::{DecodeContext, ProtocolVersion};
pub use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};
use zeroize::Zeroize;

use super::clients::Client;
use super::fault::{Fault, Result};
use super::room::{MESSAGES, PATIENCE, Share};

const SIGN_IN_TIME: Duration = Duration::from_secs(10);
const LONGEST_GREETING: usize = 10_000;
const LONGEST_MESSAGE: usize = 64 << 20;
/// How much is read at once, and how much is gathered before it is written.
const CHUNK: usize = 64 << 10;

/// What sends the rows of a result.
type Deferred = Box<dyn FnOnce(&mut Wire<'_>) -> Result<()>>;

pub struct Wire<'a> {
    client: &'a Client,
    input: BytesMut,
    /// The results that wait, each after the replies that came before it. `output` follows them.
    deferred: Vec<(Vec<u8>, Deferred)>,
    backlog: Backlog,
    /// The pause in which they are sent, if the store may be asked again as soon as they are.
    pause: Option<Pause>,
    /// Whether the result that is being sent can no longer fail its statement.
    is_settled: bool,
    /// Whether the last result is that of a write, which may have been committed.
    pub has_written: bool,
    output: BytesMut,
    context: DecodeContext,
    peeked: Option<Received>,
    /// When the client must have signed in, until it has.
    deadline: Option<Instant>,
    room: Share<'static>,
    /// Whether its transaction holds the store. It then waits for no room, which those that wait
    /// for the store may have.
    pub holds_store: bool,
}

pub struct Received {
    pub request: Request,
    /// Whether its SQL is not UTF-8. The decoder puts U+FFFD for such bytes, and says nothing.
    pub garbled: bool,
}

impl<'a> Wire<'a> {
    pub fn new(client: &'a Client) -> Self {
        let (input, output) = (BytesMut::with_capacity(CHUNK), BytesMut::new());
        let context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        let deadline = Some(Instant::now() + SIGN_IN_TIME);
        let (room, holds_store) = (MESSAGES.share(), false);
        let (deferred, backlog, pause, is_settled) = Default::default();
        Self {
            client,
            input,
            deferred,
            backlog,
            pause,
            is_settled,
            has_written: false,
            output,
            context,
            peeked: None,
            deadline,
            room,
            holds_store,
        }
    }

    /// Lifts the limits on a stranger.
    pub fn trust(&mut self) -> Result<()> {
        self.deadline = None;
        Ok(self.client.stream.set_read_timeout(None)?)
    }

    pub fn receive(&mut self) -> Result<Received> {
        self.peeked.take().map_or_else(|| self.decode(), Ok)
    }

    /// The request that [`receive`](Self::receive) will give next.
    pub fn peek(&mut self) -> Result<&Request> {
        let next = self.receive()?;
        Ok(&self.peeked.insert(next).request)
    }

    fn decode(&mut self) -> Result<Received> {
        // Messages before the start-up have no type byte.
        let start = usize::from(!self.context.awaiting_frontend_startup);
        self.room = MESSAGES.share();
        self.fill(start + 4)?;
        let length = self.input[start..start + 4].iter().fold(0, |n, &b| n << 8 | usize::from(b));
        let most = if self.deadline.is_some() { LONGEST_GREETING } else { LONGEST_MESSAGE };
        if !(4..=most).contains(&length) {
            return Err(Fault::violation(format!("a message has 4 to {most} bytes, not {length}")));
        }
        let room = self.room.resize(if self.holds_store { 0 } else { length }, PATIENCE);
        room.map_err(
            |fault| if let Fault::Refused(why) = fault { Fault::Fatal(why) } else { fault },
        )?;
        self.fill(start + length)?;
        let mut frame = self.input.split_to(start + length);
        if length > CHUNK {
            // Or the client would keep all that memory.
            self.input = self.input[..].into();
        }
        let mut strings = frame[start + 4..].split(|&byte| byte == 0);
        let sql = if frame[0] == b'P' { strings.nth(1) } else { strings.next() };
        let garbled =
            matches!(frame[0], b'P' | b'Q') && str::from_utf8(sql.unwrap_or(&[])).is_err();

        // Only a request for encryption is as short as this.
        self.context.awaiting_frontend_ssl = start == 0 && length == 8;
        let request = Request::decode(&mut frame, &self.context)
            .map_err(|error| Fault::violation(format!("malformed message: {error}")))?
            .ok_or_else(|| Fault::violation("malformed message: it ends early"))?;
        self.context.awaiting_frontend_startup &= !matches!(request, Request::Startup(_));
        Ok(Received { request, garbled })
    }

    fn fill(&mut self, length: usize) -> Result<()> {
        while self.input.len() < length {
            self.flush()?;
            if let Some(deadline) = self.deadline {
                let left = deadline.checked_duration_since(Instant::now()).ok_or(Fault::Gone)?;
                self.client.stream.set_read_timeout(Some(left))?;
            }
            let held = self.input.len();
            // All that a stranger may send fits the first chunk. Growing would copy its password.
            let room = if self.deadline.is_some() { self.input.capacity() } else { held + CHUNK };
            self.input.resize(room, 0);
            let read = (&self.client.stream).read(&mut self.input[held..]);
            self.input.truncate(held + read.as_ref().map_or(0, |count| *count));
            match read {
                Ok(1..) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => return Err(Fault::Gone),
            }
        }
        Ok(())
    }

    pub fn send(&mut self, reply: Reply) -> Result<()> {
        let start = self.output.len();
        if let Err(error) = reply.encode(&mut self.output) {
            self.output.truncate(start);
            return Err(Fault::new(SqlState::LIMIT_EXCEEDED, error.to_string()));
        }
        if self.output.len() < CHUNK { Ok(()) } else { self.flush() }
    }

    /// Has `rows` send a result of this `size` once the store has been asked all that the client has
    /// sent for. Sooner, the host would see from the delay how many of the rows are real.
    pub fn defer(
        &mut self,
        size: Backlog,
        rows: impl FnOnce(&mut Wire<'_>) -> Result<()> + 'static,
    ) -> Result<()> {
        if self.backlog.is_full() {
            self.flush()?;
        }
        self.deferred.push((self.output.to_vec(), Box::new(rows)));
        self.output.clear();
        self.backlog += size;
        Ok(())
    }

    /// Sends the results that wait, since the client has asked for them. The last can still be
    /// cancelled, unless anything has followed it, such as a commit that `has_ended` its transaction.
    pub fn release(&mut self, has_ended: bool) -> Result<()> {
        if self.deferred.is_empty() {
            return Ok(());
        }
        let is_ahead =
            self.peeked.is_some() || !self.input.is_empty() || self.client.has_sent_more();
        let pause = is_ahead.then(|| self.backlog.pause());
        self.send_deferred(!has_ended && !self.has_written && self.output.is_empty())?;
        self.pause = pause;
        Ok(())
    }

    fn send_deferred(&mut self, last_may_fail: bool) -> Result<()> {
        let (after, mut deferred) = (self.output.to_vec(), take(&mut self.deferred).into_iter());
        self.output.clear();
        self.backlog = Backlog::default();
        while let Some((before, rows)) = deferred.next() {
            self.output.extend_from_slice(&before);
            self.is_settled = !last_may_fail || deferred.len() > 0;
            match (rows(self), take(&mut self.is_settled)) {
                // An error would say that what has run since did not.
                (Err(Fault::Refused(failure)), true) => return Err(Fault::Fatal(failure)),
                (sent, _) => sent?,
            }
        }
        self.output.extend_from_slice(&after);
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.deferred.is_empty() {
            let pause = self.backlog.pause();
            self.send_deferred(false)?;
            self.pause = Some(pause);
        }
        (&self.client.stream).write_all(&self.output)?;
        self.output.clear();
        if let Some(pause) = self.pause.take() {
            pause.end();
        }
        Ok(())
    }

    pub fn complete(&mut self, tag: impl Into<String>) -> Result<()> {
        self.send(Reply::CommandComplete(CommandComplete::new(tag.into())))
    }

    pub fn ready(&mut self, status: TransactionStatus) -> Result<()> {
        self.send(Reply::ReadyForQuery(ReadyForQuery::new(status)))?;
        self.flush()
    }

    pub fn report(&mut self, severity: &str, failure: &Failure) -> Result<()> {
        self.send(Reply::ErrorResponse(ErrorResponse::new(fields(severity, failure))))
    }

    /// Tells the client why it is to be disconnected, unless it has gone already.
    pub fn dismiss(&mut self, failure: &Failure) {
        let _ = self.report("FATAL", failure).and_then(|()| self.flush());
    }

    pub fn warn(&mut self, state: SqlState, message: &str) -> Result<()> {
        let fields = fields("WARNING", &Failure::new(state, message));
        self.send(Reply::NoticeResponse(NoticeResponse::new(fields)))
    }

    /// Fails, once, if the client has asked to cancel its statement.
    pub fn check_cancelled(&self) -> Result<()> {
        match !self.is_settled && self.client.take_cancel() {
            true => Err(Fault::new(SqlState::QUERY_CANCELED, "the statement was cancelled")),
            false => Ok(()),
        }
    }

    /// Drops a request to cancel that came too late for its statement.
    pub fn forget_cancel(&self) {
        self.client.take_cancel();
    }
}

impl Drop for Wire<'_> {
    /// A client that was refused early may have sent its password ahead.
    fn drop(&mut self) {
        self.input.zeroize();
    }
}

fn fields(severity: &str, failure: &Failure) -> Vec<(u8, String)> {
    let given = [(b'S', severity), (b'V', severity), (b'C', failure.state.as_str())];
    let said = [(b'M', Some(&*failure.message)), (b'H', failure.help.as_deref())];
    let said = said.into_iter().filter_map(|(code, text)| Some((code, text?)));
    // A NUL would end the field.
    given.into_iter().chain(said).map(|(code, text)| (code, text.replace('\0', "\\0"))).collect()
}
