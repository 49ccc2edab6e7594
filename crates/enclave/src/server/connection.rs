//! One client, from the greeting to the close.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use oubliette_channel::{
    Answer, Broken, Call, Channel, ConnectionName, Encoded, Evidence, GREETING, HELLO_LEN,
    Interruption, Introduction, Message, connection_name, respond,
};
use oubliette_engine::{Deferred, Pace, Seat, SessionId, is_housekeeping};
use oubliette_protocol::{Failure, SqlState};

use super::Server;
use super::limits::{ANONYMOUS_CALL_BYTES, DECODED_PER_ENCODED, TINY_CALL_BYTES};
use super::limits::{Share, YIELDING_CALL_BYTES, share_for};
use super::service::{Caller, Progress, Service, internal_error};
use crate::platform::{self, STACK_BYTES};

/// A thread to serve a connection on. An enclave ignores the size of stack that is asked for, and
/// a native build has larger frames than the image.
pub(super) fn thread() -> thread::Builder {
    thread::Builder::new().stack_size(4 * STACK_BYTES)
}

/// Serves a connection until the client leaves or breaks the protocol. It is never inlined, so
/// that the caller can wipe its frame.
#[inline(never)]
pub(super) fn run(server: &Server, stream: &TcpStream) {
    let _ = stream.set_nodelay(true);
    let Ok(mut connection) = Connection::greet(server, stream) else { return };
    let number = SessionId::fresh();
    let ended = connection.serve(number);
    server.seats().remove(&number);
    if connection.signed_in {
        server.service.patiently(|service| service.sign_out(number));
    }
    if let Err(Broken::Tampered) = ended {
        connection.raise_alarm();
    }
}

/// The bytes to send, and the room that they take until the client has read them.
type Sealed<'a> = (Vec<u8>, Option<Share<'a>>);

struct Connection<'a> {
    server: &'a Server,
    stream: BufReader<&'a TcpStream>,
    channel: Channel,
    name: ConnectionName,
    signed_in: bool,
    /// That of its session, once it has one.
    seat: Option<Arc<Seat>>,
    /// How many calls it has made.
    calls: u64,
}

impl<'a> Connection<'a> {
    fn greet(server: &'a Server, mut stream: &'a TcpStream) -> Result<Self, Broken> {
        stream.write_all(&GREETING)?;
        let mut hello = [0; HELLO_LEN];
        stream.read_exact(&mut hello)?;
        if let Some(interruption) = Interruption::decode(&hello) {
            server.interrupt(interruption);
            return Err(Broken::Ended);
        }
        let (standing, identities) = server
            .identity_cache
            .standing()
            .unwrap_or_else(|| server.service.aside(Service::standing));
        let mut identities = identities.into_iter();
        let first = identities.next();
        let (channel, response) = respond(&hello, first.as_ref().map(|key| &*key.0))?;
        stream.write_all(&response)?;
        let identities = identities.map(|key| channel.prove_identity(&key.0)).collect();

        let evidence = match server.platform.attest(channel.report_data()) {
            Ok(platform::Evidence::Quote(quote)) => match server.platform.collateral(&quote) {
                Some(collateral) => Evidence::Endorsed { quote, collateral },
                None => Evidence::Quote(quote),
            },
            Ok(platform::Evidence::Simulated(report)) => Evidence::Simulated(report),
            Err(error) => Evidence::Missing(error.to_string()),
        };
        let (stream, name) = (BufReader::new(stream), connection_name(&hello));
        let mut connection =
            Self { server, stream, channel, name, signed_in: false, seat: None, calls: 0 };
        connection.send(Introduction { evidence, standing, identities })?;
        Ok(connection)
    }

    /// The first call signs in, or else is the last.
    fn serve(&mut self, number: SessionId) -> Result<(), Broken> {
        loop {
            let announced = self.channel.announced(&mut self.stream)?;
            let size = announced.size();
            if !self.signed_in && size > ANONYMOUS_CALL_BYTES {
                return Err(Broken::TooLong);
            }
            match self.admit(number, size) {
                Ok(call_room) => {
                    let call = self.channel.read(announced, &mut self.stream)?;
                    let (sealed, _reply_room) = match self.seat.clone() {
                        Some(seat) => self.carry_out(&seat, number, call)?,
                        None => self.let_in(number, call)?,
                    };
                    drop(call_room);
                    self.stream.get_mut().write_all(&sealed)?;
                }
                Err(refusal) => {
                    self.channel.skip(announced, &mut self.stream)?;
                    self.send(Answer::from(refusal))?;
                }
            }
            self.calls += 1;
            if !self.signed_in || self.seat.as_ref().is_some_and(|seat| seat.is_ended()) {
                return Ok(());
            }
        }
    }

