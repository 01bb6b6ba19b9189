//! Finds the distinct routes of a plan, and what each one is used for.

use zuno_schema::json::Object;
use zuno_schema::plan::{Plan, Route, StructuredOutput};

/// A model with one set of parameters.
pub(crate) struct Target {
    pub route: Route,
    pub checks: Vec<Check>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Check {
    Text,
    /// A tool call, and a request that sends its result back.
    Tools {
        /// Where a run would send a schema beside tools, one of the route's.
        beside: Option<Object>,
    },
    /// An answer that matches the `output` schema of this node, and of any other that has the same.
    Schema {
        node: String,
        schema: Object,
    },
}

impl Check {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Tools { .. } => "tools",
            Self::Schema { .. } => "schema",
        }
    }

    fn schema(&self) -> Option<&Object> {
        match self {
            Self::Schema { schema, .. } => Some(schema),
            Self::Text | Self::Tools { .. } => None,
        }
    }
}

/// Sorted by model and reasoning.
pub(crate) fn targets(plan: &Plan) -> Vec<Target> {
    let mut targets = Vec::new();
    for route in plan.routes() {
        add(&mut targets, route, Check::Text);
    }
    let with_tools =
        plan.agents.values().filter(|agent| !agent.tools.is_empty() || !agent.mcp.is_empty());
    let of_categories = plan.categories.values().flat_map(|routing| routing.all());
    for route in with_tools.flat_map(|agent| agent.routes.all()).chain(of_categories) {
        if plan.models[&route.model].tool_call {
            add(&mut targets, route, Check::Tools { beside: None });
        }
    }
    for node in plan.nodes().filter(|node| node.runner().is_some()) {
        let Some(schema) = &node.output else { continue };
        // A node without a route of its own inherits from whichever model starts its workflow.
        for routing in plan.models.keys().filter_map(|parent| plan.node_routing(node, parent)) {
            for route in routing.all() {
                let check = Check::Schema { node: node.id.to_string(), schema: schema.clone() };
                add(&mut targets, route, check);
            }
        }
    }
    for Target { route, checks } in &mut targets {
        let schema = checks.iter().find_map(Check::schema).cloned();
        if plan.models[&route.model].structured_output == StructuredOutput::Always
            && let [_, Check::Tools { beside }, ..] = &mut checks[..]
        {
            *beside = schema;
        }
    }
    targets.sort_by_key(|target| (target.route.model.clone(), target.route.reasoning.clone()));
    targets
}

fn add(targets: &mut Vec<Target>, route: &Route, check: Check) {
    let is_same = |target: &&mut Target| {
        target.route.model == route.model && target.route.parameters == route.parameters
    };
    let Some(target) = targets.iter_mut().find(is_same) else {
        return targets.push(Target { route: route.clone(), checks: vec![check] });
    };
    let is_known = |known: &Check| known.name() == check.name() && known.schema() == check.schema();
    if !target.checks.iter().any(is_known) {
        target.checks.push(check);
    }
}
