//! The gateway's operations. Each is declared once: a request type, its reply, and its name in
//! `drover.api.<noun>.<verb>`. Every one can be repeated safely.

use crate::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send + 'static;

    /// How long the gateway may keep the request while it waits for something. On the wire this is always `holdMs`.
    fn hold(&self) -> Span {
        Span::ZERO
    }
}

pub const LONGEST_HOLD: Span = Span::seconds(60);

macro_rules! operation {
    ($request:ty => $reply:ty, $name:literal $(, $hold:ident)?) => {
        impl $crate::api::Operation for $request {
            const NAME: &str = $name;
            type Reply = $reply;
            $(fn hold(&self) -> $crate::Span {
                self.$hold.min($crate::api::LONGEST_HOLD)
            })?
        }
    };
}

mod agents;
mod audit;
mod cron;
mod deployment;
mod flows;
mod import;
mod maintenance;
mod process;
mod recovery;
mod registry;
mod sessions;
mod submit;
mod tasks;
mod track;
mod web;

pub use agents::*;
pub use audit::*;
pub use cron::*;
pub use deployment::*;
pub use flows::*;
pub use import::*;
pub use maintenance::*;
pub use process::*;
pub use recovery::*;
pub use registry::is_write;
pub use sessions::*;
pub use submit::*;
pub use tasks::*;
pub use track::*;
pub use web::*;

/// The reply of an operation that has nothing to tell.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {}
