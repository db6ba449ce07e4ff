//! Real programs, driven through a terminal.

use super::calls::{Calls, numbers};
use drover_tests::*;

#[test]
fn a_python_repl_takes_lines_interrupts_and_the_end_of_input() {
    let drover = Drover::on_nats("");
    let id = drover.terminal("exec python3 -q");
    drover.await_screen(&id, ">>>");
    drover.act(&id, "write", json!({ "data": "6 * 7" }));
    drover.act(&id, "submit", json!({}));
    drover.await_screen(&id, "\n42\n>>>");
    drover.type_line(&id, "import time; print('busy'.upper()); [time.sleep(0.05) for _ in range(9999)]");
    drover.await_screen(&id, "BUSY");
    drover.press(&id, &["C-c"]);
    drover.await_screen(&id, "KeyboardInterrupt\n>>>");
    drover.type_line(&id, "'on' * 2");
    drover.await_screen(&id, "'onon'\n>>>");
    drover.press(&id, &["C-d"]);
    drover.await_status(&id, "succeeded");
}

#[test]
fn less_is_paged_and_searched_by_its_screen() {
    if should_skip_without(&["less"]) {
        return;
    }
    let drover = Drover::on_nats("");
    drover.write("numbers", numbers(1, 500));
    let id = drover.background(&["--pty", "--size", "40x6"], "less numbers");
    assert_eq!(drover.await_screen(&id, "numbers"), "1\n2\n3\n4\n5\nnumbers");
    drover.press(&id, &["Down", "PageDown"]);
    assert_eq!(drover.await_screen(&id, "11\n:"), "7\n8\n9\n10\n11\n:");
    drover.type_line(&id, "/^321");
    assert_eq!(drover.await_screen(&id, "325\n:"), "321\n322\n323\n324\n325\n:");
    drover.press(&id, &["q"]);
    drover.await_status(&id, "succeeded");
}

#[test]
fn a_password_is_read_from_the_terminal_and_kept_nowhere() {
    let drover = Drover::on_nats("");
    let id = drover.terminal("python3 -c 'import getpass; print(getpass.getpass()[::-1])' < /dev/null");
    drover.await_screen(&id, "Password:");
    drover.type_line(&id, "hunter2-secret");
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.log(&id), "Password: \nterces-2retnuh\n");
    drover.shell("grep -rl hunter2-secret $DROVER_STATE_DIR").expect(1);
}

#[test]
fn ctrl_c_ends_the_running_child_and_not_its_shell() {
    let drover = Drover::on_nats("");
    let id = drover.terminal("PS1='ready> ' exec sh -i");
    drover.await_screen(&id, "ready>");
    drover.type_line(&id, "python3 -c 'import os, signal; signal.signal(2, signal.SIG_DFL); print(os.getpid(), file=open(\"pid\", \"w\"), flush=True); signal.pause()'");
    let child = drover.pid_in("pid");
    drover.press(&id, &["C-c"]);
    drover.await_screen(&id, "^C\nready>");
    assert!(!is_alive(child));
    drover.type_line(&id, "exit $?");
    assert_holds(&drover.drain(&id).1, json!({ "status": "completed", "exitCode": 130 }));
}

#[test]
fn a_query_and_persian_text_written_byte_by_byte_get_one_reply_and_read_back_whole() {
    let drover = Drover::on_nats("");
    let script = r#"
import os, time, tty
tty.setraw(0)
for byte in "ab\x1b[6nسلام دنیا".encode():
    os.write(1, bytes([byte]))
    time.sleep(0.01)
heard = b""
while not heard.endswith(b"."):
    heard += os.read(0, 1)
open("heard", "wb").write(heard)
"#;
    drover.write("ask.py", script);
    let (id, mut polled) = (drover.terminal("python3 ask.py"), String::new());
    drover_tests::until("the text", || {
        polled += &text(&drover.act(&id, "poll", json!({}))["aggregated"]);
        polled.ends_with("دنیا")
    });
    assert_eq!(polled, "ab\x1b[6nسلام دنیا");
    drover.press(&id, &["."]);
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.read("heard"), "\x1b[1;3R.");
    assert_eq!(drover.ok(&["process", "log", &id, "--screen"]), "abسلام دنیا");
}

#[test]
fn cursor_keys_follow_the_mode_that_the_program_sets() {
    let drover = Drover::on_nats("");
    let take = "head -c 3 >> keys";
    let id = drover.terminal(&format!(
        r"stty raw -echo; echo one; {take}; printf '\033[?1htwo'; {take}; printf '\033[?1lthree'; {take}"
    ));
    for step in ["one", "two", "three"] {
        drover.await_log(&id, step);
        drover.press(&id, &["Up"]);
    }
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.read("keys"), "\x1b[A\x1bOA\x1b[A");
}

#[test]
fn keys_come_after_literal_text_and_hex_and_a_bad_one_sends_nothing() {
    let drover = Drover::on_nats("");
    let id = drover.terminal("stty raw -echo; echo ready; head -c 12 > keys");
    drover.await_log(&id, "ready");
    drover.run(&["process", "send-keys", &id, "x", "C-Entr"]).expect_error(1, "the nearest name is enter");
    drover.run(&["process", "send-keys", &id, "--hex", "1g"]).expect_error(1, "not a byte");
    drover.run(&["process", "send-keys", &id]).expect_error(1, "nothing to send");
    let sent = drover.act(&id, "send-keys", json!({ "keys": ["Tab", "Entr"], "hex": ["0x41", "0"], "literal": "Up" }));
    assert!(text(&sent["text"]).contains(r#""Entr" names no key, and was typed as text"#), "{sent}");
    drover.act(&id, "paste", json!({ "text": "raw", "bracketed": false }));
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.read("keys"), "UpA\0\tEntrraw");
}

#[test]
fn the_screen_is_what_a_person_would_see_during_and_after() {
    let drover = Drover::on_nats("");
    let id =
        drover.terminal(&format!(r"printf 'old\033[2J\033[H10%%\r\033[31m99%%\033[0m\033[3;5Hend'; {}", gate("end")));
    assert_eq!(drover.await_screen(&id, "end"), "99%\n\n    end");
    drover.open_gate("end");
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.act(&id, "log", json!({ "screen": true }))["text"], "99%\n\n    end");
}

#[test]
fn eof_ends_a_terminals_input_in_the_middle_of_a_line() {
    let drover = Drover::on_nats("");
    let id = drover.terminal("cat > got");
    drover.ok(&["process", "write", &id, "no newline", "--eof"]);
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.read("got"), "no newline");
}

#[test]
fn a_command_that_redirects_all_its_streams_keeps_its_terminal() {
    let drover = Drover::on_nats("");
    let id = drover.terminal(&format!(
        "exec < /dev/null > got 2>&1; echo $$ > pid; {}; echo Password: > /dev/tty; head -n 1 /dev/tty",
        gate("ask")
    ));
    drover.pid_in("pid");
    assert_eq!(drover.act(&id, "poll", json!({}))["stdinWritable"], true);
    drover.open_gate("ask");
    drover.await_screen(&id, "Password:");
    drover.type_line(&id, "word");
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.read("got"), "word\n");
}
