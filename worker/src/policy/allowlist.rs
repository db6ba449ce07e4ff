//! The allowlist judges an argv. A shell line passes only if it is plain words, and then no shell runs it.

use crate::program;
use drover_bus::launch::{Command, Surroundings};
use drover_bus::{Error, OsText, Result};
use std::path::Path;

/// Each entry is a program and the arguments that a command must begin with.
pub struct Allowlist(Vec<(String, Vec<String>)>);

impl Allowlist {
    pub fn new(entries: &[String]) -> Result<Self> {
        let parse = |entry: &String| {
            let words = shlex::split(entry).unwrap_or_default();
            match words.split_first() {
                Some((program, arguments)) if program.starts_with('/') || !program.contains('/') => {
                    Ok((program.clone(), arguments.to_vec()))
                }
                _ => Err(Error::invalid(format!(
                    "[exec] allowlist: {entry:?} must start with a program's name or absolute path"
                ))),
            }
        };
        entries.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    /// Gives the argv to run, with its program found on the worker's own PATH.
    pub fn admit(&self, command: &Command, surroundings: &Surroundings) -> Result<Command, String> {
        if !surroundings.env.is_empty() {
            return Err("it sets variables, which can make any program run another".into());
        }
        let argv = match command {
            Command::Argv(argv) => argv.clone(),
            Command::Shell(line) => {
                let words = line.to_str().filter(|line| is_plain(line)).and_then(shlex::split);
                words.ok_or("it is a shell line with more than plain words")?.into_iter().map(OsText::from).collect()
            }
        };
        let (name, arguments) = argv.split_first().ok_or("it is empty")?;
        let search_path = std::env::var_os("PATH");
        let find = |name: &std::ffi::OsStr| program::find(name, search_path.as_deref(), Path::new("/")).ok();
        let is_relative = name.bytes().contains(&b'/') && !name.bytes().starts_with(b"/");
        let path = find(name).filter(|_| !is_relative);
        let covers = |(program, required): &(String, Vec<String>)| {
            let begins_so = required.len() <= arguments.len()
                && required.iter().zip(arguments).all(|(word, given)| **given == **word);
            begins_so && find(program.as_ref()) == path
        };
        match path.clone() {
            Some(path) if self.0.iter().any(covers) => {
                Ok(Command::Argv([path.into()].into_iter().chain(arguments.to_vec()).collect()))
            }
            _ => Err(format!("no entry covers {} with these arguments", name.display())),
        }
    }
}

/// Whether a shell would do nothing to the line but split it and remove its quotes.
fn is_plain(line: &str) -> bool {
    let mut quote = None;
    line.chars().all(|c| match (quote, c) {
        (None, '\'' | '"') => quote.replace(c).is_none(),
        (Some(open), _) if open == c => quote.take().is_some(),
        (Some('\''), _) => true,
        (Some(_), _) => !"$`\\".contains(c),
        (None, _) => !"$`\\;&|<>()*?[]{}~!#".contains(c) && (c == '\t' || !c.is_control()),
    })
}
