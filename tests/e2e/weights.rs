//! Weights, thresholds, bonus items and things to avoid.

use serde_json::json;

use crate::support::{Project, Server};

const AGENT: &str = "init; load greeter; finish 'Hello Ada'";

#[test]
fn what_must_be_avoided_is_not_required_and_a_bonus_may_fail() {
    let server = Server::start(|request| request.grade(|check| !check.contains("moon")));
    let checks =
        json!([{"type": "avoid", "text": "Shouts"}, {"type": "bonus", "text": "Names the moon"}]);
    let output = Project::new().server(&server).agent(AGENT).case(checks).run().exits(0);
    assert_eq!(output.outcomes(), "pass: The result avoids this: Shouts\nFAIL: Names the moon\n");
}

#[test]
fn the_score_decides_unless_a_required_check_fails() {
    for (more, min_score, code) in [
        (json!({}), 0.75, 0),
        (json!({}), 0.76, 1),
        (json!({"required": true}), 0.1, 1),
        (json!({"weight": 3}), 0.75, 1),
    ] {
        let mut miss = json!({"type": "contains", "value": "Bob"});
        miss.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let checks = json!([{"type": "contains", "value": "Ada", "weight": 3}, miss]);
        Project::new()
            .agent(AGENT)
            .evals(json!([{"prompt": "Hi", "min_score": min_score, "checks": checks}]))
            .run()
            .exits(code);
    }
}

#[test]
fn an_undecided_check_is_never_outweighed() {
    let checks = json!([{"type": "contains", "value": "Ada", "weight": 9}, {"type": "command", "command": "no-such-program"}]);
    Project::new().agent(AGENT).case(checks).skilltest("run --min-score 0.5").exits(3);
}

#[test]
fn a_case_of_bonuses_alone_is_refused() {
    let project = Project::new().agent(AGENT).case(json!([{"text": "Rhymes", "weight": 0}]));
    project.run().exits(3).says("every check of this case is a bonus");
    assert_eq!(project.calls(), [""; 0]);
}
