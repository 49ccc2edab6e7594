//! Times out clients that do not sign in. Each holds one of the enclave's threads, and an enclave
//! cannot interrupt a read.
//!
//! The runner cannot read the channel, and need not: a client's first turn is its handshake and its
//! second signs in, or else the enclave hangs up.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use super::hang_ups::HangUpWatch;

const TURNS_TO_SIGN_IN: u8 = 2;

/// A client's stream, whose first turns each have a deadline. The enclave's own delays do not count.
pub struct SignInTimeout<S> {
    /// First, so that it is dropped before the stream is closed.
    watch: Option<HangUpWatch>,
    stream: S,
    patience: Duration,
    turns_left: u8,
    /// Runs from the enclave's first read in a turn, however many bytes trickle in, to its reply.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl<S> SignInTimeout<S> {
    pub fn new(stream: S, patience: Duration, watch: Option<HangUpWatch>) -> Self {
        Self { watch, stream, patience, turns_left: TURNS_TO_SIGN_IN, deadline: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for SignInTimeout<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let Self { watch, stream, patience, turns_left, deadline } = self.get_mut();
        let (before, read) = (into.filled().len(), Pin::new(stream).poll_read(context, into));
        if *turns_left > 0 {
            watch.iter().for_each(|watch| watch.overhear(&into.filled()[before..]));
            let deadline = deadline.get_or_insert_with(|| Box::pin(sleep(*patience)));
            if read.is_pending() {
                ready!(deadline.as_mut().poll(context));
                return Poll::Ready(Err(ErrorKind::TimedOut.into()));
            }
        }
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for SignInTimeout<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        from: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.deadline.take().is_some() {
            self.turns_left -= 1;
        }
        Pin::new(&mut self.stream).poll_write(context, from)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
    use tokio::time::timeout;

    use super::*;

    const PATIENCE: Duration = Duration::from_millis(5);

    /// How the enclave's next read ends after so many whole `turns` and one more byte, if it does.
    async fn read_after(turns: u8) -> Option<ErrorKind> {
        let (mut client, enclave) = duplex(64);
        let mut enclave = SignInTimeout::new(enclave, PATIENCE, None);
        enclave.write_all(b"greeting").await.unwrap();
        for _ in 0..turns {
            client.write_all(b"go").await.unwrap();
            enclave.read_exact(&mut [0; 2]).await.unwrap();
            // The enclave is busy with others, and then answers in two pieces.
            sleep(2 * PATIENCE).await;
            enclave.write_all(b"o").await.unwrap();
            enclave.write_all(b"k").await.unwrap();
        }
        client.write_all(b"g").await.unwrap();
        let ended = timeout(200 * PATIENCE, enclave.read_exact(&mut [0; 2])).await;
        Some(ended.ok()?.unwrap_err().kind())
    }

    #[test]
    fn a_client_is_timed_out_until_it_has_signed_in_and_never_after() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let endings = [0, 1, 2].map(|turns| runtime.block_on(read_after(turns)));
        assert_eq!(endings, [Some(ErrorKind::TimedOut), Some(ErrorKind::TimedOut), None]);
    }
}
