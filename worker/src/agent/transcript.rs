//! A turn as it is told to people: a readable log on stdout, its progress, and at the end its verdict.

use drover_bus::agent::{LONGEST_ANSWER, Usage, Verdict};
use drover_bus::locked;
use drover_bus::task::Status;
use drover_bus::text::{inert, one_line, short_line, shorten, without_escapes};
use std::io::Write;
use std::sync::{Arc, Mutex};
use tokio::sync::watch;

const MOST_DENIALS: usize = 20;
const LONGEST_TOOL_OUTPUT: usize = 4000;

#[derive(Clone, Copy, Default, PartialEq)]
enum Voice {
    #[default]
    Drover,
    Assistant,
    Thought,
    Stderr,
}

#[derive(Default)]
struct State {
    voice: Voice,
    is_mid_line: bool,
    answer: String,
    message_id: Option<String>,
    /// A tool was called since the answer began, so the next text begins another.
    is_answer_over: bool,
    stop_reason: Option<String>,
    usage: Option<Box<Usage>>,
    denied: Vec<String>,
    loadable: Option<String>,
}

impl State {
    /// Streams text, with `label` before each of its lines.
    fn write(&mut self, voice: Voice, label: &str, text: &str) {
        let mut shown = String::new();
        if std::mem::replace(&mut self.voice, voice) != voice && std::mem::take(&mut self.is_mid_line) {
            shown.push('\n');
        }
        for line in text.split_inclusive('\n') {
            if !self.is_mid_line {
                shown += label;
            }
            self.is_mid_line = !line.ends_with('\n');
            let pieces: Vec<_> = line.trim_end_matches(['\r', '\n']).split('\t').map(inert).collect();
            shown += &pieces.join("\t");
            shown.extend((!self.is_mid_line).then_some('\n'));
        }
        let mut stdout = std::io::stdout().lock();
        let _ = stdout.write_all(shown.as_bytes()).and_then(|()| stdout.flush());
    }

    fn lines(&mut self, label: &str, text: &str) {
        self.write(Voice::Drover, label, &format!("{}\n", text.trim_end()));
    }
}

#[derive(Clone)]
pub struct Transcript {
    state: Arc<Mutex<State>>,
    progress: watch::Sender<Option<String>>,
}

impl Transcript {
    pub fn new(progress: watch::Sender<Option<String>>) -> Self {
        Self { state: Arc::default(), progress }
    }

    pub fn begin(&self, message: &str, resuming: bool) {
        locked(&self.state).lines("> ", message);
        if resuming {
            self.note("resuming", "the last attempt was cut off");
        }
    }

    /// Text for the user. The last message of it is the answer.
    pub fn say(&self, text: &str, message_id: Option<String>) {
        let mut state = locked(&self.state);
        let is_another = state.is_answer_over || (message_id.is_some() && message_id != state.message_id);
        if is_another && text.trim().is_empty() {
            return;
        }
        if is_another {
            (state.answer, state.message_id, state.is_answer_over) = (String::new(), message_id, false);
            state.voice = Voice::Drover;
        }
        if state.answer.len() <= 4 * LONGEST_ANSWER {
            state.answer += text;
        }
        state.write(Voice::Assistant, "", text);
    }

    pub fn think(&self, text: &str) {
        locked(&self.state).write(Voice::Thought, "[thinking] ", text);
    }

    pub fn stderr(&self, bytes: &[u8]) {
        locked(&self.state).write(Voice::Stderr, "[stderr] ", &without_escapes(&String::from_utf8_lossy(bytes)));
    }

    pub fn note(&self, what: &str, text: &str) {
        locked(&self.state).lines(&format!("[{what}] "), &shorten(text, LONGEST_TOOL_OUTPUT));
    }

    pub fn tool_called(&self, title: &str) {
        locked(&self.state).is_answer_over = true;
        self.note("tool", title);
        self.progress(title);
    }

    pub fn tool_output(&self, output: &str) {
        let plain = without_escapes(&shorten(output, LONGEST_TOOL_OUTPUT));
        locked(&self.state).lines("    ", &plain);
    }

    pub fn progress(&self, text: &str) {
        self.progress.send_replace(Some(short_line(text, 500)));
    }

    pub fn deny(&self, action: &str, why: &str) {
        self.note("denied", &format!("{action} ({why})"));
        let denied = &mut locked(&self.state).denied;
        denied.extend((denied.len() < MOST_DENIALS).then(|| format!("{} ({why})", shorten(&one_line(action), 300))));
    }

    pub fn count(&self, change: impl FnOnce(&mut Usage)) {
        change(locked(&self.state).usage.get_or_insert_default());
    }

    pub fn stopped_for(&self, reason: &str) {
        locked(&self.state).stop_reason = Some(shorten(reason, 100));
    }

    pub fn loadable_as(&self, id: String) {
        locked(&self.state).loadable = Some(id);
    }

    pub fn conclude(&self, status: Status, error: Option<String>) -> Verdict {
        match &error {
            Some(error) => self.note("error", error),
            None => locked(&self.state).write(Voice::Drover, "", ""),
        }
        let State { answer, stop_reason, usage, denied, loadable, .. } = std::mem::take(&mut *locked(&self.state));
        let answer = if status == Status::Succeeded { shorten(answer.trim(), LONGEST_ANSWER) } else { String::new() };
        let (error, progress) = (error.map(|error| shorten(&error, 3000)), self.progress.borrow().clone());
        Verdict { status, error, answer, stop_reason, usage, denied, progress, loadable }
    }
}
