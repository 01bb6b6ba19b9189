//! Checks one layer by itself, and marks what fails as faulty.
//!
//! Afterwards the layer deserializes, and no later rule reports the same fault again. To that end
//! a key with an error is read as it was probably meant: under its right name, in its right place.

mod keywords;
mod placement;
mod strays;
mod test_file;
mod violations;

use std::collections::HashSet;

use zuno_diagnostics::{Diagnostic, Severity, Suggestion, suggest};
use zuno_schema::config::fields::*;

pub(crate) use self::keywords::{KEYWORDS, TYPES, for_each_schema};
use self::strays::{Holder, Stray};
pub(crate) use self::test_file::validate_test;
pub(crate) use self::violations::path_of;
use self::violations::{Path, Problem};
use crate::findings::MAX_FINDINGS;
use crate::key_path::KeyPath;
use crate::outline::Outline;
use crate::raised::invalid_value::{self, Expected};
use crate::raised::near_miss_key::{self, Outcome};
use crate::raised::{legacy_key, look_alike, misplaced_key, unknown_key};
use crate::tree::{Kind, Node, joined};

/// Reports and removes faults until what is left of `layer` is valid.
pub(crate) fn validate(layer: &mut Node) -> Vec<Diagnostic> {
    let mut validation = Validation {
        layer,
        findings: Vec::new(),
        guessed: HashSet::new(),
        seen: HashSet::new(),
        errors: 0,
        counted: 0,
    };
    look_alike::replace(validation.layer, &mut validation.findings);
    while validation.round() {}
    validation.findings
}

struct Validation<'a> {
    layer: &'a mut Node,
    findings: Vec<Diagnostic>,
    /// Where values were put by a guess. If one does not fit there, the guess was wrong, and it is
    /// dropped quietly.
    guessed: HashSet<Path>,
    /// The strays that have been dealt with.
    seen: HashSet<Path>,
    /// How many errors there are among the first `counted` findings.
    errors: usize,
    counted: usize,
}

