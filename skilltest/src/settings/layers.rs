//! Applies the file, the variables and the flags to the defaults, weakest first.

use std::path::{Path, PathBuf};

use json::Value;

use super::adapter::AdapterSource;
use super::environment::Environment;
use super::table::{KEYS, Settings};
use super::values::{AgentName, Baseline};
use crate::document::{Document, Node};
use crate::problem::{Problem, Result};

/// Variables that share the prefix and are not settings.
const OTHER_VARIABLES: &[&str] = &["SKILLTEST_ROOT", "SKILLTEST_RUN_ID"];

/// Relative paths in `file` start from `folder`.
pub(super) fn apply_file(settings: &mut Settings, file: &Document, folder: &Path) -> Result<()> {
    let file = file.root();
    if !file.value.is_object() && !file.value.is_null() {
        return Err(file.expected("lines of `key: value`"));
    }
    if let Some((_, node)) = file.entries().find(|(key, _)| *key == "trust") {
        return Err(node
            .problem("a project cannot trust itself")
            .note("pass `--trust`, or set `SKILLTEST_TRUST`"));
    }
    file.entries().try_for_each(|(key, node)| apply_node(settings, key, &node))?;
    anchor_paths(settings, folder);
    Ok(())
}

pub(super) fn apply_node(settings: &mut Settings, key: &str, node: &Node<'_>) -> Result<()> {
    let applied = match node.value {
        Value::String(text) => apply_text(settings, key, text),
        value => apply(settings, key, value),
    };
    applied.map_err(|problem| node.locate(problem))
}

pub(super) fn apply_variables(settings: &mut Settings, environment: &Environment) -> Result<()> {
    let mut ours =
        environment.matching("SKILLTEST_*").filter(|(name, _)| !OTHER_VARIABLES.contains(name));
    ours.try_for_each(|(name, text)| {
        let applied = overrule(settings, &name["SKILLTEST_".len()..].to_lowercase(), text);
        applied.map_err(|problem| problem.note(format!("it comes from the variable `{name}`")))
    })
}

/// Applies a variable or a flag. Naming one agent there drops the agents that the file names. A
/// `matrix` in the same layer still counts, since it is applied after these keys.
pub(super) fn overrule(settings: &mut Settings, key: &str, text: &str) -> Result<()> {
    match key {
        "agent" => settings.agents.matrix.clear(),
        "adapter" => (settings.agents.matrix, settings.agents.agent) = (Vec::new(), None),
        _ => {}
    }
    apply_text(settings, key, text)
}

/// Makes relative paths start from `folder`.
pub(super) fn anchor_paths(settings: &mut Settings, folder: &Path) {
    if let Baseline::Revision(name) = &settings.run.baseline
        && folder.join(name).is_dir()
    {
        settings.run.baseline = Baseline::Folder(folder.join(name));
    }
    let Settings { agents, discovery, embedding, forge, processes, selection, .. } = settings;
    let single = [
        &mut discovery.evals,
        &mut settings.snapshot.snapshot_dir,
        &mut settings.run.output,
        &mut forge.references,
        &mut forge.system_prompt,
        &mut forge.templates,
        &mut forge.forge_config,
        &mut selection.homeclaw_config,
        &mut selection.skills_dir,
        &mut selection.skills_test_dir,
        &mut embedding.embedding_dir,
    ];
    let datasets = forge.datasets.iter_mut().flat_map(|set| [&mut set.cases, &mut set.criteria]);
    // A bare name is looked for on `PATH`.
    let python = processes.python.as_mut().filter(|python| python.components().count() > 1);
    let adapter = agents.adapter.as_mut().and_then(AdapterSource::file);
    let sandbox = processes.sandbox_read.iter_mut().chain(&mut processes.sandbox_write);
    let lists = discovery.skills.iter_mut().chain(&mut forge.repos).chain(sandbox).chain(datasets);
    for path in single.into_iter().flatten().chain(lists).chain(python).chain(adapter) {
        *path = folder.join(&path).components().collect::<PathBuf>();
    }
}

/// Tries `text` as plain text, as YAML, as a switch and as a list with commas, until one fits.
fn apply_text(settings: &mut Settings, key: &str, text: &str) -> Result<()> {
    let yaml = match text.to_lowercase().as_str() {
        "yes" | "on" => true.into(),
        "no" | "off" => false.into(),
        _ => Document::yaml_value(text).unwrap_or_else(|| text.into()),
    };
    let switch = match text {
        "1" => true.into(),
        "0" => false.into(),
        _ => Value::from(text),
    };
    let list = text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
    let Err(as_text) = apply(settings, key, &text.into()) else { return Ok(()) };
    let Err(as_yaml) = apply(settings, key, &yaml) else { return Ok(()) };
    apply(settings, key, &switch)
        .or_else(|_| apply(settings, key, &list))
        .map_err(|_| if as_text.notes.is_empty() { as_yaml } else { as_text })
}

