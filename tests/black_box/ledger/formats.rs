//! What each ledger format stored opens whole, and its unfinished work goes on.

use drover_tests::*;
use std::fs;
use std::path::{Path, PathBuf};

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("ledgers")
}

fn current_format() -> u32 {
    let drover = local("");
    drover.ok(&["run", "--", "true"]);
    drover.sql().pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

#[test]
fn each_formats_sample_opens_whole() {
    for format in 1..=current_format() {
        let (sample, drover) = (samples().join(format.to_string()), local(""));
        assert!(sample.exists(), "format {format} has no sample; run tests/ledgers/make {format}");
        drover.shell(&format!("cp -R '{}/state/.' \"$DROVER_STATE_DIR\"", sample.display())).expect(0);
        // Readers leave the file in its format.
        let original = fs::read(drover.ledger()).unwrap();
        assert_eq!(drover.json(&["cron", "list", "--all"])["jobs"][0]["name"], "yearly");
        assert_eq!(drover.json(&["status"])["tasks"]["failures"], 1);
        drover.ok(&["backup", "copy"]);
        assert!(fs::read(drover.ledger()).unwrap() == original);
        drover.ok(&["up", "--detach"]);
        for (saved, read) in [
            ("tasks", &["tasks", "list"][..]),
            ("flows", &["flow", "list"]),
            ("jobs", &["cron", "list", "--all"]),
            ("inbox", &["session", "inbox", "ops"]),
            ("queues", &["queue", "list"]),
        ] {
            let saved = fs::read_to_string(sample.join(saved).with_extension("json")).unwrap();
            assert_holds(&drover.json(read), serde_json::from_str(&saved).unwrap());
        }
        let logs = drover.run(&["tasks", "logs", "1"]);
        assert_eq!(logs.stdout + &logs.stderr, "hello\nسلام\n");

        drover.ok(&["queue", "resume", "later"]);
        drover.ok(&["wait", "3"]);
        assert_eq!(drover.ok(&["tasks", "logs", "3"]), "kept");
        assert!(drover.ok(&["agent", "--session", "chat", "--message", "Which?"]).contains("Remember seven."));
        assert_eq!(drover.json(&["flow", "approve", "f1", "--wait"])["output"], json!(["built\n"]));
        drover.ok(&["cron", "run", "yearly", "--wait"]);
    }
}
