//! Which files are layers, and in what order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zuno_diagnostics::{Diagnostic, FileId};
use zuno_schema::AgentName;

use super::{Disk, Trust, is_present, reported};
use crate::rules::unreadable_file;

const FILE_NAMES: [&str; 2] = ["zuno.json", "zuno.jsonc"];
const INLINE: &str = "ZUNO_CONFIG_CONTENT";

/// Where a layer came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub file: FileId,
    /// What the layer's relative paths start from.
    pub folder: PathBuf,
    pub trust: Trust,
}

pub(crate) enum Format {
    Json,
    /// The agent is named by its path, unless its front matter says otherwise.
    Markdown(AgentName),
}

pub(crate) struct Found {
    /// Absent when the file could not be read.
    pub origin: Option<Origin>,
    pub format: Format,
}

enum Wanted {
    File {
        path: PathBuf,
        trust: Trust,
        format: Format,
    },
    Inline(String),
    /// A folder that could not be listed.
    Lost,
}

/// Every layer, lowest first.
pub(crate) fn layers(disk: &mut Disk<'_>, out: &mut Vec<Diagnostic>) -> Vec<Found> {
    let wanted = once_each(wanted(disk, out));
    let open = |wanted| match wanted {
        Wanted::File { path, trust, format } => {
            let folder = path.parent().unwrap_or(&path).to_owned();
            let file = reported(disk.open(&path, trust), out);
            Found { origin: file.map(|file| Origin { file, folder, trust }), format }
        }
        Wanted::Inline(text) => {
            disk.outside_inputs.push(INLINE.to_owned());
            let file = disk.sources.add(INLINE.to_owned(), None, text);
            let folder = disk.places.workspace.clone();
            Found {
                origin: Some(Origin { file, folder, trust: Trust::Trusted }),
                format: Format::Json,
            }
        }
        Wanted::Lost => Found { origin: None, format: Format::Json },
    };
    wanted.into_iter().map(open).collect()
}

fn wanted(disk: &Disk<'_>, out: &mut Vec<Diagnostic>) -> Vec<Wanted> {
    let (places, options) = (&disk.places, disk.options);
    let variable = |name| options.environment.get(name).filter(|_| !options.isolated);
    let named_file = |path: &Path| Wanted::File {
        path: places.workspace.join(path),
        trust: Trust::Trusted,
        format: Format::Json,
    };
    let mut wanted = Vec::new();
    let personal = places.personal.as_ref().map(|home| home.join(".zuno"));
    for folder in places.global.iter().chain(&personal) {
        wanted.extend(config_folder(disk, folder, Trust::Trusted, out));
    }
    for folder in places.project_walk() {
        wanted.extend(json_files(folder, disk.project_trust()));
    }
    for folder in places.project_walk() {
        wanted.extend(config_folder(disk, &folder.join(".zuno"), disk.project_trust(), out));
    }
    wanted.extend(variable("ZUNO_CONFIG").map(|path| named_file(Path::new(path))));
    if let Some(folder) = &places.named {
        match folder.read_dir() {
            Ok(_) => wanted.extend(config_folder(disk, folder, Trust::Trusted, out)),
            Err(error) => {
                let fault = unreadable_file::report(&places.display(folder), &error, None);
                out.push(fault.help("`ZUNO_CONFIG_DIR` names it; unset that or create the folder"));
                wanted.push(Wanted::Lost);
            }
        }
    }
    wanted.extend(variable(INLINE).map(|text| Wanted::Inline(text.to_owned())));
    wanted.extend(options.configs.iter().map(|path| named_file(path)));
    wanted
}

fn json_files(folder: &Path, trust: Trust) -> impl Iterator<Item = Wanted> {
    let paths =
        FILE_NAMES.map(|name| folder.join(name)).into_iter().filter(|path| is_present(path));
    paths.map(move |path| Wanted::File { path, trust, format: Format::Json })
}

/// A folder's JSON, then its Markdown agents.
fn config_folder(
    disk: &Disk<'_>,
    folder: &Path,
    trust: Trust,
    out: &mut Vec<Diagnostic>,
) -> Vec<Wanted> {
    let mut wanted: Vec<_> = json_files(folder, trust).collect();
    for agents in ["agent", "agents"].map(|name| folder.join(name)) {
        let listed =
            disk.confine(&agents, trust, None).and_then(|()| disk.files_under(&agents, None));
        let Some(paths) = reported(listed, out) else {
            wanted.push(Wanted::Lost);
            continue;
        };
        for path in paths {
            let relative = path.strip_prefix(&agents).unwrap_or(&path).to_string_lossy();
            // Editors and archivers leave files such as `.#x.md` and `._x.md` behind.
            let hidden = relative.split('/').any(|part| part.starts_with('.'));
            if let Some(name) = relative.strip_suffix(".md").filter(|_| !hidden) {
                let format = Format::Markdown(name.into());
                wanted.push(Wanted::File { path, trust, format });
            }
        }
    }
    wanted
}

/// A file that is reached twice keeps its higher place, and is trusted if it ever was.
fn once_each(wanted: Vec<Wanted>) -> Vec<Wanted> {
    let mut kept: Vec<Option<Wanted>> = Vec::new();
    let mut places = HashMap::new();
    for mut layer in wanted {
        if let Wanted::File { path, trust, format } = &mut layer {
            // An agent that is a link to another is a second agent, so only its folder is resolved.
            let real = match format {
                Format::Json => path.canonicalize().ok(),
                Format::Markdown(_) => path
                    .parent()
                    .zip(path.file_name())
                    .and_then(|(folder, name)| Some(folder.canonicalize().ok()?.join(name))),
            };
            let earlier = places.insert(real.unwrap_or_else(|| path.clone()), kept.len());
            if let Some(Wanted::File { trust: Trust::Trusted, .. }) =
                earlier.and_then(|index| kept[index].take())
            {
                *trust = Trust::Trusted;
            }
        }
        kept.push(Some(layer));
    }
    kept.into_iter().flatten().collect()
}
