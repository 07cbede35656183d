use serde_json::json;

use crate::support::{Answer, Project, Server, assert_contains, files};

/// The key file names our server, so Google's library looks for no other source of credentials.
#[test]
#[ignore = "needs openssl"]
fn a_service_account_gets_a_token_and_the_model_answers() {
    const TOKEN: &str = "ya29.scripted-token";
    let server = Server::start(|request| match &*request.path {
        "/token" => {
            Answer::Raw(200, None, json!({"access_token": TOKEN, "expires_in": 3600}).to_string())
        }
        _ if request.checks().is_empty() => {
            Answer::Text(format!("Hello {}", request.headers["authorization"]))
        }
        _ => request.grade(|_| true),
    });
    let key = std::process::Command::new("openssl")
        .args(["genpkey", "-algorithm", "RSA"])
        .output()
        .unwrap()
        .stdout;
    let account = json!({
        "type": "service_account", "client_email": "tests@example.com",
        "private_key": String::from_utf8(key).unwrap(), "token_uri": format!("{}/token", server.url),
    });
    let project = Project::new()
        .without_loads()
        .case(json!(["Is kind"]))
        .file("../account.json", account.to_string());
    let account = project.outside.join("account.json");
    let project = project
        .env("GOOGLE_APPLICATION_CREDENTIALS", account)
        .env("ANTHROPIC_VERTEX_PROJECT_ID", "ferries")
        .env("ANTHROPIC_VERTEX_BASE_URL", format!("{}/v1", server.url));
    project
        .skilltest("run --agent builtin --model claude-haiku-4-5@20251001")
        .exits(0)
        .says("spent $0.0025");

    let [_token, agent, _judge] = &server.requests()[..] else {
        panic!("expected the token to be fetched once")
    };
    assert_eq!(
        agent.path,
        "/v1/projects/ferries/locations/global/publishers/anthropic/models/claude-haiku-4-5@20251001:rawPredict"
    );
    assert_eq!(agent.headers["authorization"], format!("Bearer {TOKEN}"));
    assert_eq!(agent.body["anthropic_version"], "vertex-2023-10-16");
    assert!(agent.body.get("model").is_none() && !agent.headers.contains_key("x-api-key"));
    assert_contains(
        &project.read("snapshots/recordings/greeter/eval/1.json"),
        "Hello Bearer [TOKEN]",
    );
    assert!(files(&project.root).iter().all(|file| !project.read(file).contains(TOKEN)));
}
