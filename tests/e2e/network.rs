//! What an attempt can reach. Each test runs on a made-up machine, in namespaces of its own.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::{Output, Project, assert_contains, repository, system};

/// Says what each of the addresses in its prompt answers, or `-`.
const FETCH: &str = r#"init; said=
for url in $prompt; do said="$said[$(curl -fsm 5 $CURL $url || echo -)]"; done; finish "$said""#;

fn project(urls: &str, expected: &str) -> Project {
    let project = ["curl", "ip", "mount", "unshare"]
        .iter()
        .fold(Project::new(), |project, name| project.link(name, &system(name)));
    project.agent(FETCH).evals(json!([{"id": 1, "prompt": urls, "checks": [{"type": "output_equals", "value": expected}]}]))
}

fn run(project: &Project, flags: &str) -> Output {
    let mut command = project.command(system("unshare"), "-Urnm");
    command.arg(system("python3")).arg(repository().join("tests/e2e/support/hosts.py"));
    project.output(
        command.args([env!("CARGO_BIN_EXE_skilltest"), "run"]).args(flags.split_whitespace()),
    )
}

const ALL: &str = "public.example/a intranet.example/b 198.51.100.1:8080/c localhost:8080/d";

#[test]
#[ignore = "needs bubblewrap"]
fn by_default_only_public_hosts_are_reached_and_they_are_in_the_report() {
    for curl in ["", "--proxytunnel"] {
        let project = project(ALL, "[remote /a][-][-][-]").env("CURL", curl);
        let output = run(&project, "--env-passthrough CURL").exits(0);
        let attempt = &output.record("")["attempts"][0];
        assert_eq!(attempt["hosts"], json!(["public.example:80"]));
        assert_eq!(
            attempt["refused_hosts"],
            json!(["198.51.100.1:8080", "intranet.example:80", "localhost:8080"])
        );
        assert_contains(&output.read("report.html"), "reached public.example:80");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn each_value_of_the_setting_opens_what_it_names() {
    for (network, expected) in [
        ("off", "[-][-][-][-]"),
        ("*.example", "[remote /a][remote /b][-][-]"),
        ("public,localhost:8080", "[remote /a][-][-][local /d]"),
        ("host", "[remote /a][remote /b][local /c][local /d]"),
    ] {
        run(&project(ALL, expected), &format!("--network {network}")).exits(0);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_that_ignores_the_proxy_reaches_nothing() {
    let project =
        project(ALL, "[-][-][-][-]").env("CURL", "--noproxy example,198.51.100.1,localhost");
    run(&project, "--env-passthrough CURL").exits(0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_users_own_proxy_gets_what_is_allowed_with_its_login() {
    let expected = "[proxy http://public.example/a Basic YWRhOnNAeQ==][-][-][-]";
    let project = project(ALL, expected).env("http_proxy", "http://ada:s%40y@127.0.0.1:3128");
    run(&project, "").exits(0);
    let project = project.env("NO_PROXY", ".example");
    run(&project, "--recordings refresh").exits(3);
    assert_contains(
        &project.read("snapshots/recordings/greeter/eval/1.json"),
        "[remote /a][-][-][-]",
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_failure_after_a_refusal_is_an_error_until_the_host_is_named() {
    for (host, expected) in [("intranet.example:80", "[remote /]"), ("localhost:8080", "[local /]")]
    {
        let project = project(host, expected);
        run(&project, "")
            .exits(3)
            .says(&format!("refused a connection to `{host}`"))
            .says("the setting `network`");
        run(&project, "").exits(3).says("0 live");
        run(&project, &format!("--network {host}")).exits(0).says("1 live");
        run(&project, "").exits(0).says("0 live");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_passed_on_variable_opens_the_host_in_its_url() {
    let project =
        project("localhost:8080/d", "[local /d]").env("SHOP", "http://localhost:8080/api");
    run(&project, "--env-passthrough SHOP").exits(0);
}

#[test]
#[ignore = "needs Landlock"]
fn under_landlock_off_still_closes_the_network() {
    let project = project(ALL, "[-][-][-][-]")
        .without_bubblewrap()
        .env("CURL", "--noproxy example,198.51.100.1,localhost");
    run(&project, "--network off --env-passthrough CURL").exits(0);
}
