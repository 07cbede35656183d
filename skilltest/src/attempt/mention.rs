//! Tells whether a claim in prose is about a file. It errs towards yes, which costs a verdict,
//! since a wrong no would let a judge decide on what it has not seen.

use crate::files::InnerPath;

const PICTURE_WORDS: &[&str] = &[
    "image",
    "picture",
    "chart",
    "plot",
    "graph",
    "diagram",
    "screenshot",
    "photo",
    "logo",
    "icon",
    "poster",
    "illustration",
    "animation",
    "thumbnail",
    "artwork",
];

/// Extensions, and what people call such files.
const KINDS: &[(&[&str], &[&str])] = &[
    (&["png", "jpg", "jpeg", "gif", "webp", "bmp", "tiff", "ico"], PICTURE_WORDS),
    (&["pdf", "doc", "docx", "odt"], &["document", "report", "page", "letter", "form"]),
    (
        &["xls", "xlsx", "xlsm", "xlsb", "ods"],
        &["spreadsheet", "workbook", "sheet", "cell", "excel"],
    ),
    (&["ppt", "pptx", "odp"], &["presentation", "slide", "deck", "powerpoint"]),
    (&["mp3", "wav", "ogg", "mp4", "mov", "webm"], &["audio", "sound", "video", "recording"]),
    (&["zip", "gz", "tgz", "tar"], &["archive", "bundle"]),
    (&["db", "sqlite", "sqlite3", "parquet"], &["database"]),
];

pub(crate) fn is_about_file(claim: &str, path: &InnerPath) -> bool {
    let name = path.as_str().rsplit('/').next().unwrap_or_default().to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let kinds = KINDS.iter().filter(|(extensions, _)| extensions.contains(&extension));
    let own = [stem, extension].into_iter().filter(|word| word.len() > 2);
    let words = Vec::from_iter(own.chain(kinds.flat_map(|(_, words)| words.iter().copied())));
    (name.contains('.') && claim.to_lowercase().contains(&name)) || has_word(claim, &words)
}

pub(crate) fn is_about_pictures(claim: &str) -> bool {
    has_word(claim, PICTURE_WORDS)
}

fn has_word(claim: &str, words: &[&str]) -> bool {
    let claim = claim.to_lowercase();
    let mut own = claim.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    own.any(|word| {
        words.contains(&word) || word.strip_suffix('s').is_some_and(|one| words.contains(&one))
    })
}
