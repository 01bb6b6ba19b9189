//! The nodes of a run's workflows, as boxes and arrows.

use zuno_diagnostics::text::shorten;
use zuno_executor::SavedRun;
use zuno_executor::state::SessionState;
use zuno_schema::WorkflowName;
use zuno_schema::event::{Caller, Cause, Instance, Target, is_inside};
use zuno_schema::plan::Workflow;

use super::parts::Text;
use crate::view::standing::Standing;
use crate::view::workflow;

/// The size of a node's box, and of the cell of the grid that it sits in.
const BOX: (usize, usize) = (170, 46);
const CELL: (usize, usize) = (220, 62);

/// A graph for the run's own workflow, and for each that a model started.
pub(super) fn workflows(run: &SavedRun) -> impl Iterator<Item = String> {
    let mut started: Vec<(&Option<Caller>, &WorkflowName)> = Vec::new();
    if let Target::Workflow(name) = &run.state.started.target {
        started.push((&None, name));
    }
    for session in run.state.sessions.values() {
        if let Cause::Node { caller, workflow, .. } = &session.started.cause
            && !started.contains(&(caller, workflow))
        {
            started.push((caller, workflow));
        }
    }
    started.into_iter().filter_map(|(caller, name)| {
        let graph = dag(run, caller, run.plan.workflows.get(name)?);
        Some(format!("<h2>Workflow {}</h2>\n<div class=\"scroll\">{graph}</div>\n", Text(name)))
    })
}

fn dag(run: &SavedRun, caller: &Option<Caller>, workflow: &Workflow) -> String {
    let stages = workflow::stages(&workflow.nodes);
    let corner = |index: usize| {
        let row = stages[..index].iter().filter(|stage| **stage == stages[index]).count();
        (stages[index] * CELL.0 + 2, row * CELL.1 + 2)
    };
    let mut shapes = String::new();
    for (index, dependencies) in workflow.dependencies().iter().enumerate() {
        for before in dependencies {
            shapes += &edge(corner(*before), corner(index));
        }
    }
    for (index, node) in workflow.nodes.iter().enumerate() {
        let ended = run.state.nodes.get(&(caller.clone(), node.id.clone()));
        let begun = run.state.sessions.values().find(|session| {
            let cause = &session.started.cause;
            (cause.caller(), cause.node()) == (caller.as_ref(), Some(&node.id))
        });
        let is_inside_node = |session: &SessionState| {
            let cause = &session.started.cause;
            cause.caller() == caller.as_ref()
                && cause.node().is_some_and(|path| is_inside(path, &node.id))
        };
        let instance = Instance::new(caller.clone(), node.id.clone());
        let status = match (ended, begun) {
            (Some(node), _) => node.result.outcome.status.to_string(),
            (None, Some(session)) => Standing::of_session(session, run.live).to_string(),
            (None, None)
                if run.state.steps().get(&instance).is_some()
                    || run.state.sessions.values().any(is_inside_node) =>
            {
                Standing::of_instance(&run.state, &instance, run.live).to_string()
            }
            (None, None) => "pending".to_owned(),
        };
        let (x, y) = corner(index);
        shapes += &format!(
            "<g class=\"{status}\" transform=\"translate({x} {y})\"><title>{}</title><rect width=\"{}\" height=\"{}\" rx=\"6\"/>\
             <text x=\"10\" y=\"19\">{}</text><text class=\"small\" x=\"10\" y=\"36\">{} · {status}</text></g>\n",
            Text(&node.id),
            BOX.0,
            BOX.1,
            Text(shorten(&node.id, 18)),
            Text(shorten(&workflow::runner(node), 13)),
        );
    }
    let (width, height) = (0..stages.len())
        .map(corner)
        .fold((0, 0), |(w, h), (x, y)| (w.max(x + BOX.0 + 2), h.max(y + CELL.1)));
    format!(
        "<svg width=\"{width}\" height=\"{height}\" role=\"img\" aria-label=\"The workflow's nodes and their dependencies\">\n{shapes}</svg>"
    )
}

/// An edge that skips a column passes between the rows, where it cannot seem to leave another box.
fn edge((x1, y1): (usize, usize), (x2, y2): (usize, usize)) -> String {
    let gap = CELL.0 - BOX.0;
    let curve = |x: usize, from: usize, to: usize| {
        format!("C{0} {from} {0} {to} {1} {to}", x + gap / 2, x + gap)
    };
    let (x1, between_rows) = (x1 + BOX.0, y1 + BOX.1.midpoint(CELL.1));
    let (y1, y2) = (y1 + BOX.1 / 2, y2 + BOX.1 / 2);
    let way = match x2 - gap {
        last if last == x1 => curve(x1, y1, y2),
        last => {
            format!("{} H{last} {}", curve(x1, y1, between_rows), curve(last, between_rows, y2))
        }
    };
    format!("<path d=\"M{x1} {y1} {way} m-7 -4 l7 4 l-7 4\"/>\n")
}
