//! The time zone of the cron daemon, which does not see a shell's TZ.

use std::path::Path;

use drover_bus::schedule::find_zone;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::resolve_path;

/// The IANA name of the host's zone, if its files give one.
pub fn find_host_zone(root: &Path) -> Option<String> {
    let localtime = resolve_path(root, "/etc/localtime");
    let name = match std::fs::read_link(&localtime) {
        Ok(target) => target.to_str()?.rsplit_once("zoneinfo/")?.1.to_owned(),
        Err(_) if !localtime.exists() => "UTC".to_owned(),
        Err(_) => std::fs::read_to_string(resolve_path(root, "/etc/timezone")).ok()?.trim().to_owned(),
    };
    find_zone(&name).is_ok().then_some(name)
}

/// Whether TZ gives this process, and so a gateway that it starts, other offsets than `host_zone` in the next year.
pub fn is_overridden_by_shell(host_zone: &str) -> bool {
    let (process_zone, now) = (TimeZone::system(), Timestamp::now());
    let mut instants = (0..366).map(|day| now + SignedDuration::from_hours(24 * day));
    find_zone(host_zone).is_ok_and(|zone| instants.any(|time| zone.to_offset(time) != process_zone.to_offset(time)))
}
