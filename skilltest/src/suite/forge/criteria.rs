//! Reads a criteria file.

use std::path::{Path, PathBuf};

use super::document_name;
use crate::document::{Node, Origin};
use crate::files::InnerPath;
use crate::problem::{Problem, Result, count, nearest};
use crate::settings::Project;
use crate::suite::check::PathPattern;

#[derive(Debug)]
pub(crate) struct Criteria {
    pub file: PathBuf,
    pub origin: Origin,
    pub skill: String,
    /// The name of the gold document in each case's folder.
    pub gold_file: String,
    patterns: Vec<PathPattern>,
    pub judge_model: Option<String>,
    /// How many criteria must pass.
    pub pass_threshold: usize,
    pub fail_on_critical: bool,
    pub list: Vec<Criterion>,
}

#[derive(Debug)]
pub(crate) struct Criterion {
    pub id: String,
    pub name: String,
    /// Only a label, but for `critical`.
    pub weight: String,
    /// What the judge is asked: the name and the prompt.
    pub question: String,
}

pub(crate) fn is_criteria(file: &Node<'_>) -> bool {
    file.all(&["criteria"]).iter().any(|list| list.value.is_array()) && !file.has(&["prompt"])
}

impl Criteria {
    pub fn read(file: &Path, project: &Project) -> Result<Self> {
        let document = project.read(file)?;
        let keys = document.root();
        let mut list: Vec<Criterion> = Vec::new();
        for node in keys.get(&["criteria"])?.iter().flat_map(Node::items) {
            let criterion = Criterion::read(&node)?;
            if list.iter().any(|earlier| earlier.id == criterion.id) {
                return Err(node.problem(format!("two criteria have the id `{}`", criterion.id)));
            }
            list.push(criterion);
        }
        if list.is_empty() {
            return Err(keys
                .problem("the file has no `criteria`")
                .note("give it a list of them, each with `id`, `name` and `prompt`"));
        }
        let pattern = |node: &Node<'_>| {
            PathPattern::parse(&node.text()?)
                .map_err(|problem| problem.at(node.origin().location()))
        };
        Ok(Self {
            file: file.to_owned(),
            origin: keys.get(&["criteria"])?.unwrap_or(keys.clone()).origin(),
            skill: keys.read(&["skill"], Node::text)?.unwrap_or_else(|| "unknown".to_owned()),
            gold_file: keys
                .read(&["gold_standard_file"], Node::text)?
                .unwrap_or_else(|| "gold-prd.md".to_owned()),
            patterns: keys
                .get(&["generated_file_patterns"])?
                .iter()
                .flat_map(Node::items)
                .map(|node| pattern(&node))
                .collect::<Result<_>>()?,
            judge_model: keys.read(&["judge_model"], Node::text)?,
            // At 0, a document that meets no criterion could pass.
            pass_threshold: keys
                .read(&["pass_threshold"], |node| node.whole_number(1))?
                .unwrap_or(6) as usize,
            fail_on_critical: keys.read(&["fail_on_critical"], Node::flag)?.unwrap_or(true),
            list,
        })
    }

    /// Says so if no document could ever pass.
    pub fn unreachable(&self) -> Option<Problem> {
        (self.pass_threshold > self.list.len()).then(|| {
            self.origin
                .problem(format!(
                    "`pass_threshold` is {}, which {} cannot reach",
                    self.pass_threshold,
                    criteria(self.list.len())
                ))
                .note("it is a count of passed criteria, and 6 unless the file sets it")
        })
    }

    /// The document to grade. Of several with the usual name the deepest wins, since the one at the
    /// top may be only the agent's last message.
    pub fn document_among<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a InnerPath> + Copy,
    ) -> Option<&'a InnerPath> {
        let by_pattern = self
            .patterns
            .iter()
            .find_map(|pattern| paths.into_iter().find(|path| pattern.matches(path.as_str())));
        let named = |name: &str| {
            let named = paths.into_iter().filter(|path| {
                path.as_str().rsplit('/').next().is_some_and(|own| own.eq_ignore_ascii_case(name))
            });
            named.min_by_key(|path| std::cmp::Reverse(path.folders().count()))
        };
        by_pattern.or_else(|| named(document_name(&self.skill))).or_else(|| named("prd.md"))
    }
}

impl Criterion {
    fn read(node: &Node<'_>) -> Result<Self> {
        let need = |key: &str| {
            node.read(&[key], Node::text)?
                .ok_or_else(|| node.problem(format!("this criterion has no `{key}`")))
        };
        let name = need("name")?;
        let weight = node.read(&["weight"], Node::text)?.unwrap_or_else(|| "important".to_owned());
        // Any label is allowed, so a slip here would make a critical criterion harmless in silence.
        if !weight.eq_ignore_ascii_case("critical") && nearest(&weight, ["critical"]).is_some() {
            return Err(node
                .problem(format!("unknown weight `{weight}`"))
                .suggest(&weight, ["critical"]));
        }
        Ok(Self {
            id: need("id")?,
            question: format!("{name}: {}", need("prompt")?.trim()),
            name,
            weight,
        })
    }
}

fn criteria(n: usize) -> String {
    if n == 1 { count(n, "criterion") } else { format!("{n} criteria") }
}
