//! Downloads a model's file once. The file gets its final name only after its hash is checked.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::models::ModelFile;
use crate::files::{disk, hex};
use crate::model::transport;
use crate::problem::{Problem, Result};

pub(super) fn fetch(file: &ModelFile, source: &str, folder: &Path) -> Result<PathBuf> {
    let path = folder.join(file.name);
    let is_there = || path.metadata().is_ok_and(|found| found.len() == file.bytes);
    if is_there() {
        return Ok(path);
    }
    let _lock = disk::lock(folder)?;
    let url = format!("{source}/{}", file.name);
    if !is_there() {
        transport::block_on(download(file, &url, &path)).map_err(|error| {
            let cause =
                std::iter::successors(Some(&*error as &dyn Error), |error| (*error).source())
                    .last();
            Problem::new(format!("cannot download `{url}`: {}", cause.unwrap_or(&*error))).note(
                format!("set `HF_ENDPOINT` to a mirror, or put the file at `{}`", path.display()),
            )
        })?;
    }
    Ok(path)
}

async fn download(
    file: &ModelFile,
    url: &str,
    path: &Path,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    // The shared client follows no redirects, and Hugging Face redirects for large files.
    let client = reqwest::Client::builder().read_timeout(Duration::from_secs(120)).build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    let partial = path.with_extension("partial");
    let (mut output, mut hash) = (std::fs::File::create(&partial)?, Sha256::new());
    eprintln!("downloading {url} ({:.1} MB)", file.bytes as f64 / 1e6);
    let progress = indicatif::ProgressBar::new(file.bytes);
    while let Some(chunk) = response.chunk().await?.filter(|_| progress.position() <= file.bytes) {
        hash.update(&chunk);
        output.write_all(&chunk)?;
        progress.inc(chunk.len() as u64);
    }
    drop(output);
    if hex(&hash.finalize()) != file.sha256 {
        std::fs::remove_file(&partial)?;
        return Err("it does not have the pinned SHA-256".into());
    }
    Ok(std::fs::rename(partial, path)?)
}
