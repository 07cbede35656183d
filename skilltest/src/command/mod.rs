//! The frontend for people without a Cargo project: the `skilltest` command.

mod accept;
mod batch;
mod diff;
mod doctor;
mod draft;
mod dry_run;
mod eval;
mod exit;
mod flags;
mod forge;
mod history;
mod import;
mod init;
mod judge_test;
mod list;
mod mutate;
mod overrule;
mod progress;
mod prune;
mod report;
mod retrieve;
mod review;
mod run;
mod selection;
mod terminal;
mod tune;
mod upload;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use self::exit::Exit;
use self::flags::SettingFlags;
use crate::problem::Result;
use crate::settings::{Frontend, Sources};

/// Tests Agent Skills: a real agent runs each eval case and trigger query in a clean folder.
#[derive(Parser)]
#[command(name = "skilltest", version, args_override_self = true, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The project root [default: the nearest folder with skilltest.yaml, _bmad or .git]
    #[arg(long, global = true, value_name = "FOLDER")]
    root: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Run tests
    Run(run::Run),
    /// List tests, one a line
    List(list::List),
    /// Write a first suite for a skill, and try out whether it tests anything
    Draft(draft::DraftCommand),
    /// Show what has changed in behaviour since a git revision, from the tallies and recordings
    Diff(diff::Diff),
    /// Show each test's results over the commits in git, from the tallies
    History(history::HistoryCommand),
    /// Open a run in the browser, to read its outputs, comment and overrule
    Review(review::ReviewCommand),
    /// Put your own verdict in place of the judge's, or have the judge asked again
    Overrule(overrule::Overrule),
    /// Grade a finished run again, or a document by Forge's criteria, without the agent
    Eval(eval::EvalCommand),
    /// Rebuild the report of a run, or merge several runs into one
    Report(report::ReportCommand),
    /// Take the recordings and tallies of run folders, as from other machines, into the project
    Import(import::Import),
    /// Take parts of a skill away, and list the losses that no case notices
    Mutate(mutate::Mutate),
    /// Look for a description that triggers better
    Tune(tune::Tune),
    /// Show which skills a host would select for a query
    Retrieve(retrieve::Retrieve),
    /// Accept the snapshots that await review, or keep stale recordings
    Accept(accept::Accept),
    /// List the recordings that no test uses, or remove them
    Prune(prune::Prune),
    /// Send a finished run to MLflow
    Upload(upload::Upload),
    /// Set this project up, for `cargo test` or without Cargo
    Init(init::Init),
    /// Show which agent, credentials and judge a run would use, or test the judge
    Doctor(doctor::Doctor),
    /// Print a script that completes this command in your shell
    Completions { shell: Shell },
}

const AFTER_HELP: &str = "\
Examples:
  skilltest draft skills/pdf                  Write a first suite for that skill
  skilltest run                               Run every test, and replay what is unchanged
  skilltest run skills/pdf --dry-run          Show what that skill would cost
  skilltest run --baseline without --runs 3   Does the skill help?
  skilltest run --matrix claude,codex         Compare two agents

`skilltest COMMAND -h` shows its common flags, and `--help` all that it uses. Each setting is also a
SKILLTEST_* variable, and a key in skilltest.yaml.
Exit codes: 0 passed, 1 a test failed, 2 wrong usage or no evals found, 3 something could not be tested.";

/// The entry point of the `skilltest` binary.
pub fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().collect();
    doctor::Doctor::spell_out(&mut words);
    let matches = SettingFlags::shown_by_subcommand(Arguments::command()).get_matches_from(words);
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let exit = execute(arguments).unwrap_or_else(|problem| {
        terminal::error(&problem);
        Exit::Usage
    });
    ExitCode::from(exit as u8)
}

fn execute(arguments: Arguments) -> Result<Exit> {
    let Arguments { command, root, settings } = arguments;
    let sources = Sources { root, flags: settings.0, ..Sources::of_process(Frontend::Command) };

    match command {
        Command::Run(run) => run.execute(sources),
        Command::List(list) => list.execute(sources),
        Command::Diff(diff) => diff.execute(sources),
        Command::History(history) => history.execute(sources),
        Command::Review(review) => review.execute(&sources),
        Command::Overrule(overrule) => overrule.execute(sources),
        Command::Accept(accept) => accept.execute(sources),
        Command::Eval(eval) => eval.execute(sources),
        Command::Import(import) => import.execute(sources),
        Command::Prune(prune) => prune.execute(sources),
        Command::Retrieve(retrieve) => retrieve.execute(sources),
        Command::Upload(upload) => upload.execute(&sources.load()?),
        Command::Draft(draft) => draft.execute(sources),
        Command::Init(init) => init.execute(&sources),
        Command::Doctor(doctor) => doctor.execute(sources),
        Command::Report(report) => report.execute(&sources.load()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "skilltest", &mut script);
            terminal::line(String::from_utf8_lossy(&script).trim_end());
            Ok(Exit::Passed)
        }
        Command::Mutate(mutate) => mutate.execute(sources),
        Command::Tune(tune) => tune.execute(sources),
    }
}
