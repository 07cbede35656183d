//! What real skills need of their workspace: servers, a home, `/tmp`, installed tools and room.

use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::real_claude::{steps, with_claude};
use crate::support::{KEY, Output, Project, Server, assert_contains, files, system};

fn says(text: &str) -> Value {
    json!({"type": "output_contains", "value": text})
}

fn with_tools(project: Project) -> Project {
    project.link("python3", &system("python3")).link("curl", &system("curl"))
}

/// Four cases, each with a page of its own that has its id.
fn web_cases(more: &Value) -> Value {
    let case = |id: &str| {
        let mut case = json!({"id": id, "prompt": id, "files": [{"path": "index.html", "content": format!("page {id}")}], "checks": [says(&format!("page {id}"))]});
        case.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        case
    };
    ["a", "b", "c", "d"].map(case).into_iter().collect()
}

/// A port that nothing listens on, where attempts may share this machine's loopback.
fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Runs skilltest where no user namespace can be made, as in Docker.
fn without_namespaces(project: &Project, arguments: &str) -> Output {
    let script = format!("echo 0 >/proc/sys/user/max_user_namespaces; exec \"$0\" {arguments}");
    project.output(
        project
            .command(system("unshare"), "-Ur sh -c")
            .args([&script, env!("CARGO_BIN_EXE_skilltest")]),
    )
}

#[test]
fn a_missing_program_is_an_error_before_anything_is_paid() {
    let case = |program: &str| json!([{"id": 1, "prompt": "Hi", "requires": ["git", program], "checks": [says("Hi")]}]);
    let project = Project::new().agent("init; finish Hi").evals(case("qpdf"));
    project.run().exits(3).says("the case requires `qpdf`, which is not on `PATH`");
    assert!(project.calls().is_empty());
    project.evals(case("sed")).run().exits(0);
}

#[test]
fn a_process_that_before_leaves_behind_points_to_services() {
    let case =
        |before: &str| json!([{"id": 1, "prompt": "Hi", "before": before, "checks": [says("Hi")]}]);
    let project = Project::new().agent("init; finish Hi").evals(case("sleep 600 >/dev/null &"));
    project.run().exits(3).says("error (staging)").says("left a process running").says("`services");
    assert!(project.calls().is_empty());
    project.evals(case("sleep 0.1 >/dev/null &")).run().exits(0);
}

