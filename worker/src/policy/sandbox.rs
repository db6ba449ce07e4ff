//! The bubblewrap sandbox: no writes outside the workdir, no network, and no sight of drover's state.

use crate::program;
use crate::wire::Sandbox;
use drover_bus::OsText;
use drover_bus::text::one_line;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// `/tmp` and `/run` are replaced because the sockets in them would work through a read-only mount.
const ISOLATION: &str = "--unshare-all --die-with-parent --cap-drop ALL --ro-bind / / --tmpfs /tmp --tmpfs /run";
const SYSTEM: &str = "--dev /dev --proc /proc";

pub struct Bubblewrap {
    state_dir: PathBuf,
    /// Set once the program has been seen to work.
    program: Option<PathBuf>,
}

impl Bubblewrap {
    pub fn new(state_dir: &Path) -> Self {
        Self { state_dir: state_dir.to_owned(), program: None }
    }

    fn working_program(&mut self) -> Result<PathBuf, String> {
        if let Some(program) = &self.program {
            return Ok(program.clone());
        }
        let program = program::find("bwrap".as_ref(), std::env::var_os("PATH").as_deref(), Path::new("/"))
            .map_err(|_| "the sandbox needs `bwrap` on the worker's PATH; install the bubblewrap package")?;
        let mut trial = Command::new(&program);
        trial.args(ISOLATION.split(' ').chain(SYSTEM.split(' '))).args(["/bin/sh", "-c", ":"]).stdin(Stdio::null());
        match trial.output() {
            Ok(output) if output.status.success() => Ok(self.program.insert(program).clone()),
            Ok(output) => {
                Err(format!("the sandbox cannot start here: {}", one_line(&String::from_utf8_lossy(&output.stderr))))
            }
            Err(cause) => Err(format!("the sandbox cannot start here: {cause}")),
        }
    }

    pub fn around(&mut self, workdir: &Path, is_scratch: bool) -> Result<Sandbox, String> {
        let real =
            |path: &Path| path.canonicalize().map_err(|cause| format!("cannot resolve {}: {cause}", path.display()));
        let (workdir, state) = (real(workdir)?, real(&self.state_dir)?);
        if workdir.starts_with(&state) && !is_scratch {
            return Err("a sandboxed command cannot work inside drover's state directory".into());
        }
        if workdir.parent().is_none() {
            return Err("a sandboxed command cannot work in /, which would leave it everything to write to".into());
        }
        let bind: Vec<OsText> = vec!["--bind".into(), (&workdir).into(), (&workdir).into()];
        let hide: Vec<OsText> = vec!["--tmpfs".into(), (&state).into()];
        // The inner directory is mounted last, or the outer one would cover it.
        let mounts = if is_scratch { [hide, bind] } else { [bind, hide] };
        let words = |text: &'static str| text.split(' ').map(OsText::from);
        let arguments =
            words(ISOLATION).chain(mounts.concat()).chain(words(SYSTEM)).chain(["--chdir".into(), workdir.into()]);
        Ok(Sandbox { program: self.working_program()?.into(), arguments: arguments.collect() })
    }
}
