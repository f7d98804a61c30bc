//! Accepts connections. axum's own loop would leave hyper with no header timeout.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;

/// It also ends a kept-alive connection that sends nothing more.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// Bounds the headers of a request, and what hyper holds for a socket that does not read.
const MAX_BUFFER_BYTES: usize = 64 * 1024;
/// Clients come back all at once after a restart.
const BACKLOG: u32 = 4096;

pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Each request finds a `CancellationToken` among its extensions, which closes its socket.
pub async fn serve(listener: TcpListener, router: Router, shutdown: impl Future<Output = ()>) {
    let mut shutdown = pin!(shutdown);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => return,
        };
        match accepted {
            Ok((socket, _)) => drop(tokio::spawn(converse(socket, router.clone()))),
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn converse(socket: TcpStream, router: Router) {
    // It fails only for a socket that is already gone.
    drop(socket.set_nodelay(true));
    let (router, close) = (TowerToHyperService::new(router), CancellationToken::new());
    let service = service_fn(|mut request| {
        hyper::Request::extensions_mut(&mut request).insert(close.clone());
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_BUFFER_BYTES)
        .serve_connection(TokioIo::new(socket), service);
    tokio::select! {
        biased;
        // A client that goes away in the middle of a stream is no error of ours.
        _ = connection => {}
        () = close.cancelled() => {}
    }
}
