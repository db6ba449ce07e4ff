//! Removing the directories that `--scratch` makes: one for each task, which holds one for each attempt.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Leaves whatever is not empty.
pub fn remove_unused(task: &Path, attempt: u32) {
    let _ = fs::remove_dir(task.join(attempt.to_string())).and_then(|()| fs::remove_dir(task));
}

pub fn remove(task: &Path) {
    let removed = fs::remove_dir_all(task).or_else(|_| {
        make_writable(task);
        fs::remove_dir_all(task)
    });
    if let Err(cause) = removed {
        tracing::warn!("cannot remove {}: {cause}", task.display());
    }
}

/// Tools such as Go leave directories read-only. Links are not followed.
fn make_writable(root: &Path) {
    let mut directories = vec![root.to_owned()];
    while let Some(directory) = directories.pop() {
        let _ = fs::set_permissions(&directory, Permissions::from_mode(0o700));
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        directories.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directories_are_made_writable_but_not_through_links() {
        let root = tempfile::tempdir().unwrap();
        let [task, cache, outside] = ["task", "task/1/cache", "outside"].map(|name| root.path().join(name));
        for directory in [&cache, &outside] {
            fs::create_dir_all(directory).unwrap();
            fs::set_permissions(directory, Permissions::from_mode(0o500)).unwrap();
        }
        std::os::unix::fs::symlink(&outside, task.join("link")).unwrap();
        make_writable(&task);
        assert_eq!([cache, outside].map(|path| path.metadata().unwrap().permissions().mode() & 0o777), [0o700, 0o500]);
    }
}
