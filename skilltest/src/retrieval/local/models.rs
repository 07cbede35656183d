//! The models that can run in process, pinned by revision and hash.

/// A model of sentence-transformers, at a fixed revision.
pub(super) struct Model {
    pub name: &'static str,
    pub revision: &'static str,
    pub layers: usize,
    pub vocabulary: usize,
    /// The length in tokens of the texts that the model was trained on.
    pub max_tokens: usize,
    pub tokenizer: ModelFile,
    pub weights: ModelFile,
}

pub(super) struct ModelFile {
    pub name: &'static str,
    pub bytes: u64,
    pub sha256: &'static str,
}

pub(super) const MODELS: &[Model] = &[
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
