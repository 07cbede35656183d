//! What a program gets as its stdin.

use std::io;
use std::path::PathBuf;

pub(super) enum Input {
    File(PathBuf),
    Pipe(io::PipeReader),
}
