//! Ranks the skills of a catalogue for a query.

use std::sync::Arc;

use json::json;
use once_cell::sync::OnceCell;
use regex::{Regex, RegexBuilder};

use super::embedder::Embedder;
use super::index::{Index, SyncCounts};
use super::ranking::Ranking;
use crate::files::digest;
use crate::problem::{Location, Problem, Result};
use crate::settings::{SelectionSettings, Settings};
use crate::suite::{Catalogue, Skill};

/// Ranks skills for queries. The embedder and the index are loaded at the first query.
pub(crate) struct Retriever {
    pub(super) catalogue: Arc<Catalogue>,
    embedder: OnceCell<Result<Embedder>>,
    index: OnceCell<Result<Index>>,
    rules: OnceCell<Result<Vec<ForceRule>>>,
    digest: OnceCell<String>,
}

/// Selects `skill` for any query that matches `pattern`, whatever their similarity.
struct ForceRule {
    pattern: Regex,
    skill: String,
}

impl Retriever {
    pub fn new(catalogue: Arc<Catalogue>) -> Self {
        let (embedder, index, rules, digest) = Default::default();
        Self { catalogue, embedder, index, rules, digest }
    }

    /// What the host would select. With vector search off that is every skill, and nothing is
    /// embedded.
    pub fn select(&self, query: &str) -> Result<Ranking> {
        if self.settings().skills_use_vector_search {
            return self.rank(query);
        }
        let unscored =
            self.catalogue.skills().iter().map(|skill| (Arc::clone(skill), None)).collect();
        Ok(Ranking::new(unscored, |_| None, None, self.settings()))
    }

    /// Like [`Retriever::select`], but computes similarities even if vector search is off.
    pub fn rank(&self, query: &str) -> Result<Ranking> {
        let (embedder, index) = (self.embedder()?, self.index()?);
        let vector = embedder.embed(&[query.trim()])?.remove(0);
        let scored =
            |skill: &Arc<Skill>| Ok((Arc::clone(skill), index.similarity(&skill.id, &vector)?));
        let scored = self.catalogue.skills().iter().map(scored).collect::<Result<_>>()?;
        let matched: Vec<&ForceRule> =
            self.rules()?.iter().filter(|rule| rule.pattern.is_match(query)).collect();
        let forced_by = |skill: &Skill| {
            let rule = matched.iter().find(|rule| skill.is_called(&rule.skill))?;
            Some(rule.pattern.to_string())
        };
        Ok(Ranking::new(scored, forced_by, embedder.language_gap(query), self.settings()))
    }

    /// Brings the index up to date, whatever `skills_refresh_on_startup` says.
    pub fn sync(&self) -> Result<SyncCounts> {
        let embedder = self.embedder()?;
        let index = self.index.get_or_init(|| {
            Index::sync(self.catalogue.project(), embedder, self.catalogue.skills())
        });
        index.as_ref().map(|index| index.counts).map_err(Problem::clone)
    }

    pub fn clear_index(&self) -> Result<()> {
        Index::clear(self.catalogue.project())
    }

    /// A hash of everything that a selection depends on, except the query. Needs no embedder.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            let skills = self.catalogue.skills().iter();
            let skills =
                Vec::from_iter(skills.map(|skill| (skill.search_text(), skill.trigger_patterns())));
            let settings = self.settings();
            let rules = settings.skills_force_include_rules.iter();
            let rules =
                Vec::from_iter(rules.map(|rule| (Vec::from_iter(rule.patterns()), &rule.folders)));
            let limits = (
                settings.skills_max_retrieved,
                settings.skills_similarity_threshold.0,
                settings.skills_max_in_prompt,
            );
            let model = &self.catalogue.settings.embedding.embedding_model;
            let selection = json!([settings.use_skills, limits, rules, model]).to_string();
            digest(json!([selection, skills]).to_string() + &settings.skills_disabled.join("\n"))
        })
    }

    pub fn has_embedder(&self) -> bool {
        self.embedder().is_ok()
    }

    pub(super) fn settings(&self) -> &SelectionSettings {
        &self.catalogue.settings.selection
    }

    fn embedder(&self) -> Result<&Embedder> {
        let Settings { embedding, run, .. } = &*self.catalogue.settings;
        let find = || Embedder::find(embedding, run.timeout, self.catalogue.project());
        self.embedder.get_or_init(find).as_ref().map_err(Problem::clone)
    }

    pub(super) fn index(&self) -> Result<&Index> {
        if self.settings().skills_refresh_on_startup {
            self.sync()?;
        }
        let embedder = self.embedder()?;
        let read = || Ok(Index::read(self.catalogue.project(), embedder));
        self.index.get_or_init(read).as_ref().map_err(Problem::clone)
    }

    fn rules(&self) -> Result<&[ForceRule]> {
        let compile = || {
            let mut rules = Vec::new();
            for skill in self.catalogue.skills() {
                let file = || Location::file(self.catalogue.project().show(&skill.file));
                for pattern in skill.trigger_patterns() {
                    let rule = ForceRule::new(pattern, &skill.id);
                    rules.push(rule.map_err(|problem| problem.at(file()))?);
                }
            }
            for rule in &self.settings().skills_force_include_rules {
                for pattern in rule.patterns() {
                    for folder in &rule.folders {
                        rules.push(ForceRule::new(pattern, folder)?);
                    }
                }
            }
            Ok(rules)
        };
        self.rules.get_or_init(compile).as_deref().map_err(Problem::clone)
    }
}

impl ForceRule {
    fn new(pattern: &str, skill: &str) -> Result<Self> {
        let invalid =
            |error| Problem::new(format!("invalid force-include pattern for `{skill}`: {error}"));
        Ok(Self {
            pattern: RegexBuilder::new(pattern).case_insensitive(true).build().map_err(invalid)?,
            skill: skill.to_owned(),
        })
    }
}
