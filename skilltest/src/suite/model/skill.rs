//! A skill: a folder with a `SKILL.md`.

use std::path::{Path, PathBuf};

use super::name::slug;
use crate::document::{Document, Node, Syntax, read_text, split_frontmatter};
use crate::files::InnerPath;
use crate::problem::{Location, Problem, Result};
use crate::settings::Project;

#[derive(Clone, Debug)]
pub(crate) struct Skill {
    /// The name that agents use: the `name` in the frontmatter, or else the folder's name.
    pub name: String,
    /// The first part of its tests' names.
    pub id: String,
    pub folder: PathBuf,
    pub file: PathBuf,
    /// Whether the skill is a new version in `skills_test_dir`, which may share its name with the
    /// released version.
    pub is_trial: bool,
    pub frontmatter: Result<Frontmatter>,
    /// The parent folders of the skill, and of each link to it that the search found.
    pub parents: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Frontmatter {
    name: Option<String>,
    pub description: String,
    pub user_invocable: bool,
    pub model_invocable: bool,
    /// Whether the frontmatter has `paths`, so that Claude Code offers the skill only once the agent touches a matching file.
    pub waits_for_paths: bool,
    /// Whether the skill has `context: fork`, and so runs in a subagent.
    pub is_forked: bool,
    keywords: Vec<String>,
    /// HomeClaw's `trigger.instruction`.
    instruction: Option<String>,
    patterns: Vec<String>,
}

impl Skill {
    pub const FILE: &str = "SKILL.md";

    /// Reads the skill. If its frontmatter is broken, the problem is kept in `frontmatter`.
    pub(in crate::suite) fn read(file: &Path, project: &Project) -> Self {
        let folder = file.parent().unwrap_or(file).to_owned();
        let frontmatter = Frontmatter::read(file, project);
        let declared = frontmatter.as_ref().ok().and_then(|frontmatter| frontmatter.name.clone());
        let name = declared.unwrap_or_else(|| folder_name(&folder));
        Self {
            id: slug(&name),
            name,
            folder,
            file: file.to_owned(),
            is_trial: false,
            frontmatter,
            parents: Vec::new(),
        }
    }

    /// A placeholder for a skill that a test names and that does not exist.
    pub fn absent(name: &str) -> Self {
        let frontmatter = Err(Problem::new(format!("there is no skill named `{name}`")));
        Self {
            name: name.to_owned(),
            id: slug(name),
            folder: PathBuf::new(),
            file: PathBuf::new(),
            is_trial: false,
            frontmatter,
            parents: Vec::new(),
        }
    }

    /// A placeholder for all the skills below `folder`, for a test that is about them together.
    pub(in crate::suite) fn group(name: &str, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..Self::absent(name) }
    }

    /// Whether this is a placeholder with no `SKILL.md`: a missing skill or a group.
    pub fn is_absent(&self) -> bool {
        self.file.as_os_str().is_empty()
    }

    pub fn is_group(&self) -> bool {
        self.is_absent() && !self.folder.as_os_str().is_empty()
    }

    pub fn frontmatter_document(&self, project: &Project) -> Result<Document> {
        Frontmatter::document(&self.file, project)
    }

    /// The name and the text of its `SKILL.md`.
    pub fn instructions(&self, project: &Project) -> Result<(InnerPath, String)> {
        let name = InnerPath::parse(&self.file.file_name().unwrap_or_default().to_string_lossy())?;
        Ok((name, project.read_text(&self.file)?))
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), id: slug(name), ..self }
    }

    pub fn in_folder(folder: &Path, project: &Project) -> Option<Self> {
        skill_file(folder).map(|file| Self::read(&file, project))
    }

    pub fn description(&self) -> &str {
        self.frontmatter.as_ref().map_or("", |frontmatter| &frontmatter.description)
    }

    pub fn trigger_patterns(&self) -> &[String] {
        self.frontmatter.as_ref().map_or(&[], |frontmatter| &frontmatter.patterns)
    }

    /// The text that a host embeds to retrieve the skill. `None` if the frontmatter is broken.
    pub fn search_text(&self) -> Option<String> {
        let Frontmatter { description, keywords, instruction, patterns, .. } =
            self.frontmatter.as_ref().ok()?;
        let words = |pattern: &String| {
            let words = pattern.split(|c: char| r"\^$.*+?()[]{}|' ".contains(c));
            Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
        };
        // HomeClaw embeds only the start of the instruction.
        let instruction = instruction.as_deref().unwrap_or("").trim().chars().take(200).collect();
        let mut lines =
            vec![self.name.clone(), description.clone(), keywords.join(" "), instruction];
        lines.extend(patterns.iter().map(words));
        lines.retain(|line| !line.is_empty());
        Some(lines.join("\n"))
    }

    /// Whether another skill has the same name and takes precedence, as when a skill is also
    /// installed for a second agent.
    pub fn is_copy(&self) -> bool {
        self.id.contains('@')
    }

    /// The name of the folder that the skill is staged in.
    pub fn staged_name(&self) -> String {
        slug(&self.name)
    }

    pub fn folder_name(&self) -> String {
        folder_name(&self.folder)
    }

    /// Whether a user who writes `name` means this skill.
    pub fn is_called(&self, name: &str) -> bool {
        name == self.id || name == self.name || name == folder_name(&self.folder)
    }

    /// Whether the skill loads only when a user invokes it by name.
    pub fn is_user_only(&self) -> bool {
        self.frontmatter.as_ref().is_ok_and(|frontmatter| !frontmatter.model_invocable)
    }
}

impl Frontmatter {
    fn document(file: &Path, project: &Project) -> Result<Document> {
        let (name, limits) = (project.show(file), project.limits);
        let text = read_text(file, &name, limits.bytes)?;
        let Some((yaml, _)) = split_frontmatter(&text) else {
            return Err(Problem::new("the skill has no frontmatter")
                .at(Location::line(name, 1))
                .note("start the file with `name` and `description` between two `---` lines"));
        };
        // Keep the opening `---`, which is valid YAML, so that line numbers match the file.
        Document::parse(name, yaml.to_owned(), Syntax::Yaml, limits)
    }

    fn read(file: &Path, project: &Project) -> Result<Self> {
        let document = Self::document(file, project)?;
        let keys = document.root();
        // Other hosts give these keys other shapes, so a wrong shape is not an error.
        let texts = |node: &Node<'_>, names: &[&'static str]| {
            node.read(names, Node::texts).ok().flatten().unwrap_or_default()
        };
        let trigger = keys.get(&["trigger"])?;
        let of_trigger =
            |names| trigger.as_ref().map_or(Vec::new(), |trigger| texts(trigger, names));
        let flag = |name| keys.read(&[name], Node::flag);
        Ok(Self {
            name: keys.read(&["name"], Node::text)?.filter(|name| !name.trim().is_empty()),
            description: keys.text_or(&["description"], "")?.trim().to_owned(),
            keywords: texts(&keys, &["keywords"]),
            instruction: of_trigger(&["instruction"]).pop(),
            patterns: of_trigger(&["patterns", "pattern"]),
            user_invocable: flag("user-invocable")?.unwrap_or(true),
            waits_for_paths: keys.get(&["paths"])?.is_some(),
            is_forked: keys.value["context"] == "fork",
            model_invocable: !flag("disable-model-invocation")?.unwrap_or(false),
        })
    }
}

pub(in crate::suite) fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(in crate::suite) fn skill_file(folder: &Path) -> Option<PathBuf> {
    let names = [Skill::FILE, "skill.md", "Skill.md"];
    names.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}
