//! What references come to, as one step sees them, and the variables and directory that it inherits.

use super::run::Run;
use super::steps::{ROOT, StepRow, join, split};
use super::values::{Role, Values};
use crate::core::Core;
use crate::fault::{Fault, Result};
use drover_bus::flow::plan::{Action, Name, Node, Plan, Setting, Source, Text};
use drover_bus::flow::{Condition, Field, Reference, StepStatus, arg_variable, fill, find_path, text_of};
use drover_bus::{Error, OsText, to_json};
use serde_json::{Map, Value};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

#[derive(Clone)]
pub enum Datum {
    /// Output, which need not be UTF-8.
    Bytes(Vec<u8>),
    Json(Value),
    /// Of a step that was skipped or has failed, or a field that does not apply.
    Nothing,
    /// JSON that is not there, with the reason.
    Absent(String),
}

impl Datum {
    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Json(json) => text_of(&json).into(),
            Self::Nothing | Self::Absent(_) => Vec::new(),
        }
    }

    pub fn into_json(self) -> Option<Value> {
        match self {
            Self::Bytes(bytes) => Some(Value::from(String::from_utf8_lossy(&bytes))),
            Self::Json(value) => Some(value),
            Self::Nothing | Self::Absent(_) => None,
        }
    }

    fn size(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Json(json) => to_json(json).len(),
            Self::Nothing | Self::Absent(_) => 0,
        }
    }

    /// Also gives the end of `keys` that is plain text.
    fn at(self, keys: &str) -> (Self, &str) {
        let found = match self {
            Self::Json(json) if !keys.is_empty() => find_path(&json, keys).map(|(part, rest)| (part.clone(), rest)),
            Self::Bytes(_) if !keys.is_empty() => None,
            whole => return (whole, ""),
        };
        found.map_or((Self::Absent("nothing is at that path".into()), ""), |(json, rest)| (Self::Json(json), rest))
    }
}

/// The small values that were taken from the results of steps that have succeeded. Without it, each round of a loop
/// would parse a large output again for one key of it.
#[derive(Default)]
pub struct Resolved(RefCell<HashMap<Place, (Datum, usize)>>);

/// A flow, one of its steps, and a path into that step's result.
type Place = (i64, String, String);

impl Resolved {
    const LARGEST: usize = 16 << 10;

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// `resolve` also gives the end of `path` that is plain text.
    fn get_or<'p>(
        &self,
        step: &StepRow,
        path: &'p str,
        resolve: impl FnOnce() -> Result<(Datum, &'p str)>,
    ) -> Result<(Datum, &'p str)> {
        let place = (step.flow, step.path.clone(), path.to_owned());
        if let Some((datum, used)) = self.0.borrow().get(&place) {
            return Ok((datum.clone(), &path[*used..]));
        }
        let (datum, text) = resolve()?;
        if step.status == StepStatus::Succeeded && datum.size() <= Self::LARGEST {
            self.0.borrow_mut().insert(place, (datum.clone(), path.len() - text.len()));
        }
        Ok((datum, text))
    }
}

fn why_no_result(step: &StepRow) -> String {
    match (step.status, &step.facts.error) {
        (StepStatus::Failed, Some(error)) => format!("step `{}` failed: {error}", step.path),
        (status, _) => format!("step `{}` was {status}", step.path),
    }
}

/// What a step's task gets from the steps and workflows around it.
#[derive(Default)]
pub struct Inherited {
    pub env: BTreeMap<OsText, OsText>,
    /// Relative to the flow's own directory.
    pub cwd: Option<PathBuf>,
    pub queue: Option<String>,
}

/// A setting, and from how many groups further out its references are read.
struct Owned<'a> {
    setting: &'a Setting,
    level: usize,
    /// For the setting of a file or a loop: the step of its list that is, or holds, the one that inherits.
    member: Option<usize>,
}

impl Owned<'_> {
    /// A value that is made from a step of the list is for the steps below that one.
    fn applies(&self, plan: &Plan, text: &Text) -> bool {
        self.member.is_none_or(|member| plan.named_beside(member, text).all(|named| named < member))
    }
}

pub struct Scope<'a> {
    core: &'a Core,
    run: &'a Run,
    step: &'a StepRow,
    /// The path of the step that runs this one's file.
    workflow: &'a str,
    args: Map<String, Value>,
}

fn outside(path: &str, levels: usize) -> &str {
    (0..levels).fold(path, |path, _| split(path).0)
}

impl<'a> Scope<'a> {
    pub fn of(core: &'a Core, run: &'a Run, step: &'a StepRow) -> Result<Self> {
        let workflow = outside(&step.path, run.plan.outwards(step.node).count());
        let args = match (Values { db: &core.db, flow: step.flow, path: workflow }).get_json(Role::Given)? {
            Some(Value::Object(args)) => args,
            _ => Map::new(),
        };
        Ok(Self { core, run, step, workflow, args })
    }

