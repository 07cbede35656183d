//! Looks inside compressed files, where a secret would get past a search of the bytes.

use miniz_oxide::inflate::{decompress_to_vec_with_limit, decompress_to_vec_zlib_with_limit};
use rawzip::ZipArchive;

/// The content of a gzip or zlib stream, or of each zip entry, up to `max_bytes` in all.
pub(crate) fn unpack(bytes: &[u8], max_bytes: u64) -> Vec<Vec<u8>> {
    let mut room = usize::try_from(max_bytes).unwrap_or(usize::MAX);
    if let Ok(content) = decompress_to_vec_zlib_with_limit(bytes, room) {
        return vec![content];
    }
    let streams =
        gzip_stream(bytes).map_or_else(|| zip_streams(bytes, max_bytes), |stream| vec![stream]);
    let inflate = |stream| {
        let content =
            decompress_to_vec_with_limit(stream, room).unwrap_or_else(|error| error.output);
        room = room.saturating_sub(content.len());
        content
    };
    streams.into_iter().map(inflate).collect()
}

fn gzip_stream(bytes: &[u8]) -> Option<&[u8]> {
    const HAS_NAME: u8 = 8;
    let ([0x1f, 0x8b, 8, flags, ..], rest) = bytes.split_at_checked(10)? else { return None };
    if flags & HAS_NAME == 0 { Some(rest) } else { rest.splitn(2, |byte| *byte == 0).nth(1) }
}

/// The compressed data of each zip entry. Skips entries that declare a size above `max_bytes`, so
/// that no time is spent on a zip bomb.
fn zip_streams(bytes: &[u8], max_bytes: u64) -> Vec<&[u8]> {
    let archive = bytes.starts_with(b"PK").then(|| ZipArchive::from_slice(bytes).ok()).flatten();
    let Some(archive) = archive else { return Vec::new() };
    let entries = archive
        .entries()
        .map_while(Result::ok)
        .filter(|entry| entry.uncompressed_size_hint() <= max_bytes);
    let ranges = entries.filter_map(|entry| {
        Some(archive.get_entry(entry.wayfinder()).ok()?.compressed_data_range())
    });
    ranges.filter_map(|(start, end)| bytes.get(start as usize..end as usize)).collect()
}
