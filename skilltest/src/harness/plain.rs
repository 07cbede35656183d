//! Finds plain tests beside our harness. With `harness = false` the compiler drops them without a word.

use std::fs;
use std::sync::Arc;

use regex::Regex;

use crate::problem::{Location, Problem};
use crate::settings::Project;
use crate::suite::{Found, Skill, Task, Test, slug};

/// What stands in the place of a skill in the name of the test that reports them.
pub(super) const OWNER: &str = "harness";

/// Adds a failing test for each of this target's files that has one. A file that lies elsewhere may
/// be shared with a target that does run its tests, so it gets only a warning.
pub(super) fn add_to(found: &mut Found, project: &Project) {
    let (Some(cargo), Ok(binary)) = (&project.cargo, std::env::current_exe()) else { return };
    let attribute =
        Regex::new(r"^\s*#\[(\w+::)*(test|rstest|test_case)[\](]").expect("it is valid");
    let sources = cargo.sources_of(&binary);
    let Some(main) = sources.first() else { return };
    let own =
        if main.ends_with("main.rs") { main.with_file_name("") } else { main.with_extension("") };
    for file in sources.iter().filter(|file| file.extension() == Some("rs".as_ref())) {
        let code = fs::read_to_string(file).unwrap_or_default();
        let Some(line) = code.lines().position(|line| attribute.is_match(line)) else { continue };
        let place = Location::line(project.show(file), line + 1);
        let problem = Problem::new("this test never runs, since its target has `harness = false`")
            .at(place.clone())
            .note("move it to another file in `tests`, where `skilltest::Eval` works too");
        if file == main || file.starts_with(&own) {
            let skill = Arc::new(Skill::absent(OWNER));
            found.tests.push(Test::new(
                &skill,
                slug(&place.file),
                place.into(),
                None,
                Task::Load(problem),
            ));
        } else {
            found.warnings.push(problem);
        }
    }
}
