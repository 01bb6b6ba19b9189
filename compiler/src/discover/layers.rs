//! Which files are layers, and in what order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zuno_diagnostics::Diagnostic;

use super::buffers::real_path;
use super::disk::{Disk, is_hidden};
use super::format::Format;
use crate::places::{CONFIG_FILES, Origin, Trust};
use crate::raised::{OrReport, unreadable_file};

const INLINE_VARIABLE: &str = "ZUNO_CONFIG_CONTENT";
const CLIENT_LAYER: &str = "the client's settings";

pub(crate) struct FoundLayer {
    /// Absent when the file could not be read.
    pub origin: Option<Origin>,
    pub format: Format,
}

/// A layer that is yet to be opened.
enum Unopened {
    File {
        path: PathBuf,
        trust: Trust,
        format: Format,
    },
    /// A layer that is in no file: its name in findings, and its text.
    Inline(&'static str, String),
    /// A folder that could not be listed.
    Unlisted,
}

/// Every layer, lowest first.
pub(crate) fn layers(disk: &mut Disk<'_>, out: &mut Vec<Diagnostic>) -> Vec<FoundLayer> {
    let layers = without_repeats(list(disk, out));
    layers.into_iter().map(|layer| open(disk, layer, out)).collect()
}

/// The folder of the project whose layer the file at `path` would be, to judge by its name.
pub fn project_folder(path: &Path) -> Option<&Path> {
    match path.ancestors().find(|above| above.ends_with(".zuno")) {
        Some(config_folder) => config_folder.parent(),
        None if CONFIG_FILES.iter().any(|name| path.ends_with(name)) => path.parent(),
        None => None,
    }
}

fn open(disk: &mut Disk<'_>, layer: Unopened, out: &mut Vec<Diagnostic>) -> FoundLayer {
    match layer {
        Unopened::File { path, trust, format } => {
            let folder = path.parent().unwrap_or(&path).to_owned();
            let file = disk.open(&path, trust).or_report(out);
            disk.formats.extend(file.map(|file| (file, format.clone())));
            FoundLayer { origin: file.map(|file| Origin { file, folder, trust }), format }
        }
        Unopened::Inline(name, text) => {
            disk.outside_inputs.push(name.to_owned());
            let file = disk.sources.add(name.to_owned(), None, text);
            let origin =
                Origin { file, folder: disk.places.workspace.clone(), trust: Trust::Trusted };
            FoundLayer { origin: Some(origin), format: Format::Json }
        }
        Unopened::Unlisted => FoundLayer { origin: None, format: Format::Json },
    }
}

fn list(disk: &Disk<'_>, out: &mut Vec<Diagnostic>) -> Vec<Unopened> {
    let (places, options) = (&disk.places, disk.options);
    let variable = |name| if options.isolated { None } else { options.environment.get(name) };
    let named_file = |path: &Path| Unopened::File {
        path: places.workspace.join(path),
        trust: Trust::Trusted,
        format: Format::Json,
    };
    let mut layers = Vec::new();
    let personal = places.personal_config_folder();
    for folder in places.global.iter().chain(&personal) {
        layers.extend(config_folder(disk, folder, Trust::Trusted, out));
    }
    for folder in places.project_walk() {
        layers.extend(json_files(disk, folder, disk.project_trust()));
    }
    for folder in places.project_walk() {
        layers.extend(config_folder(disk, &folder.join(".zuno"), disk.project_trust(), out));
    }
    layers.extend(variable("ZUNO_CONFIG").map(|path| named_file(Path::new(path))));
    if let Some(folder) = &places.config_dir {
        match folder.read_dir() {
            Ok(_) => layers.extend(config_folder(disk, folder, Trust::Trusted, out)),
            Err(error) => {
                let fault = unreadable_file::report(&places.display(folder), &error, None);
                out.push(fault.help("`ZUNO_CONFIG_DIR` names it; unset that or create the folder"));
                layers.push(Unopened::Unlisted);
            }
        }
    }
    layers.extend(
        variable(INLINE_VARIABLE).map(|text| Unopened::Inline(INLINE_VARIABLE, text.to_owned())),
    );
    if let Some(text) = &options.client_layer {
        layers.push(Unopened::Inline(CLIENT_LAYER, text.clone()));
    }
    layers.extend(options.configs.iter().map(|path| named_file(path)));
    layers
}

fn json_files(disk: &Disk<'_>, folder: &Path, trust: Trust) -> impl Iterator<Item = Unopened> {
    let paths =
        CONFIG_FILES.map(|name| folder.join(name)).into_iter().filter(|path| disk.has_file(path));
    paths.map(move |path| Unopened::File { path, trust, format: Format::Json })
}

/// A folder's JSON, then its Markdown agents and commands, then its workflows.
fn config_folder(
    disk: &Disk<'_>,
    folder: &Path,
    trust: Trust,
    out: &mut Vec<Diagnostic>,
) -> Vec<Unopened> {
    let mut layers: Vec<_> = json_files(disk, folder, trust).collect();
    for name in ["agent", "agents", "command", "commands", "workflow", "workflows"] {
        let inner = folder.join(name);
        let listed = disk.confined_files_under(&inner, trust);
        let Some(paths) = listed.or_report(out) else {
            layers.push(Unopened::Unlisted);
            continue;
        };
        for path in paths {
            let relative = path.strip_prefix(&inner).unwrap_or(&path).to_string_lossy();
            if !is_hidden(&relative)
                && let Some(format) = Format::in_folder(name, &relative)
            {
                layers.push(Unopened::File { path, trust, format });
            }
        }
    }
    layers
}

/// A file that is reached twice keeps its higher place, and is trusted if it ever was.
fn without_repeats(layers: Vec<Unopened>) -> Vec<Unopened> {
    let mut kept: Vec<Option<Unopened>> = Vec::new();
    let mut positions = HashMap::new();
    for mut layer in layers {
        if let Unopened::File { path, trust, format } = &mut layer {
            let earlier = positions.insert(identity(path, format), kept.len());
            if let Some(Unopened::File { trust: Trust::Trusted, .. }) =
                earlier.and_then(|index| kept[index].take())
            {
                *trust = Trust::Trusted;
            }
        }
        kept.push(Some(layer));
    }
    kept.into_iter().flatten().collect()
}

/// The canonical path by which a layer that is reached twice is recognised.
fn identity(path: &Path, format: &Format) -> PathBuf {
    match (format, path.parent(), path.file_name()) {
        (Format::Json, ..) | (_, None, _) | (.., None) => real_path(path),
        // An agent or a workflow that is a link to another is a second one, so only its folder is
        // resolved.
        (_, Some(folder), Some(name)) => real_path(folder).join(name),
    }
}
