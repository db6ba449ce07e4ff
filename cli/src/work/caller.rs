//! The shell that a task comes from: its directory, variables and umask.

use crate::app::App;
use drover_bus::OsText;
use drover_bus::api::Caller;
use drover_bus::home::{AGENT_ENV_VARIABLE, NATS_URL_VARIABLE, TASK_ID_VARIABLE, TASK_SOCKET_VARIABLE};
use rustix::fs::Mode;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// The current directory as the shell spells it, through any symbolic links.
pub fn current_directory() -> Option<PathBuf> {
    let identity = |path: &std::path::Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let spelled = std::env::var_os("PWD").map(PathBuf::from).filter(|path| path.is_absolute());
    spelled
        .filter(|path| identity(path).is_some_and(|it| Some(it) == identity(".".as_ref())))
        .or_else(|| std::env::current_dir().ok())
}

/// `workdirs` are the directories that the request names.
pub fn caller<'a>(app: &App, workdirs: impl IntoIterator<Item = &'a OsText>) -> Caller {
    let umask = rustix::process::umask(Mode::empty());
    rustix::process::umask(umask);
    let (cwd, home) = (current_directory(), app.home.id());
    // The last two differ with each call, and would keep equal environments from being stored once.
    let left_out = [NATS_URL_VARIABLE, TASK_SOCKET_VARIABLE, AGENT_ENV_VARIABLE, TASK_ID_VARIABLE, "_"];
    let replaced = std::env::var(AGENT_ENV_VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok());
    let replaced: BTreeMap<String, Option<OsText>> = replaced.unwrap_or_default();
    let as_before = |(name, value): (OsString, OsString)| {
        let earlier = name.to_str().and_then(|name| replaced.get(name)).cloned();
        Some((name, earlier.unwrap_or(Some(value.into()))?.0))
    };
    let variables =
        || std::env::vars_os().filter(|(name, _)| left_out.iter().all(|other| name != other)).filter_map(as_before);
    let named = workdirs
        .into_iter()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(|named| cwd.clone().unwrap_or_default().join(&named.0));
    Caller {
        missing: named.filter(|path| !path.is_dir()).map(|path| path.components().as_path().into()).collect(),
        env: home.as_ref().map(|_| variables().map(|(name, value)| (name.into(), value.into())).collect()),
        cwd: cwd.map(Into::into),
        umask: Some(umask.as_raw_mode() as _),
        home,
    }
}
