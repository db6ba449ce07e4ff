//! Steps that hold other steps: a workflow, a `parallel`, a `for_each` and each of its rounds.

use super::agenda::Work;
use super::run::Run;
use super::scope::{Datum, Scope};
use super::steps::{Halt, ROOT, StepRow, join};
use super::values::{Role, Values, as_items, catch_too_large, check_size, last_result};
use crate::core::Core;
use crate::fault::Result;
use drover_bus::flow::plan::{Action, Loop, OnError, Source};
use drover_bus::flow::{StepKind, StepStatus, parse_json};
use drover_bus::{Error, to_json};
use serde_json::{Map, Value};
use std::collections::HashSet;

const MOST_ITEMS: usize = 10_000;
/// Loops and nested workflows multiply, so this bounds what one flow can make of a small file.
const MOST_ROWS: usize = 100_000;

impl Core {
    /// Starts the members that need nothing. In a flow that is retried, those that are done stay so.
    pub(super) fn open_group(&mut self, run: &Run, group: &mut StepRow) -> Result<()> {
        let (plan, node) = (&run.plan, &run.plan.nodes[group.node]);
        let mut members = StepRow::members(&self.db, run.key, &group.path)?;
        if members.is_empty() {
            self.make_members(run, group)?;
            members = StepRow::members(&self.db, run.key, &group.path)?;
        }
        // A failure that skipped the rest must not free it now.
        let is_left = |member: &StepRow| match member.status {
            StepStatus::Succeeded | StepStatus::Skipped => false,
            _ => !member.facts.tolerated || plan.nodes[member.node].on_error == OnError::SkipRest,
        };
        let left = members.iter().filter(|member| is_left(member));
        let left: HashSet<_> = left.map(|member| (member.node, member.position)).collect();
        let left_nodes: HashSet<_> = left.iter().map(|(node, _)| *node).collect();
        for member in members.iter_mut().filter(|member| is_left(member)) {
            member.reset();
            member.unmet = match &node.action {
                Action::ForEach(each) => member
                    .position
                    .checked_sub(each.concurrency)
                    .is_some_and(|before| left.contains(&(each.round, before)))
                    .into(),
                _ => plan.nodes[member.node].needs.iter().filter(|needed| left_nodes.contains(needed)).count() as u32,
            };
            member.update(&self.db)?;
            if member.unmet == 0 {
                group.facts.open += 1;
                self.agenda.add(member, Work::Start);
            }
        }
        if group.facts.open == 0 {
            self.agenda.add(group, Work::Close);
        }
        group.due_at = run.get_group_timeout(group).map(|timeout| self.deadline_in(timeout));
        self.save_step(group)
    }

    fn make_members(&mut self, run: &Run, group: &mut StepRow) -> Result<()> {
        let (plan, node) = (&run.plan, &run.plan.nodes[group.node]);
        match &node.action {
            Action::ForEach(each) => return self.make_rounds(run, group, each),
            Action::Workflow { file, args } if group.path != ROOT => {
                let (scope, mut given) = (Scope::of(self, run, group)?, Map::new());
                for (name, source) in args {
                    let value = match source {
                        _ if let Some(list) = scope.find_list_argument(source) => list,
                        Source::Text(text) => String::from_utf8_lossy(&scope.filled(text)?).into(),
                        Source::Literal(value) => value.clone(),
                    };
                    given.insert(name.clone(), value);
                }
                let args = match &run.settings.variables {
                    Some(variables) => plan.files[*file].expand_arguments(given, variables)?,
                    None => plan.files[*file].arguments(given)?,
                };
                Values::of(&self.db, group).put_json(Role::Given, &args.into())?;
            }
            _ => {}
        }
        let steps = plan.body(node).map_or(&[][..], |block| &block.steps);
        self.count_rows(group, steps.len())?;
        let path = |node: &usize| join(&group.path, &plan.nodes[*node].id);
        for (position, index) in steps.iter().enumerate() {
            let (member, place) = (&plan.nodes[*index], (position, *index));
            let needs: Vec<_> = member.needs.iter().map(path).collect();
            StepRow::insert(&self.db, run.key, &path(index), place, member.action.kind(), &needs)?;
        }
        Ok(())
    }

    fn make_rounds(&mut self, run: &Run, group: &mut StepRow, each: &Loop) -> Result<()> {
        let scope = Scope::of(self, run, group)?;
        let items = match scope.find_list_argument(&each.items) {
            Some(list) => Some(list),
            None => match scope.value(Some(&each.items))? {
                // Such as a step's stdout, or an argument that was given as text.
                Datum::Bytes(text) => parse_json(&text).ok(),
                datum => datum.into_json(),
            },
        };
        let Some(Value::Array(items)) = items else {
            return Err(Error::invalid("the value of its `for_each` is not a JSON array").into());
        };
        if items.len() > MOST_ITEMS {
            return Err(
                Error::too_large(format!("a loop takes at most {MOST_ITEMS} items, not {}", items.len())).into()
            );
        }
        items.iter().try_for_each(drover_bus::flow::check_depth)?;
        self.count_rows(group, items.len())?;
        let path = |index: usize| join(&group.path, &index.to_string());
        for (index, item) in items.iter().enumerate() {
            let needs = Vec::from_iter(index.checked_sub(each.concurrency as usize).map(path));
            StepRow::insert(&self.db, run.key, &path(index), (index, each.round), StepKind::Item, &needs)?;
            Values { db: &self.db, flow: run.key, path: &path(index) }.put(Role::Given, to_json(item).as_bytes())?;
        }
        Ok(())
    }

