//! Key names, as in tmux, and the bytes that an xterm sends for them.

use drover_bus::{Error, Result};

const ESC: u8 = 0x1b;

#[derive(Clone, Copy)]
enum Key {
    Plain(&'static str),
    /// `ESC [ letter`, or `ESC O letter` in application cursor mode.
    Arrow(char),
    /// `ESC [ number ~`, and for Home and End a letter in application cursor mode.
    Navigation(u8, Option<char>),
}

#[rustfmt::skip]
const KEYS: &[(&str, Key)] = {
    use Key::*;
    &[
        ("enter return", Plain("\r")), ("tab", Plain("\t")), ("escape esc", Plain("\x1b")), ("space", Plain(" ")),
        ("bspace backspace", Plain("\x7f")), ("btab", Plain("\x1b[Z")),
        ("up", Arrow('A')), ("down", Arrow('B')), ("right", Arrow('C')), ("left", Arrow('D')),
        ("home", Navigation(1, Some('H'))), ("end", Navigation(4, Some('F'))),
        ("insert ic", Navigation(2, None)), ("delete del dc", Navigation(3, None)),
        ("pageup pgup ppage", Navigation(5, None)), ("pagedown pgdn npage", Navigation(6, None)),
        ("f1", Plain("\x1bOP")), ("f2", Plain("\x1bOQ")), ("f3", Plain("\x1bOR")), ("f4", Plain("\x1bOS")),
        ("f5", Plain("\x1b[15~")), ("f6", Plain("\x1b[17~")), ("f7", Plain("\x1b[18~")), ("f8", Plain("\x1b[19~")),
        ("f9", Plain("\x1b[20~")), ("f10", Plain("\x1b[21~")), ("f11", Plain("\x1b[23~")), ("f12", Plain("\x1b[24~")),
        ("kp0", Plain("\x1bOp")), ("kp1", Plain("\x1bOq")), ("kp2", Plain("\x1bOr")), ("kp3", Plain("\x1bOs")),
        ("kp4", Plain("\x1bOt")), ("kp5", Plain("\x1bOu")), ("kp6", Plain("\x1bOv")), ("kp7", Plain("\x1bOw")),
        ("kp8", Plain("\x1bOx")), ("kp9", Plain("\x1bOy")), ("kp/", Plain("\x1bOo")), ("kp*", Plain("\x1bOj")),
        ("kp-", Plain("\x1bOm")), ("kp+", Plain("\x1bOk")), ("kp.", Plain("\x1bOn")), ("kpenter", Plain("\x1bOM")),
    ]
};

#[derive(Clone, Copy, Default, PartialEq)]
struct Modifiers {
    shift: bool,
    alt: bool,
    ctrl: bool,
}

/// The literal text, then the hex bytes, then the keys.
pub fn encode(literal: &str, hex: &[String], keys: &[String], application_cursor: bool) -> Result<Vec<u8>> {
    let mut bytes = literal.as_bytes().to_vec();
    for item in hex {
        let digits = item.trim().to_ascii_lowercase();
        let digits = digits.trim_start_matches("0x");
        let byte = u8::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 2 && !digits.starts_with('+'));
        bytes.push(byte.ok_or_else(|| Error::invalid(format!("{item:?} is not a byte in hex, such as 1b")))?);
    }
    for token in keys {
        bytes.extend(encode_key(token, application_cursor)?);
    }
    if bytes.is_empty() {
        return Err(Error::invalid("there is nothing to send; give keys, hex or literal"));
    }
    Ok(bytes)
}

fn split_modifiers(token: &str) -> (Modifiers, &str) {
    let (mut modifiers, mut base) = (Modifiers::default(), token);
    if let Some(rest) = token.strip_prefix('^').filter(|rest| rest.chars().count() == 1) {
        return (Modifiers { ctrl: true, ..modifiers }, rest);
    }
    while let Some((prefix, rest)) = base.split_once('-').filter(|(_, rest)| !rest.is_empty()) {
        match prefix.to_ascii_lowercase().as_str() {
            "c" | "ctrl" => modifiers.ctrl = true,
            "m" | "alt" => modifiers.alt = true,
            "s" | "shift" => modifiers.shift = true,
            _ => break,
        }
        base = rest;
    }
    (modifiers, base)
}

fn named(base: &str) -> Option<Key> {
    KEYS.iter().find(|(names, _)| names.split(' ').any(|name| name.eq_ignore_ascii_case(base))).map(|(_, key)| *key)
}

