//! The rules of `docs/architecture.md`, checked on the source as rustfmt lays it out.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::{files, repository};

/// Each file's code without its comments and unit tests, by its module's path.
fn modules() -> BTreeMap<String, String> {
    let source = repository().join("skilltest/src");
    let module = |file: String| {
        let text = std::fs::read_to_string(source.join(&file)).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
        let code = Vec::from_iter(code.filter(|line| !line.trim_start().starts_with("//")));
        let path = file.strip_suffix(".rs")?.trim_end_matches("/mod").replace('/', "::");
        Some((path, code.join("\n").replace("(in crate::", "(in ")))
    };
    files(&source).into_iter().filter(|file| file.ends_with(".rs")).filter_map(module).collect()
}

fn captures<'a>(pattern: &str, code: &'a str) -> Vec<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(code).map(|found| found.get(1).unwrap().as_str()).collect()
}

/// `code` with the braces of each `use` multiplied out, so that `a::{b, c::{d}}` becomes `a::b, a::c::d`.
fn without_groups(code: &str) -> String {
    let innermost = Regex::new(r"(\w+(?:::\w+)*)::\{([^{}]*)\}").unwrap();
    let mut code = code.to_owned();
    while innermost.is_match(&code) {
        let spell_out = |group: &regex::Captures<'_>| {
            let leaves = group[2].split(',').map(str::trim).filter(|leaf| !leaf.is_empty());
            Vec::from_iter(leaves.map(|leaf| format!("{}::{leaf}", &group[1]))).join(", ")
        };
        code = innermost.replace_all(&code, spell_out).into_owned();
    }
    code
}

/// The modules that `module` names a path into. A re-export counts like any other import.
fn imports(module: &str, modules: &BTreeMap<String, String>) -> BTreeSet<String> {
    let code = without_groups(&modules[module]);
    let mut found = BTreeSet::<String>::new();
    for path in captures(r"\b(\w+(?:::\w+)+)", &code) {
        // A path starts at this module, or at a module that it has imported under the path's first word.
        let first = format!("::{}", path.split("::").next().unwrap());
        let imported = found.iter().find_map(|other| other.strip_suffix(&first));
        let mut parts = Vec::from_iter(imported.unwrap_or(module).split("::"));
        for part in path.split("::") {
            match part {
                "crate" => parts.clear(),
                "super" => drop(parts.pop()),
                "self" => {}
                name => parts.push(name),
            }
        }
        let mut longest = (1..=parts.len()).rev().map(|length| parts[..length].join("::"));
        let target = longest.find(|path| modules.contains_key(path));
        found.extend(target);
    }
    found.remove(module);
    found
}

#[test]
fn a_folder_imports_only_from_those_below_it() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let layers = captures(r"(?m)^\| `(\w+)(?:/|\.rs)` \|", &page);
    let depth = |module: &str| {
        let top = module.split("::").next().unwrap();
        layers
            .iter()
            .position(|layer| *layer == top)
            .unwrap_or_else(|| panic!("`{top}` is no layer"))
    };
    let modules = modules();
    for module in modules.keys().filter(|module| !["lib", "main"].contains(&module.as_str())) {
        for import in imports(module, &modules) {
            assert!(depth(&import) >= depth(module), "`{module}` imports `{import}`");
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let modules = modules();
    let mut left = BTreeMap::from_iter(
        modules.keys().map(|module| (module.clone(), imports(module, &modules))),
    );
    for [module, import] in [
        ["engine::plan::schedule", "engine::obtain::replay"],
        ["suite::read::grader", "suite::read::grader::waza"],
    ] {
        assert!(left[module].contains(import), "the imports of `{module}` were not found");
    }
    loop {
        let imported = BTreeSet::from_iter(left.values().flatten().cloned());
        let (names, before) = (BTreeSet::from_iter(left.keys().cloned()), left.len());
        left.retain(|module, imports| imported.contains(module) && !imports.is_disjoint(&names));
        if left.len() == before {
            break;
        }
    }
    assert_eq!(Vec::from_iter(left.keys()), [""; 0]);
}

#[test]
fn a_type_has_its_methods_in_its_own_file_and_its_name_to_itself() {
    let mut homes: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let modules = modules();
    for (module, code) in &modules {
        let types = captures(r"(?m)^(?:pub(?:\([^)]*\))? )?(?:struct|enum|trait|type) (\w+)", code);
        types.iter().for_each(|name| homes.entry(name).or_default().push(module));
        for name in captures(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{", code) {
            let is_from_a_macro =
                !captures(&format!(r"(?m)(^\w+!\({name}\b|: {name} \{{$|struct {name} )"), code)
                    .is_empty();
            assert!(types.contains(&name) || is_from_a_macro, "`{module}` has methods of `{name}`");
        }
    }
    // The public types are views of those inside, and only one of each other pair is compiled.
    homes.retain(|name, modules| {
        modules.len() > 1
            && ![
                "Attempt",
                "Call",
                "Outcome",
                "Usage",
                "Mechanism",
                "Namespace",
                "ProcessTree",
                "Schema",
            ]
            .contains(name)
    });
    assert_eq!(homes, BTreeMap::new());
}
