//! Shaping users' text for a record, a notice or a terminal.

/// At most `limit` characters, ending in an ellipsis if any were left out.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit.saturating_sub(1)) {
        Some((cut, last)) if cut + last.len_utf8() < text.len() => format!("{}…", &text[..cut]),
        _ => text.to_owned(),
    }
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn hex_digest(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The last `limit` characters.
pub fn last_chars(text: &str, limit: usize) -> &str {
    text.char_indices().rev().nth(limit).map_or(text, |(at, before)| &text[at + before.len_utf8()..])
}

/// Without colours and other control sequences. The library alone would take the tabs too.
pub fn without_escapes(text: &str) -> String {
    text.split('\t').map(strip_ansi_escapes::strip_str).collect::<Vec<_>>().join("\t")
}

/// One line, with runs of white space collapsed, and colours and other control sequences removed.
pub fn one_line(text: &str) -> String {
    let plain = strip_ansi_escapes::strip_str(text.replace(['\t', '\r'], " "));
    plain
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// `one_line`, shortened. Only the start of a long text is read.
pub fn short_line(text: &str, limit: usize) -> String {
    shorten(&one_line(&shorten(text, 8 * limit)), limit)
}

/// Text that a terminal shows and does not obey.
pub fn inert(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || reorders(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Hides the credentials of each URL, for an error that quotes what was typed.
pub fn without_credentials(text: &str) -> String {
    let hide =
        |word: &str| match word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
            Some((scheme, host)) => format!("{scheme}://…@{host}"),
            None => word.to_owned(),
        };
    text.split_inclusive(char::is_whitespace).map(hide).collect()
}

/// How much of `bytes` remains when a last, unfinished UTF-8 character is held back.
pub fn whole_chars(bytes: &[u8]) -> usize {
    let unfinished = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let may_go_on = std::str::from_utf8(unfinished).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if may_go_on { unfinished.len() } else { 0 }
}

/// A file's text without the byte order mark that some editors add.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!([shorten("سلام", 4), shorten("سلام", 3)], ["سلام", "سل…"]);
        assert_eq!([last_chars("سلام", 2), last_chars("سلام", 9)], ["ام", "سلام"]);
        assert_eq!(whole_chars(&"aس".as_bytes()[..2]), 1);
        assert_eq!(whole_chars(b"a\xff"), 2);
    }

    #[test]
    fn control_sequences_do_not_survive() {
        assert_eq!(one_line("\x1b[31mred\x1b[0m\r\n\tnext\x07"), "red next");
        assert_eq!(without_escapes("\x1b[31ma\tb\x1b[0m\n"), "a\tb\n");
        assert_eq!(inert("a\x1b[2Jb\n"), "a\\u{1b}[2Jb\\n");
    }
}
