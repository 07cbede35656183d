//! Output as a snapshot holds it: whatever differs between two runs has a name in its place.

use std::sync::LazyLock;

use regex::Regex;

use super::Output;

static CHANGING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        (r"\b\d{8}-\d{6}-\d+\b", "[RUN]"),
        (r"\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "[TIME]"),
        (r"\(\d+\.\d s\)", "([SECONDS] s)"),
        (r"finished in \d+\.\d+s", "finished in [SECONDS]s"),
        (r#"("\w*(seconds|elapsed_s)": )[\d.e-]+"#, "$1[SECONDS]"),
        (r"(?m)^( +time +)\d+\.\d s .*$", "$1[SECONDS]"),
        (r#"("id": )"[0-9a-f]{8}""#, "$1[ID]"),
        // It covers the recording's times.
        (r#"("checksum": )"[0-9a-f]{16}""#, "$1[CHECKSUM]"),
        (r#"(?s)"confinement": \{.*?\}"#, "[CONFINEMENT]"),
        // Whether there is a sandbox depends on the kernel.
        (r"tokens, (sandboxed|no sandbox)\)", "tokens, [SANDBOX])"),
    ]
    .map(|(pattern, name)| (Regex::new(pattern).unwrap(), name))
    .into()
});

impl Output {
    /// stdout, and then stderr under a heading, since scripts rely on which is which.
    pub fn shown(&self) -> String {
        match &self.text[self.stdout.len()..] {
            "" => self.steady(&self.stdout),
            stderr => self.steady(&format!("{}--- stderr ---\n{stderr}", self.stdout)),
        }
    }

    /// `text`, which this run wrote, with its paths, ids and times replaced.
    pub fn steady(&self, text: &str) -> String {
        let text = match &self.project {
            Some(project) => {
                text.replace(project.path().canonicalize().unwrap().to_str().unwrap(), "[TEMP]")
            }
            None => text.to_owned(),
        };
        CHANGING.iter().fold(text, |text, (pattern, name)| pattern.replace_all(&text, *name).into())
    }
}
