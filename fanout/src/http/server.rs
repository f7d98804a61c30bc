//! Accepts connections. axum's own loop would leave hyper with no header timeout.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use shiprel::protocol::messages::ApiError;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use crate::engine::{Account, Charge};
use crate::error::Error;

/// It also ends a kept-alive connection that sends nothing more.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// Bounds the headers of a request, and what hyper holds for a socket that does not read.
const MAX_BUFFER_BYTES: usize = 64 * 1024;
/// hyper's two buffers as they begin. The one for reading doubles when a request fills it.
const FIRST_BUFFER_BYTES: usize = 8 * 1024;
const CONNECTION_BYTES: usize = 2 * FIRST_BUFFER_BYTES;
const MAX_CONNECTIONS: u32 = 200_000;
/// Clients come back all at once after a restart.
const BACKLOG: u32 = 4096;

/// Also gives the address that it got, since the port may be 0.
pub fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(BACKLOG)?, bound))
    };
    open().map_err(|source| Error::Listen { address, source })
}

/// The connections that were open when the node stopped listening. Each closes once it has answered.
pub struct Closing(Arc<Semaphore>);

impl Closing {
    pub async fn closed(self) {
        drop(self.0.acquire_many(MAX_CONNECTIONS).await);
    }
}

/// Each request finds its connection among its extensions.
pub struct Connection {
    /// Closes the socket.
    pub close: CancellationToken,
    charge: Mutex<Charge>,
    /// Since the last request began.
    read_bytes: AtomicUsize,
}

impl Connection {
    /// From here on, its buffers count against this account.
    pub fn assign(&self, account: &Account) -> Result<(), ApiError> {
        let mut charge = self.charge();
        *charge = account.charge(charge.size_bytes())?;
        Ok(())
    }

    fn has_read(&self, size_bytes: usize) {
        let read_bytes = self.read_bytes.fetch_add(size_bytes, Relaxed) + size_bytes;
        let (needed_bytes, mut charge) = (FIRST_BUFFER_BYTES + (2 * read_bytes).min(MAX_BUFFER_BYTES), self.charge());
        if needed_bytes > charge.size_bytes() && charge.resize(needed_bytes).is_err() {
            self.close.cancel();
        }
    }

    fn charge(&self) -> MutexGuard<'_, Charge> {
        self.charge.lock().expect("nothing panics under this lock")
    }
}

/// A connection counts against `account` until a request tells whose it is.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    account: Account,
    shutdown: impl Future<Output = ()>,
) -> Closing {
    let (mut shutdown, stopping) = (pin!(shutdown), CancellationToken::new());
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => break,
        };
        match (accepted, room.clone().try_acquire_owned().ok().zip(account.charge(CONNECTION_BYTES).ok())) {
            (Ok((socket, _)), Some((place, charge))) => {
                drop(tokio::spawn(converse(socket, router.clone(), stopping.child_token(), charge, place)))
            }
            (Ok(_), None) => {}
            (Err(error), _) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    stopping.cancel();
    Closing(room)
}

async fn converse(
    socket: TcpStream,
    router: Router,
    stopping: CancellationToken,
    charge: Charge,
    _place: OwnedSemaphorePermit,
) {
    // It fails only for a socket that is already gone.
    drop(socket.set_nodelay(true));
    let (router, close) = (TowerToHyperService::new(router), CancellationToken::new());
    let own =
        Arc::new(Connection { close: close.clone(), charge: Mutex::new(charge), read_bytes: AtomicUsize::new(0) });
    let socket = InspectReader::new(socket, |bytes: &[u8]| own.has_read(bytes.len()));
    let service = service_fn(|mut request| {
        own.read_bytes.store(0, Relaxed);
        hyper::Request::extensions_mut(&mut request).insert(own.clone());
        router.call(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(TokioIo::new(socket), service)
    );
    for is_last in [false, true] {
        tokio::select! {
            biased;
            // A client that goes away in the middle of a stream is no error of ours.
            _ = &mut connection => return,
            () = close.cancelled() => return,
            () = stopping.cancelled(), if !is_last => connection.as_mut().graceful_shutdown(),
        }
    }
}
