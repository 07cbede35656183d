//! `report.html`: one page that needs no script and no network.
//!
//! Under nextest no process knows that it is the last, so each test appends its own part and
//! overwrites the head, which holds the totals and has a fixed size.

pub(crate) mod forge;
mod mlflow;

use std::fs::OpenOptions;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use askama::Template;

pub(crate) use self::mlflow::Mlflow;
use crate::problem::{OrProblem, Result};
use crate::run::{Record, RunInfo, Status};

const STYLE: &str = include_str!("../../templates/report.css");
const HEAD_BYTES: usize = STYLE.len() + 8192;

#[derive(Template)]
#[template(path = "head.html")]
struct Head<'a> {
    run: &'a RunInfo,
    agents: String,
}

#[derive(Template)]
#[template(path = "test.html")]
struct Part<'a> {
    record: &'a Record,
}

pub(crate) fn path(folder: &Path) -> PathBuf {
    folder.join("report.html")
}

/// The caller must hold the run folder's lock.
pub(crate) fn add(folder: &Path, run: &RunInfo, record: &Record) -> Result<()> {
    let path = path(folder);
    let write = || -> io::Result<()> {
        let agents = crate::problem::shorten(&run.agents.join(", "), 300);
        let mut head = Head { run, agents }.render().map_err(io::Error::other)?.into_bytes();
        head.resize(HEAD_BYTES, b' ');
        let part = Part { record }.render().map_err(io::Error::other)?;
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(run.totals.tests() == 1)
            .open(&path)?;
        file.write_all(&head)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(part.as_bytes())
    };
    write().or_cannot("write", &path)
}
