//! Cancel requests that stay open until the server closes them, as those of libpq do.
//!
//! tokio-postgres closes its own at once. PgBouncer then drops the request, and its version 1.18 can crash.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, join_all};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, UnixStream, lookup_host};
use tokio::time::timeout;
use tokio_postgres::CancelToken;
use tokio_postgres::config::Host;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};

use super::database::Database;

/// Longer than PgBouncer holds a request that it cannot pass on.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(15);

/// Asks Postgres to stop the statement that a connection runs. The request outlives the caller.
///
/// A token does not say which address its connection reached, so each gets the request. The others ignore it.
pub fn request_cancel(database: &Database, token: &CancelToken) {
    let request = Request { database: database.clone(), token: token.clone() };
    tokio::spawn(async move {
        let to_each = request.database.endpoints().map(|(host, name, port)| request.send_to(host, name, port));
        if let Err(error) = any_of(to_each).await {
            tracing::warn!("cannot cancel a statement: {error}");
        }
    });
}

/// Runs all attempts to their ends, and fails only if each does.
async fn any_of(attempts: impl Iterator<Item = impl Future<Output = io::Result<()>>>) -> io::Result<()> {
    join_all(attempts).await.into_iter().fold(Err(io::ErrorKind::AddrNotAvailable.into()), Result::or)
}

struct Request {
    database: Database,
    token: CancelToken,
}

impl Request {
    async fn send_to(&self, host: Host, name: &str, port: u16) -> io::Result<()> {
        match host {
            Host::Unix(folder) => self.send(UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))), name).await,
            Host::Tcp(host) => {
                let addresses: Vec<_> = lookup_host((host, port)).await?.collect();
                any_of(addresses.into_iter().map(|address| self.send(TcpStream::connect(address), name))).await
            }
        }
    }

    async fn send<S>(&self, socket: impl Future<Output = io::Result<S>>, name: &str) -> io::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let Ok(tls) = MakeTlsConnect::<PassiveClose<S>>::make_tls_connect(&mut self.database.connector(), name);
        let sent = async {
            self.token.cancel_query_raw(PassiveClose(socket.await?), PassiveClose(tls)).await.map_err(io::Error::other)
        };
        timeout(CLOSE_TIMEOUT, sent).await?
    }
}

/// A stream whose shutdown sends nothing and waits for the peer's, or a TLS connector that makes such a stream.
struct PassiveClose<T>(T);

impl<S: AsyncRead + Unpin> AsyncRead for PassiveClose<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for PassiveClose<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        // A cancel request has no answer, so whatever ends the read, a reset too, means that the server is done.
        drop(ready!(self.poll_read(context, &mut ReadBuf::new(&mut [0]))));
        Poll::Ready(Ok(()))
    }
}

impl<S: TlsStream + Unpin> TlsStream for PassiveClose<S> {
    fn channel_binding(&self) -> ChannelBinding {
        self.0.channel_binding()
    }
}

impl<S, T: TlsConnect<S, Future: Send + 'static>> TlsConnect<S> for PassiveClose<T> {
    type Stream = PassiveClose<T::Stream>;
    type Error = T::Error;
    type Future = BoxFuture<'static, Result<Self::Stream, T::Error>>;

    fn connect(self, stream: S) -> Self::Future {
        let connected = self.0.connect(stream);
        async move { connected.await.map(PassiveClose) }.boxed()
    }
}
