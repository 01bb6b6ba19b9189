//! The expressions of all workflows, each parsed once.

use std::collections::HashMap;
use std::ops::Range;

use zuno_diagnostics::{Sources, Span};
use zuno_schema::config::fields::*;
use zuno_schema::expression::{Expression, Read, SyntaxError};

use crate::nodes::Site;
use crate::parse::locate;
use crate::written::Written;

/// By span and by text, since a YAML alias gives all that it copies one span.
pub(crate) struct Expressions(HashMap<Span, Vec<Parsed>>);

/// What is written at the place of an expression.
pub(crate) struct Parsed {
    pub text: String,
    pub result: Result<Expression, SyntaxError>,
    span: Span,
    /// The string as the file spells it.
    spelling: String,
}

impl Expressions {
    pub(super) fn new(written: &Written, sources: &Sources) -> Self {
        let mut all = Self(HashMap::new());
        for site in written.root().workflows().values().flat_map(|workflow| workflow.sites()) {
            if let Some(text) = site.source()
                && all.at(site).is_none()
            {
                let parsed = Parsed::new(text.into_owned(), site.span(), sources);
                all.0.entry(site.span()).or_default().push(parsed);
            }
        }
        all
    }

    pub(crate) fn at(&self, site: Site<'_>) -> Option<&Parsed> {
        let text = site.source()?;
        self.0.get(&site.span())?.iter().find(|parsed| parsed.text == text)
    }

    /// The expression at `site`, if one is there that parses.
    pub(crate) fn get(&self, site: Site<'_>) -> Option<&Expression> {
        self.at(site)?.result.as_ref().ok()
    }

    /// Each use of a variable at `sites`, with the expression that it is in.
    pub(crate) fn reads<'s>(
        &self,
        sites: impl IntoIterator<Item = Site<'s>>,
    ) -> impl Iterator<Item = (&Read, &Parsed)> {
        sites.into_iter().filter_map(|site| self.at(site)).flat_map(|parsed| {
            parsed.result.iter().flat_map(Expression::reads).map(move |read| (read, parsed))
        })
    }
}

impl Parsed {
    /// Parses `text`, which is written at `span`.
    pub(crate) fn new(text: String, span: Span, sources: &Sources) -> Self {
        let spelling = sources.text(span.file).get(span.range()).unwrap_or_default().to_owned();
        Self { result: Expression::parse(&text), text, span, spelling }
    }

    /// Where `range` of the text is in the file. Where that cannot be told, the whole string.
    pub(crate) fn span_of(&self, range: &Range<usize>) -> Span {
        let Some(inner) = locate(&self.spelling, &self.text, range.clone()) else {
            return self.span;
        };
        let start = self.span.range().start;
        Span::new(self.span.file, start + inner.start..start + inner.end)
    }
}
