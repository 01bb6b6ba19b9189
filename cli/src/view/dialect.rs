//! A route's dialect, for `plan --why`.

use zuno_compiler::inspect::DialectView;
use zuno_schema::plan::{CallIds, SchemaSubset, StructuredOutput};

use super::table::{Table, paragraph};

pub(super) fn describe(model: &str, view: &DialectView) -> String {
    let DialectView { api, chosen_by, ways, .. } = view;
    let mut table = Table::headless().indented();
    let mut row = |name: &str, text: &str| table.row([&format!("  {name}"), text]);
    row("call", &format!("{}, with the header {}", ways.path, ways.key_header));
    match ways.window {
        Some(window) => {
            row(
                "cap",
                &format!("{}, lowered to fit {window} tokens with the prompt", ways.cap_field),
            );
        }
        None => row("cap", &ways.cap_field),
    }
    match &ways.reasoning_field {
        Some(field) => row("reasoning", &format!("goes back in {field}")),
        None => row("reasoning", "goes back as it came"),
    }
    match ways.call_ids {
        CallIds::NineAlphanumerics => row("call ids", "nine letters or digits"),
        CallIds::Omitted => row("call ids", "not sent"),
        _ => {}
    }
    if !ways.user_after_tool {
        row("roles", "no user message straight after a tool's");
    }
    row(
        "last answer",
        if ways.keeps_tools { "lists the tools, and forbids calls" } else { "lists no tools" },
    );
    row("schema", &schema(view));
    row("cache", if ways.cache_marks { "marked with cache_control" } else { "left to the server" });
    if ways.counts_reasoning_apart {
        row("usage", "reasoning is counted apart from the output");
    }
    if ways.bills_reported_cost {
        row("cost", "as the server reports it");
    }
    let title = format!("  {model} speaks {api} in dialect {}, chosen by {chosen_by}:", ways.name);
    paragraph(&title) + &table.to_string()
}

fn schema(view: &DialectView) -> String {
    let subset = match view.ways.schema {
        SchemaSubset::Closed => "a closed subset",
        SchemaSubset::AnyObject => "only JSON mode",
        _ => "sent whole",
    };
    match view.structured_output {
        StructuredOutput::Never => "only in the prompt".to_owned(),
        StructuredOutput::WithoutTools => format!("{subset}, and never beside tools"),
        StructuredOutput::Always => subset.to_owned(),
    }
}
