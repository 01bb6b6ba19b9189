//! Chooses among the sources of a provider's credential.

use std::sync::Arc;

use secrecy::SecretString;
use zuno_schema::ProviderId;
use zuno_schema::plan::Provider;

use super::command::TokenCommand;
use super::references::{Missing, References};

/// A provider's credential, or how to get it.
#[derive(Clone)]
pub struct Source(pub(crate) Kind);

#[derive(Clone)]
pub(crate) enum Kind {
    NotNeeded,
    Key(SecretString),
    /// A key from `auth.json`.
    Stored(SecretString),
    Command(Arc<TokenCommand>),
}

impl Source {
    /// The command if there is one, else the stored key, else the first variable or file that is
    /// there. This reads files, so it blocks, but it runs nothing.
    pub fn of(
        id: &ProviderId,
        provider: &Provider,
        references: References<'_>,
    ) -> Result<Self, Missing> {
        if let Some((program, arguments)) = provider.credential_command.split_first() {
            let arguments: Result<_, _> =
                arguments.iter().map(|word| references.fill(word)).collect();
            let command =
                TokenCommand::new(&references.fill(program)?, arguments?, references.environment());
            return Ok(Self(Kind::Command(Arc::new(command))));
        }
        if provider.stored_credential
            && let Some(key) = references.stored_key(id)?
        {
            return Ok(Self(Kind::Stored(key.into())));
        }
        let key = references.fill_first(&provider.credentials)?;
        Ok(Self(key.map_or(Kind::NotNeeded, |key| Kind::Key(key.into()))))
    }
}
