//! Who is let in: the Host and Origin checks, the token and its role, and how a refusal is written.

use super::Door;
use crate::fault::Fault;
use axum::Json;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{StatusCode, Uri, request::Parts, uri::Authority};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use drover_bus::access::{AccessRole, Tokens};
use drover_bus::home::Home;
use drover_bus::text::shorten;
use drover_bus::{Error, ErrorCode};
use schemars::JsonSchema;
use serde::Serialize;
use std::net::IpAddr;
use std::time::Duration;

/// How often a request that is only waiting looks at its token. It also does so before it sends anything.
const RECHECK: Duration = Duration::from_secs(1);

/// The page runs its own scripts alone, talks to this gateway alone, and cannot turn a string into markup.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const ON_EVERY_RESPONSE: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Serialize, JsonSchema)]
pub struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    pub error: Error,
}

impl Refusal {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error }
    }
}

pub fn status_of(code: ErrorCode) -> StatusCode {
    match code {
        ErrorCode::Invalid | ErrorCode::Protocol => StatusCode::BAD_REQUEST,
        ErrorCode::Forbidden => StatusCode::FORBIDDEN,
        ErrorCode::NotFound => StatusCode::NOT_FOUND,
        ErrorCode::Conflict => StatusCode::CONFLICT,
        ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorCode::Storage => StatusCode::INTERNAL_SERVER_ERROR,
        ErrorCode::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        ErrorCode::LedgerChanged => StatusCode::CONFLICT,
        ErrorCode::Timeout => StatusCode::GATEWAY_TIMEOUT,
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(status_of(error.code), error)
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Error::from(fault).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}

/// Wraps every route.
pub async fn screen(State(door): State<Door>, request: Request, next: Next) -> Response {
    let mut response = match check_names(request.headers(), &door.gateway.config.http.hosts) {
        Ok(()) => next.run(request).await,
        Err(refusal) => Refusal::from(refusal).into_response(),
    };
    response.headers_mut().extend(ON_EVERY_RESPONSE.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Another site's page can point a name of its own at this port, but it cannot be served from an address of ours.
fn check_names(headers: &HeaderMap, names: &[String]) -> Result<(), Error> {
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let is_listed = |host: &Authority| names.iter().any(|name| name.eq_ignore_ascii_case(host.host()));
    let is_address = |host: &Authority| {
        host.host().eq_ignore_ascii_case("localhost") || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    let given = text(header::HOST).unwrap_or_default();
    let Some(host) = given.parse().ok().filter(|host| is_address(host) || is_listed(host)) else {
        let given = shorten(&given, 100);
        return Err(Error::forbidden(format!("the Host {given:?} is not this gateway's; list it in [http] hosts")));
    };
    let Some(origin) = text(header::ORIGIN) else { return Ok(()) };
    let page = origin.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
    if page.as_ref().and_then(Uri::authority).is_some_and(|page| *page == host || is_listed(page)) {
        return Ok(());
    }
    Err(Error::forbidden(format!("requests from the Origin {:?} are refused", shorten(&origin, 100))))
}

/// The holder of an operator's or a viewer's token.
pub struct Bearer {
    home: Home,
    secret: String,
    pub role: AccessRole,
}

fn unauthorized(problem: &str) -> Refusal {
    let message = format!("{problem}; `drover ui` or `drover token create` makes one");
    Refusal::new(StatusCode::UNAUTHORIZED, Error::forbidden(message))
}

/// Reads the tokens each time, so that a revoked one stops working at once.
fn role_of(home: &Home, secret: &str) -> Result<AccessRole, Refusal> {
    match Tokens::load(home)?.role_of(secret) {
        None => Err(unauthorized("the token is wrong or has been revoked")),
        Some(AccessRole::Worker) => Err(Error::forbidden("a worker's token gives no access over HTTP").into()),
        Some(role) => Ok(role),
    }
}

impl Bearer {
    pub fn recheck(&self) -> Result<(), Refusal> {
        role_of(&self.home, &self.secret).map(drop)
    }

    /// Waits for `work`, and gives its result only if the token still holds.
    pub async fn awaiting<T>(&self, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let mut work = std::pin::pin!(work);
        loop {
            let outcome = tokio::time::timeout(RECHECK, &mut work).await;
            self.recheck()?;
            if let Ok(result) = outcome {
                return Ok(result);
            }
        }
    }
}

impl FromRequestParts<Door> for Bearer {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, door: &Door) -> Result<Self, Refusal> {
        let given = request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, secret)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(unauthorized("send a token, as `Authorization: Bearer TOKEN`"));
        };
        let (home, secret) = (door.gateway.http.home.clone(), secret.trim().to_owned());
        Ok(Self { role: role_of(&home, &secret)?, home, secret })
    }
}
