//! A checked workflow. Steps and blocks are numbered, and the same files always give the same numbers.

use super::yaml::Position;
use super::{Condition, Field, Origin, Reference, StepKind};
use crate::Span;
use serde_json::Value;
use std::collections::HashMap;

#[derive(Default)]
pub struct Plan {
    /// The first stands for the whole run, and its action is the first file.
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub files: Vec<Workflow>,
    pub(super) origin: Origin,
}

/// Text that may hold references.
#[derive(Clone, Debug)]
pub struct Text {
    pub text: String,
    pub(super) at: Position,
}

/// A `stdin`, a `for_each` or an argument: text with references, or JSON to take as it is.
pub enum Source {
    Text(Text),
    Literal(Value),
}

/// The variables and the directory that a workflow or a step sets.
#[derive(Default)]
pub struct Setting {
    pub env: Vec<(String, Text)>,
    pub cwd: Option<Text>,
    pub queue: Option<String>,
}

#[derive(Default)]
pub struct Workflow {
    pub path: String,
    pub name: Option<String>,
    /// Each with its default.
    pub args: Vec<(String, Option<Value>)>,
    pub setting: Setting,
    pub block: usize,
    pub(super) text: String,
    /// How many levels of workflows lie below it.
    pub(super) height: usize,
}

/// Steps that are started together and may wait for each other.
#[derive(Default)]
pub struct Block {
    pub file: usize,
    /// The step of the same file that holds it.
    pub owner: Option<usize>,
    pub steps: Vec<usize>,
    pub names: HashMap<String, Name>,
}

pub enum Name {
    /// `path` is from the block, and `holder` is the block's step that is or holds the one named.
    Step {
        path: String,
        node: usize,
        holder: usize,
    },
    Item,
    Index,
}

#[derive(Default)]
pub struct Node {
    pub id: String,
    /// The block that it is a step of.
    pub block: usize,
    pub action: Action,
    pub needs: Vec<usize>,
    pub dependants: Vec<usize>,
    pub setting: Setting,
    pub stdin: Option<Source>,
    pub when: Option<Condition>,
    pub approval: Option<Approval>,
    pub timeout: Option<Span>,
    pub retry: Retry,
    pub on_error: OnError,
    /// As the file gives them. `None` is after all the steps above it.
    pub(super) named_needs: Option<Vec<Text>>,
    pub(super) at: Position,
}

#[derive(Default)]
pub enum Action {
    Command(Text),
    Agent(Agent),
    #[default]
    Pass,
    Input(Question),
    Parallel {
        block: usize,
        first_wins: bool,
    },
    ForEach(Loop),
    /// One round of a loop.
    Item {
        block: usize,
    },
    Workflow {
        file: usize,
        args: Vec<(String, Source)>,
    },
}

pub struct Agent {
    pub prompt: Text,
    pub name: Option<String>,
    pub schema: Option<Value>,
}

pub struct Question {
    pub prompt: Text,
    pub schema: Value,
    pub defaults: Option<Value>,
    pub expires: Option<Span>,
}

pub struct Loop {
    pub items: Source,
    /// The node of its rounds.
    pub round: usize,
    pub item_var: String,
    pub index_var: String,
    pub batch_size: u32,
    pub pause: Span,
    pub concurrency: u32,
}

#[derive(Default)]
pub struct Approval {
    pub prompt: Option<Text>,
    pub items: Option<Vec<Value>>,
    pub preview: Option<Text>,
    pub initiated_by: Option<Text>,
    pub required_approver: Option<Text>,
    pub require_different_approver: bool,
    pub expires: Option<Span>,
}

#[derive(Default)]
pub struct Retry {
    /// Counting the first. Zero is as one.
    pub attempts: u32,
    pub backoff: Backoff,
    pub delay: Span,
    pub longest_delay: Span,
    pub jitter: bool,
    /// Also after a lost task, which may still be running.
    pub lost: bool,
}

words! {
    #[derive(Default)]
    Backoff as "backoff" {
        #[default]
        Fixed = "fixed",
        Exponential = "exponential",
    }
}

words! {
    #[derive(Default)]
    OnError as "on_error" {
        #[default]
        Stop = "stop",
        Continue = "continue",
        SkipRest = "skip_rest",
    }
}

impl Setting {
    pub(super) fn texts(&self) -> impl Iterator<Item = &Text> {
        self.env.iter().map(|(_, value)| value).chain(&self.cwd)
    }
}

impl Node {
    pub(super) fn sources(&self) -> Vec<&Source> {
        let mut sources: Vec<_> = self.stdin.iter().collect();
        match &self.action {
            Action::ForEach(each) => sources.push(&each.items),
            Action::Workflow { args, .. } => sources.extend(args.iter().map(|(_, source)| source)),
            _ => {}
        }
        sources
    }
}

impl Action {
    pub fn kind(&self) -> StepKind {
        match self {
            Self::Command(_) => StepKind::Command,
            Self::Agent(_) => StepKind::Agent,
            Self::Pass => StepKind::Gate,
            Self::Input(_) => StepKind::Input,
            Self::Parallel { .. } => StepKind::Parallel,
            Self::ForEach(_) => StepKind::ForEach,
            Self::Item { .. } => StepKind::Item,
            Self::Workflow { .. } => StepKind::Workflow,
        }
    }
}

impl Plan {
    /// The file that a step is written in.
    pub fn file_of(&self, node: usize) -> &Workflow {
        &self.files[self.blocks[self.nodes[node].block].file]
    }

    /// The block that a step runs. A loop has one for each round instead.
    pub fn body(&self, node: &Node) -> Option<&Block> {
        match node.action {
            Action::Parallel { block, .. } | Action::Item { block } => Some(&self.blocks[block]),
            Action::Workflow { file, .. } => Some(&self.blocks[self.files[file].block]),
            _ => None,
        }
    }

    /// The step, and then the steps of its file that hold it.
    pub fn outwards(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| self.blocks[self.nodes[*node].block].owner)
    }

    /// What `name` means to a step: how many levels out it is found, the step at that level, and the meaning.
    pub fn find(&self, node: usize, name: &str) -> Option<(usize, usize, &Name)> {
        let in_block =
            |(out, node): (usize, usize)| Some((out, node, self.blocks[self.nodes[node].block].names.get(name)?));
        self.outwards(node).enumerate().find_map(in_block)
    }

    /// The steps of `node`'s own list that `text` refers to.
    pub fn named_beside(&self, node: usize, text: &Text) -> impl Iterator<Item = usize> {
        Reference::all(&text.text).filter_map(move |reference| match reference {
            Reference::Step { id, .. } => match self.find(node, id)? {
                (0, _, Name::Step { holder, .. }) => Some(*holder),
                _ => None,
            },
            Reference::Arg(_) => None,
        })
    }

    /// Whether a step's reference names a declared argument, or a field of something that the step can see.
    pub(super) fn knows(&self, node: usize, reference: Reference) -> bool {
        match reference {
            Reference::Arg(name) => self.file_of(node).args.iter().any(|(known, _)| known == name),
            Reference::Step { id, path } => {
                self.find(node, id).is_some()
                    && path.split('.').next().is_some_and(|word| word.parse::<Field>().is_ok())
            }
        }
    }
}
