//! Fits a notice's text into one message: escaped, cut with a mark, and followed by the files that were left out.

use super::files::LeftOut;

const CUT_MARK: &str = "… (truncated)";

pub struct Format {
    /// In UTF-16 units, after escaping. The services say only "characters", and this count is never the smaller.
    pub limit: usize,
    /// Appends one character to the text so far, in a form that shows as itself.
    pub escape: fn(&mut String, char),
}

impl Format {
    pub fn render(&self, text: &str, left_out: &[LeftOut]) -> String {
        // The note is fitted first, so that a long text cannot push it out.
        let note = self.fit(&note(left_out), self.limit / 2);
        match (text.trim().is_empty(), note.is_empty()) {
            (true, true) => "(no text)".to_owned(),
            (true, false) => note,
            (false, true) => self.fit(text, self.limit),
            (false, false) => format!("{}\n{note}", self.fit(text, self.limit - units(&note) - 1)),
        }
    }

    /// Cuts only between escaped characters, never inside one.
    fn fit(&self, text: &str, limit: usize) -> String {
        let mut out = String::new();
        let (mut used, mut cut_at) = (0, 0);
        for c in text.chars() {
            let start = out.len();
            (self.escape)(&mut out, c);
            used += units(&out[start..]);
            if used > limit {
                out.truncate(cut_at);
                return out + CUT_MARK;
            }
            if used + units(CUT_MARK) <= limit {
                cut_at = out.len();
            }
        }
        out
    }
}

/// The text in full, for a channel that has no limit and no markup.
pub fn whole(text: &str, left_out: &[LeftOut]) -> String {
    if left_out.is_empty() { text.to_owned() } else { format!("{text}\n{}", note(left_out)) }
}

pub fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn note(left_out: &[LeftOut]) -> String {
    let lines: Vec<_> = left_out.iter().map(|file| format!("Not attached: {} ({})", file.path, file.reason)).collect();
    lines.join("\n")
}
