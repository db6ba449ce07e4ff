//! The variables that pam_env sets for a PAM service.

use std::path::Path;

use super::environment_file::{read_lines, read_pam_file};
use super::{Environment, resolve_path};

pub(super) const DEFAULT_ENVIRONMENT_FILE: &str = "/etc/environment";
const DEFAULT_RULES_FILE: &str = "/etc/security/pam_env.conf";
/// Bounds the recursion when service files include each other.
const MAX_INCLUDE_DEPTH: usize = 4;

/// The path of the service's configuration file.
pub(super) fn find_service(root: &Path, service: &str) -> Option<String> {
    ["/etc/pam.d", "/usr/lib/pam.d"]
        .into_iter()
        .map(|directory| Path::new(directory).join(service).display().to_string())
        .find(|path| resolve_path(root, path).is_file())
}

/// `default_files` are read if the host lacks `service`, as when the crontab comes from another host.
pub(super) fn read_environment(
    root: &Path,
    service: &str,
    default_files: &[&str],
    warnings: &mut Vec<String>,
) -> Environment {
    if find_service(root, service).is_none() {
        return default_files.iter().flat_map(|path| read_pam_file(root, path, warnings)).collect();
    }
    let mut env = Environment::new();
    for arguments in find_pam_env_arguments(root, service, &["auth", "session"], 0, warnings) {
        let get_option = |prefix: &str| arguments.split_whitespace().find_map(|argument| argument.strip_prefix(prefix));
        let rules_file = get_option("conffile=").unwrap_or(DEFAULT_RULES_FILE);
        let warning =
            format!("the variables in {rules_file} are not imported; set those that jobs need in the crontab");
        if !read_lines(root, rules_file, warnings).is_empty() && !warnings.contains(&warning) {
            warnings.push(warning);
        }
        if get_option("readenv=") != Some("0") {
            env.extend(read_pam_file(root, get_option("envfile=").unwrap_or(DEFAULT_ENVIRONMENT_FILE), warnings));
        }
    }
    env
}

/// The arguments of each pam_env rule whose type is in `rule_types`, in file order.
fn find_pam_env_arguments(
    root: &Path,
    service: &str,
    rule_types: &[&str],
    depth: usize,
    warnings: &mut Vec<String>,
) -> Vec<String> {
    let Some(path) = find_service(root, service).filter(|_| depth <= MAX_INCLUDE_DEPTH) else { return Vec::new() };
    let mut arguments = Vec::new();
    for line in read_lines(root, &path, warnings) {
        // A leading dash only silences the log message for a missing module.
        let rule = line.split('#').next().unwrap_or_default().trim_prefix('-');
        match rule.split_whitespace().collect::<Vec<_>>()[..] {
            ["@include", name] => arguments.extend(find_pam_env_arguments(root, name, rule_types, depth + 1, warnings)),
            [rule_type, ..] if !rule_types.contains(&rule_type) => {}
            [rule_type, "include" | "substack", name] => {
                arguments.extend(find_pam_env_arguments(root, name, &[rule_type], depth + 1, warnings));
            }
            _ => arguments.extend(rule.split_once("pam_env.so").map(|(_, rest)| rest.to_owned())),
        }
    }
    arguments
}
