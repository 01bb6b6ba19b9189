//! What one session holds. A child's is cut from its parent's, so it can never be more.
//!
//! See "Child capability ceiling and required Skills" in the Zuno orchestration guide.

use std::collections::BTreeSet;
use std::sync::Arc;

use zuno_schema::AgentName;
use zuno_schema::delegation::{Group, NotADelegate};
use zuno_schema::event::ToolIdentity;
use zuno_schema::plan::{Agent, Plan};
use zuno_schema::tool::Tool;
use zuno_tools::mcp::{McpTool, Servers};
use zuno_tools::{Access, Gate, Workspace};

use crate::ask::Presence;

#[derive(Clone)]
pub(crate) struct Authority<'a> {
    pub plan: &'a Plan,
    /// Where it works, which for isolated work is a checkout.
    pub workspace: Arc<Workspace>,
    pub name: AgentName,
    pub agent: &'a Agent,
    /// From the primary agent down. Their denies, asks and `strict` bind this session too.
    pub ancestors: Vec<(AgentName, &'a Agent)>,
    pub tools: BTreeSet<Tool>,
    pub mcp: Vec<Arc<McpTool>>,
    pub presence: Presence,
}

impl<'a> Authority<'a> {
    /// `name` must be an agent of `plan`.
    pub(crate) fn primary(
        plan: &'a Plan,
        workspace: &Arc<Workspace>,
        name: &AgentName,
        mcp: Vec<Arc<McpTool>>,
    ) -> Self {
        let (name, agent) = (name.clone(), &plan.agents[name]);
        let (workspace, tools) = (workspace.clone(), agent.tools.clone());
        Self {
            plan,
            workspace,
            name,
            agent,
            ancestors: Vec::new(),
            tools,
            mcp,
            presence: Presence::Nobody,
        }
        .narrowed()
    }

    /// Adds the tools that the agent has only while a person is present.
    pub(crate) fn with(mut self, presence: Presence) -> Self {
        self.presence = presence;
        self.tools.extend(self.agent.with_a_person.iter().filter(|tool| presence.offers(**tool)));
        self.narrowed()
    }

    /// `name` must be an agent of the plan.
    pub(crate) fn child(&self, name: &AgentName) -> Self {
        self.child_as(name, &self.plan.agents[name])
    }

    /// For an agent that the plan defines elsewhere, such as a council's synthesis.
    pub(crate) fn child_as(&self, name: &AgentName, agent: &'a Agent) -> Self {
        let mut child = Self { name: name.clone(), agent, ..self.clone() };
        child.ancestors.push((self.name.clone(), self.agent));
        child.tools.retain(|tool| {
            agent.tools.contains(tool)
                || (self.presence.offers(*tool) && agent.with_a_person.contains(tool))
        });
        child.narrowed()
    }

    fn narrowed(mut self) -> Self {
        let agent = self.agent;
        self.mcp.retain(|tool| {
            agent.mcp.covers(&tool.server, &tool.id) && agent.hiding(&tool.id).is_none()
        });
        if self.is_at_depth_limit() {
            self.tools.retain(|tool| !tool.starts_children());
        }
        if !self.tools.iter().any(|tool| tool.starts_children()) {
            self.tools.retain(|tool| !tool.manages_jobs());
        }
        if self.tools.contains(&Tool::Shell) && self.workspace.confinement(self.can_edit()).is_err()
        {
            self.tools.remove(&Tool::Shell);
        }
        if !self.tools.contains(&Tool::Shell) {
            self.tools.remove(&Tool::Bg);
        }
        self
    }

    pub(crate) fn is_at_depth_limit(&self) -> bool {
        self.ancestors.len() >= self.plan.limits.subagent_depth.count()
    }

    pub(crate) fn can_edit(&self) -> bool {
        self.tools.iter().any(|tool| tool.changes_files())
    }

    /// The ancestors, and last its own agent.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = (&AgentName, &'a Agent)> {
        let ancestors = self.ancestors.iter().map(|(name, agent)| (name, *agent));
        ancestors.chain([(&self.name, self.agent)])
    }

    pub(crate) fn gate(&self, grants_asks: bool) -> Gate {
        Gate::new(self.workspace.clone(), self.lineage(), grants_asks)
    }

    /// What its gate must allow for it to start `group`, which must be in the plan.
    pub(crate) fn accesses_to_start(&self, group: Group<'_>) -> Result<Vec<Access>, NotADelegate> {
        let members = group.members(self.plan).into_iter().map(AgentName::as_str);
        let needed = group.requirements(members, &self.agent.delegates)?.into_iter();
        Ok(needed.map(|needed| Access::text(needed.permission, needed.resource)).collect())
    }

    /// Drops the MCP tools whose schema is no longer what the parent saw.
    pub(crate) async fn drop_changed_tools(&mut self, servers: &Servers) {
        let mut current = Vec::new();
        for server in BTreeSet::from_iter(self.mcp.iter().map(|tool| &tool.server)) {
            current.extend(servers.current_tools(server).await);
        }
        self.mcp.retain(|tool| current.contains(&tool.identity()));
    }

    /// Drops every tool that is not in `frozen`, so that a resumed session gains none.
    pub(crate) fn keep_only(&mut self, frozen: &[ToolIdentity]) {
        self.tools.retain(|tool| frozen.contains(&native_identity(*tool)));
        self.mcp.retain(|tool| frozen.contains(&tool.identity()));
    }

    pub(crate) fn identities(&self) -> Vec<ToolIdentity> {
        let native = self.tools.iter().copied().map(native_identity);
        native.chain(self.mcp.iter().map(|tool| tool.identity())).collect()
    }
}

fn native_identity(tool: Tool) -> ToolIdentity {
    ToolIdentity { name: tool.to_string(), schema: None }
}
