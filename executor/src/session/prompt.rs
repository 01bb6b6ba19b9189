//! Assembles a session's system prompt from the plan alone.

use zuno_schema::config::Exposure;
use zuno_schema::estimate_tokens;
use zuno_schema::event::{Cause, SessionStarted};
use zuno_schema::plan::{Agent, Plan, PromptPart, Skill};
use zuno_schema::tool::Tool;

/// The agent's prompt, the instructions, the preloaded skills, and the list of the other skills.
pub fn system_prompt(plan: &Plan, session: &SessionStarted) -> Vec<PromptPart> {
    let mut parts = agent_of(plan, session).map(|agent| agent.prompt.clone()).unwrap_or_default();
    parts.extend(plan.instructions.iter().map(|PromptPart { origin, text }| {
        PromptPart::new(
            origin,
            format!("<instructions source=\"{origin}\">\n{text}\n</instructions>"),
        )
    }));
    let (loaded, others): (Vec<_>, Vec<_>) =
        plan.skills.iter().partition(|it| session.skills.contains(&it.name));
    parts.extend(loaded.into_iter().map(|Skill { name, source, body, .. }| {
        PromptPart::new(
            format!("skill {name} ({source})"),
            format!("<skill name=\"{name}\">\n{body}\n</skill>"),
        )
    }));
    if session.tools.iter().any(|tool| tool.name == Tool::Skill.name()) {
        let model = plan.models.get(&session.routing.route.model);
        parts
            .extend(skill_index(&others, model.map_or(0, |model| model.skill_budget.index_tokens)));
    }
    parts.retain(|part| !part.text.trim().is_empty());
    parts
}

fn agent_of<'a>(plan: &'a Plan, session: &SessionStarted) -> Option<&'a Agent> {
    match session.cause {
        Cause::Synthesis { .. } => plan.councils.values().next().map(|council| &council.synthesis),
        _ => plan.agents.get(&session.agent),
    }
}

fn skill_index(skills: &[&Skill], budget: u64) -> Option<PromptPart> {
    let mut text =
        "Skills that you can load with the `skill` tool when one fits your task:".to_owned();
    let listed: Vec<_> = skills.iter().filter(|skill| skill.exposure == Exposure::Index).collect();
    for skill in &listed {
        let line = format!("\n- {}: {}", skill.name, skill.description);
        if estimate_tokens(text.len() + line.len()) > budget {
            text += "\nThere are more; the tool's `list` action shows them.";
            break;
        }
        text += &line;
    }
    (budget > 0 && !listed.is_empty()).then(|| PromptPart::new("skill index", text))
}
