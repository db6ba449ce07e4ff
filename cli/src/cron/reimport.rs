//! A job that was imported under another dialect, which read CRON_TZ and RANDOM_DELAY differently.

use drover_bus::schedule::Schedule;

use super::crontab::Entry;

/// Whether `stored` is another dialect's schedule for `entry`. Any other difference is the user's own edit.
pub fn has_other_dialect(stored: &Schedule, entry: &Entry, host_zone: Option<&str>) -> bool {
    let [stored, expected, with_variables] = [stored, &entry.schedule, &entry.key_schedule].map(|schedule| {
        let mut schedule = schedule.clone();
        // Naming the host's zone is equivalent to naming none.
        if let Schedule::Cron { tz, .. } = &mut schedule {
            tz.take_if(|zone| Some(zone.as_str()) == host_zone);
        }
        schedule
    });
    let Schedule::Cron { expr, .. } = &expected else { return false };
    stored != expected && (stored == with_variables || stored == Schedule::from_expr(expr, None, None))
}
