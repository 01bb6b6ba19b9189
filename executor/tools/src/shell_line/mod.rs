//! Finds every command and redirection in a shell line, so that each can be judged.
//!
//! Whatever is not read exactly as bash reads it makes the line opaque. Rules are no sandbox: an allowed program can
//! still do anything that the sandbox lets it.

mod expansion;
mod parsable;
mod programs;
mod redirect;
#[cfg(test)]
mod tests;
mod word;

use std::path::PathBuf;
use std::time::Duration;

use brush_parser::ast::{
    AndOr, BinaryPredicate, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    CompoundList, ExtendedTestExpr, RedirectList, SimpleCommand, UnaryPredicate,
};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use self::parsable::{MAX_DEPTH, parse};
use self::programs::Behaviour;
use self::word::{Word, join, sure_start};
use crate::gate::Resource;

const MAX_FOLDERS: usize = 16;
const MAX_PARSE_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Line {
    pub commands: Vec<Resource>,
    pub redirections: Vec<Redirection>,
    /// Each folder that a `cd` could lead to, and the first. Absent if that cannot be told.
    pub folders: Option<Vec<PathBuf>>,
}

pub(crate) struct Redirection {
    pub writes: bool,
    pub target: Word,
}

/// The parser can backtrack for ever, so it gets a thread and a time limit.
pub(crate) async fn analyse(text: &str, shell: &str) -> Line {
    let own = text.to_owned();
    let parsed = timeout(MAX_PARSE_TIME, spawn_blocking(move || read(&own))).await;
    let mut line = parsed.ok().and_then(Result::ok).unwrap_or_else(|| Line {
        commands: vec![Resource::Opaque(text.to_owned())],
        ..Line::default()
    });
    // Shells agree on words, plain quotes and lists, and on little else.
    let is_portable = !text.contains(['$', '`', '\\', '(', '{', '!', '^'])
        && !text.contains("&>")
        && !text.contains("<<");
    if shell.rsplit('/').next() != Some("bash") && !is_portable {
        line.commands.push(Resource::Dynamic(text.to_owned()));
    }
    line
}

fn read(text: &str) -> Line {
    let line = Line { folders: Some(vec![PathBuf::new()]), ..Line::default() };
    let mut reader = Reader { line, depth: 0, commands: 0, here_documents: 0 };
    if reader.script(text).is_none() {
        reader.line.commands.push(Resource::Opaque(text.to_owned()));
    }
    reader.line
}

/// Each method returns `None` for something that it cannot account for.
struct Reader {
    line: Line,
    depth: usize,
    /// How many of each have been read so far.
    commands: usize,
    here_documents: usize,
}

impl Reader {
    fn script(&mut self, text: &str) -> Option<()> {
        if self.depth > MAX_DEPTH {
            return None;
        }
        let program = parse(text)?;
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
        self.commands += 1;
        let redirects = match command {
            Command::Simple(simple) => return self.simple(simple),
            Command::Compound(compound, redirects) => self.compound(compound).map(|()| redirects),
            Command::Function(function) => self
                .repeatedly(|reader| reader.compound(&function.body.0))
                .map(|()| &function.body.1),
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
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => self
                .repeatedly(|reader| {
                    reader.list(&clause.0).and_then(|()| reader.list(&clause.1.list))
                }),
            CompoundCommand::ForClause(clause) => {
                clause
                    .values
                    .iter()
                    .flatten()
                    .try_for_each(|value| self.word(&value.value).map(drop))?;
                // As `for PATH in …` shows, the variable can be one that programs read.
                if clause.variable_name.contains(char::is_uppercase) {
                    self.line.commands.push(Resource::Dynamic(clause.variable_name.clone()));
                }
                self.repeatedly(|reader| reader.list(&clause.body.list))
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|branch| branch.condition.iter().chain([&branch.body]));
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
            CompoundCommand::Arithmetic(command) => self.evaluated(&command.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                parts.into_iter().flatten().try_for_each(|part| self.evaluated(&part.value))?;
                self.repeatedly(|reader| reader.list(&clause.body.list))
            }
            CompoundCommand::Coprocess(_) => None,
        }
    }

