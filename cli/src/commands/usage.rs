//! `zuno usage`.

use crate::args::{UsageArgs, UsageFormat};
use crate::exit::{CommandError, Exit};
use crate::ledger::Report;
use crate::{terminal, view};

pub(crate) fn run(UsageArgs { since, by, format }: UsageArgs) -> Result<Exit, CommandError> {
    let ledger = super::ledger()?;
    let listing = super::listing(&ledger)?;
    let mut damaged = listing.faults.len();
    let warn = |message: &str| {
        damaged += 1;
        terminal::warn(message);
    };
    let accounts =
        ledger.accounts(listing, warn).map_err(|error| CommandError::new(error.to_string()))?;
    let report = Report { damaged, ..Report::new(&accounts, by, since) };
    match format {
        UsageFormat::Json => terminal::json(&report),
        UsageFormat::Csv => terminal::out(&view::usage::csv(&report)),
        UsageFormat::Text if !report.rows.is_empty() => terminal::out(&view::usage::table(&report)),
        UsageFormat::Text if since.is_some() => {
            terminal::err("No run has spent anything since then.\n")
        }
        UsageFormat::Text => terminal::err("No run has spent anything yet.\n"),
    }
    Ok(Exit::Success)
}
