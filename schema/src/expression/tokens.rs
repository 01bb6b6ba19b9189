//! The tokens of an expression. The library gives one token's place for each part of the tree, and
//! these turn that into the places of names and of whole parts.

use std::ops::Range;

use cel::parser::pratt_parser::{Lexer, Token, TokenKind};

/// What `has(name)` is parsed as. CEL's own `has` takes only a field, and `previous` is no field.
pub(super) const HAS_VARIABLE: &str = "HAS";

/// Without spaces and comments.
pub(super) struct Tokens(Vec<Token>);

impl Tokens {
    /// Stops at the first thing that is no token, which the parser then reports.
    pub(super) fn of(text: &str) -> Self {
        let mut lexer = Lexer::new(text);
        let mut tokens = Vec::new();
        loop {
            let token = lexer.lex();
            match token.kind {
                TokenKind::TokEnd | TokenKind::TokError => return Self(tokens),
                TokenKind::TokWhitespace | TokenKind::TokComment => {}
                _ => tokens.push(token),
            }
        }
    }

    /// `text` with [`HAS_VARIABLE`] in each `has(name)`. No token moves.
    pub(super) fn with_variable_tests(&self, text: &str) -> String {
        use TokenKind::{TokIdent, TokLeftParen, TokRightParen};
        let mut rewritten = text.to_owned();
        for call in self.0.windows(4) {
            let kinds = [0, 1, 2, 3].map(|index| call[index].kind);
            let name = call[0].start..call[0].end;
            if kinds == [TokIdent, TokLeftParen, TokIdent, TokRightParen]
                && text.get(name.clone()) == Some("has")
            {
                rewritten.replace_range(name, HAS_VARIABLE);
            }
        }
        rewritten
    }

    /// The token after the one at `place`.
    pub(super) fn after(&self, place: &Range<usize>) -> Range<usize> {
        self.place_of(self.0.partition_point(|token| token.start < place.end))
            .unwrap_or_else(|| place.clone())
    }

    /// The first name after `place`.
    pub(super) fn name_after(&self, place: &Range<usize>) -> Range<usize> {
        let mut later = self.0.iter().filter(|token| token.start >= place.end);
        let name = later.find(|token| token.kind == TokenKind::TokIdent);
        name.map_or(place.clone(), |token| token.start..token.end)
    }

    /// The name of a call that the library places at its name or at its parenthesis.
    pub(super) fn name_of_call(&self, place: &Range<usize>) -> Range<usize> {
        let index = self.0.partition_point(|token| token.start < place.start);
        let is_parenthesis =
            self.0.get(index).is_some_and(|token| token.kind == TokenKind::TokLeftParen);
        let name = if is_parenthesis { index.saturating_sub(1) } else { index };
        self.place_of(name).unwrap_or_else(|| place.clone())
    }

    fn place_of(&self, index: usize) -> Option<Range<usize>> {
        self.0.get(index).map(|token| token.start..token.end)
    }

    /// `range`, widened to hold the partner of each bracket in it.
    pub(super) fn balanced(&self, mut range: Range<usize>) -> Range<usize> {
        let first = self.0.partition_point(|token| token.start < range.start);
        let last = self.0.partition_point(|token| token.start < range.end).max(first);
        let (mut depth, mut lowest) = (0, 0);
        for token in &self.0[first..last] {
            depth += nesting(token);
            lowest = lowest.min(depth);
        }
        let (mut unopened, mut unclosed) = (-lowest, depth - lowest);
        for token in self.0[..first].iter().rev() {
            if unopened == 0 {
                break;
            }
            unopened -= nesting(token);
            range.start = token.start;
        }
        for token in &self.0[last..] {
            if unclosed == 0 {
                break;
            }
            unclosed += nesting(token);
            range.end = token.end;
        }
        range
    }
}

fn nesting(token: &Token) -> i32 {
    use TokenKind::*;
    match token.kind {
        TokLeftParen | TokLeftBracket | TokLeftBrace => 1,
        TokRightParen | TokRightBracket | TokRightBrace => -1,
        _ => 0,
    }
}
