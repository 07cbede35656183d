//! Tells which of a skill's bundled files an attempt never read or ran.

use crate::attempt::{Attempt, Detail, SKILLS, is_bundled};
use crate::files::InnerPath;
use crate::recording::Reads;
use crate::suite::{Subject, Test};

/// The bundled files that `attempt` did not use. Without tracked `reads`, a file is used if a call
/// or a used script names it; the result is `None` if the transcript lacks tool calls.
pub(crate) fn unused_files(
    attempt: &Attempt,
    reads: Option<&Reads>,
    test: &Test,
) -> Option<Vec<String>> {
    let place = format!("{SKILLS}/{}", test.skill.staged_name());
    let is_script = matches!(test.case()?.subject, Subject::Script(_));
    let inside = |path| {
        if is_script { Some(InnerPath::as_str(path)) } else { InnerPath::below(path, &place) }
    };
    let declared: Vec<&InnerPath> = attempt.inputs.declared().collect();
    let staged = attempt.inputs.paths().filter(|path| !declared.contains(path));
    let mut unused: Vec<(&InnerPath, &str)> = staged
        .filter_map(|path| Some((path, inside(path).filter(|file| is_bundled(file))?)))
        .collect();

    if let Some(reads) = reads.filter(|reads| reads.is_tracked) {
        return Some(
            unused
                .into_iter()
                .filter(|(path, _)| !reads.has(path))
                .map(|(_, file)| file.to_owned())
                .collect(),
        );
    }
    if attempt.transcript.detail < Detail::Calls {
        return None;
    }
    let calls = attempt.transcript.calls().filter(|call| call.outcome.has_run());
    let said: String = calls.map(|call| call.input_text().replace('\\', "/") + "\n").collect();
    let mut used: Vec<_> = unused.extract_if(.., |(_, file)| is_named(file, &said)).collect();
    while let Some((path, file)) = used.pop() {
        let entry = attempt.inputs.read(path).ok().flatten().filter(|_| !file.ends_with(".md"));
        let source = entry.as_ref().and_then(|entry| entry.text()).unwrap_or_default();
        let is_used = |other: &str| is_named(other, source) || is_imported(other, source);
        used.extend(unused.extract_if(.., |(_, other)| is_used(other)));
    }
    Some(unused.into_iter().map(|(_, file)| file.to_owned()).collect())
}

fn is_named(file: &str, text: &str) -> bool {
    let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
    has_word(text, name) || (!folder.is_empty() && text.contains(&format!("{folder}/*")))
}

/// Whether `source` imports `file`, by its stem or by the name of its Python package.
fn is_imported(file: &str, source: &str) -> bool {
    let module = file.trim_end_matches("/__init__.py").rsplit('/').next().unwrap_or(file);
    let stem = module.rsplit_once('.').map_or(module, |(stem, _)| stem);
    let is_import = |line: &str| line.contains("import") || line.contains("require");
    source.lines().any(|line| is_import(line) && has_word(line, stem))
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_in_name) && !text[at + word.len()..].starts_with(is_in_name)
    })
}
