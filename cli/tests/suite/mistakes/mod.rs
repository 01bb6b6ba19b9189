//! Single mistakes in the examples: how many `check` finds, where it puts them, and how often it
//! says more than one thing. `--nocapture` prints the figures and each miss.

mod mutate;

use std::collections::BTreeMap;
use std::fs;

use zuno_compiler::{Compilation, Options, compile};
use zuno_diagnostics::{Diagnostic, Severity};

use self::mutate::Mistake;
use crate::support::*;

#[derive(Default, Debug)]
struct Tally {
    made: usize,
    found: usize,
    on_its_line: usize,
    echoed: usize,
}

/// Thousands of processes would take minutes, so this calls the compiler as `check` does.
fn check(project: &Project) -> Compilation {
    let folder = project.path("").canonicalize().unwrap();
    compile(&Options { folder, isolated: true, trust_project: true, ..Options::default() })
}

fn faults(compilation: &Compilation) -> Vec<&Diagnostic> {
    compilation.diagnostics.iter().filter(|finding| finding.severity > Severity::Note).collect()
}

fn plan(compilation: &Compilation) -> Value {
    let mut plan = json!(compilation.freeze().unwrap().plan);
    plan.as_object_mut().unwrap().shift_remove("digest");
    plan
}

/// What a plan lets its run do, and where it sends requests.
fn authority(plan: &Value) -> Vec<String> {
    const KEYS: [&str; 9] = [
        "tools",
        "rules",
        "permission_mode",
        "delegates",
        "mcp",
        "sandbox",
        "limits",
        "base_url",
        "credentials",
    ];
    let inner: Vec<(Option<&String>, &Value)> = match plan {
        Value::Object(members) => members.iter().map(|(key, member)| (Some(key), member)).collect(),
        Value::Array(items) => items.iter().map(|item| (None, item)).collect(),
        _ => Vec::new(),
    };
    let parts = |(key, value): (Option<&String>, &Value)| match key {
        Some(key) if KEYS.contains(&key.as_str()) => vec![format!("{key}: {value}")],
        _ => authority(value),
    };
    inner.into_iter().flat_map(parts).collect()
}

/// Counts one mistake in, unless it is none because the plan stays the same.
fn judge(project: &Project, file: &str, mistake: &Mistake, sound: &Value, tally: &mut Tally) {
    let compilation = check(project.write(file, &mistake.text));
    let faults = faults(&compilation);
    let Mistake { kind, change, line, .. } = mistake;
    if faults.is_empty() {
        let plan = plan(&compilation);
        if plan != *sound {
            println!("silent {kind} in {file}: {change}");
            assert_eq!(authority(&plan), authority(sound), "{change}");
            tally.made += 1;
        }
        return;
    }
    let start = |finding: &Diagnostic| Some(compilation.sources.start(finding.span()?));
    let is_on_its_line = faults
        .iter()
        .filter_map(|finding| start(finding))
        .any(|at| at.file == file && at.line == *line);
    if !is_on_its_line || faults.len() > 1 {
        let word = if is_on_its_line { "echo" } else { "elsewhere" };
        println!("{word} {kind} in {file}:{line}: {change:.160}");
        for finding in &faults {
            let at = start(finding).map(|at| at.to_string()).unwrap_or_default();
            println!("    {at} {}: {:.120}", finding.rule.id, finding.message);
        }
    }
    tally.made += 1;
    tally.found += 1;
    tally.on_its_line += usize::from(is_on_its_line);
    tally.echoed += usize::from(faults.len() > 1);
}

#[test]
fn a_single_mistake_is_one_finding_on_its_line() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tallies: BTreeMap<&str, Tally> = BTreeMap::new();
    let examples = fs::read_dir(repository().join("testdata/examples")).unwrap();
    let mut examples = Vec::from_iter(examples.map(|entry| entry.unwrap().path()));
    examples.sort();
    for example in examples {
        let project = Project::copy_of(&example);
        let sound = check(&project);
        assert_eq!(faults(&sound), [] as [&Diagnostic; 0]);
        let sound = plan(&sound);
        for file in project.config_files() {
            let text = project.read(&file);
            for mistake in mutate::mistakes(&file, &text, &mut rng) {
                judge(&project, &file, &mistake, &sound, tallies.entry(mistake.kind).or_default());
            }
            project.write(&file, text);
        }
    }
    let sum = |part: fn(&Tally) -> usize| tallies.values().map(part).sum::<usize>() as f64;
    let (made, found) = (sum(|tally| tally.made), sum(|tally| tally.found));
    let [found, on_its_line, echoed] =
        [found / made, sum(|tally| tally.on_its_line) / found, sum(|tally| tally.echoed) / found];
    println!(
        "{tallies:?}\n{made} mistakes: found {found:.4}, on its line {on_its_line:.4}, echoed {echoed:.4}"
    );
    assert_eq!(tallies.len(), 6);
    assert!(found >= 0.99 && on_its_line >= 0.98 && echoed <= 0.02);
}
