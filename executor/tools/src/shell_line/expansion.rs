//! Reads a word, and the commands that its expansions run.

use brush_parser::ParserOptions;
use brush_parser::word::{self as word_parser, ParameterExpr, WordPiece, WordPieceWithSource};

use super::Reader;
use super::parsable::{MAX_DEPTH, is_safe_to_parse};
use super::word::Word;
use crate::gate::Resource;

impl Reader {
    /// Bash 5.2 prints a substitution and reads it again, and runs the commands after a here-document
    /// together. So one that has a here-document must be a single command, as in `$(cat <<'EOF' …)`.
    pub(super) fn substitution(
        &mut self,
        read: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let (commands, here_documents) = (self.commands, self.here_documents);
        read(self)?;
        (self.here_documents == here_documents || self.commands == commands + 1).then_some(())
    }

    /// Arithmetic and subscripts evaluate variables, and a variable can hold a substitution.
    pub(super) fn evaluated(&mut self, text: &str) -> Option<()> {
        if self.depth > MAX_DEPTH
            || !is_safe_to_parse(text)
            || text.contains("<(")
            || text.contains(">(")
        {
            return None;
        }
        self.line.commands.push(Resource::Dynamic(text.to_owned()));
        self.depth += 1;
        let read = self.substitutions(text);
        self.depth -= 1;
        read
    }

    pub(super) fn substitutions(&mut self, text: &str) -> Option<()> {
        let pieces = word_parser::parse_heredoc(text, &ParserOptions::default()).ok()?;
        self.pieces(text, &pieces, true, &mut Word::default())
    }

    pub(super) fn word(&mut self, written: &str) -> Option<Word> {
        let mut word = Word::default();
        self.pieces(
            written,
            &word_parser::parse(written, &ParserOptions::default()).ok()?,
            false,
            &mut word,
        )?;
        if has_active_subscript(&word.text) {
            self.evaluated(&word.text)?;
        }
        Some(word)
    }

    fn pieces(
        &mut self,
        written: &str,
        pieces: &[WordPieceWithSource],
        quoted: bool,
        word: &mut Word,
    ) -> Option<()> {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let source = written.get(*start_index..*end_index)?;
            match piece {
                // The parser takes a substitution that it cannot follow for text.
                WordPiece::Text(text) if hides_substitution(text, written.get(*end_index..)?) => {
                    return None;
                }
                WordPiece::Text(text) => {
                    let pattern = text.find(['*', '?', '{', '(', '[']);
                    match pattern {
                        Some(start) if !quoted && !["[", "{}"].contains(&written) => {
                            word.text += &text[..start];
                            word.push_expansion(&text[start..]);
                        }
                        _ => word.text += text,
                    }
                }
                WordPiece::SingleQuotedText(text) => word.text += text,
                WordPiece::EscapeSequence(text) => {
                    word.text +=
                        text.get(1..).filter(|escaped| *escaped != "\n").unwrap_or_default()
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(written, inner, true, word)?;
                }
                expansion => {
                    self.expansion(expansion, source)?;
                    word.push_expansion(source);
                }
            }
        }
        Some(())
    }

    fn expansion(&mut self, piece: &WordPiece, source: &str) -> Option<()> {
        match piece {
            // Bash removes some of the backslashes before it reads the command.
            WordPiece::BackquotedCommandSubstitution(_) if source.contains('\\') => None,
            WordPiece::CommandSubstitution(script)
            | WordPiece::BackquotedCommandSubstitution(script) => {
                self.substitution(|reader| reader.script(script))
            }
            WordPiece::ArithmeticExpression(expression) => self.evaluated(&expression.value),
            WordPiece::ParameterExpansion(_)
                if source.contains("@P") || source.contains(['\n', '<']) =>
            {
                None
            }
            WordPiece::ParameterExpansion(parameter)
                if source.contains(['(', '`', '[', '!', '='])
                    || matches!(parameter, ParameterExpr::Substring { .. }) =>
            {
                self.evaluated(
                    source.strip_prefix("${").map_or("", |inner| inner.trim_end_matches('}')),
                )
            }
            _ => Some(()),
        }
    }
}

/// `a[$(b)]` runs `b` wherever it is taken for a variable's name, even from inside quotes.
fn has_active_subscript(text: &str) -> bool {
    text.split(']').filter_map(|part| part.split_once('[')).any(|(name, subscript)| {
        name.ends_with(|letter: char| letter.is_alphanumeric() || letter == '_')
            && (subscript.contains("$(") || subscript.matches('`').count() > 1)
    })
}

/// Whether unescaped `text` has the start of a substitution, which may reach into what is `after` it.
fn hides_substitution(text: &str, after: &str) -> bool {
    let mut rests = text.split('$').skip(1).map(|rest| if rest.is_empty() { after } else { rest });
    text.contains('`') || rests.any(|rest| rest.starts_with(['(', '{', '[']))
}
