//! `zuno runs export` and `zuno runs import`. An exported run is a tar file of the run's folder.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use zuno_executor::journal::{JOURNAL_FILE, JournalStore};
use zuno_executor::state::RunState;
use zuno_executor::{Store, require_digest};
use zuno_schema::RunId;
use zuno_schema::event::ObjectId;
use zuno_tools::checkpoint;
use zuno_tools::files::create_private_folder;

use super::failed;
use crate::exit::CommandError;
use crate::{checkpoints, terminal, traces};

/// No file is unpacked past this, however small the archive is.
const MAX_IMPORT_BYTES: u64 = 4 << 30;

/// The journal, the plans, the large values, the trace's parent and the packed checkpoints. The
/// commands' temporary folder and the worktrees stay behind.
fn is_file_of_run(name: &str) -> bool {
    if let Some((checkpoint::FOLDER, inner)) = name.split_once('/') {
        return checkpoint::is_exported(inner);
    }
    let is_digest =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let of_later_plan = name.strip_prefix("plan-").and_then(|rest| rest.strip_suffix(".json"));
    [JOURNAL_FILE, "plan.json", traces::PARENT_FILE].contains(&name)
        || of_later_plan.or(name.strip_prefix("value-")).is_some_and(is_digest)
}

pub(super) fn export(run: &RunId, output: Option<&Path>) -> Result<(), CommandError> {
    let output = output.filter(|path| *path != Path::new("-"));
    if output.is_none() && io::stdout().is_terminal() {
        return Err(
            CommandError::usage("an exported run is not text").help("name a file with `-o FILE`")
        );
    }
    let store = super::store()?;

    // Lock the run, so that no process adds to it during the export.
    let _owned = store.take_over(run).map_err(failed)?;
    let state = store.outline(run).map_err(failed)?;
    let written = pack(&store, &state).and_then(|archive| match output {
        Some(path) => zuno_executor::write_atomically(path, &archive),
        None => io::Write::write_all(&mut io::stdout(), &archive),
    });
    written.map_err(|error| CommandError::new(format!("cannot export run {run}: {error}")))?;
    if let Some(author) = state.files().unrecorded().next() {
        terminal::warn(&format!(
            "the export lacks what `{author}` was changing when the run was killed; to record \
             that, resume the run here first"
        ));
    }
    terminal::err(&if state.files().lists().is_empty() {
        format!("Exported run {run}. The files of its workspace are not a part of it.\n")
    } else {
        format!("Exported run {run}, with the files that it changed. They are not masked.\n")
    });
    Ok(())
}

fn pack(store: &Store, state: &RunState) -> io::Result<Vec<u8>> {
    let run = &state.started.run;
    let mut archive = tar::Builder::new(Vec::new());
    archive.mode(tar::HeaderMode::Deterministic);
    let entries = fs::read_dir(store.location(run, ""))?.collect::<io::Result<Vec<_>>>()?;
    let mut names =
        Vec::from_iter(entries.iter().filter_map(|entry| entry.file_name().into_string().ok()));
    names.sort();
    if state.files().checkpoint().is_some() {
        let packed = pack_checkpoints(&checkpoints::open(store, state)?, state)?;
        names.extend(packed.iter().map(|name| format!("{}/{name}", checkpoint::FOLDER)));
    }
    for name in names.iter().filter(|name| is_file_of_run(name)) {
        archive.append_path_with_name(store.location(run, name), format!("{run}/{name}"))?;
    }
    archive.into_inner()
}

/// Packs every change, and what a checkout of the run's commit lacks to make its worktrees again.
fn pack_checkpoints(checkpoints: &checkpoint::Store, state: &RunState) -> io::Result<Vec<String>> {
    let files = state.files();
    let mut steps = Vec::from_iter(files.changes().iter().map(|recorded| recorded.change.trees()));
    steps.extend(files.unfinished_rewrites());
    let committed = match state.started.commit.clone().map(ObjectId::try_from) {
        Some(Ok(commit)) => checkpoints.workspace_in(&commit)?,
        _ => checkpoints.empty_tree().clone(),
    };
    let own = state
        .started
        .worktree
        .iter()
        .flat_map(|worktree| [&worktree.base].into_iter().chain(files.checkpoint()));
    steps.extend(own.chain(files.unmerged_trees()).map(|tree| [committed.clone(), tree.clone()]));
    checkpoints.pack(&steps)
}

