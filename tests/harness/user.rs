//! A user's project, whose test target is this binary.

use std::process::Command;

use regex::{Captures, Regex};
use serde_json::json;

use crate::support::{Output, Project, Server};

pub const AGENT: &str = r#"init
case $prompt in
*taxes*) finish no;;
Send*) finish 'Whom?';;
Bob) queue=$(mail -q 2>&1); finish "$queue $? $(mail -s "Hi $prompt")";;
*) load greeter; echo "Hello, $(cat names.txt 2>/dev/null || echo you)!" > card.txt; finish done;;
esac"#;

/// Makes `trials()` of the named functions, since `#[test]` needs libtest.
macro_rules! trials {
    ($($test:ident),+ $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().trim_start_matches("harness::");
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($test)), || {
                $test();
                Ok(())
            })),+]
        }
    };
}
pub(crate) use trials;

pub struct User {
    pub project: Project,
    _judge: Server,
}

impl User {
    /// With a case and two triggers in files. It writes no snapshots, so everything passes at once.
    pub fn new() -> Self {
        let judge = Server::judge();
        let project = Project::new()
            .case(json!([{"type": "file_contains", "path": "card.txt", "value": "Hello"}]))
            .triggers(&[("hello", true), ("taxes", false)])
            .file("skills/greeter/evals/names.txt", "Ada")
            .file("skilltest.yaml", "agent: claude\nworkers: 1\nsnapshots: false\n")
            .server(&judge)
            .agent(AGENT);
        Self { project, _judge: judge }
    }

    /// With the default under Cargo, which is to write new snapshots for review.
    pub fn with_snapshots() -> Self {
        let user = Self::new();
        user.project.edit("skilltest.yaml", "snapshots: false\n", "");
        user
    }

    pub fn with(self, change: impl FnOnce(Project) -> Project) -> Self {
        Self { project: change(self.project), ..self }
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.project.own_binary_command("skills", arguments)
    }

    /// As `cargo test --test skills -- <arguments>`.
    pub fn test(&self, arguments: &str) -> Output {
        self.test_with(&[], arguments)
    }

    pub fn test_with(&self, variables: &[(&str, &str)], arguments: &str) -> Output {
        self.project.output(self.command(arguments).envs(variables.iter().copied()))
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.root.join(path).exists()
    }
}

/// The output with the code of each line that it points to, so that moving a case changes nothing.
pub fn shown(output: Output) -> String {
    let place = Regex::new(r"\S*tests/harness/main\.rs:(\d+)").unwrap();
    let code = |found: &Captures<'_>| {
        let number: usize = found[1].parse().unwrap();
        format!("[LINE OF {}]", include_str!("main.rs").lines().nth(number - 1).unwrap().trim())
    };
    place.replace_all(&output.shown(), code).into_owned()
}
