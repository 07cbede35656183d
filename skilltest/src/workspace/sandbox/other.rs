//! No other system has a sandbox.

use std::io;
use std::path::Path;

const NONE: &str = "there is a sandbox only on Linux";

pub(super) fn probe() -> Result<(), &'static str> {
    Err(NONE)
}

pub(super) fn confine<'a, T>(
    _readable: impl Iterator<Item = &'a Path>,
    _writable: impl Iterator<Item = &'a Path>,
    _spawn: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    Err(io::Error::other(NONE))
}
