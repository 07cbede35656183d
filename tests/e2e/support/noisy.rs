//! A project whose agent passes each check only some of the time, as a real model does.

use std::fs;

use serde_json::{Value, json};

use super::{Output, Project};

/// Says the next row of results that was drawn for its prompt and for the version of its skill. It
/// starts no other program, since a benchmark runs it many thousand times.
const AGENT: &str = r#"#!/bin/sh
[ "$1" = --version ] && echo "0.0.0 (Claude Code)" && exit
read -r prompt
while read -r line; do version=$line; done <.claude/skills/greeter/SKILL.md
file=${0%/bin/claude}/rows/$prompt.$version
read -r rows <"$file" && echo "${rows#* }" >"$file" || exit 1
echo '{"type":"system","subtype":"init","model":"claude-opus-5-6","claude_code_version":"0.0.0","skills":["greeter"]}
{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"t","name":"Skill","input":{"skill":"greeter"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"Loaded"}]}}
{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0.001,"result":"'"${rows%% *}"'"}'
"#;

/// More attempts than any case gets on one version.
const ROWS: usize = 100;

pub struct NoisyProject {
    pub project: Project,
    cases: usize,
    version: usize,
}

impl NoisyProject {
    /// It has the cases `c0`, `c1` and so on, each with so many `checks`. Check 3 looks for `_3_`.
    pub fn new(checks: &[usize]) -> Self {
        let case = |(number, checks): (usize, &usize)| {
            let check = |check| json!({"type": "output_contains", "value": format!("_{check}_")});
            json!({"id": format!("c{number}"), "prompt": format!("c{number}"), "checks": Value::from_iter((0..*checks).map(check))})
        };
        let project = Project::new()
            .program("claude", AGENT)
            .evals(checks.iter().enumerate().map(case).collect());
        fs::create_dir(project.outside.join("rows")).unwrap();
        Self { project, cases: checks.len(), version: 0 }
    }

    /// Edits the skill. `attempt` is given the number of a case, and draws which of its checks pass.
    pub fn edit(&mut self, mut attempt: impl FnMut(usize) -> Vec<bool>) {
        self.version += 1;
        let skill = format!("---\nname: greeter\ndescription: Greets\n---\n{}\n", self.version);
        self.project.write("skills/greeter/SKILL.md", skill);
        for case in 0..self.cases {
            let mut rows = String::new();
            for _ in 0..ROWS {
                let passed = (0..).zip(attempt(case)).filter(|(_, passed)| *passed);
                rows.extend(passed.map(|(check, _): (u32, _)| format!("_{check}")));
                rows += "_ ";
            }
            let file = self.project.outside.join(format!("rows/c{case}.{}", self.version));
            fs::write(file, rows + "\n").unwrap();
        }
    }

    /// Records the skill as it is, and commits it.
    pub fn release(&self) {
        self.project.run();
        self.project.commit("release");
    }

    /// The run that a pull request gets.
    pub fn gate(&self) -> Output {
        self.project.skilltest("run --baseline HEAD --fail-on new")
    }
}

impl Output {
    pub fn live_attempts(&self) -> u64 {
        self.json("run.json")["totals"]["live_attempts"].as_u64().unwrap()
    }
}
