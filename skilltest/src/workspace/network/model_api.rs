//! A model API whose key is kept out of the attempt.

/// The variables through which an agent finds one model API.
#[derive(Clone, Copy)]
pub(crate) struct ModelApi {
    pub keys: &'static [&'static str],
    pub base_url: &'static str,
    /// Where the agent goes if `base_url` is not set. `None` if we cannot tell.
    pub usual_url: Option<&'static str>,
}

impl ModelApi {
    pub const ANTHROPIC: Self = Self {
        keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
        base_url: "ANTHROPIC_BASE_URL",
        usual_url: Some("https://api.anthropic.com"),
    };
    pub const OPENAI: Self = Self {
        keys: &["CODEX_API_KEY", "OPENAI_API_KEY"],
        base_url: "OPENAI_BASE_URL",
        usual_url: Some("https://api.openai.com/v1"),
    };
    pub const GEMINI: Self = Self {
        keys: &["GEMINI_API_KEY"],
        base_url: "GOOGLE_GEMINI_BASE_URL",
        usual_url: Some("https://generativelanguage.googleapis.com"),
    };
}
