//! The list that opens under what is typed: commands after `/`, their names, and files after `@`.

use std::path::Path;

use zuno_schema::SessionId;

use super::composer::{Composer, Draft, mention};
use super::picker::Picker;
use crate::conversation::{Choice, Team, commands};

/// The commands that the client does itself.
const OWN_COMMANDS: [(&str, &str); 3] =
    [("new", "Begin another conversation"), ("help", "Show the keys"), ("quit", "Leave")];

pub(super) struct Completion {
    pub title: String,
    pub picker: Picker,
    kind: Kind,
}

enum Kind {
    /// With the commands that can be sent without an argument.
    Command(Vec<String>),
    /// A command's argument. `is_last` says that no text follows it.
    Name {
        is_last: bool,
    },
    File,
}

impl Completion {
    /// What can complete the draft of `session`, if anything can.
    pub(super) fn new(
        team: &Team,
        composer: &mut Composer,
        session: &SessionId,
        workspace: &Path,
    ) -> Option<Self> {
        let draft = composer.draft(session);
        let word = draft.word();
        let completion = if let Some(query) = word.strip_prefix('@') {
            let picker = Picker::new(composer.files(workspace).iter(), query, None);
            Self { title: "files".to_owned(), picker, kind: Kind::File }
        } else if let [line] = draft.area.lines()
            && line.ends_with(&word)
        {
            match line.strip_prefix('/')?.split_once(' ') {
                None => Self::of_commands(team, word.strip_prefix('/')?),
                Some((command, query)) if query == word => Self::of_names(team, command, query)?,
                Some(_) => return None,
            }
        } else {
            return None;
        };
        completion.picker.selected().is_some().then_some(completion)
    }

    fn of_commands(team: &Team, query: &str) -> Self {
        let offered = commands(team);
        let needs_more = |name: &str| name == "council" || team.names_for(name).is_some();
        let mut choices = Vec::from_iter(
            offered.iter().map(|command| Choice::new(&command.name, &command.about)),
        );
        choices.extend(OWN_COMMANDS.map(|(name, about)| Choice::new(name, about)));
        let takes_nothing = |name: &str| {
            offered.iter().all(|command| command.name != name || command.hint.is_empty())
        };
        // A command whose text is optional is sent at once only if its whole name was typed.
        let is_whole =
            |name: &&String| takes_nothing(name) || (*name == query && !needs_more(name));
        let whole = choices.iter().map(|choice| &choice.name).filter(is_whole).cloned().collect();
        let picker = Picker::new(choices.iter(), query, None);
        Self { title: "commands".to_owned(), picker, kind: Kind::Command(whole) }
    }

    fn of_names(team: &Team, command: &str, query: &str) -> Option<Self> {
        let current = command.parse().ok().map(|selector| team.current(selector));
        let picker = Picker::new(team.names_for(command)?.iter(), query, current);
        Some(Self {
            title: format!("choose the {command}"),
            picker,
            kind: Kind::Name { is_last: current.is_some() },
        })
    }

    /// Puts the selected choice into `draft`. Returns whether that is then ready to be sent.
    pub(super) fn accept(&self, draft: &mut Draft) -> bool {
        let Some(Choice { name, .. }) = self.picker.selected() else { return false };
        let typed = draft.word();
        let (text, is_ready) = match &self.kind {
            Kind::Command(whole) if whole.contains(name) => (format!("/{name}"), true),
            Kind::Command(_) => (format!("/{name} "), false),
            Kind::Name { is_last: true } => (name.clone(), true),
            Kind::Name { is_last: false } => (format!("{name} "), typed == *name),
            Kind::File => (mention(name), typed.strip_prefix('@') == Some(name)),
        };
        draft.replace_word(&text);
        is_ready
    }
}
