//! Renames an agent or a node in every layer.

use std::fmt;
use std::path::PathBuf;

use zuno_diagnostics::Span;
use zuno_schema::config::fields::*;
use zuno_schema::expression::Expression;
use zuno_schema::permission;

use super::analysis::Analysis;
use super::edit::Edit;
use crate::builtin::is_built_in_agent;
use crate::discover::Format;
use crate::names::has_wildcard;
use crate::nodes::Site;
use crate::print::is_plain;
use crate::symbols::{Kind, Mention, Role, Symbol};

/// What gives something a new name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rename {
    /// The changes within files.
    pub edits: Vec<Edit>,
    /// Each file whose name is the agent's, with its new path. These come after the edits.
    pub moves: Vec<(PathBuf, PathBuf)>,
}

/// Why something cannot be renamed. It is displayed as a cause and a next step.
#[derive(Clone, Debug)]
pub struct CannotRename(String);

impl fmt::Display for CannotRename {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for CannotRename {}

impl Analysis {
    /// The name at `place` with its span, if it can be renamed.
    pub fn renamable(&self, place: Span) -> Result<(&str, Span), CannotRename> {
        let mention = self.target(place)?;
        Ok((&mention.symbol.name, if mention.is_spelt() { mention.span } else { place }))
    }

    /// Gives the agent or the node at `place` the name `new`.
    pub fn rename(&self, place: Span, new: &str) -> Result<Rename, CannotRename> {
        let target = self.target(place)?;
        self.check_new_name(target, new)?;
        self.check_rules(&target.symbol, new)?;
        let mut rename = Rename::default();
        for mention in self.mentions_like(target) {
            if mention.is_spelt() {
                rename.edits.push(Edit { span: mention.span, text: new.to_owned() });
            } else {
                rename.moves.push(self.move_file(mention, new)?);
            }
        }
        // An alias of YAML mentions the same text again.
        rename.edits.sort_by_key(|edit| edit.span);
        rename.edits.dedup_by_key(|edit| edit.span);
        Ok(rename)
    }

    fn target(&self, place: Span) -> Result<&Mention, CannotRename> {
        let mention = self
            .subject_at(place)
            .filter(|mention| matches!(mention.symbol.kind, Kind::Agent | Kind::Node));
        let Some(mention) = mention else {
            return Err(CannotRename("only an agent or a node can be renamed".to_owned()));
        };
        let Symbol { kind, name, .. } = &mention.symbol;
        if is_built_in(&mention.symbol) {
            return Err(CannotRename(format!(
                "`{name}` is built in; set `agents.{name}.name` to call it otherwise"
            )));
        }
        if self.mentions_like(mention).all(|other| other.role == Role::Use) {
            return Err(CannotRename(format!("no file defines the {kind} `{name}`")));
        }
        for (&file, format) in &self.compilation.formats {
            if format.syntax().parse(file, self.sources().text(file), &mut Vec::new()).is_none() {
                let name = self.sources().name(file);
                return Err(CannotRename(format!(
                    "`{name}` does not parse and may hide a use; mend it first"
                )));
            }
        }
        if let Some(at) = self.unreadable_use(&mention.symbol) {
            let at = self.sources().start(at);
            return Err(CannotRename(format!(
                "the expression at {at} does not parse and may hide a use; mend it first"
            )));
        }
        Ok(mention)
    }

    /// An expression that may read the node `symbol`, and does not parse.
    fn unreadable_use(&self, Symbol { kind, owner, name }: &Symbol) -> Option<Span> {
        let (Some(team), Kind::Node) = (&self.compilation.team, kind) else { return None };
        let mut sites = team.root().workflows().entry(owner).sites();
        let may_hide = |site: &Site<'_>| {
            team.expressions
                .at(*site)
                .is_some_and(|parsed| parsed.result.is_err() && parsed.text.contains(name))
        };
        sites.find(may_hide).map(Site::span)
    }

    /// Refuses a new name if a wildcard rule matches only one of the old and the new name.
    fn check_rules(
        &self,
        Symbol { kind, name, .. }: &Symbol,
        new: &str,
    ) -> Result<(), CannotRename> {
        let tells_apart = |mention: &&Mention| {
            let pattern = &mention.symbol.name;
            (*kind, mention.symbol.kind) == (Kind::Agent, Kind::Agent)
                && has_wildcard(pattern)
                && permission::matches(pattern, name) != permission::matches(pattern, new)
        };
        let Some(rule) = self.mentions.iter().find(tells_apart) else { return Ok(()) };
        let (pattern, at) = (&rule.symbol.name, self.sources().start(rule.span));
        Err(CannotRename(format!(
            "the rule for `{pattern}` at {at} matches only one of the two names; change it first"
        )))
    }

    fn check_new_name(&self, target: &Mention, new: &str) -> Result<(), CannotRename> {
        let renamed = Symbol { name: new.to_owned(), ..target.symbol.clone() };
        // Such a name needs no quotes or escapes in any file.
        if !is_plain(new) || new.contains([' ', '.', '/', '*']) {
            return Err(CannotRename(
                "start the name with a letter, use only letters, digits, `_` and `-`, and avoid `true`, `false` and `null`"
                    .to_owned(),
            ));
        }
        let defines_it =
            |mention: &Mention| mention.symbol == renamed && mention.role == Role::Definition;
        if is_built_in(&renamed) || self.mentions.iter().any(defines_it) {
            return Err(CannotRename(format!("the name `{new}` is taken; choose another")));
        }
        let follows_dot = |mention: &Mention| {
            self.sources().text(mention.span.file)[..mention.span.range().start].ends_with('.')
        };
        let suits_dot = !new.contains('-') && Expression::parse(&format!("nodes.{new}")).is_ok();
        if !suits_dot && self.mentions_like(target).any(follows_dot) {
            return Err(CannotRename(format!(
                "an expression cannot read `nodes.{new}`; choose a name without `-` that is no keyword"
            )));
        }
        Ok(())
    }

    /// The move of the Markdown file whose name is `mention`.
    fn move_file(&self, mention: &Mention, new: &str) -> Result<(PathBuf, PathBuf), CannotRename> {
        let (file, name) = (mention.span.file, &mention.symbol.name);
        let is_named_by_file = mention.role == Role::Definition
            && matches!(self.compilation.formats.get(&file), Some(Format::Markdown(own)) if own.as_str() == name);
        if is_named_by_file
            && let Some(path) = self.sources().path(file)
            && let Some(folder) = path.ancestors().nth(name.split('/').count())
        {
            let new_path = folder.join(format!("{new}.md"));
            if new_path.exists() {
                return Err(CannotRename(format!(
                    "a file `{new}.md` is there already; choose another name"
                )));
            }
            return Ok((path.to_owned(), new_path));
        }
        let at = self.sources().start(mention.span);
        Err(CannotRename(format!(
            "`{name}` is written with an escape or an alias at {at}; spell it out first"
        )))
    }
}

fn is_built_in(Symbol { kind, name, .. }: &Symbol) -> bool {
    *kind == Kind::Agent && is_built_in_agent(name)
}