impl Validation<'_> {
    /// Checks the layer once. Returns whether there was a fault, in which case another round may
    /// find more.
    fn round(&mut self) -> bool {
        let before = self.findings.len();
        for stray in strays::find(self.layer) {
            if self.has_room() && self.seen.insert(stray.path.clone()) {
                self.check_stray(&stray);
            }
        }
        legacy_key::replace(self.layer, &mut self.findings);
        self.layer.drop_faulty_items();
        let problems = self.layer.to_json().map(|json| violations::problems(&json));
        let problems = problems.unwrap_or_default();
        let has_fault = !problems.is_empty() || self.findings.len() > before;
        for (path, problem) in problems {
            match problem {
                Problem::Invalid(expected) => self.reject(&path, &expected),
                Problem::UnknownKeys { written, known } => {
                    for key in written {
                        self.remove_unknown(&path, &key, &known);
                    }
                }
            }
        }
        has_fault
    }

    /// Whether a further fault could be shown. Warnings do not count, or they could hide an error.
    fn has_room(&mut self) -> bool {
        let new = self.findings[self.counted..].iter();
        self.errors += new.filter(|finding| finding.severity == Severity::Error).count();
        self.counted = self.findings.len();
        self.errors <= MAX_FINDINGS
    }

    fn check_stray(&mut self, Stray { path, holder }: &Stray) {
        let Some((key, object)) = path.split_last() else { return };
        let outcome = match holder {
            Holder::Map => {
                if !placement::is_entry(self.layer, path) {
                    self.move_home(path, Severity::Error);
                }
                return;
            }
            Holder::Misplaced => {
                self.move_home(path, Severity::Error);
                return;
            }
            Holder::Values => {
                self.move_home(path, Severity::Warning);
                return;
            }
            Holder::Open(open) => {
                if near_miss_key::may_be_misplaced(*open, key)
                    && self.move_home(path, Severity::Error)
                {
                    return;
                }
                let siblings = self.layer.get(object).and_then(Node::members);
                let (Some(value), Some(siblings)) = (self.layer.get(path), siblings) else {
                    return;
                };
                near_miss_key::judge(*open, key, value, |name| siblings.contains_key(name))
            }
            Holder::Schema(owner) => {
                if !KEYWORDS.contains(&key.as_str()) && self.move_home(path, Severity::Error) {
                    return;
                }
                keywords::judge(self.layer, path, *owner)
            }
        };
        let Some((finding, outcome)) = outcome else { return };
        self.findings.push(finding);
        match outcome {
            Outcome::Keep => {}
            Outcome::Drop => _ = self.layer.take(path),
            Outcome::MoveTo(home) => self.guess(path, home),
            Outcome::ReadAs(meant) => self.guess(path, joined(object, &[meant])),
        }
    }

    /// Reports the key at `path` if it belongs elsewhere. Returns whether it does.
    fn move_home(&mut self, path: &[String], severity: Severity) -> bool {
        if !self.has_room() || self.guessed.contains(path) {
            return false;
        }
        if self.unwrap_repeated(path) {
            return true;
        }
        let Some(home) = placement::find_home(self.layer, path) else { return false };
        let Some(value) = self.layer.get(path) else { return false };
        let finding = misplaced_key::report(path, value.key_span, &home.path, home.is_certain);
        if severity == Severity::Warning {
            self.findings.push(Diagnostic { severity, changes: Vec::new(), ..finding });
        } else if has_no_effect(&home.path) {
            self.findings.push(finding.severity(Severity::Warning));
            self.layer.take(path);
        } else {
            self.findings.push(finding);
            self.guess(path, home.path);
        }
        true
    }

    /// Reports an object that is directly in one of the same name, and reads its members as that
    /// one's. Returns whether `path` leads to such an object.
    fn unwrap_repeated(&mut self, path: &[String]) -> bool {
        let ([.., outer, key], Some(value)) = (path, self.layer.get(path)) else { return false };
        let Some(members) = value.members().filter(|members| outer == key && !members.is_empty())
        else {
            return false;
        };
        let object = &path[..path.len() - 1];
        let moves = Vec::from_iter(
            members.keys().map(|name| (joined(path, &[name]), joined(object, &[name]))),
        );
        self.findings.push(misplaced_key::repeated(key, value.key_span, &moves));
        for (from, to) in moves {
            self.guess(&from, to);
        }
        self.layer.take(path);
        true
    }

    /// Moves a value to where it was probably meant, unless another is there.
    fn guess(&mut self, from: &[String], to: Path) {
        if let Some(value) = self.layer.take(from)
            && self.layer.get(&to).is_none()
        {
            self.layer.put(&to, value);
            self.guessed.insert(to);
        }
    }

    fn reject(&mut self, path: &[String], expected: &Expected) {
        if matches!(expected, Expected::OneOf(_))
            && placement::is_word_elsewhere(self.layer, path)
            && self.move_home(path, Severity::Error)
        {
            return;
        }
        let Some(node) = self.layer.get_mut(path) else { return };
        if matches!(node.kind, Kind::Faulty) {
            return;
        }
        let finding = invalid_value::report(path, node, expected);
        node.kind = Kind::Faulty;
        if self.guessed.contains(path) {
            return;
        }
        if has_no_effect(path) {
            self.findings.push(finding.severity(Severity::Warning));
            self.layer.take(path);
        } else {
            self.findings.push(finding);
        }
    }

    /// Takes the unknown `key` out of the object at `object`.
    fn remove_unknown(&mut self, object: &[String], key: &str, known: &[&'static str]) {
        let path = joined(object, &[key]);
        if !self.has_room() {
            if let Some(members) = self.layer.get_mut(object).and_then(Node::members_mut) {
                members.swap_remove(key);
            }
            return;
        }
        let Some(members) = self.layer.get(object).and_then(Node::members) else { return };
        let Some(value) = members.get(key) else { return };
        let vacant =
            suggest(key, known.iter().copied().filter(|name| !members.contains_key(*name)));
        let taken = suggest(key, known.iter().copied());
        let meant = vacant.or(taken.map(|meant| Suggestion { certain: false, ..meant }));
        let finding = unknown_key::report(object, key, value.key_span, known, meant);
        if placement::is_likelier_misplaced(self.layer, &path, vacant)
            && self.move_home(&path, Severity::Error)
        {
            return;
        }
        self.findings.push(finding);
        match vacant {
            Some(meant) => self.guess(&path, joined(object, &[meant.name])),
            None => _ = self.layer.take(&path),
        }
    }
}

/// Whether the key at `path` is one that zuno accepts for the sake of other programs, or only shows.
fn has_no_effect(path: &[String]) -> bool {
    let root = KeyPath::ROOT;
    let (agent, provider) = (root.agents().any(), root.provider().any());
    let labels = [
        agent.color().untyped(),
        agent.hidden().untyped(),
        provider.name().untyped(),
        provider.models().any().name().untyped(),
        root.log_level().untyped(),
        root.schema().untyped(),
    ];
    let is_unused = path.len() == 1 && Outline::at(path).is_some_and(Outline::is_free_form);
    is_unused || labels.iter().any(|label| label.matches(path))
}
