//! From the files of tests to tests that can be run.

use zuno_diagnostics::{Diagnostic, FileId, Severity, Sources, Span};
use zuno_schema::plan::Plan;

use super::check::TestChecker;
use super::test::Test;
use super::write::TestText;
use crate::cursor::At;
use crate::discover::{self, Disk, FoundTest};
use crate::findings::Findings;
use crate::options::Options;
use crate::parse::Syntax;
use crate::raised::{OrReport, duplicate_key, too_large};
use crate::requests::Unanswered;
use crate::secrets;
use crate::tree::Extent;
use crate::typing::PlanTypes;
use crate::validate::validate_test;
use crate::written::Inlined;

/// The tests of a project.
#[non_exhaustive]
pub struct Suite {
    /// The texts that findings point into.
    pub sources: Sources,
    /// Why a folder of tests cannot be listed.
    pub diagnostics: Vec<Diagnostic>,
    /// The tests that were wanted, in the order of their paths.
    pub cases: Vec<TestCase>,
    /// How many others there are.
    pub filtered_out: usize,
    /// The top of the Git worktree, or the working folder without one.
    pub root: std::path::PathBuf,
}

/// One file of a suite.
#[non_exhaustive]
pub struct TestCase {
    /// Its path below the folder of tests, without the extension.
    pub name: String,
    /// Its text, if that can be read.
    pub file: Option<FileId>,
    /// What is wrong with it as it is written.
    pub diagnostics: Vec<Diagnostic>,
    /// Absent if it has an error.
    pub test: Option<Test>,
}

impl Suite {
    /// Reads the project's tests whose names have `filter` in them, and checks them against `plan`.
    pub fn read(options: &Options, plan: &Plan, filter: &str) -> Self {
        let (mut disk, mut diagnostics) = (Disk::new(options, Unanswered::Refused), Vec::new());
        let mut found = discover::test_files(&mut disk, &mut diagnostics);
        let filtered_out = found.extract_if(.., |test| !test.name.contains(filter)).count();
        let Disk { sources, places, .. } = disk;
        let cases = cases(found, Some(plan), &sources);
        Self { sources, diagnostics, cases, filtered_out, root: places.root }
    }

    /// A suite of one test that is in no file yet.
    pub fn of_text(name: &str, written: &TestText, plan: &Plan) -> Self {
        let mut sources = Sources::new(secrets::find_in_text);
        let file = sources.add(name.to_owned(), None, written.text.clone());
        let syntax = Syntax::of_extension(written.extension).unwrap_or(Syntax::Yaml);
        let found = FoundTest { name: name.to_owned(), syntax, file: Ok(file) };
        let cases = cases(vec![found], Some(plan), &sources);
        Self { sources, diagnostics: Vec::new(), cases, filtered_out: 0, root: Default::default() }
    }
}

/// What `check` says of the project's tests. Without a plan, only their form is checked.
pub(crate) fn findings(
    disk: &mut Disk<'_>,
    plan: impl FnOnce() -> Option<Plan>,
) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    let found = discover::test_files(disk, &mut findings);
    if !found.is_empty() {
        let cases = cases(found, plan().as_ref(), &disk.sources);
        findings.extend(cases.into_iter().flat_map(|case| case.diagnostics));
    }
    findings
}

fn cases(found: Vec<FoundTest>, plan: Option<&Plan>, sources: &Sources) -> Vec<TestCase> {
    let (mut checker, mut total, mut cases) = (None, Extent::default(), Vec::new());
    for FoundTest { name, syntax, file } in found {
        let mut out = Vec::new();
        let file = file.or_report(&mut out);
        let mut read = |file| {
            let tree = syntax.parse(file, sources.text(file), &mut out)?;
            // A test that is too large is not kept, and so fails alone.
            let mut with_it = total;
            with_it.add_child("", tree.extent());
            too_large::check_tests(with_it, tree.short_span()).or_report(&mut out)?;
            total = with_it;
            let (written, plan) = (validate_test(&tree, &mut out)?, plan?);
            let new = || TestChecker { plan, types: PlanTypes::new(plan, Span::new(file, 0..0)) };
            checker.get_or_insert_with(new).check(written, At::root(&tree), sources, &mut out)
        };
        let mut test = file.and_then(&mut read);
        // A duplicate key is an error in a test, since the overwritten value may be an expectation
        // that would fail.
        for finding in out.iter_mut().filter(|finding| *finding.rule == duplicate_key::RULE) {
            finding.severity = Severity::Error;
        }
        if out.iter().any(|finding| finding.severity == Severity::Error) {
            test = None;
        }
        let nothing_inlined = Inlined::default();
        let mut findings = Findings::new(&nothing_inlined);
        findings.extend(out);
        cases.push(TestCase { name, file, diagnostics: findings.finish(sources, &[]), test });
    }
    cases
}
