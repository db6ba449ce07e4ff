//! The user who runs this command, and the host's other accounts.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub struct Account {
    pub uid: u32,
    pub name: String,
    pub home: PathBuf,
    /// `$XDG_CONFIG_HOME`, or its default.
    pub config: PathBuf,
}

impl Account {
    pub fn current() -> Result<Self> {
        let uid = rustix::process::getuid().as_raw();
        let home = env::home_dir().context("cannot find your home directory; set HOME")?;
        let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let local = local_accounts().into_iter().find_map(|(name, id)| (id == uid).then_some(name));
        // USER can be stale after `su`, but it is all there is for an account from a directory service.
        let name = local.or_else(|| env::var("USER").ok()).unwrap_or_else(|| uid.to_string());
        Ok(Self { uid, name, config: config.unwrap_or_else(|| home.join(".config")), home })
    }
}

/// The name and the uid of each account in `/etc/passwd`, if that can be read.
pub fn local_accounts() -> Vec<(String, u32)> {
    let account = |line: &str| {
        let mut fields = line.split(':');
        Some((fields.next()?.to_owned(), fields.nth(1)?.parse().ok()?))
    };
    std::fs::read_to_string("/etc/passwd").unwrap_or_default().lines().filter_map(account).collect()
}
