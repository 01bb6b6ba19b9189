//! Turns the repairs that findings offer into a new text for each file, in the layout of the old.

mod document;
mod layout;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use similar::{ChangeTag, TextDiff};
use zuno_diagnostics::{Change, Diagnostic, FileId, Sources};

use self::document::Document;
use crate::discover::{Format, Formats, plain_text};

/// Each change of structure parses its file again. One repair parses no more than this, and leaves
/// the other changes to the next.
const MAX_PARSED_BYTES: usize = 2 << 20;

/// The repairs to one file.
pub struct Repair {
    /// The file to repair.
    pub path: PathBuf,
    /// Like `after`, without a byte-order mark and with `\n` line endings.
    before: String,
    after: String,
    count: usize,
}

pub(crate) fn repairs<'a>(
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
    sources: &Sources,
    formats: &Formats,
) -> Vec<Repair> {
    let mut by_file: BTreeMap<FileId, Vec<&Diagnostic>> = BTreeMap::new();
    for finding in diagnostics {
        if let Some(span) = finding.span()
            && (finding.fix.is_some() || !finding.changes.is_empty())
        {
            by_file.entry(span.file).or_default().push(finding);
        }
    }
    let repair_file = |(file, findings): (FileId, Vec<&Diagnostic>)| {
        let (path, before) = (sources.path(file)?.to_owned(), sources.text(file).to_owned());
        let mut repair = Repair { path, after: before.clone(), before, count: 0 };
        repair.replace_texts(&findings);
        if let Some(format) = formats.get(&file) {
            repair.change_structure(&findings, file, format);
        }
        (repair.count > 0).then_some(repair)
    };
    by_file.into_iter().filter_map(repair_file).collect()
}

impl Repair {
    /// How many findings are repaired.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The bytes of the compiled text that change, and what they become.
    pub(crate) fn edit(&self) -> (Range<usize>, &str) {
        let (before, after) = (self.before.as_str(), self.after.as_str());
        let length = |(letter, other): (char, char)| (letter == other).then(|| letter.len_utf8());
        let start = before.chars().zip(after.chars()).map_while(length).sum();
        let ends = before[start..].chars().rev().zip(after[start..].chars().rev());
        let kept: usize = ends.map_while(length).sum();
        (start..before.len() - kept, &after[start..after.len() - kept])
    }

    /// Repairs `saved`, the file's text as it is on disk. Returns `None` if that is no longer the
    /// text that was compiled.
    pub fn apply(&self, saved: &str) -> Option<String> {
        if plain_text(saved) != self.before {
            return None;
        }
        let text = saved.strip_prefix('\u{feff}').unwrap_or(saved);
        let mut repaired = saved[..saved.len() - text.len()].to_owned();
        if !text.contains("\r\n") {
            return Some(repaired + &self.after);
        }
        // A line that stays keeps its own ending, since a file may mix the two.
        let lines = |text| Vec::from_iter(str::split_inclusive(text, '\n'));
        let (saved_lines, before, after) = (lines(text), lines(&self.before), lines(&self.after));
        for change in TextDiff::from_slices(&before, &after).iter_all_changes() {
            match (change.tag(), change.old_index()) {
                (ChangeTag::Equal, Some(index)) => repaired += saved_lines[index],
                (ChangeTag::Insert, _) => repaired += &change.value().replace('\n', "\r\n"),
                _ => {}
            }
        }
        Some(repaired)
    }

    fn replace_texts(&mut self, findings: &[&Diagnostic]) {
        let mut edits =
            Vec::from_iter(findings.iter().filter_map(|finding| text_edit(finding, &self.before)));
        edits.sort_by_key(|(range, _)| range.start);
        let mut untouched = self.before.len();
        for (range, text) in edits.into_iter().rev() {
            if range.end <= untouched {
                untouched = range.start;
                self.after.replace_range(range, text);
                self.count += 1;
            }
        }
    }

    /// Applies the structural changes. Call it after `replace_texts`, because their paths use the
    /// renamed keys.
    fn change_structure(&mut self, findings: &[&Diagnostic], file: FileId, format: &Format) {
        let mut parsed_bytes = 0;
        for finding in findings {
            if matches!(finding.changes[..], [] | [Change::Text { .. }]) {
                continue;
            }
            if parsed_bytes > MAX_PARSED_BYTES {
                return;
            }
            parsed_bytes += self.after.len() * finding.changes.len();
            let Some(document) = Document::parse(self.after.clone(), file, format) else { return };
            if let Some(changed) = finding.changes.iter().try_fold(document, Document::change) {
                self.after = changed.into_text();
                self.count += 1;
            }
        }
    }
}

/// The bytes of `text` that `finding` replaces, and with what.
fn text_edit<'a>(finding: &'a Diagnostic, text: &str) -> Option<(Range<usize>, &'a str)> {
    if let [Change::Text { span, text: new }] = &finding.changes[..] {
        return text.get(span.range()).map(|_| (span.range(), new.as_str()));
    }
    let fix = finding.fix.as_ref()?;
    // A name that came from a reference or an escape is not there to be replaced.
    let written = text.get(fix.span.range())?;
    let bare = written.trim_matches(['"', '\'']);
    if bare != fix.from || fix.to.contains(['"', '\'', '\\', '\n']) {
        return None;
    }
    let start = fix.span.range().start + (written.len() - bare.len()) / 2;
    Some((start..start + bare.len(), &fix.to))
}
