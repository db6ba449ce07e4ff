//! Files of `NAME=value` lines, such as `/etc/environment`. Neither of their readers expands anything.

use std::io::ErrorKind;
use std::path::Path;

use super::{Environment, resolve_path};

const QUOTES: [char; 2] = ['"', '\''];

/// As pam_env reads it: `export` is allowed, and `#` starts a comment even inside quotes.
pub(super) fn read_pam_file(root: &Path, path: &str, warnings: &mut Vec<String>) -> Environment {
    read_assignments(root, path, warnings, |line| line.trim_prefix("export ").split('#').next()?.split_once('='))
}

/// As systemd reads it for a service: only a whole line is a comment.
pub(super) fn read_systemd_file(root: &Path, path: &str, warnings: &mut Vec<String>) -> Environment {
    read_assignments(root, path, warnings, |line| line.split_once('=').map(|(name, value)| (name.trim(), value.trim())))
}

fn read_assignments(
    root: &Path,
    path: &str,
    warnings: &mut Vec<String>,
    split_assignment: fn(&str) -> Option<(&str, &str)>,
) -> Environment {
    let mut env = Environment::new();
    for (name, value) in read_lines(root, path, warnings).iter().filter_map(|line| split_assignment(line)) {
        if name.is_empty() || !name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_') {
            continue;
        }
        if value.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            warnings.push(format!("{name} in {path} is not imported: its value is not UTF-8 text"));
        } else {
            let unquoted = value.strip_prefix(QUOTES).map(|rest| rest.trim_end().trim_suffix(QUOTES));
            env.insert(name.to_owned(), unquoted.unwrap_or(value).to_owned());
        }
    }
    env
}

/// The lines that are neither blank nor comments, with continuation lines joined. A missing file has none.
pub(super) fn read_lines(root: &Path, path: &str, warnings: &mut Vec<String>) -> Vec<String> {
    let bytes = std::fs::read(resolve_path(root, path)).unwrap_or_else(|error| {
        if error.kind() != ErrorKind::NotFound {
            warnings.push(format!("cannot read {path}, so jobs may lack variables that cron sets: {error}"));
        }
        Vec::new()
    });
    let text = String::from_utf8_lossy_owned(bytes);
    let lines = text.lines().map(str::trim_start).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.collect::<Vec<_>>().join("\n").replace("\\\n", "").lines().map(str::to_owned).collect()
}
