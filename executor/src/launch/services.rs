//! Fills in the settings of the language servers and the web search that a run can come to use.

use std::collections::BTreeSet;

use zuno_providers::credentials::References;
use zuno_schema::plan::Plan;
use zuno_schema::tool::Tool;
use zuno_tools::native::SearchService;

use crate::refusal::Refusal;
use crate::run::Services;

/// `tools` are those that some session could hold. This reads files, so it blocks.
pub(super) fn prepare(
    plan: &Plan,
    tools: &BTreeSet<Tool>,
    references: References<'_>,
) -> Result<Services, Refusal> {
    let mut services = Services::default();
    let missing = |lack, what: &str| Refusal::Missing(vec![format!("{lack} for {what}")]);
    if tools.contains(&Tool::Lsp) {
        for (id, server) in &plan.lsp {
            let added =
                services.language_servers.add(id, server, |template| references.fill(template));
            added.map_err(|lack| missing(lack, &format!("language server `{id}`")))?;
        }
    }
    if tools.contains(&Tool::WebSearch)
        && let Some(settings) = &plan.web_search
    {
        let search = SearchService::new(settings, |template| references.fill(template));
        services.web_search = Some(search.map_err(|lack| missing(lack, "`web_search`"))?);
    }
    Ok(services)
}
