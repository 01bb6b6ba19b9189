//! The arguments of `zuno usage` and `zuno runs list`.

use clap::{Args, ValueEnum};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::values::Format;
use crate::ledger::Grouping;

#[derive(Args)]
pub(crate) struct UsageArgs {
    /// Count only what was spent since then: `7d`, `12h`, `2026-01-31` or `2026-01-31T09:00+01:00`
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// What to make a row for
    #[arg(long, default_value = "model")]
    pub by: Grouping,
    /// How to print the rows
    #[arg(long, default_value = "text")]
    pub format: UsageFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum UsageFormat {
    Text,
    Json,
    Csv,
}

#[derive(Args)]
pub(crate) struct ListArgs {
    /// Only runs that were at work since then: `7d`, `12h`, `2026-01-31` or `2026-01-31T09:00+01:00`
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// Only runs that have this status; repeatable
    #[arg(long, value_delimiter = ',')]
    pub status: Vec<RunStatus>,
    /// Only runs that were started with this workflow
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// How to print the runs
    #[arg(long, default_value = "text")]
    pub format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum RunStatus {
    Running,
    Waiting,
    Completed,
    Failed,
    Cancelled,
    Interrupted,
    Uncertain,
}

/// A time, the start of a day in UTC, or so long before now.
fn moment(text: &str) -> Result<Timestamp, &'static str> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    // A date would parse from a time that lacks its offset too, and lose the hour.
    let start = if let Ok(day) = Date::strptime("%Y-%m-%d", text) {
        day.to_zoned_datetime(TimeZone::UTC)
    } else if let Ok(span) = text.parse::<Span>() {
        Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(span.abs())
    } else {
        return Err("write a span such as `7d`, `12h` or `30m`, a day such as `2026-01-31`, or a \
                    time with its offset, such as `2026-01-31T09:00Z`");
    };
    start.map(|start| start.timestamp()).map_err(|_| "it is too far from now")
}
