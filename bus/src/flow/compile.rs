//! From workflow files to a plan, or to a list of what is wrong with them.

use super::fields::{Fields, Notes};
use super::plan::{Action, Block, Loop, Name, Node, Plan, Text, Workflow};
use super::yaml::{Position, Shape, Yaml};
use super::{SourceFile, arguments, links, settings};
use crate::api::Severity;
use crate::text::without_bom;
use crate::{Error, Result, Span};
use serde::Serialize;
use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};

/// For a workflow and all the files that it names, together.
pub const LARGEST_DEFINITION: usize = 4 << 20;
const MOST_STEPS: usize = 10_000;
const DEEPEST_WORKFLOW: usize = 8;

/// A stored definition may predate a check, and must still load with the meaning that it had.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin {
    #[default]
    New,
    Stored,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub severity: Severity,
    pub file: String,
    pub line: u64,
    pub column: u64,
    pub message: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let word = if self.severity == Severity::Error { "error" } else { "warning" };
        write!(f, "{}:{}:{}: {word}: {}", self.file, self.line, self.column, self.message)
    }
}

pub struct Checked {
    plan: Plan,
    pub problems: Vec<Problem>,
}

impl Checked {
    /// The plan with the files that it was made from, or all of the errors in one.
    pub fn into_plan(self) -> Result<(Plan, Vec<SourceFile>)> {
        let errors = self.problems.iter().filter(|problem| problem.severity == Severity::Error);
        let errors: Vec<_> = errors.map(Problem::to_string).collect();
        if !errors.is_empty() {
            return Err(Error::invalid(errors.join("\n")));
        }
        let source = |file: &Workflow| SourceFile { path: file.path.clone(), text: file.text.clone() };
        let files = self.plan.files.iter().map(source).collect();
        Ok((self.plan, files))
    }
}

/// `load` gives the text of a file that a `workflow` step names.
pub fn compile(first: &SourceFile, load: &dyn Fn(&str) -> Result<String>) -> Checked {
    compile_with_origin(first, load, Origin::New)
}

fn compile_with_origin(first: &SourceFile, load: &dyn Fn(&str) -> Result<String>, origin: Origin) -> Checked {
    let problems = RefCell::default();
    let root = Node { action: Action::Workflow { file: 0, args: Vec::new() }, ..Node::default() };
    let plan = Plan { nodes: vec![root], origin, ..Plan::default() };
    let mut compiler = Compiler { plan, problems: &problems, load, open: Vec::new(), bytes: 0 };
    compiler.file(&first.path, &first.text);
    let mut plan = compiler.plan;
    links::connect(&mut plan, &problems);
    let mut problems: Vec<Problem> = problems.into_inner();
    problems.sort_by(|one, other| (&one.file, one.line, one.column).cmp(&(&other.file, other.line, other.column)));
    Checked { plan, problems }
}

/// For files that were gathered by an earlier `compile`.
pub fn plan_of(files: &[SourceFile], origin: Origin) -> Result<Plan> {
    let first = files.first().ok_or_else(|| Error::invalid("there is no workflow file"))?;
    let load = |path: &str| match files.iter().find(|file| file.path == path) {
        Some(file) => Ok(file.text.clone()),
        None => Err(Error::invalid(format!("{path} is not among the files that were given"))),
    };
    compile_with_origin(first, &load, origin).into_plan().map(|(plan, _)| plan)
}

/// `name` as seen from the file `from`.
fn beside(from: &str, name: &str) -> String {
    let mut path = PathBuf::new();
    for part in Path::new(from).with_file_name("").join(name).components() {
        match part {
            Component::ParentDir if path.file_name().is_some() => drop(path.pop()),
            Component::CurDir => {}
            part => path.push(part),
        }
    }
    path.to_string_lossy().into_owned()
}

struct Compiler<'a> {
    plan: Plan,
    problems: &'a RefCell<Vec<Problem>>,
    load: &'a dyn Fn(&str) -> Result<String>,
    /// The files being read, outermost first.
    open: Vec<usize>,
    bytes: usize,
}

