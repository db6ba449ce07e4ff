//! Non-ASCII spaces and zero-width characters in a line. In the crontab's syntax they are read as displayed. In a
//! command or a value they may be intended, so they are kept. Both cases produce a warning.

use drover_bus::schedule::{describe_invisible, is_invisible, normalize_spaces};

use super::{BLANKS, Kind};

fn is_blank(character: char) -> bool {
    character.is_whitespace() || is_invisible(character)
}

pub(super) fn trim_start(text: &str) -> &str {
    text.trim_start_matches(is_blank)
}

/// Normalizes the time fields and the user field.
pub(super) fn normalize_job(line: &str, kind: Kind, warnings: &mut Vec<String>) -> String {
    let time_field_count = if trim_start(line).trim_prefix('-').starts_with('@') { 1 } else { 5 };
    let after_fields = (0..time_field_count + usize::from(kind == Kind::System))
        .fold(line, |rest, _| trim_start(rest).trim_start_matches(|character: char| !character.is_whitespace()));
    // After an ASCII blank, cron starts the command at any other character, and the declaration key includes it.
    let separator = &after_fields[..after_fields.len() - trim_start(after_fields).len()];
    let command = after_fields[separator.find(BLANKS).unwrap_or(separator.len())..].trim_start_matches(BLANKS);
    let fields = &line[..line.len() - command.len()];
    warn_if_normalized(fields, "before the command", warnings);
    warn_if_kept(command, "the command", warnings);
    normalize_spaces(fields).trim_start().to_owned() + command
}

/// Normalizes the name and both ends of the value.
pub(super) fn normalize_assignment(line: &str, warnings: &mut Vec<String>) -> String {
    let Some((name, padded_value)) = line.split_once('=') else { return line.to_owned() };
    let value = padded_value.trim_matches(is_blank);
    warn_if_normalized(&format!("{name}{}", padded_value.replacen(value, "", 1)), "outside the value", warnings);
    warn_if_kept(value, "the value", warnings);
    format!("{}={value}", normalize_spaces(name).trim())
}

fn warn_if_normalized(text: &str, location: &str, warnings: &mut Vec<String>) {
    warnings.extend(describe_invisible(text).map(|characters| {
        format!("{characters} {location}: unlike cron, drover reads any space as ASCII and skips zero-width characters")
    }));
}

fn warn_if_kept(text: &str, subject: &str, warnings: &mut Vec<String>) {
    warnings.extend(describe_invisible(text).map(|characters| {
        format!(
            "{subject} contains {characters}, which is kept and is not a separator; retype it unless it is intended"
        )
    }));
}

/// Adds to `error` the possible cause that an editor does not show in `line`.
pub(super) fn annotate_error(error: String, line: &str) -> String {
    match describe_invisible(line) {
        Some(characters) => format!("{error}; the line contains {characters}"),
        None if line.contains(char::REPLACEMENT_CHARACTER) && !line.contains('\0') => {
            format!("{error}; the line is not UTF-8, so save the file as UTF-8")
        }
        None if line.contains('\x1b') => format!("{error}; the line contains terminal escape sequences (U+001B)"),
        None => error,
    }
}
