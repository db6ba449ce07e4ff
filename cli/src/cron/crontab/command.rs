//! The end of a job line: cron's own options, the command, and the input that follows `%`.

use super::{BLANKS, split_word};

/// The command and its standard input.
pub(super) fn read(text: &str, warnings: &mut Vec<String>) -> Result<(String, Option<String>), String> {
    let (command, input) = split_at_percent(skip_options(text)?);
    // Blanks at the end mean nothing to a shell, unless one is escaped.
    let command = Some(command.trim_end_matches(BLANKS)).filter(|rest| !rest.ends_with('\\')).unwrap_or(&command);
    if command.is_empty() {
        return Err("the job has no command".into());
    }
    // The classic slip is `date +%F`.
    if input.is_some() && (command.ends_with('+') || shlex::split(command).is_none()) {
        warnings.push(r"the command ends at its first %, as under cron; for a percent sign, write \%".into());
    }
    Ok((command.to_owned(), input.filter(|input| !input.is_empty()).map(input_lines)))
}

/// `-n` and `-q` silence mail and syslog, and `-s` forbids overlap, as drover does by default.
fn skip_options(mut text: &str) -> Result<&str, String> {
    while text.starts_with('-') {
        let (option, rest) = split_word(text);
        if option == "-" || !option[1..].chars().all(|letter| "nqs".contains(letter)) {
            return Err(format!("unknown option {option:?} before the command; cron has -n, -q and -s"));
        }
        text = rest;
    }
    Ok(text)
}

fn split_at_percent(text: &str) -> (String, Option<&str>) {
    let mut escaped = false;
    let end = text.find(|letter| {
        let ends = letter == '%' && !escaped;
        escaped = letter == '\\' && !escaped;
        ends
    });
    let (command, input) = end.map_or((text, None), |end| (&text[..end], Some(&text[end + 1..])));
    (command.replace(r"\%", "%"), input)
}

/// Here a backslash always protects the `%` after it, even when it follows another backslash.
fn input_lines(text: &str) -> String {
    let input = text.split(r"\%").map(|part| part.replace('%', "\n")).collect::<Vec<_>>().join("%");
    if input.ends_with('\n') { input } else { input + "\n" }
}
