//! The pictures of an attempt's documents, in its folder of the run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::attempt::{Changes, FileEntry};
use crate::document::OfficeFormat;
use crate::files::{digest, disk};
use crate::problem::{Problem, Result};
use crate::workspace::{Host, page_pictures};

/// The report shows pages for at most this many of an attempt's documents, since rendering one takes seconds.
const MAX_DOCUMENTS: usize = 10;

/// Writes the pages of each document among `changes`, or the reason why there are none.
pub(crate) fn write_pages(changes: &Changes, attempt: &Path, host: &Arc<Host>) -> Result<()> {
    let contents = changes
        .outputs()
        .filter_map(|(path, change)| Some((path, change.entry().and_then(FileEntry::content)?)));
    let documents = contents
        .filter_map(|(path, content)| Some((content, OfficeFormat::of_name(path.file_name())?)));
    for (position, (content, format)) in documents.enumerate() {
        let folder = folder_of(content, attempt);
        let pages = match position {
            ..MAX_DOCUMENTS => page_pictures(content, format, host),
            _ => {
                Err(Problem::new(format!("only the first {MAX_DOCUMENTS} documents are rendered")))
            }
        };
        match pages {
            Ok(pages) => (1..).zip(pages).try_for_each(|(number, page)| {
                disk::write(&folder.join(format!("{number}.png")), page)
            })?,
            Err(problem) => host
                .project
                .secrets
                .message(&problem.into_line())
                .create(&folder.join("missing.txt"))?,
        }
    }
    Ok(())
}

/// The pages of the document `content` as PNG files, or the reason why there are none.
pub(crate) fn read_pages(content: &[u8], attempt: &Path) -> Result<Vec<Vec<u8>>, String> {
    let folder = folder_of(content, attempt);
    // A run folder may be someone else's, so no link is followed out of it.
    let read = |name: &str| fs::read(disk::reject_symlinks(&folder.join(name), attempt).ok()?).ok();
    let pages = Vec::from_iter((1..).map_while(|number| read(&format!("{number}.png"))));
    match read("missing.txt") {
        Some(why) if pages.is_empty() => Err(String::from_utf8_lossy(&why).into_owned()),
        _ => Ok(pages),
    }
}

fn folder_of(content: &[u8], attempt: &Path) -> PathBuf {
    attempt.join("pages").join(digest(content))
}
