//! Reads a criteria file.

use std::path::Path;

use crate::document::Node;
use crate::problem::{Result, nearest};
use crate::settings::Project;
use crate::suite::check::PathPattern;
use crate::suite::criteria::{Criteria, Criterion};

pub(crate) fn is_criteria(file: &Node<'_>) -> bool {
    file.all(&["criteria"]).iter().any(|list| list.value.is_array()) && !file.has(&["prompt"])
}

pub(crate) fn read_criteria(file: &Path, project: &Project) -> Result<Criteria> {
    let document = project.read(file)?;
    let keys = document.root();
    let mut list: Vec<Criterion> = Vec::new();
    for node in keys.get(&["criteria"])?.iter().flat_map(Node::items) {
        let criterion = criterion(&node)?;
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
        PathPattern::parse(&node.text()?).map_err(|problem| problem.at(node.origin().location()))
    };
    Ok(Criteria {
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
        pass_threshold: keys.read(&["pass_threshold"], |node| node.whole_number(1))?.unwrap_or(6)
            as usize,
        fail_on_critical: keys.read(&["fail_on_critical"], Node::flag)?.unwrap_or(true),
        list,
    })
}

fn criterion(node: &Node<'_>) -> Result<Criterion> {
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
    Ok(Criterion {
        id: need("id")?,
        question: format!("{name}: {}", need("prompt")?.trim()),
        name,
        weight,
    })
}
