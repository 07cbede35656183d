//! Our own client against the rules of hosted models.

use serde_json::{Value, json};

use crate::real_claude::steps;
use crate::support::{Answer, Project, Request, Server, assert_contains};

fn work(request: &Request) -> Answer {
    let calls =
        [("skill", json!({"name": "greeter"})), ("write", json!({"path": "a", "content": "b"}))];
    match request.checks().is_empty() {
        true => steps(request, &calls),
        false => request.grade(|check| !check.contains("banana")),
    }
}

fn project(server: &Server) -> Project {
    Project::new().case(json!(["Is kind", "Is short"])).server(server).agent("init; finish Done.")
}

fn with_openai(project: Project, server: &Server) -> Project {
    project.env("OPENAI_API_KEY", "dummy").env("OPENAI_BASE_URL", &server.url)
}

fn answering(body: Value) -> Server {
    Server::start(move |_| Answer::Raw(200, None, body.to_string()))
}

#[test]
#[ignore = "needs the vendors' SDKs"]
fn the_servers_refuse_what_is_outside_the_sdks_types() {
    let server = Server::judge();
    let hello = json!([{"role": "user", "content": "Hello"}]);
    for (path, body, wrong) in [
        (
            "messages",
            json!({"model": "m", "max_tokens": 9, "messages": hello}),
            ("/messages/0/role", json!("tool")),
        ),
        (
            "messages",
            json!({"model": "m", "max_tokens": 9, "messages": hello}),
            ("/messages/0", json!({"role": "user", "content": "", "name": "a"})),
        ),
        (
            "chat/completions",
            json!({"model": "m", "messages": hello}),
            ("/messages/0/content", json!([{"type": "input_text", "text": ""}])),
        ),
        (
            "responses",
            json!({"model": "m", "input": hello}),
            ("/input/0/content", json!([{"type": "text", "text": ""}])),
        ),
    ] {
        let refusals = |body: &Value| {
            let mut curl =
                Project::empty().command(which::which("curl").unwrap(), "-s -A skilltest/0 -d");
            curl.current_dir("/")
                .args([body.to_string(), format!("{}/v1/{path}", server.url)])
                .output()
                .unwrap();
            server.refusals().len()
        };
        let mut broken = body.clone();
        *broken.pointer_mut(wrong.0).unwrap() = wrong.1;
        assert_eq!(
            [refusals(&body), refusals(&broken)],
            [0, 1],
            "{broken}; is VENDOR_SCHEMAS set?"
        );
    }
}

#[test]
fn the_judge_has_its_own_parameters_and_a_refused_one_is_left_out() {
    let server = Server::start(work);
    let project = project(&server);
    let output = project.skilltest("run --agent builtin --temperature 0 --max-tokens 500").exits(0);
    assert_eq!(
        output
            .text
            .matches("warning: `claude-sonnet-5-6` refuses a temperature, so it gets none")
            .count(),
        1
    );
    assert_eq!(server.refusals().len(), 1);
    let limits =
        Vec::from_iter(server.requests().iter().map(|request| request.body["max_tokens"].clone()));
    assert_eq!(limits, [500, 500, 500, 500, 16000]);

    project
        .skilltest(
            "run --judge-model claude-haiku-4-5 --judge-temperature 0.5 --judge-max-tokens 700",
        )
        .exits(0);
    let judge = server.requests().pop().unwrap().body;
    assert_eq!((&judge["temperature"], &judge["max_tokens"]), (&json!(0.5), &json!(700)));
    assert_eq!(
        judge["output_config"]["format"]["schema"]["required"].as_array().unwrap().last().unwrap(),
        "verdicts"
    );
}

