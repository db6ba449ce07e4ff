//! The environment from which arguments' defaults are expanded. A flow copies the variables that they name when it
//! starts, so a nested workflow gets the same values later, even after a restore has dropped the caller's environment.

use crate::core::Core;
use crate::fault::Result;
use crate::tasks::surroundings;
use drover_bus::api::RunFlow;
use drover_bus::flow::Variables;
use drover_bus::home::MINIMAL_VARIABLES;
use drover_bus::launch::Environment;
use drover_bus::{Error, OsText};

pub struct FlowEnvironment {
    /// From `--env`. These override the caller's.
    named: Environment,
    caller: CallerEnvironment,
}

enum CallerEnvironment {
    Known(Environment),
    /// Steps get a worker's minimal environment, whose values the gateway does not know.
    NotSent,
    NotRestored,
}

fn find_variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsText> {
    environment.iter().rfind(|(known, _)| known.0 == name).map(|(_, value)| value)
}

impl FlowEnvironment {
    pub fn from_request(request: &RunFlow) -> Self {
        let caller = request.caller.as_ref().and_then(|caller| caller.env.clone());
        Self {
            named: request.options.env.iter().map(|(name, value)| (name.into(), value.clone())).collect(),
            caller: caller.map_or(CallerEnvironment::NotSent, CallerEnvironment::Known),
        }
    }

    /// `row_id` is the id of the row with the job's directory and environment.
    pub fn load_for_job(core: &Core, row_id: Option<i64>) -> Result<Self> {
        let caller = match surroundings::load_caller_env(&core.db, row_id)? {
            Some(variables) => CallerEnvironment::Known(variables),
            None if core.recovery.lacks_environment(&core.db, row_id)? => CallerEnvironment::NotRestored,
            None => CallerEnvironment::NotSent,
        };
        let shared = surroundings::load_shared(&core.db, row_id)?;
        // A job stores no PWD, though its commands have one.
        let workdir = shared.workdir.map(|workdir| ("PWD".into(), workdir));
        Ok(Self { named: workdir.into_iter().chain(shared.env).collect(), caller })
    }

    /// Fails for a variable of which it is unknown whether it is set.
    pub fn select_variables(&self, names: impl IntoIterator<Item = String>) -> Result<Variables, Error> {
        let mut variables = Variables::new();
        for name in names {
            let reject = |cause| Error::invalid(format!("an argument's default uses the variable {name}, {cause}"));
            let value = match (find_variable(&self.named, &name), &self.caller) {
                (Some(value), _) => Some(value),
                (None, CallerEnvironment::Known(caller)) => find_variable(caller, &name),
                (None, CallerEnvironment::NotSent) if name != "PWD" && !MINIMAL_VARIABLES.contains(&&*name) => None,
                (None, CallerEnvironment::NotSent) => {
                    return Err(reject("but the flow has no caller's environment; set it with --env"));
                }
                (None, CallerEnvironment::NotRestored) => {
                    return Err(reject(
                        "but the backup omitted the job's environment; run `drover resume --with-my-env`",
                    ));
                }
            };
            if let Some(value) = value {
                let value = value.to_str().ok_or_else(|| reject("whose value is not UTF-8"))?.to_owned();
                variables.insert(name, value);
            }
        }
        Ok(variables)
    }
}
