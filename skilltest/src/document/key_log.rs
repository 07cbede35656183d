//! Records which keys the readers of a document asked for, so that the others can be reported.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use json::Value;

/// Values are identified by their addresses, which are stable while the document is borrowed.
#[derive(Debug, Default)]
pub(super) struct KeyLog {
    /// For each mapping, the keys that readers asked for.
    asked: RefCell<HashMap<*const Value, Vec<&'static str>>>,
    taken: RefCell<HashSet<*const Value>>,
}

impl KeyLog {
    pub fn ask(&self, mapping: &Value, names: &[&'static str]) {
        if mapping.is_object() {
            self.asked.borrow_mut().entry(mapping).or_default().extend(names);
        }
    }

    /// The keys that readers asked for in `mapping`. `None` if it was used whole or not at all.
    pub fn asked(&self, mapping: &Value) -> Option<Vec<&'static str>> {
        self.asked.borrow().get(&std::ptr::from_ref(mapping)).cloned()
    }

    pub fn take(&self, value: &Value) {
        self.taken.borrow_mut().insert(value);
    }

    pub fn is_taken(&self, value: &Value) -> bool {
        self.taken.borrow().contains(&std::ptr::from_ref(value))
    }
}