/// Whether the token is typed letter by letter, which a misspelt key name also is.
pub fn is_plain_word(token: &str) -> bool {
    token.chars().count() > 1 && split_modifiers(token).0 == Modifiers::default() && named(token).is_none()
}

fn encode_key(token: &str, application_cursor: bool) -> Result<Vec<u8>> {
    let (modifiers, base) = split_modifiers(token);
    let Modifiers { shift, alt, ctrl } = modifiers;
    let code = 1 + u8::from(shift) + 2 * u8::from(alt) + 4 * u8::from(ctrl);
    let plain = match named(base) {
        Some(Key::Arrow(letter) | Key::Navigation(_, Some(letter))) if code == 1 && application_cursor => {
            format!("\x1bO{letter}")
        }
        Some(Key::Arrow(letter)) if code == 1 => format!("\x1b[{letter}"),
        Some(Key::Navigation(number, _)) if code == 1 => format!("\x1b[{number}~"),
        Some(Key::Arrow(letter)) => return Ok(format!("\x1b[1;{code}{letter}").into()),
        Some(Key::Navigation(number, _)) => return Ok(format!("\x1b[{number};{code}~").into()),
        Some(Key::Plain("\t")) if shift => "\x1b[Z".into(),
        Some(Key::Plain(" ")) if ctrl => "\0".into(),
        Some(Key::Plain(bytes)) => bytes.into(),
        // As in tmux, a word that names no key is typed.
        None if code == 1 => base.into(),
        None => modified_character(base, modifiers).ok_or_else(|| unknown_key(token, base))?,
    };
    Ok(alt.then_some(ESC).into_iter().chain(plain.bytes()).collect())
}

fn modified_character(base: &str, modifiers: Modifiers) -> Option<String> {
    let character: char = base.parse().ok()?;
    match character.to_ascii_uppercase() {
        '?' if modifiers.ctrl => Some("\x7f".into()),
        upper @ '@'..='_' if modifiers.ctrl => Some(char::from(upper as u8 - b'@').into()),
        _ if modifiers.ctrl => None,
        _ if modifiers.shift => Some(character.to_uppercase().collect()),
        _ => Some(character.into()),
    }
}

fn unknown_key(token: &str, base: &str) -> Error {
    let names = KEYS.iter().flat_map(|(names, _)| names.split(' '));
    let nearest = drover_bus::nearest(base, names).unwrap_or_default();
    Error::invalid(format!("unknown key {token:?} (the nearest name is {nearest}); send text as literal"))
}

/// The closing bracket is removed from the text, so that pasted text cannot end the paste and be taken as typed.
pub fn paste(text: &str, bracketed: bool) -> Vec<u8> {
    const CLOSE: &[u8] = b"\x1b[201~";
    if !bracketed {
        return text.into();
    }
    let mut bytes = b"\x1b[200~".to_vec();
    for byte in text.bytes() {
        bytes.push(byte);
        if bytes.ends_with(CLOSE) {
            bytes.truncate(bytes.len() - CLOSE.len());
        }
    }
    [&bytes, CLOSE].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_send_what_an_xterm_sends() {
        #[rustfmt::skip]
        let cases = [
            ("C-c", "\x03"), ("^d", "\x04"), ("ctrl-C", "\x03"), ("C-?", "\x7f"), ("M-x", "\x1bx"), ("S-a", "A"),
            ("C-M-a", "\x1b\x01"), ("Enter", "\r"), ("M-Enter", "\x1b\r"), ("S-Tab", "\x1b[Z"), ("Up", "\x1b[A"),
            ("C-Up", "\x1b[1;5A"), ("S-M-Del", "\x1b[3;4~"), ("Home", "\x1b[1~"), ("F5", "\x1b[15~"), ("KP-", "\x1bOm"),
            ("M--", "\x1b-"), ("hello", "hello"), ("a-b", "a-b"),
        ];
        for (token, bytes) in cases {
            assert_eq!(encode_key(token, false).unwrap(), bytes.as_bytes(), "{token}");
        }
        let in_application_mode = ["up", "end", "pgup", "C-up"].map(|key| encode_key(key, true).unwrap());
        assert_eq!(in_application_mode.concat(), b"\x1bOA\x1bOF\x1b[5~\x1b[1;5A");
        assert!(encode_key("C-Entr", false).unwrap_err().message.contains("enter"));
    }

    #[test]
    fn pasted_text_cannot_close_its_own_paste() {
        assert_eq!(paste("a\x1b[20\x1b[201~1~b", true), b"\x1b[200~ab\x1b[201~");
    }
}
