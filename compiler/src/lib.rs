//! Compiles layered config into a plan:
//! `discover → parse → validate → narrow → merge → resolve → size → lint → freeze`.
//!
//! Config is read only through `discover`. Nothing here writes a file, uses the network or runs a
//! program.

mod builtin;
mod catalog;
mod cursor;
mod dialect;
pub mod diff;
mod discover;
pub mod editor;
mod findings;
mod fix;
mod foreign_tools;
mod freeze;
pub mod import;
mod inputs;
pub mod inspect;
mod key_path;
mod layer_tree;
mod layers;
mod load;
mod merge;
mod names;
mod narrow;
mod nodes;
mod options;
mod outline;
mod parse;
mod places;
mod print;
mod raised;
mod request_options;
mod requests;
mod resolve;
pub mod rules;
mod secrets;
mod size;
mod skills;
mod small_file;
mod substitute;
mod symbols;
pub mod testing;
mod tree;
mod typing;
mod typos;
mod validate;
mod written;

use std::path::PathBuf;

use zuno_diagnostics::{Diagnostic, Severity, Sources};
pub use zuno_schema::Environment;

pub use crate::catalog::count_catalog_models;
use crate::discover::{Disk, Formats};
use crate::findings::Findings;
pub use crate::fix::Repair;
pub use crate::freeze::Frozen;
pub use crate::inputs::{BadInputsFile, read_inputs};
use crate::layer_tree::Reading;
pub use crate::options::{Options, ReasoningFlag};
use crate::raised::OrReport;
use crate::requests::Unanswered;
pub use crate::requests::{Record, Request};
use crate::resolve::Team;
use crate::resolve::policy::Policy;
use crate::written::Inlined;

/// Everything that one pass over the config found.
pub struct Compilation {
    /// The texts that the findings point into.
    pub sources: Sources,
    /// The findings, sorted by file and position.
    pub diagnostics: Vec<Diagnostic>,
    /// The top of the Git worktree, or the working folder without one.
    pub root: PathBuf,
    /// The files and variables outside the project that took part.
    pub outside_inputs: Vec<String>,
    /// Absent when a layer could not be read at all, since every conclusion could then be wrong,
    /// and when the config is too large.
    team: Option<Team>,
    requests: Vec<Request>,
    formats: Formats,
}

/// Reads, resolves and checks the config that `options` lead to. Every fault becomes a finding.
pub fn compile(options: &Options) -> Compilation {
    compile_with(Disk::new(options, Unanswered::Refused), Reading::Strict, Tests::Ignored)
}

/// Like [`compile`], and checks the project's tests too. Their errors count like any other.
pub fn check(options: &Options) -> Compilation {
    compile_with(Disk::new(options, Unanswered::Refused), Reading::Strict, Tests::Checked)
}

/// Compiles as if the project were granted all that it asks for, to list its
/// [requests](Compilation::requests) in full. The result has no plan.
pub fn survey(options: &Options) -> Compilation {
    Compilation {
        team: None,
        ..compile_with(Disk::new(options, Unanswered::Allowed), Reading::Strict, Tests::Ignored)
    }
}

/// The record of what the project at `options.folder` is trusted with. There is none without a
/// state folder outside the project.
pub fn trust_record(options: &Options) -> Option<Record> {
    Record::of(options, &discover::places(options))
}

#[derive(Clone, Copy, PartialEq)]
enum Tests {
    Ignored,
    Checked,
}

fn compile_with(mut disk: Disk<'_>, reading: Reading, tests: Tests) -> Compilation {
    let mut raised = Vec::new();
    let team = read_team(&mut disk, reading, &mut raised);
    let nothing_inlined = Inlined::default();
    let inlined = team.as_ref().map_or(&nothing_inlined, |team| &team.written.inlined);
    let mut findings = Findings::new(inlined);
    findings.extend(raised);
    if let Some(team) = &team
        && reading == Reading::Strict
    {
        rules::lint(team, &mut findings);
        findings.revise(|all| typos::blame_definitions(all, &team.written, &disk.sources));
    }
    if tests == Tests::Checked {
        let sound = if findings.has_error() { None } else { team.as_ref() };
        findings.extend(testing::findings(&mut disk, || sound.map(freeze::plan)));
    }
    let Disk { options, sources, formats, places, mut outside_inputs, requests, .. } = disk;
    let requests = requests.finish(inlined);
    if requests.iter().any(|request| request.is_granted) {
        outside_inputs.push("zuno trust".to_owned());
    }
    let diagnostics = findings.finish(&sources, &options.allow);
    Compilation { sources, diagnostics, root: places.root, outside_inputs, team, requests, formats }
}

/// The stages before the lint.
fn read_team(disk: &mut Disk<'_>, reading: Reading, out: &mut Vec<Diagnostic>) -> Option<Team> {
    let written = layers::read(disk, reading, out)?;
    let mut policy = Policy::new(&written);
    size::check_written(&written, &policy).or_report(out)?;
    policy.apply_trust(&written, &disk.requests, out);
    let mut team = resolve::resolve(load::load(written, disk, out)?, policy, &disk.sources);
    team.command_rules = resolve::commands::apply_trust(&team, &disk.requests, out);
    size::check_team(&team).or_report(out)?;
    Some(team)
}

impl Compilation {
    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count()
    }

    /// The plan, unless there are errors.
    pub fn freeze(&self) -> Option<Frozen> {
        if self.count(Severity::Error) > 0 {
            return None;
        }
        self.team.as_ref().map(freeze::freeze)
    }

    /// Views of the resolved config. They are available in spite of most errors.
    pub fn inspect(&self) -> Option<inspect::Inspector<'_>> {
        self.team.as_ref().map(|team| inspect::Inspector { team, sources: &self.sources })
    }

    /// What the project's files ask for that only their user can grant, in written order.
    pub fn requests(&self) -> &[Request] {
        &self.requests
    }

    /// The unambiguous repairs, by file.
    pub fn repairs(&self) -> Vec<Repair> {
        fix::repairs(&self.diagnostics, &self.sources, &self.formats)
    }
}
