//! The committed versions of the recordings of tests' first attempts, which hold their results.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use walkdir::WalkDir;

use crate::files::{InnerPath, git};
use crate::problem::{Problem, Result};
use crate::recording::{Recording, holds_result};
use crate::settings::Project;

pub(crate) struct RecordedPast {
    /// The top of the repository.
    top: PathBuf,
    /// The folder of the recordings, from there.
    folder: InnerPath,
}

#[derive(Clone, Serialize)]
pub(crate) struct Commit {
    #[serde(rename = "commit")]
    pub hash: String,
    pub date: String,
    pub subject: String,
    /// Its place in the log.
    #[serde(skip)]
    pub position: usize,
}

/// The hashes of recordings, by their paths from the folder of all recordings.
pub(crate) type Hashes = BTreeMap<String, String>;

impl RecordedPast {
    pub fn of(project: &Project) -> Result<Self> {
        let inside =
            project.recordings.ancestors().find(|folder| folder.is_dir()).unwrap_or(&project.root);
        let top = git::output(&mut git::command(inside, &["rev-parse", "--show-toplevel"]));
        let top = top.map_err(|problem| {
            Problem::new("the recordings are in no git repository, so they have no past")
                .note(problem.message)
        })?;
        let top = dunce::canonicalize(&top).unwrap_or_else(|_| top.into());
        let real =
            dunce::canonicalize(&project.recordings).unwrap_or_else(|_| project.recordings.clone());
        let folder = InnerPath::between(&top, &real)
            .ok_or_else(|| Problem::new("the recordings lie outside their git repository"))?;
        Ok(Self { top, folder })
    }

    /// The recordings that `revision` has, by their paths from the folder of all recordings.
    pub fn recordings_at(&self, revision: &str) -> Result<BTreeMap<String, Result<Recording>>> {
        let hashes = self.at(revision)?;
        let contents =
            self.read(&Vec::from_iter(hashes.values().map(String::as_str)), <[u8]>::to_vec)?;
        let parse = |(path, bytes): (String, Vec<u8>)| {
            let recording = Recording::parse(&bytes, &format!("{revision}:{path}"));
            (path, recording)
        };
        Ok(hashes.into_keys().zip(contents).map(parse).collect())
    }

    fn at(&self, revision: &str) -> Result<Hashes> {
        let commit = self.ask(&[
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ]);
        let commit = commit.map_err(|_| {
            Problem::new(format!("`{revision}` is no git revision here")).notes(
                self.is_shallow().then(|| {
                    "this clone is shallow, as CI makes them, and has only its latest commit"
                        .to_owned()
                }),
            )
        })?;
        let listing = self.ask(&["ls-tree", "-r", "-z", &commit, "--", self.folder.as_str()])?;
        let entry = |line: &str| {
            let (about, path) = line.split_once('\t')?;
            Some((self.name(path)?, about.rsplit(' ').next()?.to_owned()))
        };
        Ok(listing.split('\0').filter_map(entry).collect())
    }

    /// The files as they are now, by the same paths.
    pub fn now(&self) -> BTreeMap<String, PathBuf> {
        let files = WalkDir::new(self.folder.under(&self.top))
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path);
        files
            .filter_map(|file| {
                Some((self.name(InnerPath::between(&self.top, &file)?.as_str())?, file))
            })
            .collect()
    }

    /// Each commit that wrote recordings, oldest first, with those that it wrote. A merge stands for
    /// its branch.
    pub fn log(&self) -> Result<Vec<(Commit, Hashes)>> {
        if self.ask(&["rev-parse", "--verify", "HEAD"]).is_err() {
            return Ok(Vec::new());
        }
        let options = "-c log.showSignature=false log --first-parent -m --root --reverse --raw -z --no-abbrev --no-renames --no-color --diff-filter=AM --format=%x01%H%x20%cs%x20%s --";
        let log = self.ask(&Vec::from_iter(options.split(' ').chain([self.folder.as_str()])))?;
        let commit = |(position, text): (usize, &str)| {
            let mut fields = text.split('\0');
            let mut words = fields.next()?.splitn(3, ' ').map(str::to_owned);
            let commit = Commit {
                hash: words.next()?,
                date: words.next()?,
                subject: words.next().unwrap_or_default(),
                position,
            };
            let mut hashes = Hashes::new();
            while let Some((about, path)) = fields.next().zip(fields.next()) {
                hashes.extend(self.name(path).zip(about.split(' ').nth(3).map(str::to_owned)));
            }
            Some((commit, hashes))
        };
        Ok(log.split('\u{1}').skip(1).enumerate().filter_map(commit).collect())
    }

    pub fn is_shallow(&self) -> bool {
        self.ask(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }

    pub fn read<T>(&self, hashes: &[&str], read: impl Fn(&[u8]) -> T) -> Result<Vec<T>> {
        git::read_all(&self.top, hashes, read)
    }

    /// The path below the recordings' folder, if that file holds a result.
    fn name(&self, path: &str) -> Option<String> {
        let below = path.strip_prefix(self.folder.as_str())?.strip_prefix('/')?;
        holds_result(below).then(|| below.to_owned())
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        git::output(git::command(&self.top, arguments).env("GIT_LITERAL_PATHSPECS", "1"))
    }
}
