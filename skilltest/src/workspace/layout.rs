//! Puts the skills where one agent looks for them, only while it runs. So checks and recordings see one
//! layout for all agents.

use std::collections::BTreeSet;
use std::fs;

#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::folder::Workspace;
use crate::attempt::{Inputs, PLUGIN, Reason, SKILLS};
use crate::files::disk;
use crate::problem::{OrProblem, Result};

pub(crate) struct Layout<'a> {
    workspace: &'a Workspace,
    /// For each skill, where it is staged and where the agent gets it.
    moves: Vec<(PathBuf, PathBuf)>,
    /// Each link with its target. The links keep a moved skill's relative paths working.
    links: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Layout<'a> {
    /// `folder` is where the agent looks for skills that are in no plugin.
    pub fn arrange(
        workspace: &'a Workspace,
        inputs: &Inputs,
        folder: &str,
        has_plugins: bool,
    ) -> Result<Self> {
        let root = &workspace.root;
        let in_plugin = |skill: &str| {
            Some(inputs.plugin.as_ref()?.skills.get(skill)?.under(&root.join(PLUGIN)))
        };
        let (mut moves, mut links) = (Vec::new(), Vec::new());
        for skill in inputs.skill_names() {
            let (staged, own) = (root.join(SKILLS).join(skill), root.join(folder).join(skill));
            match in_plugin(skill) {
                Some(place) if has_plugins => moves.push((staged, place)),
                place => {
                    links.extend(place.map(|place| (place, own.clone())));
                    moves.extend((staged != own).then_some((staged, own)));
                }
            }
        }
        // What a skill reaches through `../../` where it is staged, it must also reach after it has moved.
        let surrounding = inputs
            .files
            .iter()
            .filter(|(_, input)| input.reason == Reason::Surrounding)
            .map(|(path, _)| path);
        let tops = surrounding.filter_map(|path| match path.below(PLUGIN) {
            Some(inside) => Some((PLUGIN, inside.split('/').next()?)).filter(|_| !has_plugins),
            None => Some((".claude", path.below(".claude")?.split('/').next()?)),
        });
        for (parent, top) in
            BTreeSet::from_iter(tops.filter(|(_, top)| *top != "skills" && !top.starts_with('.')))
        {
            links.push((root.join(folder).with_file_name(top), root.join(parent).join(top)));
        }
        moves.retain(|(from, _)| from.exists());
        let mut layout = Self { workspace, moves, links: Vec::new() };
        layout.moves.iter().try_for_each(|(from, to)| layout.rename(from, to))?;
        layout.links =
            links.into_iter().filter(|(link, target)| layout.link(link, target)).collect();
        Ok(layout)
    }

    pub fn undo(self) -> Result<()> {
        for (link, _) in self.links.iter().filter(|(link, _)| link.is_symlink()) {
            disk::reject_symlinks(link.parent().unwrap_or(link), &self.workspace.scratch)?;
            fs::remove_file(link).or_cannot("remove", link)?;
            self.remove_emptied(link);
        }
        self.moves
            .iter()
            .filter(|(_, moved)| moved.exists())
            .try_for_each(|(staged, moved)| self.rename(moved, staged))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let parent_of = |path| {
            disk::reject_symlinks(Path::parent(path).unwrap_or(path), &self.workspace.scratch)
        };
        let parent = parent_of(from).and(parent_of(to))?;
        // An overlay's copy of the skill must not stand in for the real one.
        let _ = fs::remove_dir_all(to);
        fs::create_dir_all(parent).and_then(|()| fs::rename(from, to)).or_cannot("move", from)?;
        self.remove_emptied(from);
        Ok(())
    }

    /// Makes a symlink, and returns whether that worked. It never replaces a file, and makes none on Windows.
    fn link(&self, link: &Path, target: &Path) -> bool {
        let parent = disk::reject_symlinks(link.parent().unwrap_or(link), &self.workspace.scratch);
        cfg!(unix)
            && target.exists()
            && parent.is_ok_and(|parent| fs::create_dir_all(parent).is_ok())
            && symlink(target, link).is_ok()
    }

    fn remove_emptied(&self, gone: &Path) {
        let _ = gone
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != self.workspace.root)
            .try_for_each(fs::remove_dir);
    }
}

#[cfg(not(unix))]
fn symlink(_target: &Path, _link: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
