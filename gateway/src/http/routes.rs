//! The routes. Each operation of the bus is `POST /api/<name>`, with its parameters as the body.

use super::guard::{self, Bearer, Refusal};
use super::{Door, assets, events, openapi};
use crate::api::begin_named;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use drover_bus::access::AccessRole;
use drover_bus::api::*;
use drover_bus::text::shorten;
use drover_bus::{Envelope, Error, ErrorCode, decode_reply};
use futures_util::StreamExt;
use serde_json::value::RawValue;
use std::time::Duration;

pub const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const HEALTH_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Route {
    pub name: &'static str,
    /// A viewer may call it.
    pub only_reads: bool,
    pub request: openapi::Describe,
    pub reply: openapi::Describe,
}

impl Route {
    const fn of<O: Operation>(only_reads: bool) -> Self {
        Self { name: O::NAME, only_reads, request: openapi::describe::<O>, reply: openapi::describe::<O::Reply> }
    }

    pub fn path(&self) -> String {
        format!("/api/{}", self.name)
    }
}

macro_rules! routes {
    (reads: [$($read:ty,)+], writes: [$($write:ty,)+],) => {
        &[$(Route::of::<$read>(true),)+ $(Route::of::<$write>(false),)+]
    };
}

pub const OPERATIONS: &[Route] = drover_bus::with_operations!(routes);

pub fn router(door: Door) -> Router {
    let add = |router: Router<Door>, route: &'static Route| {
        router.route(&route.path(), post(move |State(door), bearer, body| call(route, door, bearer, body)))
    };
    let operations = OPERATIONS.iter().fold(assets::router(), add);
    operations
        .route("/api/events", get(events::stream))
        .route("/api/openapi.json", get(async |_: Bearer| Json(openapi::document())))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown_path)
        .layer(middleware::from_fn_with_state(door.clone(), guard::screen))
        .with_state(door)
}

async fn call(route: &Route, door: Door, bearer: Bearer, body: Body) -> Result<Json<drover_bus::Json>, Refusal> {
    if !route.only_reads && bearer.role != AccessRole::Operator {
        return Err(Error::forbidden(format!("a viewer's token may only read, and {} is no read", route.name)).into());
    }
    let payload = envelope(&read_body(body, door.gateway.config.http.max_body).await?)?;
    // The body may have taken any time to arrive.
    bearer.recheck()?;
    // A task of its own, so that a client that hangs up cannot leave an operation half done.
    let answering = tokio::spawn(begin_named(&door.gateway, route.name, None, payload));
    let reply = bearer.awaiting(answering).await?.map_err(|_| match route.only_reads {
        true => Error::storage(format!("{} failed", route.name)),
        // The handler may have panicked after its commit.
        false => Error::new(ErrorCode::Timeout, format!("{} gave no reply, so its outcome is unknown", route.name)),
    })?;
    Ok(Json(decode_reply(&reply)?))
}

async fn read_body(body: Body, limit: u64) -> Result<Vec<u8>, Error> {
    let check = |size: u64| match size > limit {
        true => Err(Error::too_large(format!("the body is larger than {limit} bytes, which is [http] max_body"))),
        false => Ok(()),
    };
    check(body.size_hint().lower())?;
    let (mut bytes, mut chunks) = (Vec::new(), body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        bytes.extend(chunk.map_err(|cause| Error::invalid(format!("the body is cut short: {cause}")))?);
        check(bytes.len() as u64)?;
    }
    Ok(bytes)
}

/// The body is checked to be one whole object first, so that it can add nothing to the envelope around it.
fn envelope(body: &[u8]) -> Result<Bytes, Error> {
    let body = body.trim_prefix("\u{feff}".as_bytes()).trim_ascii();
    let params: &RawValue = serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
        .map_err(|cause| Error::invalid(format!("the body is not JSON: {cause}")))?;
    if !params.get().starts_with('{') {
        return Err(Error::invalid("the body must be a JSON object"));
    }
    Ok(Envelope::encode(&params, None))
}

async fn metrics(State(door): State<Door>, _: Bearer) -> Result<impl IntoResponse, Refusal> {
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], door.gateway.http.metrics().scrape(&door.gateway).await?))
}

/// It needs no token, so it does not say what is wrong. The gateway's log does.
async fn health(State(door): State<Door>) -> Result<&'static str, Refusal> {
    match tokio::time::timeout(HEALTH_PATIENCE, door.gateway.writer.call(|_| Ok(()))).await {
        Ok(Ok(())) => Ok("ok\n"),
        _ => Err(Error::unavailable("the ledger takes no transactions; see the gateway's log").into()),
    }
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    let message = format!("{} does not take {method}; see the Allow header", uri.path());
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, Error::invalid(message))
}

async fn unknown_path(uri: Uri) -> Refusal {
    let names = OPERATIONS.iter().map(|route| route.name);
    let nearest = uri.path().strip_prefix("/api/").and_then(|name| drover_bus::nearest(name, names));
    let hint = nearest.map_or_default(|name| format!("; the nearest operation is /api/{name}"));
    Error::not_found(format!("there is nothing at {}{hint}", shorten(uri.path(), 100))).into()
}
