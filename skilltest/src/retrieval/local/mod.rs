//! The embedding models that run in process.

mod bert;
mod download;

use std::path::{Path, PathBuf};

use once_cell::sync::OnceCell;

use self::bert::Bert;
use super::embedder::Embed;
use crate::problem::{Problem, Result};
use crate::settings::Project;

/// A model of sentence-transformers, at a fixed revision.
struct Model {
    name: &'static str,
    revision: &'static str,
    layers: usize,
    vocabulary: usize,
    /// The length that it was trained on.
    max_tokens: usize,
    tokenizer: ModelFile,
    weights: ModelFile,
}

struct ModelFile {
    name: &'static str,
    bytes: u64,
    sha256: &'static str,
}

const MODELS: &[Model] = &[
    Model {
        name: "all-MiniLM-L6-v2",
        revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        layers: 6,
        vocabulary: 30_522,
        max_tokens: 256,
        tokenizer: ModelFile {
            name: "tokenizer.json",
            bytes: 466_247,
            sha256: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        },
        weights: ModelFile {
            name: "model.safetensors",
            bytes: 90_868_376,
            sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        },
    },
    Model {
        name: "paraphrase-multilingual-MiniLM-L12-v2",
        revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        layers: 12,
        vocabulary: 250_037,
        max_tokens: 128,
        tokenizer: ModelFile {
            name: "tokenizer.json",
            bytes: 9_081_518,
            sha256: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
        },
        weights: ModelFile {
            name: "model.safetensors",
            bytes: 470_641_600,
            sha256: "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        },
    },
];

pub(super) fn embed(name: &str, project: &Project) -> Result<Embed> {
    let model = MODELS.iter().find(|model| model.name == name).ok_or_else(|| {
        Problem::new(format!("`{name}` is not one of the embedding models that run in process"))
            .suggest(name, MODELS.iter().map(|model| model.name))
            .note("for any other, set `embedding_url`")
    })?;
    let folder = models_folder(project).join(format!("{}-{}", model.name, &model.revision[..8]));
    let hub = project
        .environment
        .get("HF_ENDPOINT")
        .unwrap_or("https://huggingface.co")
        .trim_end_matches('/');
    let source = format!("{hub}/sentence-transformers/{}/resolve/{}", model.name, model.revision);
    let bert: OnceCell<Result<Bert>> = OnceCell::new();
    Ok(Box::new(move |texts| {
        let fetch = |file: &ModelFile| download::fetch(file, &source, &folder);
        let bert = bert
            .get_or_init(|| Bert::load(model, &fetch(&model.tokenizer)?, &fetch(&model.weights)?));
        let bert = bert.as_ref().map_err(Problem::clone)?;
        texts.iter().map(|text| bert.embed(text)).collect()
    }))
}

fn models_folder(project: &Project) -> PathBuf {
    let variable = |name: &str| project.environment.get(name).map(Path::new);
    let cache = variable("XDG_CACHE_HOME")
        .or(variable("LOCALAPPDATA"))
        .map(Path::to_owned)
        .or(variable("HOME").map(|home| home.join(".cache")));
    let usual = cache
        .map_or_else(|| project.root.join(".skilltest"), |cache| cache.join("skilltest"))
        .join("models");
    project.settings.embedding_dir.clone().unwrap_or(usual)
}
