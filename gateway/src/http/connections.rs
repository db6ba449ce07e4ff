//! Accepting connections. Their number and their silence are bounded before any token is seen,
//! since they draw on the same descriptors as the ledger and the bus.

use super::{Door, routes};
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

const MOST_CONNECTIONS: usize = 256;
/// For the head of each request, so an idle connection is closed after this long too.
const HEAD_PATIENCE: Duration = Duration::from_secs(15);
const FULL: &str = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n\
    {\"error\":{\"code\":\"unavailable\",\"message\":\"the gateway has too many HTTP connections; try again\"}}";

/// Returns when the door closes.
pub async fn accept(mut listener: TcpListener, door: Door) {
    let (router, room) = (routes::router(door.clone()), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = door.clone().closed() => return,
        };
        let Ok(place) = room.clone().try_acquire_owned() else {
            let _ = stream.into_std().and_then(|mut stream| stream.write_all(FULL.as_bytes()));
            continue;
        };
        let serving = serve(stream, router.clone(), door.clone());
        tokio::spawn(async move {
            serving.await;
            drop(place);
        });
    }
}

/// A connection that fails concerns its client alone.
async fn serve(stream: TcpStream, router: Router, door: Door) {
    let _ = stream.set_nodelay(true);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_PATIENCE)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        () = door.closed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
