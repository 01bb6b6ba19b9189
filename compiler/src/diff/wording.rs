//! Compares what comes from zuno and not from config: the plan's format, and zuno's own words.

use std::collections::BTreeSet;

use serde_json::Value;
use zuno_schema::plan::{Dialect, Plan, Sealed, Wording};
use zuno_schema::tool::{Definition, Tool};

use super::differences::{Difference, Differences};
use super::report::{FORMAT, Report};

/// Says what a change of format means. A format 1 plan is opened with the words that zuno sent
/// then, so the two wordings can be compared like any others.
pub(super) fn compare_formats(report: &mut Report, old: &Sealed, new: &Sealed) {
    const WORDS: &str = "zuno's own sentences and tool definitions";
    let (from, to) = (old.format(), new.format());
    let difference = match (from, to) {
        _ if from == to => return,
        (1, 2) => {
            let verdict = if old.wording == new.wording { "none differs" } else { "some differ" };
            Difference::new(format!(
                "1 → 2; {WORDS} are now frozen in the plan, and {verdict} from what format 1 sent"
            ))
        }
        (2, 1) => Difference::new(format!("2 → 1; {WORDS} are no longer in the plan")),
        _ => Difference::new(format!("{from} → {to}")).wider_if(true),
    };
    report.add(FORMAT, None, difference);
}

/// Format 1 had no dialects and no stored keys, so gaining them is part of the change of format.
/// Returns `old` with those of `new`.
pub(super) fn upgrade_connections(report: &mut Report, old: &Plan, new: &Plan) -> Plan {
    let mut upgraded = old.clone();
    for (id, model) in &mut upgraded.models {
        // Only the parts that can lead a request elsewhere are left to be compared.
        let is_addressed_alike = |dialect: &Dialect| {
            dialect.path == model.dialect.path && dialect.host_aliases.is_empty()
        };
        if let Some(now) = new.models.get(id)
            && now.dialect != model.dialect
            && is_addressed_alike(&now.dialect)
        {
            model.dialect = now.dialect.clone();
            model.structured_output = now.structured_output;
            let summary = format!("now speaks dialect {}", now.dialect.name);
            report.add(FORMAT, Some(id), Difference::new(summary));
        }
    }
    for (id, provider) in &mut upgraded.providers {
        if new.providers.get(id).is_some_and(|now| now.stored_credential) {
            provider.stored_credential = true;
            report.add(FORMAT, Some(id), Difference::new("now takes its key from auth.json first"));
        }
    }
    upgraded
}

/// These types are `non_exhaustive`, so they cannot be taken apart in full. Instead, whatever still
/// differs once the known fields are made equal is reported as unclassified.
pub(super) fn compare(out: &mut Differences, old: &Wording, new: &Wording) {
    for ((name, before), (_, after)) in old.sentences.iter().zip(new.sentences.iter()) {
        out.text(&format!("sentence {name}"), before.as_str(), after.as_str());
    }
    let tools: BTreeSet<Tool> = old.tools.keys().chain(new.tools.keys()).copied().collect();
    for tool in tools {
        match (old.tools.get(&tool), new.tools.get(&tool)) {
            (Some(before), Some(after)) => definitions(out, tool, before, after),
            (None, _) => out.push(Difference::new(format!("gains the definition of tool {tool}"))),
            (_, None) => out.push(Difference::new(format!("loses the definition of tool {tool}"))),
        }
    }
    let mut rest = old.clone();
    (rest.sentences, rest.tools) = (new.sentences.clone(), new.tools.clone());
    if rest != *new {
        out.unclassified();
    }
}

fn definitions(out: &mut Differences, tool: Tool, old: &Definition, new: &Definition) {
    out.text(&format!("description of tool {tool}"), &old.description, &new.description);
    out.text(&format!("argument schema of tool {tool}"), &schema_text(old), &schema_text(new));
    let mut rest = old.clone();
    (rest.description, rest.parameters) = (new.description.clone(), new.parameters.clone());
    if rest != *new {
        out.unclassified();
    }
}

/// The keys are sorted, since the digest ignores their order too.
fn schema_text(definition: &Definition) -> String {
    let mut schema = Value::from(definition.parameters.clone());
    schema.sort_all_objects();
    format!("{schema:#}")
}