pub(super) fn import(file: &Path, digest: Option<&str>) -> Result<(), CommandError> {
    let (store, workspace) = (super::store()?, super::workspace()?);
    let cannot = |error: io::Error| {
        CommandError::new(format!("cannot import `{}`: {error}", file.display()))
    };
    // Beside the runs, so that one rename puts it among them.
    let runs = store.local_folder().unwrap_or(Path::new("."));
    create_private_folder(runs).map_err(cannot)?;
    let staging = tempfile::Builder::new().prefix(".import-").tempdir_in(runs).map_err(cannot)?;
    let staged = Store::new(staging.path());
    let source: Box<dyn Read> = if file == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(file).map_err(cannot)?)
    };
    let run = unpack(source, &staged)
        .map_err(|error| cannot(error).help("give a file that `zuno runs export` wrote"))?;

    let saved = staged.load(&run).map_err(failed)?;
    if saved.state.started.run != run {
        return Err(cannot(io::Error::other("its journal is that of another run")));
    }
    if let Some(digest) = digest {
        require_digest(&saved.plan, digest)?;
    }
    let journal = staged.relocate(&run, &workspace).map_err(cannot)?;
    let folder = runs.join(run.as_str());
    if folder.exists() {
        let _owned = store.take_over(&run).map_err(failed)?;
        let own = fs::read(store.location(&run, JOURNAL_FILE)).map_err(cannot)?;
        // Replacing later records would bring back approvals and commands that are done with.
        if !later_records(&journal).starts_with(later_records(&own)) {
            let error = CommandError::new(format!(
                "run {run} is here already, with records that the file lacks"
            ));
            return Err(error.help("go on with this copy, or import into another `ZUNO_STATE_DIR`"));
        }
        fs::rename(&folder, staging.path().join("replaced")).map_err(cannot)?;
    }
    fs::rename(staged.location(&run, ""), &folder).map_err(cannot)?;
    terminal::out(&format!("{run}\n"));
    Ok(())
}

/// Takes only the plain files of one run, under the names that a run has.
fn unpack(source: impl Read, into: &Store) -> io::Result<RunId> {
    let (mut run, mut room) = (None, MAX_IMPORT_BYTES);
    let not_a_run = || io::Error::other("it is not an exported run");
    let mut archive = tar::Archive::new(source);
    for entry in archive.entries()? {
        let mut entry = entry.map_err(|_| not_a_run())?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let (id, name) = path.split_once('/').ok_or_else(not_a_run)?;
        let is_id =
            !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let run: &RunId = run.get_or_insert_with(|| id.into());
        if !is_id
            || run.as_str() != id
            || !is_file_of_run(name)
            || !entry.header().entry_type().is_file()
        {
            return Err(not_a_run());
        }
        let too_large =
            || io::Error::other(format!("it is larger than {} GiB", MAX_IMPORT_BYTES >> 30));
        room = room.checked_sub(entry.size()).ok_or_else(too_large)?;
        let path = into.location(run, name);
        create_private_folder(path.parent().unwrap_or(&path))?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        if io::copy(&mut entry, &mut file)? != entry.size() {
            return Err(io::Error::other("it is cut short"));
        }
        file.sync_all()?;
    }
    run.ok_or_else(not_a_run)
}

/// The whole lines after the first, which alone names the workspace.
fn later_records(journal: &[u8]) -> &[u8] {
    let is_break = |byte: &u8| *byte == b'\n';
    let (first, last) = (journal.iter().position(is_break), journal.iter().rposition(is_break));
    &journal[first.unwrap_or(0)..last.unwrap_or(0)]
}