#[test]
fn a_model_stays_with_its_vendor() {
    let (anthropic, openai) = (Server::judge(), Server::judge());
    let verdict = r#"'{"verdicts": [{"check": 1, "reasoning": "So.", "passed": true}]}'"#;
    let agent =
        format!("init; case $prompt in *Checks*) finish {verdict};; *) finish Done.;; esac");
    let subscriber = with_openai(Project::new().case(json!(["Is kind"])).agent(&agent), &openai)
        .env("ANTHROPIC_API_KEY", "")
        .env("CLAUDE_CODE_OAUTH_TOKEN", "dummy");
    for flags in [
        "--model sonnet",
        "--agent claude --model claude-opus-5-6",
        "--judge-model haiku",
        "--judge-model claude-haiku-5-5",
    ] {
        subscriber.skilltest(&format!("run --recordings off {flags}")).exits(0);
        assert_eq!((subscriber.calls().len(), openai.requests().len()), (2, 0), "{flags}");
    }
    subscriber
        .env("OPENAI_BASE_URL", "")
        .skilltest("doctor --agent builtin --model sonnet")
        .says("no model API is set up for `sonnet`");

    let both = with_openai(project(&anthropic), &openai);
    let told = format!("note: transcripts go to the judge, api: `gpt-4.1` at {}", openai.url);
    both.skilltest("run --judge-model gpt-4.1").exits(0).says(&told);
    assert_eq!((anthropic.requests().len(), openai.requests().len()), (0, 1));
}

#[test]
fn claude_codes_names_are_resolved_and_their_verdicts_replay() {
    let server = Server::judge();
    let project = project(&server).env("ANTHROPIC_DEFAULT_SONNET_MODEL", "claude-sonnet-4-6");
    for (name, model) in [
        ("haiku", "claude-haiku-5-5"),
        ("claude-opus-5-6[1m]", "claude-opus-5-6"),
        ("sonnet[1m]", "claude-sonnet-4-6"),
    ] {
        let run = || {
            project
                .skilltest(&format!("run --judge-model {name}"))
                .exits(0)
                .never_says("unknown amount")
        };
        run().says("1 judged");
        run().says("0 judged");
        assert_eq!(server.requests().pop().unwrap().model(), model);
    }
}

#[test]
fn an_unknown_model_or_an_empty_account_stops_the_spending_at_once() {
    let server = Server::start(work);
    let case = |n| json!({"id": n, "prompt": format!("case {n}"), "expectations": ["Is kind"]});
    let project = project(&server).evals((0..9).map(case).collect());
    let output = project.skilltest("run --workers 1 --judge-model claude-sonet-5").exits(3);
    output.says("not tried, since the judge is not working").says("check the model's name");
    assert_eq!((project.calls().len(), server.refusals().len()), (1, 1));

    project
        .skilltest("run --workers 1 --agent builtin --model claude-sonet-5")
        .says("the agent is not working");
    assert_eq!(server.refusals().len(), 1);

    let broke = Server::start(|_| {
        Answer::Raw(
            429,
            None,
            json!({"error": {"message": "Pay", "code": "insufficient_quota"}}).to_string(),
        )
    });
    project
        .server(&broke)
        .skilltest("run --workers 1 --agent builtin")
        .says("the agent is not working");
    assert_eq!(broke.requests().len(), 1);
}

#[test]
fn a_refusal_of_one_transcript_stops_no_other_test() {
    let server = Server::start(|request| match request.text().contains("case 1") {
        true => Answer::error(403, "flagged by moderation"),
        false => work(request),
    });
    let case = |n| json!({"id": n, "prompt": format!("case {n}"), "expectations": ["Is kind"]});
    let output = project(&server).evals((0..4).map(case).collect()).skilltest("run --workers 1");
    output.exits(3).says("3 passed, 0 failed, 1 error");
}

