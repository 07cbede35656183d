//! The script that stands before one of the user's own programs, and logs each call to it.

use std::fs;
use std::path::Path;

use super::command::shell_literal;
use crate::problem::{OrProblem, Result};

/// Where calls are logged: among the temporary files, which even an agent's own sandbox lets it write.
pub(in crate::workspace) const CALLS: &str = "tmp/.program-calls";

/// These folders, like an agent's folder of skills, are too large to copy for each call.
pub(in crate::workspace) const LEFT_OUT: &[&str] = &[".git", ".venv", "node_modules", "target"];

/// The shell script that runs `program` in the workspace at `root`, and logs the call.
pub(in crate::workspace) fn wrapper(
    name: &str,
    program: &Path,
    root: &Path,
    scratch: &Path,
) -> Result<String> {
    let calls = scratch.join(CALLS);
    fs::create_dir_all(&calls).or_cannot("create", &calls)?;
    let values = [
        ("program", program.to_string_lossy()),
        ("name", name.into()),
        ("root", root.to_string_lossy()),
        ("calls", calls.to_string_lossy()),
    ];
    let values = values
        .map(|(name, value)| format!("skilltest_{name}={}\n", shell_literal(&value)))
        .concat();
    let test = format!(
        "skilltest_is_left_out() {{ case ${{1##*/}} in {}) true;; .*) [ -d \"$1/skills\" ];; *) false;; esac; }}\n",
        LEFT_OUT.join("|")
    );
    Ok(values + &test + include_str!("wrapper.sh"))
}
