//! Exit codes, and errors that end a command.

use std::io;
use std::process::ExitCode;

use zuno_diagnostics::suggest;
use zuno_diagnostics::text::quoted;
use zuno_executor::{InputError, Refusal};

use crate::{advice, terminal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    /// Findings, drift or a failed run.
    Failure = 1,
    Usage = 2,
    /// A run was refused before any request.
    Refused = 3,
    BudgetSpent = 4,
    /// A run waits for an approval.
    Waiting = 5,
    Interrupted = 130,
}

impl Exit {
    pub(crate) fn of_refusal(refusal: &Refusal) -> Self {
        match refusal {
            Refusal::Interrupted => Self::Interrupted,
            Refusal::OutOfTime(_) => Self::BudgetSpent,
            _ => Self::Refused,
        }
    }

    pub(crate) fn failure_if(failed: bool) -> Self {
        if failed { Self::Failure } else { Self::Success }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub(crate) struct CommandError {
    exit: Exit,
    message: String,
    help: Option<String>,
}

impl CommandError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { exit: Exit::Failure, message: message.into(), help: None }
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(message).exit(Exit::Usage)
    }

    pub(crate) fn no_thread(error: io::Error) -> Self {
        Self::new(format!("cannot start a thread: {error}"))
    }

    pub(crate) fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str> + Clone,
    ) -> Self {
        Self::usage(format!("there is no {kind} `{name}`")).help(
            match suggest(name, known.clone()) {
                Some(meant) => format!("did you mean `{}`?", meant.name),
                None => format!("the choices are {}", quoted(known)),
            },
        )
    }

    pub(crate) fn exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// The fact, and then the advice if there is any.
    pub(crate) fn with_help(&self) -> String {
        match &self.help {
            Some(help) => format!("{}; {help}", self.message),
            None => self.message.clone(),
        }
    }

    pub(crate) fn exit_code(&self) -> Exit {
        self.exit
    }

    pub(crate) fn report(self) -> Exit {
        terminal::err(&terminal::error(&self.message, self.help.as_deref()));
        self.exit
    }
}

impl From<zuno_batch::Error> for CommandError {
    fn from(error: zuno_batch::Error) -> Self {
        Self { exit: Exit::Failure, message: error.message, help: error.help }
    }
}

impl From<Refusal> for CommandError {
    fn from(refusal: Refusal) -> Self {
        let exit = Exit::of_refusal(&refusal);
        if let Refusal::Unknown { kind, name, known } = &refusal {
            return Self::unknown(kind, name, known.iter().map(String::as_str)).exit(exit);
        }
        Self { exit, message: refusal.to_string(), help: advice::for_refusal(&refusal) }
    }
}

impl From<InputError> for CommandError {
    fn from(error: InputError) -> Self {
        match error {
            InputError::Refused(refusal) => refusal.into(),
            other => Self::new(other.to_string()),
        }
    }
}
