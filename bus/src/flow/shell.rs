//! Giving values to a shell command as data. No value ever enters the command's text: each reference
//! becomes a variable, quoted to suit where it stands. Misjudging a place can thus only misquote a value.

use super::Reference;
use crate::{Error, Result};

const DEEPEST: usize = 100;
/// The most that Linux passes in one variable, less room for its name.
const LARGEST_VARIABLE: usize = 127 << 10;

#[derive(Debug, Default)]
pub struct Bound {
    pub script: String,
    pub variables: Vec<(String, Vec<u8>)>,
}

/// A reference that `value_of` does not know is left for the shell. It may shorten one, as in `fill`.
pub fn bind<'a>(
    command: &'a str,
    mut value_of: impl FnMut(&mut Reference<'a>) -> Result<Option<Vec<u8>>>,
) -> Result<Bound> {
    let mut scanner = Scanner {
        rest: command,
        bound: Bound::default(),
        value_of: &mut value_of,
        documents: Vec::new(),
        texts: Vec::new(),
        depth: 0,
        context: Context::default(),
    };
    scanner.commands(None)?;
    if scanner.bound.script.len() > LARGEST_VARIABLE {
        return Err(Error::too_large("the command is longer than 127 KiB; put it in a script"));
    }
    Ok(scanner.bound)
}

