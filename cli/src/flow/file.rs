//! Reading workflow files, and `drover flow check`.

use crate::app::App;
use crate::input;
use crate::render::{self, counted};
use crate::work::caller;
use anyhow::Result;
use clap::Args;
use drover_bus::Error;
use drover_bus::api::{RunFlow, Severity};
use drover_bus::flow::{Checked, LARGEST_DEFINITION, Origin, Problem, SourceFile, compile, plan_of};
use serde_json::{Map, Value};

fn text_of(path: &str) -> Result<String, Error> {
    input::text(path, LARGEST_DEFINITION)
}

fn check(path: &str) -> Result<Checked, Error> {
    Ok(compile(&SourceFile { path: path.to_owned(), text: text_of(path)? }, &text_of))
}

/// The workflow and the files that it names, if they have no error and take these arguments. Warnings go to stderr.
pub fn gather(path: &str, args: &Map<String, Value>) -> Result<Vec<SourceFile>, Error> {
    let checked = check(path)?;
    let warnings = checked.problems.iter().filter(|problem| problem.severity == Severity::Warn);
    warnings.for_each(|warning| render::note(warning.to_string()));
    let (plan, files) = checked.into_plan()?;
    plan.files[0].arguments(args.clone()).map(|_| files)
}

/// A client without a state directory sends no environment, so it adds the variables that the defaults name.
pub fn add_caller(app: &App, request: RunFlow) -> Result<RunFlow, Error> {
    let mut caller = caller(app, &request.options.workdir);
    if caller.env.is_none() {
        let names = plan_of(&request.files, Origin::New)?.list_default_variables(&request.args);
        caller.env =
            Some(names.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?.into()))).collect());
    }
    Ok(RunFlow { caller: Some(caller), ..request })
}

#[derive(Args)]
#[group(skip)]
pub struct ArgFlags {
    /// The workflow's arguments, as one JSON object
    #[arg(long, value_name = "JSON", value_parser = object)]
    args_json: Option<Map<String, Value>>,
    /// One of the workflow's arguments, as text; repeat it for several
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    arg: Vec<(String, Value)>,
}

fn object(text: &str) -> Result<Map<String, Value>, String> {
    match super::json(text)? {
        Value::Object(args) => Ok(args),
        _ => Err("it must be an object, such as {\"week\": 7}".into()),
    }
}

fn setting(text: &str) -> Result<(String, Value), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.into())).ok_or("write it as NAME=VALUE")
}

impl ArgFlags {
    pub fn into_map(self) -> Map<String, Value> {
        self.args_json.into_iter().flatten().chain(self.arg).collect()
    }
}

#[derive(Args)]
pub struct Check {
    /// Workflows in YAML or JSON; - is stdin
    #[arg(value_name = "FILE", required = true)]
    files: Vec<String>,
}

impl Check {
    pub fn run(self, app: &App) -> Result<u8> {
        let mut problems = Vec::new();
        for path in &self.files {
            problems.extend(check(path)?.problems);
        }
        let errors = problems.iter().filter(|problem| problem.severity == Severity::Error).count() as u64;
        app.print(&serde_json::json!({ "ok": errors == 0, "problems": problems }), |_| {
            let lines = problems.iter().map(Problem::to_string).map(|line| drover_bus::text::inert(&line) + "\n");
            let (files, warnings) = (self.files.len() as u64, problems.len() as u64 - errors);
            let counts = [counted(files, "file"), counted(errors, "error"), counted(warnings, "warning")];
            lines.collect::<String>() + &counts.join(" · ")
        })?;
        Ok(u8::from(errors > 0))
    }
}
