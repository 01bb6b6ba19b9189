//! Every rule, one to a file. A rule's id is its file's name, its fixture folder and its anchor
//! in the manual. Rules do no I/O.

mod foreign_keys;
mod mentions;

use std::collections::HashMap;

use zuno_diagnostics::{Diagnostic, Rule, Span};

use crate::resolve::Team;

macro_rules! rules {
    (raised: [$($raised:ident),* $(,)?], checked: [$($checked:ident),* $(,)?],) => {
        /// Every rule, sorted by id.
        pub fn all() -> Vec<&'static Rule> {
            let mut all = vec![$(&$raised::RULE,)* $(&$checked::RULE,)*];
            all.sort_by_key(|rule| rule.id);
            all
        }

        /// Each rule sees only its own findings, so that a flood of one hides no other.
        pub(crate) fn lint(team: &Team, out: &mut Vec<Diagnostic>) {
            let mut own = Vec::new();
            $($checked::check(team, &mut own); out.append(&mut own);)*
        }
    };
}

mod ambiguous_skill;
mod dead_grant;
mod denied_delegate;
mod dependency_cycle;
mod depth_exhausted;
mod disabled_agent;
pub(crate) mod duplicate_agent;
pub(crate) mod duplicate_key;
mod duplicate_node;
mod headless_ask;
mod hidden_task;
mod ignored_setting;
mod inactive_preset_route;
pub(crate) mod invalid_catalog;
mod invalid_model_selection;
mod invalid_output_schema;
pub(crate) mod invalid_skill;
pub(crate) mod invalid_value;
pub(crate) mod legacy_key;
pub(crate) mod literal_credential;
mod looker_without_vision;
mod missing_category;
mod missing_dependency;
mod missing_key;
mod missing_skill;
mod near_miss_key;
pub(crate) mod no_config;
mod no_route;
mod node_target;
mod null_preset;
pub(crate) mod outside_worktree;
mod overridden_rule;
mod parallel_above_capacity;
mod parallel_editors;
mod preset_unknown_agent;
mod primary_only_agent;
mod reasoning_and_variant;
mod reasoning_without_model;
pub(crate) mod remote_source;
mod reserved_option;
mod sandbox_conflict;
mod secret_in_plan;
mod shadowed_preset_route;
mod skill_over_budget;
mod subagent_as_primary;
pub(crate) mod syntax_error;
pub(crate) mod too_large;
pub(crate) mod too_many_findings;
mod tools_unsupported;
pub(crate) mod unexpanded_reference;
mod unknown_agent;
pub(crate) mod unknown_key;
mod unknown_model;
mod unknown_preset;
mod unknown_tool;
mod unmatchable_pattern;
pub(crate) mod unmatched_path;
mod unpriced_route;
mod unreachable_agent;
pub(crate) mod unreadable_file;
mod unrunnable_workflow;
pub(crate) mod unset_variable;
mod unsupported_reasoning;
mod unsupported_transport;
mod untrusted_setting;
mod unusable_provider;
mod workflow_bounds;

// `raised` rules are reported by the stage that meets the fault; `checked` ones read the `Team`.
rules! {
    raised: [
        duplicate_key, invalid_catalog, invalid_skill, legacy_key, literal_credential, no_config,
        outside_worktree, remote_source, syntax_error, too_many_findings, unexpanded_reference, unknown_key,

        unmatched_path, unreadable_file, unset_variable,
    ],
    checked: [
        ambiguous_skill, dead_grant, denied_delegate, dependency_cycle, depth_exhausted,
        disabled_agent, duplicate_agent, duplicate_node, headless_ask, hidden_task, ignored_setting,
        inactive_preset_route, invalid_model_selection, invalid_output_schema, invalid_value,
        looker_without_vision, missing_category, missing_dependency, missing_key, missing_skill,
        near_miss_key, no_route, node_target, null_preset, overridden_rule, parallel_above_capacity,
        parallel_editors, preset_unknown_agent, primary_only_agent, reasoning_and_variant,
        reasoning_without_model, reserved_option, sandbox_conflict, secret_in_plan,
        shadowed_preset_route, skill_over_budget, subagent_as_primary, too_large,
        tools_unsupported,
        unknown_agent, unknown_model, unknown_preset, unknown_tool, unmatchable_pattern,
        unpriced_route,
        unreachable_agent, unrunnable_workflow, unsupported_reasoning, unsupported_transport,
        untrusted_setting, unusable_provider, workflow_bounds,
    ],
}

/// Whether more findings would be shown. Finding the name that was meant is too slow to waste.
pub(crate) fn has_room(findings: &[Diagnostic]) -> bool {
    findings.len() <= crate::findings::MOST
}

/// Each name that was seen before, with its span and the span of its first appearance.
fn repeats<'a>(
    names: impl Iterator<Item = (&'a str, Span)>,
) -> impl Iterator<Item = (&'a str, Span, Span)> {
    let mut first = HashMap::new();
    names.filter_map(move |(name, span)| {
        let first = *first.entry(name).or_insert(span);
        (first != span).then_some((name, span, first))
    })
}
