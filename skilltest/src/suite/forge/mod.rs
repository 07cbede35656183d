//! Reads Forge's evals, in which a skill turns a ticket into a document, and criteria grade that
//! document against a gold document.

mod criteria;
mod template;
mod ticket;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use self::criteria::is_criteria;
pub(crate) use self::criteria::read_criteria;
use crate::files::InnerPath;
use crate::problem::{Location, OrProblem, Problem, Result};
use crate::settings::{ForgeSettings, Project, Settings};
use crate::suite::model::blocker::Blocker;
use crate::suite::model::case::{Case, Rubric, Subject};
use crate::suite::model::criteria::{Criteria, document_name};
use crate::suite::model::name::slug;
use crate::suite::model::skill::{Skill, folder_name};
use crate::suite::model::test::{Task, Test};
use crate::suite::search::discovery;

const USUAL_DATASETS: &[&str] = &["eval/dataset/cases", "test-cases"];

/// The ticket of each case in `dataset`, in order of their names.
pub(crate) fn tickets(dataset: &Path, project: &Project) -> Result<Vec<PathBuf>> {
    dataset.read_dir().or_cannot("read the dataset", dataset)?;
    let tickets: Vec<PathBuf> =
        discovery::folders(dataset, |_| true).iter().filter_map(|case| ticket_in(case)).collect();
    if tickets.is_empty() {
        return Err(no_cases(dataset, "an `input.yaml`", project));
    }
    Ok(tickets)
}

fn no_cases(dataset: &Path, wanted: &str, project: &Project) -> Problem {
    let dataset = project.show(dataset);
    Problem::new(format!("no evals found: no folder in `{dataset}` holds {wanted}"))
}

fn ticket_in(case: &Path) -> Option<PathBuf> {
    ["input.yaml", "input.yml"].iter().map(|name| case.join(name)).find(|file| file.is_file())
}

/// The test that has `skill` write the document for `ticket`, and grades it if there are criteria.
pub(crate) fn ticket_test(
    ticket: &Path,
    skill: &Arc<Skill>,
    criteria: Option<&Arc<Criteria>>,
    settings: &ForgeSettings,
    project: &Project,
) -> Test {
    let folder = ticket.parent().unwrap_or(ticket);
    let id = match ticket.file_stem() {
        Some(stem) if stem != "input" => stem.to_string_lossy().into_owned(),
        _ => folder_name(folder),
    };
    let origin = Location::line(project.show(ticket), 1).into();
    let mut case = ticket::read(ticket, id.clone(), skill, settings, project);
    if let (Ok(case), Some(criteria)) = (&mut case, criteria) {
        let Criteria { file, gold_file, .. } = &**criteria;
        case.environment.withheld.extend([file.clone(), PathBuf::from(gold_file)]);
        if settings.approved_prd.contains(&skill.name) && gold_file == "gold-prd.md" {
            let message = "`gold-prd.md` is this skill's input, so it cannot be its answer too";
            let problem = Problem::new(message).note("set `gold_standard_file`");
            case.blocker = Some(Blocker { origin: criteria.origin.clone(), problem });
        }
        let gold = folder.join(gold_file);
        case.grading.rubric = Some(Rubric { criteria: Arc::clone(criteria), gold });
    }
    let task = case.map_or_else(Task::Load, Task::Eval);
    Test::new(skill, slug(&id), origin, Some(ticket.to_owned()), task)
}

/// The tests for a criteria file that the search found. Its cases are beside the file, or else
/// where Forge's own repository keeps them.
pub(super) fn tests_near(
    criteria: Criteria,
    skill: &Arc<Skill>,
    settings: &Settings,
) -> Result<Vec<Test>> {
    let (project, beside) = (&settings.project, criteria.file.with_file_name(""));
    let usual = USUAL_DATASETS.iter().map(|folder| project.root.join(folder));
    let usual = usual.filter(|_| beside.starts_with(project.root.join("devtools")));
    let mut places = [beside.clone()].into_iter().chain(usual);
    let dataset = places
        .find(|place| tickets(place, project).is_ok())
        .unwrap_or_else(|| beside.components().collect());
    dataset_tests(&dataset, criteria, skill, settings).map_err(|problem| {
        problem.note("if its cases lie elsewhere, pair them with it in the setting `datasets`")
    })
}

/// One test for each case of `dataset`.
pub(super) fn dataset_tests(
    dataset: &Path,
    criteria: Criteria,
    skill: &Arc<Skill>,
    settings: &Settings,
) -> Result<Vec<Test>> {
    let Settings { forge, project, .. } = settings;
    let criteria = Arc::new(criteria);
    let test = |ticket: PathBuf| ticket_test(&ticket, skill, Some(&criteria), forge, project);
    Ok(tickets(dataset, project)?.into_iter().map(test).collect())
}

/// The test that grades a document which exists already.
pub(crate) fn document_test(
    id: &str,
    document: Result<PathBuf>,
    gold: PathBuf,
    criteria: &Arc<Criteria>,
) -> Test {
    let mut case = Case::new(id.to_owned(), Subject::Document(document));
    case.grading.rubric = Some(Rubric { criteria: Arc::clone(criteria), gold });
    let skill = Arc::new(Skill::absent(&criteria.skill));
    Test::new(&skill, slug(id), criteria.origin.clone(), None, Task::Eval(case))
}

/// One test for each case of `dataset`, on the document that an earlier run left in `results`.
pub(crate) fn batch_tests(
    dataset: &Path,
    results: &Path,
    criteria: &Arc<Criteria>,
    project: &Project,
) -> Result<Vec<Test>> {
    dataset.read_dir().or_cannot("read the dataset", dataset)?;
    let is_case =
        |case: &PathBuf| ticket_in(case).is_some() || case.join(&criteria.gold_file).is_file();
    let test = |case: PathBuf| {
        let folder = results.join(folder_name(&case));
        let entries = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| entry.path().is_file());
        let paths =
            Vec::from_iter(files.filter_map(|file| InnerPath::between(&folder, file.path())));
        let document = criteria.document_among(&paths).map(|path| path.under(&folder));
        let document = document.ok_or_else(|| {
            let (folder, name) = (project.show(&folder), document_name(&criteria.skill));
            Problem::new(format!("there is no output to grade in `{folder}`"))
                .note(format!("looked for `generated_file_patterns`, and then for any `{name}`"))
        });
        document_test(&folder_name(&case), document, case.join(&criteria.gold_file), criteria)
    };
    let tests: Vec<Test> =
        discovery::folders(dataset, |_| true).into_iter().filter(is_case).map(test).collect();
    if tests.is_empty() {
        return Err(no_cases(dataset, "a ticket or a gold file", project));
    }
    Ok(tests)
}

/// Whether `folder` is Forge's output, which holds earlier answers and quotes the gold document.
pub(super) fn is_export(folder: &Path) -> bool {
    let marks = [("trace.json", "\"ticket_key\""), ("results.json", "\"gold_path\"")];
    marks.iter().any(|(file, key)| {
        fs::read_to_string(folder.join(file)).is_ok_and(|text| text.contains(key))
    })
}
