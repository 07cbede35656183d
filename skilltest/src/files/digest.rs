//! Short, stable hashes of content.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

/// The first 64 bits of the SHA-256 of `content`, in hexadecimal.
pub(crate) fn digest(content: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(content)[..8])
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// As [`digest`], for a file of any size.
pub(crate) fn digest_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let piece @ [_, ..] = file.fill_buf()? {
        hasher.update(piece);
        let bytes = piece.len();
        file.consume(bytes);
    }
    Ok(hex(&hasher.finalize()[..8]))
}
