//! A run's sessions as a tree: what is above a session, and what is below it.

use std::collections::{BTreeSet, HashMap};

use zuno_schema::event::{Author, Caller, Instance, Usage};
use zuno_schema::{ModelId, SessionId};

use super::run::RunState;
use super::session::SessionState;

impl RunState {
    /// The session, then its parent, and so on up.
    pub(crate) fn lineage(
        &self,
        id: &SessionId,
    ) -> impl Iterator<Item = (&SessionId, &SessionState)> + use<'_> {
        std::iter::successors(self.sessions.get_key_value(id), |(_, session)| {
            self.sessions.get_key_value(session.parent()?)
        })
    }

    /// The nodes that a session or an ancestor of it works on, innermost first.
    pub(crate) fn nodes_above(&self, id: &SessionId) -> impl Iterator<Item = Instance> {
        self.lineage(id).filter_map(|(_, session)| {
            let cause = &session.started.cause;
            Some(Instance::new(cause.caller().cloned(), cause.node()?.clone()))
        })
    }

    /// Who the changes of a session count for: the innermost node above it, or else itself.
    pub(crate) fn author_of(&self, id: &SessionId) -> Author {
        Author::session(id.clone(), self.nodes_above(id).next())
    }

    /// The models that its children run on, each once. A child keeps them under any later plan.
    pub fn models_of_children(&self) -> Vec<ModelId> {
        let children = self.sessions.values().filter(|session| session.parent().is_some());
        let routes = children.flat_map(|session| session.started.routing.all());
        BTreeSet::from_iter(routes.map(|route| route.model.clone())).into_iter().collect()
    }

    /// The session and all below it.
    pub(crate) fn family<'s>(
        &'s self,
        root: &SessionId,
    ) -> impl Iterator<Item = (&'s SessionId, &'s SessionState)> {
        let mut positions = Vec::from_iter(self.sessions.get_index_of(root));
        let mut next = 0;
        while let Some(position) = positions.get(next) {
            positions.extend(self.children.get(position).into_iter().flatten());
            next += 1;
        }
        positions.into_iter().filter_map(|position| self.sessions.get_index(position))
    }

    /// The sessions whose latest work the call gave them, and all below those.
    pub(crate) fn working_for<'s>(
        &'s self,
        caller: &Caller,
    ) -> impl Iterator<Item = (&'s SessionId, &'s SessionState)> {
        let is_called = |(_, session): (_, &SessionState)| session.cause.caller() == Some(caller);
        self.sessions.iter().filter(move |(id, _)| self.lineage(id).any(is_called))
    }

    /// What the session and all below it used.
    pub(crate) fn usage_under(&self, root: &SessionId) -> Usage {
        let mut usage = Usage::default();
        for (_, session) in self.family(root) {
            usage += session.usage;
        }
        usage
    }

    /// Every session with its depth, each followed by its children.
    pub fn tree(&self) -> Vec<(usize, &SessionId, &SessionState)> {
        // Latest first, since a stack reverses them again.
        let mut children: HashMap<Option<&SessionId>, Vec<_>> = HashMap::new();
        for (id, session) in self.sessions.iter().rev() {
            children.entry(session.parent()).or_default().push((id, session));
        }
        let mut below = |parent, depth| {
            let sessions = children.remove(&parent).into_iter().flatten();
            sessions.map(move |(id, session)| (depth, id, session))
        };
        let mut stack = Vec::from_iter(below(None, 0));
        let mut tree = Vec::new();
        while let Some((depth, id, session)) = stack.pop() {
            tree.push((depth, id, session));
            stack.extend(below(Some(id), depth + 1));
        }
        tree
    }
}
