//! Turns files into tests. Every input format is read into the same model of a case.
//!
//! `search` finds the skills and their suite files, `read` and `forge` parse those files, and
//! `model` has the types that they all produce.

pub(crate) mod forge;
mod model;
mod read;
mod search;

pub(crate) use self::model::call::{CallPattern, ToolName, ToolUse};
pub(crate) use self::model::case::{
    AgentTask, CURRENT_DATE, Case, CaseEnvironment, Conversation, Grading, InputFile, InputSource,
    Mounts, Rubric, RustBody, Script, Service, SimulatedUser, Subject, Ticket, command_name,
};
pub(crate) use self::model::check::{Check, Expect, Measure, Rule, Target, Weight};
pub(crate) use self::model::criteria::{Criteria, document_name};
pub(crate) use self::model::generated::{is_cache, is_dependency_folder, is_generated};
pub(crate) use self::model::marks::Marks;
pub(crate) use self::model::mcp::{
    Condition, McpServer, MockAnswer, MockBody, MockTool, RealServer, ServerKind,
};
pub(crate) use self::model::mock::{FakeCommand, Mock};
pub(crate) use self::model::name::{Kind, Name, id_from_text, slug};
pub(crate) use self::model::named_files::digest_of_named_files;
pub(crate) use self::model::outline::{sections, with_description};
pub(crate) use self::model::pattern::{PathPattern, Pattern};
pub(crate) use self::model::plugin::Plugin;
pub(crate) use self::model::shell::{Interpreter, SuiteCommand};
pub(crate) use self::model::skill::Skill;
pub(crate) use self::model::test::{Task, Test};
pub(crate) use self::model::trigger::{Retrieval, Trigger};
pub(crate) use self::model::variant::Variant;
pub(crate) use self::read::{AnswerKind, answers_in, is_check_without_command, tasks_in};
pub(crate) use self::search::catalogue::Catalogue;
pub(crate) use self::search::found::Found;
pub(crate) use self::search::listing::Neighbours;
pub(crate) use self::search::shipped::ShippedFiles;
