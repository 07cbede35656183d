//! What a user's first `cargo test` costs, beside the last release. It needs git, tar and the
//! registry.
//!
//! `cargo bench --profile dev --bench build`

use std::fs;
use std::path::Path;
use std::process::Command;

const LAST_RELEASE: &str = "f956219";

fn main() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let old = tempfile::tempdir().unwrap();
    let archive = old.path().join("source.tar");
    run(Command::new("git")
        .args(["archive", LAST_RELEASE, "-o"])
        .arg(&archive)
        .current_dir(repository));
    run(Command::new("tar").arg("xf").arg(&archive).current_dir(&old));

    let last = cold_build(old.path(), "");
    println!("{LAST_RELEASE}, with the line in its docs: {last:.0} s of CPU");
    for features in ["'documents', 'http', 'schema'", "'http'"] {
        let seconds =
            cold_build(repository, &format!(", default-features = false, features = [{features}]"));
        println!("{features}: {seconds:.0} s of CPU, ratio {:.2}", seconds / last);
    }
}

/// The CPU seconds for an empty crate with our harness, in Cargo's default profile.
fn cold_build(source: &Path, options: &str) -> f64 {
    let user = tempfile::tempdir().unwrap();
    let manifest = format!(
        "[package]\nname = 'user'\nedition = '2024'\n[workspace]\n[[test]]\nname = 'skills'\npath = 'skills.rs'\nharness = false\n\
         [dev-dependencies]\nskilltest = {{ path = '{}'{options} }}\n",
        source.join("skilltest").display()
    );
    fs::write(user.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(
        user.path().join("skills.rs"),
        "fn main() -> std::process::ExitCode { skilltest::main() }",
    )
    .unwrap();
    fs::copy(source.join("Cargo.lock"), user.path().join("Cargo.lock")).unwrap();
    let cargo = || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&user).env("CARGO_TARGET_DIR", user.path().join("target"));
        cargo
    };
    run(cargo().arg("fetch"));
    let before = children_cpu_seconds();
    run(cargo().args(["test", "--no-run"]));
    children_cpu_seconds() - before
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Linux counts them in hundredths of a second.
fn children_cpu_seconds() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("this benchmark needs Linux");
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(13).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}
