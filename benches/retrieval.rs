//! How a warm `skilltest retrieve` grows with the catalogue. The embedder is a loopback server that
//! answers at once, so what is timed is finding the skills, checking the index and ranking.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;
use std::time::Instant;
use std::{fs, thread};

use serde_json::{Value, json};

fn main() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    thread::spawn(move || {
        for mut request in server.incoming_requests() {
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            let rows: Value = body["input"]
                .as_array()
                .unwrap()
                .iter()
                .map(|text| json!({"embedding": vector(text)}))
                .collect();
            request
                .respond(tiny_http::Response::from_string(json!({"data": rows}).to_string()))
                .unwrap();
        }
    });
    let projects = [1_000, 10_000].map(catalogue);
    let lookup = |project: &tempfile::TempDir| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skilltest"));
        command
            .args([
                "retrieve",
                "a query",
                "--json",
                "--skills-use-vector-search",
                "--embedding-url",
                &url,
                "--root",
            ])
            .arg(project.path());
        let started = Instant::now();
        assert!(command.env_clear().output().unwrap().status.success());
        started.elapsed().as_secs_f64()
    };
    // The first round fills the indexes. The sizes alternate, so that a busy moment hits both.
    let rounds: Vec<[f64; 2]> = (0..8).map(|_| projects.each_ref().map(lookup)).skip(1).collect();
    let [small, large] = [0, 1].map(|size| {
        let mut seconds: Vec<f64> = rounds.iter().map(|round| round[size]).collect();
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    });
    println!(
        "1,000 skills: {small:.3} s\n10,000 skills: {large:.3} s\nratio: {:.1} (target: at most 12)",
        large / small
    );
}

fn vector(text: &Value) -> Vec<i8> {
    let mut hasher = DefaultHasher::new();
    text.as_str().hash(&mut hasher);
    let mut rng = fastrand::Rng::with_seed(hasher.finish());
    (0..384).map(|_| rng.i8(..)).collect()
}

fn catalogue(skills: usize) -> tempfile::TempDir {
    let project = tempfile::tempdir().unwrap();
    for n in 0..skills {
        let folder = project.path().join(format!("skills/skill-{n}"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(
            folder.join("SKILL.md"),
            format!("---\nname: skill-{n}\ndescription: Does job number {n}.\n---\n"),
        )
        .unwrap();
    }
    project
}
