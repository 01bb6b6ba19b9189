//! A config file as a value, printed so that the line of each part is known.

use serde_json::Value;

/// Keys, and positions in lists.
pub(crate) type Path = Vec<String>;

#[derive(Clone)]
pub(crate) struct Document {
    pub name: String,
    pub value: Value,
    /// What follows the front matter of a Markdown file.
    body: Option<String>,
}

impl Document {
    pub(crate) fn parse(name: &str, text: &str) -> Self {
        let (mut data, mut body) = (text, None);
        if name.ends_with(".md") {
            let (front, rest) = text["---\n".len()..].split_once("---\n").unwrap();
            (data, body) = (front, Some(rest.to_owned()));
        }
        let value = if name.contains(".json") {
            let lines = data.lines().filter(|line| !line.trim_start().starts_with("//"));
            serde_json::from_str(&String::from_iter(lines)).unwrap()
        } else {
            serde_saphyr::from_str(data).unwrap()
        };
        Self { name: name.to_owned(), value, body }
    }

    pub(crate) fn get(&self, path: &[String]) -> &Value {
        self.value.pointer(&pointer(path)).unwrap()
    }

    pub(crate) fn get_mut(&mut self, path: &[String]) -> &mut Value {
        self.value.pointer_mut(&pointer(path)).unwrap()
    }

    /// The path of every value but the top one.
    pub(crate) fn paths(&self) -> Vec<Path> {
        let mut paths = vec![Path::new()];
        let mut next = 0;
        while let Some(path) = paths.get(next).cloned() {
            let inner = children(self.get(&path)).into_iter();
            paths.extend(inner.map(|(step, _)| [&path[..], &[step]].concat()));
            next += 1;
        }
        paths.split_off(1)
    }

    /// The text, and the line on which the value at `path` starts.
    pub(crate) fn print(&self, path: &[String]) -> (String, usize) {
        let mut lines = Vec::new();
        if self.name.contains(".json") {
            json(&self.value, &Path::new(), "", "", &mut lines);
        } else {
            yaml(&self.value, &Path::new(), "", &mut lines);
        }
        let position = lines.iter().position(|(at, _)| at.starts_with(path)).unwrap();
        let text = String::from_iter(lines.iter().map(|(_, line)| format!("{line}\n")));
        match &self.body {
            Some(body) => (format!("---\n{text}---\n{body}"), position + 2),
            None => (text, position + 1),
        }
    }
}

fn pointer(path: &[String]) -> String {
    path.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect()
}

fn children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.clone(), member)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect()
        }
        _ => Vec::new(),
    }
}

fn json(value: &Value, path: &Path, key: &str, comma: &str, lines: &mut Vec<(Path, String)>) {
    let (margin, inner) = ("  ".repeat(path.len()), children(value));
    if inner.is_empty() {
        return lines.push((path.clone(), format!("{margin}{key}{value}{comma}")));
    }
    let (opener, closer) = if value.is_array() { ('[', ']') } else { ('{', '}') };
    lines.push((path.clone(), format!("{margin}{key}{opener}")));
    for (position, (step, child)) in inner.iter().enumerate() {
        let key = if value.is_array() { String::new() } else { format!("{step:?}: ") };
        let comma = if position + 1 < inner.len() { "," } else { "" };
        json(child, &[&path[..], std::slice::from_ref(step)].concat(), &key, comma, lines);
    }
    lines.push((path.clone(), format!("{margin}{closer}{comma}")));
}

/// `first_margin` starts the first line, and holds the dash of an item.
fn yaml(value: &Value, path: &Path, first_margin: &str, lines: &mut Vec<(Path, String)>) {
    let margin = " ".repeat(first_margin.len());
    for (position, (step, child)) in children(value).into_iter().enumerate() {
        let start = if position == 0 { first_margin } else { &margin };
        let head = if value.is_array() { format!("{start}-") } else { format!("{start}{step}:") };
        let path = [&path[..], &[step]].concat();
        if children(child).is_empty() {
            lines.push((path, format!("{head} {child}")));
        } else if value.is_array() {
            yaml(child, &path, &format!("{head} "), lines);
        } else {
            lines.push((path.clone(), head));
            yaml(child, &path, &format!("{margin}  "), lines);
        }
    }
}
