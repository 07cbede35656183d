//! The three ways to get skilltest, each from outside the checkout.

use serde_json::json;

use crate::support::{Output, Project, copy_tree, files, repository};
use crate::user_crate::Crate;

/// A user's skill, and beside it a git repository of what is in this one now.
fn user() -> Crate {
    let project = Project::new()
        .case(json!([{"type": "skill_loaded"}]))
        .agent("init; load greeter; finish done");
    for folder in ["skilltest", "skilltest-macros", "tests", "benches"] {
        copy_tree(&repository().join(folder), &project.outside.join("source").join(folder));
    }
    for file in ["Cargo.toml", "Cargo.lock", "README.md"] {
        project
            .write(&format!("../source/{file}"), std::fs::read(repository().join(file)).unwrap());
    }
    for arguments in
        ["init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm source"]
    {
        Output::of(&mut project.command("git", &format!("-C ../source {arguments}"))).exits(0);
    }
    Crate::around(project)
}

/// Cargo will not fetch even a local repository while it is offline.
fn online(user: &Crate, arguments: &str) -> Output {
    Output::of(
        user.command(arguments)
            .envs(std::env::vars().filter(|(name, _)| is_for_cargo(name)))
            .env("CARGO_NET_OFFLINE", "false"),
    )
}

fn is_for_cargo(name: &str) -> bool {
    ["CARGO_HTTP_", "CARGO_REGISTR", "SSL_CERT_"].iter().any(|start| name.starts_with(start))
        || name.to_lowercase().ends_with("_proxy")
}

fn installed(user: &Crate, arguments: &str) -> Output {
    Output::of(
        &mut user.project.command(user.project.outside.join("installed/bin/skilltest"), arguments),
    )
}

#[test]
#[ignore = "builds skilltest twice"]
fn from_git_as_a_command_and_as_a_dev_dependency() {
    let user = user();
    let url = format!("file://{}/source", user.project.outside.display());
    online(&user, &format!("install --debug --locked --root ../installed --git {url} skilltest"))
        .exits(0);
    installed(&user, "run").exits(0).says("1 passed");

    installed(&user, "init").exits(0);
    assert!(user.project.read("Cargo.toml").contains(&format!("git = \"{url}\"")));
    online(&user, "insta test --accept").exits(0);
    user.cargo("test").exits(0).says("1 attempt replayed");
}

#[test]
#[ignore = "builds skilltest again"]
fn from_the_packaged_crates() {
    let user = user();
    let outside = &user.project.outside;
    online(&user, "package --manifest-path ../source/Cargo.toml --no-verify --target-dir ../packaged -p skilltest-macros -p skilltest").exits(0);
    let [library, macros] = ["skilltest", "skilltest-macros"].map(|name| {
        let name = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let mut tar = std::process::Command::new("tar");
        Output::of(
            tar.arg("xzf").arg(format!("packaged/package/{name}.crate")).current_dir(outside),
        )
        .exits(0);
        assert!(files(&outside.join(&name)).contains(&"LICENSE-MIT".to_owned()));
        outside.join(name)
    });
    std::fs::remove_dir_all(outside.join("source")).unwrap();
    let patch =
        format!("--config 'patch.crates-io.skilltest-macros.path=\"{}\"'", macros.display());
    user.cargo(&format!(
        "install --debug --root ../installed --locked --path {} {patch}",
        library.display()
    ))
    .exits(0);
    installed(&user, "run").exits(0).says("1 passed");
}
