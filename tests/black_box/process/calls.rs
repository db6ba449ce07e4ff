//! The calls that these tests make again and again.

use drover_tests::*;

pub trait Calls {
    fn tool(&self, call: Value) -> Value;
    /// Starts a shell line in the background, and returns its session id.
    fn background(&self, flags: &[&str], line: &str) -> String;
    fn terminal(&self, line: &str) -> String;
    /// A process action that must be carried out.
    fn act(&self, id: &str, action: &str, more: Value) -> Value;
    fn press(&self, id: &str, keys: &[&str]);
    fn type_line(&self, id: &str, line: &str);
    fn log(&self, id: &str) -> String;
    fn await_log(&self, id: &str, part: &str) -> String;
    fn await_screen(&self, id: &str, part: &str) -> String;
    /// Polls to the end. Returns all of the output and the last reply.
    fn drain(&self, id: &str) -> (String, Value);
    fn listed(&self, flags: &[&str]) -> Vec<String>;
}

impl Calls for Drover {
    #[track_caller]
    fn tool(&self, call: Value) -> Value {
        self.run_with_stdin(&["tool"], call.to_string()).json()
    }

    #[track_caller]
    fn background(&self, flags: &[&str], line: &str) -> String {
        text(&self.json(&[&["exec", "--background"], flags, &["--", line]].concat())["sessionId"])
    }

    #[track_caller]
    fn terminal(&self, line: &str) -> String {
        let id = self.background(&["--pty"], line);
        until("the terminal", || self.show(&id)["status"] != "queued");
        id
    }

    #[track_caller]
    fn act(&self, id: &str, action: &str, mut more: Value) -> Value {
        (more["tool"], more["action"], more["sessionId"]) = (json!("process"), json!(action), json!(id));
        let ran = self.run_with_stdin(&["tool"], more.to_string());
        assert_eq!(ran.code, 0, "{action}: {ran:?}");
        ran.json()
    }

    #[track_caller]
    fn press(&self, id: &str, keys: &[&str]) {
        self.ok(&[&["process", "send-keys", id], keys].concat());
    }

    #[track_caller]
    fn type_line(&self, id: &str, line: &str) {
        self.press(id, &["--literal", line, "Enter"]);
    }

    #[track_caller]
    fn log(&self, id: &str) -> String {
        self.run(&["process", "log", id, "--offset", "0"]).stdout
    }

    #[track_caller]
    fn await_log(&self, id: &str, part: &str) -> String {
        await_output(self, id, part, || self.log(id))
    }

    #[track_caller]
    fn await_screen(&self, id: &str, part: &str) -> String {
        await_output(self, id, part, || self.ok(&["process", "log", id, "--screen"]))
    }

    #[track_caller]
    fn drain(&self, id: &str) -> (String, Value) {
        let mut output = String::new();
        let last = eventually("the last poll", || {
            let reply = self.act(id, "poll", json!({ "timeout": 5000 }));
            output += &text(&reply["aggregated"]);
            (reply["status"] != "running" && reply["more"] != true).then_some(reply)
        });
        (output, last)
    }

    #[track_caller]
    fn listed(&self, flags: &[&str]) -> Vec<String> {
        let list = self.json(&[&["process", "list"], flags].concat());
        list["sessions"].as_array().unwrap().iter().map(|session| text(&session["sessionId"])).collect()
    }
}

/// Fails at once if the command ends without showing it.
#[track_caller]
fn await_output(drover: &Drover, id: &str, part: &str, read: impl Fn() -> String) -> String {
    let mut has_ended = false;
    eventually(&format!("{part:?} from session {id}"), || {
        let output = read();
        if output.contains(part) {
            return Some(output);
        }
        assert!(!has_ended, "it ended without {part:?}: {output:?}\n{:#}", drover.show(id));
        has_ended = !drover.show(id)["endedAt"].is_null();
        None
    })
}

/// What `seq first last` prints.
pub fn numbers(first: u64, last: u64) -> String {
    (first..=last).map(|number| format!("{number}\n")).collect()
}
