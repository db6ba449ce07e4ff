//! A worker's directory, which holds its identity, its keepers' journals and its logs.

use drover_bus::access::OWNER;
use drover_bus::home::{Home, Role, private_directory, write_private};
use drover_bus::{Context, Epoch, Error, Result, TaskId, WorkerId, to_json};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const IDENTITY: &str = "identity.json";

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub id: WorkerId,
    pub generation: i64,
    /// Of the directory. A copy has another, and so cannot pass for the original. The gateway
    /// tells apart what has the same, as the copy in a disk's image does.
    inode: u64,
    /// What the worker named at its last start. The gateway keeps these reserved for `id`.
    #[serde(default)]
    queues: Vec<String>,
}

pub struct Directory {
    pub number: u32,
    path: PathBuf,
    /// The name of the token that its worker joins with.
    holder: String,
    queues: Vec<String>,
    pub lock: File,
}

impl Directory {
    /// Takes directory `number`, or else the first that no worker holds, so that a restarted worker finds its own.
    /// It skips those of other tokens, and those that reserve only other queues, whose reservation it would end.
    pub fn claim(home: &Home, number: Option<u32>, holder: &str, queues: &[String]) -> Result<Self> {
        let load_identity = |number: &u32| stored_identity(&home.worker(*number));
        let shares_queue = |stored: &Identity| stored.queues.iter().any(|queue| queues.contains(queue));
        let is_usable = |number: &u32| {
            load_identity(number).is_none_or(|stored| {
                stored.id.holder() == holder && (stored.queues.is_empty() || shares_queue(&stored))
            })
        };
        // Directory 0 is for `drover up`, which takes it whatever it reserves.
        let first_number = u32::from(holder != OWNER || (!queues.is_empty() && home.ledger().exists()));
        let existing = (0..).take_while(|number| *number == 0 || home.worker(*number).exists());
        let own = existing.filter(|number| load_identity(number).is_some_and(|stored| shares_queue(&stored)));
        let any = own.chain(first_number..).filter(is_usable).take_while(|_| number.is_none());
        for number in number.into_iter().chain(any) {
            let path = home.worker(number);
            private_directory(&path.join("keepers"))?;
            if let Some(lock) = home.lock(Role::Worker(number)).try_take()? {
                return Ok(Self { number, path, holder: holder.into(), queues: queues.to_vec(), lock });
            }
        }
        Err(Error::conflict("another worker holds this worker's directory"))
    }

    /// Counts a new start. With `anew`, or in a copied directory, it is a new worker that owes nothing for the old one's tasks.
    pub fn next_identity(&self, anew: bool) -> Result<Identity> {
        let inode = self.path.metadata().doing(|| format!("read {}", self.path.display()))?.ino();
        let identity = match stored_identity(&self.path)
            .filter(|stored| stored.inode == inode && stored.id.holder() == self.holder && !anew)
        {
            Some(stored) => Identity { generation: stored.generation + 1, queues: self.queues.clone(), ..stored },
            None => {
                let _ = fs::remove_dir_all(self.keepers());
                private_directory(&self.keepers())?;
                Identity { id: fresh_worker_id(&self.holder)?, generation: 1, inode, queues: self.queues.clone() }
            }
        };
        write_private(&self.path.join(IDENTITY), to_json(&identity).as_bytes())?;
        Ok(identity)
    }

    pub fn keepers(&self) -> PathBuf {
        self.path.join("keepers")
    }

    pub fn door(&self) -> PathBuf {
        self.path.join("door.sock")
    }

    pub fn all_logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    pub fn logs(&self, epoch: &Epoch) -> PathBuf {
        self.all_logs().join(epoch.as_str())
    }

    pub fn scratch(&self, epoch: &Epoch, task: TaskId) -> PathBuf {
        self.path.join("scratch").join(epoch.as_str()).join(task.to_string())
    }
}

fn stored_identity(directory: &Path) -> Option<Identity> {
    serde_json::from_slice(&fs::read(directory.join(IDENTITY)).ok()?).ok()
}

/// `HOST-RANDOM`, after `HOLDER_` if the worker joins with a token.
fn fresh_worker_id(holder: &str) -> Result<WorkerId> {
    let host: String = host_name().chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
    let own = format!("{host}-{}", &uuid::Uuid::new_v4().simple().to_string()[..8]);
    let own = own.trim_start_matches('-');
    if holder == OWNER { own.parse() } else { format!("{holder}_{own}").parse() }
}

/// Whether this process may make `path` its current directory. Looking up `.` in it takes the same permission.
pub fn can_enter(path: &Path) -> bool {
    !path.is_empty() && path.join(".").is_dir()
}

pub fn log_path(logs: &Path, task: TaskId, attempt: u32) -> PathBuf {
    logs.join(format!("{task}.{attempt}"))
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
