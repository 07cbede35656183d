//! Every skill's rank for one query, and why the skill was or was not selected.

use std::sync::Arc;

use crate::problem::list;
use crate::settings::SelectionSettings;
use crate::suite::Skill;

pub(crate) struct Ranking {
    /// Best first.
    pub ranks: Vec<Rank>,
    language_gap: Option<String>,
}

pub(crate) struct Rank {
    pub skill: Arc<Skill>,
    pub similarity: Option<f32>,
    standing: SelectionReason,
}

enum SelectionReason {
    Retrieved,
    /// This force-include pattern matched the query.
    Forced(String),
    SearchIsOff,
    SkillsAreOff,
    Disabled,
    NotIndexed,
    UnderThreshold(f32),
    Outranked(usize),
    Capped(usize),
}

impl Ranking {
    pub(super) fn new(
        mut scored: Vec<(Arc<Skill>, Option<f32>)>,
        forced_by: impl Fn(&Skill) -> Option<String>,
        language_gap: Option<String>,
        settings: &SelectionSettings,
    ) -> Self {
        let is_disabled = |skill: &Skill| {
            settings
                .skills_disabled
                .iter()
                .any(|folder| folder.trim().eq_ignore_ascii_case(&skill.folder_name()))
        };
        scored.sort_by(|(_, a), (_, b)| b.unwrap_or(f32::MIN).total_cmp(&a.unwrap_or(f32::MIN)));
        scored.sort_by_key(|(skill, _)| is_disabled(skill));
        let (retrieved, in_prompt) =
            (settings.skills_max_retrieved.get(), settings.skills_max_in_prompt.get());
        let threshold = settings.skills_similarity_threshold.0 as f32;
        let ranked = |(above, (skill, similarity)): (usize, (Arc<Skill>, Option<f32>))| {
            let standing = match (forced_by(&skill), similarity) {
                _ if !settings.use_skills => SelectionReason::SkillsAreOff,
                _ if is_disabled(&skill) => SelectionReason::Disabled,
                _ if !settings.skills_use_vector_search => SelectionReason::SearchIsOff,
                (Some(pattern), _) => SelectionReason::Forced(pattern),
                (None, None) => SelectionReason::NotIndexed,
                (None, Some(similarity)) if similarity < threshold => {
                    SelectionReason::UnderThreshold(threshold)
                }
                _ if above >= retrieved => SelectionReason::Outranked(retrieved),
                _ if above >= in_prompt => SelectionReason::Capped(in_prompt),
                _ => SelectionReason::Retrieved,
            };
            Rank { skill, similarity, standing }
        };
        Self { ranks: scored.into_iter().enumerate().map(ranked).collect(), language_gap }
    }

    pub fn position(&self, skill: &Skill) -> Option<usize> {
        self.ranks.iter().position(|ranked| ranked.skill.id == skill.id)
    }

    pub fn language_gap(&self) -> Option<&str> {
        self.language_gap.as_deref()
    }

    /// Why the skill at `position` was or was not selected.
    pub fn explain(&self, position: usize) -> String {
        let ranked = &self.ranks[position];
        let (similarity, rank) = (ranked.similarity.unwrap_or_default(), position + 1);
        let ahead = || list(self.ranks[..position].iter().take(10).map(|ranked| &ranked.skill.id));
        let why = match &ranked.standing {
            SelectionReason::Retrieved => {
                format!("it ranks {rank} with similarity {similarity:.3}")
            }
            SelectionReason::Forced(pattern) => format!("the pattern `{pattern}` forces it in"),
            SelectionReason::SearchIsOff => {
                "vector search is off, so every skill is selected".to_owned()
            }
            SelectionReason::SkillsAreOff => "`use_skills` is false".to_owned(),
            SelectionReason::Disabled => "it is in `skills_disabled`".to_owned(),
            SelectionReason::NotIndexed if ranked.skill.frontmatter.is_err() => {
                "it is not in the index, since its frontmatter cannot be read".to_owned()
            }
            SelectionReason::NotIndexed => {
                "it is not in the index; run `skilltest retrieve --sync`".to_owned()
            }
            SelectionReason::UnderThreshold(threshold) => format!(
                "its similarity of {similarity:.3} is under the threshold of {threshold}; \
                 it ranks {rank}"
            ),
            SelectionReason::Outranked(most) => {
                format!("it is outranked by {}, and only {most} are retrieved", ahead())
            }
            SelectionReason::Capped(most) => format!(
                "it ranks {rank} and is cut by the cap of {most} in the prompt, after {}",
                ahead()
            ),
        };
        self.language_gap.as_ref().map_or(why.clone(), |gap| format!("{why}\n{gap}"))
    }

    /// One line for each of the `top` best skills, each forced skill, and each position in `also`.
    pub fn table(&self, top: usize, also: &[usize]) -> Vec<String> {
        let is_shown = |(position, ranked): &(usize, &Rank)| {
            *position < top
                || matches!(ranked.standing, SelectionReason::Forced(_))
                || also.contains(position)
        };
        let line = |(position, Rank { skill, similarity, standing }): (usize, &Rank)| {
            let similarity = similarity.map_or("-".to_owned(), |value| format!("{value:.3}"));
            // HomeClaw shows a skill by its folder.
            let folder = Some(skill.folder_name())
                .filter(|folder| *folder != skill.name)
                .map_or(String::new(), |folder| format!(" (in {folder})"));
            format!("{:>3}. {similarity:>6}  {:<15}  {}", position + 1, standing.word(), skill.id)
                + &folder
        };
        self.ranks.iter().enumerate().filter(is_shown).map(line).collect()
    }
}

impl Rank {
    pub fn is_selected(&self) -> bool {
        matches!(
            self.standing,
            SelectionReason::Retrieved | SelectionReason::Forced(_) | SelectionReason::SearchIsOff
        )
    }
}

impl SelectionReason {
    fn word(&self) -> &'static str {
        match self {
            Self::Retrieved | Self::SearchIsOff => "selected",
            Self::Forced(_) => "forced in",
            Self::SkillsAreOff => "skills are off",
            Self::Disabled => "disabled",
            Self::NotIndexed => "not indexed",
            Self::UnderThreshold(_) => "under threshold",
            Self::Outranked(_) => "outranked",
            Self::Capped(_) => "cut by the cap",
        }
    }
}
