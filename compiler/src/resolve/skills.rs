//! What skills may take from a context.

use zuno_schema::plan::SkillBudget;

use super::Team;
use crate::catalog::Model;
use crate::skills::Skill;

impl Team {
    pub(crate) fn skills_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Skill> {
        self.skills.iter().filter(move |skill| skill.frozen.name.as_str() == name)
    }

    pub(crate) fn skill_budget(&self, model: &Model) -> SkillBudget {
        let config = self.config().skills.clone().unwrap_or_default();
        let index = model.context().map_or(2000, |context| (context / 50).min(10_000));
        let loaded = model.context().map_or(8000, |context| (context / 10).clamp(2000, 32_000));
        SkillBudget {
            index_tokens: match config.include_instructions {
                Some(false) => 0,
                _ => config.max_context_tokens.map_or(index, |tokens| tokens.get()),
            },
            loaded_tokens: config.max_selected_context_tokens.map_or(loaded, |tokens| tokens.get()),
        }
    }
}
