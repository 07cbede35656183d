//! The plugin that a skill ships in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::slice;

use json::{Value, json};

use super::mcp::McpServer;
use super::skill::{folder_name, skill_file};
use crate::files::disk;
use crate::problem::Result;
use crate::settings::Project;

const FOLDER: &str = ".claude-plugin";
/// The keys of a marketplace's entry that are about the listing, and not about the plugin.
const LISTING_KEYS: &[&str] = &["source", "strict", "category", "tags"];

pub(crate) struct Plugin {
    pub name: String,
    pub root: PathBuf,
    /// The folders of its skills.
    pub skills: Vec<PathBuf>,
    pub manifest: Value,
    /// Whether `manifest` comes from a marketplace's entry, and not from a `plugin.json`.
    pub is_entry: bool,
}

impl Plugin {
    pub const MANIFEST: &str = ".claude-plugin/plugin.json";

    /// The plugin whose manifest is in `root`, if there is one.
    pub fn at(root: &Path, project: &Project) -> Result<Option<Self>> {
        let file = root.join(Self::MANIFEST);
        let read =
            || Ok(Self::of(root.to_owned(), project.read(&file)?.root().value.clone(), false));
        file.is_file().then(read).transpose()
    }

    /// The nearest enclosing plugin that includes the skill in `folder`.
    pub fn around(folder: &Path, project: &Project) -> Result<Option<Self>> {
        let is_near = |(up, top): &(usize, &Path)| *up < 4 || top.starts_with(&project.root);
        let tops = folder.ancestors().enumerate().take_while(is_near).map(|(_, top)| top);
        for top in tops.filter(|top| top.join(FOLDER).is_dir()) {
            let own = Self::at(top, project)?;
            let marketplace = project.read(&top.join(FOLDER).join("marketplace.json"));
            let marketplace = marketplace.map(|file| file.root().value.clone()).unwrap_or_default();
            let listed =
                marketplace["plugins"].as_array().into_iter().flatten().filter_map(|entry| {
                    let base =
                        top.join(marketplace["metadata"]["pluginRoot"].as_str().unwrap_or("."));
                    let source = entry["source"].as_str()?;
                    let root = [base.join(source), top.join(source)]
                        .iter()
                        .find_map(|root| dunce::canonicalize(root).ok())?;
                    let mut manifest = entry.as_object()?.clone();
                    manifest.retain(|key, _| !LISTING_KEYS.contains(&&**key));
                    folder.starts_with(&root).then(|| Self::of(root, manifest.into(), true))
                });
            if let Some(plugin) = own
                .into_iter()
                .chain(listed)
                .find(|plugin| plugin.skills.iter().any(|skill| skill == folder))
            {
                return Ok(Some(plugin));
            }
        }
        Ok(None)
    }

    /// The MCP servers that the plugin declares. Unreadable declarations are ignored.
    pub fn servers(&self, project: &Project) -> Vec<McpServer> {
        let file = self.root.join(".mcp.json").is_file().then(|| json!(".mcp.json"));
        let lists = [&self.manifest["mcpServers"]].into_iter().chain(&file);
        lists
            .flat_map(|list| {
                McpServer::all_in(list, slice::from_ref(&self.root), project).unwrap_or_default()
            })
            .collect()
    }

    /// `skills` in a `plugin.json` adds to the `skills` folder. In a marketplace's entry, it
    /// replaces that folder.
    fn of(root: PathBuf, manifest: Value, is_entry: bool) -> Self {
        let named = manifest["skills"]
            .as_array()
            .map_or(slice::from_ref(&manifest["skills"]), Vec::as_slice);
        let mut places = Vec::from_iter(named.iter().filter_map(Value::as_str));
        places.extend((!is_entry || places.is_empty()).then_some("skills"));
        let in_place = |place: PathBuf| match skill_file(&place) {
            Some(_) => BTreeSet::from([place]),
            None => disk::paths_in(&place).unwrap_or_default(),
        };
        let folders =
            places.iter().flat_map(|place| in_place(root.join(place))).chain([root.clone()]);
        let skills = folders
            .filter(|folder| skill_file(folder).is_some())
            .filter_map(|folder| dunce::canonicalize(folder).ok());
        let skills =
            Vec::from_iter(BTreeSet::from_iter(skills.filter(|folder| folder.starts_with(&root))));
        let name = manifest["name"].as_str().map_or_else(|| folder_name(&root), str::to_owned);
        Self { name, root, skills, manifest, is_entry }
    }
}
