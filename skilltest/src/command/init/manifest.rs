//! Adds skilltest to a `Cargo.toml`, and keeps the user's layout.

use std::fmt::{self, Display};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value};

use super::source;
use crate::problem::{Location, Problem, Result};

pub(super) const LIBRARY: &str = "tests/lib/empty.rs";
/// The package that is made for the tests, where there is none.
pub(super) const PACKAGE: &str = "skill-tests";

pub(super) struct Manifest(DocumentMut);

impl Manifest {
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        text.parse().map(Self).map_err(|error: toml_edit::TomlError| {
            let line = error.span().map_or(1, |bytes| text[..bytes.start].split('\n').count());
            Problem::new(format!("invalid TOML: {}", error.message()))
                .at(Location::line(name, line))
        })
    }

    /// A new package. Unless `is_member`, it gets a `[workspace]` of its own, so that no outer workspace claims it.
    pub fn new_package(is_member: bool) -> Self {
        let workspace = if is_member { "" } else { "[workspace]\n\n" };
        let text = format!(
            "[package]\nname = \"{PACKAGE}\"\nedition = \"2024\"\npublish = false\n\n{workspace}\
             [lib]\npath = \"{LIBRARY}\"\ntest = false\ndoctest = false\n"
        );
        Self(text.parse().expect("it is valid"))
    }

    pub fn is_package(&self) -> bool {
        self.0.contains_key("package")
    }

    pub fn shares_dependencies(&self) -> bool {
        self.0.get("workspace").is_some_and(|workspace| workspace.get("dependencies").is_some())
    }

    pub fn depends_on_us(&self) -> bool {
        crate::settings::depends_on_us(&self.0)
    }

    pub fn add_target(&mut self) {
        let mut targets = (0..).map_while(|index: usize| self.0.get("test")?.get(index));
        if targets.any(|target| target.get("name").and_then(Item::as_str) == Some("skills")) {
            return;
        }
        let target = Table::from_iter([("name", Value::from("skills")), ("harness", false.into())]);
        match self.0.entry("test").or_insert(toml_edit::array()) {
            Item::ArrayOfTables(targets) => targets.push(target),
            targets => targets
                .as_array_mut()
                .into_iter()
                .for_each(|targets| targets.push(target.clone().into_inline_table())),
        }
    }

    /// Adds skilltest to the list at `path`, unless it is there.
    pub fn add_dependency(&mut self, path: &[&str], dependency: InlineTable) {
        let list = path
            .iter()
            .fold(self.0.as_item_mut(), |table, key| table[key].or_insert(toml_edit::table()));
        list["skilltest"].or_insert(toml_edit::value(dependency));
    }

    /// Adds our package to the workspace's list `key`. A missing `default-members` is not created,
    /// since without it Cargo tests all members.
    pub fn add_member(&mut self, key: &str) {
        let workspace = &mut self.0["workspace"];
        if key == "members" {
            workspace[key].or_insert(toml_edit::value(Array::new()));
        }
        let members = workspace
            .as_table_like_mut()
            .and_then(|workspace| workspace.get_mut(key)?.as_array_mut());
        let Some(members) =
            members.filter(|members| members.iter().all(|member| member.as_str() != Some(PACKAGE)))
        else {
            return;
        };
        let mut member = Value::from(PACKAGE);
        let indent = members
            .iter()
            .last()
            .and_then(|last| last.decor().prefix()?.as_str()?.rsplit_once('\n'));
        member.decor_mut().set_prefix(match indent {
            Some((_, indent)) => format!("\n{indent}"),
            None if members.is_empty() => String::new(),
            None => " ".to_owned(),
        });
        members.push_formatted(member);
    }
}

impl Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The dependency on skilltest, with only these of its features.
pub(super) fn dependency(features: &[&str]) -> InlineTable {
    let mut dependency = InlineTable::from_iter(source::keys());
    dependency.insert("default-features", false.into());
    dependency.insert("features", Array::from_iter(features.iter().copied()).into());
    dependency
}
