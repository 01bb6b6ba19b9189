//! The report of `zuno usage`, as a table with bars and as CSV.

use zuno_diagnostics::text::{count, one_line};

use super::table::Table;
use super::{UNKNOWN, dollars, or_dash};
use crate::ledger::{Grouping, Report, Row};

const BAR_CELLS: usize = 16;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

const TOTAL: &str = "(total)";

fn name(row: &Row) -> &str {
    row.name.as_deref().unwrap_or("(no workflow)")
}

pub(crate) fn table(Report { by, rows, total, .. }: &Report) -> String {
    let has_cost = total.sum.known_cost > 0.0;
    let size = |row: &Row| if has_cost { row.sum.known_cost } else { row.sum.tokens() as f64 };
    let largest = rows.iter().map(size).fold(0.0, f64::max);

    let first = by.to_string().to_uppercase();
    let header = [first.as_str(), "RUNS", "INPUT", "OUTPUT", "CACHED", "COST", ""];
    let mut table = Table::new(header).with_numbers(1..6);
    for row in rows {
        table.row(cells(name(row), row, bar(size(row) / largest)));
    }
    table.row(cells(TOTAL, total, String::new()));

    let mut text = table.unwrapped();
    let (sum, mut notes) = (&total.sum, String::new());
    let requests = |number: u64| count(number as usize, "request");
    if sum.estimated_requests > 0 {
        let some = requests(sum.estimated_requests);
        notes +=
            &super::line(&format!("~ holds an estimate, for {some} that got no whole answer."));
    }
    // A figure that every request lacks is shown as `unknown`, so it needs no note about `+`.
    let only_some = 1..sum.requests;
    if only_some.contains(&sum.uncounted_requests) {
        let some = requests(sum.uncounted_requests);
        notes += &super::line(&format!("+ lacks the tokens of {some} that no provider counted."));
    }
    if only_some.contains(&sum.unpriced_requests) {
        let some = requests(sum.unpriced_requests);
        notes += &super::line(&format!("+ lacks the cost of {some} with no count or no price."));
    }
    if !notes.is_empty() {
        text += &format!("\n{notes}");
    }
    text
}

fn cells(name: &str, row: &Row, bar: String) -> [String; 7] {
    let sum = &row.sum;
    let marked = |figure: String, lacking: u64| {
        let tilde = if row.estimated { "~" } else { "" };
        match lacking {
            0 => format!("{tilde}{figure}"),
            _ if lacking == sum.requests => UNKNOWN.to_owned(),
            _ => format!("{tilde}{figure}+"),
        }
    };
    [
        name.to_owned(),
        row.runs.to_string(),
        marked(grouped(sum.input_tokens), sum.uncounted_requests),
        marked(grouped(sum.output_tokens), sum.uncounted_requests),
        or_dash(row.cache_hit_rate.map(|rate| format!("{:.0}%", rate * 100.0))),
        marked(dollars(sum.known_cost), sum.unpriced_requests),
        bar,
    ]
}

/// `1,234,567`.
fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `share` is from 0 to 1. Anything above 0 can be seen.
fn bar(share: f64) -> String {
    let eighths = (share * (BAR_CELLS * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

/// By RFC 4180. An empty field is unknown.
pub(crate) fn csv(Report { by, rows, total, .. }: &Report) -> String {
    let mut text = format!(
        "{by},runs,requests,input_tokens,output_tokens,cache_read_tokens,cache_write_tokens,\
         cache_hit_rate,cost,known_cost,uncounted_requests,unpriced_requests,estimated_requests\r\n"
    );
    let label = |row: &Row| match &row.name {
        Some(name) if *by != Grouping::Day => csv_text(name),
        _ => name(row).to_owned(),
    };
    for (name, row) in rows.iter().map(|row| (label(row), row)).chain([(TOTAL.to_owned(), total)]) {
        let (sum, runs) = (&row.sum, row.runs as u64);
        let whole = |numbers: &[u64]| Vec::from_iter(numbers.iter().map(u64::to_string)).join(",");
        let decimal =
            |number: Option<f64>| number.map(|number| format!("{number:.6}")).unwrap_or_default();
        let fields = [
            name,
            whole(&[runs, sum.requests, sum.input_tokens, sum.output_tokens]),
            whole(&[sum.cache_read_tokens, sum.cache_write_tokens]),
            decimal(row.cache_hit_rate),
            decimal(row.cost),
            decimal(Some(sum.known_cost)),
            whole(&[sum.uncounted_requests, sum.unpriced_requests, sum.estimated_requests]),
        ];
        text += &(fields.join(",") + "\r\n");
    }
    text
}

/// A spreadsheet runs `=…`, `+…`, `-…` and `@…` as formulas, and converts `007`. The apostrophe
/// stops both; see <https://owasp.org/www-community/attacks/CSV_Injection>.
fn csv_text(name: &str) -> String {
    let is_plain = name.starts_with(|letter: char| letter.is_alphabetic() || letter == '/');
    let guard = if is_plain && !looks_like_a_value(name) { "" } else { "'" };
    format!("\"{guard}{}\"", one_line(name).replace('"', "\"\""))
}

/// `TRUE` becomes a boolean, and `Jan-5` a date.
fn looks_like_a_value(name: &str) -> bool {
    const MONTHS: &str =
        "january february march april may june july august september october november december";
    let name = name.to_lowercase();
    let word =
        name.trim_end_matches(|letter: char| letter.is_ascii_digit() || "-/., ".contains(letter));
    let is_month = word.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(word));
    name == "true" || name == "false" || (is_month && word != name)
}
