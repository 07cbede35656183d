//! Finds the words in a text that could be file names or paths.

/// The words of `text` that could be the name of a file or a folder.
pub(crate) fn possible_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
}

/// The words of `text` that could be a path.
pub(crate) fn possible_paths(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c))
}
