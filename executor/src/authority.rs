//! What one session holds. A child's is cut from its parent's, so it can never be more.

use std::collections::BTreeSet;
use std::rc::Rc;

use zuno_schema::AgentName;
use zuno_schema::event::ToolIdentity;
use zuno_schema::permission::hiding;
use zuno_schema::plan::Agent;
use zuno_schema::tool::Tool;

use crate::mcp::McpTool;
use crate::run::Setup;

#[derive(Clone)]
pub(crate) struct Authority<'a> {
    pub name: AgentName,
    pub agent: &'a Agent,
    /// From the primary agent down. Their denies bind this session too.
    pub ancestors: Vec<(AgentName, &'a Agent)>,
    pub tools: BTreeSet<Tool>,
    pub mcp: Vec<Rc<McpTool>>,
}

impl<'a> Authority<'a> {
    pub(crate) fn primary(setup: &'a Setup, name: &AgentName) -> Self {
        let agent = &setup.plan.agents[name];
        let tools = agent.tools.clone();
        Self { name: name.clone(), agent, ancestors: Vec::new(), tools, mcp: setup.servers.tools() }
            .narrowed(setup)
    }

    pub(crate) fn child(&self, setup: &Setup, name: &AgentName, agent: &'a Agent) -> Self {
        let mut ancestors = self.ancestors.clone();
        ancestors.push((self.name.clone(), self.agent));
        let tools = &self.tools & &agent.tools;
        Self { name: name.clone(), agent, ancestors, tools, mcp: self.mcp.clone() }.narrowed(setup)
    }

    fn narrowed(mut self, setup: &Setup) -> Self {
        let agent = self.agent;
        self.mcp.retain(|it| {
            agent.mcp.covers(&it.server, &it.spec.name)
                && hiding(&agent.rules, &it.spec.name).is_none()
        });
        if self.ancestors.len() >= setup.plan.limits.subagent_depth.count() {
            self.tools.retain(|tool| !tool.starts_children());
        }
        if !self.tools.iter().any(|tool| tool.starts_children()) {
            self.tools.retain(|tool| !tool.manages_jobs());
        }
        if self.tools.contains(&Tool::Shell) && setup.sandbox.confinement(self.can_edit()).is_err()
        {
            self.tools.remove(&Tool::Shell);
        }
        self
    }

    /// Drops the MCP tools whose schema is no longer what the parent saw.
    pub(crate) async fn refresh(&mut self, setup: &Setup) {
        let current = setup.servers.current(&self.mcp).await;
        self.mcp.retain(|tool| current.contains(&tool.identity()));
    }

    /// A session that is taken up again gets nothing that it did not start with.
    pub(crate) fn keep_only(&mut self, frozen: &[ToolIdentity]) {
        self.tools
            .retain(|tool| frozen.iter().any(|it| it.schema.is_none() && it.name == tool.name()));
        self.mcp.retain(|tool| frozen.contains(&tool.identity()));
    }

    pub(crate) fn identities(&self) -> Vec<ToolIdentity> {
        let native =
            self.tools.iter().map(|tool| ToolIdentity { name: tool.to_string(), schema: None });
        native.chain(self.mcp.iter().map(|tool| tool.identity())).collect()
    }

    pub(crate) fn can_edit(&self) -> bool {
        self.tools.iter().any(|tool| tool.changes_files())
    }
}
