//! Tells a user name from a command, to notice a crontab that is read as the wrong kind. The two kinds differ only by
//! that one word, and a mistake would run a name as a command, or drop every job as someone else's.

use std::collections::BTreeSet;
use std::path::Path;

use super::split_word;
use crate::account::local_accounts;

/// Known even when the crontab comes from another host.
const USUAL_ACCOUNTS: [&str; 5] = ["root", "nobody", "daemon", "operator", "www-data"];
/// Words that start a command without being a program.
const SHELL_WORDS: [&str; 18] = [
    ".", "case", "cd", "command", "echo", "eval", "exec", "export", "for", "if", "set", "source", "test", "time",
    "ulimit", "umask", "until", "while",
];

pub(super) struct Host {
    pub user: String,
    pub accounts: BTreeSet<String>,
    /// Whether a program of this name is on this PATH.
    pub has_program: fn(name: &str, path: &str) -> bool,
}

impl Host {
    pub fn local(user: &str) -> Self {
        Self {
            user: user.to_owned(),
            accounts: local_accounts().into_iter().map(|(name, _)| name).collect(),
            has_program: |name, path| path.split(':').any(|folder| Path::new(folder).join(name).is_file()),
        }
    }

    /// Checks that the command of a user crontab does not start with a user name.
    pub fn check_command(&self, command: &str, path: &str, warnings: &mut Vec<String>) -> Result<(), String> {
        let (word, rest) = split_word(command);
        if rest.is_empty() || !is_name(word) {
            return Ok(());
        }
        let (account, runnable) = (self.is_account(word), self.is_command(word, path));
        if word == self.user || word == "root" || (account && !runnable) {
            return Err(format!(
                "{word:?} is a user name, so this looks like a system crontab: import it with --system \
                 (if it is a program, give its full path)"
            ));
        }
        if !runnable {
            warnings.push(format!("{word:?} is not on the job's PATH ({path}); if it is a user name, use --system"));
        } else if account && rest.starts_with('/') {
            warnings.push(format!("{word:?} is read as a program; if it is the user of that name, use --system"));
        }
        Ok(())
    }

    /// Checks that the user field of a system crontab is not the start of a command.
    pub fn check_user(&self, field: &str, command: &str, path: &str) -> Result<(), String> {
        // FreeBSD writes user:group/class.
        let name = field.split([':', '/']).next().unwrap_or(field);
        let is_user = self.is_account(name) || (is_name(name) && !self.is_command(name, path));
        if is_user && !command.is_empty() {
            return Ok(());
        }
        Err(format!(
            "expected a user name and then a command, but found {field:?}; if this is a user's crontab, import it \
             without --system"
        ))
    }

    fn is_account(&self, word: &str) -> bool {
        word == self.user || USUAL_ACCOUNTS.contains(&word) || self.accounts.contains(word)
    }

    fn is_command(&self, word: &str, path: &str) -> bool {
        SHELL_WORDS.contains(&word) || (self.has_program)(word, path)
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && word.chars().all(|letter| letter.is_alphanumeric() || "._-@".contains(letter))
}
