//! The builder of a case.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use json::json;

use super::attempt::Attempt;
use super::fake::{Fake, FakeTool};
use super::function::Function;
use super::libtest::{self, ThisTest, caller};
use super::setup;
use crate::document::Origin;
use crate::engine::{Engine, OpenCase};
use crate::files::{digest, slashed};
use crate::settings::{Baseline, Seconds};
use crate::suite::AgentTask;
use crate::suite::id_from_text;
use crate::suite::{
    Case, CaseEnvironment, Grading, InputFile, InputSource, Marks, Mock, RustBody, SimulatedUser,
    Subject, Task, Test, command_name,
};

type Setup = Arc<dyn Fn(&Path) + Send + Sync>;

/// An eval case that is put together at run time, in any `#[test]`.
///
/// ```no_run
/// let attempt = skilltest::Eval::new("tidy-csv", "Clean up pets.csv")
///     .file_with("pets.csv", "name\n\nRex\n")
///     .run();
/// assert_eq!(attempt.file("pets.csv"), "name\nRex\n");
/// attempt.judge("The answer says how many rows were removed");
/// ```
///
/// Its recording is named after what is asked and not after the test. So all tests that build the
/// same `Eval` share one attempt and pay once, in whichever process they run.
#[derive(Clone)]
#[must_use = "an `Eval` does nothing until `run` or `check` is called"]
pub struct Eval {
    skill: String,
    origin: Origin,
    task: AgentTask,
    user_turns: Option<usize>,
    environment: CaseEnvironment,
    setups: Vec<Setup>,
    timeout: Option<Seconds>,
    runs: Option<u32>,
    marks: Marks,
}

impl Eval {
    /// A case in which an agent that has `skill` is asked `prompt`.
    #[track_caller]
    pub fn new(skill: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self {
            skill: skill.into(),
            origin: caller().into(),
            task: AgentTask { prompt: prompt.into(), ..AgentTask::default() },
            user_turns: None,
            environment: CaseEnvironment::default(),
            setups: Vec::new(),
            timeout: None,
            runs: None,
            marks: Marks::default(),
        }
    }

    /// Adds a file or a folder to the workspace, at the path as written. It is looked for in the
    /// skill's `evals` folder, the skill and the project root.
    #[track_caller]
    pub fn file(self, path: impl AsRef<Path>) -> Self {
        self.input(path.as_ref(), InputSource::Same)
    }

    /// Adds a file with this text to the workspace.
    #[track_caller]
    pub fn file_with(self, path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        self.input(path.as_ref(), InputSource::Inline(text.into()))
    }

    /// Gives the agent a further skill, by its name or its folder.
    #[track_caller]
    pub fn skill(mut self, name: impl Into<String>) -> Self {
        self.environment.skills.push((name.into(), caller().into()));
        self
    }

    /// Puts a stand-in for a program on the agent's `PATH`. A call gets the first answer that matches.
    pub fn fake(mut self, fake: Fake) -> Self {
        self.environment.mocks.push(Mock::Command(fake.0));
        self
    }

    /// Gives the agent a mocked MCP tool. A call gets the first answer that matches. Answers to the same
    /// calls come in order, and the last stays; that holds for a [`Fake`] too.
    pub fn fake_tool(mut self, answer: FakeTool) -> Self {
        answer.add_to(&mut self.environment.servers);
        self
    }

    /// Puts a program of yours on the agent's `PATH`: the name of a binary that Cargo builds, or a
    /// path such as `env!("CARGO_BIN_EXE_tidy")`.
    ///
    /// The agent's calls to it are recorded, and made again before each replay. If one gives another
    /// result, the recording is stale.
    #[track_caller]
    pub fn program(mut self, program: impl Into<PathBuf>) -> Self {
        self.environment.programs.push((program.into(), caller().into()));
        self
    }

    /// Has `prepare` fill the workspace, which holds the files by then.
    ///
    /// It runs before replays too, and must write the same each time, or no recording will fit. Git's
    /// times and authors may differ. The folder is then copied, so its own path is of no use.
    pub fn setup(mut self, prepare: impl Fn(&Path) + Send + Sync + 'static) -> Self {
        self.setups.push(Arc::new(prepare));
        self
    }

    /// Adds what the user says once the agent has answered.
    pub fn reply(mut self, text: impl Into<String>) -> Self {
        self.task.conversation.replies.push(text.into());
        self
    }

    /// Describes a user for a model to play, once the replies are used up.
    pub fn user(mut self, description: impl Into<String>) -> Self {
        let user = SimulatedUser {
            description: description.into(),
            max_turns: SimulatedUser::USUAL_TURNS,
        };
        self.task.conversation.user = Some(user);
        self
    }

    /// The most user turns in a conversation with such a [`user`](Self::user).
    pub fn user_turns(self, turns: u32) -> Self {
        Self { user_turns: Some(turns as usize), ..self }
    }

