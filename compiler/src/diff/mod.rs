//! What changed in meaning between two plans.
//!
//! Each part of the plan is taken apart without `..`, so a new field does not compile until it is
//! compared here, and it is decided whether a change of it widens authority. Whatever differs and
//! cannot be classified counts as wider.

mod agents;
mod commands;
mod differences;
mod models;
mod permissions;
mod report;
mod routes;
mod runtime;
mod texts;
mod upgrade;
mod wording;
mod workflows;

use std::borrow::Cow;

use zuno_schema::permission::Rule;
use zuno_schema::plan::{Plan, Sealed};

use self::differences::Difference;
use self::permissions::RuleComparisons;
pub use self::report::Change;
use self::report::Report;

/// The changes from `old` to `new`, wider authority first. There are none exactly when the digests
/// are equal.
pub fn diff(old: &Sealed, new: &Sealed) -> Vec<Change> {
    if old.digest() == new.digest() {
        return Vec::new();
    }
    let mut report = Report::default();
    wording::compare_formats(&mut report, old, new);
    let mut upgraded = Cow::Borrowed(&**old);
    if old.format() == 1 && new.format() > 1 {
        upgraded = Cow::Owned(wording::upgrade_connections(&mut report, old, new));
    }
    if old.predates_chats() && !new.predates_chats() {
        upgrade::add_chats(&mut report, upgraded.to_mut(), new);
    }
    compare_plans(&mut report, &upgraded, new);
    if report.is_empty() {
        let summary = "differs in fields that this version does not read";
        report.add("digest", None, Difference::new(summary).wider_if(true));
    }
    report.into_changes()
}

fn compare_plans(report: &mut Report, old: &Plan, new: &Plan) {
    let Plan {
        default_agent,
        preset,
        needs,
        limits,
        sandbox,
        without_checkpoints,
        providers,
        models,
        agents,
        categories,
        model_selection,
        workflows,
        command_rules,
        councils,
        compaction,
        titles,
        mcp,
        lsp,
        web_search,
        instructions,
        skills,
        wording,
    } = old;
    let mut rules = RuleComparisons::default();
    let has_cost_budget = new.limits.budget.max_cost.is_some();

    report.section("default_agent", default_agent, &new.default_agent, |out, before, after| {
        out.value_wider_if("", before, after, agents::has_more_tools(new, after, [before]));
    });
    report
        .section("preset", preset, &new.preset, |out, before, after| out.value("", before, after));
    report.section("needs", needs, &new.needs, runtime::needs);
    report.section("limits", limits, &new.limits, runtime::limits);
    report.section("sandbox", sandbox, &new.sandbox, runtime::sandbox);
    let snapshots = [without_checkpoints, &new.without_checkpoints].map(|without| !without);
    report.section("snapshot", &snapshots[0], &snapshots[1], |out, before, after| {
        out.value_wider_if("", before, after, !after);
    });
    report.entries("providers", providers, &new.providers, models::provider);
    report.entries("models", models, &new.models, |out, entry| {
        models::model(out, entry, has_cost_budget);
    });
    report.entries("agents", agents, &new.agents, |out, entry| {
        agents::entry(out, (old, new), entry, &mut rules);
    });
    report.entries("categories", categories, &new.categories, |out, entry| {
        routes::category(out, (old, new), entry);
    });
    report.section("model_selection", model_selection, &new.model_selection, models::selection);
    report.entries("workflows", workflows, &new.workflows, |out, entry| {
        workflows::workflow(out, (old, new), entry);
    });
    report.section("command_rules", command_rules, &new.command_rules, |out, before, after| {
        let shown = |rules: &[Rule]| Vec::from_iter(rules.iter().map(Rule::to_string));
        // Where there were none, no command was judged, so rules can only narrow.
        out.value_wider_if("", &shown(before), &shown(after), !before.is_empty());
    });
    report.entries("councils", councils, &new.councils, |out, entry| {
        agents::council(out, (old, new), entry, &mut rules);
    });
    report.section("compaction", compaction, &new.compaction, |out, before, after| {
        runtime::compaction(out, (old, new), before, after);
    });
    report.section("titles", titles, &new.titles, |out, before, after| {
        runtime::titles(out, (old, new), before, after);
    });
    report.entries("mcp", mcp, &new.mcp, runtime::server);
    report.entries("lsp", lsp, &new.lsp, runtime::language_server);
    report.section("web_search", web_search, &new.web_search, |out, before, after| {
        out.value_wider_if("", before, after, after.is_some());
    });
    report.section("instructions", instructions, &new.instructions, |out, before, after| {
        texts::parts(out, before, after);
    });
    texts::skills(report, skills, &new.skills);
    report.section(report::WORDING, wording, &new.wording, wording::compare);
}
