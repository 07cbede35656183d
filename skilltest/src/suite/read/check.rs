//! Reads a check, which is a sentence or an object with a `type`, and its weight.

use super::arguments::{CheckArguments, RuleError, not_empty};
use super::check_types::{self, TYPES};
use super::suite_file::SuiteFile;
use super::{keys, phrase};
use crate::document::Node;
use crate::problem::{Problem, Result, list};
use crate::suite::model::check::{Check, Rule, Weight};

const SENTENCE: &[&str] =
    &["text", "description", "criteria", "criterion", "assertion", "expectation", "claim"];
const KIND: &[&str] = &["check", "type"];

pub(super) const AFTER_TURN: &str = "after_turn";

/// A check with one of these keys is meant to be mechanical, and not a sentence for the judge.
const ARGUMENTS: &[&str] = &["path", "value", "pattern", "phrase", "command", "tool", "config"];

/// Values of `type` that mark a sentence as something that the result must avoid.
const AVOIDED: &[&str] =
    &["avoid", "must_not", "should_not", "forbidden", "anti_pattern", "penalty"];
const BONUS: &[&str] = &["bonus", "optional", "nice_to_have"];

pub(super) fn read(node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Check> {
    let labels = Labels::read(node)?;
    Ok(labels.put_on(claim(node, suite)?))
}

/// The options that any check or grader may have, besides its claim.
pub(super) struct Labels {
    after_turn: Option<usize>,
    pub weight: Weight,
    needs_skill: bool,
}

impl Labels {
    pub fn read(node: &Node<'_>) -> Result<Self> {
        node.mark_known(&["trap"]);
        let flag = |names| node.read(names, Node::flag);
        let says = |words: &[&str]| {
            node.all(&["type", "weight"])
                .iter()
                .any(|word| word.value.as_str().is_some_and(|word| Node::is_one_of(word, words)))
        };
        // A weight that is a word, such as `high`, is not a share of the score.
        let is_word = |weight: &Node<'_>| {
            weight.value.as_str().is_some_and(|text| text.trim().parse::<f64>().is_err())
        };
        let share = node
            .get(&["weight", "max_score", "points"])?
            .filter(|weight| !is_word(weight))
            .map(|weight| weight.number())
            .transpose()?;
        let is_required = flag(&["required", "critical"])?;
        let is_bonus = says(BONUS)
            || flag(&["optional", "bonus"])? == Some(true)
            || (is_required == Some(false) && node.has(&["required"]));
        let is_required = is_required == Some(true) || says(&["must", "critical"]) || says(AVOIDED);
        Ok(Self {
            after_turn: node.read(&[AFTER_TURN], |turn| Ok(turn.whole_number(1)? as usize))?,
            weight: if is_bonus {
                Weight::BONUS
            } else {
                Weight { share: share.unwrap_or(1.0), is_required }
            },
            needs_skill: node.get(&["arm"])?.is_some_and(|arm| arm.value == "with-only"),
        })
    }

    pub fn put_on(&self, check: Check) -> Check {
        let Self { after_turn, weight, needs_skill } = *self;
        Check { after_turn, weight, needs_skill, ..check }
    }
}

fn claim(node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Check> {
    if !node.value.is_object() {
        let text = not_empty(node)?;
        let rule = phrase::parse(&text)
            .unwrap_or(Ok(Rule::Prose))
            .map_err(|problem| node.locate(problem))?;
        return Ok(Check { rule, ..Check::prose(text, node.origin()) });
    }
    let sentence = node.read(SENTENCE, not_empty)?;
    let is_inverted = node.read(&["not", "negate", "negated"], Node::flag)?.unwrap_or(false);
    let kind = node.read(KIND, Node::text)?;
    let built = kind.as_deref().and_then(check_types::find).map(|(build, is_negated)| {
        // A suite that is a folder is for `claude plugin eval`, where `^` and `$` do not match at
        // each line.
        (build(&CheckArguments { node, suite, is_by_line: !suite.file.is_dir() }), is_negated)
    });
    let written = kind.as_deref().unwrap_or_default();
    let sentence = match (built, sentence) {
        (Some((Ok(rule), is_negated)), sentence) => {
            let is_absence = node.read(&["exists"], Node::flag)? == Some(false)
                || node.value["match"] == "not_contains";
            keys::refuse_unread(node, written, suite)?;
            let check =
                Check::mechanical(rule, is_inverted ^ is_negated ^ is_absence, node.origin());
            return Ok(Check { text: sentence.unwrap_or(check.text), ..check });
        }
        (Some((Err(RuleError::Invalid(problem)), _)), _) => return Err(problem),
        (_, Some(sentence)) if kind.is_none() || !node.has(ARGUMENTS) => sentence,
        (Some((Err(lack), _)), _) => return Err(lack.problem(node, written)),
        // Some files put the sentence itself under `check`.
        (None, None) if written.contains(' ') => written.to_owned(),
        (None, _) => {
            sentence_with_its_key(node, suite).ok_or_else(|| unknown(node, kind.as_deref()))?
        }
    };
    let text = if is_inverted { format!("It is not the case that: {sentence}") } else { sentence };
    let check = Check::prose(text, node.origin());
    Ok(if is_avoided(node) && !is_inverted { check.avoided() } else { check })
}

/// Whether the check's `type` marks its sentence as something that the result must avoid.
pub(super) fn is_avoided(check: &Node<'_>) -> bool {
    check.value["type"].as_str().is_some_and(|kind| Node::is_one_of(kind, AVOIDED))
}

/// The check's only sentence, if it is under an unknown key. The key is kept as a prefix for the
/// judge, since it may be a word such as `never`.
fn sentence_with_its_key(check: &Node<'_>, suite: &SuiteFile<'_>) -> Option<String> {
    let (key, sentence) = keys::sole_sentence(check, suite)?;
    let is_mechanical = check.has(KIND) || check.has(ARGUMENTS) || check_types::find(key).is_some();
    if is_mechanical { None } else { Some(format!("{key}: {}", sentence.taken().text().ok()?)) }
}

fn unknown(check: &Node<'_>, kind: Option<&str>) -> Problem {
    let Some(written) = kind else {
        let keys = list(check.entries().map(|(key, _)| key));
        let problem =
            check.problem(format!("this check has neither `text` nor `type`, only {keys}"));
        return problem.note("if it is a sentence that holds `: `, put it in quotes");
    };
    check
        .problem(format!("unknown check type `{written}`"))
        .suggest(written, TYPES.iter().map(|(names, _)| names[0]))
}
