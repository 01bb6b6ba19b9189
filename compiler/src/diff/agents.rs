//! Compares agents and councils.

use std::collections::BTreeSet;

use zuno_schema::AgentName;
use zuno_schema::plan::{Agent, Council, McpGrants, Plan, PromptPart};
use zuno_schema::tool::Tool;

use super::differences::{Difference, Differences, Widens, show};
use super::permissions::RuleComparisons;
use super::report::Entry;
use super::routes::{self, Plans};
use super::texts;

pub(super) fn entry<'a>(
    out: &mut Differences,
    plans: Plans<'_>,
    entry: Entry<'a, Agent>,
    rules: &mut RuleComparisons<'a>,
) {
    match entry {
        Entry::Added(new) => {
            let summary = format!("is added, with tools {}", show(&new.tools));
            out.push(Difference::new(summary).wider_if(true));
        }
        Entry::Removed(_) => out.removed(),
        Entry::Changed(old, new) => agent(out, plans, "", old, new, rules),
    }
}

/// `prefix` goes before the name of each field.
fn agent<'a>(
    out: &mut Differences,
    plans: Plans<'_>,
    prefix: &str,
    old: &'a Agent,
    new: &'a Agent,
    comparisons: &mut RuleComparisons<'a>,
) {
    let Agent {
        description,
        mode,
        routes,
        steps,
        tools,
        with_a_person,
        not_provided,
        mcp: McpGrants { servers, tools: mcp_tools },
        delegates,
        required_skills,
        prompt,
        permission_mode,
        rules,
        trusted_rules,
    } = old;
    let label = |field: &str| format!("{prefix}{field}");
    out.value(&label("description"), description, &new.description);
    // A new mode reaches nothing by itself: a parent must also gain the agent as a delegate.
    out.value(&label("mode"), mode, &new.mode);
    routes::routes(out, plans, routes, &new.routes);
    out.value(&label("steps"), steps, &new.steps);
    out.set("tool", tools, &new.tools, Widens::ByGaining);
    out.set("attended tool", with_a_person, &new.with_a_person, Widens::ByGaining);
    out.value(&label("not_provided"), not_provided, &new.not_provided);
    out.set("MCP server", servers, &new.mcp.servers, Widens::ByGaining);
    out.set("MCP tool", mcp_tools, &new.mcp.tools, Widens::ByGaining);
    out.set("delegate", delegates, &new.delegates, Widens::ByGaining);
    out.set("required skill", required_skills, &new.required_skills, Widens::Never);
    let (old_prompt, new_prompt) = (PromptPart::join(prompt), PromptPart::join(&new.prompt));
    if old_prompt == new_prompt {
        texts::parts(out, prompt, &new.prompt);
    } else {
        out.text(&label("prompt"), &old_prompt, &new_prompt);
    }
    let is_laxer = new.permission_mode < *permission_mode;
    out.value_wider_if(&label("permission_mode"), permission_mode, &new.permission_mode, is_laxer);
    comparisons.compare(out, rules, &new.rules);
    comparisons.compare_trusted(out, trusted_rules, &new.trusted_rules, &new.rules);
}

pub(super) fn council<'a>(
    out: &mut Differences,
    plans: Plans<'_>,
    entry: Entry<'a, Council>,
    rules: &mut RuleComparisons<'a>,
) {
    let Some((old, new)) = entry.changed_or_report(out) else { return };
    let Council {
        seats,
        quorum,
        max_parallel,
        deadline_ms,
        synthesis_timeout_ms,
        seat_prompt,
        synthesis,
    } = old;
    let (_, new_plan) = plans;
    let is_wider = new.seats.iter().any(|seat| has_more_tools(new_plan, seat, seats));
    out.value_wider_if("seats", seats, &new.seats, is_wider);
    out.value("quorum", quorum, &new.quorum);
    out.value("max_parallel", max_parallel, &new.max_parallel);
    out.value("deadline_ms", deadline_ms, &new.deadline_ms);
    out.value("synthesis_timeout_ms", synthesis_timeout_ms, &new.synthesis_timeout_ms);
    out.text("seat_prompt", seat_prompt, &new.seat_prompt);
    agent(out, plans, "synthesis.", synthesis, &new.synthesis, rules);
}

/// Whether, in `plan`, the agent `name` has a tool that none of `others` has.
pub(super) fn has_more_tools<'a>(
    plan: &Plan,
    name: &AgentName,
    others: impl IntoIterator<Item = &'a AgentName>,
) -> bool {
    let tools = |name: &AgentName| plan.agents.get(name).into_iter().flat_map(|agent| &agent.tools);
    let known: BTreeSet<&Tool> = others.into_iter().flat_map(tools).collect();
    tools(name).any(|tool| !known.contains(tool))
}
