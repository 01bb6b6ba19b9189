//! Makes every single mistake that one file allows.
//!
//! Free text gets no typo, since no checker could know the right one: prose, commands, addresses,
//! the names of variables, and a name that nothing else refers to.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::document::{Document, Path};

pub(super) struct Mistake {
    pub kind: &'static str,
    /// What was changed, for the report of a miss.
    pub change: String,
    pub text: String,
    pub line: usize,
}

/// The keys whose values are free text.
const FREE_TEXT: [&str; 11] = [
    "$schema",
    "approval",
    "baseURL",
    "default",
    "description",
    "env",
    "hosts",
    "pattern",
    "prompt",
    "run",
    "writableRoots",
];

pub(super) fn mistakes(name: &str, text: &str, rng: &mut Rng) -> Vec<Mistake> {
    let document = Document::parse(name, text);
    let mut all = Vec::new();
    for path in document.paths() {
        let mut add = |kind, (changed, at): (Document, Path)| {
            let (text, line) = changed.print(&at);
            let value = changed.get(&at).to_string();
            let change = format!("{} -> {} = {value:.60}", path.join("."), at.join("."));
            all.push(Mistake { kind, change, text, line });
        };
        for (kind, spoil) in [("typo", typo as Spoil), ("typo", typo), ("case", other_case)] {
            with_key_spoilt(&document, &path, spoil, rng)
                .into_iter()
                .for_each(|changed| add(kind, changed));
            with_value_spoilt(&document, &path, text, spoil, rng)
                .into_iter()
                .for_each(|changed| add(kind, changed));
        }
        add("type", with_other_type(&document, &path, rng));
        for changed in at_other_levels(&document, &path) {
            add("level", changed);
        }
    }
    all.extend(without_a_mark(name, text));
    all
}

type Spoil = fn(&str, &mut Rng) -> Option<String>;

/// Drops, doubles, replaces or swaps a letter.
fn typo(word: &str, rng: &mut Rng) -> Option<String> {
    let mut letters = Vec::from_iter(word.chars());
    let at =
        rng.choice(Vec::from_iter((0..letters.len()).filter(|at| letters[*at].is_alphabetic())))?;
    match rng.u8(0..4) {
        0 if letters.len() > 2 => _ = letters.remove(at),
        1 if letters.get(at + 1).is_some_and(|next| next.is_alphabetic()) => {
            letters.swap(at, at + 1)
        }
        2 => letters[at] = rng.lowercase(),
        _ => letters.insert(at, letters[at]),
    }
    Some(String::from_iter(letters)).filter(|spoilt| spoilt != word)
}

fn other_case(word: &str, _: &mut Rng) -> Option<String> {
    let lower = word.to_lowercase();
    let spoilt = if lower == word { word[..1].to_uppercase() + &word[1..] } else { lower };
    (spoilt != word).then_some(spoilt)
}

fn with_key_spoilt(
    document: &Document,
    path: &Path,
    spoil: Spoil,
    rng: &mut Rng,
) -> Option<(Document, Path)> {
    let (key, holder) = path.split_last()?;
    let is_free = match holder {
        [top] if top == "workflows" => true,
        [node @ .., with] if with == "with" => {
            ["run", "workflow"].iter().all(|target| document.get(node).get(target).is_none())
        }
        _ => false,
    };
    if is_free {
        return None;
    }
    let mut changed = document.clone();
    let members = changed.get_mut(holder).as_object_mut()?;
    let (position, spoilt) = (members.keys().position(|name| name == key)?, spoil(key, rng)?);
    let value = members.shift_remove(key)?;
    members.shift_insert(position, spoilt.clone(), value);
    Some((changed, [holder, &[spoilt]].concat()))
}

fn with_value_spoilt(
    document: &Document,
    path: &Path,
    text: &str,
    spoil: Spoil,
    rng: &mut Rng,
) -> Option<(Document, Path)> {
    let value = document.get(path).as_str()?;
    let is_free = match key_of(path) {
        "id" => !is_node_used(document, value, text),
        "enum" => !text.contains(&format!("'{value}'")),
        key => FREE_TEXT.contains(&key),
    };
    if is_free {
        return None;
    }
    // The strings in an expression are free text too.
    let mut parts = Vec::from_iter(value.split('\'').map(str::to_owned));
    let code = rng
        .choice(Vec::from_iter((0..parts.len()).step_by(2).filter(|at| !parts[*at].is_empty())))?;
    parts[code] = spoil(&parts[code], rng)?;
    let mut changed = document.clone();
    *changed.get_mut(path) = parts.join("'").into();
    Some((changed, path.clone()))
}

