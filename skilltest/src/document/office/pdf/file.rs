//! The objects of a PDF, and the unpacking of its streams within the limit.

use std::collections::HashSet;

use lopdf::xref::XrefEntry;
use lopdf::{DecompressError, Dictionary, LoadOptions, Object, ObjectId, ObjectStream, Stream};
use memchr::memmem;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_with_limit};

use crate::document::office::extraction::{Extraction, damaged, encrypted};
use crate::problem::{Problem, Result};

/// Parsed objects take far more memory than their text, so their bytes count this many times.
const OBJECT_WEIGHT: usize = 16;

pub(super) struct PdfFile(pub lopdf::Document);

impl PdfFile {
    pub fn load(bytes: &[u8], out: &mut Extraction) -> Result<Self> {
        if memmem::rfind(&bytes[bytes.len().saturating_sub(2048)..], b"%%EOF").is_none() {
            return Err(damaged("it is cut short"));
        }
        // lopdf bounds each cross-reference stream but not their sum, so each gets a share.
        let tables = memmem::find_iter(bytes, b"/XRef").count().max(1);
        let options = LoadOptions {
            filter: Some(set_aside_object_stream),
            max_decompressed_size: Some(out.room() / OBJECT_WEIGHT / tables),
            ..LoadOptions::default()
        };
        let document = lopdf::Document::load_mem_with_options(bytes, options);
        let mut file = Self(document.map_err(|error| refusal(error, out))?);
        // lopdf removes `Encrypt` if the empty password opens the file, so what remains needs a real password.
        if file.0.trailer.has(b"Encrypt") {
            return Err(encrypted());
        }
        file.expand_object_streams(out)?;
        Ok(file)
    }

    fn expand_object_streams(&mut self, out: &mut Extraction) -> Result<()> {
        let mut unpacked = Vec::new();
        for (id, object) in &self.0.objects {
            if let Ok([Object::Stream(stream)]) = object.as_array().map(Vec::as_slice) {
                let mut plain = Stream::new(stream.dict.clone(), Vec::new());
                plain.set_plain_content(self.unpack(stream, out)?);
                out.spend(plain.content.len().saturating_mul(OBJECT_WEIGHT - 1))?;
                unpacked.push((id.0, plain));
            }
        }
        for (number, stream) in unpacked.into_iter().rev() {
            for (id, object) in ObjectStream::new(&stream).map_err(|e| refusal(e, out))?.objects {
                // A later revision may have moved or deleted the object.
                let is_current = self.0.reference_table.get(id.0).is_none_or(|entry| {
                    matches!(entry, XrefEntry::Compressed { container, .. } if *container == number)
                });
                if is_current {
                    self.0.objects.entry(id).or_insert(object);
                }
            }
        }
        Ok(())
    }

    pub fn unpack(&self, stream: &Stream, out: &mut Extraction) -> Result<Vec<u8>> {
        let each = |key: &[u8]| match self.get(&stream.dict, key) {
            Some(Object::Array(items)) => items.iter().map(|item| self.resolve(item)).collect(),
            Some(Object::Null) | None => Vec::new(),
            one => vec![one],
        };
        let (filters, parameters) = (each(b"Filter"), each(b"DecodeParms"));
        let mut bytes = stream.content.clone();
        if filters.is_empty() {
            out.spend(bytes.len())?;
        }
        for (index, filter) in filters.into_iter().enumerate() {
            let name = filter.and_then(|filter| filter.as_name().ok()).unwrap_or_default();
            let parameters = parameters.get(index).copied().flatten().filter(|p| !p.is_null());
            let packed_size = bytes.len();
            bytes = decode(bytes, name, parameters, out)?;
            out.spend(bytes.len().max(packed_size))?;
        }
        Ok(bytes)
    }

    pub fn catalogue(&self) -> Result<&Dictionary> {
        self.child(&self.0.trailer, b"Root").ok_or_else(|| damaged("it has no catalogue"))
    }

    /// Each page in order, with the resources that it has or inherits.
    pub fn pages(&self) -> Result<Vec<(&Dictionary, Option<&Dictionary>)>> {
        let (mut pages, mut seen) = (Vec::new(), HashSet::new());
        let mut pending = vec![(self.child(self.catalogue()?, b"Pages"), None)];
        while let Some((node, inherited)) = pending.pop() {
            let node = node.ok_or_else(|| damaged("a page is missing"))?;
            let resources = self.child(node, b"Resources").or(inherited);
            if !node.has(b"Kids") && !node.has_type(b"Pages") {
                pages.push((node, resources));
            } else if seen.insert(std::ptr::from_ref(node)) && !self.array(node, b"Kids").is_empty()
            {
                let kids = self.array(node, b"Kids").iter().rev();
                pending.extend(kids.map(|kid| (self.dictionary(kid), resources)));
            } else if node.get(b"Count").and_then(Object::as_i64).ok() != Some(0) {
                return Err(damaged("its pages do not form a tree"));
            }
        }
        Ok(pages)
    }

