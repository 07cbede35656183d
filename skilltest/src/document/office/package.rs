//! The zip archive of an Office document: its parts, and the relationships between them.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use percent_encoding::percent_decode_str;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};

use super::extraction::{Extraction, damaged, encrypted};
use super::xml::XmlCursor;
use crate::problem::Result;

const USUAL_MAIN_PARTS: [&str; 3] =
    ["word/document.xml", "xl/workbook.xml", "ppt/presentation.xml"];

pub(super) struct Package<'a> {
    archive: ZipSliceArchive<&'a [u8]>,
    /// The parts by name, in lower case, because Office ignores the case of names.
    parts: BTreeMap<String, PackedPart>,
    /// The parts whose text has been written.
    pub visited: BTreeSet<String>,
    /// The workbooks behind the charts that have been read.
    pub chart_workbooks: BTreeSet<String>,
}

struct PackedPart {
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    checksum: u32,
    is_encrypted: bool,
}

pub(super) struct Relationship {
    pub id: String,
    /// The last word of the relationship's type, such as `header`.
    pub kind: String,
    /// The name of a part, or an address if it is external.
    pub target: String,
    pub is_external: bool,
}

impl<'a> Package<'a> {
    /// The package and the name of its main part, or `None` for any other archive.
    pub fn open(bytes: &'a [u8], out: &mut Extraction) -> Result<Option<(Self, String)>> {
        let (mut package, declared, has_repeats) = match Self::list(bytes) {
            Ok(listed) => listed,
            Err(_) if starts_like_a_package(bytes) => {
                return Err(damaged("its zip directory cannot be read"));
            }
            Err(_) => return Ok(None),
        };
        let named =
            package.relationships("", out)?.into_iter().find(|r| r.kind == "officeDocument");
        let usual = USUAL_MAIN_PARTS.into_iter().find(|name| package.parts.contains_key(*name));
        let Some(main) = named.map(|r| r.target).or(usual.map(str::to_owned)) else {
            return Ok(None);
        };
        // The relationships have been unpacked already, and must not count twice.
        let read = package.parts.get("_rels/.rels").map_or(0, |p| p.place.uncompressed_size_hint());
        if declared - read > out.room() as u64 {
            return Err(out.too_large());
        }
        if has_repeats {
            out.skipped("two of its parts have one name");
        }
        package.visited.insert(main.clone());
        Ok(Some((package, main)))
    }

    /// Lists the archive's parts. Also returns the sum of their declared sizes, and whether a name is repeated.
    fn list(bytes: &'a [u8]) -> Result<(Self, u64, bool), rawzip::Error> {
        let archive = ZipArchive::from_slice(bytes)?;
        let (mut parts, mut declared, mut has_repeats) = (BTreeMap::new(), 0u64, false);
        for entry in archive.entries() {
            let entry = entry?;
            declared = declared.saturating_add(entry.uncompressed_size_hint());
            let name = part_name("", &String::from_utf8_lossy(entry.file_path().as_ref()));
            let part = PackedPart {
                place: entry.wayfinder(),
                method: entry.compression_method(),
                checksum: entry.crc32(),
                is_encrypted: entry.flags().is_encrypted(),
            };
            has_repeats |= parts.insert(name, part).is_some();
        }
        let (visited, chart_workbooks) = Default::default();
        Ok((Self { archive, parts, visited, chart_workbooks }, declared, has_repeats))
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.parts.keys()
    }

    pub fn bytes(&self, name: &str, out: &mut Extraction) -> Result<Vec<u8>> {
        let part = self.parts.get(name).ok_or_else(|| damaged(format!("`{name}` is missing")))?;
        if part.is_encrypted {
            return Err(encrypted());
        }
        let corrupt = || damaged(format!("`{name}` does not match its size or checksum"));
        let packed = self.archive.get_entry(part.place).map_err(|_| corrupt())?.data();
        let size = usize::try_from(part.place.uncompressed_size_hint()).unwrap_or(usize::MAX);
        // The packed size counts too: many entries may share packed bytes that are slow to read and yield little.
        out.spend(size.max(packed.len().saturating_sub(64)))?;
        let bytes = match part.method {
            CompressionMethod::STORE => packed.to_vec(),
            CompressionMethod::DEFLATE => {
                decompress_to_vec_with_limit(packed, size).map_err(|_| corrupt())?
            }
            _ => return Err(damaged(format!("`{name}` has a compression that Office lacks"))),
        };
        if bytes.len() != size || rawzip::crc32(&bytes) != part.checksum {
            return Err(corrupt());
        }
        Ok(bytes)
    }

    pub fn text(&self, name: &str, out: &mut Extraction) -> Result<String> {
        let bytes = self.bytes(name, out)?;
        if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
            return Ok(encoding.decode(&bytes).0.into_owned());
        }
        String::from_utf8(bytes).map_err(|_| damaged(format!("`{name}` is not UTF-8")))
    }

    /// The relationships of `part`, sorted by target (`header2` before `header10`), since writers use any order.
    pub fn relationships(&self, part: &str, out: &mut Extraction) -> Result<Vec<Relationship>> {
        let (folder, file) = part.rsplit_once('/').unwrap_or(("", part));
        let name = part_name(folder, &format!("_rels/{file}.rels"));
        let mut found = Vec::new();
        if !self.parts.contains_key(&name) {
            return Ok(found);
        }
        let xml = self.text(&name, out)?;
        let mut cursor = XmlCursor::new(&xml);
        while let Some(tag) = cursor.next_tag()? {
            if let (Some(kind), Some(target)) = (tag.get("Type"), tag.get("Target")) {
                let kind = kind.rsplit('/').next().unwrap_or_default().to_owned();
                let is_external = tag.get("TargetMode").is_some_and(|mode| mode == "External");
                let target = if is_external { target } else { part_name(folder, &target) };
                let id = tag.get("Id").unwrap_or_default();
                found.push(Relationship { id, kind, target, is_external });
            }
        }
        found.sort_by_cached_key(|r| (r.kind.clone(), r.target.len(), r.target.clone()));
        Ok(found)
    }
}

/// The target of the relationship with this id.
pub(super) fn target_of(relationships: &[Relationship], id: Option<String>) -> Result<&str> {
    let found = relationships.iter().find(|r| Some(&r.id) == id.as_ref());
    found.map(|r| r.target.as_str()).ok_or_else(|| damaged("a sheet or slide is missing"))
}

fn part_name(folder: &str, target: &str) -> String {
    let target = percent_decode_str(target).decode_utf8_lossy();
    let folder = if target.starts_with('/') { "" } else { folder };
    let mut steps = Vec::new();
    for step in folder.split('/').chain(target.split(['/', '\\'])) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            step => steps.push(step),
        }
    }
    steps.join("/").to_lowercase()
}

/// An archive that is cut short has lost its directory, but each entry's header has its name.
fn starts_like_a_package(bytes: &[u8]) -> bool {
    const NAME_OFFSET: usize = 30;
    let names = ["[Content_Types].xml", "_rels/.rels", "docProps/"];
    memmem::find_iter(bytes, b"PK\x03\x04")
        .filter_map(|header| bytes.get(header + NAME_OFFSET..))
        .any(|rest| names.iter().chain(&USUAL_MAIN_PARTS).any(|n| rest.starts_with(n.as_bytes())))
}