    /// The time that an attempt may take.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn timeout(self, timeout: Duration) -> Self {
        assert!(!timeout.is_zero(), "a timeout cannot be zero");
        Self { timeout: Seconds::new(timeout.as_secs_f64()), ..self }
    }

    /// How many attempts [`check`](Self::check) makes. All must pass, unless the setting
    /// `min_pass_rate` is lower.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn runs(self, runs: u32) -> Self {
        assert!(runs > 0, "a case needs at least one run");
        Self { runs: Some(runs), ..self }
    }

    /// Says that [`check`](Self::check) is known to fail. That is then counted apart and fails no test,
    /// while a pass does. An error is never expected.
    pub fn expect_failure(mut self, reason: impl Into<String>) -> Self {
        self.marks.expect_failure = Some(reason.into());
        self
    }

    /// Adds a tag, by which `SKILLTEST_TAG` chooses the cases of a target that calls [`main`](crate::main).
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.marks.tags.insert(tag.into());
        self
    }

    /// Makes or replays one attempt. The test is in the report once it has ended.
    ///
    /// # Panics
    ///
    /// If there is no attempt to be had, as when the agent crashes. Also if [`runs`](Self::runs) or a
    /// matrix asks for several, which need [`check`](Self::check).
    #[track_caller]
    #[must_use = "an attempt that nothing looks at has not been tested"]
    pub fn run(&self) -> Attempt {
        let (engine, this) = (libtest::engine(), ThisTest::named(&self.task.prompt));
        assert!(
            self.runs.is_none_or(|runs| runs == 1),
            "`run` gives one attempt; for several, use `check`"
        );
        assert!(self.marks.expect_failure.is_none(), "only `check` can expect a failure");
        let once = RustBody { runs_once: true, ..RustBody::default() };
        let test = Self { runs: Some(1), ..self.clone() }.shared(engine, this.id, once);
        let Ok([test]) = <[Test; 1]>::try_from(engine.spread(test)) else {
            panic!("`run` gives one attempt, and `matrix` asks for several; use `check`")
        };
        let run = &engine.settings.run;
        if run.baseline != Baseline::None || run.runs.is_some_and(|runs| u32::from(runs) > 1) {
            eprintln!(
                "warning: `run` makes one attempt; only `check` follows the settings `runs` and `baseline`"
            );
        }
        match OpenCase::new(engine, test, this.rerun) {
            Ok(case) => Attempt::open(case),
            Err(record) => libtest::fail(engine, libtest::conclude(*record).err()),
        }
    }

    /// Calls `body` with each attempt that [`runs`](Self::runs), a matrix and a baseline ask for. An
    /// attempt passes if `body` does not panic, and the judge finds its claims true.
    ///
    /// # Panics
    ///
    /// If the case fails or ends in an error.
    pub fn check(&self, body: impl Fn(&Attempt)) {
        let (engine, this) = (libtest::engine(), ThisTest::named(&self.task.prompt));
        let test = self.shared(engine, this.id, RustBody::default());
        let body = |attempt: &Attempt| {
            body(attempt);
            Ok(())
        };
        let function = Function { name: "check", row: None, body: &body };
        libtest::run_each(engine, test, |test| function.run(engine, test, &this.rerun));
    }

    /// The test, without the files that `setup` adds, which listing does not need.
    pub(super) fn test(&self, engine: &Engine, id: String, body: RustBody) -> Test {
        let mut task = self.task.clone();
        if let Some((user, turns)) = task.conversation.user.as_mut().zip(self.user_turns) {
            user.max_turns = turns;
        }
        let case = Case {
            environment: self.environment.clone(),
            timeout: self.timeout,
            runs: self.runs,
            marks: self.marks.clone(),
            grading: Grading { body: Some(body), ..Grading::default() },
            ..Case::new(id, Subject::Agent(task))
        };
        engine.catalogue.adopt(&self.skill, self.origin.clone(), case)
    }

    /// Adds what `setup` makes to `test`, and returns a hash of that. If it fails, so does the test.
    pub(super) fn prepare(&self, engine: &Engine, test: &mut Test) -> String {
        if self.setups.is_empty() {
            return String::new();
        }
        let made = setup::prepare(test, engine, |folder| {
            self.setups.iter().for_each(|setup| setup(folder))
        });
        made.unwrap_or_else(|problem| {
            test.task = Task::Load(problem);
            String::new()
        })
    }

    /// The test, with recordings that are named after all that it declares.
    fn shared(&self, engine: &Engine, id: String, body: RustBody) -> Test {
        let mut test = self.test(engine, id, body);
        let made = self.prepare(engine, &mut test);
        let CaseEnvironment { files, skills, mocks, programs, servers, .. } = &self.environment;
        let text = |file: &InputFile| {
            if let InputSource::Inline(text) = &file.source { Some(text.clone()) } else { None }
        };
        let declared = json!([
            self.task.conversation,
            self.user_turns,
            Vec::from_iter(files.iter().map(|file| (&file.path, text(file)))),
            Vec::from_iter(skills.iter().map(|(name, _)| name)),
            Vec::from_iter(programs.iter().map(|(path, _)| command_name(path))),
            mocks,
            servers,
            made,
        ]);
        if let Task::Eval(Case { grading: Grading { body: Some(body), .. }, .. }) = &mut test.task {
            body.shared_as = Some(format!(
                "{}-{}",
                id_from_text(&self.task.prompt),
                &digest(declared.to_string())[..8]
            ));
        }
        test
    }

    #[track_caller]
    fn input(mut self, path: &Path, source: InputSource) -> Self {
        self.environment.files.push(InputFile {
            path: slashed(path),
            source,
            origin: caller().into(),
        });
        self
    }
}

impl fmt::Debug for Eval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Eval")
            .field("skill", &self.skill)
            .field("prompt", &self.task.prompt)
            .finish_non_exhaustive()
    }
}