pub fn check_variable(what: &str, value: &[u8]) -> Result<()> {
    if value.len() > LARGEST_VARIABLE || value.contains(&0) {
        let why = "is over 127 KiB or holds a NUL byte, so no command can be given it; pass it as `stdin`";
        return Err(Error::too_large(format!("{what} {why}")));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Bare,
    /// In double quotes or a here-document.
    Expanded,
    SingleQuotes,
    Arithmetic,
}

/// What holds until the end of the form that is being scanned.
#[derive(Clone, Copy, Default)]
struct Context {
    in_document: bool,
    in_backquotes: bool,
    /// Set where shells disagree about quotes, so that none keeps a value whole. It says where, and what to do.
    hazard: Option<&'static str>,
}

const IN_BACKQUOTES: &str = "in backquotes with escapes, where it could be split; write $(...) instead";
const IN_PATTERN: &str = "in a pattern in a here-document, where it could match other text; set a variable before that";

/// A here-document whose text begins after the current line.
struct Document {
    delimiter: String,
    strips_tabs: bool,
    /// Where its delimiter stands in the script, if that is quoted.
    quoted_at: Option<std::ops::Range<usize>>,
}

struct Scanner<'a, 'f> {
    rest: &'a str,
    bound: Bound,
    value_of: &'f mut dyn FnMut(&mut Reference<'a>) -> Result<Option<Vec<u8>>>,
    documents: Vec<Document>,
    /// The values that were taken as text, though what follows them may show that they stand in arithmetic.
    /// Each has its index among the variables.
    texts: Vec<(usize, Reference<'a>)>,
    depth: usize,
    context: Context,
}

fn ends_word(c: char) -> bool {
    " \t\n;&|()<>".contains(c)
}

/// Some shells run the commands that they find in an arithmetic variable.
fn whole_number(reference: Reference, value: &[u8]) -> Result<Vec<u8>> {
    let number = str::from_utf8(value.trim_ascii()).ok().and_then(|text| text.parse::<i64>().ok());
    let refusal = || Error::invalid(format!("`{reference}` stands in arithmetic, and is not a whole number"));
    Ok(number.ok_or_else(refusal)?.to_string().into())
}

/// Follows the words of a list of commands, to find the operands that `[[ ]]` takes as arithmetic.
#[derive(Default)]
struct Comparisons<'a> {
    in_test: bool,
    last_words: [&'a str; 2],
    /// How many variables there were before the last word.
    variables: usize,
}

impl<'a> Comparisons<'a> {
    /// If the word before this one was such an operand, gives the first variable that it can hold.
    fn next_word(&mut self, word: &'a str, variables: usize) -> Option<usize> {
        let compares = |word| matches!(word, "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge");
        let operand = (self.in_test && (compares(word) || compares(self.last_words[0]))).then_some(self.variables);
        let in_test = word == "[[" || (self.in_test && word != "]]");
        *self = Self { in_test, last_words: [self.last_words[1], word], variables };
        operand
    }
}

impl<'a> Scanner<'a, '_> {
    fn copy(&mut self, length: usize) {
        let (copied, rest) = self.rest.split_at(length);
        self.bound.script.push_str(copied);
        self.rest = rest;
    }

    fn copy_char(&mut self) {
        self.copy(self.rest.chars().next().map_or(0, char::len_utf8));
    }

    fn copies(&mut self, token: &str) -> bool {
        self.rest.starts_with(token).then(|| self.copy(token.len())).is_some()
    }

    /// Returns whether a reference was next, and has been replaced.
    fn substitutes(&mut self, place: Place) -> Result<bool> {
        let Some((mut reference, _)) = Reference::at_start(self.rest) else { return Ok(false) };
        let Some(mut value) = (self.value_of)(&mut reference)? else { return Ok(false) };
        if let Some(hazard) = self.context.hazard {
            return Err(Error::invalid(format!("`{reference}` stands {hazard}")));
        }
        if place == Place::Arithmetic {
            value = whole_number(reference, &value)?;
        } else {
            self.texts.push((self.bound.variables.len(), reference));
        }
        check_variable(&format!("`{reference}`"), &value)?;
        let name = format!("DROVER_VALUE_{}", self.bound.variables.len() + 1);
        self.bound.script += &match place {
            Place::Bare => format!("\"${{{name}}}\""),
            Place::Expanded | Place::Arithmetic => format!("${{{name}}}"),
            Place::SingleQuotes => format!("'\"${{{name}}}\"'"),
        };
        self.bound.variables.push((name, value));
        if self.bound.variables.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > 1 << 20 {
            return Err(Error::too_large("the command's values are over 1 MiB together; pass them as `stdin`"));
        }
        self.rest = &self.rest[reference.length()..];
        Ok(true)
    }

    /// For the values from the variable `first` on, which have turned out to stand in arithmetic.
    fn require_numbers(&mut self, first: usize) -> Result<()> {
        for (index, reference) in self.texts.split_off(self.texts.partition_point(|(index, _)| *index < first)) {
            let value = &mut self.bound.variables[index].1;
            *value = whole_number(reference, value)?;
        }
        Ok(())
    }

    fn nested(&mut self, scan: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(Error::too_large(format!("the command nests more than {DEEPEST} deep")));
        }
        let outer = self.context;
        scan(self).inspect(|()| (self.depth, self.context) = (self.depth - 1, outer))
    }

    /// Goes through one character, or one of the forms that mean the same in and out of double quotes.
    fn piece(&mut self, place: Place) -> Result<()> {
        if self.substitutes(place)? || self.copies("$$") {
        } else if self.copies("$((") {
            self.nested(|scanner| scanner.arithmetic(['(', ')'], 2))?;
        } else if self.copies("$[") {
            self.nested(|scanner| scanner.arithmetic(['[', ']'], 1))?;
        } else if self.copies("$(") {
            self.nested(|scanner| scanner.commands(Some(")")))?;
        } else if self.copies("`") {
            self.nested(Self::backquotes)?;
        } else if self.copies("${") {
            self.nested(|scanner| scanner.parameter(place))?;
        } else {
            self.copies("\\");
            self.copy_char();
        }
        Ok(())
    }

    /// Like `piece`, where quotes also count.
    fn quoted_piece(&mut self, place: Place) -> Result<()> {
        if self.copies("\"") {
            while !self.rest.is_empty() && !self.copies("\"") {
                self.piece(Place::Expanded)?;
            }
        } else if self.copies("'") {
            while !self.rest.is_empty() && !self.copies("'") {
                if !self.substitutes(Place::SingleQuotes)? {
                    self.copy_char();
                }
            }
        } else {
            self.piece(place)?;
        }
        Ok(())
    }

    /// The shell takes one layer of escapes off this text before it reads the quotes in it.
    fn backquotes(&mut self) -> Result<()> {
        let text = self.rest.split_inclusive('`').next().unwrap_or_default();
        if ["\\\"", "\\\\", "\\$", "\\`"].iter().any(|escape| text.contains(escape)) {
            self.context.hazard = Some(IN_BACKQUOTES);
        }
        self.context.in_backquotes = true;
        self.commands(Some("`"))
    }

    fn commands(&mut self, closer: Option<&str>) -> Result<()> {
        self.context.in_document = false;
        let (mut parentheses, mut cases, mut starts_word) = (0_usize, 0_usize, true);
        // The first word of a command may be a keyword.
        let mut starts_command = true;
        let (mut comparisons, mut brackets, outer_texts) = (Comparisons::default(), Vec::new(), self.texts.len());
        // A newline in here does not end the line that announced these.
        let outer_documents = std::mem::take(&mut self.documents);
        while let Some(next) = self.rest.chars().next() {
            if self.copies("\\\n") {
                continue;
            }
            // In a `case`, a lone parenthesis ends a pattern.
            if closer.is_some_and(|closer| (closer == "`" || parentheses + cases == 0) && self.copies(closer)) {
                break;
            }
            if starts_word && !ends_word(next) && next != '#' {
                let word = self.rest.split(ends_word).next();
                if let Some(first) = comparisons.next_word(word.unwrap_or_default(), self.bound.variables.len()) {
                    self.require_numbers(first)?;
                }
                let word = word.filter(|_| starts_command);
                cases =
                    cases.saturating_add_signed(isize::from(word == Some("case")) - isize::from(word == Some("esac")));
                starts_command =
                    matches!(word, Some("if" | "then" | "else" | "elif" | "while" | "until" | "do" | "{" | "!"));
            }
            match next {
                '#' if starts_word => self.comment(),
                '(' if self.copies("((") => self.nested(|scanner| scanner.arithmetic(['(', ')'], 2))?,
                '[' if self.copies("[") => brackets.push(self.bound.variables.len()),
                ']' if self.copies("]") => {
                    let is_subscript = self.rest.starts_with('=') || self.rest.starts_with("+=");
                    if let Some(first) = brackets.pop().filter(|_| is_subscript) {
                        self.require_numbers(first)?;
                    }
                }
                '<' if self.copies("<<<") => {}
                '<' if self.copies("<<") => self.announce_document(),
                '\n' => {
                    self.copy(1);
                    self.nested(Self::documents)?;
                }
                _ => {
                    parentheses =
                        parentheses.saturating_add_signed(isize::from(next == '(') - isize::from(next == ')'));
                    self.quoted_piece(Place::Bare)?;
                }
            }
            starts_word = ends_word(next);
            starts_command |= "\n;&|()".contains(next);
        }
        // What these commands print is their own, wherever it goes.
        self.texts.truncate(outer_texts);
        let unread = std::mem::replace(&mut self.documents, outer_documents);
        self.documents.extend(unread);
        Ok(())
    }

    /// The shell finds the end of backquotes before it looks for comments in them.
    fn comment(&mut self) {
        let in_backquotes = self.context.in_backquotes;
        while self.rest.starts_with(|c| c != '\n' && !(in_backquotes && c == '`')) {
            if in_backquotes {
                self.copies("\\");
            }
            self.copy_char();
        }
    }

    fn arithmetic(&mut self, [opener, closer]: [char; 2], mut open: i32) -> Result<()> {
        while open > 0 && !self.rest.is_empty() {
            open += i32::from(self.rest.starts_with(opener)) - i32::from(self.rest.starts_with(closer));
            self.piece(Place::Arithmetic)?;
        }
        Ok(())
    }

    /// The inside of `${...}`. A value there has quotes of its own, or it would be a pattern in `${x%...}`.
    fn parameter(&mut self, outer: Place) -> Result<()> {
        // The first character is a sign, as in `${#list[1]}`, or begins the name, or is all of it, as in `${?}`.
        let name = self.rest.trim_prefix(['#', '!', '?', '$', '-']);
        let after_name = &name[super::reference::word(name, "_@*").len()..];
        let is_slice = after_name.strip_prefix(':').is_some_and(|rest| !rest.starts_with(['-', '=', '?', '+']));
        let place = if is_slice || after_name.starts_with('[') || outer == Place::Arithmetic {
            Place::Arithmetic
        } else {
            Place::Bare
        };
        if self.context.in_document && after_name.starts_with(['#', '%']) {
            self.context.hazard = Some(IN_PATTERN);
        }
        let has_plain_apostrophes = outer == Place::Expanded && !after_name.starts_with(['#', '%']);
        while !self.rest.is_empty() && !self.copies("}") {
            if !(has_plain_apostrophes && self.copies("'")) {
                self.quoted_piece(place)?;
            }
        }
        Ok(())
    }

    fn announce_document(&mut self) {
        let strips_tabs = self.copies("-");
        self.copy(self.rest.len() - self.rest.trim_start_matches([' ', '\t']).len());
        let (mut chars, mut delimiter, mut quote, mut length) = (self.rest.chars(), String::new(), None, 0);
        while let Some(c) = chars.next().filter(|c| quote.is_some() || !ends_word(*c)) {
            match (c, quote) {
                ('\'' | '"', None) => quote = Some(c),
                _ if Some(c) == quote => quote = None,
                ('\\', None) => delimiter.extend(chars.next()),
                _ => delimiter.push(c),
            }
            length = self.rest.len() - chars.as_str().len();
        }
        let start = self.bound.script.len();
        let quoted_at = (delimiter.len() != length).then_some(start..start + length);
        self.copy(length);
        self.documents.push(Document { delimiter, strips_tabs, quoted_at });
    }

    fn documents(&mut self) -> Result<()> {
        let mut renamed = Vec::new();
        for Document { delimiter, strips_tabs, quoted_at } in std::mem::take(&mut self.documents) {
            let is_text = |line: &&str| {
                let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
                line.trim_end_matches('\n') != delimiter
            };
            let (text, rest) =
                self.rest.split_at(self.rest.split_inclusive('\n').take_while(is_text).map(str::len).sum());
            let (last_line, rest) = rest.split_at(rest.find('\n').map_or(rest.len(), |end| end + 1));
            (self.rest, self.context.in_document) = (text, true);
            let mut unquoted = None;
            if let Some(range) = quoted_at {
                unquoted = self.quoted_document()?.map(|name| (range, name));
            }
            while !self.rest.is_empty() {
                self.piece(Place::Expanded)?;
            }
            self.bound.script += &unquoted.as_ref().map_or(last_line.to_owned(), |(_, name)| format!("{name}\n"));
            renamed.extend(unquoted);
            self.rest = rest;
        }
        renamed.into_iter().rev().for_each(|(range, name)| self.bound.script.replace_range(range, &name));
        Ok(())
    }

    /// Nothing expands under a quoted delimiter. So a text that takes a value is escaped, and gets the plain
    /// delimiter that is returned.
    fn quoted_document(&mut self) -> Result<Option<String>> {
        let (text, start, values) = (self.rest, self.bound.script.len(), self.bound.variables.len());
        if self.context.in_backquotes {
            self.context.hazard = Some("in a quoted here-document in backquotes; write $(...) instead");
        }
        while !self.rest.is_empty() {
            if !self.substitutes(Place::Expanded)? {
                self.bound.script.extend(self.rest.starts_with(['\\', '$', '`']).then_some('\\'));
                self.copy_char();
            }
        }
        if self.bound.variables.len() == values {
            self.bound.script.replace_range(start.., text);
            return Ok(None);
        }
        let taken: std::collections::HashSet<_> = text.lines().map(str::trim).collect();
        Ok((0..).map(|number| format!("DROVER_END_{number}")).find(|name| !taken.contains(name.as_str())))
    }
}