pub(super) fn apply(settings: &mut Settings, key: &str, value: &Value) -> Result<()> {
    let Some(result) = settings.set(key, value) else {
        let known = KEYS.iter().map(|key| key.name);
        return Err(Problem::new(format!("unknown setting `{key}`")).suggest(key, known));
    };
    result.map_err(|error| {
        let error = error.to_string();
        let shown = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let problem = Problem::new(format!("`{key}` cannot be `{shown}`"));
        if ["agent", "model"].contains(&key) && value.is_array() {
            return problem.note("to test on several, list them in `matrix`");
        }
        match error.strip_prefix("unknown variant").and_then(|e| e.rsplit_once(", expected")) {
            Some((_, choices)) => problem.suggest(&shown, choices.split('`').skip(1).step_by(2)),
            None => Problem::new(format!("{}: {}", problem.message, in_plain_words(&error))),
        }
    })
}

/// Replaces the Rust types in one of serde's messages with words that users know.
fn in_plain_words(error: &str) -> String {
    const WORDS: &[(&str, &str)] = &[
        ("a nonzero usize", "a whole number from 1 up"),
        ("a nonzero u32", "a whole number from 1 up"),
        ("usize", "a whole number"),
        ("u64", "a whole number"),
        ("f64", "a number"),
        ("a sequence", "a list"),
        ("a boolean", "`true` or `false`"),
    ];
    let wanted = error.rsplit_once(", expected ").map(|(_, wanted)| wanted);
    match WORDS.iter().find(|(rust, _)| wanted == Some(rust)) {
        Some((_, plain)) => format!("expected {plain}"),
        None => error.to_owned(),
    }
}

/// Reads the adapter if it is in a file, and makes it the agent if no other is set.
pub(super) fn load_adapter(settings: &mut Settings) -> Result<()> {
    let Settings { agents, project, .. } = settings;
    if let Some(source) = agents.adapter.take() {
        let adapter = source.load(project)?;
        project.secrets = project.secrets.with(adapter.secrets(&project.environment));
        agents.adapter = Some(AdapterSource::Inline(adapter.into()));
        agents.agent.get_or_insert(AgentName::Command);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::{Limits, Syntax};
    use crate::settings::project::{Frontend, Project};

    fn from_file(text: &str) -> Result<Settings> {
        let file =
            Document::parse("skilltest.yaml".into(), text.into(), Syntax::Yaml, Limits::DEFAULT)?;
        let project =
            Project::new("/project".into(), None, Frontend::Command, Environment::default());
        let mut settings = Settings::defaults(project);
        apply_file(&mut settings, &file, Path::new("/project")).map(|()| settings)
    }

    #[test]
    fn a_flag_beats_a_variable_which_beats_the_file() {
        let mut settings = from_file("workers: 2\nmodel: a\njudge_model: a\noutput: out").unwrap();
        let variables = [("SKILLTEST_MODEL", "b"), ("SKILLTEST_JUDGE_MODEL", "b")];
        apply_variables(&mut settings, &variables.into_iter().collect()).unwrap();
        overrule(&mut settings, "judge_model", "3.5").unwrap();
        assert_eq!(settings.run.workers.get(), 2);
        assert_eq!(settings.agents.model.as_deref(), Some("b"));
        assert_eq!(settings.judging.judge_model.as_deref(), Some("3.5"));
        assert_eq!(settings.run.output.unwrap(), Path::new("/project/out"));
    }

    #[test]
    fn text_becomes_what_the_setting_needs() {
        let mut settings = from_file("").unwrap();
        for (key, text) in [("timeout", "1.5"), ("exact_rates", "1"), ("env_passthrough", "A, B_*")]
        {
            apply_text(&mut settings, key, text).unwrap();
        }
        assert_eq!(settings.run.timeout.to_string(), "1.5 s");
        assert!(settings.run.exact_rates);
        assert_eq!(settings.processes.env_passthrough, ["A", "B_*"]);
    }

    #[test]
    fn mistakes_name_the_line_and_the_fix() {
        for (text, expected) in [
            (
                "model: a\nwrokers: 2",
                "unknown setting `wrokers`\n  --> skilltest.yaml:2\n   | wrokers: 2\n   \
                 = did you mean `workers`?",
            ),
            ("agent: cluade", "did you mean `claude`?"),
            ("judge: robot", "expected one of `api`, `agent`"),
            ("workers: 0", "`workers` cannot be `0`: expected a whole number from 1 up"),
            ("trigger_threshold: '50'", "expected a number above 0 and at most 1"),
            ("redactions: {'(': x}", "unclosed group"),
        ] {
            let problem = from_file(text).err().unwrap().to_string();
            assert!(problem.contains(expected), "{problem}");
        }
    }
}
