//! The committed versions of each test's tallies, and of the recording of its first attempt.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use walkdir::WalkDir;

use crate::attempt::FileEntry;
use crate::files::digest;
use crate::files::{InnerPath, git};
use crate::problem::{Problem, Result};
use crate::recording::Recording;
use crate::settings::Project;
use crate::suite::Variant;
use std::collections::HashSet;

/// A larger file of an earlier recording is compared only by its hash.
const MAX_FETCHED_BYTES: usize = 64 << 20;

pub(crate) struct RecordedPast {
    /// The top of the repository.
    top: PathBuf,
    /// The parent of `recordings` and `tallies`, relative to `top`. `None` if that is `top` itself.
    folder: Option<InnerPath>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Commit {
    #[serde(rename = "commit")]
    pub hash: String,
    pub date: String,
    pub subject: String,
    /// The commit's position in the log, oldest first.
    #[serde(skip)]
    pub position: usize,
}

/// Which of a test's files a file is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileRole {
    Recording,
    Tally,
    /// The tally of the baseline with this name.
    BaselineTally(String),
}

/// The files of one test, each as its hash in git or as its path.
pub(crate) type TestFiles<T> = BTreeMap<FileRole, T>;

/// Each test's files, keyed by the test's path below `recordings`, without the extension.
pub(crate) type FilesByTest<T> = BTreeMap<String, TestFiles<T>>;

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
        let parent = project.recordings.with_file_name("");
        let real = dunce::canonicalize(&parent).unwrap_or(parent);
        if !real.starts_with(&top) {
            return Err(Problem::new("the recordings lie outside their git repository"));
        }
        Ok(Self { folder: InnerPath::between(&top, &real), top })
    }

    /// The content of each file that `revision` has.
    pub fn contents_at(&self, revision: &str) -> Result<FilesByTest<Vec<u8>>> {
        let hashes = self.at(revision)?;
        let all = Vec::from_iter(hashes.values().flat_map(BTreeMap::values).map(String::as_str));
        let mut contents = self.read(&all, <[u8]>::to_vec)?.into_iter();
        Ok(hashes
            .into_iter()
            .map(|(test, files)| (test, files.into_keys().zip(&mut contents).collect()))
            .collect())
    }

    fn at(&self, revision: &str) -> Result<FilesByTest<String>> {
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
        let [recordings, tallies] = self.folders();
        let listing = self.ask(&["ls-tree", "-r", "-z", &commit, "--", &recordings, &tallies])?;
        let entries = listing.split('\0').filter_map(|line| line.split_once('\t'));
        Ok(self.by_test(entries.filter_map(|(about, path)| {
            Some((path.to_owned(), about.rsplit(' ').next()?.to_owned()))
        })))
    }

    /// The files as they are now.
    pub fn now(&self) -> FilesByTest<PathBuf> {
        let entries =
            self.folders().into_iter().flat_map(|folder| WalkDir::new(self.top.join(folder)));
        let files = entries.flatten().map(walkdir::DirEntry::into_path);
        self.by_test(
            files
                .filter_map(|file| Some((InnerPath::between(&self.top, &file)?.to_string(), file))),
        )
    }

    /// Each commit that wrote a test's files, oldest first, with the files' hashes. A merged branch
    /// counts as one commit.
    pub fn log(&self) -> Result<Vec<(Commit, FilesByTest<String>)>> {
        if self.ask(&["rev-parse", "--verify", "HEAD"]).is_err() {
            return Ok(Vec::new());
        }
        let options = "-c log.showSignature=false log --first-parent -m --root --reverse --raw -z --no-abbrev --no-renames --no-color --diff-filter=AM --format=%x01%H%x20%cs%x20%s --";
        let folders = self.folders();
        let log = self
            .ask(&Vec::from_iter(options.split(' ').chain(folders.iter().map(String::as_str))))?;
        Ok(log
            .split('\u{1}')
            .skip(1)
            .enumerate()
            .filter_map(|(position, text)| self.parse_commit(position, text))
            .collect())
    }

    fn parse_commit(&self, position: usize, text: &str) -> Option<(Commit, FilesByTest<String>)> {
        let mut fields = text.split('\0');
        let mut words = fields.next()?.splitn(3, ' ').map(str::to_owned);
        let commit = Commit {
            hash: words.next()?,
            date: words.next()?,
            subject: words.next().unwrap_or_default(),
            position,
        };
        let changes = std::iter::from_fn(|| fields.next().zip(fields.next()));
        let hashes = changes.filter_map(|(about, path)| {
            Some((path.to_owned(), about.split(' ').nth(3)?.to_owned()))
        });
        Some((commit, self.by_test(hashes)))
    }

    /// Gives `recording` those of its large files that `revision` has and that `other` lacks.
    /// `test` is the recording's path below `recordings`.
    pub fn fetch_files(
        &self,
        recording: &mut Recording,
        other: &Recording,
        revision: &str,
        test: &str,
    ) {
        let shared = HashSet::<String>::from_iter(
            other.files.iter().filter_map(|(_, change)| Some(change.entry()?.digest())),
        );
        let folder = format!(
            "{revision}:{}{}/files",
            self.folders()[0],
            test.rsplit_once('/').unwrap_or_default().0
        );
        for entry in recording.files.entries_mut() {
            let FileEntry::External(file) = &*entry else { continue };
            if shared.contains(&file.hash) || file.bytes > MAX_FETCHED_BYTES {
                continue;
            }
            // Git LFS leaves a pointer there, which has another hash.
            let found = self
                .read(&[&format!("{folder}/{}", file.hash)], <[u8]>::to_vec)
                .unwrap_or_default()
                .pop();
            if let Some(content) = found.filter(|content| digest(content) == file.hash) {
                *entry = FileEntry::File { content, executable: file.executable };
            }
        }
    }

    pub fn is_shallow(&self) -> bool {
        self.ask(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }

    pub fn read<T>(&self, hashes: &[&str], read: impl Fn(&[u8]) -> T) -> Result<Vec<T>> {
        git::read_all(&self.top, hashes, read)
    }

    /// The folders of the recordings and of the tallies, from the top of the repository.
    fn folders(&self) -> [String; 2] {
        let prefix = self.folder.as_ref().map_or(String::new(), |folder| format!("{folder}/"));
        ["recordings/", "tallies/"].map(|name| format!("{prefix}{name}"))
    }

    /// Groups `files` by test and role, and drops the rest. Their paths are relative to `top`.
    fn by_test<T>(&self, files: impl Iterator<Item = (String, T)>) -> FilesByTest<T> {
        let (folders, mut tests) = (self.folders(), FilesByTest::<T>::new());
        for (path, file) in files {
            if let Some((test, role)) = role_of(&path, &folders) {
                tests.entry(test.to_owned()).or_default().insert(role, file);
            }
        }
        tests
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        git::output(git::command(&self.top, arguments).env("GIT_LITERAL_PATHSPECS", "1"))
    }
}

fn role_of<'p>(path: &'p str, [recordings, tallies]: &[String; 2]) -> Option<(&'p str, FileRole)> {
    let below =
        path.strip_prefix(recordings).or(path.strip_prefix(tallies))?.strip_suffix(".json")?;
    let [_, kind, name] = below.split('/').collect::<Vec<_>>()[..] else { return None };
    if ["answers", "verdicts"].contains(&kind) || name.contains('~') {
        return None;
    }
    match (name.split_once('@'), path.starts_with(tallies)) {
        (None, false) => Some((below, FileRole::Recording)),
        (None, true) => Some((below, FileRole::Tally)),
        (Some((_, variant)), true) if variant != Variant::Without.name() => {
            Some((below.rsplit_once('@')?.0, FileRole::BaselineTally(variant.to_owned())))
        }
        (Some(_), _) => None,
    }
}
