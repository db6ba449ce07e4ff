//! What an import did, for people. Remarks that say the same stand together.

use crate::render::counted;
use drover_bus::api::{ImportCount, ImportReport, Remark};
use drover_bus::text::inert;
use std::collections::BTreeMap;

const MOST_NAMED: usize = 5;

/// `waiting` is how many jobs are on in OpenClaw, and were not to be enabled.
pub fn text(report: &ImportReport, waiting: u64) -> String {
    let all = |count: fn(ImportCount) -> u64| {
        let [tasks, flows, jobs] = [report.tasks, report.flows, report.jobs].map(count);
        let text = format!("{}, {} and {}", counted(tasks, "task"), counted(flows, "flow"), counted(jobs, "cron job"));
        (tasks + flows + jobs, text)
    };
    let (imported, enabled) = if report.dry_run { ("Would import", "Would enable") } else { ("Imported", "Enabled") };
    let (known, before) = all(|count| count.known);
    let lines = [
        (1, format!("{imported} {}.", all(|count| count.added).1)),
        (known, format!("Imported before: {before}.")),
        (report.lost, format!("Still active, and so recorded as lost: {}.", report.lost)),
        (report.enabled, format!("{enabled} {}.", counted(report.enabled, "cron job"))),
        (
            waiting.min(report.jobs.added),
            "Cron jobs arrive disabled, so that none fires in both places. Stop OpenClaw's cron, and then import again \
             with --enable."
                .into(),
        ),
    ];
    let lines = lines.into_iter().filter(|(count, _)| *count > 0).map(|(_, line)| line);
    let sections = [section("Left out", &report.left_out), section("To see to", &report.warnings)];
    lines.chain(sections.into_iter().flatten()).collect::<Vec<_>>().join("\n")
}

fn section(title: &str, remarks: &[Remark]) -> Option<String> {
    let mut alike = BTreeMap::<_, Vec<String>>::new();
    for remark in remarks {
        let name = remark.name.as_ref().filter(|name| **name != remark.id);
        let title = name.map_or(remark.id.clone(), |name| format!("\"{name}\" ({})", remark.id));
        alike.entry((remark.kind, &remark.message)).or_default().push(title);
    }
    let lines = alike.into_iter().map(|((kind, message), ids)| {
        let (named, others) = ids.split_at(ids.len().min(MOST_NAMED));
        let others = if others.is_empty() { String::new() } else { format!(" and {} more (see --json)", others.len()) };
        format!("\n  {}", inert(&format!("{kind} {}{others}: {message}", named.join(", "))))
    });
    (!remarks.is_empty()).then(|| format!("\n{title}:{}", lines.collect::<String>()))
}
