//! The ways to get skilltest, each from outside the checkout.

use serde_json::json;

use crate::support::{Output, Project, copy_tree, files, repository, tool};
use crate::user_crate::Crate;

/// A user's skill, and beside it a git repository of what is in this one now.
fn user() -> Crate {
    let project = Project::new()
        .case(json!([{"type": "skill_loaded"}]))
        .agent("init; load greeter; finish done");
    for folder in ["skilltest", "skilltest-macros", "tests", "benches", "npm"] {
        copy_tree(&repository().join(folder), &project.outside.join("source").join(folder));
    }
    for file in
        ["Cargo.toml", "Cargo.lock", "README.md", "pyproject.toml", "LICENSE-MIT", "LICENSE-APACHE"]
    {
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

#[test]
#[ignore = "builds skilltest again, and needs maturin, uv and npm"]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn from_a_wheel_an_npm_package_and_an_archive_with_no_rust() {
    let user = user();
    let outside = &user.project.outside;
    user.project.run().exits(0);
    user.project.commit("Record");

    let mut maturin = user.with_toolchain(
        &tool("python/bin/maturin"),
        "build --locked --profile dev --strip --out ../wheels/linux-x64",
    );
    Output::of(maturin.current_dir(outside.join("source"))).exits(0);
    Output::of(&mut user.with_toolchain(&repository().join(".ci/package"), "../wheels ../dist"))
        .exits(0);
    std::fs::remove_dir_all(outside.join("source")).unwrap();

    let dist = files(&outside.join("dist"));
    let built = |end: &str| {
        outside
            .join("dist")
            .join(dist.iter().find(|file| file.ends_with(end)).unwrap())
            .display()
            .to_string()
    };
    let version = env!("CARGO_PKG_VERSION");
    for (install, program) in [
        (String::new(), format!("uvx --offline --no-index --from {} skilltest", built(".whl"))),
        (
            format!(
                "npm install --offline --no-audit --no-update-notifier --prefix ../npm {}",
                built(&format!("-{version}.tgz"))
            ),
            "../npm/node_modules/.bin/skilltest".to_owned(),
        ),
        (format!("tar xzf {} -C ../tmp", built(".tar.gz")), "../tmp/skilltest".to_owned()),
    ] {
        let system = ["node", "npm", "tar", "gzip", "realpath"]
            .map(|name| (name, which::which(name).unwrap()));
        let programs = system
            .into_iter()
            .chain(["python3", "uv", "uvx"].map(|name| (name, tool("python/bin").join(name))));
        let clone = programs
            .fold(user.project.fresh_clone(), |clone, (name, path)| clone.link(name, &path));
        assert_eq!(clone.shell("command -v cargo || command -v rustc").text, "");
        clone.shell(&install).exits(0);
        clone.shell(&format!("{program} run")).exits(0).says("1 attempt replayed");
        clone.shell(&format!("{program} init")).exits(2).says("skilltest init --no-cargo");
        if install.starts_with("npm") {
            clone.shell("chmod -x ../npm/node_modules/skilltest-run/programs/*/*").exits(0);
            clone.shell(&format!("{program} run")).exits(2).says("error: cannot start");
        }
        clone.shell(&format!("tar tzf {}", built(".tar.gz"))).exits(0).never_says("./");
    }
}
