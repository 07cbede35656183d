use skilltest::skill_eval;

#[skill_eval(skill = "greeter", promt = "Greet Ada")]
fn misspelt(_: &skilltest::Attempt) {}

#[skill_eval]
fn missing(_: &skilltest::Attempt) {}

#[skill_eval(skill = "", prompt = "Greet", prompt = "again", files("../names.txt"), timeout = 0, runs = 2)]
fn several(_: &skilltest::Attempt) {}

#[skill_eval(skill = "greeter", prompt = "Greet", files = ["names.txt"])]
fn list(_: &skilltest::Attempt) {}

#[skill_eval(skill = "greeter", prompt = "Greet", timeout = "60s")]
fn unit(_: &skilltest::Attempt) {}

fn main() {}

#[skill_eval(skill = "a", case(one, prompt = "b"), case(one, with(1)))]
fn rows(_: &skilltest::Attempt, _: u8) {}
