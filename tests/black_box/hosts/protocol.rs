//! docs/protocol.md, and its example.

use super::roles::operations;
use super::{listening, project_file};
use drover_tests::*;
use std::collections::BTreeSet;

#[test]
fn the_page_lists_every_operation_with_its_least_role() {
    let page = std::fs::read_to_string(project_file("docs/protocol.md")).unwrap();
    let rows = page.lines().map(|line| line.split('|').map(|cell| cell.trim().trim_matches('`')).collect::<Vec<_>>());
    let listed = rows.filter(|cells| matches!(cells.get(2), Some(&"viewer" | &"operator")));
    let listed: BTreeSet<_> = listed.map(|cells| (cells[1], cells[2])).collect();
    let (reads, writes) = operations();
    let served = reads.iter().map(|read| (*read, "viewer")).chain(writes.iter().map(|write| (*write, "operator")));
    let differences: Vec<_> = listed.symmetric_difference(&served.collect()).copied().collect();
    assert!(differences.is_empty(), "the page and the registry differ in {differences:?}");
}

#[test]
fn the_example_submits_watches_and_tracks_over_tls() {
    let gateway = listening("namespace = 'team'");
    let _worker = gateway.start_worker(&["--queue", "default"]);
    gateway.write("token.json", gateway.ok(&["token", "create", "example", "--role", "operator", "--json"]));
    let mut python = gateway.program(tool("python/bin/python"));
    let example = Running::start(python.arg(project_file("docs/examples/nats_client.py")).arg("token.json"));
    assert_eq!(example.finish().expect(0), "succeeded hello\nsucceeded count to three");
    assert_eq!(gateway.show("2")["progressSummary"], "at 3");
}
