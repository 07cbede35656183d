//! Finds a file that a case names. Formats disagree about where its path starts, so we try each place.

use std::path::{Path, PathBuf};

use crate::problem::{OrProblem, Problem, Result, list};
use crate::settings::Project;
use crate::suite::{Plugin, Test};

/// The real path of the file that `test` names as `written`. `what` says in an error which kind of file it is.
pub(super) fn find(
    written: &str,
    what: &str,
    test: &Test,
    has_plugin: bool,
    project: &Project,
) -> Result<PathBuf> {
    let Test { suite: file, skill, .. } = test;
    let own_folder = file.clone().filter(|file| file.is_dir());
    let suite = file
        .as_deref()
        .and_then(Path::parent)
        .map_or_else(|| skill.folder.join("evals"), Path::to_owned);
    let plugin = has_plugin.then(|| Plugin::around(&skill.folder, project).ok()?).flatten();
    let usual = Vec::from_iter(own_folder.into_iter().chain([
        suite.clone(),
        skill.folder.clone(),
        project.root.clone(),
    ]));
    let above = suite.ancestors().take_while(|above| above.starts_with(&project.root));
    let bases = Vec::from_iter(
        usual
            .iter()
            .cloned()
            .chain(plugin.map(|plugin| plugin.root))
            .chain([suite.join("fixtures"), suite.join("files")])
            .chain(above.clone().map(Path::to_owned))
            .chain(above.flat_map(|above| [above.join("fixtures"), above.join("scaffolds")])),
    );
    let Some(source) = bases.iter().map(|base| base.join(written)).find(|source| source.exists())
    else {
        let mut tried = Vec::from_iter(usual.iter().map(|base| project.show(&base.join(written))));
        tried.dedup();
        return Err(Problem::new(format!("the {what} `{written}` does not exist"))
            .note(format!("tried {}", list(tried))));
    };
    let real = dunce::canonicalize(&source).or_cannot("find", &source)?;
    if !bases.iter().any(|base| real.starts_with(dunce::canonicalize(base).unwrap_or(base.clone())))
    {
        return Err(Problem::new(format!("the {what} `{written}` lies outside the project")));
    }
    if Some(&real) == file.as_ref() {
        return Err(Problem::new("a case cannot show the agent its own suite"));
    }
    Ok(real)
}
