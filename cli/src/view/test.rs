//! The results of `zuno test`: as `cargo test` prints them, as JSON, and as JUnit's XML.

use std::time::Duration;

use console::style;
use serde_json::{Value, json};
use zuno_diagnostics::text::{count, one_line, printable, shorten};
use zuno_diagnostics::{Severity, Sources, render};

use super::table::Table;
use crate::testing::Verdict;
use crate::testing::coverage::{Coverage, Point, Side};

/// How much of the way that a failed test took is shown.
const MAX_STEPS: usize = 30;
const MAX_REASON_CHARS: usize = 200;

pub(crate) struct Report<'a> {
    pub verdicts: &'a [Verdict],
    pub sources: &'a Sources,
    pub filtered_out: usize,
    pub duration: Duration,
    pub coverage: Option<Coverage>,
}

fn word(has_passed: bool) -> String {
    if has_passed { style("ok").green() } else { style("FAILED").red() }.to_string()
}

pub(crate) fn line(verdict: &Verdict) -> String {
    format!("test {} ... {}\n", one_line(&verdict.name), word(verdict.has_passed()))
}

impl Report<'_> {
    fn failures(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().filter(|verdict| !verdict.has_passed())
    }

    /// What follows the line of each test. With `is_verbose`, every run is shown in full.
    pub(crate) fn text(&self, is_verbose: bool) -> String {
        let mut text = String::new();
        for verdict in self.verdicts {
            if is_verbose || !verdict.diagnostics.is_empty() {
                text += &format!("\n---- {} ----\n", one_line(&verdict.name));
                text +=
                    &render::human(&verdict.diagnostics, self.sources, console::colors_enabled());
            }
            if is_verbose || !verdict.has_passed() {
                text += &steps(verdict, if is_verbose { usize::MAX } else { MAX_STEPS });
            }
            if is_verbose {
                text += &exchanges(verdict);
            } else if !verdict.has_passed() && verdict.run.is_some() {
                text += "`--verbose` shows the prompts, the calls and what commands printed.\n";
            }
        }
        let failed = self.failures().count();
        if failed > 0 {
            text += "\nfailures:\n";
            text.extend(
                self.failures().map(|verdict| format!("    {}\n", one_line(&verdict.name))),
            );
        }
        text += &self.coverage.as_ref().map(coverage).unwrap_or_default();
        text + &format!(
            "\ntest result: {}. {} passed; {failed} failed; {} filtered out; finished in {:.2}s\n",
            word(failed == 0),
            self.verdicts.len() - failed,
            self.filtered_out,
            self.duration.as_secs_f64()
        )
    }

    pub(crate) fn json(&self) -> Value {
        let of_test = |verdict: &Verdict| {
            json!({
                "name": verdict.name,
                "file": verdict.file.map(|file| self.sources.name(file)),
                "passed": verdict.has_passed(),
                "duration_ms": verdict.duration.as_millis() as u64,
                "diagnostics": render::json_list(&verdict.diagnostics, self.sources),
                "run": verdict.run.as_ref().map(|run| run.all_values()),
            })
        };
        let failed = self.failures().count();
        json!({
            "passed": self.verdicts.len() - failed,
            "failed": failed,
            "filtered_out": self.filtered_out,
            "duration_ms": self.duration.as_millis() as u64,
            "tests": Value::from_iter(self.verdicts.iter().map(of_test)),
            "coverage": self.coverage,
        })
    }

    /// In the form that <https://github.com/testmoapp/junitxml> describes.
    pub(crate) fn junit(&self) -> String {
        let totals = format!(
            r#"name="zuno" tests="{}" failures="{}" errors="0" time="{:.3}""#,
            self.verdicts.len(),
            self.failures().count(),
            self.duration.as_secs_f64()
        );
        let cases = String::from_iter(self.verdicts.iter().map(|verdict| self.junit_case(verdict)));
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals}>\n\
             {cases}  </testsuite>\n</testsuites>\n"
        )
    }

    fn junit_case(&self, verdict: &Verdict) -> String {
        let file = verdict.file.map(|file| self.sources.name(file)).unwrap_or_default();
        let case = format!(
            r#"    <testcase name="{}" classname="zuno" file="{}" time="{:.3}""#,
            xml(&one_line(&verdict.name)),
            xml(&one_line(file)),
            verdict.duration.as_secs_f64()
        );
        let Some(first) =
            verdict.diagnostics.iter().find(|finding| finding.severity == Severity::Error)
        else {
            return format!("{case}/>\n");
        };
        let details =
            render::human(&verdict.diagnostics, self.sources, false) + &steps(verdict, MAX_STEPS);
        format!(
            "{case}>\n      <failure type=\"{}\" message=\"{}\">{}</failure>\n    </testcase>\n",
            first.rule.id,
            xml(&one_line(&first.message)),
            xml(&details)
        )
    }
}

