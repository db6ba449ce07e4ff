//! The bubblewrap sandbox.

use super::calls::Calls;
use drover_tests::*;
use std::net::TcpListener;

const SANDBOX: &str = "[exec]\nsandbox = true\n";

#[test]
fn only_the_workdir_can_be_written() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::on_nats(SANDBOX);
    // Not under /tmp, which the sandbox replaces.
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let file = outside.path().join("file");
    std::fs::write(&file, "kept").unwrap();
    assert_eq!(drover.ok(&["run", "--", &format!("echo in > inside; cat {}", file.display())]), "kept");
    assert_eq!(drover.read("inside"), "in\n");
    drover.run(&["run", "--", "rm", file.to_str().unwrap()]).expect_error(1, "Read-only");
    drover.ok(&["run", "--", "touch ../beside"]);
    assert!(file.exists() && !drover.work().join("../beside").exists());
    assert_eq!(drover.ok(&["run", "--scratch", "--env", "A=b", "--", "echo $A > f; cat f"]), "b");
    assert_eq!(drover.run_with_stdin(&["run", "--", "cat; exit 3"], "piped").expect(3), "piped");
    drover.run(&["run", "--", "no-such-program", "x"]).expect_error(127, "not found");
}

#[test]
fn drovers_state_is_hidden_even_inside_the_workdir() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::on_nats(SANDBOX);
    assert_eq!(drover.ok(&["run", "--workdir", "..", "--", "ls -A state; echo x > state/config.toml"]), "");
    assert!(drover.read("../state/config.toml").contains("sandbox"));
    drover.run(&["run", "--workdir", "../state", "--", "true"]).expect_error(126, "state directory");
    drover.run(&["run", "--workdir", "/", "--", "true"]).expect_error(126, "cannot work in /");
}

#[test]
fn only_an_elevated_command_reaches_the_network_and_only_where_allowed() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::on_nats(&format!("{SANDBOX}allow_elevated = true"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = format!("python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))'");
    drover.run(&["run", "--", &connect]).expect_error(1, "refused");
    let call = json!({ "tool": "exec", "command": connect, "elevated": true, "yieldMs": 100_000 });
    assert_holds(&drover.tool(call), json!({ "status": "completed", "exitCode": 0 }));

    Drover::on_nats(SANDBOX).run(&["run", "--elevated", "--", &connect]).expect_error(126, "allow_elevated");
}

#[test]
fn a_sandbox_that_cannot_start_runs_nothing() {
    let broken = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/false", broken.path().join("bwrap")).unwrap();
    let path = format!("{}:{}", broken.path().display(), std::env::var("PATH").unwrap());
    let drover = Drover::on_nats(SANDBOX).with_variable("PATH", &path);
    drover.run(&["run", "--", "touch ran"]).expect_error(126, "the sandbox cannot start");
    assert!(!drover.work().join("ran").exists());
}

#[test]
fn ctrl_c_reaches_the_program_and_not_its_sandbox() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::on_nats(SANDBOX);
    let id = drover.terminal(&format!("trap 'echo caught' INT; echo ready > /dev/tty; {}; exit 4", gate("end")));
    drover.await_screen(&id, "ready");
    drover.press(&id, &["C-c"]);
    drover.await_screen(&id, "caught");
    drover.open_gate("end");
    assert_holds(&drover.await_status(&id, "failed"), json!({ "exitCode": 4, "survivors": null }));
}

#[test]
fn a_sandboxed_command_may_clean_up_when_it_is_killed() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::on_nats(SANDBOX);
    for flags in [&[][..], &["--pty"]] {
        let id = drover.background(flags, &format!("trap 'echo cleaned; exit' TERM; echo ready; {}", gate("never")));
        drover.await_log(&id, "ready");
        drover.ok(&["process", "kill", &id]);
        assert!(drover.log(&id).contains("cleaned\n"));
    }
}
