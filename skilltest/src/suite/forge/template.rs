//! Forge's prompt templates, in which `{name}` stands for an input.

use std::collections::BTreeMap;

use crate::problem::{Location, Problem, Result, list};

/// Fills the placeholders of `template`, the text of the file `name`. Other braces, and any in the
/// inputs, are left as they are.
pub(super) fn fill(template: &str, name: &str, inputs: &BTreeMap<&str, String>) -> Result<String> {
    let (mut filled, mut copied) = (String::new(), 0);
    for (open, _) in template.match_indices('{') {
        let Some(input) = placeholder_at(template, open) else { continue };
        let missing = || {
            let given = list(inputs.keys());
            Problem::new(format!("the template needs `{{{input}}}`, which this case does not give"))
                .at(Location::line(name, template[..open].split('\n').count()))
                .note(format!("it gives {given}; any other key of the ticket is an input too"))
        };
        filled += &template[copied..open];
        filled += inputs.get(input).ok_or_else(missing)?;
        copied = open + input.len() + 2;
    }
    Ok(filled + &template[copied..])
}

fn placeholder_at(template: &str, open: usize) -> Option<&str> {
    let rest = &template[open + 1..];
    let (name, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
    let is_doubled = template[..open].ends_with('{') || after.starts_with("}}");
    (is_name && after.starts_with('}') && !is_doubled).then_some(name)
}

/// Quotes `text` as Python's `repr` does, since that is how Forge gives templates their context.
pub(super) fn python_string(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { "\"" } else { "'" };
    let escaped = text
        .replace('\\', "\\\\")
        .replace('\n', "\\n")
        .replace('\t', "\\t")
        .replace(quote, &format!("\\{quote}"));
    format!("{quote}{escaped}{quote}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_placeholders_are_replaced() {
        let inputs = BTreeMap::from([("a", "{b}".to_owned()), ("b", "x".to_owned())]);
        let filled = fill(r#"{a} {b} {"k": 1} {{a}} {} {1} { a } {a"#, "t", &inputs);
        assert_eq!(filled.unwrap(), r#"{b} x {"k": 1} {{a}} {} {1} { a } {a"#);
        assert_eq!(fill("\n{c}", "t", &inputs).unwrap_err().location.unwrap().line, Some(2));
    }

    #[test]
    fn filling_placeholders_with_themselves_changes_no_template() {
        let inputs = BTreeMap::from([("ab", "{ab}".to_owned())]);
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let template: String = (0..rng.usize(..10))
                .map(|_| rng.choice(["{", "}", "{ab}", "é", "\n", "1"]).unwrap())
                .collect();
            assert_eq!(fill(&template, "t", &inputs).unwrap(), template);
        }
    }

    #[test]
    fn strings_are_quoted_as_python_does() {
        assert_eq!([r"a\b", "it's", "'\""].map(python_string), [r"'a\\b'", "\"it's\"", r#"'\'"'"#]);
    }
}
