//! A change to a text.

use zuno_diagnostics::Span;

/// Replaces a part of a source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Edit {
    /// What is replaced.
    pub span: Span,
    /// What replaces it, with `\n` line endings.
    pub text: String,
}
