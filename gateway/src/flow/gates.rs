//! Approvals and inputs. A step that waits for a person is only a row, so it holds no slot.

use super::lookup::Handle;
use super::run::Run;
use super::scope::Scope;
use super::steps::StepRow;
use super::store::StoredFlow;
use super::values::{Role, Values, as_items, catch_too_large};
use super::view::open_gates;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Columns, Sql};
use drover_bus::api::AnswerFlow;
use drover_bus::flow::plan::{Approval, Question, Text};
use drover_bus::flow::{Flow, FlowView, Gate, GateKind, StepStatus, schema, text_of};
use drover_bus::session::check_name;
use drover_bus::text::{one_line, shorten};
use drover_bus::{Error, Span, to_json};
use rusqlite::Connection;
use std::convert::identity;

const LARGEST_ITEMS: usize = 64 << 10;
const LONGEST_TEXT: usize = 2000;

fn excerpt(text: &str) -> Option<String> {
    Some(shorten(text.trim(), LONGEST_TEXT)).filter(|text| !text.is_empty())
}

fn gate(run: &Run, step: &StepRow, kind: GateKind, prompt: &str) -> Gate {
    Gate {
        kind,
        flow_id: run.flow.flow_id.clone(),
        step: step.path.clone(),
        token: format!("g{}", &uuid::Uuid::new_v4().simple().to_string()[20..]),
        prompt: shorten(prompt.trim(), LONGEST_TEXT),
        preview: None,
        items: None,
        response_schema: None,
        defaults: None,
        initiated_by: None,
        required_approver: None,
        require_different_approver: false,
        expires_at: None,
    }
}

fn check_approver(gate: &Gate, by: Option<&str>) -> Result<(), Error> {
    let why = match (&gate.required_approver, by) {
        (Some(required), _) if by != Some(required) => format!("needs the approval of {required:?}"),
        _ if gate.require_different_approver && (by.is_none() || by == gate.initiated_by.as_deref()) => {
            "needs the approval of someone other than who started it".into()
        }
        _ => return Ok(()),
    };
    Err(Error::forbidden(format!("step `{}` {why}; say who approves with --by", gate.step)))
}

/// The gate that the request means, among those that are open.
fn chosen(db: &Connection, stored: &StoredFlow, request: &AnswerFlow) -> Result<Gate> {
    let (id, status) = (&stored.flow.flow_id, stored.flow.status);
    let sql = "SELECT gate FROM flow_gates WHERE token = ?";
    if let Some(gate) = db.first(sql, [&request.lookup], |row| row.json::<Option<Gate>>(0))? {
        let spent = || format!("the token {} was used or has expired; flow {id} is {status}", request.lookup);
        return Ok(gate.ok_or_else(|| Error::conflict(spent()))?);
    }
    let mut gates = open_gates(db, stored.key, -1)?;
    if let Some(step) = &request.step {
        // A step that has this very path is the one meant, even if it no longer waits.
        let ending = StepRow::find(db, stored.key, step)?.is_none().then(|| format!("/{step}"));
        gates.retain(|gate| gate.step == *step || ending.as_ref().is_some_and(|ending| gate.step.ends_with(ending)));
    }
    let steps: Vec<_> = gates.iter().take(10).map(|gate| gate.step.as_str()).collect();
    let message = match (steps.len(), &request.step) {
        (1, _) => return Ok(gates.remove(0)),
        (0, Some(step)) => format!("step {step:?} of flow {id} waits for no answer"),
        (0, None) => format!("flow {id} is {status}, and waits for no answer"),
        _ => {
            format!("flow {id} waits at several steps ({}); name one with --step, or give its token", steps.join(", "))
        }
    };
    Err(Error::conflict(message).into())
}

impl Core {
    pub(super) fn ask_for_approval(&mut self, run: &Run, step: &mut StepRow, approval: &Approval) -> Result<()> {
        let values = Values::of(&self.db, step);
        let (result, scope) = (catch_too_large(values.json())?, Scope::of(self, run, step)?);
        let is_result_omitted = result.is_err();
        let json = result.ok().and_then(Result::ok);
        let filled = |text: &Option<Text>| text.as_ref().map(|text| scope.words(text)).transpose();
        let name = |text: &Option<Text>| -> Result<Option<String>> {
            match (text, filled(text)?) {
                (Some(text), Some(name)) if name.trim().is_empty() => {
                    Err(Error::invalid(format!("the name {:?} in its `approval` is empty", text.text)).into())
                }
                (_, name) => Ok(name.map(|name| name.trim().to_owned())),
            }
        };
        let (initiated_by, required_approver) = (name(&approval.initiated_by)?, name(&approval.required_approver)?);
        // A command may word the question itself.
        let worded = json.iter().flat_map(|json| [&json["requiresApproval"], json]);
        let worded = worded.into_iter().find(|own| own["prompt"].as_str().is_some_and(|prompt| !prompt.is_empty()));
        let own = |key: &str| worded.and_then(|own| own[key].as_str()).map(str::to_owned);
        let prompt = own("prompt").or(filled(&approval.prompt)?).unwrap_or_else(|| format!("Approve {}?", step.id()));
        let preview = match own("preview").or(filled(&approval.preview)?) {
            Some(preview) => preview,
            None => catch_too_large(values.stdout())?.map_or_else(identity, String::from_utf8_lossy_owned),
        };
        let items = match worded {
            Some(own) => Some(own["items"].as_array().cloned().unwrap_or_default()),
            None => approval.items.clone().or_else(|| (!is_result_omitted).then(|| as_items(json.clone()))),
        };
        // The file's rule on who may approve is not for a command's output to loosen.
        let differs = worded.is_some_and(|own| own["requireDifferentApprover"] == true);
        step.facts.initiated_by = initiated_by.or(run.settings.initiated_by.clone()).or(own("initiatedBy"));
        let gate = Gate {
            preview: excerpt(&preview),
            items: items.filter(|items| to_json(items).len() <= LARGEST_ITEMS),
            initiated_by: step.facts.initiated_by.clone(),
            required_approver: required_approver.or(own("requiredApprover")),
            require_different_approver: approval.require_different_approver || differs,
            ..gate(run, step, GateKind::Approval, &prompt)
        };
        self.open_gate(run, step, gate, approval.expires)
    }

