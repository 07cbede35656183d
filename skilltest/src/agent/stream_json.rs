//! Reads Claude Code's `stream-json` events, which our deepagents driver prints too.

use std::collections::VecDeque;
use std::time::Duration;

use json::{Map, Value};

use super::answer::Answer;
use super::events::{Events, items, text, tokens};
use super::job::Purpose;
use super::namesake::Namesakes;
use super::session::Session;
use super::startup::Startup;
use super::usage_limit;
use crate::attempt::{Gap, Outcome, Step, ToolCall, Transcript, skill_of_file};
use crate::model::{ApiErrorKind, ApiFailure, Usage};
use crate::problem::{Problem, Result};
use crate::settings::LoadSignal;

#[derive(Default)]
pub(super) struct Stream {
    /// Whether another program imitates these events, and so may leave some out.
    is_imitation: bool,
    load_signal: LoadSignal,
    /// The ids of the latest messages. A message comes as one event per block, and its usage must count only once.
    messages: VecDeque<String>,
    /// The skill that the prompt names as a command. Its load has no event of its own.
    invoked: Option<String>,
    /// The sum of the `result` events, which replaces our running count.
    reported: Usage,
    /// The tokens of the main agent's latest answer that have been counted so far.
    counted: Usage,
    /// The number and the pause of the latest retry. A long pause is announced again as it runs down.
    retry: Option<(u64, Duration)>,
    answer: Answer,
    namesakes: Namesakes,
    startup: Startup,
    result: Option<Result<()>>,
}

impl Events for Stream {
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        if let Some(limit) = usage_limit::reached_in(event) {
            session.trouble = Some(ApiErrorKind::Rejected);
            return Err(limit);
        }
        let transcript = &mut session.transcript;
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => return self.init(event, session),
            ("system", "permission_denied") => self.deny(event, transcript),
            ("system", "api_retry") => return self.retry(event, session),
            // A forked skill has no result until the fork ends, and a trigger need not pay for that.
            ("system", "task_started")
                if matches!(session.job.purpose, Purpose::Trigger { .. }) =>
            {
                if let Some(call) = call(event, transcript).filter(|call| call.loads.is_some()) {
                    call.outcome = Outcome::Worked;
                }
            }
            ("stream_event", _) if event["parent_tool_use_id"].is_null() => {
                self.fragment(&event["event"], session)
            }
            ("assistant", _)
                if event["error"].is_string()
                    && event["parent_tool_use_id"].is_null()
                    && is_synthetic(event) =>
            {
                let words = format!("{} {}", event["error"], event["message"]["content"]);
                let status = status(&event["api_error_status"]);
                let lost_connection = (status.is_none() && event["error"] == "server_error")
                    .then_some(ApiErrorKind::Broken);
                session.trouble = ApiErrorKind::of(status, &words).or(lost_connection);
            }
            ("assistant", _) if is_synthetic(event) => {}
            ("assistant", _) => self.assistant(event, transcript, &session.skill_folders),
            ("user", _) if event["isSynthetic"] == true => {
                self.tool_results(event, transcript);
                if event["parent_tool_use_id"].is_null() {
                    self.answer.note_prompt();
                }
                return self.namesakes.check_folder(event, session);
            }
            ("user", _) => {
                self.namesakes.check_name(text(&event["tool_use_result"]["commandName"]))?;
                self.tool_results(event, transcript);
            }
            ("result", _) => self.result(event, session),
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, session: &mut Session<'_>) -> Result<()> {
        self.startup.check_pending(&session.transcript)?;
        // An imitation need not print a result: it has ended if its last step is a message.
        let has_ended =
            self.is_imitation && matches!(session.transcript.steps.last(), Some(Step::Say(_)));
        // An imitation need not print the results of calls either, so a call without one counts as having worked.
        for call in session.transcript.calls_mut().filter(|_| has_ended) {
            if call.outcome == Outcome::Unfinished {
                call.outcome = Outcome::Worked;
            }
        }
        session.conclude(self.result.take().or(has_ended.then_some(Ok(()))))
    }
}

