//! The actions of the process tool.

use super::exec::TAIL_CHARS;
use super::reading::Reading;
use super::view::{state_in_words, view};
use super::{keys, sessions};
use crate::api::{Call, Serve};
use crate::fault::Result;
use crate::ledger::Row;
use crate::tasks::lookup;
use crate::tasks::output::check_terminal;
use drover_bus::api::{Action, Process, ProcessReply, ProcessView};
use drover_bus::config::ExecConfig;
use drover_bus::fleet::Input;
use drover_bus::output::{Chunk, Position};
use drover_bus::session::{canonical, same_agent};
use drover_bus::task::Task;
use drover_bus::text::{one_line, shorten};
use drover_bus::{Blob, Error, Span, TaskId, Timestamp, fresh_id};
use futures_util::{StreamExt, TryStreamExt, stream};
use std::time::Duration;
use tokio::time::Instant;

const DEFAULT_LINES: u64 = 200;
const LARGEST_LOG_PAGE: u64 = 4 << 20;
const LONGEST_POLL: Duration = Duration::from_secs(30);
/// How long input waits for its command to start, or to read what came before.
const INPUT_PATIENCE: Duration = Duration::from_secs(2);

/// One request, about the sessions that its caller may see.
struct Tool<'a> {
    call: &'a Call,
    config: ExecConfig,
    session: Option<String>,
    request_id: Option<String>,
}

impl Serve for Process {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<ProcessReply> {
        if !call.config.exec.allow_process {
            return Err(Error::forbidden("the process tool is turned off: [exec] allow_process is false").into());
        }
        let config = call.config.exec.overridden(self.limits);
        let tool = Tool { call, config, session: self.session, request_id: self.request_id };
        if let Action::List = self.action {
            return tool.list().await;
        }
        let task = tool.find(&self.session_id.ok_or_else(|| Error::invalid("this action needs a sessionId"))?)?;
        let id = task.task_id;
        let typed = |data: Vec<u8>| Input { data: Blob(data), ..Input::default() };
        match self.action {
            Action::List => tool.list().await,
            Action::Poll => tool.poll(task).await,
            Action::Log { offset, limit } => tool.log(task, offset, limit).await,
            Action::Screen => {
                let text = call.screen(id).await?.text;
                Ok(ProcessReply { aggregated: Some(text.clone()), ..tool.reply(&task, text) })
            }
            Action::Write { data, eof } => tool.send(task, Input { eof, ..typed(data.0) }).await,
            Action::SendKeys { literal, hex, keys } => {
                let [data, application] = [false, true].map(|mode| keys::encode(&literal, &hex, &keys, mode));
                let input = Input { application_data: Some(Blob(application?)), ..typed(data?) };
                let mut reply = tool.type_in(task, input).await?;
                for word in keys.iter().filter(|token| keys::is_plain_word(token)) {
                    reply.text += &format!("\n{:?} names no key, and was typed as text.", shorten(word, 40));
                }
                Ok(reply)
            }
            Action::Submit => tool.type_in(task, typed(b"\r".into())).await,
            Action::Paste { text, bracketed } => tool.type_in(task, typed(keys::paste(&text, bracketed))).await,
            Action::Kill if task.status.is_final() && task.facts.cancel_requested_at.is_none() => {
                Err(Error::conflict(format!("session {id} has already ended ({})", task.status)).into())
            }
            Action::Clear if !task.status.is_final() => {
                Err(Error::conflict(format!("session {id} is still running; kill it, or use remove")).into())
            }
            Action::Kill => tool.end(task, "Killed", false).await,
            Action::Clear => tool.end(task, "Cleared", true).await,
            Action::Remove => tool.end(task, "Removed", true).await,
        }
    }
}

