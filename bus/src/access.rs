//! Who may use a deployment from outside its state directory: named tokens, each with one role.

use crate::home::{Home, Role, private_directory, write_private};
use crate::{Context, Error, Result, Timestamp, to_json};
use ring::hmac;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The name under which the deployment's own parts use its NATS server.
pub const OWNER: &str = "drover";
/// Leaves room in a worker's id for its host's name.
const LONGEST_NAME: usize = 24;

words! {
    AccessRole as "role" {
        /// Runs what it is assigned, and speaks only for itself.
        Worker = "worker",
        /// May ask for every operation.
        Operator = "operator",
        /// Reads and watches.
        Viewer = "viewer",
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub name: String,
    pub role: AccessRole,
    pub created_at: Timestamp,
    /// Kept as it is, since it is also a password in the NATS server's configuration.
    pub secret: String,
}

/// The tokens of one state directory, as they were when loaded.
#[derive(Default, Serialize, Deserialize)]
pub struct Tokens {
    tokens: Vec<Token>,
}

impl Tokens {
    pub fn load(home: &Home) -> Result<Self> {
        let path = Self::path(home);
        match std::fs::read(&path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            // The parser's own message could quote a secret.
            stored => serde_json::from_slice(&stored.doing(|| format!("read {}", path.display()))?).map_err(|_| {
                Error::storage(format!("{} is damaged; remove it, and create the tokens again", path.display()))
            }),
        }
    }

    pub fn all(&self) -> &[Token] {
        &self.tokens
    }

    pub fn named(&self, name: &str) -> Result<&Token> {
        self.tokens.iter().find(|token| token.name == name).ok_or_else(|| unknown(name))
    }

    /// The time that this takes tells nothing of any secret.
    pub fn role_of(&self, secret: &str) -> Option<AccessRole> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &[]);
        let given = hmac::sign(&key, secret.as_bytes());
        let matches = |token: &&Token| hmac::verify(&key, token.secret.as_bytes(), given.as_ref()).is_ok();
        self.tokens.iter().filter(matches).fold(None, |_, token| Some(token.role))
    }

    pub fn create(home: &Home, name: &str, role: AccessRole) -> Result<Token> {
        check_name(name)?;
        Self::change(home, |tokens| {
            if tokens.iter().any(|token| token.name == name) {
                return Err(Error::conflict(format!("there is a token {name:?}; revoke it, or choose another name")));
            }
            let token = Token { name: name.into(), role, created_at: Timestamp::now(), secret: fresh_secret() };
            tokens.push(token.clone());
            Ok(token)
        })
    }

    pub fn revoke(home: &Home, name: &str) -> Result<Token> {
        Self::change(home, |tokens| {
            Ok(tokens.remove(tokens.iter().position(|token| token.name == name).ok_or_else(|| unknown(name))?))
        })
    }

    fn change<T>(home: &Home, change: impl FnOnce(&mut Vec<Token>) -> Result<T>) -> Result<T> {
        home.create()?;
        private_directory(&home.access())?;
        let _turn = home.lock(Role::TokenEditor).wait_and_take()?;
        let mut stored = Self::load(home)?;
        let outcome = change(&mut stored.tokens)?;
        write_private(&Self::path(home), to_json(&stored).as_bytes()).map(|()| outcome)
    }

    fn path(home: &Home) -> PathBuf {
        home.access().join("tokens.json")
    }
}

fn unknown(name: &str) -> Error {
    Error::not_found(format!("there is no token {name:?}; see `drover token list`"))
}

/// A name is one token of a subject, and the start of its workers' ids.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if !is_plain || name.starts_with('-') || !(1..=LONGEST_NAME).contains(&name.len()) {
        return Err(Error::invalid(format!(
            "{name:?} is not a token name: use 1 to {LONGEST_NAME} letters, digits or '-', and no '-' at the start"
        )));
    }
    if name == OWNER {
        return Err(Error::invalid(format!("the name {OWNER:?} is the deployment's own; choose another")));
    }
    Ok(())
}

/// 244 random bits, in a form that is safe in a URL, a header and a shell.
fn fresh_secret() -> String {
    format!("drv{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_has_its_role_until_it_is_revoked() {
        let directory = tempfile::tempdir().unwrap();
        let home = Home::at(directory.path());
        let role_of = |secret: &str| Tokens::load(&home).unwrap().role_of(secret);
        assert_eq!(role_of(""), None);
        let viewer = Tokens::create(&home, "wall", AccessRole::Viewer).unwrap();
        let operator = Tokens::create(&home, "ci", AccessRole::Operator).unwrap();
        assert_eq!(role_of(&viewer.secret), Some(AccessRole::Viewer));
        assert_eq!(role_of(&viewer.secret[..20]), None);
        Tokens::revoke(&home, "wall").unwrap();
        assert_eq!((role_of(&viewer.secret), role_of(&operator.secret)), (None, Some(AccessRole::Operator)));
        for name in ["ci", OWNER, "", "a.b", "a_b", ">", "-a", &"x".repeat(25)] {
            assert!(Tokens::create(&home, name, AccessRole::Worker).is_err(), "{name}");
        }
    }
}
