//! Standard input that ends every run the moment it closes. rmcp would tell its handlers five seconds later.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf, Stdin};

pub struct Watched(Stdin);

impl Watched {
    pub fn new() -> Self {
        Self(tokio::io::stdin())
    }
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let outcome = ready!(Pin::new(&mut self.0).poll_read(context, buffer));
        if room > 0 && buffer.remaining() == room {
            crate::process::control::shut_down();
        }
        Poll::Ready(outcome)
    }
}