    /// `None` if `id` is no step that is over. Also gives the end of `path` that is plain text.
    fn lookup<'p>(&self, id: &str, path: &'p str) -> Result<Option<(Datum, &'p str)>> {
        let (field, keys) = path.split_at(path.find('.').unwrap_or(path.len()));
        let field = field.parse().ok();
        let Some(((out, _, name), field)) = self.run.plan.find(self.step.node, id).zip(field) else { return Ok(None) };
        let group = outside(&self.step.path, out + 1);
        let variable = |value: Value| match field {
            Field::Json => Datum::Json(value),
            Field::Stdout => Datum::Bytes(text_of(&value).into()),
            _ => Datum::Nothing,
        };
        let datum = match name {
            _ if field == Field::Id => Datum::Json(Value::from(id)),
            Name::Index => variable(Value::from(split(group).1.parse::<u64>().unwrap_or_default())),
            Name::Item => variable(
                Values { db: &self.core.db, flow: self.step.flow, path: group }
                    .get_json(Role::Given)?
                    .unwrap_or_default(),
            ),
            Name::Step { path: named, holder, .. } => {
                let find = |path: &str| -> Result<_> {
                    let step = StepRow::find(&self.core.db, self.step.flow, &join(group, path))?;
                    Ok(step.filter(|step| step.facts.ended_at.is_some()))
                };
                // An approval may speak of its own step's result.
                let own = (self.step.facts.has_result && join(group, named) == self.step.path).then_some(self.step);
                // A branch may never have run, if its group was skipped or has failed.
                let over =
                    find(named)?.map_or_else(|| find(&self.run.plan.nodes[*holder].id), |step| Ok(Some(step)))?;
                let Some(step) = own.or(over.as_ref()) else { return Ok(None) };
                let not_json = |why| {
                    Error::invalid(format!(
                        "`${id}.{path}` has no value, since the output of `{id}` is not JSON: {why}"
                    ))
                };
                let resolve = || Ok(self.field_of(step, field)?.map_err(not_json)?.at(keys));
                return self.core.agenda.resolved.get_or(step, path, resolve).map(Some);
            }
        };
        Ok(Some(datum.at(keys)))
    }

    /// The inner error says why the output is not JSON.
    fn field_of(&self, step: &StepRow, field: Field) -> Result<Result<Datum, String>> {
        let (values, facts) = (Values::of(&self.core.db, step), &step.facts);
        let (flag, text) =
            (|is_set: bool| is_set.then_some(Value::Bool(true)), |text: &Option<String>| text.clone().map(Value::from));
        let has_result =
            step.status == StepStatus::Succeeded || (step.status == StepStatus::Running && facts.has_result);
        let value = match field {
            Field::Skipped => flag(step.status == StepStatus::Skipped),
            Field::Error => flag(step.status == StepStatus::Failed),
            Field::ErrorMessage => text(&facts.error),
            Field::Approved => flag(facts.approved),
            Field::ApprovedBy => text(&facts.approved_by),
            Field::InitiatedBy => text(&facts.initiated_by),
            Field::Id => None,
            Field::Stdout if !has_result => None,
            _ if !has_result => return Ok(Ok(Datum::Absent(why_no_result(step)))),
            Field::Stdout => return Ok(Ok(Datum::Bytes(values.stdout()?))),
            Field::Json => return Ok(values.json()?.map(Datum::Json)),
            Field::Response => values.get_json(Role::Response)?,
            Field::Subject => values.get_json(Role::Subject)?,
        };
        Ok(Ok(value.map_or(Datum::Nothing, Datum::Json)))
    }

    /// `None` leaves the reference as it is written. One whose end is plain text is shortened.
    fn datum(&self, reference: &mut Reference) -> Result<Option<Datum>> {
        let (id, path) = match *reference {
            Reference::Arg(name) => {
                return Ok(self.args.get(name).map(|value| Datum::Bytes(self.run.format_argument(value).into())));
            }
            Reference::Step { id, path } => (id, path),
        };
        let Some((datum, text)) = self.lookup(id, path)? else { return Ok(None) };
        *reference = Reference::Step { id, path: &path[..path.len() - text.len()] };
        match datum {
            Datum::Absent(why) => Err(Error::invalid(format!("`{reference}` has no value: {why}")).into()),
            Datum::Nothing if matches!(path, "approved" | "skipped") => Ok(Some(Datum::Json(Value::from(false)))),
            datum => Ok(Some(datum)),
        }
    }

    /// Runs `write`, which can pass on only refusals, with a way to look up text. A fault of the ledger comes out as itself.
    pub fn with_text<'t, T>(
        &self,
        write: impl FnOnce(&mut dyn FnMut(&mut Reference<'t>) -> Result<Option<Vec<u8>>, Error>) -> Result<T, Error>,
    ) -> Result<T> {
        let mut fault = None;
        let written = write(&mut |reference| {
            let datum = self.datum(reference).map_err(|cause| fault = Some(cause));
            datum.map(|datum| datum.map(Datum::into_bytes)).map_err(|()| Error::invalid(reference.to_string()))
        });
        written.map_err(|refusal| fault.unwrap_or(Fault::Refused(refusal)))
    }

    pub fn filled(&self, text: &Text) -> Result<Vec<u8>> {
        self.with_text(|text_of| fill(&text.text, text_of))
    }

    /// For a person to read.
    pub fn words(&self, text: &Text) -> Result<String> {
        Ok(String::from_utf8_lossy_owned(self.filled(text)?))
    }

    pub fn value(&self, source: Option<&Source>) -> Result<Datum> {
        match source {
            None => Ok(Datum::Nothing),
            Some(Source::Literal(value)) => Ok(Datum::Json(value.clone())),
            Some(Source::Text(text)) => {
                if let Some(whole) = Reference::whole(&text.text) {
                    let mut used = whole;
                    let datum = self.datum(&mut used)?;
                    if used == whole {
                        return Ok(datum.unwrap_or(Datum::Nothing));
                    }
                }
                self.filled(text).map(Datum::Bytes)
            }
        }
    }

    /// The list, if `source` is one reference to an argument that is a list.
    pub fn find_list_argument(&self, source: &Source) -> Option<Value> {
        let Source::Text(text) = source else { return None };
        self.args.get(Reference::parse_whole_arg(&text.text)?).filter(|value| value.is_array()).cloned()
    }

    pub fn holds(&self, condition: &Condition) -> Result<bool> {
        condition.holds(&|id, path| {
            let found = self.lookup(id, path)?.filter(|(_, text)| text.is_empty());
            Ok(found.and_then(|(datum, _)| datum.into_json()))
        })
    }

    /// The settings of the step, of those that hold it and of its file, innermost first.
    fn settings(&self) -> Vec<Owned<'a>> {
        let (plan, chain) = (&self.run.plan, self.run.plan.outwards(self.step.node).collect::<Vec<_>>());
        let of_list = |setting, level: usize| Owned { setting, level, member: Some(chain[level]) };
        let of_step = |(level, node): (usize, &usize)| match &plan.nodes[*node] {
            // Between a loop and its steps is the round.
            Node { action: Action::ForEach(_), setting, .. } => of_list(setting, level.saturating_sub(2)),
            Node { setting, .. } => Owned { setting, level, member: None },
        };
        let file = plan.file_of(self.step.node);
        chain.iter().enumerate().map(of_step).chain([of_list(&file.setting, chain.len() - 1)]).collect()
    }

    /// As the step that is `level` groups further out sees it, so that no inner name hides the one that is meant.
    fn filled_at(&self, level: usize, text: &Text) -> Result<Vec<u8>> {
        if level == 0 || !text.text.contains('$') {
            return self.filled(text);
        }
        let outer = StepRow::load(&self.core.db, self.step.flow, outside(&self.step.path, level))?;
        Scope::of(self.core, self.run, &outer)?.filled(text)
    }

    pub fn inherited(&self) -> Result<Inherited> {
        let mut inherited = match self.workflow {
            ROOT => Inherited::default(),
            path => {
                Scope::of(self.core, self.run, &StepRow::load(&self.core.db, self.step.flow, path)?)?.inherited()?
            }
        };
        inherited.env.insert("LOBSTER_ARGS_JSON".into(), to_json(&self.args).into());
        inherited.env.extend(
            self.args.iter().map(|(name, value)| (arg_variable(name).into(), self.run.format_argument(value).into())),
        );
        let settings = self.settings();
        for owned in settings.iter().rev() {
            for (name, value) in owned.setting.env.iter().filter(|(_, value)| owned.applies(&self.run.plan, value)) {
                inherited.env.insert(name.into(), OsString::from_vec(self.filled_at(owned.level, value)?).into());
            }
        }
        let cwd = settings.iter().find_map(|owned| {
            Some((owned.level, owned.setting.cwd.as_ref().filter(|cwd| owned.applies(&self.run.plan, cwd))?))
        });
        if let Some((level, cwd)) = cwd {
            let mut path = self.filled_at(level, cwd)?;
            // A path that a step printed ends in a newline.
            path.pop_if(|last| *last == b'\n');
            if path.is_empty() {
                return Err(Error::invalid(format!("its `cwd`, {}, is empty", cwd.text)).into());
            }
            inherited.cwd = Some(inherited.cwd.unwrap_or_default().join(OsString::from_vec(path)));
        }
        inherited.queue = settings.iter().find_map(|owned| owned.setting.queue.clone()).or(inherited.queue);
        Ok(inherited)
    }
}
