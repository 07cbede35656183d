//! Where skills lie in a workspace, and what a path there says about its file.

/// Where skills are staged. For an agent that looks elsewhere, they are moved there while it runs.
pub(crate) const SKILLS: &str = ".claude/skills";

/// Where the rest of a plugin is staged. Its skills are among the others, and are moved here for an agent
/// that has plugins.
pub(crate) const PLUGIN: &str = ".claude/plugin";

/// The skill whose `SKILL.md` is at `path`, if that is in one of the `folders` of skills.
pub(crate) fn skill_of_file(path: &str, folders: &[&str]) -> Option<String> {
    let path = path.replace('\\', "/");
    let (folder, skill) = path.strip_suffix("/SKILL.md")?.rsplit_once('/')?;
    folders.iter().any(|skills| folder.ends_with(skills)).then(|| skill.to_owned())
}

/// Whether `path`, inside a skill, is a supporting file for the agent, and no readme or the like.
pub(crate) fn is_bundled(path: &str) -> bool {
    const OTHERS: &[&str] = &["", "skill", "readme", "license", "licence", "notice", "changelog"];
    let (stem, _) = path.split_once('.').unwrap_or((path, ""));
    let is_license = stem.starts_with("LICENSE-");
    !is_license && !OTHERS.contains(&stem.to_lowercase().as_str())
}

/// Whether a file of this name is an editor's or a file manager's.
pub(crate) fn is_litter(name: &str) -> bool {
    let is_swap =
        name.starts_with('.') && [".swp", ".swo", ".swn"].iter().any(|end| name.ends_with(end));
    let is_autosave = name.starts_with('#') && name.ends_with('#');
    is_swap
        || is_autosave
        || name.ends_with('~')
        || [".#", "._", "~$", ".~lock."].iter().any(|start| name.starts_with(start))
        || [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name)
}
