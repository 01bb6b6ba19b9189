//! Everything that some work could come to use, found by following every delegation that it could
//! make. Preflight checks it, and reuse compares it.

use std::collections::{BTreeSet, HashSet};

use zuno_schema::delegation::Group;
use zuno_schema::plan::{Action, Command, Council, Node, Routing, Workflow, with_members};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, ModelId, ServerName};

use crate::authority::Authority;

/// The name of the agent that writes a council's answer.
pub(crate) const SYNTHESIS_AGENT: &str = "council-synth";

#[derive(Default)]
pub(crate) struct Reach<'a> {
    /// Every session that could start, in an order that depends only on the plan.
    pub sessions: Vec<(Authority<'a>, Routing)>,
    pub workflows: Vec<&'a Workflow>,
    pub councils: Vec<&'a Council>,
    visited: HashSet<(AgentName, ModelId, usize, BTreeSet<Tool>)>,
}

impl<'a> Reach<'a> {
    /// Adds a session, and all that it could start.
    pub(crate) fn add_session(&mut self, authority: Authority<'a>, routing: Routing) {
        self.sessions.push((authority.clone(), routing.clone()));
        for model in routing.all().map(|route| &route.model) {
            let (name, depth) = (authority.name.clone(), authority.ancestors.len());
            let is_new = self.visited.insert((name, model.clone(), depth, authority.tools.clone()));
            if is_new && authority.plan.models[model].tool_call {
                self.add_children(&authority, model);
            }
        }
    }

    fn add_children(&mut self, parent: &Authority<'a>, model: &ModelId) {
        let plan = parent.plan;
        if parent.tools.contains(&Tool::Task) {
            for name in &parent.agent.delegates {
                let routes = &plan.agents[name].routes;
                let selectable = routes.selectable.iter().cloned().map(Routing::from);
                for routing in routes.under(model).into_iter().chain(selectable) {
                    self.add_session(parent.child(name), routing);
                }
            }
        }
        if parent.tools.contains(&Tool::Workflow) {
            for name in plan.workflows.keys() {
                if parent.accesses_to_start(Group::Workflow(name)).is_ok() {
                    self.add_workflow(parent, name, model);
                }
            }
        }
        if parent.tools.contains(&Tool::CouncilRun) {
            for council in plan.councils.values() {
                self.add_council(parent, council, model);
            }
        }
    }

    /// Adds the nodes of a workflow that `parent`, on `model`, starts.
    pub(crate) fn add_workflow(&mut self, parent: &Authority<'a>, name: &str, model: &ModelId) {
        let plan = parent.plan;
        self.workflows.extend(plan.workflows.get(name));
        for node in plan.nodes_under(name) {
            if let Some(Action::Workflow(inner)) = &node.action {
                self.workflows.push(&plan.workflows[inner]);
            } else if let Some(routing) = plan.node_routing(node, model) {
                self.add_session(parent.child(&node.agent), routing);
            }
        }
    }

    /// The commands of the workflows.
    pub(crate) fn commands(&self) -> impl Iterator<Item = &'a Command> {
        let nodes = self.workflows.iter().flat_map(|workflow| with_members(&workflow.nodes));
        nodes.filter_map(Node::command)
    }

    /// Adds the seats and the synthesis of a council that `parent`, on `model`, convenes.
    pub(crate) fn add_council(
        &mut self,
        parent: &Authority<'a>,
        council: &'a Council,
        model: &ModelId,
    ) {
        self.councils.push(council);
        for seat in &council.seats {
            if let Some(routing) = parent.plan.agents[seat].routes.under(model) {
                self.add_session(parent.child(seat), routing);
            }
        }
        if let Some(routing) = council.synthesis.routes.under(model) {
            self.add_session(parent.child_as(&SYNTHESIS_AGENT.into(), &council.synthesis), routing);
        }
    }

    /// The models of the sessions, and the one that compacts their histories.
    pub(crate) fn models(&self) -> BTreeSet<ModelId> {
        let mut models = BTreeSet::new();
        for (authority, routing) in &self.sessions {
            let compaction = authority.plan.compaction.as_ref();
            let small = compaction.and_then(|compaction| compaction.routes.child.as_ref());
            let routes = routing.all().chain(small.map(|routing| &routing.route));
            models.extend(routes.map(|route| route.model.clone()));
        }
        models
    }

    /// The MCP servers whose tools some session could hold.
    pub(crate) fn servers(&self) -> BTreeSet<ServerName> {
        let mut servers = BTreeSet::new();
        for (authority, _) in &self.sessions {
            for server in authority.plan.mcp.keys() {
                if authority.lineage().all(|(_, agent)| agent.mcp.may_use(server)) {
                    servers.insert(server.clone());
                }
            }
        }
        servers
    }
}
