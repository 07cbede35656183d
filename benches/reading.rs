//! How reading grows with a suite, and how soon a hostile file is refused.

use std::fs;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

fn main() {
    let suite = |cases: usize| {
        let checks = json!(["The answer is kind", {"type": "file_contains", "path": "card.txt", "value": "Hello"}]);
        format!("{:#}", (0..cases).map(|id| json!({"id": id, "prompt": format!("Greet guest {id}"), "expectations": checks})).collect::<Value>())
    };
    for name in ["evals.json", "evals.yaml"] {
        let [small, large] =
            [1_000, 10_000].map(|cases| list(name, &suite(cases), "greeter::eval::999"));
        println!(
            "{name}: 1,000 cases {small:.3} s, 10,000 cases {large:.3} s, ratio {:.1}",
            large / small
        );
    }
    let nested: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    for (what, name, content) in [
        ("17 MiB", "evals.json", " ".repeat(17 << 20)),
        ("a million brackets, JSON", "evals.json", "[".repeat(1 << 20)),
        ("a million brackets, YAML", "evals.yaml", "[".repeat(1 << 20)),
        ("nested aliases", "evals.yaml", format!("a0: &a0 x\n{nested}")),
        (
            "one alias, used 1,500 times",
            "evals.yaml",
            format!("a: &a [{}]\nb: [{}]", "1,".repeat(1500), "*a,".repeat(1500)),
        ),
    ] {
        println!("{what}: refused in {:.3} s", list(name, &content, "greeter::load::"));
    }
}

/// The median seconds of five runs of `skilltest list` on one suite.
fn list(name: &str, content: &str, expected: &str) -> f64 {
    let project = tempfile::tempdir().unwrap();
    fs::create_dir(project.path().join("evals")).unwrap();
    fs::write(project.path().join("SKILL.md"), "---\nname: greeter\ndescription: Greets.\n---\n")
        .unwrap();
    fs::write(project.path().join("evals").join(name), content).unwrap();
    let mut seconds = [(); 5].map(|()| {
        let started = Instant::now();
        let output = Command::new(env!("CARGO_BIN_EXE_skilltest"))
            .args(["list", "--root"])
            .arg(project.path())
            .env_clear()
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected));
        started.elapsed().as_secs_f64()
    });
    seconds.sort_by(f64::total_cmp);
    seconds[2]
}
