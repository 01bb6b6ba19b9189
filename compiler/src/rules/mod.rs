//! The rules that read the resolved team, one to a file.
//!
//! A rule's id is its file's name, its fixture folder and its anchor in the manual. Rules do no
//! I/O. Those that an earlier stage raises are in the module `raised`; [`all`] lists both kinds.

mod ambiguous_skill;
mod const_in_output;
mod dead_grant;
mod denied_delegate;
mod dependency_cycle;
mod depth_exhausted;
mod disabled_agent;
mod duplicate_node;
mod headless_ask;
mod hidden_task;
mod ignored_rejection;
mod ignored_setting;
mod inactive_preset_route;
mod incomplete_language_server;
mod invalid_input_schema;
mod invalid_model_selection;
mod invalid_output_schema;
mod looker_without_vision;
mod mentions;
mod missing_category;
mod missing_dependency;
pub(crate) mod missing_key;
mod missing_skill;
mod misspelt_command;
mod misspelt_variable;
mod no_route;
mod node_target;
mod null_preset;
mod overridden_rule;
mod parallel_above_capacity;
mod parallel_editors;
mod preset_unknown_agent;
mod primary_only_agent;
mod reasoning_and_variant;
mod reasoning_without_model;
mod recursive_workflow;
mod reserved_option;
mod sandbox_conflict;
mod secret_in_plan;
mod sessions_above_budget;
mod shadowed_preset_route;
mod skill_over_budget;
mod subagent_as_primary;
mod tools_unsupported;
mod unapproved_command;
pub(crate) mod unknown_agent;
mod unknown_effort;
mod unknown_model;
mod unknown_model_age;
mod unknown_preset;
mod unknown_tool;
pub(crate) mod unknown_workflow;
mod unmatchable_pattern;
mod unpriced_route;
mod unreachable_agent;
mod unreachable_round;
mod unrunnable_workflow;
mod unsupported_reasoning;
mod unsupported_transport;
mod unusable_command;
mod unusable_provider;
mod unusable_skill;
mod unused_input;
mod workflow_bounds;
mod wrong_surface;

use zuno_diagnostics::Rule;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::{raised, typing};

/// A rule, and the function that looks for its faults.
type Check = (&'static Rule, fn(&Team, &mut Findings<'_>));

/// The rules that only an earlier stage, or the checker of expressions, reports.
static RAISED: &[&Rule] = &[
    &raised::constant_condition::RULE,
    &raised::duplicate_key::RULE,
    &raised::foreign_credential::RULE,
    &raised::invalid_catalog::RULE,
    &raised::invalid_skill::RULE,
    &raised::invalid_stand_in::RULE,
    &raised::legacy_key::RULE,
    &raised::literal_credential::RULE,
    &raised::look_alike::RULE,
    &raised::loosened_guard::RULE,
    &raised::maybe_absent::RULE,
    &raised::no_config::RULE,
    &raised::not_in_enum::RULE,
    &raised::outside_worktree::RULE,
    &raised::prose_comparison::RULE,
    &raised::remote_source::RULE,
    &raised::syntax_error::RULE,
    &raised::too_large::RULE,
    &raised::too_many_findings::RULE,
    &raised::unexpanded_reference::RULE,
    &raised::unknown_key::RULE,
    &raised::unknown_name::RULE,
    &raised::unknown_option::RULE,
    &raised::unmatched_path::RULE,
    &raised::unreadable_file::RULE,
    &raised::unset_variable::RULE,
    &raised::untrusted_setting::RULE,
    &raised::wrong_type::RULE,
];