impl Stream {
    /// A reader for another agent that imitates these events. `load_signal` names its tools that load a skill.
    pub fn like(load_signal: &LoadSignal) -> Self {
        Self { is_imitation: true, load_signal: load_signal.clone(), ..Self::default() }
    }

    fn tool_call(&self, tool: &str, input: &Value, skills: &[&str]) -> ToolCall {
        let mut call = ToolCall::new(tool, input.clone(), skills);
        let named = ["skill", "name", "command"].iter().map(|key| &input[key]);
        let mut texts = named
            .chain(input.as_object().into_iter().flat_map(|fields| fields.values()))
            .filter_map(Value::as_str);
        if self.load_signal.skill_tool.as_deref() == Some(tool) {
            call.loads = texts.next().map(str::to_owned);
        } else if self.load_signal.read_tool.as_deref() == Some(tool) {
            call.loads = texts.find_map(|path| skill_of_file(path, skills));
        }
        call
    }

    fn init(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        session.transcript.version =
            event["claude_code_version"].as_str().or(event["version"].as_str()).map(str::to_owned);
        session.transcript.model = event["model"].as_str().map(str::to_owned);
        session.note_tools(items(&event["tools"]).iter().map(text));
        self.startup = Startup::of(event)?;
        self.namesakes = Namesakes::at_start(event, session)?;
        let Some(listed) = event["skills"].as_array() else { return Ok(()) };
        // A plugin's skill is listed by its plugin and its folder, and can be invoked by other names too.
        let is_listed = |name: &str| {
            let in_plugin = session.inputs.plugin.as_ref().and_then(|plugin| {
                let folder = plugin
                    .skills
                    .get(name.strip_prefix(&format!("{}:", plugin.name)).unwrap_or(name))?;
                Some(format!("{}:{}", plugin.name, folder.file_name()))
            });
            listed.contains(&name.into())
                || in_plugin.is_some_and(|name| listed.contains(&name.into()))
        };
        let command = command_of(session.turn.message);
        if session.transcript.turns == 0 {
            command.map_or(Ok(()), |name| self.namesakes.check_name(name))?;
            self.invoked = command.filter(|name| is_listed(name)).map(str::to_owned);
        }
        let Some(skill) = session.job.purpose.skill() else { return Ok(()) };
        // `init` lists what users can invoke, which is the nearest it has to what the model sees.
        let belongs = session.is_staged(skill)
            && skill.frontmatter.as_ref().map_or(true, |frontmatter| {
                frontmatter.user_invocable && !frontmatter.waits_for_paths
            });
        if belongs && !is_listed(&skill.staged_name()) {
            return Err(Problem::new(format!("Claude Code does not list the skill `{}`", skill.name))
                .note("it skips a skill whose frontmatter it cannot read, or whose file is not named `SKILL.md`"));
        }
        Ok(())
    }

    fn retry(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        // The request that failed took time too, which the event does not give.
        session.transcript.gaps.insert(Gap::Retried);
        session.is_answering = false;
        let seconds = event["retry_delay_ms"].as_f64().unwrap_or(0.0) / 1000.0;
        let pause = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let (number, patience) =
            (tokens(&event["attempt"]), session.bill.meter.budget.settings.patience);
        let earlier = self.retry.replace((number, pause));
        if !earlier.is_some_and(|earlier| earlier.0 == number && earlier.1 > pause) {
            session.bill.waited += pause.min(patience.0);
        }
        // Only a busy API counts against `patience`. On other errors, Claude Code gives up by itself.
        let Some(status) = status(&event["error_status"])
            .filter(|status| ApiErrorKind::of(Some(*status), "") == Some(ApiErrorKind::Busy))
        else {
            return Ok(());
        };
        let cause = format!("the agent's model API answered {status}: {}", text(&event["error"]));
        if session.bill.allows_wait(&ApiFailure::new(ApiErrorKind::Busy, &cause), pause) {
            return Ok(());
        }
        Err(Problem::new(cause)
            .note(format!("raise `patience` to wait longer than {patience} for it")))
    }

