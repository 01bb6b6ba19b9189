//! Finds every command and redirection in a shell line, so that each can be judged.
//!
//! Whatever is not understood makes the line opaque. Rules are no sandbox: an allowed program can
//! still do anything that the sandbox lets it.

use brush_parser::ast::{
    AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    ExtendedTestExpr, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, RedirectList,
    SimpleCommand,
};
use brush_parser::word::{self, WordPiece, WordPieceWithSource};
use brush_parser::{Parser, ParserOptions};

use super::Resource;

/// The parser recurses and backtracks, so deeper nesting is not handed to it.
const DEEPEST: usize = 8;
const MOST_KEYWORDS: usize = 64;

/// Programs that run the rest of their arguments as a command.
const WRAPPERS: [&str; 14] = [
    "builtin", "command", "doas", "env", "exec", "find", "ionice", "nice", "nohup", "setsid",
    "stdbuf", "sudo", "timeout", "xargs",
];
const SHELLS: [&str; 5] = ["bash", "dash", "ksh", "sh", "zsh"];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Line {
    pub commands: Vec<Resource>,
    pub redirections: Vec<Redirection>,
    /// After a `cd`, a relative path may lead anywhere.
    pub changes_folder: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Redirection {
    pub writes: bool,
    pub target: Word,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Word {
    /// Without quotes; expansions stay as written.
    pub text: String,
    /// Whether the shell will put something else in its place.
    pub expands: bool,
}

pub(crate) fn analyse(text: &str) -> Line {
    let mut reader = Reader { line: Line::default(), depth: 0 };
    if reader.script(text).is_none() {
        reader.line.commands.push(Resource::Opaque(text.to_owned()));
    }
    reader.line
}

/// Each method returns `None` for something that it cannot account for.
struct Reader {
    line: Line,
    depth: usize,
}

impl Reader {
    fn script(&mut self, text: &str) -> Option<()> {
        if self.depth > DEEPEST || !is_shallow(text) {
            return None;
        }
        let program =
            Parser::new(text.as_bytes(), &ParserOptions::default()).parse_program().ok()?;
        self.depth += 1;
        let read = program.complete_commands.iter().try_for_each(|list| self.list(list));
        self.depth -= 1;
        read
    }

    fn list(&mut self, list: &CompoundList) -> Option<()> {
        let pipelines = list.0.iter().flat_map(|item| {
            let rest = item.0.additional.iter().map(|(AndOr::And(next) | AndOr::Or(next))| next);
            [&item.0.first].into_iter().chain(rest)
        });
        pipelines.flat_map(|pipeline| &pipeline.seq).try_for_each(|command| self.command(command))
    }

    fn command(&mut self, command: &Command) -> Option<()> {
        let redirects = match command {
            Command::Simple(simple) => return self.simple(simple),
            Command::Compound(compound, redirects) => self.compound(compound).map(|()| redirects),
            Command::Function(function) => {
                self.compound(&function.body.0).map(|()| &function.body.1)
            }
            Command::ExtendedTest(test, redirects) => self.test(&test.expr).map(|()| redirects),
        };
        redirects?
            .iter()
            .flat_map(|RedirectList(list)| list)
            .try_for_each(|redirect| self.redirect(redirect))
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Option<()> {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.list(&subshell.list),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0).and_then(|()| self.list(&clause.1.list))
            }
            CompoundCommand::ForClause(clause) => {
                clause
                    .values
                    .iter()
                    .flatten()
                    .try_for_each(|value| self.word(&value.value).map(drop))?;
                self.list(&clause.body.list)
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|it| it.condition.iter().chain([&it.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .try_for_each(|list| self.list(list))
            }
            CompoundCommand::CaseClause(clause) => {
                let mut words =
                    clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]);
                words.try_for_each(|word| self.word(&word.value).map(drop))?;
                clause.cases.iter().flat_map(|case| &case.cmd).try_for_each(|list| self.list(list))
            }
            // Arithmetic evaluates variables, and a variable can hold a command substitution.
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => None,
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) -> Option<()> {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left).and_then(|()| self.test(right))
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.test(inner)
            }
            ExtendedTestExpr::UnaryTest(_, operand) => self.word(&operand.value).map(drop),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.word(&left.value).and_then(|_| self.word(&right.value)).map(drop)
            }
        }
    }

    fn simple(&mut self, simple: &SimpleCommand) -> Option<()> {
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            assignments.extend(self.item(item)?.map(|word| word.text));
        }
        if let Some(name) = &simple.word_or_name {
            words.push(self.word(&name.value)?);
        }
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            words.extend(self.item(item)?);
        }
        let text = join(&words);
        // A variable can change what an allowed program does, so both forms must pass.
        if !assignments.is_empty() {
            self.line.commands.push(Resource::Text(
                format!("{} {text}", assignments.join(" ")).trim_end().to_owned(),
            ));
        }
        let Some(program) = words.first() else { return Some(()) };
        self.line.commands.push(if program.expands {
            Resource::Opaque(text)
        } else {
            Resource::Text(text)
        });
        self.other_readings(&words)
    }

    /// `/usr/bin/rm x`, `env rm x` and `sh -c 'rm x'` are all `rm x` to a rule that forbids it.
    fn other_readings(&mut self, words: &[Word]) -> Option<()> {
        let name = |word: &Word| word.text.rsplit('/').next().unwrap_or_default().to_owned();
        let starts =
            if WRAPPERS.contains(&name(words.first()?).as_str()) { words.len().min(32) } else { 1 };
        for start in 0..starts {
            let (program, arguments) = (name(&words[start]), &words[start + 1..]);
            let command = format!("{program} {}", join(arguments)).trim_end().to_owned();
            if command != join(words) {
                self.line.commands.push(Resource::Suspected(command));
            }
            self.line.changes_folder |= ["cd", "pushd", "popd"].contains(&program.as_str());
            let script = match program.as_str() {
                "eval" => arguments,
                "trap" => arguments.get(..1).unwrap_or_default(),
                shell if SHELLS.contains(&shell) => {
                    let is_command_flag = |it: &Word| {
                        it.text.starts_with('-')
                            && !it.text.starts_with("--")
                            && it.text.contains('c')
                    };
                    match arguments.iter().position(is_command_flag) {
                        Some(flag) => arguments.get(flag + 1..flag + 2)?,
                        // With no file to run, the script comes from standard input.
                        None if start == 0
                            && arguments.iter().all(|it| it.text.starts_with('-')) =>
                        {
                            return None;
                        }
                        None => continue,
                    }
                }
                _ => continue,
            };
            self.script(
                Some(join(script)).filter(|_| script.iter().all(|word| !word.expands))?.as_str(),
            )?;
        }
        Some(())
    }

    /// The item's word, if it is one.
    fn item(&mut self, item: &Item) -> Option<Option<Word>> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => self.word(&word.value).map(Some),
            Item::IoRedirect(redirect) => self.redirect(redirect).map(|()| None),
            Item::ProcessSubstitution(_, subshell) => self.list(&subshell.list).map(|()| None),
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect) -> Option<()> {
        let (writes, target) = match redirect {
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return Some(()),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                return self.list(&subshell.list);
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(target))
                if target.value.chars().all(|letter| letter.is_ascii_digit() || letter == '-') =>
            {
                return Some(());
            }
            IoRedirect::File(
                _,
                kind,
                IoFileRedirectTarget::Filename(target) | IoFileRedirectTarget::Duplicate(target),
            ) => (
                !matches!(kind, IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput),
                target,
            ),
            IoRedirect::OutputAndError(target, _) => (true, target),
            IoRedirect::HereString(_, text) => return self.word(&text.value).map(drop),
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                let pieces =
                    word::parse_heredoc(&document.doc.value, &ParserOptions::default()).ok()?;
                return self.pieces(&document.doc.value, &pieces, true, &mut Word::default());
            }
            IoRedirect::HereDocument(..) => return Some(()),
        };
        let target = self.word(&target.value)?;
        self.line.redirections.push(Redirection { writes, target });
        Some(())
    }

    fn word(&mut self, written: &str) -> Option<Word> {
        let mut word = Word::default();
        self.pieces(
            written,
            &word::parse(written, &ParserOptions::default()).ok()?,
            false,
            &mut word,
        )?;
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
                WordPiece::Text(text) => {
                    let is_pattern =
                        text.contains(['*', '?', '{', '(']) || (text.contains('[') && text != "[");
                    word.expands |= is_pattern && !quoted;
                    word.text += text;
                }
                WordPiece::SingleQuotedText(text) => word.text += text,
                WordPiece::EscapeSequence(text) => {
                    word.text += text.get(1..).filter(|it| *it != "\n").unwrap_or_default()
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(written, inner, true, word)?;
                }
                WordPiece::ArithmeticExpression(_) => return None,
                // Operators inside `${ }` can hide a substitution, or evaluate one.
                WordPiece::ParameterExpansion(_)
                    if source.contains(['(', '`', '[', '!']) || source.contains("@P") =>
                {
                    return None;
                }
                expansion => {
                    if let WordPiece::CommandSubstitution(script)
                    | WordPiece::BackquotedCommandSubstitution(script) = expansion
                    {
                        self.script(script)?;
                    }
                    word.text += source;
                    word.expands = true;
                }
            }
        }
        Some(())
    }
}

fn join(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" ")
}

/// Brackets and keywords are counted in all too, since a quoted `)` can hide their depth.
fn is_shallow(text: &str) -> bool {
    let mut depths = text.chars().scan(0usize, |depth, letter| {
        *depth = match letter {
            '(' | '{' => *depth + 1,
            ')' | '}' => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    let openers = ["if", "for", "while", "until", "case", "!", "coproc", "function"];
    let keywords = text.split([' ', '\t', '\n', ';']).filter(|word| openers.contains(word)).count();
    let brackets = text.matches(['(', '{']).count();
    depths.all(|depth| depth <= DEEPEST)
        && keywords <= MOST_KEYWORDS
        && brackets <= 4 * MOST_KEYWORDS
}
