//! Applies the file, the variables and the flags to the defaults, weakest first.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::adapter::AdapterSource;
use super::environment::Environment;
use super::values::Baseline;
use super::{KEYS, Settings};
use crate::document::{Document, Limits, Node, Syntax};
use crate::problem::{Problem, Result};

/// Settings from the command line, by key.
pub(crate) type Flags = Vec<(&'static str, String)>;

/// Variables that share the prefix and are not settings.
const OTHER_VARIABLES: &[&str] = &["SKILLTEST_ROOT", "SKILLTEST_RUN_ID"];

impl Settings {
    pub(super) fn apply_file(&mut self, file: &Document, root: &Path) -> Result<()> {
        let file = file.root();
        if !file.value.is_object() && !file.value.is_null() {
            return Err(file.expected("lines of `key: value`"));
        }
        file.entries().try_for_each(|(key, node)| self.apply_node(key, &node))?;
        self.anchor_paths(root);
        Ok(())
    }

    pub(super) fn apply_node(&mut self, key: &str, node: &Node<'_>) -> Result<()> {
        let applied = match node.value {
            Value::String(text) => self.apply_text(key, text),
            value => self.apply(key, value),
        };
        applied.map_err(|problem| problem.at(node.origin().location()))
    }

    pub(super) fn apply_variables(&mut self, environment: &Environment) -> Result<()> {
        // BMad's variable chooses an adapter, and unlike ours overrules no other agent.
        if let Some(file) = environment.get("BMAD_EVAL_ADAPTER") {
            self.adapter = Some(AdapterSource::File(file.into()));
        }
        let mut ours =
            environment.matching("SKILLTEST_*").filter(|(name, _)| !OTHER_VARIABLES.contains(name));
        ours.try_for_each(|(name, text)| {
            let applied = self.overrule(&name["SKILLTEST_".len()..].to_lowercase(), text);
            applied.map_err(|problem| problem.note(format!("it comes from the variable `{name}`")))
        })
    }

    pub(super) fn apply_flags(&mut self, flags: &Flags) -> Result<()> {
        flags.iter().try_for_each(|(key, text)| self.overrule(key, text))
    }

    /// Who names one agent for this run does not mean the agents that the file names. Both layers
    /// come in an order that has `matrix` after these keys.
    fn overrule(&mut self, key: &str, text: &str) -> Result<()> {
        match key {
            "agent" => self.matrix.clear(),
            "adapter" => (self.matrix, self.agent) = (Vec::new(), None),
            _ => {}
        }
        self.apply_text(key, text)
    }

    /// Makes relative paths start from `folder`.
    pub(super) fn anchor_paths(&mut self, folder: &Path) {
        if let Baseline::Revision(name) = &self.baseline
            && folder.join(name).is_dir()
        {
            self.baseline = Baseline::Folder(folder.join(name));
        }
        let single = [
            &mut self.evals,
            &mut self.snapshot_dir,
            &mut self.output,
            &mut self.references,
            &mut self.system_prompt,
            &mut self.templates,
            &mut self.forge_config,
            &mut self.homeclaw_config,
            &mut self.skills_dir,
            &mut self.skills_test_dir,
            &mut self.embedding_dir,
        ];
        let datasets = self
            .datasets
            .iter_mut()
            .flat_map(|dataset| [&mut dataset.cases, &mut dataset.criteria]);
        // A bare name is looked for on `PATH`.
        let python = self.python.iter_mut().filter(|python| python.components().count() > 1);
        let adapter = self.adapter.as_mut().and_then(AdapterSource::file);
        let lists =
            [&mut self.skills, &mut self.repos, &mut self.sandbox_read, &mut self.sandbox_write];
        let lists = lists.into_iter().flatten().chain(datasets).chain(python).chain(adapter);
        for path in single.into_iter().flatten().chain(lists) {
            *path = folder.join(&path).components().collect::<PathBuf>();
        }
    }

    /// Takes `text` as the first of these that fits: itself, YAML, or a list with commas.
    fn apply_text(&mut self, key: &str, text: &str) -> Result<()> {
        let yaml = Document::parse(String::new(), text.to_owned(), Syntax::Yaml, Limits::DEFAULT)
            .map_or_else(|_| text.into(), |document| document.root().value.clone());
        let yaml = match (text.to_lowercase().as_str(), yaml) {
            ("yes" | "on", _) => true.into(),
            ("no" | "off", _) => false.into(),
            (_, yaml) => yaml,
        };
        let switch = match text {
            "1" => true.into(),
            "0" => false.into(),
            _ => Value::from(text),
        };
        let list = text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        let Err(as_text) = self.apply(key, &text.into()) else { return Ok(()) };
        let Err(as_yaml) = self.apply(key, &yaml) else { return Ok(()) };
        self.apply(key, &switch)
            .or_else(|_| self.apply(key, &list))
            .map_err(|_| if as_text.notes.is_empty() { as_yaml } else { as_text })
    }

    pub(super) fn apply(&mut self, key: &str, value: &Value) -> Result<()> {
        let Some(result) = self.set(key, value) else {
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
                Some((_, choices)) => {
                    problem.suggest(&shown, choices.split('`').skip(1).step_by(2))
                }
                None => Problem::new(format!("{}: {}", problem.message, in_plain_words(&error))),
            }
        })
    }
}

/// serde speaks of Rust's types.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn from_file(text: &str) -> Result<Settings> {
        let file =
            Document::parse("skilltest.yaml".into(), text.into(), Syntax::Yaml, Limits::DEFAULT)?;
        let mut settings = Settings::default();
        settings.apply_file(&file, Path::new("/project")).map(|()| settings)
    }

    #[test]
    fn a_flag_beats_a_variable_which_beats_the_file() {
        let mut settings = from_file("workers: 2\nmodel: a\njudge_model: a\noutput: out").unwrap();
        let variables = [("SKILLTEST_MODEL", "b"), ("SKILLTEST_JUDGE_MODEL", "b")];
        settings.apply_variables(&variables.into_iter().collect()).unwrap();
        settings.apply_flags(&vec![("judge_model", "3.5".into())]).unwrap();
        assert_eq!(settings.workers.get(), 2);
        assert_eq!(settings.model.as_deref(), Some("b"));
        assert_eq!(settings.judge_model.as_deref(), Some("3.5"));
        assert_eq!(settings.output.unwrap(), Path::new("/project/out"));
    }

    #[test]
    fn text_becomes_what_the_setting_needs() {
        let mut settings = Settings::default();
        for (key, text) in [("timeout", "1.5"), ("exact_rates", "1"), ("env_passthrough", "A, B_*")]
        {
            settings.apply_text(key, text).unwrap();
        }
        assert_eq!(settings.timeout.to_string(), "1.5 s");
        assert!(settings.exact_rates);
        assert_eq!(settings.env_passthrough, ["A", "B_*"]);
    }

    #[test]
    fn mistakes_name_the_line_and_the_fix() {
        for (text, expected) in [
            (
                "model: a\nwrokers: 2",
                "unknown setting `wrokers`\n  --> skilltest.yaml:2\n   | wrokers: 2\n   = did you mean `workers`?",
            ),
            ("agent: cluade", "did you mean `claude`?"),
            ("judge: robot", "expected one of `api`, `agent`"),
            ("workers: 0", "`workers` cannot be `0`: expected a whole number from 1 up"),
            ("trigger_threshold: '50'", "expected a number above 0 and at most 1"),
            ("redactions: {'(': x}", "unclosed group"),
        ] {
            let problem = from_file(text).unwrap_err().to_string();
            assert!(problem.contains(expected), "{problem}");
        }
    }
}
