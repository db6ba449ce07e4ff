//! `process attach` and `run --pty` from a real terminal, which is itself a session.

use super::calls::Calls;
use drover_tests::{Drover, Signal, send_signal, until};

/// Runs `drover` as a person would, not as a task, and then tells its exit code and whether the terminal is as before.
fn at_a_terminal(drover: &Drover, arguments: &str) -> String {
    let person = "env -i PATH=\"$PATH\" DROVER_STATE_DIR=\"$DROVER_STATE_DIR\" drover";
    let line = format!(
        "tty > tty; before=$(stty -g); {person} {arguments}; code=$?; \
         [ $(stty -g) = $before ] && echo \"restored $code\" | tee left"
    );
    drover.background(&["--pty", "--size", "90x20"], &line)
}

/// Tells its size at the start and on each change, and the bytes of each key.
const REPORTER: &str = r#"
import os, signal, tty
tty.setraw(0)
def size(*_):
    os.write(1, b"size %dx%d\r\n" % tuple(os.get_terminal_size(0)))
signal.signal(signal.SIGWINCH, size)
size()
while (key := os.read(0, 1)) != b"q":
    os.write(1, b"key %s\r\n" % key.hex().encode())
exit(9)
"#;

fn with_reporter() -> Drover {
    let drover = Drover::on_nats("");
    drover.write("reporter.py", REPORTER);
    drover
}

fn passes_keys_and_sizes(drover: &Drover, outer: &str) {
    drover.await_screen(outer, "size 90x20");
    drover.press(outer, &["C-c", "C-z", "Enter"]);
    drover.await_screen(outer, "key 03\nkey 1a\nkey 0d");
    drover.shell("stty cols 70 < $(cat tty)").expect(0);
    drover.await_screen(outer, "size 70x20");
}

#[test]
fn attach_shows_the_screen_passes_keys_and_sizes_and_detaches() {
    let drover = with_reporter();
    let inner = drover.terminal("exec python3 reporter.py");
    drover.await_screen(&inner, "size 120x30");
    drover.run(&["process", "attach", &inner]).expect_error(1, "needs a terminal");

    let outer = at_a_terminal(&drover, &format!("process attach {inner}"));
    drover.await_screen(&outer, "size 120x30");
    passes_keys_and_sizes(&drover, &outer);
    drover.press(&outer, &["C-]"]);
    assert!(drover.await_screen(&outer, "restored 0").contains("detached"));

    let outer = at_a_terminal(&drover, &format!("process attach {inner} --detach-key C-a"));
    drover.await_screen(&outer, "key 0d");
    drover.press(&outer, &["C-]", "q"]);
    assert!(drover.await_screen(&outer, "restored 9").contains("key 1d"));
}

#[test]
fn run_with_a_terminal_passes_keys_sizes_and_the_exit_code() {
    let drover = with_reporter();
    let outer = at_a_terminal(&drover, "run --pty -- python3 reporter.py");
    passes_keys_and_sizes(&drover, &outer);
    drover.press(&outer, &["q"]);
    drover.await_screen(&outer, "restored 9");
}

#[test]
fn a_cursor_query_gets_one_reply_though_two_terminals_see_it() {
    let drover = with_reporter();
    drover.write("asking.py", REPORTER.replace("\nsize()", "\nos.write(1, b'\\x1b[6n')"));
    let outer = at_a_terminal(&drover, "run --pty -- python3 asking.py");
    drover.await_screen(&outer, "key 52");
    drover.press(&outer, &["q"]);
    assert_eq!(drover.await_screen(&outer, "restored 9").matches("key 52").count(), 1);
}

#[test]
fn the_detach_key_works_while_typed_keys_cannot_be_delivered() {
    let (drover, desk) = (with_reporter(), Drover::on_nats(""));
    let inner = drover.terminal("exec python3 reporter.py");
    let state = drover.state();
    let outer = desk
        .terminal(&format!("env -i PATH=\"$PATH\" DROVER_STATE_DIR={} drover process attach {inner}", state.display()));
    desk.await_screen(&outer, "size 120x30");
    send_signal(drover.pid("/workers/0/pid"), Signal::STOP);
    desk.press(&outer, &["x"]);
    desk.press(&outer, &["C-]"]);
    until("attach to return", || desk.show(&outer)["status"] == "succeeded");
}
