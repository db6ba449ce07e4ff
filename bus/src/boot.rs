//! Telling one boot of this host from the next.

/// The same until the host boots again.
pub fn boot_id() -> Option<String> {
    #[cfg(target_os = "linux")]
    let id = std::fs::read("/proc/sys/kernel/random/boot_id");
    #[cfg(not(target_os = "linux"))]
    let id = std::process::Command::new("/usr/sbin/sysctl")
        .args(["-n", "kern.bootsessionuuid"])
        .output()
        .map(|out| out.stdout);
    Some(String::from_utf8_lossy(&id.ok()?).trim().to_owned()).filter(|id| !id.is_empty())
}
