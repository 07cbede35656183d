//! The checks that need no model.

mod calls;
mod checker;
mod command;
mod control;
mod files;
mod observation;
mod suspect;
mod text;
mod wrapped_lines;

pub(crate) use self::checker::RuleChecker;
pub(crate) use self::suspect::suspect_pass;
