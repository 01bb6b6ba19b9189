//! `zuno import`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use zuno_compiler::import::{self, Content, Import, NewFile, Program};
use zuno_diagnostics::text::{count, one_line};

use crate::args::ImportArgs;
use crate::exit::{CommandError, Exit};
use crate::terminal;

pub(crate) fn run(ImportArgs { program, dry_run }: ImportArgs) -> Result<Exit, CommandError> {
    let options = super::default_options()?;
    if !Program::found_in(&options.folder).any(|found| found == program) {
        let error = CommandError::new(format!("this folder has no config of {}", title(program)));
        return Err(error.help("run this at the top of the project, or name that with `-C DIR`"));
    }
    let Import { files, notes, .. } = import::import(program, &options).map_err(|unreadable| {
        terminal::err_findings(&unreadable.diagnostics, &unreadable.sources);
        CommandError::new(
            "nothing is imported, since a file that may hold restrictions cannot be read",
        )
    })?;

    for file in &files {
        let name = one_line(&file.path.to_string_lossy());
        if !dry_run {
            create(file)
                .map_err(|error| CommandError::new(format!("cannot write `{name}`: {error}")))?;
        }
        terminal::out(&format!("{} {name}\n", if dry_run { "Would write" } else { "Wrote" }));
    }
    for of_one_file in notes.chunk_by(|a, b| a.file == b.file) {
        terminal::out(&format!("\n{}:\n", one_line(&of_one_file[0].file)));
        for note in of_one_file {
            terminal::out(&format!("  - {}\n", one_line(&note.text)));
        }
    }
    let written = count(files.len(), "file");
    terminal::err(&match (files.is_empty(), dry_run) {
        (true, _) => "\nThere is nothing new to import.\n".to_owned(),
        (false, true) => {
            format!("\nNothing is written. Without `--dry-run`, {written} would be.\n")
        }
        (false, false) => format!(
            "\nWrote {written}. Read them, then run `zuno check`. If no model is set yet, `zuno init` sets one.\n"
        ),
    });
    Ok(Exit::Success)
}

/// A line for each program whose config `folder` has, unless that may be imported already.
pub(super) fn hints(folder: &Path) -> String {
    if import::may_be_imported(folder) {
        return String::new();
    }
    let hint = |program| {
        format!(
            "This folder has config of {}. `zuno import {program}` carries it over.\n",
            title(program)
        )
    };
    Program::found_in(folder).map(hint).collect()
}

fn title(program: Program) -> String {
    if program == Program::Claude { "Claude Code".to_owned() } else { program.to_string() }
}

/// A file appears whole or not at all, and never in place of another.
fn create(NewFile { path, content, .. }: &NewFile) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    match content {
        Content::CopyOf(original) => _ = fs::copy(original, file.path())?,
        Content::Text(text) => file.write_all(text.as_bytes())?,
        _ => return Err(io::ErrorKind::Unsupported.into()),
    }
    file.persist_noclobber(path)?;
    Ok(())
}
