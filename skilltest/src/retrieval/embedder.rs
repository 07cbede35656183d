//! Turns texts into vectors of length 1: in process, or through an OpenAI-compatible endpoint.

use std::path::Path;
use std::time::Instant;

use json::json;
use serde::Deserialize;

use crate::model::http::Endpoint;
use crate::model::with_version;
use crate::problem::{Problem, Result};
use crate::settings::{EmbeddingSettings, Project, Seconds};

const DEFAULT_MODEL: &str = "all-MiniLM-L6-v2";
const MULTILINGUAL_MODEL: &str = "paraphrase-multilingual-MiniLM-L12-v2";

type Embed = Box<dyn Fn(&[&str]) -> Result<Vec<Vec<f32>>> + Send + Sync>;

pub(super) struct Embedder {
    model: String,
    /// The model and its server. Only vectors with the same identity can be compared.
    pub identity: String,
    embed: Embed,
}

impl Embedder {
    /// Chooses the embedder from the settings, without loading or downloading a model yet.
    pub fn find(settings: &EmbeddingSettings, timeout: Seconds, project: &Project) -> Result<Self> {
        let model = match settings.embedding_model.as_deref() {
            None => DEFAULT_MODEL,
            Some("multilingual") => MULTILINGUAL_MODEL,
            Some(model) => model,
        };
        let (identity, embed) = match &settings.embedding_url {
            Some(url) => {
                project.trust.check()?;
                (format!("{model} at {url}"), remote(url, model, timeout, project))
            }
            None => (model.to_owned(), local(model, settings.embedding_dir.as_deref(), project)?),
        };
        Ok(Self { model: model.to_owned(), identity, embed })
    }

    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        const BATCH: usize = 32;
        let mut vectors = Vec::new();
        for batch in texts.chunks(BATCH) {
            let answer = (self.embed)(batch)?;
            let (given, asked) = (answer.len(), batch.len());
            if given != asked {
                let message = format!("the embedder gave {given} vectors for {asked} texts");
                return Err(Problem::new(message));
            }
            for vector in answer {
                vectors.push(normalised(vector)?);
            }
        }
        Ok(vectors)
    }

    /// A warning, if `query` is in a writing system that the model was not trained on.
    pub fn language_gap(&self, query: &str) -> Option<String> {
        let is_latin = |c: &char| *c < '\u{250}' || ('\u{1e00}'..'\u{1f00}').contains(c);
        let (latin, other): (Vec<char>, Vec<char>) =
            query.chars().filter(|c| c.is_alphabetic()).partition(is_latin);
        // One Chinese character says about as much as three Latin letters.
        let is_foreign = 3 * other.len() > latin.len();
        let model = &self.model;
        (model.to_lowercase().contains("all-minilm") && is_foreign).then(|| {
            let advice = "set `embedding_model: multilingual`";
            format!(
                "`{model}` covers only English, so its scores for this query are noise; {advice}"
            )
        })
    }
}

fn normalised(vector: Vec<f32>) -> Result<Vec<f32>> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    if !length.is_normal() {
        return Err(Problem::new("the embedder gave a vector that is empty or all zeros"));
    }
    Ok(vector.into_iter().map(|x| x / length).collect())
}

fn remote(url: &str, model: &str, timeout: Seconds, project: &Project) -> Embed {
    #[derive(Deserialize)]
    struct Row {
        #[serde(default)]
        index: usize,
        embedding: Vec<f32>,
    }
    let base = url.trim_end_matches('/').trim_end_matches("/embeddings");
    // Send `OPENAI_API_KEY` only to the server that it is for.
    let variable = |name: &str| project.environment.get(name);
    let openai = variable("OPENAI_BASE_URL").unwrap_or("https://api.openai.com/v1");
    let openai_key = variable("OPENAI_API_KEY").filter(|_| base == openai.trim_end_matches('/'));
    let key = variable("EMBEDDING_API_KEY").or(openai_key);
    let endpoint = Endpoint {
        service: "the embedder",
        url: format!("{}/embeddings", with_version(base)),
        headers: Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}")))),
    };
    let (model, secrets, timeout) = (model.to_owned(), project.secrets.clone(), timeout.0);
    Box::new(move |texts| {
        let body = json!({"model": model, "input": texts}).to_string();
        let deadline = Instant::now() + timeout;
        let answer = endpoint.call("POST", body.into(), &secrets, deadline)?;
        let mut rows = Vec::<Row>::deserialize(&answer["data"])
            .map_err(|_| endpoint.unreadable(&answer.to_string()))?;
        rows.sort_by_key(|row| row.index);
        Ok(rows.into_iter().map(|row| row.embedding).collect())
    })
}

#[cfg(feature = "embed")]
fn local(model: &str, folder: Option<&Path>, project: &Project) -> Result<Embed> {
    Ok(Box::new(super::local::embed(model, folder, project)?))
}

#[cfg(not(feature = "embed"))]
fn local(_: &str, _: Option<&Path>, _: &Project) -> Result<Embed> {
    let serve = "or set `embedding_url` to an OpenAI-compatible server, \
                 and `embedding_model` to its model";
    Err(Problem::missing_feature("embedding in process", "embed").note(serve))
}
