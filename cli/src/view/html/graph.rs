//! The nodes of a run's workflows, as boxes and arrows.

use maud::{Markup, html};
use zuno_diagnostics::text::shorten;
use zuno_executor::SavedRun;
use zuno_schema::WorkflowName;
use zuno_schema::event::{Caller, Cause, Instance, Target, is_inside};
use zuno_schema::plan::{Node, Workflow};

use crate::view::standing::Standing;
use crate::view::workflow;

/// The size of a node's box, and of the cell of the grid that it sits in.
const BOX: (usize, usize) = (170, 46);
const CELL: (usize, usize) = (220, 62);

/// A graph for the run's own workflow, and for each that a model started.
pub(super) fn workflows(run: &SavedRun) -> impl Iterator<Item = Markup> {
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
        Some(html! { h2 { "Workflow " (name) } div.scroll { (graph) } })
    })
}

fn dag(run: &SavedRun, caller: &Option<Caller>, workflow: &Workflow) -> Markup {
    let stages = workflow::stages(&workflow.nodes);
    let corners = Vec::from_iter(stages.iter().enumerate().map(|(index, stage)| {
        let row = stages[..index].iter().filter(|earlier| *earlier == stage).count();
        (stage * CELL.0 + 2, row * CELL.1 + 2)
    }));
    let width = corners.iter().map(|(x, _)| x + BOX.0 + 2).max().unwrap_or(0);
    let height = corners.iter().map(|(_, y)| y + CELL.1).max().unwrap_or(0);
    html! {
        svg width=(width) height=(height) role="img"
            aria-label="The workflow's nodes and their dependencies"
        {
            @for (corner, dependencies) in corners.iter().zip(workflow.dependencies()) {
                @for before in dependencies {
                    path d=(edge(corners[before], *corner)) {}
                }
            }
            @for ((x, y), node) in corners.iter().zip(&workflow.nodes) {
                @let status = status(run, caller, node);
                g class=(status) transform={ "translate(" (x) " " (y) ")" } {
                    title { (node.id) }
                    rect width=(BOX.0) height=(BOX.1) rx="6" {}
                    text x="10" y="19" { (shorten(&node.id, 18)) }
                    text.small x="10" y="36" { (shorten(&workflow::runner(node), 13)) " · " (status) }
                }
            }
        }
    }
}

fn status(run: &SavedRun, caller: &Option<Caller>, node: &Node) -> String {
    if let Some(ended) = run.state.nodes.get(&(caller.clone(), node.id.clone())) {
        return ended.result.outcome.status.to_string();
    }
    let sessions = || {
        let all = run.state.sessions.values();
        all.filter(|session| session.started.cause.caller() == caller.as_ref())
    };
    if let Some(own) = sessions().find(|session| session.started.cause.node() == Some(&node.id)) {
        return Standing::of_session(own, run.live).to_string();
    }
    let instance = Instance::new(caller.clone(), node.id.clone());
    let mut paths = sessions().filter_map(|session| session.started.cause.node());
    if run.state.steps().get(&instance).is_some() || paths.any(|path| is_inside(path, &node.id)) {
        return Standing::of_instance(&run.state, &instance, run.live).to_string();
    }
    "pending".to_owned()
}

/// The SVG path of an arrow. One that skips a column passes between the rows, so that it does not
/// seem to leave another box.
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
    format!("M{x1} {y1} {way} m-7 -4 l7 4 l-7 4")
}
