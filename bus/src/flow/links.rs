//! What each step waits for, and whether every reference will have a value when it is needed.

use super::fields::{Notes, likely, suggestion};
use super::plan::{Action, Approval, Name, Node, Plan, Setting, Source, Text};
use super::yaml::Position;
use super::{Field, Problem, Reference, bind, suspicions};
use crate::api::Severity;
use std::cell::RefCell;
use std::collections::BTreeSet;

/// Each of them is a need of every step below it.
const MOST_NAMED_BY_SETTING: usize = 100;

pub fn connect(plan: &mut Plan, problems: &RefCell<Vec<Problem>>) {
    let mut needs = vec![BTreeSet::new(); plan.nodes.len()];
    for index in 1..plan.nodes.len() {
        Checker { plan, notes: notes_of(plan, index, problems), needs: &mut needs }.step(index);
        suspicions::note(plan, index, notes_of(plan, index, problems));
    }
    for file in &plan.files {
        let notes = Notes { file: &file.path, problems, origin: plan.origin };
        Checker { plan, notes, needs: &mut needs }.list_setting(&file.setting, &plan.blocks[file.block].steps);
    }
    for block in &plan.blocks {
        // The steps so far that none of the others waits for.
        let mut last = BTreeSet::new();
        for &step in &block.steps {
            if plan.nodes[step].named_needs.is_none() {
                needs[step] = std::mem::take(&mut last);
            }
            needs[step].iter().for_each(|needed| _ = last.remove(needed));
            last.insert(step);
        }
    }
    for (index, needed) in needs.into_iter().enumerate() {
        needed.iter().for_each(|needed| plan.nodes[*needed].dependants.push(index));
        plan.nodes[index].needs = needed.into_iter().collect();
    }
    if let Some(cycle) = find_cycle(&plan.nodes) {
        let ids: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|step| plan.nodes[*step].id.as_str()).collect();
        let message = format!("these steps wait for each other, in a cycle: {}", ids.join(" -> "));
        notes_of(plan, cycle[0], problems).error(plan.nodes[cycle[0]].at, message);
    }
}

fn notes_of<'a>(plan: &'a Plan, node: usize, problems: &'a RefCell<Vec<Problem>>) -> Notes<'a> {
    Notes { file: &plan.file_of(node).path, problems, origin: plan.origin }
}

fn find_cycle(nodes: &[Node]) -> Option<Vec<usize>> {
    let mut unmet: Vec<_> = nodes.iter().map(|node| node.needs.len()).collect();
    let mut ready: Vec<_> = (0..nodes.len()).filter(|step| unmet[*step] == 0).collect();
    while let Some(step) = ready.pop() {
        for &dependant in &nodes[step].dependants {
            unmet[dependant] -= 1;
            ready.extend((unmet[dependant] == 0).then_some(dependant));
        }
    }
    // Each step that is left needs another that is left, so a long enough walk ends inside a cycle.
    let next = |step: &usize| nodes[*step].needs.iter().copied().find(|needed| unmet[*needed] > 0);
    let inside = std::iter::successors(unmet.iter().position(|unmet| *unmet > 0), next).nth(nodes.len())?;
    let rest = std::iter::successors(next(&inside), next).take_while(|step| *step != inside);
    Some([inside].into_iter().chain(rest).collect())
}

#[derive(Clone, Copy, PartialEq)]
enum Usage {
    /// `$name.word` may also be the shell's own variable.
    Command,
    Template,
    /// The text of an approval, which is asked for after its step's own work.
    Approval,
    /// It can be nothing but a reference.
    Value,
}

struct Checker<'a> {
    plan: &'a Plan,
    notes: Notes<'a>,
    needs: &'a mut [BTreeSet<usize>],
}

