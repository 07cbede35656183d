//! Gets a skill out of git, and touches neither the work tree nor the index.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::problem::{OrProblem, Problem, Result};
use crate::settings::Project;
use crate::suite::Skill;

pub(super) fn skill_in(checkout: &TempDir) -> PathBuf {
    checkout.path().join("skill")
}

/// `None` if the revision has no skill in `folder`.
pub(super) fn check_out(
    revision: &str,
    folder: &Path,
    project: &Project,
) -> Result<Option<TempDir>> {
    let checkout = tempfile::tempdir().or_cannot("create a folder in", &std::env::temp_dir())?;
    let skill = skill_in(&checkout);
    std::fs::create_dir(&skill).or_cannot("create", &skill)?;
    let git = |place: &Path, arguments: &[&str]| {
        let mut command = Command::new("git");
        command
            .args(arguments)
            .current_dir(place)
            .env("GIT_INDEX_FILE", checkout.path().join("index"))
            .stdin(Stdio::null());
        let output = command.output().or_cannot("run", Path::new("git"))?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(Problem::new(format!("git: {}", text(&output.stderr))))
        }
    };
    let commit = git(
        folder,
        &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")],
    )
    .map_err(|problem| {
        Problem::new(format!(
            "the baseline `{revision}` is not `without`, a folder or a git revision"
        ))
        .note(problem.message)
        .note("a shallow clone, as CI makes, has only its latest commit")
    })?;
    let Ok(tree) = git(folder, &["rev-parse", "--verify", &format!("{commit}:./")]) else {
        return Ok(None);
    };
    let repository = git(folder, &["rev-parse", "--absolute-git-dir"])?;
    git(
        &skill,
        &[
            "--git-dir",
            &repository,
            "--work-tree",
            ".",
            "read-tree",
            "--reset",
            "-u",
            "--no-sparse-checkout",
            &tree,
        ],
    )?;

    let mut entries = WalkDir::new(&skill).into_iter().flatten();
    if let Some(link) = entries.find(|entry| entry.path_is_symlink() && !entry.path().exists()) {
        return Err(Problem::new(format!(
            "at `{revision}`, `{}` is a link out of the skill",
            link.file_name().display()
        ))
        .note(
            "check that revision out with `git worktree add`, and name its folder as the baseline",
        ));
    }
    Ok(Skill::in_folder(&skill, project).map(|_| checkout))
}
