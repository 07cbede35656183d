//! XML as a stream of events, because a tree would take many times the size of the text.
//!
//! Names lose their prefixes, so the strict and the transitional namespaces read alike.

use std::borrow::Cow;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{XmlVersion, escape};

use super::extraction::damaged;
use crate::problem::Result;

/// Text is copied once for each table or text box around it, so the nesting must be bounded.
const MAX_DEPTH: usize = 256;

pub(super) struct XmlCursor<'a> {
    reader: quick_xml::Reader<&'a [u8]>,
    depth: usize,
}

pub(super) enum XmlEvent<'a> {
    Open(XmlTag<'a>),
    Close,
    Text(Cow<'a, str>),
}

pub(super) struct XmlTag<'a>(BytesStart<'a>);

impl<'a> XmlCursor<'a> {
    pub fn new(xml: &'a str) -> Self {
        let mut reader = quick_xml::Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        Self { reader, depth: 0 }
    }

    pub fn next(&mut self) -> Result<Option<XmlEvent<'a>>> {
        loop {
            return Ok(Some(match self.reader.read_event().map_err(damaged)? {
                Event::Start(_) if self.depth == MAX_DEPTH => {
                    return Err(damaged("its XML is nested too deeply"));
                }
                Event::Start(tag) => {
                    self.depth += 1;
                    XmlEvent::Open(XmlTag(tag))
                }
                Event::End(_) => {
                    self.depth = self.depth.saturating_sub(1);
                    XmlEvent::Close
                }
                Event::Text(text) => XmlEvent::Text(text.xml10_content()),
                Event::CData(text) => XmlEvent::Text(text.xml10_content()),
                Event::GeneralRef(name) => {
                    let entity = format!("&{};", &*name);
                    XmlEvent::Text(escape::unescape(&entity).map_err(damaged)?.into_owned().into())
                }
                Event::Eof if self.depth > 0 => return Err(damaged("its XML is cut short")),
                Event::Eof => return Ok(None),
                _ => continue,
            }));
        }
    }

    /// The next element that opens, at any depth.
    pub fn next_tag(&mut self) -> Result<Option<XmlTag<'a>>> {
        self.next_inside(0)
    }

    /// How many elements are open.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The next element that opens before the one at `depth` closes.
    pub fn next_inside(&mut self, depth: usize) -> Result<Option<XmlTag<'a>>> {
        while self.depth >= depth {
            match self.next()? {
                Some(XmlEvent::Open(tag)) => return Ok(Some(tag)),
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }

    /// Reads to the end of the element that has just opened, and returns all the text in it.
    pub fn content(&mut self) -> Result<String> {
        let (depth, mut content) = (self.depth, String::new());
        while self.depth >= depth {
            match self.next()? {
                Some(XmlEvent::Text(text)) => content.push_str(&text),
                Some(_) => {}
                None => break,
            }
        }
        Ok(content)
    }

    /// Passes over the element that has just opened.
    pub fn skip(&mut self) -> Result<()> {
        self.content().map(drop)
    }
}

impl XmlTag<'_> {
    pub fn name(&self) -> &str {
        local(self.0.name().into_inner())
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.find(|key| local(key) == name)
    }

    /// Whether this element, one of Word's switches, is on. It is unless its value says otherwise.
    pub fn is_on(&self) -> bool {
        !matches!(self.get("val").as_deref(), Some("0" | "false" | "off"))
    }

    pub fn attributes(&self) -> Vec<(String, String)> {
        let mut attributes = self.0.attributes();
        let own = attributes
            .with_checks(false)
            .flatten()
            .filter(|a| !a.key.into_inner().starts_with("xmlns"));
        own.map(|a| (local(a.key.into_inner()).to_owned(), a.value.into_owned())).collect()
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok()
    }

    /// The `r:id`, which only its prefix tells apart from a plain `id` beside it.
    pub fn relationship(&self) -> Option<String> {
        self.find(|key| key.ends_with(":id"))
    }

    fn find(&self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let mut attributes = self.0.attributes();
        let found =
            attributes.with_checks(false).flatten().find(|a| is_wanted(a.key.into_inner()))?;
        Some(found.normalized_value(XmlVersion::Explicit1_0).unwrap_or(found.value.clone()).into())
    }
}

fn local(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, local)| local)
}
