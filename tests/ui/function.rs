use skilltest::skill_eval;

#[skill_eval(skill = "greeter", prompt = "Greet")]
fn no_parameter() {}

#[skill_eval(skill = "greeter", prompt = "Greet")]
#[should_panic]
fn several<T>(attempt: skilltest::Attempt, more: T) {}

#[skill_eval(skill = "greeter", prompt = "Greet")]
struct NotAFunction;

fn main() {}
