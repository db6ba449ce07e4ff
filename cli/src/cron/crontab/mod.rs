//! Reads a crontab into jobs that behave as they do under cron, and names by line what cannot be kept.

mod command;
mod invisible;
mod job;
mod owner;
#[cfg(test)]
mod tests;
mod times;
mod variables;

use std::collections::BTreeMap;

use drover_bus::schedule::{Schedule, normalize_spaces};
use serde::Serialize;

use super::daemon::Daemon;
use owner::Host;
use variables::Variables;

pub use variables::parse_random_delay;

/// What cron takes for white space.
const BLANKS: [char; 2] = [' ', '\t'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// As `crontab -l` prints it.
    User,
    /// `/etc/crontab` or a file in `/etc/cron.d`: a user name comes before each command.
    System,
}

#[derive(Debug, Default, PartialEq)]
pub struct Crontab {
    pub entries: Vec<Entry>,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
}

/// One job. Cron runs it as `shell -c command` in the `HOME` of `env`.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub line: usize,
    pub schedule: Schedule,
    /// The schedule in the job's declaration key. It has the file's CRON_TZ and RANDOM_DELAY under every dialect.
    pub key_schedule: Schedule,
    pub shell: String,
    pub command: String,
    /// Standard input: what follows the first unescaped `%`.
    pub input: Option<String>,
    /// The variables set above the job, over the daemon's.
    pub env: BTreeMap<String, String>,
    /// The first line of the comment right above the job, as a hint for its name.
    pub comment: Option<String>,
}

/// Reads the jobs of `current_user`, or returns every broken line. To tell user names from commands it looks at this
/// host's accounts and programs; it runs nothing.
pub fn parse(text: &str, kind: Kind, current_user: &str, daemon: &Daemon) -> Result<Crontab, Vec<Problem>> {
    parse_on(&Host::local(current_user), daemon, text, kind)
}

fn parse_on(host: &Host, daemon: &Daemon, text: &str, kind: Kind) -> Result<Crontab, Vec<Problem>> {
    let mut crontab = Crontab::default();
    let mut errors = Vec::new();
    let mut variables = Variables::new(daemon);
    let mut comment = None;
    for (line, raw_text) in (1..).zip(drover_bus::text::without_bom(text).lines()) {
        let raw_text = raw_text.trim_start_matches(|character: char| character.is_ascii_whitespace());
        let raw_text = raw_text.trim_end_matches('\r');
        let text = invisible::trim_start(raw_text);
        let above = comment.take();
        let mut warnings = Vec::new();
        // Checked before comments: a file with bare CR line ends would pass for one long comment.
        let outcome = if text.contains(['\0', '\r']) {
            Err("holds a NUL or a lone carriage return; save the file as UTF-8 with LF or CRLF line ends".into())
        } else if text.starts_with('#') {
            comment = prose(text).map(|prose| above.unwrap_or(prose));
            Ok(())
        } else if text.is_empty() {
            Ok(())
        } else if times::starts_job(text) {
            job::read(raw_text, kind, host, &variables, &mut warnings).map(|job| {
                crontab.entries.extend(job.map(|job| Entry { line, comment: above.map(str::to_owned), ..job }));
            })
        } else {
            variables.assign(raw_text, &mut warnings)
        };
        crontab.warnings.extend(warnings.into_iter().map(|message| Problem { line, message }));
        errors.extend(outcome.err().map(|error| Problem { line, message: invisible::annotate_error(error, raw_text) }));
    }
    if errors.is_empty() { Ok(crontab) } else { Err(errors) }
}

/// A comment's words, unless it is a ruler, a heading for the columns or a job that is commented out.
fn prose(comment: &str) -> Option<&str> {
    let text = comment.trim_start_matches('#').trim();
    let is_heading = text.split_whitespace().any(|word| ["dow", "wday"].contains(&word));
    let normalized = normalize_spaces(text);
    let is_job =
        times::split(&normalized).is_ok_and(|(times, _)| times::starts_job(&normalized) && times.contains(['*', '@']));
    let words = text.trim_matches(['#', '-', '=', ' ', '\t']);
    (words.contains(char::is_alphabetic) && !is_heading && !is_job).then_some(words)
}

/// The first word, and the rest from its own first word on.
fn split_word(text: &str) -> (&str, &str) {
    text.split_once(BLANKS).map_or((text, ""), |(word, rest)| (word, rest.trim_start_matches(BLANKS)))
}
