//! Checks that the links and scripts in a `SKILL.md` exist.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::{Component, Path};

use once_cell::sync::Lazy;
use regex::Regex;

use super::problems::LintFindings;
use crate::document::link_targets;
use crate::files::disk;
use crate::problem::{Location, Problem};
use crate::settings::Project;
use crate::suite::Skill;

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// A script's path relative to the skill's folder, with or without a host's variable before it.
static SCRIPT: Lazy<Regex> = Lazy::new(|| {
    pattern(
        r#"(?:^|[\s`"'(]|(?:SKILL_DIR|baseDir|skill-root)\}?/)(?:\./)?(scripts/[\w./-]*\w\.\w+)"#,
    )
});
static RUNS: Lazy<Regex> = Lazy::new(|| {
    pattern(r"(?i)\b(run|runs|execute|call|use|python3?|node|bash|sh|uv)\b|\./scripts/")
});

static OWN: Lazy<Regex> = Lazy::new(|| pattern(r"(SKILL_DIR|baseDir|skill-root)\}?/scripts/"));
static EXAMPLE: Lazy<Regex> = Lazy::new(|| {
    pattern(r"(?i)\b(such as|e\.g|for example|example|never|if it exists|if present)\b")
});

pub(super) fn check(lint: &mut LintFindings, text: &str, skill: &Skill, project: &Project) {
    // A script may also be in the skill's plugin, in its project or in a sibling skill.
    let above =
        skill.folder.ancestors().skip(1).take(4).chain([&*project.root]).map(Path::to_owned);
    let siblings = disk::paths_in(&skill.folder.with_file_name("")).unwrap_or_default();
    let tops = LazyCell::new(|| Vec::from_iter(above.chain(siblings)));
    let mut links = link_targets(text).into_iter().peekable();
    let (mut line_end, mut seen) = (0, HashSet::new());
    let mut is_missing =
        |path: &str| seen.insert(path.to_owned()) && !exists_as_written(&skill.folder, path);
    for (number, line) in (1..).zip(text.lines()) {
        let missing = |what: &str, path: &str| {
            Problem::new(format!("the {what} `{path}` does not exist"))
                .at(Location::line(project.show(&skill.file), number))
                .notes(in_other_case(&skill.folder, path).map(|name| {
                    format!(
                        "the name on disk is `{name}`, and on Linux the case of its letters matters"
                    )
                }))
        };
        line_end += line.len() + 1;
        while let Some((_, target)) = links.next_if(|(at, _)| *at < line_end) {
            if let Some(path) = local_path(&target).filter(|path| is_missing(path)) {
                lint.errors.push(missing("link's target", &path));
            }
        }

        for script in SCRIPT.captures_iter(line).map(|found| found[1].to_owned()) {
            if is_missing(&script) && !tops.iter().any(|top| exists_as_written(top, &script)) {
                // Only a script that the skill owns and runs is an error. Others may be examples,
                // the user's scripts, or scripts for the agent to write.
                let is_own =
                    skill.folder.join(&script).with_file_name("").is_dir() || OWN.is_match(line);
                let is_needed = is_own && RUNS.is_match(line) && !EXAMPLE.is_match(line);
                let problems = if is_needed { &mut lint.errors } else { &mut lint.warnings };
                problems.push(missing("script", &script));
            }
        }
    }
}

fn exists_as_written(folder: &Path, path: &str) -> bool {
    folder.join(path).exists() && in_other_case(folder, path).is_none()
}

/// The on-disk spelling of the first part of `path` that exists only in another letter case. macOS
/// and Windows would open such a path, so we compare with the folder's listing.
fn in_other_case(folder: &Path, path: &str) -> Option<String> {
    let mut folder = folder.to_owned();
    for part in Path::new(path).components() {
        let (listed, next) = (disk::paths_in(&folder).unwrap_or_default(), folder.join(part));
        if matches!(part, Component::Normal(_)) && !listed.contains(&next) {
            let wanted = part.as_os_str().to_string_lossy().to_lowercase();
            let mut names = listed.iter().filter_map(|path| path.file_name()?.to_str());
            if let Some(name) = names.find(|name| name.to_lowercase() == wanted) {
                return Some(name.to_owned());
            }
        }
        folder = next;
    }
    None
}

/// The relative path in a link's `target`. `None` for a URL, an absolute path or a placeholder.
fn local_path(target: &str) -> Option<String> {
    let path = target.split(['#', '?']).next()?;
    let is_local = !path.starts_with(['/', '~'])
        && !path.contains([':', '{', '<', '$', '*', '['])
        && !path.contains("...");
    (is_local && path.contains(['.', '/']))
        .then(|| percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned())
}