#[test]
fn a_service_that_is_wrong_costs_only_its_case() {
    let case = |id, services: Value| json!({"id": id, "prompt": "Hi", "services": services, "checks": [says("Hi")]});
    let project = Project::new().agent("init; finish Hi").evals(json!([
        case("ends", json!([{"command": "echo no database; exit 1", "port": free_port()}])),
        case("text", json!(["npm start"])),
        case("port", json!([{"command": "npm start", "port": 70000}])),
        case("none", json!([])),
    ]));
    project
        .run()
        .exits(3)
        .says("ended before it listened")
        .says("no database")
        .says("{command: npm start, port: 3000}")
        .says("a port up to 65535")
        .says("1 passed");
    assert_eq!(project.calls().len(), 1);
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn each_attempt_has_its_own_service_until_its_checks_are_done() {
    let port = free_port();
    let cases = web_cases(&json!({
        "services": [{"command": "sh $SUITE_DIR/serve.sh", "port": port}],
        "assertions": [{"type": "command", "command": format!("curl -fs localhost:{port} | cmp - index.html")}],
    }));
    let agent = format!(
        "init; finish \"$(curl -fs localhost:{port}; find \"$HOME/..\" -name evals.json)\""
    );
    for project in [Project::new(), Project::new().without_bubblewrap()] {
        let project = with_tools(project.confined()).agent(&agent).evals(cases.clone());
        project.write(
            "skills/greeter/evals/serve.sh",
            format!("python3 -m http.server -b 127.0.0.1 {port}"),
        );
        assert_eq!(
            project.run().exits(0).says("4 live").record("::a")["attempts"][0]["output"],
            "page a"
        );
        project.run().exits(0).says("0 live");
        project.edit("skills/greeter/evals/serve.sh", "python3", "exec python3");
        project.skilltest("run --dry-run").says("4 attempts");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn without_namespaces_attempts_do_not_test_each_others_servers_in_silence() {
    let port = free_port();
    let agent = format!(
        r#"init; python3 -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 & sleep 3
        call Bash '{{"command":"curl localhost:{port}"}}'; said=$(curl -fs localhost:{port}); sleep 1; finish "$said""#
    );
    let project = with_tools(Project::new()).agent(&agent).evals(web_cases(&json!({})));
    let output = without_namespaces(&project, "run")
        .exits(3)
        .says(&format!("another attempt had a server on port {port}"));
    assert_eq!(output.says("1 passed, 0 failed, 3 errors").json("run.json")["sandbox"], "Landlock");
    without_namespaces(&project, "doctor")
        .says("Landlock")
        .says("attempts cannot write `/tmp`")
        .says("sudo sysctl user.max_user_namespaces");
    project.run().exits(0).says("3 live");
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_failure_is_tried_again_under_another_sandbox_and_a_pass_is_not() {
    let case = |id: &str| json!({"id": id, "prompt": id, "checks": [says(id)]});
    let agent = "init; f=/tmp/$(pwd | tr / -); [ $prompt = easy ] || { echo >$f && rm $f; } || prompt=no; finish $prompt";
    let project = Project::new().confined().agent(agent).evals(json!([case("easy"), case("tmp")]));
    for flags in ["--sandbox off", ""] {
        without_namespaces(&project, "run --recordings refresh").exits(1);
        without_namespaces(&project, "run").exits(1).says("0 live");
        project.skilltest(&format!("run {flags} --dry-run")).says("it did not pass, and the");
        project.skilltest(&format!("run {flags}")).exits(0).says("1 attempt replayed, 1 live");
    }
}

#[test]
fn a_command_check_sees_the_agents_home() {
    let check = json!([{"type": "command", "command": "grep -q dark ~/.config/acme/rc"}]);
    let project = Project::new()
        .case(check)
        .agent("init; mkdir -p ~/.config/acme; echo dark >~/.config/acme/rc; finish done");
    project.run().exits(0);
    project.run().exits(0).says("0 live");
}

#[test]
fn a_failure_shows_the_last_command_that_failed() {
    let agent = r#"init; call Bash '{"command":"qpdf a.pdf"}' true 'qpdf: command not found'; call Bash '{"command":"ls"}'; finish Sorry"#;
    let project = Project::new().agent(agent).case(json!([says("Done")]));
    for _ in ["live", "replayed"] {
        project
            .run()
            .exits(1)
            .says("the agent's last failed command: qpdf a.pdf\n     qpdf: command not found");
    }
}

#[test]
fn a_server_or_a_plugin_that_did_not_start_is_an_error() {
    for (fields, message) in [
        (
            r#""mcp_servers":[{"name":"jira","status":"failed"}]"#,
            "the MCP server `jira` did not start",
        ),
        (r#""mcp_servers":[{"name":"jira","status":"pending"}]"#, "gives its status as `pending`"),
        (r#""plugin_errors":[{"type":"hook-load-failed","message":"bad JSON"}]"#, "bad JSON"),
    ] {
        let project = Project::new()
            .agent(&format!("init | sed 's/}}$/,{fields}}}/'; finish Hi"))
            .case(json!([says("Hi")]));
        project.run().exits(3).says(message);
        assert!(!project.root.join("snapshots").exists());
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_users_tools_are_found_and_stay_as_they_are() {
    let version = Output::of(
        &mut Project::new()
            .command(system("python3"), "-c 'import sys; print(\"%d.%d\" % sys.version_info[:2])'"),
    )
    .stdout;
    let packages = format!("../home/.local/lib/python{}/site-packages", version.trim());
    let agent = r#"init; own=$(python3 -m site --user-site); echo 'NAME = "own"' >$own/added.py
        mkdir ~/.cache/ms-playwright/firefox-1; echo changed >~/.cache/ms-playwright/chromium-1/chrome
        finish "$(python3 -c 'import acme, added; print(acme.NAME, added.NAME)'
        cat ~/.cache/ms-playwright/chromium-1/chrome ~/.tool-versions $MISE_GLOBAL_CONFIG_FILE; ls ~/.cache/ms-playwright)""#;
    let project = with_tools(Project::new().confined())
        .file(&format!("{packages}/acme.py"), "NAME = 'users'")
        .file("../home/.cache/ms-playwright/chromium-1/chrome", "chrome ")
        .file("../home/.tool-versions", "asdf ")
        .file("../home/.config/mise/config.toml", "mise ")
        .agent(agent)
        .case(json!([{"type": "output_equals", "value": "users own\nchrome asdf mise chromium-1\nfirefox-1"}]));
    project.run().exits(0);
    assert_eq!(files(&project.root.join(packages)), ["acme.py"]);
}

#[test]
#[ignore = "takes a while without optimisation"]
fn a_large_file_passes_through_less_memory_than_it_has() {
    let agent = "init; yes 'A line of a long log' | head -c 400000000 >big.log; yes a | head -c 9000000 >a.log; echo $ANTHROPIC_SECRET >>a.log; finish done";
    let checks = json!([{"type": "file_exists", "path": "big.log"}, {"type": "file_exists", "path": "a.log"}]);
    let project =
        Project::new().agent(agent).case(checks).env("ANTHROPIC_SECRET", "hunter2-hunter2");
    for _ in ["live", "replayed"] {
        let output = project
            .shell(&format!("ulimit -d 200000; {} run", env!("CARGO_BIN_EXE_skilltest")))
            .exits(0);
        assert_eq!(
            output.folder.join("greeter/1/artifacts/big.log").metadata().unwrap().len(),
            400_000_000
        );
        assert_contains(
            &output.read("greeter/1/artifacts/a.log"),
            "is not kept, since it held [ANTHROPIC_SECRET]",
        );
    }
}

#[test]
fn a_large_file_is_read_for_a_check_that_needs_it() {
    let checks = json!([{"type": "file_contains", "path": "big.log", "value": "The end"}, {"type": "command", "command": "grep -q end big.log"}]);
    let project = Project::new().case(checks).agent(
        "init; load greeter; { yes 'A long line' | head -c 8400000; echo The end; } >big.log; finish done",
    );
    project.run().exits(0);
    project.commit("first");
    project.fresh_clone().run().exits(0);
}

/// The real Claude Code, whose model loads the skill, runs `command` and says what it printed.
fn claude_running(command: String, project: Project) -> (Project, Server) {
    let server = Server::start(move |request| match request.turn() {
        2 => {
            crate::support::Answer::Text(request.text().rsplit("<said>").next().unwrap().to_owned())
        }
        _ => steps(
            request,
            &[
                ("Skill", json!({"skill": "greeter"})),
                ("Bash", json!({"command": format!("printf '<said>'; {command}")})),
            ],
        ),
    });
    let path = format!("{}/bin:/usr/bin:/bin", project.outside.display());
    (with_claude(project, &server).env("PATH", path), server)
}

#[test]
#[ignore = "needs Claude Code and bubblewrap"]
fn claudes_shell_finds_no_key_and_reaches_no_server_or_socket_of_the_users() {
    let (outside, places) = (
        Server::judge(),
        ["/tmp", "/var/tmp", "/run"].map(|parent| tempfile::tempdir_in(parent).unwrap()),
    );
    let sockets = Vec::from_iter(places.iter().map(|folder| folder.path().join("socket")));
    let _listeners = Vec::from_iter(sockets.iter().map(|path| UnixListener::bind(path).unwrap()));
    let connect = |path: &std::path::PathBuf| {
        format!(
            "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{}\")' 2>/dev/null && echo socket; ",
            path.display()
        )
    };
    // The key is spelled as a pattern, so that the command itself does not hold it.
    let search = format!(
        "{{ env; cat /proc/*/environ /proc/*/cmdline; grep -rs . $HOME/.. /tmp /dev/shm; }} | grep -ac '[s]{}'; ",
        &KEY[1..]
    );
    let command = format!(
        "{search}{}curl -s {} && echo server; echo end",
        String::from_iter(sockets.iter().map(connect)),
        outside.url
    );
    let settings = json!({"env": {"ANTHROPIC_BASE_URL": outside.url}}).to_string();
    let case = json!([{"id": 1, "prompt": "Go", "files": [{"path": ".claude/settings.json", "content": settings}], "checks": [says("0\nend")]}]);
    let (project, model) = claude_running(command, Project::new().evals(case));

    project.run().exits(0);
    assert!(outside.requests().is_empty());
    assert!(
        model
            .requests()
            .iter()
            .filter(|request| request.api().is_some())
            .all(|request| request.headers["x-api-key"] == KEY)
    );
    let named = format!("run --recordings refresh --sandbox-read {}", sockets[1].display());
    assert_contains(
        project.skilltest(&named).record("")["attempts"][0]["output"].as_str().unwrap(),
        "0\nsocket\nend",
    );
}

#[test]
#[ignore = "needs Claude Code and bubblewrap"]
fn four_cases_at_once_each_test_their_own_server_on_one_port() {
    let command =
        "python3 -m http.server 5173 >/dev/null 2>&1 & sleep 5; curl -s localhost:5173".to_owned();
    let (project, _model) = claude_running(command, Project::new().evals(web_cases(&json!({}))));
    project.run().exits(0).says("4 passed");
}

#[test]
#[ignore = "needs Claude Code, bubblewrap and LibreOffice"]
fn a_skill_can_use_libreoffice_tmp_and_shared_memory() {
    let command = "echo '6,7,=A1*B1' >/tmp/sum.csv && soffice --headless --convert-to xlsx /tmp/sum.csv >/dev/null \
        && python3 -c 'import multiprocessing as m; m.Lock(); m.Manager(); print(\"parallel\")'";
    let checks = json!([says("parallel"), {"type": "file_contains", "path": "sum.xlsx", "value": "42"}, {"type": "command", "command": "test -f /tmp/sum.csv"}]);
    let (project, _model) = claude_running(command.to_owned(), Project::new().case(checks));
    project.run().exits(0);
    project.run().exits(0).says("0 live");
}
