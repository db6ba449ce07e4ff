//! The environment variables that drover sets and reads.

pub const STATE_DIR_VARIABLE: &str = "DROVER_STATE_DIR";
/// Set in a task: the socket through which it calls drover.
pub const TASK_SOCKET_VARIABLE: &str = "DROVER_TASK_SOCKET";
pub const TASK_ID_VARIABLE: &str = "DROVER_TASK_ID";
/// Set for an agent: a JSON object of the variables that its configuration set, with their earlier values or null.
/// They may be its secrets, so the work that it starts does not inherit them.
pub const AGENT_ENV_VARIABLE: &str = "DROVER_AGENT_ENV";
pub const SESSION_VARIABLE: &str = "DROVER_SESSION";
pub const NATS_URL_VARIABLE: &str = "DROVER_NATS_URL";
pub const MINIMAL_VARIABLES: [&str; 9] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR"];

/// What a process gets when it is not to have its starter's whole environment.
pub fn minimal_environment() -> impl Iterator<Item = (&'static str, std::ffi::OsString)> {
    MINIMAL_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
}