/// Escapes `text`. XML 1.0 cannot hold control characters, U+FFFE or U+FFFF.
fn xml(text: &str) -> String {
    maud::html! { (printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")) }.into_string()
}

/// The way that the test's run took.
fn steps(verdict: &Verdict, max: usize) -> String {
    let Some(run) = &verdict.run else { return String::new() };
    let (results, mut table) = (run.results(), Table::headless().indented());
    for result in results.iter().take(max) {
        let failure =
            result.outcome.error.as_ref().filter(|failure| !failure.is_of_a_part(&result.id));
        let reason = failure.map(|failure| &failure.message).or(result.reason.as_ref());
        let reason = shorten(reason.map_or("", String::as_str), MAX_REASON_CHARS);
        table.row([result.id.as_str(), &result.outcome.status.to_string(), &reason]);
    }
    let mut text = match run.failure() {
        Some(failure) => super::line(&format!(
            "The run ended with the status `{}`: {failure}",
            failure.kind.status()
        )),
        None => "The run completed.\n".to_owned(),
    };
    text += &table.unwrapped();
    if results.len() > max {
        text += &format!("  and {} more, which `--verbose` shows\n", results.len() - max);
    }
    text
}

/// What the run's agents were told, what became of their calls, and what its commands printed.
fn exchanges(verdict: &Verdict) -> String {
    let Some(run) = &verdict.run else { return String::new() };
    let values = run.all_values();
    let list = |name: &str| values.get(name).and_then(Value::as_array).cloned().unwrap_or_default();
    let field = |entry: &Value, name: &str| entry[name].as_str().unwrap_or_default().to_owned();
    let mut entries = Vec::new();
    let mut add = |path: &str, what: String, quoted: &str| {
        let mut text = super::line(&format!("`{path}` {what}"));
        text.extend(quoted.lines().map(|line| format!("  | {}\n", printable(line))));
        entries.push((run.position_of(path), text));
    };
    let mut requests = list("requests");
    requests.dedup();
    for request in &requests {
        let [path, agent, model, prompt] =
            ["path", "agent", "model", "prompt"].map(|name| field(request, name));
        let tools = super::list(
            request["tools"].as_array().into_iter().flatten().filter_map(Value::as_str),
        );
        add(&path, format!("is `{agent}` on {model}, with {tools}. Its prompt:"), &prompt);
    }
    for call in &list("calls") {
        let [path, tool, result] = ["path", "tool", "result"].map(|name| field(call, name));
        let fate = if call["denied"] == true { "which was denied" } else { "with the result" };
        add(&path, format!("called `{tool}`, {fate}:"), &result);
    }
    for result in run.results() {
        if let Some(code) = result.exit_code {
            add(&result.id, format!("exited with code {code}:"), &result.outcome.text());
        }
    }
    entries.sort_by(|(first, _), (second, _)| first.cmp(second));
    entries.into_iter().map(|(_, text)| text).collect()
}

pub(crate) fn coverage(Coverage { nodes, sides, unreached }: &Coverage) -> String {
    let mut text = format!(
        "\ncoverage: {} of {}, {} of {} of conditions\n",
        nodes.reached,
        count(nodes.total, "node"),
        sides.reached,
        count(sides.total, "side")
    );
    let mut table = Table::headless().indented();
    for Point { workflow, node, side } in unreached {
        let gap = match side {
            Some(Side { condition, value }) => format!("its `{condition}` is never {value}"),
            None => "it never runs".to_owned(),
        };
        table.row([workflow.as_str(), node, &gap]);
    }
    text += &table.unwrapped();
    text
}
