//! The state directory: where each part keeps its files.

mod endpoint;
mod lock;
mod variables;

pub use endpoint::Endpoint;
pub use lock::{Role, RoleLock};
pub use variables::*;

use crate::{Context, Error, Result, to_json};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const ID_FILE: &str = "id";

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn from_env() -> Result<Self> {
        let chosen = std::env::var_os(STATE_DIR_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = chosen.or_else(|| std::env::home_dir().map(|home| home.join(".drover")));
        let path =
            path.ok_or_else(|| Error::invalid(format!("there is no home directory; set {STATE_DIR_VARIABLE}")))?;
        std::path::absolute(&path).map(Self).doing(|| format!("find {}", path.display()))
    }

    /// `path` is absolute.
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn ledger(&self) -> PathBuf {
        self.0.join("tasks/runs.sqlite")
    }

    /// What a deployment that runs in the background has to say.
    pub fn log(&self) -> PathBuf {
        self.0.join("logs/drover.log")
    }

    /// Locks, sockets and other files of the running deployment.
    pub fn run(&self, name: &str) -> PathBuf {
        self.0.join("run").join(name)
    }

    /// Tokens, and the certificate that they pin.
    pub fn access(&self) -> PathBuf {
        self.0.join("access")
    }

    pub fn workers(&self) -> PathBuf {
        self.0.join("workers")
    }

    pub fn worker(&self, number: u32) -> PathBuf {
        self.workers().join(number.to_string())
    }

    pub fn socket(&self) -> Endpoint {
        Endpoint::Socket { path: self.gateway_socket() }
    }

    pub fn gateway_socket(&self) -> PathBuf {
        self.run("gateway.sock")
    }

    /// Holds the address that `drover up --listen` gave, for as long as the endpoint is published.
    pub fn listen_request(&self) -> PathBuf {
        self.run("listen")
    }

    /// Holds the namespace that the gateway started with, for as long as the endpoint is published.
    pub fn namespace_in_use(&self) -> PathBuf {
        self.run("namespace")
    }

    /// Everything private lives in subdirectories of mode 0700, whatever the mode of a directory that the user made.
    pub fn create(&self) -> Result<()> {
        for name in ["run", "tasks", "workers", "logs"] {
            private_directory(&self.0.join(name))?;
        }
        let path = self.0.join(ID_FILE);
        if !path.exists() {
            // Linking fails if another role got there first, and then its id stands.
            let draft = self.run(&crate::fresh_id());
            write_private(&draft, self.id().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()).as_bytes())?;
            let linked = fs::hard_link(&draft, &path).and_then(|()| File::open(&self.0)?.sync_all());
            let _ = fs::remove_file(draft);
            if !path.exists() {
                linked.doing(|| format!("link {}", path.display()))?;
            }
        }
        Ok(())
    }

    /// Shared by the callers and workers of this directory, once a role has run in it. Stored environments are bound
    /// to it, so it is not in `run/`, where a directory from before ledger format 2 has it.
    pub fn id(&self) -> Option<String> {
        fs::read_to_string(self.0.join(ID_FILE)).or_else(|_| fs::read_to_string(self.run("home-id"))).ok()
    }

    /// The bus that the local deployment last used.
    pub fn endpoint(&self) -> Option<Endpoint> {
        match serde_json::from_slice(&fs::read(self.run("bus.json")).ok()?).ok()? {
            // A copied or moved directory must not reach the original's socket.
            Endpoint::Socket { .. } => Some(self.socket()),
            Endpoint::Nats { url, supervised, settings, beside } => {
                Some(Endpoint::Nats { url, supervised, settings, beside: beside.map(|_| self.gateway_socket()) })
            }
        }
    }

    pub fn publish_endpoint(&self, endpoint: &Endpoint) -> Result<()> {
        if self.endpoint().as_ref() == Some(endpoint) {
            return Ok(());
        }
        let stored =
            if let Endpoint::Socket { .. } = endpoint { &Endpoint::Socket { path: PathBuf::new() } } else { endpoint };
        write_private(&self.run("bus.json"), to_json(stored).as_bytes())
    }

    pub fn withdraw_endpoint(&self) {
        let _ = fs::remove_file(self.run("bus.json"));
        let _ = fs::remove_file(self.listen_request());
        let _ = fs::remove_file(self.namespace_in_use());
    }

    pub fn lock(&self, role: Role) -> RoleLock {
        RoleLock(match role {
            Role::Starter => self.run("start.lock"),
            Role::TokenEditor => self.run("tokens.lock"),
            Role::Supervisor => self.run("supervisor.lock"),
            Role::Nats => self.run("nats.lock"),
            Role::Gateway => self.0.join("tasks/gateway.lock"),
            Role::Worker(number) => self.worker(number).join("lock"),
        })
    }
}

pub fn private_directory(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).doing(|| format!("create {}", path.display()))
}

/// Replaces a file in one step, durably, readable by its owner alone.
pub fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let draft = path.with_extension(format!("{}.new", std::process::id()));
    let write = || -> io::Result<()> {
        let mut file = OpenOptions::new().create(true).write(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).doing(|| format!("write {}", path.display()))
}
