//! Finds the secrets that are within a test's reach: those in the staged files that git ignores, in
//! such files beside its suite, and in the variables that its MCP servers get.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::host::Host;
use super::ignored::holds_a_skill;
use crate::attempt::{Input, Inputs, Reason};
use crate::document::Reading;
use crate::files::InnerPath;
use crate::mask::{Mask, Secret};
use crate::problem::Problem;
use crate::settings::{MAX_PRIVATE_FILE_BYTES, secrets_in_file, secrets_in_variables};
use crate::suite::Test;

/// An ignored folder with more files than this is a tool's output, and no store of credentials.
const MAX_PRIVATE_FILES: usize = 32;

pub(crate) struct TestSecrets {
    pub mask: Mask,
    /// Why git could not tell which files are private. The mask then treats them all as private.
    pub git_failure: Option<Problem>,
}

/// Adds the secrets of `test` to those of the `project` and its agent.
pub(crate) fn secrets_of(test: &Test, inputs: &Inputs, project: &Mask, host: &Host) -> TestSecrets {
    let mut found = SecretSearch::default();
    found.add_files(inputs, host);
    for suite in test.suite_folders().into_iter().filter_map(|folder| host.suite_files(folder).ok())
    {
        found.add_files(&suite.inputs, host);
    }
    found.secrets.extend(in_server_variables(inputs, host));
    found.secrets.extend(secrets_in_variables(
        inputs.passed_variables.iter().map(String::as_str),
        &host.project.environment,
    ));
    // A remote's URL may hold a token, and `.git/config` is never committed, so it counts as private.
    let git_settings = inputs.repository.get(".git/config").and_then(|entry| entry.text());
    found.secrets.extend(Secret::random_in("config", git_settings.unwrap_or_default()));

    let mask = project.with(found.secrets);
    let is_sure_of_files = found.git_failure.is_none();
    let mask = if is_sure_of_files { without_shared_words(mask, test, inputs, host) } else { mask };
    TestSecrets { mask, git_failure: found.git_failure }
}

#[derive(Default)]
struct SecretSearch {
    secrets: Vec<Secret>,
    git_failure: Option<Problem>,
}

impl SecretSearch {
    fn add_files(&mut self, inputs: &Inputs, host: &Host) {
        let ignored = host.ignored(inputs);
        for (top, paths) in &ignored.groups {
            let is_generated = paths.len() > MAX_PRIVATE_FILES || holds_a_skill(top, inputs);
            for path in paths {
                self.add_file(path, &inputs.files[*path], is_generated);
            }
        }
        for path in &ignored.unknown {
            self.add_file(path, &inputs.files[*path], false);
        }
        self.git_failure = self.git_failure.take().or(ignored.failure);
    }

    /// Adds the secrets in a private file. In a generated file, only values that look like keys count.
    fn add_file(&mut self, path: &InnerPath, input: &Input, is_generated: bool) {
        let size = input.original().and_then(|file| file.metadata().ok()).map(|about| about.len());
        let entry = size.filter(|size| *size <= MAX_PRIVATE_FILE_BYTES).map(|_| input.entry());
        let Some(content) = entry.and_then(|entry| entry.ok()?.content()) else { return };
        let (name, text) = (path.file_name(), || Reading::of(content, MAX_PRIVATE_FILE_BYTES).text);
        self.secrets.extend(match is_generated {
            _ if name.starts_with(".env") => Secret::in_lines(name, &text()),
            true => Secret::random_in(name, &text()),
            false => secrets_in_file(name, content),
        });
    }
}

/// The secrets in the user's variables that MCP servers' settings name with `${NAME}`.
fn in_server_variables(inputs: &Inputs, host: &Host) -> Vec<Secret> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(\w+)").expect("it is valid"));
    let servers = json::json!(inputs.servers).to_string();
    let names = VARIABLE.captures_iter(&servers).map(|found| found.extract::<1>().1[0]);
    secrets_in_variables(names, &host.project.environment)
}

/// Leaves out each value that is made of ordinary words, and that the suite or the skill spells out
/// too, such as `production`. Masking it would hide nothing, and garble what the agent said.
fn without_shared_words(mask: Mask, test: &Test, inputs: &Inputs, host: &Host) -> Mask {
    if mask.secrets().iter().all(|secret| secret.as_words().is_none()) {
        return mask;
    }
    let ignored = host.ignored(inputs);
    let is_ignored = |path: &InnerPath| ignored.groups.values().any(|paths| paths.contains(&path));
    let staged = inputs
        .files
        .iter()
        .filter(|(path, input)| input.reason != Reason::Surrounding && !is_ignored(path));
    let staged = staged.filter_map(|(_, input)| input.entry().ok()?.text());
    let suite = host.project.read_text(&host.project.root.join(Path::new(test.origin.file())));
    let shared = Vec::from_iter(staged.chain(suite.as_deref().ok()).chain(test.prompt()));
    let is_shared = |secret: &&Secret| {
        secret.as_words().is_some_and(|words| shared.iter().any(|text| text.contains(words)))
    };
    Mask::new(mask.secrets().iter().filter(|secret| !is_shared(secret)).cloned())
}
