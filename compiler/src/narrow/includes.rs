//! Keeps a project from putting into a prompt a file that is hidden from its agents.
//!
//! Files are included while the layers are read, so they are judged once all layers are known.

use std::path::PathBuf;

use zuno_diagnostics::Diagnostic;
use zuno_schema::config::Config;
use zuno_schema::config::fields::*;
use zuno_schema::secret::credential_stores;

use crate::cursor::At;
use crate::discover::{Disk, real_path};
use crate::places::CONFIG_FILES;
use crate::raised::OrReport;
use crate::written::Written;

pub(crate) fn check(written: &Written, disk: &Disk<'_>, out: &mut Vec<Diagnostic>) {
    let mut included = disk.included.take();
    // The project's config itself may be hidden from its agents.
    for layer in &written.layers {
        if let Some(path) = disk.sources.path(layer.origin.file) {
            included.remove(path);
        }
    }
    if included.is_empty() {
        return;
    }
    let hidden = hidden_paths(written, disk);
    let readable = located(written, disk, written.root().sandbox().readable_paths());
    for (file, named_at) in included {
        let hides = |outer: &PathBuf| {
            let lifts = |open: &PathBuf| file.starts_with(open) && open.starts_with(outer);
            file.starts_with(outer) && !readable.iter().any(lifts)
        };
        if hidden.iter().any(hides) {
            disk.ask_to_read(&file, named_at).or_report(out);
        }
    }
}

/// The defaults are inside the worktree if that is the home folder.
fn hidden_paths(written: &Written, disk: &Disk<'_>) -> Vec<PathBuf> {
    let (environment, places) = (&disk.options.environment, &disk.places);
    let mut all = disk.credential_files.clone();
    all.extend(credential_stores(environment).iter().map(|store| places.workspace.join(store)));
    all.extend(environment.state_folder().map(|folder| places.workspace.join(folder)));
    let personal = places.personal_config_folder();
    for folder in places.user_folders().chain(personal.as_deref()) {
        all.extend(CONFIG_FILES.map(|name| folder.join(name)));
    }
    let mut all = Vec::from_iter(all.iter().map(PathBuf::as_path).map(real_path));
    let configured = At::<Config>::root(&written.trusted).sandbox().hidden_paths();
    all.extend(located(written, disk, configured));
    // A run can read its workspace, even inside a hidden folder.
    all.retain(|path| !places.workspace.starts_with(path));
    all
}

fn located(written: &Written, disk: &Disk<'_>, list: At<'_, Vec<String>>) -> Vec<PathBuf> {
    let (environment, places) = (&disk.options.environment, &disk.places);
    let paths = written.paths(list).into_iter().map(|path| path.portable(places));
    paths.map(|path| real_path(&environment.path(&places.workspace, &path))).collect()
}
