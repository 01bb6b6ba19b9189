//! What the checker knows about one name, for an editor.

use zuno_diagnostics::Span;
use zuno_schema::expression::{Expr, Field, Kind, Type, Variable};

use super::names::Names;

/// A variable or a field in an expression, or the id of a node.
pub(crate) struct Observed {
    /// Its own word.
    pub span: Span,
    /// All of it, such as `nodes.a.output`.
    pub text: String,
    pub field: Field,
    pub among: Among,
}

/// What could be written in its place.
pub(crate) enum Among {
    Variables(Vec<(String, Type)>),
    Nodes(Vec<(String, Type)>),
    /// The fields and the methods of this type.
    MembersOf(Type),
}

impl Among {
    /// The variables of the same sort as `expr`.
    pub(super) fn variables_like(expr: &Expr, names: &Names<'_>) -> Self {
        let (mut nodes, mut others) = (Vec::new(), Vec::new());
        for variable in names.all() {
            let kind = names.get(variable).map_or(Type::Unknown, |field| field.kind.clone());
            match variable {
                Variable::Node(id) => nodes.push((id.to_string(), kind)),
                other => others.push((other.to_string(), kind)),
            }
        }
        match expr.kind {
            Kind::Variable(Variable::Node(_)) => Self::Nodes(nodes),
            _ => Self::Variables(others),
        }
    }
}