    fn count_rows(&self, group: &mut StepRow, more: usize) -> Result<()> {
        let mut other = (group.path != ROOT).then(|| StepRow::load(&self.db, group.flow, ROOT)).transpose()?;
        let root = other.as_mut().unwrap_or(group);
        root.facts.rows += more;
        if root.facts.rows > MOST_ROWS {
            return Err(Error::too_large(format!("a flow runs at most {MOST_ROWS} steps in all")).into());
        }
        root.update(&self.db)
    }

    pub(super) fn close_group(&mut self, run: &Run, group: &mut StepRow) -> Result<()> {
        let node = &run.plan.nodes[group.node];
        group.due_at = None;
        let may_retry = self.may_retry_group(run, group)?;
        let unfinished = "flow = ? AND parent = ? AND status IN ('pending', 'cancelled') LIMIT 1";
        let is_cut_short = group.facts.stopping
            || (group.facts.winding_down && !StepRow::select(&self.db, unfinished, (run.key, &group.path))?.is_empty());
        match group.facts.halt.clone() {
            Some(Halt::Failed(why)) => return self.fail_step(run, group, why, may_retry),
            Some(Halt::TimedOut) => {
                return self.fail_step(
                    run,
                    group,
                    format!("timed out after {}", run.get_group_timeout(group).unwrap_or_default()),
                    may_retry,
                );
            }
            None | Some(Halt::SkipRest) if is_cut_short => {
                return self.end_step(run, group, StepStatus::Cancelled);
            }
            _ => {}
        }
        if group.facts.halt.is_some() {
            for mut member in
                StepRow::select(&self.db, "flow = ? AND parent = ? AND status = 'pending'", (run.key, &group.path))?
            {
                (member.status, member.facts.ended_at) = (StepStatus::Skipped, Some(self.now));
                member.update(&self.db)?;
            }
        }
        let values = Values::of(&self.db, group);
        match (&node.action, &group.facts.halt) {
            (Action::Parallel { .. }, Some(Halt::Won(path))) => {
                let winner = StepRow::load(&self.db, run.key, path)?;
                if let Ok(stdout) = catch_too_large(Values::of(&self.db, &winner).stdout())? {
                    values.put(Role::Stdout, &stdout)?;
                }
                values.put_or_omit(Role::Json, self.gather([winner], true, &mut 0).map(Value::Object))?;
            }
            (Action::Parallel { .. }, _) => {
                let branches = StepRow::members(&self.db, run.key, &group.path)?;
                values.put_or_omit(Role::Json, self.gather(branches, false, &mut 0).map(Value::Object))?;
            }
            (Action::ForEach(each), _) => values.put_or_omit(Role::Json, self.gather_rounds(group, each))?,
            (Action::Workflow { .. }, _) if group.path != ROOT => {
                let output = last_result(&self.db, run.key, &group.path, u32::MAX).map(as_items);
                if output.as_ref().is_ok_and(Vec::is_empty) {
                    values.put(Role::Stdout, b"")?;
                }
                let unwrap_single =
                    |mut items: Vec<Value>| if items.len() == 1 { items.remove(0) } else { items.into() };
                values.put_or_omit(Role::Json, output.map(unwrap_single))?;
            }
            _ => {}
        }
        self.complete_step(run, group)
    }

    /// The JSON of each member that succeeded, by its id. `bytes` counts them, to stop early at the limit.
    fn gather(
        &self,
        members: impl IntoIterator<Item = StepRow>,
        takes_text: bool,
        bytes: &mut usize,
    ) -> Result<Map<String, Value>> {
        let mut gathered = Map::new();
        for member in members.into_iter().filter(|member| member.status == StepStatus::Succeeded) {
            let values = Values::of(&self.db, &member);
            let value = if takes_text { values.result()?.or(Some("".into())) } else { values.json()?.ok() };
            *bytes += value.as_ref().map_or(0, |json| to_json(json).len());
            check_size(*bytes)?;
            gathered.extend(value.map(|value| (member.id().to_owned(), value)));
        }
        Ok(gathered)
    }

    fn gather_rounds(&self, group: &StepRow, each: &Loop) -> Result<Value> {
        let mut bytes = 0;
        let round = |round: StepRow| {
            let item = Values::of(&self.db, &round).get_json(Role::Given)?.unwrap_or_default();
            let mut result =
                Map::from_iter([(each.item_var.clone(), item), (each.index_var.clone(), round.position.into())]);
            result.extend(self.gather(StepRow::members(&self.db, round.flow, &round.path)?, true, &mut bytes)?);
            Ok(Value::Object(result))
        };
        StepRow::members(&self.db, group.flow, &group.path)?.into_iter().map(round).collect()
    }
}
