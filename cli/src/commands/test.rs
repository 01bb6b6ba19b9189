//! `zuno test`.

use std::num::NonZero;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;
use zuno_compiler::Options;
use zuno_compiler::testing::{Suite, TestCase};
use zuno_diagnostics::render;
use zuno_diagnostics::text::count;
use zuno_executor::load_plan;

use super::new_test;
use crate::args::{TestArgs, TestFormat};
use crate::exit::{CommandError, Exit};
use crate::testing::coverage::Coverage;
use crate::testing::{Setup, Verdict, judge};
use crate::view::test::{self as view, Report};
use crate::{live, terminal};

pub(crate) fn run(args: TestArgs) -> Result<Exit, CommandError> {
    let TestArgs {
        filter,
        plan,
        format,
        coverage,
        run_commands,
        verbose,
        from,
        scaffold,
        output,
        compile,
    } = args;
    if let Some(run) = from {
        return new_test::from_run(&run, output);
    }
    let options = super::options(compile)?;
    let setup = Setup { real_commands: run_commands, ..setup(&options, plan.as_deref())? };
    if let Some(workflow) = scaffold {
        return new_test::scaffold(&setup, &workflow, output);
    }

    let start = Instant::now();
    let Suite { sources, diagnostics, cases, filtered_out, root, .. } =
        Suite::read(&options, &setup.plan, filter.as_deref().unwrap_or_default());
    if !diagnostics.is_empty() {
        terminal::err_findings(&diagnostics, &sources);
        return Err(CommandError::new("the tests cannot be listed"));
    }
    // A typo must not look like a success.
    if let Some(filter) = filter
        && cases.is_empty()
    {
        let help = if filter == "all" && run_commands.is_some() {
            "to run every command, write `--run-commands=all`"
        } else {
            "a test's name is its path in `.zuno/test/`, without the extension"
        };
        return Err(CommandError::new(format!("no test has `{filter}` in its name")).help(help));
    }
    let is_text = matches!(format, TestFormat::Text | TestFormat::Github);
    if is_text {
        terminal::out(&format!("running {}\n", count(cases.len(), "test")));
    }
    let verdicts = run_all(&setup, cases, is_text)?;

    let runs = verdicts.iter().filter_map(|verdict| verdict.run.as_ref());
    let coverage = coverage.then(|| Coverage::new(&setup.plan, runs));
    let report = Report {
        verdicts: &verdicts,
        sources: &sources,
        filtered_out,
        duration: start.elapsed(),
        coverage,
    };
    match format {
        TestFormat::Text | TestFormat::Github => terminal::out(&report.text(verbose)),
        TestFormat::Json => terminal::json(&report.json()),
        TestFormat::Junit => {
            terminal::out(&report.junit());
            terminal::err(&report.coverage.as_ref().map(view::coverage).unwrap_or_default());
        }
    }
    if format == TestFormat::Github {
        for verdict in &verdicts {
            terminal::out_annotations(render::github(&verdict.diagnostics, &sources, &root));
        }
    }
    if verdicts.is_empty() {
        terminal::err(
            "There are no tests in `.zuno/test/`. `zuno test --scaffold WORKFLOW` writes a first one.\n",
        );
    }
    let has_failed = !verdicts.iter().all(Verdict::has_passed);
    // The process ends here, and freeing each run piece by piece would only delay that.
    std::mem::forget(verdicts);
    Ok(Exit::failure_if(has_failed))
}

/// For the plan in `file`, or else for that of the config.
fn setup(options: &Options, file: Option<&std::path::Path>) -> Result<Setup, CommandError> {
    let environment = options.environment.clone();
    let (plan, environment) = match file {
        Some(path) => (load_plan(path, None).map_err(super::failed)?, environment),
        None => {
            let compilation = super::compile(options);
            let frozen = compilation.freeze().ok_or_else(|| super::config_errors(&compilation))?;
            (frozen.plan, environment.with(frozen.secrets))
        }
    };
    let (workspace, interrupt) = (options.folder.clone(), CancellationToken::new());
    Ok(Setup { plan, workspace, environment, real_commands: None, interrupt })
}

/// Runs some tests side by side, and returns their verdicts in order.
fn run_all(
    setup: &Setup,
    cases: Vec<TestCase>,
    shows_each: bool,
) -> Result<Vec<Verdict>, CommandError> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let interrupt = &setup.interrupt;
    let all = |at_once: usize| {
        let wanted = cases.into_iter().take_while(|_| !interrupt.is_cancelled());
        let verdicts = stream::iter(wanted).map(|case| judge(setup, case)).buffered(at_once);
        let show = move |verdict: &Verdict| {
            if shows_each && !interrupt.is_cancelled() {
                terminal::out(&view::line(verdict));
            }
        };
        verdicts.inspect(show).collect::<Vec<_>>()
    };
    if setup.real_commands.is_none() {
        // A run often waits for one of its own threads, so one for each core would leave them idle.
        return super::block_on_offline(all(cores * 4));
    }
    // The first signal lets the commands be killed and their copies removed.
    let verdicts = super::block_on(async {
        let second_signal = live::watch_signals(interrupt.clone())?;
        tokio::select! {
            verdicts = all(cores) => Ok(verdicts),
            () = second_signal => Ok::<_, CommandError>(Vec::new()),
        }
    })??;
    if interrupt.is_cancelled() {
        return Err(CommandError::new("the tests were interrupted").exit(Exit::Interrupted));
    }
    Ok(verdicts)
}