/// The rules that are checked once the team is resolved.
static CHECKS: &[Check] = &[
    (&ambiguous_skill::RULE, ambiguous_skill::check),
    (&const_in_output::RULE, const_in_output::check),
    (&dead_grant::RULE, dead_grant::check),
    (&denied_delegate::RULE, denied_delegate::check),
    (&dependency_cycle::RULE, dependency_cycle::check),
    (&depth_exhausted::RULE, depth_exhausted::check),
    (&disabled_agent::RULE, disabled_agent::check),
    (&raised::duplicate_agent::RULE, check_agent_names),
    (&duplicate_node::RULE, duplicate_node::check),
    (&headless_ask::RULE, headless_ask::check),
    (&hidden_task::RULE, hidden_task::check),
    (&incomplete_language_server::RULE, incomplete_language_server::check),
    (&ignored_rejection::RULE, ignored_rejection::check),
    (&ignored_setting::RULE, ignored_setting::check),
    (&inactive_preset_route::RULE, inactive_preset_route::check),
    (&invalid_input_schema::RULE, invalid_input_schema::check),
    (&invalid_model_selection::RULE, invalid_model_selection::check),
    (&invalid_output_schema::RULE, invalid_output_schema::check),
    // After the schemas, since a faulty one gives no type.
    (&raised::invalid_expression::RULE, typing::check),
    (&raised::invalid_value::RULE, check_values),
    (&looker_without_vision::RULE, looker_without_vision::check),
    (&raised::misplaced_key::RULE, check_node_keys),
    (&missing_category::RULE, missing_category::check),
    (&missing_dependency::RULE, missing_dependency::check),
    (&missing_key::RULE, missing_key::check),
    (&missing_skill::RULE, missing_skill::check),
    (&misspelt_command::RULE, misspelt_command::check),
    (&misspelt_variable::RULE, misspelt_variable::check),
    (&raised::near_miss_key::RULE, check_new_names),
    (&no_route::RULE, no_route::check),
    (&node_target::RULE, node_target::check),
    (&null_preset::RULE, null_preset::check),
    (&overridden_rule::RULE, overridden_rule::check),
    (&parallel_above_capacity::RULE, parallel_above_capacity::check),
    (&parallel_editors::RULE, parallel_editors::check),
    (&preset_unknown_agent::RULE, preset_unknown_agent::check),
    (&primary_only_agent::RULE, primary_only_agent::check),
    (&reasoning_and_variant::RULE, reasoning_and_variant::check),
    (&reasoning_without_model::RULE, reasoning_without_model::check),
    (&recursive_workflow::RULE, recursive_workflow::check),
    (&reserved_option::RULE, reserved_option::check),
    (&sandbox_conflict::RULE, sandbox_conflict::check),
    (&secret_in_plan::RULE, secret_in_plan::check),
    (&sessions_above_budget::RULE, sessions_above_budget::check),
    (&shadowed_preset_route::RULE, shadowed_preset_route::check),
    (&skill_over_budget::RULE, skill_over_budget::check),
    (&subagent_as_primary::RULE, subagent_as_primary::check),
    (&tools_unsupported::RULE, tools_unsupported::check),
    (&unapproved_command::RULE, unapproved_command::check),
    (&unknown_agent::RULE, unknown_agent::check),
    (&unknown_effort::RULE, unknown_effort::check),
    (&unknown_model::RULE, unknown_model::check),
    (&unknown_model_age::RULE, unknown_model_age::check),
    (&unknown_preset::RULE, unknown_preset::check),
    (&unknown_tool::RULE, unknown_tool::check),
    (&unknown_workflow::RULE, unknown_workflow::check),
    (&unreachable_round::RULE, unreachable_round::check),
    (&unmatchable_pattern::RULE, unmatchable_pattern::check),
    (&unpriced_route::RULE, unpriced_route::check),
    (&unreachable_agent::RULE, unreachable_agent::check),
    (&unrunnable_workflow::RULE, unrunnable_workflow::check),
    (&unsupported_reasoning::RULE, unsupported_reasoning::check),
    (&unsupported_transport::RULE, unsupported_transport::check),
    (&unusable_provider::RULE, unusable_provider::check),
    (&unusable_command::RULE, unusable_command::check),
    (&unusable_skill::RULE, unusable_skill::check),
    (&unused_input::RULE, unused_input::check),
    (&workflow_bounds::RULE, workflow_bounds::check),
    (&wrong_surface::RULE, wrong_surface::check),
];

/// Every rule, sorted by id.
pub fn all() -> Vec<&'static Rule> {
    let checked = CHECKS.iter().map(|(rule, _)| *rule);
    let mut all: Vec<_> = RAISED.iter().copied().chain(checked).collect();
    all.sort_by_key(|rule| rule.id);
    all
}

/// Checks `team` against every rule.
pub(crate) fn lint(team: &Team, out: &mut Findings<'_>) {
    for (_, check) in CHECKS {
        out.start_rule();
        check(team, out);
    }
}

fn check_agent_names(team: &Team, out: &mut Findings<'_>) {
    let key_of = |name: &str| Some(team.agents.get(name)?.key.as_str());
    out.extend(raised::duplicate_agent::check_names(&team.written, key_of));
}

fn check_values(team: &Team, out: &mut Findings<'_>) {
    out.extend(raised::invalid_value::check(&team.written));
}

fn check_node_keys(team: &Team, out: &mut Findings<'_>) {
    out.extend(raised::misplaced_key::check_nodes(&team.written));
}

fn check_new_names(team: &Team, out: &mut Findings<'_>) {
    out.extend(raised::near_miss_key::check_agent_names(&team.written));
    let with_models = team.catalog.models().map(|model| model.provider_id.as_str()).collect();
    out.extend(raised::near_miss_key::check_provider_names(&team.written, &with_models));
}
