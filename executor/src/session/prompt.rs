//! Assembles a session's system prompt from the plan and its `session_started` event.

use zuno_schema::config::Exposure;
use zuno_schema::estimate_tokens;
use zuno_schema::event::{Cause, SessionStarted};
use zuno_schema::plan::{Agent, Plan, PromptPart, Sentences, Skill};
use zuno_schema::tool::Tool;

/// The agent's prompt, the instructions, the preloaded skills, and the list of the other skills.
pub fn system_prompt(plan: &Plan, session: &SessionStarted) -> Vec<PromptPart> {
    let sentences = &plan.wording.sentences;
    let mut parts = agent_of(plan, session).map(|agent| agent.prompt.clone()).unwrap_or_default();
    for PromptPart { origin, text } in &plan.instructions {
        let text = sentences.instructions.fill(&[("source", origin), ("text", text)]);
        parts.push(PromptPart::new(origin, text));
    }
    for PromptPart { origin: server, text } in &session.server_instructions {
        let text = sentences.server_instructions.fill(&[("server", server), ("text", text)]);
        parts.push(PromptPart::new(format!("MCP server {server}"), text));
    }
    let (loaded, mut others): (Vec<_>, Vec<_>) =
        plan.skills.iter().partition(|skill| session.skills.contains(&skill.name));
    for Skill { name, source, body, .. } in loaded {
        let text = sentences.skill.fill(&[("name", name), ("body", body)]);
        parts.push(PromptPart::new(format!("skill {name} ({source})"), text));
    }
    let is_held = |name: &str| session.tools.iter().any(|tool| tool.name == name);
    others.retain(|skill| skill.missing_tool(is_held).is_none());
    if is_held(Tool::Skill.name())
        && let Some(model) = plan.models.get(&session.routing.route.model)
    {
        parts.extend(skill_index(sentences, others, model.skill_budget.index_tokens));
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

fn skill_index(
    sentences: &Sentences,
    mut skills: Vec<&Skill>,
    max_tokens: u64,
) -> Option<PromptPart> {
    skills.retain(|skill| skill.exposure == Exposure::Index);
    if max_tokens == 0 || skills.is_empty() {
        return None;
    }
    let mut text = sentences.skill_index.as_str().to_owned();
    for Skill { name, description, .. } in skills {
        let line = sentences.list_entry.fill(&[("name", name), ("description", description)]);
        text.push('\n');
        if estimate_tokens(text.len() + line.len()) > max_tokens {
            text += sentences.skill_index_cut.as_str();
            break;
        }
        text += &line;
    }
    Some(PromptPart::new("skill index", text))
}
