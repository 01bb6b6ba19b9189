//! `zuno test --from` and `zuno test --scaffold`. Each runs its test before it writes it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use zuno_compiler::testing::{self, Suite, TestText, redact};
use zuno_diagnostics::Sources;
use zuno_diagnostics::text::one_line;
use zuno_executor::Environment;
use zuno_providers::credentials::References;
use zuno_schema::event::Target;
use zuno_schema::mask::Mask;
use zuno_schema::secret::is_secret_name;
use zuno_schema::test::{PRIMARY_PATH, TestFile};

use crate::exit::{CommandError, Exit};
use crate::testing::{Setup, Verdict, draft, judge};
use crate::{terminal, view};

const FOLDER: &str = ".zuno/test";

pub(super) fn from_run(name: &str, output: Option<PathBuf>) -> Result<Exit, CommandError> {
    let run = super::runs::read(name)?;
    let id = &run.state.started.run;
    let subject = match &run.state.started.target {
        Target::Workflow(name) => name.as_str(),
        Target::Agent => PRIMARY_PATH,
        Target::Council(_) => {
            return Err(CommandError::new(format!(
                "run {id} is of a council, which a test cannot run"
            )));
        }
    };
    if run.live {
        return Err(
            CommandError::new(format!("run {id} is still at work")).help("wait for its end")
        );
    }
    let setup = Setup {
        plan: run.plan.clone(),
        workspace: super::workspace()?,
        environment: Environment::of_process(),
        real_commands: None,
        interrupt: CancellationToken::new(),
    };
    let mut test = draft::from_run(&run);
    let has_masked = mask_credentials(&mut test, &setup);
    if let Some(trial) = try_out(&setup, "", &testing::write(&test, &[]))?.0.run {
        trial.take_unused(&mut test);
    }
    if has_masked {
        terminal::err("Masked what may be a credential, as `[masked]`.\n");
    }
    let help = if draft::was_stopped(&run.state) {
        "the run was stopped from outside, which no stand-in can do; edit the test, or resume the run first"
    } else if has_masked {
        "a value that was masked may have changed its way; put a harmless one in its place"
    } else {
        "edit it"
    };
    let comment = [format!(
        "Written from run {id}. It holds that run's outputs, so read it before you commit it."
    )];
    save(&setup, &test, &comment, output.unwrap_or(usual_path(&format!("{subject}-{id}"))), help)
}

/// The journal masks only its plan's credentials, and a test is going to be committed.
/// Returns whether there were any.
fn mask_credentials(
    test: &mut TestFile,
    Setup { plan, environment, workspace, .. }: &Setup,
) -> bool {
    let variables = environment.iter().filter(|(name, _)| is_secret_name(&name.to_string_lossy()));
    let of_variables = variables.map(|(_, value)| value.to_string_lossy().into_owned());
    let known = Mask::default()
        .with(References::new(environment, workspace).secrets(plan).chain(of_variables));
    let mut values = json!([test.prompt, test.inputs, Vec::from_iter(test.given.values())]);
    let has_masked = redact(&mut values, &known);
    let stand_ins: Vec<_>;
    // Only strings have changed, so they still have their form.
    (test.prompt, test.inputs, stand_ins) = Deserialize::deserialize(values).unwrap_or_default();
    test.given = test.given.keys().cloned().zip(stand_ins).collect();
    has_masked
}

pub(super) fn scaffold(
    setup: &Setup,
    name: &str,
    output: Option<PathBuf>,
) -> Result<Exit, CommandError> {
    let workflows = &setup.plan.workflows;
    let Some((name, workflow)) = workflows.get_key_value(name) else {
        return Err(CommandError::unknown(
            "workflow",
            name,
            workflows.keys().map(|name| name.as_str()),
        ));
    };
    let mut test = testing::scaffold(&setup.plan, name, workflow);
    test.expect.push("status == 'completed'".to_owned());
    let mut comment = vec![
        "The values here are made up. Replace them, and say what must come of them.".to_owned(),
    ];
    if let Some(run) = try_out(setup, "", &testing::write(&test, &[]))?.0.run {
        let unused = run.take_unused(&mut test);
        test.expect = run.expectations();
        if let Some(failure) = run.failure() {
            terminal::warn(&format!(
                "with the values that were made up, the run does not complete, and the test expects \
                 that: {failure}"
            ));
        }
        if !unused.is_empty() {
            comment.push("With them, the run does not come to these nodes:".to_owned());
            comment.extend(
                unused.iter().map(|(path, stand_in)| format!("  {path}: {}", json!(stand_in))),
            );
        }
    }
    let help = "no value could be made up there, so write one";
    save(setup, &test, &comment, output.unwrap_or(usual_path(name)), help)
}

/// A workflow's name may be any text, and must not lead out of the folder.
fn usual_path(name: &str) -> PathBuf {
    let name =
        name.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "-");
    Path::new(FOLDER).join(format!("{name}.yaml"))
}

fn try_out(
    setup: &Setup,
    name: &str,
    written: &TestText,
) -> Result<(Verdict, Sources), CommandError> {
    let Suite { sources, mut cases, .. } = Suite::of_text(name, written, &setup.plan);
    Ok((super::block_on_offline(judge(setup, cases.remove(0)))?, sources))
}

/// Writes the test even if it does not pass. `help` is for that case.
fn save(
    setup: &Setup,
    test: &TestFile,
    comment: &[String],
    mut path: PathBuf,
    help: &str,
) -> Result<Exit, CommandError> {
    let extension = path.extension().unwrap_or_default();
    let is_json = extension == "json" || extension == "jsonc";
    let written =
        if is_json { testing::write_json(test, comment) } else { testing::write(test, comment) };
    if path == Path::new("-") {
        terminal::out(&written.text);
    } else {
        if !is_json && written.extension != "yaml" {
            path.set_extension(written.extension);
            terminal::err("The test is too large or unusual for YAML, so it is written as JSON.\n");
        }
        create(&path, &written.text)?;
        terminal::err(&view::line(&format!("Wrote {}.", path.display())));
    }
    let (verdict, sources) = try_out(setup, &one_line(&path.to_string_lossy()), &written)?;
    if verdict.has_passed() {
        return Ok(Exit::Success);
    }
    terminal::err_findings(&verdict.diagnostics, &sources);
    Err(CommandError::new("the test does not pass as it is written").help(help))
}

fn create(path: &Path, text: &str) -> Result<(), CommandError> {
    let created = fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::create_new(path)?.write_all(text.as_bytes()));
    created.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            CommandError::new(format!("`{}` exists already, and is left as it is", path.display()))
                .help("name another file with `-o FILE`")
        }
        _ => CommandError::new(format!("cannot write `{}`: {error}", path.display())),
    })
}
