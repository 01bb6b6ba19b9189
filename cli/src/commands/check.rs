//! `zuno check`.

use zuno_compiler::{Compilation, Options, check, rules};
use zuno_diagnostics::text::{count, one_line};
use zuno_diagnostics::{Severity, render};

use crate::args::{CheckArgs, CheckFormat};
use crate::exit::{CommandError, Exit};
use crate::terminal;

/// A repair can uncover the next, as when a misspelt key hid a misspelt name.
const MAX_FIX_ROUNDS: usize = 32;

pub(crate) fn run(args: CheckArgs) -> Result<Exit, CommandError> {
    let ids: Vec<&str> = rules::all().iter().map(|rule| rule.id).collect();
    if let Some(id) = args.allow.iter().find(|id| !ids.contains(&id.as_str())) {
        return Err(CommandError::unknown("rule", id, ids));
    }
    let options = Options { allow: args.allow, ..super::options(args.compile)? };
    let mut compilation = check(&options);
    for _ in 0..MAX_FIX_ROUNDS {
        if !args.fix || !repair(&compilation)? {
            break;
        }
        compilation = check(&options);
    }

    let Compilation { diagnostics, sources, root, .. } = &compilation;
    let report = match args.format {
        CheckFormat::Human => render::human(diagnostics, sources, console::colors_enabled()),
        CheckFormat::Short => render::short(diagnostics, sources),
        CheckFormat::Json => render::json(diagnostics, sources),
        CheckFormat::Github => render::github(diagnostics, sources, root),
        CheckFormat::Sarif => render::sarif(diagnostics, sources, root),
    };
    if args.format == CheckFormat::Github {
        terminal::out_annotations(report);
    } else {
        terminal::out(&report);
    }
    if args.format == CheckFormat::Human {
        terminal::err(&(tally(&compilation) + &super::import::hints(&options.folder)));
    }
    let fails_at = if args.deny_warnings { Severity::Warning } else { Severity::Error };
    let fails = diagnostics.iter().any(|diagnostic| diagnostic.severity >= fails_at);
    // The process ends here, and freeing a large config piece by piece is a tenth of its time.
    std::mem::forget(compilation);
    Ok(Exit::failure_if(fails))
}

/// Returns whether anything was repaired.
fn repair(compilation: &Compilation) -> Result<bool, CommandError> {
    let repairs = compilation.repairs();
    for repair in &repairs {
        let name = repair.path.strip_prefix(&compilation.root).unwrap_or(&repair.path).display();
        let repaired =
            std::fs::read_to_string(&repair.path).ok().and_then(|saved| repair.apply(&saved));
        let changed = || {
            CommandError::new(format!("`{name}` changed during the check"))
                .help("run the check again")
        };
        super::write(&repair.path, &repaired.ok_or_else(changed)?)?;
        terminal::err(&format!(
            "Fixed {} in {}.\n",
            count(repair.count(), "finding"),
            one_line(&name.to_string())
        ));
    }
    Ok(!repairs.is_empty())
}

fn tally(compilation: &Compilation) -> String {
    let present = [Severity::Error, Severity::Warning, Severity::Note]
        .into_iter()
        .filter(|severity| compilation.count(*severity) > 0);
    let counts: Vec<_> =
        present.map(|severity| count(compilation.count(severity), severity.name())).collect();
    if counts.is_empty() {
        return "No problems found.\n".to_owned();
    }
    match compilation.repairs().iter().map(|repair| repair.count()).sum() {
        0 => format!("Found {}. `zuno explain RULE` says more.\n", counts.join(", ")),
        fixable => format!("Found {}. `zuno check --fix` repairs {fixable}.\n", counts.join(", ")),
    }
}