impl Compiler<'_> {
    fn file(&mut self, path: &str, text: &str) -> usize {
        let file = self.plan.files.len();
        let notes = Notes { file: path, problems: self.problems, origin: self.plan.origin };
        self.open.push(file);
        let block = self.block(None);
        self.bytes += text.len();
        let text = without_bom(text).replace("\r\n", "\n");
        let parsed = match self.bytes > LARGEST_DEFINITION {
            true => Err((Position::default(), "a workflow and those that it names hold at most 4 MiB".into())),
            false => Yaml::parse(&text),
        };
        for (at, written) in parsed.iter().flat_map(|yaml| yaml.find_split_numbers(&text)) {
            let advice = "write a number without separators, or put the value in quotes";
            notes.reject_if_new(at, format!("inside {{…}} YAML ends `{written}` at its comma; {advice}"));
        }
        self.plan.files.push(Workflow { path: path.to_owned(), block, text, ..Workflow::default() });
        let yaml = parsed.map_err(|(at, why)| notes.error(at, why)).ok();
        if let Some(fields) = yaml.as_ref().and_then(|yaml| Fields::of(notes, "a workflow", yaml)) {
            let workflow = &mut self.plan.files[file];
            (workflow.name, workflow.setting) = (fields.string("name"), settings::setting(&fields));
            workflow.args = arguments::read_declarations(&fields);
            if let Some(limit) = fields.get("cost_limit") {
                notes.add(
                    Severity::Warn,
                    limit.at,
                    "`cost_limit` is not enforced: drover does not count a model's cost",
                );
            }
            self.steps(&fields, "steps", block);
            fields.finish();
        }
        self.open.pop();
        file
    }

    fn block(&mut self, owner: Option<usize>) -> usize {
        self.plan.blocks.push(Block { file: self.open.last().copied().unwrap_or(0), owner, ..Block::default() });
        self.plan.blocks.len() - 1
    }

    fn steps(&mut self, holder: &Fields, key: &'static str, block: usize) {
        let steps = holder.list(key).unwrap_or_default();
        if steps.is_empty() {
            holder.missing(&format!("`{key}` must list at least one step"));
        }
        for yaml in steps {
            if self.plan.nodes.len() > MOST_STEPS {
                return holder.notes.error(yaml.at, format!("a workflow has at most {MOST_STEPS} steps"));
            }
            if let Some(fields) = Fields::of(holder.notes, "a step", yaml) {
                self.step(&fields, block, key == "branches");
                fields.finish();
            }
        }
    }

    fn name(&mut self, notes: Notes, at: Position, block: usize, id: &str, name: Name) {
        if self.plan.blocks[block].names.insert(id.to_owned(), name).is_some() {
            notes.error(at, format!("the id `{id}` is used twice"));
        }
    }

    fn step(&mut self, fields: &Fields, block: usize, is_branch: bool) {
        let (notes, index) = (fields.notes, self.plan.nodes.len());
        let Text { text: id, at } = fields.text("id").unwrap_or(Text { text: String::new(), at: fields.at });
        if id.trim().is_empty() || id.len() > 100 || id.contains(|c: char| c == '/' || c.is_control()) {
            notes.error(at, "a step needs an `id` of up to 100 characters, without a `/`");
        } else {
            self.name(notes, at, block, &id, Name::Step { path: id.clone(), node: index, holder: index });
        }
        let mut node = Node { id, block, ..settings::common(fields) };
        if is_branch {
            node.named_needs.get_or_insert_default();
        }
        self.plan.nodes.push(node);
        self.plan.blocks[block].steps.push(index);

        let actions = ["run", "command", "pipeline", "workflow", "parallel", "for_each", "agent", "input"];
        let given: Vec<_> = actions.into_iter().filter(|key| fields.get(key).is_some()).collect();
        let has_approval = self.plan.nodes[index].approval.is_some();
        let action = match given[..] {
            [] if has_approval => None,
            [] => refuse(fields, "this step does nothing; give it `run`, `agent`, `approval`, `input` or other steps"),
            ["input"] if has_approval => refuse(fields, "a step has `input` or `approval`, not both"),
            [key @ ("run" | "command")] => match fields.text(key) {
                Some(blank) if blank.text.trim().is_empty() => refuse(fields, "the command is empty"),
                command => command.map(Action::Command),
            },
            ["pipeline"] => fields.text("pipeline").and_then(|pipeline| refuse_pipeline(notes, &pipeline)),
            ["workflow"] => self.workflow(fields),
            ["parallel"] => fields.map("parallel").map(|parallel| self.parallel(parallel, index)),
            ["for_each"] => self.for_each(fields, index),
            ["agent"] => settings::agent(fields),
            ["input"] => fields.map("input").and_then(settings::input),
            _ => refuse(fields, &format!("a step does one thing, and this has `{}`", given.join("` and `"))),
        };
        self.plan.nodes[index].action = action.unwrap_or_default();
    }

    fn parallel(&mut self, fields: Fields, node: usize) -> Action {
        words! {
            Wait as "wait" { All = "all", Any = "any" }
        }
        let (block, first_wins) = (self.block(Some(node)), fields.parsed("wait") == Some(Wait::Any));
        let own = &mut self.plan.nodes[node].timeout;
        *own = own.iter().copied().chain(settings::timeout(&fields)).min();
        self.steps(&fields, "branches", block);
        // The steps that follow name a branch by its id alone.
        let (outer, group) = (self.plan.nodes[node].block, self.plan.nodes[node].id.clone());
        for branch in self.plan.blocks[block].steps.clone() {
            let (id, at) = (self.plan.nodes[branch].id.clone(), self.plan.nodes[branch].at);
            self.name(
                fields.notes,
                at,
                outer,
                &id,
                Name::Step { path: format!("{group}/{id}"), node: branch, holder: node },
            );
        }
        fields.finish();
        Action::Parallel { block, first_wins }
    }

    fn for_each(&mut self, fields: &Fields, node: usize) -> Option<Action> {
        let (rounds, round) = (self.block(Some(node)), self.plan.nodes.len());
        let block = self.block(Some(round));
        self.plan.nodes.push(Node { block: rounds, action: Action::Item { block }, ..Node::default() });
        let item_var = fields.string("item_var").unwrap_or("item".into());
        let index_var = fields.string("index_var").unwrap_or("index".into());
        self.name(fields.notes, fields.at, block, &item_var, Name::Item);
        self.name(fields.notes, fields.at, block, &index_var, Name::Index);
        self.steps(fields, "steps", block);
        let items = fields.get("for_each")?;
        if let Shape::Map(_) = items.shape {
            fields.notes.error(items.at, "`for_each` must be a list, or a reference to one");
        }
        Some(Action::ForEach(Loop {
            items: settings::source(fields.notes, items),
            round,
            item_var,
            index_var,
            batch_size: fields.number("batch_size", 1, 10_000).unwrap_or(1),
            pause: fields.millis("pause_ms", 0).unwrap_or(Span::ZERO),
            concurrency: fields.number("concurrency", 1, 10_000).unwrap_or(1),
        }))
    }

    fn workflow(&mut self, fields: &Fields) -> Option<Action> {
        let args = fields.map("workflow_args").map_or(&[][..], |args| args.entries);
        let Text { text: name, at } = fields.text("workflow")?;
        let path = beside(fields.notes.file, name.trim());
        let file = match self.plan.files.iter().position(|file| beside("", &file.path) == path) {
            _ if name.contains('$') => {
                Err("a workflow's path takes no reference: it is read when the run starts".into())
            }
            Some(file) if self.open.contains(&file) => Err(format!("{path} runs itself through this step, in a cycle")),
            known if self.open.len() + known.map_or(0, |file| self.plan.files[file].height) >= DEEPEST_WORKFLOW => {
                Err(format!("workflows nest at most {DEEPEST_WORKFLOW} deep"))
            }
            Some(file) => Ok(file),
            None => (self.load)(&path).map(|text| self.file(&path, &text)).map_err(|cause| cause.message),
        };
        let file = file.map_err(|why| fields.notes.error(at, why)).ok()?;
        let (caller, height) = (*self.open.last()?, self.plan.files[file].height + 1);
        self.plan.files[caller].height = self.plan.files[caller].height.max(height);
        let names = args.iter().map(|arg| (arg.key.clone(), serde_json::Value::Null)).collect();
        if let Err(cause) = self.plan.files[file].arguments(names) {
            fields.notes.error(at, cause.message);
        }
        let args = args.iter().map(|arg| (arg.key.clone(), settings::source(fields.notes, &arg.value))).collect();
        Some(Action::Workflow { file, args })
    }
}

fn refuse(fields: &Fields, why: &str) -> Option<Action> {
    fields.missing(why);
    None
}

fn refuse_pipeline(notes: Notes, pipeline: &Text) -> Option<Action> {
    let words = shlex::split(&pipeline.text).unwrap_or_else(|| pipeline.text.split(' ').map(Into::into).collect());
    let stages: Vec<_> =
        words.split(|word| word == "|").filter_map(|stage| stage.first().map(String::as_str)).collect();
    let stages = stages.join(", ");
    notes.error(pipeline.at, format!("Lobster's `pipeline` stages are not supported ({stages}); use `run` or `agent`"));
    None
}
