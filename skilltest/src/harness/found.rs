//! The tests of our harness: those of the suites, the cases in Rust of the same target, and the gates.

use std::collections::HashMap;

use super::command_line::CommandLine;
use super::plain;
use crate::api::libtest::{rerun, warn};
use crate::api::{self, Declaration};
use crate::engine::Engine;
use crate::problem::{Problem, Result};
use crate::run::Record;
use crate::settings::{CargoWorkspace, Project};
use crate::suite::{Found, Test};

#[derive(Default)]
pub(super) struct HarnessTests {
    pub all: Vec<Test>,
    /// The cases that count towards a gate.
    gated: Vec<Test>,
    /// The cases in Rust, by the names of their tests.
    declarations: HashMap<String, &'static Declaration>,
}

impl HarnessTests {
    /// With an exact name only that skill's suites are read, as nextest asks once for every test.
    pub fn find(engine: &Engine, command_line: &CommandLine) -> Result<Self> {
        let (catalogue, exact) = (&engine.catalogue, command_line.exact());
        let skill = exact.and_then(|name| name.split("::").next());
        if let Some(skill) = skill {
            catalogue.use_listing(skill);
        }
        let mut found = Found::read(catalogue, skill)?;
        if command_line.arguments.list && exact.is_none() {
            found.save_listing(catalogue);
        }
        let has_evals = found.has_evals(&command_line.filters);
        let of_others =
            Vec::from_iter(found.tests.extract_if(.., |test| is_another_packages(test, engine)));
        if skill.is_none_or(|skill| skill == plain::OWNER) {
            plain::add_to(&mut found, engine.project());
        }
        let mut declarations = vec![None; found.tests.len()];
        let is_wanted = |case: &&Declaration| {
            exact.is_none_or(|name| {
                case.may_be_named(name) || name.split("::").nth(1) == Some("gate")
            })
        };
        for declaration in api::declarations().into_iter().filter(is_wanted) {
            found.tests.push(declaration.test(engine));
            declarations.push(Some(declaration));
        }
        if !has_evals && !found.has_evals(&command_line.filters) && exact.is_none() {
            found.warnings.iter().for_each(warn);
            return Err(engine.catalogue.nothing_found());
        }
        let Project { snapshots, package, .. } = engine.project();
        if !snapshots.starts_with(package) || snapshots.iter().any(|part| part == "..") {
            let message =
                "`snapshot_dir` lies outside this package, where cargo-insta does not look";
            found.warnings.push(Problem::new(message));
        }
        if !command_line.filters.is_empty() {
            found.narrow_warnings(|test| {
                command_line.filters.iter().any(|filter| test.name.to_string().contains(filter))
            });
        }
        found.warnings.iter().for_each(warn);
        found.reject_duplicates();

        // Another package's cases in Rust may have a tag that none of ours has.
        let others = engine.members.0.iter().filter(|member| member.project.package != *package);
        let may_be_elsewhere = || {
            others
                .clone()
                .any(|member| CargoWorkspace::cases_in(&member.project.package).next().is_some())
        };
        if exact.is_none() && !engine.settings.discovery.tag.is_empty() && !may_be_elsewhere() {
            engine.check_tags(&[found.tests.clone(), of_others].concat())?;
        }

        let mut tests = Self::default();
        for (test, declaration) in found.tests.into_iter().zip(declarations) {
            let is_tagged = test.has_any_tag(&engine.settings.discovery.tag);
            for test in engine.spread(test).into_iter().filter(|_| is_tagged) {
                tests
                    .declarations
                    .extend(declaration.map(|declaration| (test.name.to_string(), declaration)));
                tests.all.push(test);
            }
        }
        tests.gated = tests
            .all
            .iter()
            .filter(|test| engine.is_gated(test) && tests.ignored(test).is_none())
            .cloned()
            .collect();
        tests.all.extend(engine.gates_of(&tests.gated));
        Ok(tests)
    }

    /// The reason, which may be empty, if `test` is a case in Rust that is marked `#[ignore]`.
    pub fn ignored(&self, test: &Test) -> Option<&'static str> {
        self.declarations.get(&test.name.to_string())?.ignored.filter(|_| test.case().is_some())
    }

    pub fn run(&self, test: &Test, engine: &Engine) -> Result<Record> {
        let rerun = |test: &Test| rerun(&test.name.to_string(), engine.project());
        engine.run_among(test, &self.gated, &rerun(test), |test| {
            match self.declarations.get(&test.name.to_string()) {
                Some(declaration) => declaration.run(engine, test, &rerun(test)),
                None => engine.run(test, None, &rerun(test)),
            }
        })
    }
}

/// Where several members of a workspace have our harness, each skill is tested by one of them. A
/// member that is a project by itself has settings of its own, so it gives up only the others' skills.
fn is_another_packages(test: &Test, engine: &Engine) -> bool {
    let Some(owner) = engine.members.owner_of(&test.skill.id, &test.skill.folder) else {
        return false;
    };
    let (ours, theirs) = (engine.project(), &owner.project);
    theirs.package != ours.package
        && (theirs.root == ours.root || test.skill.folder.starts_with(&theirs.package))
}
