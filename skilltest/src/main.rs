//! The `skilltest` command.

fn main() -> std::process::ExitCode {
    skilltest::__private::command()
}
