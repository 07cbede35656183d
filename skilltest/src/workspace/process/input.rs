//! What a program gets as its stdin.

use std::io;
use std::path::PathBuf;

pub(super) enum Stdin {
    File(PathBuf),
    Pipe(io::PipeReader),
}