#[test]
fn reasoning_is_kept_from_a_server_that_refuses_it() {
    let call =
        json!({"id": "1", "type": "function", "function": {"name": "skill", "arguments": "{}"}});
    let answer = json!({"choices": [{"message": {"tool_calls": [call], "refusal": "", "extra_content": "Hm"}}]});
    let server = Server::start(move |request| match request.turn() {
        0 => Answer::Raw(200, None, answer.to_string()),
        _ if request.body.to_string().contains("Hm") => {
            Answer::error(400, "unknown field extra_content")
        }
        _ => Answer::text("Done."),
    });
    let project = with_openai(project(&server), &server)
        .case(json!([{"type": "output_equals", "value": "Done."}]));
    project
        .skilltest("run --agent builtin --provider openai --model default")
        .exits(0)
        .says("refuses its own reasoning");
    // The SDK's types, where they are at hand, refuse it before the script does.
    assert!(server.refusals().len() <= 1);
}

#[test]
fn reasoning_goes_back_in_every_protocol() {
    let server = Server::start(work);
    let replies = json!([{"id": 1, "prompt": "Greet Ada", "user_replies": ["Again"], "expectations": ["Is kind"]}]);
    let project = with_openai(project(&server), &server).evals(replies);
    for (flags, api, refusals) in [
        ("--model claude-opus-5-6", "messages", 0),
        ("--model gemini-3-pro --provider openai", "completions", 0),
        // A gateway in front of OpenAI passes its refusal of chat completions on.
        ("--model gpt-5.6", "responses", 1),
    ] {
        project
            .skilltest(&format!("run --agent builtin --recordings refresh {flags}"))
            .exits(0)
            .says("1 judged");
        let requests = server.requests();
        assert_eq!((requests.len(), server.refusals().len()), (5 + refusals, refusals));
        assert!(requests[refusals..].iter().all(|request| request.api() == Some(api)));
        assert_contains(&requests[refusals + 2].body.to_string(), "c2lnbmVk");
    }
}

#[test]
fn a_judge_that_is_cut_off_is_paid_once() {
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "x"});
    let server = answering(json!({"content": [thinking], "stop_reason": "max_tokens"}));
    project(&server)
        .run()
        .exits(3)
        .says("cut off, at a limit of 16000 tokens")
        .says("raise `judge_max_tokens`");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn material_that_does_not_fit_the_context_gets_no_verdict() {
    let words = |count| format!("init; yes word | head -n {count} > long.txt; finish Done.");
    let server = Server::judge();
    let output =
        project(&server).agent(&words(170_000)).skilltest("run --judge-model claude-haiku-4-5");
    output.exits(3).says("prompt is too long").says("a model with a larger one");
    assert_eq!(server.refusals().len(), 1);

    let verdict = |check| json!({"check": check, "reasoning": "So.", "passed": true});
    let verdicts = json!({"verdicts": [verdict(1), verdict(2)]});
    let usage = json!({"prompt_tokens": 4096, "completion_tokens": 9});
    let ollama = answering(
        json!({"choices": [{"message": {"content": verdicts.to_string()}}], "usage": usage}),
    );
    let run = |count| {
        with_openai(project(&server), &ollama)
            .agent(&words(count))
            .skilltest("run --provider openai --judge-model m")
    };
    run(3000).exits(0);
    run(6000).exits(3).says("its server cut the prompt");
}

#[test]
fn a_long_prompt_has_its_own_price() {
    for (tokens, spent) in [(100_000, "spent $0.0100"), (200_000, "spent $0.10")] {
        let server = answering(
            json!({"content": [{"type": "text", "text": "Hi"}], "usage": {"input_tokens": tokens}}),
        );
        let project = project(&server).case(json!([{"type": "max_turns", "value": 1}]));
        project.skilltest("run --agent builtin --model haiku").exits(0).says(spent);
    }
}

/// The blocks of a request in the order in which the cache sees them, and how many end with its last mark.
fn blocks(request: &Request) -> (Vec<Value>, usize) {
    let body = &request.body;
    let contents = body["messages"].as_array().unwrap().iter().map(|message| &message["content"]);
    let parts =
        [&body["tools"], &body["output_config"], &body["system"]].into_iter().chain(contents);
    let as_blocks = |part: &Value| match part {
        Value::Array(blocks) => blocks.clone(),
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        other => vec![other.clone()],
    };
    let mut blocks = Vec::from_iter(parts.flat_map(as_blocks));
    let marked =
        blocks.iter().rposition(|block| block["cache_control"].is_object()).map_or(0, |at| at + 1);
    blocks
        .iter_mut()
        .filter_map(Value::as_object_mut)
        .for_each(|block| drop(block.remove("cache_control")));
    (blocks, marked)
}

