//! Non-ASCII spaces and zero-width characters, which text copied from a web page often contains.

use std::collections::BTreeSet;

/// Terminals draw it as a hyphen and browsers hide it, so between two digits it is ambiguous.
const SOFT_HYPHEN: char = '\u{ad}';

pub fn is_invisible(character: char) -> bool {
    is_unicode_space(character) || is_zero_width(character) || character == SOFT_HYPHEN
}

fn is_unicode_space(character: char) -> bool {
    character.is_whitespace() && !character.is_ascii()
}

fn is_zero_width(character: char) -> bool {
    matches!(
        character,
        '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{2064}' | '\u{2066}'..='\u{2069}' | '\u{feff}'
    )
}

/// `text` as it is displayed: each non-ASCII space becomes U+0020, and zero-width characters are removed.
pub fn normalize_spaces(text: &str) -> String {
    text.replace(is_zero_width, "").replace(is_unicode_space, " ")
}

/// Lists the distinct invisible characters of `text`, such as "U+00A0 (no-break space)". None if it has none.
pub fn describe_invisible(text: &str) -> Option<String> {
    let characters: BTreeSet<_> = text.chars().filter(|character| is_invisible(*character)).collect();
    let describe = |character: char| format!("U+{:04X} ({})", u32::from(character), get_name(character));
    (!characters.is_empty()).then(|| characters.into_iter().map(describe).collect::<Vec<_>>().join(", "))
}

fn get_name(character: char) -> &'static str {
    match character {
        '\u{a0}' => "no-break space",
        SOFT_HYPHEN => "soft hyphen",
        '\u{200b}' => "zero-width space",
        '\u{200c}' => "zero-width non-joiner",
        '\u{200d}' => "zero-width joiner",
        '\u{202f}' => "narrow no-break space",
        '\u{2060}' => "word joiner",
        '\u{3000}' => "ideographic space",
        '\u{feff}' => "byte order mark",
        '\u{85}' | '\u{2028}' | '\u{2029}' => "Unicode line break",
        _ if character.is_whitespace() => "Unicode space",
        _ => "zero-width character",
    }
}
