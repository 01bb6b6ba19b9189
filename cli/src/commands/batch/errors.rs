//! Gives an error of a batch its exit code.

use zuno_batch::Error;

use crate::exit::{CommandError, Exit};

pub(super) fn usage(error: Error) -> CommandError {
    CommandError::from(error).exit(Exit::Usage)
}

pub(super) fn refused(error: Error) -> CommandError {
    CommandError::from(error).exit(Exit::Refused)
}