fn is_node_used(document: &Document, id: &str, text: &str) -> bool {
    let mut paths = document.paths().into_iter();
    text.contains(&format!("nodes.{id}."))
        || paths.any(|path| key_of(&path) == "dependsOn" && document.get(&path) == id)
}

/// The last key of `path`, which may be that of a list.
fn key_of(path: &[String]) -> &str {
    path.iter().rfind(|step| step.parse::<usize>().is_err()).unwrap()
}

fn with_other_type(document: &Document, path: &Path, rng: &mut Rng) -> (Document, Path) {
    let mut changed = document.clone();
    let value = changed.get_mut(path);
    // A number can be an expression, and a list a command or a `type`.
    let is_expression =
        path.iter().any(|key| key == "with" || key == "stdin") || path == &["output"];
    *value = match &*value {
        Value::String(_)
            if ["run", "type"].contains(&key_of(path)) || (!is_expression && rng.bool()) =>
        {
            json!(7)
        }
        Value::Number(_) | Value::Bool(_) => json!(value.to_string()),
        Value::Array(items) => items[0].clone(),
        other => json!([other]),
    };
    (changed, path.clone())
}

/// The member at `path` one object further out, and inside each object that is written next to it.
fn at_other_levels(document: &Document, path: &Path) -> Vec<(Document, Path)> {
    let (key, holder) = path.split_last().unwrap();
    let Some(members) = document.get(holder).as_object() else { return Vec::new() };
    let position = members.keys().position(|name| name == key).unwrap();
    let beside = members.keys().enumerate().filter(|(other, _)| other.abs_diff(position) == 1);
    let mut targets =
        Vec::from_iter(beside.map(|(_, name)| [holder, std::slice::from_ref(name)].concat()));
    let mut outer = (0..holder.len()).rev().map(|length| holder[..length].to_vec());
    targets.extend(outer.find(|above| document.get(above).is_object()));
    targets.retain(|target| {
        document.get(target).as_object().is_some_and(|there| !there.contains_key(key))
    });
    let moved = |target: Path| {
        let mut changed = document.clone();
        let value = changed.get_mut(holder).as_object_mut().unwrap().shift_remove(key).unwrap();
        let there = changed.get_mut(&target).as_object_mut().unwrap();
        // Outside, it follows the object that it belongs in.
        let own =
            holder.get(target.len()).and_then(|own| there.keys().position(|name| name == own));
        there.shift_insert(own.map_or(there.len(), |own| own + 1), key.clone(), value);
        (changed, [&target[..], std::slice::from_ref(key)].concat())
    };
    targets.into_iter().map(moved).collect()
}

/// The file as it is written, without one of its quotes or brackets.
fn without_a_mark(name: &str, text: &str) -> Vec<Mistake> {
    let (mut all, mut start) = (Vec::new(), 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let code = line.trim_start();
        let is_free =
            ["//", "#", "run:", "git ", "gh "].iter().any(|start| code.starts_with(start));
        let is_prose = !name.contains(".json") && !code.contains(": ");
        for (offset, mark) in line.match_indices(['"', '\'', '[', ']', '{', '}']) {
            let is_in_string = line[..offset].matches('"').count() % 2 == 1 && mark != "\"";
            let is_in_pattern = line[..offset].contains("pattern: '") && "[]".contains(mark);
            if !is_free
                && !is_prose
                && !is_in_string
                && !is_in_pattern
                && !line.contains("prompt: ")
            {
                all.push(Mistake {
                    kind: if "\"'".contains(mark) { "quote" } else { "bracket" },
                    change: format!("{}{}", &line[..offset], line[offset + 1..].trim_end()),
                    text: format!("{}{}", &text[..start + offset], &text[start + offset + 1..]),
                    line: index + 1,
                });
            }
        }
        start += line.len();
    }
    all
}
