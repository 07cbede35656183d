//! Finds JSON inside other text, as models and graders print it.

use json::Value;

/// Every outermost object in `text`, whatever prose, fences or stray braces surround it.
pub(crate) fn json_objects(text: &str) -> Vec<Value> {
    let (mut objects, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find('{') {
        let mut values = json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let object = values.next().and_then(Result::ok);
        rest = &rest[start + if object.is_some() { values.byte_offset() } else { 1 }..];
        objects.extend(object);
    }
    objects
}
