//! The real embedding models, in process. They are downloaded into `.tools` on first use.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Answer, Project, Server, corpus, files, tool};

fn project() -> Project {
    let network = ["HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy"];
    let project = Project::empty()
        .file("skilltest.yaml", "skills_use_vector_search: true")
        .env("SKILLTEST_EMBEDDING_DIR", tool("").join("models"));
    network
        .iter()
        .fold(project, |project, name| project.env(name, std::env::var(name).unwrap_or_default()))
}

fn skill(project: Project, folder: &str, name: &Value, description: &Value) -> Project {
    project.file(
        &format!("skills/{folder}/SKILL.md"),
        format!("---\nname: {name}\ndescription: {description}\n---\n"),
    )
}

#[test]
#[ignore = "needs the model and the corpus"]
fn real_queries_rank_as_in_the_reference() {
    let rows = std::fs::read_to_string(corpus().join("retrieval.jsonl")).unwrap();
    let mut skills: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for row in rows.lines().map(|row| serde_json::from_str::<Value>(row).unwrap()) {
        skills.entry(row["skill_name"].as_str().unwrap().to_owned()).or_default().push(row);
    }
    assert_eq!(skills.len(), 41);
    let project = skills.iter().fold(project(), |project, (name, rows)| {
        let queries: Value = rows
            .iter()
            .map(|row| json!({"query": row["query"], "should_trigger": row["should_trigger"]}))
            .collect();
        skill(project, name, &json!(name), &rows[0]["skill_description"])
            .file(&format!("skills/{name}/evals/triggers.json"), queries.to_string())
    });
    let survey: Value =
        serde_json::from_str(&project.skilltest("retrieve --survey --json").exits(0).stdout)
            .unwrap();
    println!("{survey}");
    assert_eq!(survey["expectations"], 385);
    for (measured, reference) in [
        (&survey["ranked_first"], 243),
        (&survey["in_top"], 343),
        (&survey["recall"][3]["selected"], 257),
    ] {
        assert!(
            measured.as_u64().unwrap().abs_diff(reference) <= 4,
            "{measured} is not near {reference}"
        );
    }
}

#[test]
#[ignore = "needs both models"]
fn a_chinese_query_needs_the_multilingual_model() {
    let skills = [
        ("sql-tuning", "Speeds up slow database queries with indexes and better plans."),
        ("recipes", "Suggests what to cook for dinner."),
    ];
    let project = skills.iter().fold(project(), |project, (name, description)| {
        skill(project, name, &json!(name), &json!(description))
    });
    project.write(
        "evals/retrieval.yaml",
        "- {query: 我的数据库查询太慢了，怎么优化？, expected: sql-tuning, forbidden: recipes}",
    );
    project.run().exits(1).says("`all-MiniLM-L6-v2` covers only English");
    project.skilltest("run --embedding-model multilingual").exits(0);
}

#[test]
#[ignore = "needs the feature `embed`"]
fn a_download_follows_redirects_and_is_verified() {
    let hub = Server::start(|request| match &*request.path {
        "/elsewhere" => Answer::Raw(200, None, "not the file".into()),
        _ => Answer::Raw(302, Some(("location", "/elsewhere")), String::new()),
    });
    let project = Project::new().env("HF_ENDPOINT", &hub.url);
    project.skilltest("retrieve hello").exits(3).says("does not have the pinned SHA-256");
    assert!(files(&project.outside.join("home")).iter().all(|file| file.ends_with(".lock")));
}
