//! The built-in agent: a small tool loop over the model client. It has no shell.

mod files;
mod skills;
mod tools;

use std::time::Instant;

use json::json;

use self::files::Files;
use self::skills::Skills;
use self::tools::Toolbox;
use super::driver::{Driver, ModelNames, Profile};
use super::job::Purpose;
use super::quirks::Quirks;
use super::session::{Session, too_many_turns};
use crate::attempt::{Outcome, Step, ToolCall, Transcript, stream};
use crate::model::{
    ApiErrorKind, Call, Client, MODEL_VARIABLES, Message, Reply, Request, Stop, ToolResult,
};
use crate::problem::{Problem, Result};
use crate::settings::{Provider, Settings};

const MAX_TURNS: u32 = 30;

/// The system prompt does not mention skills: told to load one that fits, small models load one for any request.
const ROLE: &str = "You are a capable assistant. Use a tool only if the request needs one. When you are done, answer briefly.";

pub(super) const PROFILE: Profile = Profile {
    providers: &[Provider::Anthropic, Provider::Vertex, Provider::OpenAi],
    noticed: |settings| {
        json!({
            "max_turns": settings.agents.max_turns,
            "max_tokens": settings.api.max_tokens,
            "temperature": settings.api.temperature,
            "preload_skill": settings.agents.preload_skill,
            "tools": settings.processes.tools.run_skill_allowlist,
            "env_passthrough": settings.processes.env_passthrough,
        })
    },
    models: ModelNames::Api,
    variables: MODEL_VARIABLES,
    uses_provider: true,
    reads_agent_folders: false,
    uses_retrieval: true,
    quirks: Quirks {
        refusals: &[
            "there is no tool `",
            "there is no script '",
            "script '*' is ",
            "the arguments are not a JSON object",
            "this call was cut off",
            "`*` is an instruction-only skill",
        ],
        ends_answers: true,
        ..Quirks::NONE
    },
    // The built-in agent preloads the skill itself, so the prompt stays as it is.
    invoke: |_, _, prompt| Some(prompt.to_owned()),
    ..Profile::new(|settings, _| Builtin::find(settings))
};

struct Builtin {
    client: Client,
    /// Whether `run_skill` is offered even if no skill has a script, as the host behind `skills_dir` does.
    always_runs_skills: bool,
}

impl Builtin {
    fn find(settings: &Settings) -> Result<Box<dyn Driver>> {
        let client =
            Client::new(settings.agents.model.as_deref(), &settings.api, &settings.project)?;
        Ok(Box::new(Self { client, always_runs_skills: settings.selection.skills_dir.is_some() }))
    }

    fn ask(&self, request: Request<'_>, session: &mut Session<'_>) -> Result<Reply> {
        let timeout = session.deadline().saturating_duration_since(Instant::now());
        let reply = self.client.ask(request, timeout, session.bill.meter).map_err(|error| {
            // The client has already waited out any outage, so only a rejection is reported as API trouble.
            session.trouble = error.is_rejection().then_some(ApiErrorKind::Rejected);
            if error.has_timed_out { session.timed_out() } else { error.into() }
        })?;
        session.transcript.cost_usd = session.bill.note_paid(&reply);
        session.transcript.begin_turn(reply.usage);
        if !reply.text.trim().is_empty() {
            session.step(Step::Say(reply.text.clone()))?;
        }
        Ok(reply)
    }
}

impl Driver for Builtin {
    fn describe(&self) -> String {
        self.client.describe()
    }

    fn priced_model(&self) -> Option<&str> {
        Some(&self.client.options.model)
    }

