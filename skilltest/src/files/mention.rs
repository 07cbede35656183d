//! The files that a text may be speaking of.

/// The stretches of `text` that could each be the name of a file or a folder.
pub(crate) fn possible_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
}

/// The stretches that could each be a whole path.
pub(crate) fn possible_paths(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c))
}
