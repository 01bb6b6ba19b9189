//! Finds out whether an edit has been reverted, by comparing sets of lines. This is for files in
//! which a three-way merge conflicts.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::store::Store;
use super::trees::{Difference, Entry, Step};

type Lines = HashSet<Vec<u8>>;

impl Store {
    /// Whether `since` has taken back what one of `steps` did to the file at `path`: it has removed
    /// every line that the step added, and brought back every line that it removed.
    pub fn takes_back(&self, since: &Step, steps: &[Step], path: &Path) -> io::Result<bool> {
        let is_file = |file: &&Difference| file.path == path;
        let later = self.differences(since)?;
        let Some(later) = later.iter().find(is_file) else { return Ok(false) };
        let (last, now) = (self.lines_of(&later.before)?, self.lines_of(&later.after)?);
        for edit in self.differences_of_each(steps)?.iter().flatten().filter(is_file) {
            let (before, after) = (self.lines_of(&edit.before)?, self.lines_of(&edit.after)?);
            // A line that the run itself changed back says nothing of what happened since.
            let traces = before.symmetric_difference(&after);
            let traces =
                Vec::from_iter(traces.filter(|line| after.contains(*line) == last.contains(*line)));
            let is_as_before = |line: &&Vec<u8>| now.contains(*line) == before.contains(*line);
            if !traces.is_empty() && traces.iter().all(is_as_before) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn lines_of(&self, file: &Option<Entry>) -> io::Result<Lines> {
        let mut lines = Lines::new();
        if let Some(Entry { blob, .. }) = file {
            self.read_blobs(&[blob], |_, content| {
                lines.extend(content.split(|byte| *byte == b'\n').map(<[u8]>::to_vec));
                Ok(())
            })?;
        }
        Ok(lines)
    }
}