    fn run(&self, session: &mut Session<'_>) -> Result<()> {
        let Session { job, workspace, settings, .. } = *session;
        session.transcript.version = Some(env!("CARGO_PKG_VERSION").to_owned());
        session.transcript.model = Some(self.client.options.model.clone());

        let files = Files::new(workspace, job.mounts);
        let mut skills = Skills::find(session, &files)?;
        let mut loaded = None;
        let system = match job.purpose {
            Purpose::Judge { system } => system.to_owned(),
            // Only an eval preloads its skill. A trigger with the skill loaded would test nothing.
            Purpose::Eval { skill } if job.invokes_skill => {
                let name = skill.staged_name();
                let unreadable = || Problem::new(format!("cannot read the skill `{name}`"));
                let instructions = skills.preload(&name).ok_or_else(unreadable)?;
                if session.turn.earlier.is_none() {
                    session.step(Step::Invoke(name.clone()))?;
                }
                loaded = Some(name);
                format!("Follow this skill:\n\n{instructions}")
            }
            Purpose::Eval { .. } | Purpose::Trigger { .. } => ROLE.to_owned(),
        };
        let home = job.mounts.map(|mounts| format!("The workspace is {}.", mounts.workspace));
        let system = job
            .system
            .into_iter()
            .chain([&*system])
            .chain(home.as_deref())
            .collect::<Vec<_>>()
            .join("\n\n");
        let system = workspace.secrets.text(&system);
        let may_write = !session.is_judge();
        let mut toolbox = Toolbox {
            files: &files,
            skills: &skills,
            loaded,
            may_write,
            always_runs_skills: self.always_runs_skills,
            workspace,
            deadline: session.deadline(),
        };
        let tools = toolbox.definitions();
        // `skill` and `run_skill` always count as offered, since they are absent only when no staged skill needs them.
        session.note_tools(tools.iter().map(|tool| tool.name).chain(["skill", "run_skill"]));

        let mut messages =
            session.turn.earlier.map_or(Vec::new(), |earlier| history(job.prompt, earlier));
        messages.push(Message::User(session.turn.message.to_owned()));
        let max_turns = settings.max_turns.map_or(MAX_TURNS, u32::from);
        for _ in 0..max_turns {
            let request = Request {
                system: &system,
                messages: &messages,
                tools: &tools,
                schema: None,
                is_repeated: true,
            };
            let reply = self.ask(request, session)?;
            match reply.stop {
                Stop::Refused => return Err(Problem::new("the model refused the request")),
                Stop::Truncated if reply.calls.is_empty() => {
                    let problem = Problem::new("the model's answer was cut off");
                    return Err(problem.note("raise `max_tokens`"));
                }
                Stop::Finished if reply.calls.is_empty() => return finish(reply.text, session),
                Stop::Truncated | Stop::Finished => {}
            }
            toolbox.deadline = session.deadline();
            let mut results = Vec::new();
            for (position, call) in (1..).zip(&reply.calls) {
                let result = match &call.input {
                    // The arguments of a call that was cut off may still parse, and yet hold only half a file.
                    _ if reply.stop == Stop::Truncated && position == reply.calls.len() => Err(
                        "this call was cut off before its end and did not run; make a shorter one"
                            .to_owned(),
                    ),
                    input if input.is_object() => toolbox.call(&call.tool, input)?,
                    _ => Err("the arguments are not a JSON object; make the call again".to_owned()),
                };
                let outcome = if result.is_ok() { Outcome::Worked } else { Outcome::Failed };
                let output = result.unwrap_or_else(|error| format!("Error: {error}"));
                let output = workspace.secrets.text(&output).into_owned();
                let loads =
                    toolbox.skill_loaded_by(&call.tool, &call.input, &session.skill_folders);
                session.step(Step::Call(ToolCall {
                    id: call.id.clone(),
                    tool: call.tool.clone(),
                    input: call.input.clone(),
                    loads,
                    outcome,
                    output: output.clone(),
                    is_examined: false,
                }))?;
                if session.has_triggered() {
                    return Ok(());
                }
                let is_error = outcome != Outcome::Worked;
                results.push(ToolResult { id: call.id.clone(), output, is_error });
            }
            if session.has_seen_enough() {
                return Ok(());
            }
            messages.extend([Message::Assistant(reply), Message::Results(results)]);
        }
        Err(too_many_turns(max_turns))
    }
}

/// The messages that led to `transcript`.
fn history(prompt: &str, transcript: &Transcript) -> Vec<Message> {
    let mut messages = vec![Message::User(prompt.to_owned())];
    for steps in
        transcript.steps.chunk_by(|_, next| !matches!(next, Step::Turn(_) | Step::Reply(_)))
    {
        let mut reply = Reply::default();
        let mut results = Vec::new();
        for step in steps {
            match step {
                Step::Reply(text) => messages.push(Message::User(text.clone())),
                Step::Say(text) => reply.text += text,
                Step::Call(call) => {
                    let id = format!("call_{}_{}", messages.len(), results.len());
                    let ToolCall { tool, input, output, outcome, .. } = call.clone();
                    reply.calls.push(Call { id: id.clone(), tool, input });
                    results.push(ToolResult { id, output, is_error: outcome != Outcome::Worked });
                }
                Step::Turn(_) | Step::Invoke(_) => {}
            }
        }
        messages.extend(
            (!reply.text.is_empty() || !results.is_empty()).then_some(Message::Assistant(reply)),
        );
        messages.extend((!results.is_empty()).then_some(Message::Results(results)));
    }
    messages
}

fn finish(output: String, session: &mut Session<'_>) -> Result<()> {
    if output.trim().is_empty() && session.transcript.turns == 1 {
        return Err(Problem::new("the model answered with nothing"));
    }
    session.transcript.output = output;
    session.transcript.status = Some(0);
    session.log(&stream::result_event(&session.transcript).to_string())
}
