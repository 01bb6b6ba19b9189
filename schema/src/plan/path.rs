//! The paths of instances, such as `each[3]` and `attempt[1].test`.

use super::node::Node;
use super::whole::Plan;
use crate::NodeId;

/// Whether `path` is that of an item, a round or a member of `outer`, at any depth.
pub fn is_inside(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.starts_with(['[', '.']))
}

/// Whether `path` is `outer` itself, or [inside](is_inside) it.
pub fn belongs_to(path: &str, outer: &str) -> bool {
    path == outer || is_inside(path, outer)
}

/// The path of an item or a round of the instance at `path`.
pub fn numbered(path: &str, number: usize) -> NodeId {
    format!("{path}[{number}]").into()
}

/// The path of `node` in the group or the workflow at `outer`, which is absent at the top.
pub fn member(outer: Option<&NodeId>, node: &Node) -> NodeId {
    outer.map_or_else(|| node.id.clone(), |outer| format!("{outer}.{}", node.id).into())
}

/// One node on a path.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Hop<'p> {
    /// The node.
    pub node: &'p Node,
    /// Its place among the nodes beside it.
    pub position: usize,
    /// Its item, if the path names one.
    pub item: Option<usize>,
    /// Its round, if the path names one.
    pub round: Option<usize>,
}

impl Hop<'_> {
    /// Whether it names the node once, or one of its items. That may still be a whole loop.
    pub fn is_instance(&self) -> bool {
        self.item.is_some() == self.node.for_each.is_some() && self.round.is_none()
    }

    /// Whether it names one piece of the node's work: an instance that is no loop, or a round.
    pub fn is_work(&self) -> bool {
        self.item.is_some() == self.node.for_each.is_some()
            && self.round.is_some() == self.node.repeat.is_some()
    }
}

/// The path of `hops` without its items and rounds, such as `attempt.test`.
pub fn without_indexes(hops: &[Hop<'_>]) -> String {
    Vec::from_iter(hops.iter().map(|hop| hop.node.id.as_str())).join(".")
}

/// Each path on the way along `hops`, outermost first: `each`, `each[3]`, `each[3].review`.
pub fn along(hops: &[Hop<'_>]) -> Vec<NodeId> {
    let mut paths: Vec<NodeId> = Vec::new();
    for hop in hops {
        let mut path = member(paths.last(), hop.node);
        paths.push(path.clone());
        for number in hop.item.into_iter().chain(hop.round) {
            path = numbered(&path, number);
            paths.push(path.clone());
        }
    }
    paths
}

/// `nodes` and all nodes inside them, each before those, with its path without indexes. Workflows
/// that run each other can multiply their nodes, so the walk is lazy.
pub fn walk<'p>(plan: &'p Plan, nodes: &'p [Node]) -> impl Iterator<Item = (NodeId, &'p Node)> {
    let mut stack = Vec::from_iter(nodes.iter().rev().map(|node| (node.id.clone(), node)));
    std::iter::from_fn(move || {
        let (path, node) = stack.pop()?;
        let inside = plan.nodes_inside(node).iter().rev();
        stack.extend(inside.map(|inner| (member(Some(&path), inner), inner)));
        Some((path, node))
    })
}

/// A text that is the path of no instance.
#[derive(Debug)]
#[non_exhaustive]
pub struct BadPath {
    /// The paths that there are, at the place where it goes wrong.
    pub known: Vec<String>,
}

/// The nodes that `path` leads through, from the top of a workflow that has `nodes`.
pub fn parse_path<'p>(
    plan: &'p Plan,
    mut nodes: &'p [Node],
    path: &str,
) -> Result<Vec<Hop<'p>>, BadPath> {
    let (mut hops, mut rest) = (Vec::new(), path);
    loop {
        let before = &path[..path.len() - rest.len()];
        let bad = || BadPath { known: nodes.iter().map(|node| pattern(before, node)).collect() };
        let fitting = nodes.iter().enumerate().filter(|(_, node)| belongs_to(rest, &node.id));
        let (position, node) = fitting.max_by_key(|(_, node)| node.id.len()).ok_or_else(bad)?;
        rest = &rest[node.id.len()..];
        let item = node.for_each.as_ref().and_then(|each| take_number(&mut rest, each.max.count()));
        let round =
            node.repeat.as_ref().and_then(|repeat| take_number(&mut rest, repeat.max.count()));
        hops.push(Hop { node, position, item, round });
        if rest.is_empty() {
            return Ok(hops);
        }
        let inner = plan.nodes_inside(node);
        if inner.is_empty() {
            return Err(bad());
        }
        rest = rest.strip_prefix('.').ok_or_else(bad)?;
        nodes = inner;
    }
}

/// Takes `[N]` from the start of `rest`, if that has one below `count`.
fn take_number(rest: &mut &str, count: usize) -> Option<usize> {
    let (digits, after) = rest.strip_prefix('[')?.split_once(']')?;
    let number = digits.parse().ok().filter(|number| *number < count)?;
    *rest = after;
    Some(number)
}

fn pattern(before: &str, node: &Node) -> String {
    let items = node.for_each.as_ref().map(|each| each.max.count());
    let rounds = node.repeat.as_ref().map(|repeat| repeat.max.count());
    let ranges = items.into_iter().chain(rounds).map(|count| format!("[0 to {}]", count - 1));
    format!("{before}{}{}", node.id, String::from_iter(ranges))
}
