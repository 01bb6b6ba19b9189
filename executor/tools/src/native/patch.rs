//! The patch format of `apply_patch`: reading it, and laying its hunks over a text.

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";
const MAX_FILES: usize = 200;

/// What a patch does to one file.
pub(super) struct Section {
    pub path: String,
    pub operation: Operation,
}

pub(super) enum Operation {
    /// Creates it with this text.
    Add(String),
    Delete,
    Update {
        moved_to: Option<String>,
        hunks: Vec<Hunk>,
    },
}

#[derive(Default)]
pub(super) struct Hunk {
    /// Lines above the change, each below the one before.
    anchors: Vec<String>,
    lines: Vec<(Mark, String)>,
    is_at_end: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Kept,
    /// A line with nothing on it: a kept one that lost its space, or a gap after the hunk.
    Blank,
    Removed,
    Added,
}

/// `text` has `\n` between its lines. The error is for the model.
pub(super) fn parse(text: &str) -> Result<Vec<Section>, String> {
    let body = text.trim().strip_prefix(BEGIN).and_then(|rest| rest.strip_suffix(END));
    let body = body.ok_or(format!("it must start with `{BEGIN}` and end with `{END}`"))?;
    let mut sections: Vec<Section> = Vec::new();
    for (index, line) in body.trim_end_matches('\n').lines().enumerate() {
        if let Some(section) = header(line) {
            sections.push(section);
        } else if let Some(section) = sections.last_mut() {
            let problem = |expected| format!("line {} is not {expected}", index + 1);
            add_line(&mut section.operation, line).map_err(problem)?;
        } else if !line.trim().is_empty() {
            return Err(format!("line {} belongs to no file's section", index + 1));
        }
    }
    if !(1..=MAX_FILES).contains(&sections.len()) {
        return Err(format!("it must have 1 to {MAX_FILES} sections"));
    }
    Ok(sections)
}

fn header(line: &str) -> Option<Section> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let operation = match verb {
        "Add" => Operation::Add(String::new()),
        "Delete" => Operation::Delete,
        "Update" => Operation::Update { moved_to: None, hunks: Vec::new() },
        _ => return None,
    };
    Some(Section { path: path.trim().to_owned(), operation })
}

/// The error says what the line should have been.
fn add_line(operation: &mut Operation, line: &str) -> Result<(), &'static str> {
    match operation {
        Operation::Add(text) => {
            let added = if line.is_empty() { Some("") } else { line.strip_prefix('+') };
            *text += added.ok_or("a `+` line, as all of a new file's must be")?;
            text.push('\n');
        }
        Operation::Delete if line.trim().is_empty() => {}
        Operation::Delete => return Err("the start of a section, as it must be after a deletion"),
        Operation::Update { moved_to, hunks } => match line.strip_prefix("*** Move to:") {
            Some(path) if hunks.is_empty() => *moved_to = Some(path.trim().to_owned()),
            _ => add_to_hunks(hunks, line)?,
        },
    }
    Ok(())
}

fn add_to_hunks(hunks: &mut Vec<Hunk>, line: &str) -> Result<(), &'static str> {
    let anchor = line.strip_prefix("@@").map(str::trim);
    let mut hunk = match hunks.pop() {
        Some(full) if anchor.is_some() && !full.lines.is_empty() => {
            hunks.push(full);
            Hunk::default()
        }
        open => open.unwrap_or_default(),
    };
    if let Some(anchor) = anchor {
        // The line numbers of a unified diff say nothing that can be trusted.
        let is_range = anchor.starts_with('-') && anchor.contains("@@");
        if !anchor.is_empty() && !is_range {
            hunk.anchors.push(anchor.to_owned());
        }
    } else if line.trim_end() == END_OF_FILE {
        hunk.is_at_end = true;
    } else {
        let mark = match line.chars().next() {
            Some(' ') => Mark::Kept,
            None => Mark::Blank,
            Some('-') => Mark::Removed,
            Some('+') => Mark::Added,
            Some(_) => return Err("a line of a hunk, which starts with a space, `-`, `+` or `@@`"),
        };
        hunk.lines.push((mark, line.get(1..).unwrap_or_default().to_owned()));
    }
    hunks.push(hunk);
    Ok(())
}