    /// Reads a streamed fragment, since a message's own event has only the tokens that were known as it began.
    fn fragment(&mut self, event: &Value, session: &mut Session<'_>) {
        match text(&event["type"]) {
            "message_start" => (session.is_answering, self.counted) = (true, Usage::default()),
            "message_delta" => {
                let rest =
                    Usage::from_anthropic(&event["usage"]).unwrap_or_default().since(self.counted);
                self.counted += rest;
                self.answer.note_stop(event["delta"]["stop_reason"].as_str());
                *session.transcript.usage.get_or_insert_default() += rest;
                session.is_answering = false;
            }
            _ => {}
        }
    }

    fn assistant(&mut self, event: &Value, transcript: &mut Transcript, skills: &[&str]) {
        let (message, is_main) = (&event["message"], event["parent_tool_use_id"].is_null());
        transcript.steps.extend(self.invoked.take().map(Step::Invoke));
        if message["id"].as_str().is_none_or(|id| !self.messages.iter().any(|seen| seen == id)) {
            self.messages.push_front(text(&message["id"]).to_owned());
            // Messages of subagents may come between the blocks of one message, but never this many.
            self.messages.truncate(64);
            let usage = Usage::from_anthropic(&message["usage"]);
            transcript.begin_turn(usage);
            if is_main {
                (self.counted, self.retry) = (usage.unwrap_or_default(), None);
                self.answer.begin_message();
            }
        }
        self.answer.note_stop(message["stop_reason"].as_str().filter(|_| is_main));
        for block in items(&message["content"]) {
            match text(&block["type"]) {
                "text" => {
                    if is_main {
                        self.answer.add_text(text(&block["text"]));
                        transcript.output = self.answer.whole();
                    }
                    transcript.steps.push(Step::Say(text(&block["text"]).to_owned()));
                }
                // The newest models give what they say between tool calls in this form.
                "thinking"
                    if event["thinking_display"] == "updates"
                        && !text(&block["thinking"]).trim().is_empty() =>
                {
                    transcript.steps.push(Step::Say(text(&block["thinking"]).to_owned()));
                }
                "tool_use" => {
                    let mut call = self.tool_call(text(&block["name"]), &block["input"], skills);
                    call.id = text(&block["id"]).to_owned();
                    self.answer.note_stop(is_main.then_some("tool_use"));
                    transcript.steps.push(Step::Call(call));
                }
                _ => {}
            }
        }
    }

    fn tool_results(&self, event: &Value, transcript: &mut Transcript) {
        for block in items(&event["message"]["content"]) {
            let Some(call) = call(block, transcript) else { continue };
            call.output = match &block["content"] {
                Value::String(output) => output.clone(),
                parts => {
                    let shown = |part: &Value| match part["text"].as_str() {
                        Some(text) => text.to_owned(),
                        None => format!("({})", text(&part["type"])),
                    };
                    items(parts).iter().map(shown).collect::<Vec<_>>().join("\n")
                }
            };
            if call.outcome == Outcome::Unfinished {
                call.outcome =
                    if block["is_error"] == true { Outcome::Failed } else { Outcome::Worked };
            }
        }
    }

    fn deny(&self, denial: &Value, transcript: &mut Transcript) {
        if let Some(call) = call(denial, transcript) {
            call.outcome = Outcome::Denied;
        }
    }

