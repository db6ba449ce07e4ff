//! A ledger that is damaged, newer, locked or out of room.

use drover_tests::*;
use std::fs;
use std::os::unix::fs::FileExt;

/// A ledger with one task, as a crash leaves it: with a WAL.
fn crashed() -> Drover {
    let drover = Drover::new(Bus::Socket, "");
    let _parts = (drover.start_gateway(), drover.start_worker(&[]));
    drover.ok(&["run", "--", "true"]);
    drover
}

fn files(drover: &Drover) -> [Option<Vec<u8>>; 2] {
    [drover.ledger(), drover.ledger().with_extension("sqlite-wal")].map(|path| fs::read(path).ok())
}

#[test]
fn a_damaged_ledger_is_refused_and_kept() {
    let damages: [fn(&Drover); 4] = [
        |drover| fs::File::options().write(true).open(drover.ledger()).unwrap().write_all_at(&[0xab; 4096], 0).unwrap(),
        |drover| {
            fs::File::options().write(true).open(drover.ledger()).unwrap().write_all_at(&[0xab; 4000], 96).unwrap()
        },
        |drover| fs::write(drover.ledger(), "").unwrap(),
        |drover| fs::remove_file(drover.ledger()).unwrap(),
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        let drover = crashed();
        if number == 1 {
            // Without a WAL there is no newer copy of the first page to fall back on.
            drover.ok(&["up", "--detach"]);
            drover.ok(&["down"]);
        }
        damage(&drover);
        let before = files(&drover);
        for args in [&["submit", "--", "true"][..], &["gateway"], &["tasks", "list"]] {
            let ran = drover.run(args);
            assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
            ran.expect_error(1, "is left as it was. Run `drover restore` with a backup, or move its directory aside");
        }
        assert!(before == files(&drover), "damage {number} changed the files");
        assert_eq!(drover.processes(), [0; 0]);
    }
}

#[test]
fn a_newer_ledger_is_refused_and_kept() {
    let drover = Drover::new(Bus::Socket, "");
    drover.ok(&["run", "--", "true"]);
    drover.ok(&["down"]);
    // SQLite keeps `user_version` at byte 60.
    fs::File::options().write(true).open(drover.ledger()).unwrap().write_all_at(&99u32.to_be_bytes(), 60).unwrap();
    let before = fs::read(drover.ledger()).unwrap();
    drover
        .run(&["up"])
        .expect_error(1, "has format 99, which is newer than this drover's 2, and is left as it was. Upgrade drover");
    assert!(before == fs::read(drover.ledger()).unwrap());
}

fn start_for_limits(drover: &Drover, role: &str) -> Running {
    Running::start(drover.program("sh").args(["-c", &format!("trap '' XFSZ; exec drover {role}")]))
}

/// A limit on the size of its files fails a process's writes as a full disk does, and needs no root.
fn limit_files(pid: u32, bytes: Option<u64>) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    prlimit(Pid::from_raw(pid as i32), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
}

#[test]
fn a_result_that_no_disk_would_take_outlives_its_worker() {
    let drover = Drover::new(Bus::Socket, "");
    let (gateway, worker) = (drover.start_gateway(), start_for_limits(&drover, "worker"));
    let id = drover.submit(&[], &format!("echo $PPID > keeper; {}; echo $$ > ended; exit 5", gate("go")));
    drover.await_status(&id, "running");
    limit_files(drover.pid_in("keeper"), Some(0));
    gateway.signal(Signal::STOP);
    drover.open_gate("go");
    let pid = drover.pid_in("ended");
    until("the command to be reaped", || !std::path::Path::new(&format!("/proc/{pid}")).exists());
    worker.signal(Signal::TERM);
    worker.finish().expect(0);
    drop(gateway);

    let _parts = (drover.start_gateway(), drover.start_worker(&[]));
    drover.run(&["wait", &id]).expect(5);
    drover.ok(&["run", "--", "true"]);
    let keeper = drover.pid_in("keeper");
    limit_files(keeper, None);
    until("the keeper to leave", || !is_alive(keeper));
}

#[test]
fn a_full_disk_refuses_new_work_and_loses_none() {
    let drover = Drover::new(Bus::Socket, "[tasks]\nheartbeat_interval = '200ms'\n");
    let gateway = start_for_limits(&drover, "gateway");
    let _worker = drover.start_worker(&[]);
    let running = drover.submit(&[], &format!("{}; echo $$ > ended; exit 5", gate("go")));
    drover.await_status(&running, "running");

    limit_files(gateway.pid(), Some(fs::metadata(drover.ledger().with_extension("sqlite-wal")).unwrap().len()));
    let refused = drover.run(&["submit", "--", "touch refused"]);
    assert_eq!(refused.stdout, "");
    refused.expect_error(1, "nothing was recorded");
    drover.open_gate("go");
    let pid = drover.pid_in("ended");
    until("the command to end", || !is_alive(pid));
    assert_eq!((drover.tasks().len(), drover.show(&running)["status"].as_str()), (1, Some("running")));

    limit_files(gateway.pid(), None);
    drover.run(&["wait", &running]).expect(5);
    drover.ok(&["run", "--", "test ! -e refused"]);
}
