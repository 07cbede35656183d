//! From files to tests. Every input format ends here, in one model of a case.

mod blocker;
mod call;
mod case;
mod catalogue;
mod check;
mod criteria;
mod discovery;
mod file_name;
pub(crate) mod forge;
mod found;
mod gatherer;
mod generated;
mod homeclaw;
mod listing;
mod marks;
mod mcp;
mod mock;
mod name;
mod namesakes;
mod omissions;
mod outline;
mod pattern;
mod plugin;
mod read;
mod recorded;
mod shell;
mod shipped;
mod skill;
mod skill_place;
mod test;
mod trigger;
mod variant;

pub(crate) use self::call::{CallPattern, ToolName, ToolUse};
pub(crate) use self::case::{
    AgentTask, CURRENT_DATE, Case, CaseEnvironment, Conversation, Grading, InputFile, InputSource,
    Mounts, Rubric, RustBody, Script, SimulatedUser, Subject, Ticket, command_name,
};
pub(crate) use self::catalogue::Catalogue;
pub(crate) use self::check::{Check, Expect, Measure, Rule, Target};
pub(crate) use self::criteria::{Criteria, document_name};
pub(crate) use self::found::Found;
pub(crate) use self::generated::{is_cache, is_dependency_folder, is_generated};
pub(crate) use self::listing::Neighbours;
pub(crate) use self::marks::Marks;
pub(crate) use self::mcp::{
    Condition, McpServer, MockAnswer, MockBody, MockTool, RealServer, ServerKind,
};
pub(crate) use self::mock::{FakeCommand, Mock};
pub(crate) use self::name::{Kind, Name, id_from_text, slug};
pub(crate) use self::outline::{sections, with_description};
pub(crate) use self::pattern::{PathPattern, Pattern};
pub(crate) use self::plugin::Plugin;
pub(crate) use self::read::{AnswerKind, answers_in, cases_in};
pub(crate) use self::shell::{Interpreter, SuiteCommand};
pub(crate) use self::shipped::ShippedFiles;
pub(crate) use self::skill::Skill;
pub(crate) use self::test::{Task, Test};
pub(crate) use self::trigger::{Retrieval, Trigger};
pub(crate) use self::variant::Variant;
