//! One job line of a crontab, from left to right: times, user, options, command.

use super::owner::Host;
use super::variables::Variables;
use super::{Entry, Kind, command, invisible, split_word, times};

/// None if the job is left out, with a warning. The caller fills in the entry's line and comment.
pub(super) fn read(
    text: &str,
    kind: Kind,
    host: &Host,
    variables: &Variables,
    warnings: &mut Vec<String>,
) -> Result<Option<Entry>, String> {
    let text = invisible::normalize_job(text, kind, warnings);
    let (fields, mut rest) = times::split(&text)?;
    let schedule = times::schedule(fields, rest, variables, warnings)?;
    times::refuse_extra_field(invisible::trim_start(rest).split(char::is_whitespace).next().unwrap_or_default())?;
    match kind {
        Kind::User => host.check_command(rest, variables.path(), warnings)?,
        Kind::System => {
            let (user, command) = split_word(rest);
            host.check_user(user, command, variables.path())?;
            if user != host.user {
                // Its times no longer matter.
                warnings.clear();
                warnings.push(format!("left out: this job runs as {user}, and drover would run it as {}", host.user));
                return Ok(None);
            }
            rest = command;
        }
    }
    let (command, input) = command::read(rest, warnings)?;
    let (shell, env) = (variables.shell().to_owned(), variables.env.clone());
    let key_schedule = variables.build_key_schedule(&schedule);
    Ok(Some(Entry { line: 0, schedule, key_schedule, shell, command, input, env, comment: None }))
}
