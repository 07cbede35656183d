use skilltest::skill_eval;

#[skill_eval(skill = "greeter", prompt = "Greet")]
fn returns_bool(_: &skilltest::Attempt) -> bool {
    true
}

#[skill_eval(skill = "greeter", prompt = "Greet")]
fn takes_text(_: &str) {}

#[skill_eval(skill = "greeter", prompt = 7)]
fn number(_: &skilltest::Attempt) {}

fn main() {}
