//! `zuno plan`.

use std::path::Path;

use zuno_compiler::Compilation;
use zuno_compiler::diff::Change;
use zuno_diagnostics::text::{one_line, quoted};
use zuno_executor::load_plan;
use zuno_schema::plan::Sealed;

use crate::args::{DiffFormat, PlanArgs, PlanFormat};
use crate::exit::{CommandError, Exit};
use crate::{terminal, view};

pub(crate) fn run(args: PlanArgs) -> Result<Exit, CommandError> {
    let compilation = super::compile(&super::options(args.compile)?);
    let inspector = compilation.inspect().ok_or_else(|| super::config_errors(&compilation))?;
    if let Some(name) = &args.why {
        let agent = super::inspect::find_agent(&inspector, name)?;
        match args.format {
            PlanFormat::Json => terminal::json(&agent),
            PlanFormat::Table | PlanFormat::Mermaid => terminal::out(&view::agent::why(&agent)),
        }
        return Ok(super::inspect::exit_for(&compilation));
    }

    let plan = compilation.freeze().ok_or_else(|| super::config_errors(&compilation))?.plan;
    if let Some(path) = &args.check {
        return check(path, &plan, &compilation, args.format);
    }
    if args.output.as_deref() == Some(Path::new("-")) {
        terminal::out(&plan.to_text());
        warn_of_outside_inputs(&compilation);
        return Ok(Exit::Success);
    }
    if let Some(path) = &args.output {
        write(path, &plan, &compilation)?;
    }
    terminal::out(&match args.format {
        PlanFormat::Table => view::plan::table(&plan, &inspector),
        PlanFormat::Json => plan.to_text(),
        PlanFormat::Mermaid => view::mermaid::draw(&plan),
    });
    if let Some(path) = &args.output {
        terminal::err(&format!("Wrote {}.\n", one_line(&path.to_string_lossy())));
    }
    Ok(Exit::Success)
}

fn write(path: &Path, plan: &Sealed, compilation: &Compilation) -> Result<(), CommandError> {
    let is_config_name =
        path.file_name().is_some_and(|name| name == "zuno.json" || name == "zuno.jsonc");
    if is_config_name || path.canonicalize().is_ok_and(|real| compilation.sources.has_path(&real)) {
        let error = CommandError::usage(format!(
            "`{}` is a config file, and a plan would replace it",
            path.display()
        ));
        return Err(error.help("name another file, such as `zuno.plan.json`"));
    }
    super::write(path, plan.to_text())?;
    warn_of_outside_inputs(compilation);
    Ok(())
}

fn warn_of_outside_inputs(compilation: &Compilation) {
    if !compilation.outside_inputs.is_empty() {
        terminal::warn(&format!(
            "this plan depends on {}, outside the project, so another machine may compile a different one; \
             `--isolated` uses only flags and the project's own files",
            quoted(&compilation.outside_inputs)
        ));
    }
}

fn check(
    path: &Path,
    current: &Sealed,
    compilation: &Compilation,
    format: PlanFormat,
) -> Result<Exit, CommandError> {
    let rewrite =
        format!("write it again with `zuno plan -o {}` and the same flags", path.display());
    let committed = load_plan(path, None)
        .map_err(|refusal| CommandError::from(refusal).exit(Exit::Failure).help(&rewrite))?;
    let changes = zuno_compiler::diff::diff(&committed, current);
    if format == PlanFormat::Json {
        terminal::out(&view::diff::show(&changes, DiffFormat::Json, true));
    } else if !changes.is_empty() {
        terminal::out(&view::diff::show(&changes, DiffFormat::Text, false));
    }
    if changes.is_empty() {
        terminal::err(&format!("{} is up to date.\n", one_line(&path.to_string_lossy())));
        return Ok(Exit::Success);
    }
    let path = path.display();
    let fact = if changes.iter().all(Change::is_upgrade) {
        format!("the config means the same, and `{path}` only needs writing again with this zuno")
    } else {
        warn_of_outside_inputs(compilation);
        format!("the config no longer compiles to `{path}`")
    };
    Err(CommandError::new(fact).help(rewrite))
}
