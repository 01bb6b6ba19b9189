//! JSON with comments and trailing commas.

use jsonc_parser::ast::{self, ObjectPropName};
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions};
use serde_json::Value;
use zuno_diagnostics::{Diagnostic, FileId, Span};
use zuno_schema::json::is_exact;

use super::missing_in_json;
use super::values::{INEXACT, MAX_DEPTH, number, object, too_deep};
use crate::raised::syntax_error::Missing;
use crate::raised::too_large::{self, MAX_VALUES};
use crate::raised::{OrReport, syntax_error};
use crate::tree::{Kind, Node};

const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A file with no value in it is an empty layer.
pub(crate) fn json(file: FileId, text: &str, out: &mut Vec<Diagnostic>) -> Option<Node> {
    if has_too_many_values(text) {
        out.push(too_large::report(MAX_VALUES, "values", Span::new(file, 0..0)));
        return None;
    }
    let converted = match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSONC) {
        Ok(parsed) => match parsed.value {
            Some(value) => convert(file, value, 0, out),
            None => Ok(Node::empty(Span::new(file, 0..0))),
        },
        Err(error) => {
            let span = Span::new(file, error.range().start..error.range().end);
            Err(Box::new(match error.kind() {
                ParseErrorKind::NestingDepthExceeded => too_deep(span),
                kind => match missing_character(text, error.range().end) {
                    Some(missing) => syntax_error::missing(&missing, file),
                    None => syntax_error::in_json(&kind.to_string(), span, text),
                },
            }))
        }
    };
    converted.or_report(out)
}

/// The quote or bracket with which the parser would get past the offset `stop`.
fn missing_character(text: &str, stop: usize) -> Option<Missing> {
    let missing = missing_in_json::find(text)?;
    let mended = missing.added_to(text);
    match jsonc_parser::parse_to_ast(&mended, &CollectOptions::default(), &JSONC) {
        Err(error) if error.range().start <= stop.max(missing.offset) + 1 => None,
        _ => Some(missing),
    }
}

/// Whether `text` is far past the limit on values. It is checked on tokens, because the parser
/// would hold every value in memory before they could be counted exactly.
fn has_too_many_values(text: &str) -> bool {
    if text.len() <= 4 * MAX_VALUES {
        return false;
    }
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let tokens = std::iter::from_fn(|| scanner.scan().ok()?);
    let mut separators = tokens.filter(|token| matches!(token, Token::Comma | Token::OpenBracket));
    separators.nth(2 * MAX_VALUES).is_some()
}

fn convert(
    file: FileId,
    value: ast::Value<'_>,
    depth: usize,
    out: &mut Vec<Diagnostic>,
) -> Result<Node, Box<Diagnostic>> {
    let span = Span::new(file, value.start()..value.end());
    if depth > MAX_DEPTH {
        return Err(too_deep(span).into());
    }
    let kind = match value {
        ast::Value::NullKeyword(_) => Kind::Scalar(Value::Null),
        ast::Value::BooleanLit(flag) => Kind::Scalar(flag.value.into()),
        ast::Value::StringLit(text) => Kind::Scalar(text.value.into()),
        ast::Value::NumberLit(digits) => {
            if digits.value.parse().is_ok_and(|integer| !is_exact(integer)) {
                return Err(syntax_error::report(INEXACT, span).into());
            }
            let parsed = digits.value.parse().ok().and_then(number);
            Kind::Scalar(parsed.ok_or_else(|| syntax_error::report("number is too large", span))?)
        }
        ast::Value::Array(array) => {
            let items = array.elements.into_iter().map(|item| convert(file, item, depth + 1, out));
            Kind::Array(items.collect::<Result<_, _>>()?)
        }
        ast::Value::Object(written) => {
            let mut members = Vec::with_capacity(written.properties.len());
            for property in written.properties {
                let key_span = Span::new(file, property.name.start()..property.name.end());
                let member = Node { key_span, ..convert(file, property.value, depth + 1, out)? };
                members.push((ObjectPropName::into_string(property.name), member));
            }
            object(members, out)
        }
    };
    Ok(Node::new(kind, span))
}
