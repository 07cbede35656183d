//! Reads a Forge criteria file.

use std::path::Path;

use crate::document::Node;
use crate::problem::{Result, nearest};
use crate::settings::Project;
use crate::suite::model::criteria::{Criteria, Criterion};
use crate::suite::model::pattern::PathPattern;

pub(crate) fn is_criteria(file: &Node<'_>) -> bool {
    file.all(&["criteria"]).iter().any(|list| list.value.is_array()) && !file.has(&["prompt"])
}

pub(crate) fn read_criteria(file: &Path, project: &Project) -> Result<Criteria> {
    let document = project.read(file)?;
    let keys = document.root();
    let mut list: Vec<Criterion> = Vec::new();
    let criteria = keys.get(&["criteria"])?;
    for node in criteria.as_ref().map(Node::items).unwrap_or_default() {
        let criterion = criterion(&node)?;
        if list.iter().any(|earlier| earlier.id == criterion.id) {
            return Err(node.problem(format!("two criteria have the id `{}`", criterion.id)));
        }
        list.push(criterion);
    }
    if list.is_empty() {
        let problem = keys.problem("the file has no `criteria`");
        return Err(problem.note("give it a list of them, each with `id`, `name` and `prompt`"));
    }
    let pattern = |node: Node<'_>| PathPattern::parse(&node.text()?).map_err(|e| node.locate(e));
    let patterns = |list: &Node<'_>| list.items().into_iter().map(pattern).collect();
    // At 0, a document that meets no criterion could pass.
    let threshold = |node: &Node<'_>| Ok(node.whole_number(1)? as usize);
    Ok(Criteria {
        file: file.to_owned(),
        origin: criteria.as_ref().unwrap_or(&keys).origin(),
        skill: keys.text_or(&["skill"], "unknown")?,
        gold_file: keys.text_or(&["gold_standard_file"], "gold-prd.md")?,
        patterns: keys.read(&["generated_file_patterns"], patterns)?.unwrap_or_default(),
        judge_model: keys.read(&["judge_model"], Node::text)?,
        pass_threshold: keys.read(&["pass_threshold"], threshold)?.unwrap_or(6),
        fail_on_critical: keys.read(&["fail_on_critical"], Node::flag)?.unwrap_or(true),
        list,
    })
}

fn criterion(node: &Node<'_>) -> Result<Criterion> {
    let need = |key: &'static str| {
        node.read(&[key], Node::text)?
            .ok_or_else(|| node.problem(format!("this criterion has no `{key}`")))
    };
    let name = need("name")?;
    let weight = node.text_or(&["weight"], "important")?;
    // Any label is allowed, so a typo here would silently make a critical criterion optional.
    if !weight.eq_ignore_ascii_case("critical") && nearest(&weight, ["critical"]).is_some() {
        let problem = node.problem(format!("unknown weight `{weight}`"));
        return Err(problem.suggest(&weight, ["critical"]));
    }
    let (id, prompt) = (need("id")?, need("prompt")?);
    Ok(Criterion { id, question: format!("{name}: {}", prompt.trim()), name, weight })
}
