//! The embedding models that run in process.

mod bert;
mod download;
mod models;

use std::path::{Path, PathBuf};

use once_cell::sync::OnceCell;

use self::bert::Bert;
use self::models::{MODELS, ModelFile};
use crate::problem::{Problem, Result};
use crate::settings::Project;

pub(super) fn embed(
    name: &str,
    folder: Option<&Path>,
    project: &Project,
) -> Result<impl Fn(&[&str]) -> Result<Vec<Vec<f32>>> + use<>> {
    let model = MODELS.iter().find(|model| model.name == name).ok_or_else(|| {
        Problem::new(format!("`{name}` is not one of the embedding models that run in process"))
            .suggest(name, MODELS.iter().map(|model| model.name))
            .note("for any other, set `embedding_url`")
    })?;
    let folder = folder.map_or_else(|| models_folder(project), Path::to_owned).join(format!(
        "{}-{}",
        model.name,
        &model.revision[..8]
    ));
    let hub = project
        .environment
        .get("HF_ENDPOINT")
        .unwrap_or("https://huggingface.co")
        .trim_end_matches('/');
    let source = format!("{hub}/sentence-transformers/{}/resolve/{}", model.name, model.revision);
    let bert: OnceCell<Result<Bert>> = OnceCell::new();
    Ok(move |texts: &[&str]| {
        let fetch = |file: &ModelFile| download::fetch(file, &source, &folder);
        let bert = bert
            .get_or_init(|| Bert::load(model, &fetch(&model.tokenizer)?, &fetch(&model.weights)?));
        let bert = bert.as_ref().map_err(Problem::clone)?;
        texts.iter().map(|text| bert.embed(text)).collect()
    })
}

fn models_folder(project: &Project) -> PathBuf {
    let variable = |name: &str| project.environment.get(name).map(Path::new);
    let cache = variable("XDG_CACHE_HOME")
        .or(variable("LOCALAPPDATA"))
        .map(Path::to_owned)
        .or(variable("HOME").map(|home| home.join(".cache")));
    cache
        .map_or_else(|| project.root.join(".skilltest"), |cache| cache.join("skilltest"))
        .join("models")
}