#[test]
fn turns_and_votes_repeat_a_prefix_that_is_marked_for_the_cache() {
    let vote = std::sync::atomic::AtomicUsize::new(0);
    let server = Server::start(move |request| match request.checks().is_empty() {
        true => work(request),
        // The second check is divided, so the third vote asks about that one alone.
        false => {
            let is_first = vote.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0;
            request.grade(|check| !is_first || check == "Is kind")
        }
    });
    let project = project(&server);
    project.skilltest("run --agent builtin --judge-votes 3").exits(0);
    let requests = Vec::from_iter(server.requests().iter().map(blocks));
    let (turns, votes) = requests.split_at(3);
    assert!(turns.iter().all(|(blocks, marked)| *marked == blocks.len()));
    assert!(votes.iter().all(|(blocks, marked)| blocks[marked - 1].to_string().contains("Done.")));
    assert!(votes.len() == 3 && votes[1] != votes[2]);
    for pair in turns.windows(2).chain(votes.windows(2)) {
        let [(earlier, marked), (later, _)] = pair else { unreachable!() };
        assert_eq!(earlier[..*marked], later[..*marked]);
    }

    // Writing to the cache costs extra, and a single vote would never read it.
    project.skilltest("run --recordings off").exits(0);
    assert_eq!(blocks(&server.requests()[0]).1, 0);
}

#[test]
fn doctor_asks_the_agent_and_the_judge_only_when_live() {
    let server = Server::start(work);
    let project = project(&server);
    project.skilltest("doctor --judge-model claude-sonet-5").exits(0);
    assert!(project.calls().is_empty() && server.requests().is_empty());

    project
        .skilltest("doctor --live")
        .exits(0)
        .says("it answered, for $0.0100")
        .says("it answered, for $0.0025");
    project.skilltest("doctor --live --judge-model claude-sonet-5").exits(3).says("404");
    assert_eq!(server.refusals().len(), 1);
    let lenient = Server::judge();
    let output = project
        .server(&lenient)
        .agent("echo 'Not logged in' >&2; exit 1")
        .skilltest("doctor --live");
    output.exits(3).says("Not logged in").says("the judge got a plain check wrong");
}

#[test]
fn a_clouds_switch_and_its_login_reach_claude_code() {
    for switch in
        ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS"]
    {
        let project = Project::new()
            .case(json!([{"type": "output_equals", "value": "1 dev login"}]))
            .file("../home/.aws/sso/cache/a.json", "login")
            .confined()
            .agent(&format!(
                "init; finish \"${switch} $AWS_PROFILE $(cat ~/.aws/sso/cache/a.json)\""
            ));
        project.env(switch, "1").env("AWS_PROFILE", "dev").run().exits(0);
    }
}

#[test]
fn what_negative_queries_cost_is_shown_and_can_be_capped() {
    let server = Server::start(|request| match request.text().contains("Greet") {
        true => Answer::Call("skill", json!({"name": "greeter"})),
        false => steps(request, &vec![("write", json!({"path": "a", "content": "b"})); 24]),
    });
    let project =
        Project::new().triggers(&[("Greet Bob", true), ("Do my taxes", false)]).server(&server);
    let run = |flags| project.skilltest(&format!("run --agent builtin {flags}")).exits(0);
    run("").says("and took $0.13 of the triggers' $0.13; `max_negative_turns` stops them sooner");
    server.requests();
    run("--max-negative-turns 2")
        .says("2 attempts replayed, 2 live")
        .never_says("stops them sooner");
    assert_eq!(server.requests().len(), 4);
}
