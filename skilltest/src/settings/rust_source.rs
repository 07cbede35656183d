//! What a user's Rust files say about their tests. Only code counts, and no comment or string.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

pub(super) fn calls_our_main(file: &Path) -> bool {
    static MAIN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\bskilltest\s*::\s*(main\b|\*|\{[^;]*\bmain\b)"));
    has_code(file, "skilltest", &MAIN)
}

pub(super) fn declares_a_case(file: &Path) -> bool {
    static CASE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\bskill_eval\s*\(|\bEval\s*::\s*new\b"));
    has_code(file, "skill_eval", &CASE) || has_code(file, "Eval", &CASE)
}

/// Whether `file` has a function called `name` that returns a value.
pub(crate) fn has_function_with_result(file: &Path, name: &str) -> bool {
    has_code(file, name, &pattern(&format!(r"\bfn\s+{}\s*\([^{{]*\)\s*->", regex::escape(name))))
}

/// Whether the code in `file` matches `wanted`. `word` is part of every match, and is much quicker to look for.
fn has_code(file: &Path, word: &str, wanted: &Regex) -> bool {
    static NO_CODE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r##"(?s)//[^\n]*|/\*.*?\*/|'\\?"'|\br#+".*?"#|\br"[^"]*"|"(\\.|[^"\\])*""##)
    });
    let is_rust = file.extension() == Some("rs".as_ref());
    is_rust
        && fs::read(file).is_ok_and(|source| {
            memchr::memmem::find(&source, word.as_bytes()).is_some()
                && wanted.is_match(&NO_CODE.replace_all(&source, b" "))
        })
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("it is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_in_code_makes_a_harness() {
        let file = tempfile::Builder::new().suffix(".rs").tempfile().unwrap();
        for (source, is_harness) in [
            ("fn main() -> ExitCode { skilltest::main() }", true),
            ("use skilltest::{Attempt, main};", true),
            ("fn main() -> ExitCode { let _ = ('\"', \"//\"); ::skilltest :: main() }", true),
            ("// skilltest::main()\nfn main() {}", false),
            ("/* like\nskilltest::main() */ fn main() {}", false),
            ("fn main() { println!(r#\"a \" skilltest::main()\"#) }", false),
            ("use skilltest::{Eval};\nfn main() {}", false),
        ] {
            fs::write(&file, source).unwrap();
            assert_eq!(calls_our_main(file.path()), is_harness, "{source}");
        }
    }
}
