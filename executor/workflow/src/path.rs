//! The paths of instances, such as `each[3]` and `attempt[1].test`.

use zuno_schema::NodeId;
use zuno_schema::event::belongs_to;
use zuno_schema::plan::{Node, Plan};

/// The path of an item or a round of the instance at `path`.
pub(crate) fn numbered(path: &str, number: usize) -> NodeId {
    format!("{path}[{number}]").into()
}

/// The path of `node` in the group or the workflow at `outer`, which is absent at the top.
pub(crate) fn member(outer: Option<&NodeId>, node: &Node) -> NodeId {
    outer.map_or_else(|| node.id.clone(), |outer| format!("{outer}.{}", node.id).into())
}

/// One node on a path.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Hop<'p> {
    /// The node.
    pub node: &'p Node,
    /// Its item, if the path names one.
    pub item: Option<usize>,
    /// Its round, if the path names one.
    pub round: Option<usize>,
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
        let fits = |node: &&Node| belongs_to(rest, &node.id);
        let node = nodes.iter().filter(fits).max_by_key(|node| node.id.len()).ok_or_else(bad)?;
        rest = &rest[node.id.len()..];
        let item = node.for_each.as_ref().and_then(|each| take_number(&mut rest, each.max.count()));
        let round =
            node.repeat.as_ref().and_then(|repeat| take_number(&mut rest, repeat.max.count()));
        hops.push(Hop { node, item, round });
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
