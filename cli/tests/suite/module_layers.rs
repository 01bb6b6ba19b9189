//! Inside a crate, modules import downward: no two depend on each other, however indirectly.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

use crate::support::*;

/// Such as `["session", "call"]`. The crate's root is empty.
type ModulePath = Vec<String>;

#[derive(Default)]
struct Module {
    /// Every path that it mentions.
    paths: Vec<Vec<String>>,
    /// The names that follow `struct`, `fn` and the like.
    defined: BTreeSet<String>,
}

struct Crate(BTreeMap<ModulePath, Module>);

impl Crate {
    fn read(source: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.read_folder(source, &[]);
        modules
    }

    fn read_folder(&mut self, folder: &Path, parent: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let mut name = parent.to_vec();
            let stem = path.file_stem().unwrap().to_str().unwrap();
            if !["lib", "main", "mod"].contains(&stem) {
                name.push(stem.to_owned());
            }
            if path.is_dir() {
                self.read_folder(&path, &name);
            } else if path.extension().is_some_and(|extension| extension == "rs") && stem != "tests"
            {
                let text = fs::read_to_string(&path).unwrap();
                let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
                scan(code.parse().unwrap(), &[], self.0.entry(name).or_default());
            }
        }
    }

    /// The module that `path` leads to from module `from`, through any re-exports.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<ModulePath> {
        let mut at = from.to_vec();
        for (position, name) in path.iter().enumerate() {
            let child = [at.as_slice(), std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if position == 0 => return None,
                _ => return self.home_of(&at, name),
            }
        }
        Some(at)
    }

    fn home_of(&self, module: &[String], name: &str) -> Option<ModulePath> {
        let Module { paths, defined } = &self.0[module];
        if !defined.contains(name) {
            if let Some(path) = paths.iter().find(|path| path.last().unwrap() == name) {
                return self.resolve(module, path);
            }
            let globs = paths.iter().filter_map(|path| path.strip_suffix(&["*".to_owned()]));
            let sources = Vec::from_iter(globs.filter_map(|path| self.resolve(module, path)));
            // A macro may define the name, and then it is in the only module that could have it.
            if let Some(source) = sources
                .iter()
                .find(|source| self.0[*source].defined.contains(name))
                .or(sources.first())
            {
                return Some(source.clone());
            }
        }
        Some(module.to_vec())
    }

    /// The imports among siblings and their parent. All that is inside a sibling counts as that one.
    fn imports(&self) -> BTreeSet<(String, String)> {
        let mut imports = BTreeSet::new();
        for (from, module) in &self.0 {
            for to in module.paths.iter().filter_map(|path| self.resolve(from, path)) {
                let shared =
                    from.iter().zip(&to).take_while(|(first, second)| first == second).count();
                let name = |path: &[String]| match path.get(..=shared) {
                    Some(sibling) => sibling.join("/"),
                    None => format!("{}/mod", path.join("/")),
                };
                if *from != to {
                    imports.insert((name(from), name(&to)));
                }
            }
        }
        imports
    }

    /// The imports that are left once all that lead into or out of no circle are taken away.
    fn circular_imports(&self) -> Vec<String> {
        let mut imports = self.imports();
        loop {
            let (importers, imported): (BTreeSet<String>, BTreeSet<String>) =
                imports.iter().cloned().unzip();
            let before = imports.len();
            imports.retain(|(from, to)| imported.contains(from) && importers.contains(to));
            if imports.len() == before {
                return imports.iter().map(|(from, to)| format!("{from} -> {to}")).collect();
            }
        }
    }
}

/// `prefix` is the path before the braces that `tokens` are in, as in `use super::{a, b}`.
fn scan(tokens: TokenStream, prefix: &[String], module: &mut Module) {
    let mut path: Vec<String> = Vec::new();
    let mut is_continued = false;
    // A last token ends the last path.
    for token in tokens.into_iter().chain(";".parse::<TokenStream>().unwrap()) {
        let text = match &token {
            TokenTree::Group(_) => String::new(),
            other => other.to_string(),
        };
        match token {
            TokenTree::Punct(punct)
                if text == ":"
                    && (is_continued || punct.spacing() == proc_macro2::Spacing::Joint) =>
            {
                is_continued = true;
                continue;
            }
            TokenTree::Group(group) if is_continued => {
                scan(group.stream(), &[prefix, &std::mem::take(&mut path)].concat(), module)
            }
            _ if is_continued => path.push(text),
            token => {
                let ended = std::mem::take(&mut path);
                if !ended.is_empty() && prefix.len() + ended.len() > 1 {
                    module.paths.push([prefix, &ended].concat());
                }
                if let TokenTree::Group(group) = token {
                    scan(group.stream(), &[], module);
                } else if matches!(token, TokenTree::Ident(_)) {
                    let keywords = ["struct", "enum", "trait", "fn", "const", "static", "type"];
                    if ended.last().is_some_and(|word| keywords.contains(&word.as_str())) {
                        module.defined.insert(text.clone());
                    }
                    path.push(text);
                }
            }
        }
        is_continued = false;
    }
}

#[test]
fn no_crate_has_a_circle_of_modules() {
    let mut circles = BTreeMap::new();
    for name in [
        "schema",
        "diagnostics",
        "compiler",
        "executor/providers",
        "executor/tools",
        "executor",
        "cli",
        "cli/batch",
        "cli/temporal",
    ] {
        let modules = Crate::read(&repository().join(name).join("src"));
        assert!(modules.imports().len() > 3, "{name}");
        circles.insert(name, modules.circular_imports());
    }
    circles.retain(|_, imports| !imports.is_empty());
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_found_through_braces_re_exports_and_folders() {
    let project = Project::empty();
    project.write("lib.rs", "mod a; mod b; mod leaf; pub use a::A; pub use leaf::*;");
    project.write("leaf.rs", "pub struct Leaf;");
    project.write("a.rs", "use crate::{Leaf, b::{self}}; pub struct A;");
    project.write("b/mod.rs", "mod inner; pub fn b() { inner::inner() }");
    project.write("b/inner.rs", "pub fn inner() { let _ = crate::Leaf; }");
    assert_eq!(Crate::read(&project.path("")).circular_imports(), [""; 0]);
    project.write("b/inner.rs", "pub fn inner() { let _ = crate::A; }");
    assert_eq!(Crate::read(&project.path("")).circular_imports(), ["a -> b", "b -> a"]);
}
