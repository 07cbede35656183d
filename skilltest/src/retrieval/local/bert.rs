//! BERT's encoder with mean pooling, from candle's layers. candle-transformers has it too, among a
//! hundred other models that every user would have to compile.

use std::fs;
use std::path::Path;

use candle_core::{DType, Device, Module, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear, ops};
use tokenizers::{Tokenizer, TruncationParams};

use super::models::Model;
use crate::problem::{OrProblem, Problem, Result};

// The shape that all MiniLM models share.
const WIDTH: usize = 384;
const HEADS: usize = 12;
const INNER_WIDTH: usize = 1536;
const POSITIONS: usize = 512;
const EPSILON: f64 = 1e-12;

pub(super) struct Bert {
    tokenizer: Tokenizer,
    encoder: Encoder,
}

struct Encoder {
    words: Embedding,
    positions: Embedding,
    segments: Embedding,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    attention_norm: LayerNorm,
    expand: Linear,
    contract: Linear,
    output_norm: LayerNorm,
}

impl Bert {
    pub fn load(model: &Model, tokenizer: &Path, weights: &Path) -> Result<Self> {
        let mut tokenizer = Tokenizer::from_file(tokenizer).map_err(failure)?;
        // Override the tokenizer's file, which pads and truncates every text to 128 tokens.
        let truncation =
            TruncationParams { max_length: model.max_tokens, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(failure)?;
        let weights = VarBuilder::from_buffered_safetensors(
            fs::read(weights).or_cannot("read", weights)?,
            DType::F32,
            &Device::Cpu,
        );
        Ok(Self {
            tokenizer,
            encoder: weights.and_then(|weights| Encoder::load(model, &weights)).map_err(failure)?,
        })
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokenizer.encode(text, true).map_err(failure)?;
        self.encoder.mean(tokens.get_ids()).map_err(failure)
    }
}

impl Encoder {
    fn load(model: &Model, weights: &VarBuilder<'_>) -> candle_core::Result<Self> {
        let embeddings = weights.pp("embeddings");
        let layer = |n| Layer::load(&weights.pp(format!("encoder.layer.{n}")));
        Ok(Self {
            words: embedding(model.vocabulary, WIDTH, embeddings.pp("word_embeddings"))?,
            positions: embedding(POSITIONS, WIDTH, embeddings.pp("position_embeddings"))?,
            segments: embedding(2, WIDTH, embeddings.pp("token_type_embeddings"))?,
            norm: layer_norm(WIDTH, EPSILON, embeddings.pp("LayerNorm"))?,
            layers: (0..model.layers).map(layer).collect::<candle_core::Result<_>>()?,
        })
    }

    fn mean(&self, tokens: &[u32]) -> candle_core::Result<Vec<f32>> {
        let words = self.words.forward(&Tensor::new(tokens, &Device::Cpu)?)?;
        let positions = self.positions.embeddings().narrow(0, 0, tokens.len())?;
        let states = self
            .norm
            .forward(&(words + positions)?.broadcast_add(&self.segments.embeddings().get(0)?)?)?;
        self.layers
            .iter()
            .try_fold(states, |states, layer| layer.forward(&states))?
            .mean(0)?
            .to_vec1()
    }
}

impl Layer {
    fn load(weights: &VarBuilder<'_>) -> candle_core::Result<Self> {
        let square = |name: &str| linear(WIDTH, WIDTH, weights.pp(name));
        Ok(Self {
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            mix: square("attention.output.dense")?,
            attention_norm: layer_norm(WIDTH, EPSILON, weights.pp("attention.output.LayerNorm"))?,
            expand: linear(WIDTH, INNER_WIDTH, weights.pp("intermediate.dense"))?,
            contract: linear(INNER_WIDTH, WIDTH, weights.pp("output.dense"))?,
            output_norm: layer_norm(WIDTH, EPSILON, weights.pp("output.LayerNorm"))?,
        })
    }

    /// `states` has a row for each token.
    fn forward(&self, states: &Tensor) -> candle_core::Result<Tensor> {
        let tokens = states.dim(0)?;
        let by_head = |project: &Linear| {
            project
                .forward(states)?
                .reshape((tokens, HEADS, WIDTH / HEADS))?
                .transpose(0, 1)?
                .contiguous()
        };
        let scores = (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)?
            / ((WIDTH / HEADS) as f64).sqrt())?;
        let attended = ops::softmax_last_dim(&scores)?
            .matmul(&by_head(&self.value)?)?
            .transpose(0, 1)?
            .reshape((tokens, WIDTH))?;
        let states = self.attention_norm.forward(&(self.mix.forward(&attended)? + states)?)?;
        let inner = self.expand.forward(&states)?.gelu_erf()?;
        self.output_norm.forward(&(self.contract.forward(&inner)? + states)?)
    }
}

fn failure(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("the embedding model failed: {error}"))
}