    /// Reads a body that may run many times, so that a `cd` in it may lead anywhere.
    fn repeatedly(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let before = self.line.folders.clone();
        read(self)?;
        self.line.folders.take_if(|after| Some(&*after) != before.as_ref());
        Some(())
    }

    fn test(&mut self, test: &ExtendedTestExpr) -> Option<()> {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left).and_then(|()| self.test(right))
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.test(inner)
            }
            ExtendedTestExpr::UnaryTest(predicate, operand) => {
                let names_variable = matches!(
                    predicate,
                    UnaryPredicate::ShellVariableIsSetAndAssigned
                        | UnaryPredicate::ShellVariableIsSetAndNameRef
                );
                self.operand(&operand.value, names_variable)
            }
            ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                let is_arithmetic = matches!(
                    predicate,
                    BinaryPredicate::ArithmeticEqualTo
                        | BinaryPredicate::ArithmeticNotEqualTo
                        | BinaryPredicate::ArithmeticLessThan
                        | BinaryPredicate::ArithmeticLessThanOrEqualTo
                        | BinaryPredicate::ArithmeticGreaterThan
                        | BinaryPredicate::ArithmeticGreaterThanOrEqualTo
                );
                [left, right].iter().try_for_each(|side| self.operand(&side.value, is_arithmetic))
            }
        }
    }

    fn operand(&mut self, written: &str, is_evaluated: bool) -> Option<()> {
        let Word { text, .. } = self.word(written)?;
        let is_number = ["$?", "$#"].contains(&text.as_str()) || text.parse::<i64>().is_ok();
        if is_evaluated && !is_number { self.evaluated(&text) } else { Some(()) }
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
        if programs::changes_the_shell(&words) {
            self.line.commands.push(Resource::Dynamic(text.clone()));
        }
        // `'git diff'` is one word, and no `git` at all. The parser misses a second keyword.
        let is_unclear = program.expands()
            || program.text.contains(char::is_whitespace)
            || ["time", "!"].contains(&program.text.as_str());
        self.line.commands.push(match sure_start(&words) {
            _ if is_unclear => Resource::Opaque(text),
            Some(start) => Resource::Partial { text, start },
            None => Resource::Text(text),
        });
        self.other_readings(&words)
    }

    /// `/usr/bin/rm x`, `env rm x` and `sh -c 'rm x'` are all `rm x` to a rule that forbids it.
    fn other_readings(&mut self, words: &[Word]) -> Option<()> {
        for reading in programs::readings(words) {
            if reading.text != join(words) {
                self.line.commands.push(Resource::Alias(reading.text));
            }
            match reading.behaviour {
                Behaviour::Ordinary => {}
                Behaviour::RunsScript(script) => self.script(&script)?,
                Behaviour::RunsUnseen => return None,
                Behaviour::Enters(folder) => self.enter(folder),
            }
        }
        Some(())
    }

    /// A `cd` can fail or be undone, so the folders from before it stay possible.
    fn enter(&mut self, folder: Option<&str>) {
        let known = self.line.folders.take().filter(|known| known.len() < MAX_FOLDERS);
        self.line.folders = known.zip(folder).map(|(known, folder)| {
            known.into_iter().flat_map(|from| [from.join(folder), from]).collect()
        });
    }

    /// The item's word, if it is one.
    fn item(&mut self, item: &Item) -> Option<Option<Word>> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => self.word(&word.value).map(Some),
            Item::IoRedirect(redirect) => self.redirect(redirect).map(|()| None),
            Item::ProcessSubstitution(_, subshell) => {
                self.substitution(|reader| reader.list(&subshell.list))?;
                let mut pipe = Word::default();
                pipe.push_expansion("/dev/fd/63");
                Some(Some(pipe))
            }
        }
    }
}
