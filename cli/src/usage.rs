//! Parsing the command line, and refusing one that is wrong or ambiguous.

use crate::args::Cli;
use crate::report;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
use drover_bus::Error;
use drover_bus::text::without_credentials;

pub fn parse() -> Cli {
    let mut command = Cli::command();
    let parsed = command.try_get_matches_from_mut(std::env::args_os()).and_then(|mut matches| {
        check_flags_come_first(&mut command, &matches)?;
        Cli::from_arg_matches_mut(&mut matches)
    });
    parsed.unwrap_or_else(|usage| refuse_usage(&with_pointer(usage)))
}

/// In `drover submit ./report --delay 1h` the flag could be either program's.
fn check_flags_come_first(command: &mut Command, matches: &ArgMatches) -> Result<(), clap::Error> {
    let Some((name, matches)) = matches.subcommand() else { return Ok(()) };
    let Some(command) = command.find_subcommand_mut(name) else { return Ok(()) };
    let trailing = command.get_positionals().find(|argument| argument.is_trailing_var_arg_set());
    let Some(words) = trailing.and_then(|argument| matches.get_raw(argument.get_id().as_str())) else { return Ok(()) };
    if std::env::args_os().nth_back(words.len()).is_some_and(|before| before == "--") {
        return Ok(());
    }
    let mut flags = words.filter_map(|word| word.to_str()?.strip_prefix("--")?.split('=').next());
    let is_ours = |flag: &&str| *flag != "help" && command.get_arguments().any(|known| known.get_long() == Some(flag));
    let Some(flag) = flags.find(is_ours) else { return Ok(()) };
    let message =
        format!("--{flag} follows the command; put it first if it is drover's, or write -- before the command if not");
    Err(command.error(ErrorKind::ArgumentConflict, message))
}

/// For the names that other tools have taught people.
fn with_pointer(mut usage: clap::Error) -> clap::Error {
    let first = std::env::args_os().nth(1).unwrap_or_default();
    let meant = match first.to_str() {
        Some(verb @ ("list" | "show" | "logs" | "cancel" | "retry" | "watch" | "audit")) => format!("tasks {verb}"),
        Some("start") => "up".into(),
        Some("stop") => "down".into(),
        _ => return usage,
    };
    usage.insert(ContextKind::SuggestedSubcommand, ContextValue::String(meant));
    usage
}

fn refuse_usage(usage: &clap::Error) -> ! {
    let wants_json = std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json");
    let typed = usage.render().to_string();
    let text = without_credentials(&typed);
    if wants_json && usage.use_stderr() {
        let problem = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        report(&Error::invalid(drover_bus::text::one_line(problem)), true);
        std::process::exit(2);
    }
    if usage.use_stderr() && text != typed {
        eprint!("{text}");
        std::process::exit(2);
    }
    usage.exit()
}
