//! Freezes agents and the council.

use std::collections::BTreeSet;

use zuno_schema::Bounded;
use zuno_schema::config::AgentMode;
use zuno_schema::permission::PermissionMode;
use zuno_schema::plan::{self, McpGrants, PromptPart, Routes};

use crate::builtin::{COUNCIL_SEATS, SEAT_PROMPT, SYNTHESIS_PROMPT};
use crate::resolve::Agent;
use crate::resolve::authority::plain;

pub(crate) fn agent(agent: &Agent, routes: Routes) -> plan::Agent {
    let authority = &agent.authority;
    plan::Agent {
        description: agent.description().to_owned(),
        mode: agent.mode,
        routes,
        steps: agent.config.steps.unwrap_or(Bounded::nearest(200)),
        tools: authority.tools().collect(),
        with_a_person: authority.with_a_person().collect(),
        not_provided: authority.not_provided.clone(),
        mcp: authority.mcp_grants(),
        delegates: agent.delegates.clone(),
        required_skills: agent.config.required_skills.clone().unwrap_or_default(),
        prompt: agent.prompt(),
        permission_mode: authority.mode,
        rules: plain(&authority.rules).cloned().collect(),
        trusted_rules: plain(&authority.trusted_rules).cloned().collect(),
    }
}

/// The built-in council. Its bounds are those of "Council" in the Zuno orchestration guide.
pub(super) fn council(synthesis_routes: Routes) -> plan::Council {
    plan::Council {
        seats: COUNCIL_SEATS.map(Into::into).into(),
        quorum: Bounded::nearest(2),
        max_parallel: Bounded::nearest(3),
        deadline_ms: Bounded::nearest(600_000),
        synthesis_timeout_ms: Bounded::nearest(60_000),
        seat_prompt: SEAT_PROMPT.trim().to_owned(),
        synthesis: plan::Agent {
            description: "Turns the council's reports into one answer.".to_owned(),
            mode: AgentMode::Subagent,
            routes: synthesis_routes,
            steps: Bounded::nearest(1),
            tools: BTreeSet::new(),
            with_a_person: BTreeSet::new(),
            not_provided: BTreeSet::new(),
            mcp: McpGrants::default(),
            delegates: BTreeSet::new(),
            required_skills: Vec::new(),
            prompt: vec![PromptPart::new("built-in council synthesis", SYNTHESIS_PROMPT.trim())],
            permission_mode: PermissionMode::default(),
            rules: Vec::new(),
            trusted_rules: Vec::new(),
        },
    }
}