impl Tool<'_> {
    fn may_see(&self, task: &Task) -> bool {
        let owner = canonical(&task.requester_session_key);
        self.session.as_deref().is_none_or(|session| same_agent(canonical(session), owner))
            && self.call.check_own(task.task_id).is_ok()
    }

    /// Another agent's session reads as missing.
    fn find(&self, name: &str) -> Result<Task> {
        let missing = || Error::not_found(format!("no session found for {:?}", shorten(name, 200)));
        let id = match name.parse() {
            Ok(id) => id,
            Err(_) => self.call.read(|db| lookup::by_run_id(db, name))?.ok_or_else(missing)?,
        };
        let task = self.call.read(|db| Row::find(db, id))?.map(|row| row.task).filter(|task| self.may_see(task));
        let task = task.ok_or_else(missing)?;
        if self.call.read(|db| sessions::is_gone(db, &task, Timestamp::now()))? {
            return Err(Error::not_found(format!("{}; `drover tasks show {id}` has its record", missing())).into());
        }
        Ok(task)
    }

    fn reply(&self, task: &Task, text: String) -> ProcessReply {
        let process = ProcessView {
            stdin_writable: None,
            waiting_for_input: None,
            ..view(task, &Chunk::default(), &self.config)
        };
        ProcessReply { process, text, ..ProcessReply::default() }
    }

    async fn list(&self) -> Result<ProcessReply> {
        let load = |db: &rusqlite::Connection, _: &_| {
            sessions::listed(db, Timestamp::now())?
                .into_iter()
                .map(|id| Ok(Row::load(db, id)?.task))
                .collect::<Result<Vec<_>>>()
        };
        let mut tasks = self.call.scan(load).await?;
        tasks.retain(|task| self.may_see(task));
        let describe = async |task: Task| -> Result<ProcessView> {
            let Ok(reading) = self.call.read_end(task.task_id, TAIL_CHARS).await else {
                return Ok(view(&task, &Chunk::default(), &self.config));
            };
            let view = view(&reading.latest.task, &reading.latest.chunk, &self.config);
            Ok(ProcessView { truncated: Some(reading.starts_late), tail: Some(reading.text), ..view })
        };
        let describing: Vec<_> = tasks.into_iter().map(describe).collect();
        let views: Vec<ProcessView> = stream::iter(describing).buffered(1024).try_collect().await?;
        let line = |view: &ProcessView| {
            let (id, ran) = (view.session_id.unwrap_or_default(), view.runtime_ms.unwrap_or_default().rounded());
            let waiting = if view.waiting_for_input == Some(true) { " [input-wait]" } else { "" };
            format!("{id} {:<9} {ran}{waiting} :: {}", view.status, one_line(view.name.as_deref().unwrap_or_default()))
        };
        let lines: Vec<_> = views.iter().map(line).collect();
        let text = if lines.is_empty() { "No running or recent sessions.".into() } else { lines.join("\n") };
        Ok(ProcessReply { text, sessions: Some(views), ..ProcessReply::default() })
    }

    async fn poll(&self, task: Task) -> Result<ProcessReply> {
        let (call, id) = (self.call, task.task_id);
        let deadline = call.deadline.min(Instant::now() + LONGEST_POLL);
        let wait = Span::from(deadline.saturating_duration_since(Instant::now()));
        if wait > Span::ZERO && !task.status.is_final() {
            call.writer.tell(move |core| {
                core.polled.insert(id, core.now + wait);
                Ok(())
            });
        }
        call.task_when(id, deadline, |task| task.status.is_final()).await?;
        let reading = self.take_unread(id).await?;
        let (more, end) = (reading.has_more, reading.end);
        let process = view(&reading.latest.task, &reading.latest.chunk, &self.config);
        let shown =
            if reading.text.is_empty() { "(no new output)" } else { reading.text.trim_end_matches(['\r', '\n']) };
        let left = reading.latest.chunk.total.saturating_sub(end);
        let hint = if more { format!("\n\n[{left} more bytes are unread; poll again.]") } else { String::new() };
        Ok(ProcessReply {
            text: format!("{shown}{hint}\n\n{}", state_in_words(&process)),
            process: ProcessView { truncated: Some(more || reading.cut), ..process },
            aggregated: Some(reading.text),
            more,
            ..ProcessReply::default()
        })
    }

    /// Each part of the output goes to one poll, however many come at once.
    async fn take_unread(&self, id: TaskId) -> Result<Reading> {
        let (call, most) = (self.call, self.config.pending_max_output_chars as u64);
        loop {
            let before = call.read(|db| Row::load(db, id))?.task;
            let start = call.read(|db| sessions::poll_start(db, &before, self.request_id.as_deref()))?;
            let reading = call.read_text(id, Position::Offset(start), most, None).await?;
            let (task, poll_id, end) = (reading.latest.task.clone(), self.request_id.clone(), reading.end.max(start));
            let is_idle = end == start && !task.status.is_final();
            let record = move |core: &mut crate::core::Core| {
                if task.status.is_final() {
                    core.consume_notice(id)?;
                }
                core.record_poll(&task, poll_id.as_deref(), start..end)
            };
            if is_idle || call.writer.call(record).await? {
                return Ok(reading);
            }
        }
    }

    async fn log(&self, task: Task, offset: Option<u64>, limit: Option<u64>) -> Result<ProcessReply> {
        if limit == Some(0) {
            return Err(Error::invalid("the limit must be at least 1 line").into());
        }
        let from = offset.map_or(Position::LastLines(limit.unwrap_or(DEFAULT_LINES)), Position::Line);
        let mut reading = self.call.read_text(task.task_id, from, LARGEST_LOG_PAGE, offset.and(limit)).await?;
        let (lines, more) = (reading.lines.unwrap_or_default(), reading.has_more);
        let mut next = if more { lines.first + reading.newlines } else { lines.total };
        let mut hint = String::new();
        if more && !reading.text.ends_with('\n') {
            // A page ends with a whole line. If it holds none, that line is too long for a page or runs into a cut.
            match reading.text.rfind('\n').filter(|_| reading.newlines > 0) {
                Some(last) => reading.text.truncate(last + 1),
                None => {
                    next += 1;
                    reading.text.push_str(&format!(
                        "\n[drover: line cut; `drover tasks logs {}` has all that is kept]\n",
                        task.task_id
                    ));
                }
            }
        } else if more && reading.newlines == 0 {
            next += 1;
        }
        if task.about.pty {
            reading.text = reading.text.replace("\r\n", "\n");
        }
        if offset.is_some_and(|offset| offset >= lines.total && offset > 0) {
            hint = format!("[offset {} is past the end: the log has {} lines]", offset.unwrap_or(0), lines.total);
        } else if more || (offset.is_none() && lines.first > 0) {
            let reads_on =
                if more { format!("offset {next} reads on") } else { "pass offset and limit to page".to_owned() };
            hint = format!("[showing lines {} to {} of {}; {reads_on}]", lines.first + 1, next, lines.total);
        }
        let text = match (reading.text.as_str(), hint.as_str()) {
            ("", "") => "(no output)".to_owned(),
            (text, "") | ("", text) => text.to_owned(),
            (text, hint) => format!("{}\n\n{hint}", text.trim_end_matches('\n')),
        };
        let view = view(&reading.latest.task, &reading.latest.chunk, &self.config);
        Ok(ProcessReply {
            process: ProcessView {
                truncated: Some(reading.cut || !hint.is_empty() && !reading.text.is_empty()),
                ..view
            },
            text,
            more,
            total: Some(lines.total),
            total_lines: Some(lines.total),
            total_chars: Some(reading.latest.chunk.total),
            offset: Some(lines.first),
            next_offset: more.then_some(next),
            hint: Some(hint).filter(|hint| !hint.is_empty()),
            aggregated: Some(reading.text),
            ..ProcessReply::default()
        })
    }

    async fn type_in(&self, task: Task, input: Input) -> Result<ProcessReply> {
        check_terminal(&task).map_err(|refusal| Error::conflict(format!("{refusal}, or use write")))?;
        self.send(task, input).await
    }

    async fn send(&self, task: Task, input: Input) -> Result<ProcessReply> {
        let (id, bytes, closed) =
            (task.task_id, input.data.0.len(), if input.eof { ", and ended its input" } else { "" });
        let input = Input { writer: self.request_id.clone().unwrap_or_else(fresh_id), ..input };
        if !self.call.write_input(id, None, input, Instant::now() + INPUT_PATIENCE).await?.taken {
            let message =
                format!("nothing was written: session {id} has not started, or has not read its earlier input");
            return Err(Error::conflict(message).into());
        }
        Ok(self.reply(&task, format!("Wrote {bytes} bytes to session {id}{closed}.")))
    }

    async fn end(&self, task: Task, done: &str, clear: bool) -> Result<ProcessReply> {
        let (call, id) = (self.call, task.task_id);
        if !task.status.is_final() {
            call.writer.call(move |core| core.cancel(id)).await?;
        }
        let task = call.task_when(id, call.deadline, |task| task.status.is_final()).await?;
        if clear {
            call.writer.call(move |core| core.clear_process(id)).await?;
        }
        let text = match task.status.is_final() {
            true => format!("{done} session {id}."),
            false => format!("Session {id} will be killed as soon as its worker hears."),
        };
        Ok(self.reply(&task, text))
    }
}