impl Checker<'_> {
    fn step(&mut self, index: usize) {
        let (plan, node) = (self.plan, &self.plan.nodes[index]);
        let names = &plan.blocks[node.block].names;
        for Text { text, at } in node.named_needs.iter().flatten() {
            match names.get(text) {
                Some(Name::Step { holder, .. }) => _ = self.needs[index].insert(*holder),
                _ if self.notes.is_full() => {}
                _ => {
                    let hint = suggestion(text, names.keys().map(String::as_str));
                    self.notes.error(*at, format!("`needs` names `{text}`, which is not a step beside this one{hint}"));
                }
            }
        }
        if let Some(when) = &node.when {
            self.text(index, &when.source, Usage::Value, when.references());
        }
        match &node.action {
            Action::Command(command) => {
                let mut found = Vec::new();
                let bound = bind(&command.text, |reference| {
                    found.push(*reference);
                    Ok(plan.knows(index, *reference).then(|| b"0".to_vec()))
                });
                // Each reference is searched for in the command, which only a refusal keeps short.
                match bound {
                    Ok(_) => self.text(index, command, Usage::Command, found),
                    Err(cause) => self.notes.error(command.at, cause.message),
                }
            }
            Action::Agent(agent) => self.template(index, &agent.prompt),
            Action::Input(question) => self.template(index, &question.prompt),
            _ => {}
        }
        for source in node.sources() {
            match source {
                Source::Text(text) => match Reference::whole(&text.text) {
                    Some(reference) => self.text(index, text, Usage::Value, vec![reference]),
                    None => self.template(index, text),
                },
                Source::Literal(_) => {}
            }
        }
        if let Some(Approval { prompt, preview, initiated_by, required_approver, .. }) = &node.approval {
            for text in [prompt, preview, initiated_by, required_approver].into_iter().flatten() {
                self.text(index, text, Usage::Approval, Reference::all(&text.text).collect());
            }
        }
        match &node.action {
            // A loop's settings are made for each round, and may use its item.
            Action::ForEach(each) => {
                self.list_setting(&node.setting, plan.body(&plan.nodes[each.round]).map_or(&[], |body| &body.steps));
            }
            _ => node.setting.texts().for_each(|text| self.template(index, text)),
        }
    }

    /// The setting of a file or a loop may name one of its own `steps`, for which those below it then wait.
    fn list_setting(&mut self, setting: &Setting, steps: &[usize]) {
        let (plan, mut named) = (self.plan, BTreeSet::new());
        let Some(&last) = steps.last() else { return };
        for text in setting.texts() {
            self.template(last, text);
            named.extend(plan.named_beside(last, text));
            if named.len() > MOST_NAMED_BY_SETTING {
                let message =
                    format!("the `env` and `cwd` of a list name at most {MOST_NAMED_BY_SETTING} of its steps");
                return self.notes.error(text.at, message);
            }
        }
        for &step in steps.iter().filter(|step| plan.nodes[**step].named_needs.is_some()) {
            self.needs[step].extend(named.range(..step));
        }
    }

    fn template(&mut self, node: usize, text: &Text) {
        self.text(node, text, Usage::Template, Reference::all(&text.text).collect());
    }

    fn text(&mut self, node: usize, text: &Text, usage: Usage, references: Vec<Reference>) {
        let mut seen = std::collections::HashSet::new();
        for reference in references.into_iter().filter(|reference| seen.insert(*reference)) {
            if self.notes.is_full() {
                return;
            }
            let (severity, problem) = match reference {
                Reference::Arg(_) if self.notes.is_full_of(Severity::Warn) => continue,
                Reference::Arg(name) => (Severity::Warn, self.arg(node, name, text, usage)),
                Reference::Step { id, path } => (Severity::Error, self.result(node, id, path, text, usage)),
            };
            if let Some(problem) = problem {
                let written = reference.to_string();
                self.notes.add(severity, locate(self.plan, node, text.at, &written), format!("`{written}`: {problem}"));
            }
        }
    }

    /// An argument need not be declared, so this can only be a suspicion.
    fn arg(&self, node: usize, name: &str, text: &Text, usage: Usage) -> Option<String> {
        let workflow = self.plan.file_of(node);
        let declared = || workflow.args.iter().map(|(name, _)| name.as_str());
        if declared().any(|known| known == name) || (usage == Usage::Command && self.is_variable(node, name, text)) {
            return None;
        }
        Some(format!("no argument of this name is declared{}", suggestion(name, declared())))
    }

    fn result(&mut self, node: usize, id: &str, path: &str, text: &Text, usage: Usage) -> Option<String> {
        let (plan, word) = (self.plan, path.split('.').next().unwrap_or_default());
        let field = word.parse::<Field>().ok().filter(|field| field.as_str() == word);
        let Some((_, user, name)) = plan.find(node, id) else {
            let is_text = match usage {
                Usage::Command => field.is_none() || self.is_variable(node, id, text),
                Usage::Template | Usage::Approval => field.is_none(),
                Usage::Value => false,
            };
            let visible = plan.outwards(node).flat_map(|node| plan.blocks[plan.nodes[node].block].names.keys());
            return (!is_text)
                .then(|| format!("there is no step `{id}`{}", suggestion(id, visible.map(String::as_str))));
        };
        let Some(field) = field else {
            if word == "stderr" {
                return Some("a step's result has no stderr; add `2>&1` to its command, and use `stdout`".into());
            } else if word.starts_with("exit") {
                return Some("a step's result has no exit code; use `error` or `errorMessage`".into());
            }
            let hint = likely(word, Field::ALL.iter().map(|field| field.as_str())).map(str::to_owned);
            return Some(format!("a step has no `{word}`; did you mean `{}`?", hint.unwrap_or(format!("json.{path}"))));
        };
        let &Name::Step { holder, node: named, .. } = name else { return None };
        match field {
            Field::Approved | Field::ApprovedBy if plan.nodes[named].approval.is_none() => {
                Some(format!("step `{id}` has no `approval`"))
            }
            Field::Response if !matches!(plan.nodes[named].action, Action::Input(_)) => {
                Some(format!("step `{id}` has no `input`"))
            }
            Field::Stdout | Field::Json | Field::Id if usage == Usage::Approval && holder == node => None,
            _ if holder == user => Some(format!("step `{id}` is not over when this runs")),
            _ if plan.nodes[user].named_needs.is_some() => {
                self.needs[user].insert(holder);
                None
            }
            _ => (holder > user).then(|| format!("step `{id}` comes after this one")),
        }
    }

    /// Whether the shell may have a variable of this name: in capitals, set in `env`, or a word of the command.
    fn is_variable(&self, node: usize, name: &str, command: &Text) -> bool {
        let (plan, text) = (self.plan, &command.text);
        let file = plan.file_of(node);
        let mut settings = plan.outwards(node).map(|node| &plan.nodes[node].setting).chain([&file.setting]);
        let is_word = |c: char| c.is_alphanumeric() || "_-./${".contains(c);
        let stands_alone =
            |(at, _): (usize, &str)| !text[..at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word);
        !name.contains(char::is_lowercase)
            || settings.any(|setting| setting.env.iter().any(|(known, _)| known == name))
            || text.contains(&format!("as ${name}"))
            || text.match_indices(name).any(stands_alone)
    }
}

/// Where `written` first stands at or after `from`.
pub fn locate(plan: &Plan, node: usize, from: Position, written: &str) -> Position {
    let file = plan.file_of(node);
    let mut lines = (1..).zip(file.text.lines()).skip_while(|(line, _)| *line < from.line);
    let found = lines.find_map(|(line, text)| Some((line, text[..text.find(written)?].chars().count() as u64 + 1)));
    found.map_or(from, |(line, column)| Position { line, column })
}