    /// The instructions of a page, which may be split over several streams.
    pub fn contents(&self, page: &Dictionary, out: &mut Extraction) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        let Ok(entry) = page.get(b"Contents") else { return Ok(contents) };
        let streams = match self.resolve(entry) {
            Some(Object::Array(streams)) => streams.as_slice(),
            Some(Object::Null) => &[],
            _ => std::slice::from_ref(entry),
        };
        for stream in streams {
            let Some(Object::Stream(stream)) = self.resolve(stream) else {
                return Err(damaged("the content of a page is missing"));
            };
            contents.append(&mut self.unpack(stream, out)?);
            contents.push(b'\n');
        }
        Ok(contents)
    }

    pub fn resolve<'a>(&'a self, object: &'a Object) -> Option<&'a Object> {
        self.0.dereference(object).ok().map(|(_, object)| object)
    }

    pub fn dictionary<'a>(&'a self, object: &'a Object) -> Option<&'a Dictionary> {
        self.resolve(object)?.as_dict().ok()
    }

    pub fn get<'a>(&'a self, parent: &'a Dictionary, key: &[u8]) -> Option<&'a Object> {
        self.resolve(parent.get(key).ok()?)
    }

    pub fn child<'a>(&'a self, parent: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
        self.get(parent, key)?.as_dict().ok()
    }

    pub fn array<'a>(&'a self, parent: &'a Dictionary, key: &[u8]) -> &'a [Object] {
        self.get(parent, key).and_then(|array| array.as_array().ok()).map_or(&[], Vec::as_slice)
    }

    pub fn name<'a>(&'a self, parent: &'a Dictionary, key: &[u8]) -> &'a [u8] {
        self.get(parent, key).and_then(|name| name.as_name().ok()).unwrap_or_default()
    }

    pub fn number(&self, object: &Object) -> Option<f32> {
        self.resolve(object)?.as_float().ok()
    }
}

fn decode(
    packed: Vec<u8>,
    filter: &[u8],
    parameters: Option<&Object>,
    out: &Extraction,
) -> Result<Vec<u8>> {
    const ZLIB_HEADER: usize = 2;
    if matches!(filter, b"FlateDecode" | b"Fl") && !packed.is_empty() {
        // We inflate the stream ourselves, since lopdf returns part of a corrupt stream with no error.
        match decompress_to_vec_with_limit(
            packed.get(ZLIB_HEADER..).unwrap_or_default(),
            out.room(),
        ) {
            Ok(bytes) if parameters.is_none() => return Ok(bytes),
            Ok(_) => {}
            Err(error) if error.status == TINFLStatus::HasMoreOutput => return Err(out.too_large()),
            Err(_) => return Err(damaged("a stream is corrupt")),
        }
    }
    let mut layer = Stream::new(Dictionary::new(), packed);
    layer.dict.set("Filter", Object::Name(filter.to_vec()));
    layer.dict.set("DecodeParms", parameters.cloned().unwrap_or(Object::Null));
    layer.decompressed_content_with_limit(out.room()).map_err(|error| refusal(error, out))
}

/// A string outside a page's content, which needs no font to be decoded.
pub(super) fn text(object: &Object) -> Option<String> {
    let text = lopdf::decode_text_string(object).ok()?;
    Some(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Hides an object stream from lopdf, which would unpack them all as it loads, with no bound on their
/// sum. The stream is wrapped in an array, a form that no file can have by itself.
fn set_aside_object_stream(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    if object.as_stream().is_ok_and(|stream| stream.dict.has_type(b"ObjStm")) {
        *object = Object::Array(vec![std::mem::replace(object, Object::Null)]);
    }
    Some((id, object.clone()))
}

fn refusal(error: lopdf::Error, out: &Extraction) -> Problem {
    match error {
        lopdf::Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => out.too_large(),
        lopdf::Error::Decryption(_) | lopdf::Error::InvalidPassword => encrypted(),
        error => damaged(error),
    }
}
