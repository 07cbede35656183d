//! Renders a document's pages with LibreOffice and Poppler, in the sandbox and with no network.
//!
//! Renderings are cached by the document's hash, in a folder that git ignores.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::Workspace;
use super::host::Host;
use super::process::Launch;
use crate::document::OfficeFormat;
use crate::files::{digest, disk};
use crate::problem::{OrProblem, Problem, Result, shorten};
use crate::settings::Seconds;

/// The most pages that are rendered of one document.
pub(crate) const MAX_PAGES: usize = 20;

const TIMEOUT: Seconds = Seconds(std::time::Duration::from_secs(60));

/// The longer side of a page's picture.
const PIXELS: u32 = 1100;

/// A program that renders, and the package that has it.
#[derive(Clone, Copy)]
pub(crate) enum Renderer {
    LibreOffice,
    Poppler,
}

impl Renderer {
    pub fn find(self, host: &Host) -> Result<PathBuf> {
        let (names, missing, cure): (&[&str], _, _) = match self {
            Self::LibreOffice => (
                &[
                    "soffice",
                    "libreoffice",
                    #[cfg(target_os = "macos")]
                    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
                ],
                "LibreOffice is not installed",
                "install it with `apt install libreoffice` or `brew install libreoffice`",
            ),
            Self::Poppler => (
                &["pdftoppm"],
                "Poppler's `pdftoppm` is not installed",
                "install it with `apt install poppler-utils` or `brew install poppler`",
            ),
        };
        let found = names.iter().find_map(|name| host.project.find_program(Path::new(name)));
        found.ok_or_else(|| Problem::new(missing).note(cure))
    }

    /// Runs it on `content`, which it finds as `input`. Returns the files that it wrote, by name.
    fn run(
        self,
        input: &str,
        content: &[u8],
        arguments: &[&str],
        host: &Arc<Host>,
    ) -> Result<Vec<Vec<u8>>> {
        let program = self.find(host)?;
        host.check_confinement()?;
        let workspace = Workspace::offline(host)?;
        let input = workspace.root.join(input);
        disk::write(&input, content)?;
        let (name, arguments) = (
            program.display().to_string(),
            arguments.iter().map(|&word| word.to_owned()).collect(),
        );
        let ended = Launch::new(program, arguments, &workspace, TIMEOUT.0)
            .run(&workspace, |_| ControlFlow::Continue(()))?;
        let status = ended.ending.status(&name, TIMEOUT)?;
        let mut written = disk::paths_in(&workspace.root)?;
        written.retain(|file| *file != input && file.is_file() && !file.is_symlink());
        if status != 0 || written.is_empty() {
            let said = ended.stderr.lines().last().map(|line| shorten(line, 200));
            return Err(Problem::new(format!("`{name}` could not render it")).notes(said));
        }
        written.iter().map(|file| fs::read(file).or_cannot("read", file)).collect()
    }
}

/// The document as a PDF. That of an Office file has at most `MAX_PAGES`.
pub(crate) fn as_pdf(content: &[u8], format: OfficeFormat, host: &Arc<Host>) -> Result<Vec<u8>> {
    let (input, application) = match format {
        OfficeFormat::Pdf => return Ok(content.to_vec()),
        OfficeFormat::Word => ("document.docx", "writer"),
        OfficeFormat::Excel => ("document.xlsx", "calc"),
        OfficeFormat::PowerPoint => ("document.pptx", "impress"),
    };
    let filter = format!(
        r#"pdf:{application}_pdf_Export:{{"PageRange":{{"type":"string","value":"1-{MAX_PAGES}"}}}}"#
    );
    let render = || {
        Renderer::LibreOffice.run(
            input,
            content,
            &["--headless", "--norestore", "--convert-to", &filter, input],
            host,
        )
    };
    Ok(cached(content, "pdf", host, render)?.concat())
}

/// The document's first pages, as PNG files.
pub(crate) fn page_pictures(
    content: &[u8],
    format: OfficeFormat,
    host: &Arc<Host>,
) -> Result<Vec<Vec<u8>>> {
    cached(content, "png", host, || {
        Renderer::Poppler.find(host)?;
        let (last, pixels) = (MAX_PAGES.to_string(), PIXELS.to_string());
        let arguments = ["-png", "-l", &last, "-scale-to", &pixels, "document.pdf", "page"];
        Renderer::Poppler.run("document.pdf", &as_pdf(content, format, host)?, &arguments, host)
    })
}

fn cached(
    content: &[u8],
    extension: &str,
    host: &Host,
    render: impl FnOnce() -> Result<Vec<Vec<u8>>>,
) -> Result<Vec<Vec<u8>>> {
    let (folder, hash) = (host.project.file_pool().join("pages"), digest(content));
    let file = |index: usize| folder.join(format!("{hash}-{index}.{extension}"));
    let known = Vec::from_iter((0..).map_while(|index| fs::read(file(index)).ok()));
    if !known.is_empty() {
        return Ok(known);
    }
    let rendered = render()?;
    if host.project.cargo_runs.is_none() {
        host.project.private_dir()?;
    }
    // The first file is written last, so that another process finds all or none.
    rendered
        .iter()
        .enumerate()
        .rev()
        .try_for_each(|(index, bytes)| disk::write(&file(index), bytes))?;
    Ok(rendered)
}