    pub(super) fn ask_for_input(&mut self, run: &Run, step: &mut StepRow, question: &Question) -> Result<()> {
        let subject = catch_too_large(Values::of(&self.db, step).get_json(Role::Subject))?;
        let gate = Gate {
            preview: excerpt(&subject.map_or_else(identity, |subject| subject.as_ref().map_or_default(text_of))),
            response_schema: Some(question.schema.clone()),
            defaults: question.defaults.clone(),
            ..gate(run, step, GateKind::Input, &Scope::of(self, run, step)?.words(&question.prompt)?)
        };
        self.open_gate(run, step, gate, question.expires)
    }

    fn open_gate(&mut self, run: &Run, step: &mut StepRow, mut gate: Gate, expires: Option<Span>) -> Result<()> {
        let expires = expires.filter(|expires| *expires > Span::ZERO);
        gate.expires_at = expires.map(|expires| self.now + expires);
        (step.status, step.due_at) = (StepStatus::Waiting, expires.map(|expires| self.deadline_in(expires)));
        self.db
            .run("INSERT INTO flow_gates VALUES (?, ?, ?, ?)", (&gate.token, run.key, &step.path, to_json(&gate)))?;
        // Nobody would learn of it otherwise, so no notify policy keeps this back.
        let preview = gate.preview.as_ref().map_or_default(|preview| format!("\n{}", shorten(preview, 500)));
        let detail = format!("{} Answer with {}.{preview}", one_line(&gate.prompt), gate.ways_to_answer());
        let (route, what) = (run.settings.private_route.as_ref(), format!("needs {}", gate.kind));
        self.notify_flow(&run.flow, route, crate::delivery::Kind::Personal, &what, &detail)?;
        self.save_step(step)
    }

    pub(super) fn close_gate(&self, step: &StepRow) -> Result<()> {
        let sql = "UPDATE flow_gates SET gate = NULL WHERE flow = ? AND path = ? AND gate IS NOT NULL";
        self.db.run(sql, (step.flow, &step.path)).map(drop)
    }

    pub(super) fn expire_gate(&mut self, run: &Run, step: &mut StepRow) -> Result<()> {
        self.fail_step(run, step, "nobody answered before it expired".into(), false)
    }

    fn answer_gate(&mut self, key: i64, request: AnswerFlow) -> Result<()> {
        let stored = StoredFlow::load(&self.db, key)?;
        if stored.has_served(&self.db, request.request_id.as_deref())? {
            return Ok(());
        }
        let (gate, by) = (chosen(&self.db, &stored, &request)?, request.by.as_deref().map(str::trim));
        by.map(|by| check_name("approver's name", by, 200)).transpose()?;
        if !request.approve {
            let by = by.map_or_default(|by| format!(" by {by}"));
            stored.note_served(&self.db, request.request_id.as_deref())?;
            return self.cancel_flow(key, &format!("step `{}` was rejected{by}", gate.step));
        }
        check_approver(&gate, by)?;
        let (run, mut step) = (self.run_of(key)?, StepRow::load(&self.db, key, &gate.step)?);
        let refusal = |why: &str| Error::invalid(format!("step `{}` {why}", gate.step));
        match (&gate.response_schema, request.response.or(gate.defaults.clone())) {
            (None, None) => step.facts.approved = true,
            (None, Some(_)) => return Err(refusal("asks for approval, and takes no response").into()),
            (Some(_), None) => return Err(refusal("asks for input; give it with --response-json").into()),
            (Some(expected), Some(response)) => {
                let misfit = |why| refusal(&format!("needs a response that fits its schema: {why}"));
                schema::validate(expected, &response).map_err(misfit)?;
                Values::of(&self.db, &step).put_json(Role::Response, &response)?;
            }
        }
        step.facts.approved_by = by.map(str::to_owned);
        stored.note_served(&self.db, request.request_id.as_deref())?;
        self.contain(key, |core| core.end_step(&run, &mut step, StepStatus::Succeeded))
    }
}

/// Closed to tasks: a step or an agent must not approve its own work.
impl Serve for AnswerFlow {
    async fn serve(self, call: &Call) -> Result<FlowView> {
        let by_token = call.read(|db| db.value("SELECT flow FROM flow_gates WHERE token = ?", [&self.lookup]))?;
        let handle = by_token.map_or_else(|| call.own_flow(&self.lookup), |key| Ok(Handle::Stored(key)))?;
        let Handle::Stored(key) = handle else {
            return Err(Error::conflict("a mirrored flow has no gates; see `drover approvals list`").into());
        };
        call.writer.call(move |core| core.answer_gate(key, self)).await?;
        call.flow_when(handle, Flow::is_at_rest).await.map_err(Fault::after_commit)
    }
}
