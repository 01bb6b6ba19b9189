//! Lines on standard error, for whoever runs this program.

use std::io::{self, Write};

use temporalio_client::tonic::Status;
use zuno_batch::Error;
use zuno_diagnostics::text::one_line;

pub(crate) fn line(text: &str) {
    // There is nowhere left to report a failure to write.
    let _ = writeln!(io::stderr(), "{}", one_line(text));
}

pub(crate) fn error(error: &Error) {
    line(&format!("error: {error}"));
    if let Some(help) = &error.help {
        line(&format!(" help: {help}"));
    }
}

/// An error followed by its causes, since a transport's error names the real problem only in its
/// last cause.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text += &format!(": {cause}");
        }
    }
    text
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    match (error.source(), error.downcast_ref::<Status>()) {
        (Some(cause), _) => root_cause(cause),
        (None, Some(status)) => status.message().to_owned(),
        (None, None) => error.to_string(),
    }
}