    /// A call of a connection that has no session. It waits for no transaction.
    fn let_in(&mut self, number: SessionId, call: Encoded) -> Result<Sealed<'a>, Broken> {
        let (server, is_first) = (self.server, !self.signed_in);
        if is_first {
            server.guesses.await_attempt();
        }
        let sealed = server.service.aside(|service| {
            let caller = Caller { number, channel: &self.channel };
            let answer = match service.answer(caller, || call.decode(), Pace::Whole) {
                Progress::Answered(answer) => answer,
                _ => service.collect(number),
            };
            (self.signed_in, self.seat) = (service.is_signed_in(number), service.seat(number));
            self.seal_answer(answer)
        });
        if let Some(seat) = &self.seat {
            server.service.enrol(seat);
            server.seats().insert(number, (self.name, seat.clone()));
        }
        if is_first && self.signed_in {
            server.guesses.refund();
        }
        sealed
    }

    /// A write takes two turns, between which all that queued behind it may share its commit.
    fn carry_out(
        &mut self,
        seat: &Arc<Seat>,
        number: SessionId,
        call: Encoded,
    ) -> Result<Sealed<'a>, Broken> {
        let (queue, size) = (&self.server.service, call.size());
        let call = if size <= TINY_CALL_BYTES { Ok(call.decode()) } else { Err(call) };
        let (request, checks_pin) = match &call {
            Ok(Ok(Call::Request(request))) => (Some(request), false),
            call => (None, matches!(call, Ok(Ok(Call::CheckPin(_))))),
        };
        let passes = checks_pin || request.is_some_and(is_housekeeping);
        let _underway = seat.begin(self.calls, !passes);
        if let Some(reply) = request.and_then(|request| queue.on_sessions(seat, request)) {
            return self.seal_answer(Answer { reply, newest: None });
        }
        let pace = if size <= YIELDING_CALL_BYTES { Pace::Yielding } else { Pace::Bulky };
        let work = |service: &mut Service| {
            let decode = || call.unwrap_or_else(Encoded::decode);
            self.take_turn(service, number, decode, pace)
        };
        let passes = passes && !seat.is_ended();
        let progress = match pace {
            _ if passes => Ok(queue.aside(work)),
            // Or it would have to wait in its decoded form.
            Pace::Bulky => queue.after_loan(seat, work),
            _ => queue.in_turn(seat, work),
        };
        match progress {
            Ok(Progress::Answered(sealed)) => sealed,
            Ok(Progress::Parked) => {
                queue.aside(|service| self.seal_answer(service.collect(number)))
            }
            Ok(Progress::Deferred(deferred)) => self.see_through(seat, number, deferred, size),
            Err(stopped) => self.seal_answer(stopped.into()),
        }
    }

    fn take_turn(
        &mut self,
        service: &mut Service,
        number: SessionId,
        decode: impl FnOnce() -> Result<Call, Failure>,
        pace: Pace<'_>,
    ) -> Progress<Result<Sealed<'a>, Broken>> {
        let progress = service.answer(Caller { number, channel: &self.channel }, decode, pace);
        // A restore ends every session, that of its own connection too.
        self.signed_in = service.is_signed_in(number);
        self.seat.take_if(|_| service.seat(number).is_none());
        match progress {
            Progress::Answered(answer) => Progress::Answered(self.seal_answer(answer)),
            Progress::Parked => Progress::Parked,
            Progress::Deferred(deferred) => Progress::Deferred(deferred),
        }
    }

    /// A request needs room while it is kept in its decoded form, but for the one that has a loan.
    fn see_through(
        &mut self,
        seat: &Arc<Seat>,
        number: SessionId,
        deferred: Deferred,
        size: usize,
    ) -> Result<Sealed<'a>, Broken> {
        let (queue, caller) = (&self.server.service, Caller { number, channel: &self.channel });
        let room = self.server.long_calls.take(size * DECODED_PER_ENCODED);
        if room.is_none() && deferred.may_be_refused() {
            return self.seal_answer(no_room_for_call().into());
        }
        let submit = &mut |service: &mut Service, request, pace: Pace<'_>| {
            service.resubmit(
                caller,
                request,
                if size > YIELDING_CALL_BYTES { Pace::Bulky } else { pace },
            )
        };
        let finished = catch_unwind(AssertUnwindSafe(|| queue.see_through(seat, deferred, submit)));
        let finished = finished.unwrap_or_else(|_| Err(internal_error()));
        queue.aside(|service| self.seal_answer(service.finish(number, finished)))
    }

    /// Finds room for a call. A client that may use no table gets none that others could miss.
    fn admit(&self, number: SessionId, size: usize) -> Result<Share<'a>, Failure> {
        let share = share_for(size);
        if share > 0 {
            self.server.service.aside(|service| service.permit_long(number))?;
        }
        self.server.long_calls.take(share).ok_or_else(no_room_for_call)
    }

    /// It is called within the turn, so that only one answer at a time is held without room.
    fn seal_answer(&mut self, answer: Answer) -> Result<Sealed<'a>, Broken> {
        let mut room = None;
        let encoded = Encoded::new(&answer)
            .and_then(|encoded| {
                let share = share_for(encoded.size());
                room = Some(self.server.long_replies.take(share).ok_or_else(no_room_for_reply)?);
                Ok(encoded)
            })
            .or_else(|failure| {
                Encoded::new(&Answer { reply: Err(failure), newest: answer.newest })
            });
        Ok((self.channel.seal(encoded.map_err(|_| Broken::TooLong)?)?, room))
    }

    /// Lets the client tell tampering from a lost connection, unless the host drops this too.
    fn raise_alarm(mut self) {
        let alarm = Encoded::new(&Answer::from(Failure::from(Broken::Tampered)));
        if let Ok(Ok(sealed)) = alarm.map(|alarm| self.channel.seal_last(alarm)) {
            let _ = self.stream.get_mut().write_all(&sealed);
        }
    }

    /// Takes the message, so that only its ciphertext is held while a slow client reads it.
    fn send<M: Message>(&mut self, message: M) -> Result<(), Broken> {
        let encoded = Encoded::new(&message).map_err(|_| Broken::TooLong)?;
        drop(message);
        let sealed = self.channel.seal(encoded)?;
        Ok(self.stream.get_mut().write_all(&sealed)?)
    }
}

fn no_room_for_call() -> Failure {
    Failure::new(SqlState::OUT_OF_MEMORY, "the enclave has no room for so long a statement now")
        .with_help("nothing was changed; try again, or split it into smaller statements")
}

fn no_room_for_reply() -> Failure {
    Failure::new(SqlState::OUT_OF_MEMORY, "the enclave has no room for so long a reply now")
        .with_help("try again when other clients have read theirs")
}