/// Each hunk is looked for below the one before. Kept lines stay as the file has them.
pub(super) fn apply(text: &str, hunks: &[Hunk]) -> Result<String, String> {
    let old = Vec::from_iter(text.split_terminator('\n'));
    let (mut new, mut done) = (Vec::new(), 0);
    for (index, hunk) in hunks.iter().enumerate() {
        let start =
            hunk.find(&old, done).map_err(|problem| format!("hunk {}: {problem}", index + 1))?;
        new.extend(&old[done..start]);
        done = start;
        for (mark, line) in hunk.lines() {
            match mark {
                Mark::Added => new.push(line.as_str()),
                Mark::Removed => done += 1,
                Mark::Kept | Mark::Blank => {
                    new.push(old[done]);
                    done += 1;
                }
            }
        }
    }
    new.extend(&old[done..]);
    let has_last_break = !new.is_empty() && (text.is_empty() || text.ends_with('\n'));
    Ok(new.join("\n") + if has_last_break { "\n" } else { "" })
}

impl Hunk {
    fn lines(&self) -> &[(Mark, String)] {
        let last = self.lines.iter().rposition(|(mark, _)| *mark != Mark::Blank);
        &self.lines[..last.map_or(0, |last| last + 1)]
    }

    /// The position of its first old line. Without an anchor, only one place may fit.
    fn find(&self, file: &[&str], mut from: usize) -> Result<usize, String> {
        for anchor in &self.anchors {
            let mut below = file[from..].iter();
            let exact = below.clone().position(|line| line.trim() == anchor);
            let found = exact.or_else(|| below.position(|line| line.trim().starts_with(anchor)));
            from += 1 + found.ok_or(format!("the line `{anchor}` was not found"))?;
        }
        let old = self.lines().iter().filter(|(mark, _)| *mark != Mark::Added);
        let wanted = Vec::from_iter(old.map(|(_, line)| line.trim_end()));
        if wanted.is_empty() {
            return Ok(if self.anchors.is_empty() || self.is_at_end { file.len() } else { from });
        }
        // A model often repeats the anchor as the first line of context.
        if !self.anchors.is_empty() {
            from -= 1;
        }
        let mut places = (from..=file.len().saturating_sub(wanted.len())).filter(|start| {
            let here = file[*start..].iter().take(wanted.len()).map(|line| line.trim_end());
            (!self.is_at_end || start + wanted.len() == file.len())
                && here.eq(wanted.iter().copied())
        });
        match (places.next(), places.next()) {
            (None, _) => {
                Err("its lines were not found. Read the file, and copy them exactly".into())
            }
            (Some(_), Some(_)) if self.anchors.is_empty() => {
                Err("its lines occur more than once. Add context, or a line after `@@`".into())
            }
            (Some(start), _) => Ok(start),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(text: &str, hunks: &str) -> Result<String, String> {
        let sections = parse(&format!("{BEGIN}\n*** Update File: a\n{hunks}\n{END}"))?;
        let Operation::Update { hunks, .. } = &sections[0].operation else { unreachable!() };
        apply(text, hunks)
    }

    #[test]
    fn a_hunk_lands_in_the_one_place_that_it_names() {
        let text = "fn a() {\n  x\n}\nfn b() {\n  x\n}";
        let changed = "fn a() {\n  x\n}\nfn b() {\n  y\n}";
        assert_eq!(patched(text, "@@ fn b\n-  x\n+  y").unwrap(), changed);
        assert_eq!(patched(text, "@@ fn b() {\n fn b() {\n-  x\n+  y\n").unwrap(), changed);
        assert_eq!(patched(text, "-  x\n+  y\n }\n*** End of File").unwrap(), changed);
        assert!(patched(text, "@@\n-  x\n+  y").unwrap_err().contains("more than once"));
        assert!(patched(text, "@@\n-x\n+y").unwrap_err().contains("not found"));
        assert_eq!(patched("a \nb\n", "@@ -1,2 +1,3 @@\n a\n+c\n@@\n+d").unwrap(), "a \nc\nb\nd\n");
    }

    #[test]
    fn no_patch_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["@@", "@@ a", " a", "-a", "+b", "", "-", " é", END_OF_FILE, "*** Move to: b"];
        for _ in 0..20_000 {
            let hunks = Vec::from_iter((0..random.usize(..7)).map(|_| pieces[random.usize(..10)]));
            let text = String::from_iter(
                (0..random.usize(..4)).map(|_| ["a\n", "\n", "é"][random.usize(..3)]),
            );
            if let Ok(new) = patched(&text, &hunks.join("\n")) {
                let added = hunks.iter().filter(|line| **line == "+b").count();
                assert_eq!(new.matches('b').count(), added, "{text:?} {hunks:?}");
            }
        }
    }
}