    fn result(&mut self, event: &Value, session: &mut Session<'_>) {
        let transcript = &mut session.transcript;
        items(&event["permission_denials"]).iter().for_each(|denial| self.deny(denial, transcript));
        // Over several results and user turns the cost is a running total, and the usage is not.
        // For a model that it does not know, Claude Code makes a price up.
        let models = || event["modelUsage"].as_object().into_iter().flat_map(Map::values);
        let is_guessed = models().any(|model| model["costBasis"] == "unknown");
        let before = session.turn.earlier.and_then(|earlier| earlier.cost_usd).unwrap_or(0.0);
        let total = event["total_cost_usd"].as_f64().filter(|_| !is_guessed);
        transcript.cost_usd = total.map(|total| (total - before).max(0.0));
        if let Some(usage) = Usage::from_anthropic(&event["usage"]) {
            self.reported += usage;
            transcript.usage = Some(self.reported);
        }
        // Only the counts in `modelUsage` include the subagents. Like the cost, they are a running total.
        let mut all = Usage::default();
        models().for_each(|model| all += model_usage(model));
        let all =
            all.since(session.turn.earlier.and_then(|earlier| earlier.usage).unwrap_or_default());
        if all.total() > self.reported.total() {
            transcript.usage = Some(all);
        }
        session.is_answering = false;
        let said = text(&event["result"]);
        let subtype = event["subtype"].as_str().unwrap_or("success");
        // A failed request has the subtype `success` too.
        let result = if event["is_error"] == true || subtype != "success" {
            let errors: Vec<&str> = items(&event["errors"]).iter().map(text).collect();
            let causes = [said, &errors.join("; "), subtype].map(str::to_owned);
            let cause = causes.iter().find(|cause| !cause.is_empty()).map_or("", String::as_str);
            Err(Problem::new(format!("the agent failed: {cause}")))
        } else if event["stop_reason"] == "refusal" {
            Err(Problem::new("the model refused the request"))
        } else if transcript.turns == 0 {
            Err(Problem::new(format!("the agent ended without a message from a model: {said}")))
        } else {
            if !said.is_empty() {
                transcript.output = self.answer.ending_with(said);
            }
            Ok(())
        };
        if self.result.as_ref().is_none_or(Result::is_ok) {
            self.result = Some(result);
        }
    }
}

/// The name after the slash, if `message` is a command.
pub(super) fn command_of(message: &str) -> Option<&str> {
    message.strip_prefix('/')?.split_whitespace().next()
}

/// Claude Code reports a failed request as a message from no real model.
fn is_synthetic(event: &Value) -> bool {
    event["message"]["model"] == "<synthetic>"
        || (event["error"].is_string() && event["message"]["model"].is_null())
}

fn status(value: &Value) -> Option<u16> {
    value.as_u64()?.try_into().ok()
}

fn model_usage(model: &Value) -> Usage {
    Usage {
        input_tokens: tokens(&model["inputTokens"]),
        output_tokens: tokens(&model["outputTokens"]),
        cache_read_input_tokens: tokens(&model["cacheReadInputTokens"]),
        cache_creation_input_tokens: tokens(&model["cacheCreationInputTokens"]),
    }
}

fn call<'t>(about: &Value, transcript: &'t mut Transcript) -> Option<&'t mut ToolCall> {
    transcript.call_with(about["tool_use_id"].as_str()?)
}

#[cfg(test)]
mod tests {
    use json::json;

    use super::*;

    #[test]
    fn a_load_is_a_skill_call_or_a_read_of_its_file() {
        const FILE: &str = ".claude/skills/greeter/SKILL.md";
        for (tool, input, loads) in [
            ("Skill", json!({"skill": "/greeter"}), true),
            ("Read", json!({"file_path": format!("[WORKSPACE]/{FILE}")}), true),
            ("Read", json!({"file_path": "docs/greeter/SKILL.md"}), false),
            ("Bash", json!({"command": format!("ls {FILE}")}), false),
            ("Write", json!({"file_path": FILE}), false),
        ] {
            let call = Stream::default().tool_call(tool, &input, &[crate::attempt::SKILLS]);
            assert_eq!(call.loads.as_deref(), loads.then_some("greeter"), "{input}");
        }
    }
}
