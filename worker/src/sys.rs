//! The calls that Rust cannot check. All of drover's `unsafe` is here.
#![allow(unsafe_code)]

use rustix::process::{Resource, Rlimit};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Makes the child lead a new session whose controlling terminal is its stdin.
pub fn take_terminal(command: &mut Command) {
    // SAFETY: between fork and exec the closure makes two system calls, and neither allocates nor locks.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        });
    }
}

/// Keeps the descriptors that this process inherited from reaching its children.
pub fn close_inherited_on_exec() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for number in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|number| *number > 2) {
        // SAFETY: the descriptor is borrowed for one call, which only sets a flag and fails harmlessly if it has closed.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        let _ = rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC);
    }
}

/// A thousand commands need more descriptors than the usual soft limit. Returns the limit as it was.
pub fn raise_file_limit() -> Option<u64> {
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    set_file_limit(current.max(Some(maximum.unwrap_or(10_240).min(65_536))));
    current
}

pub fn set_file_limit(current: Option<u64>) {
    let _ = rustix::process::setrlimit(
        Resource::Nofile,
        Rlimit { current, ..rustix::process::getrlimit(Resource::Nofile) },
    );
}

/// glibc keeps freed memory for reuse, so without this one large batch would set a process's size for good.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature, and the function takes the allocator's own locks.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
