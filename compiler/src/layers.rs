//! Reads each layer through parsing, substitution and validation, narrows the untrusted ones, and merges them all.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::config::Config;
use zuno_schema::config::fields::*;

use crate::discover::{self, Disk, Format, FoundLayer};
use crate::key_path::KeyPath;
use crate::layer_tree::{Reading, layer_tree};
use crate::merge::merge;
use crate::narrow::narrow;
use crate::options::{Options, ReasoningFlag};
use crate::places::{Origin, Trust};
use crate::raised::duplicate_agent::AgentFiles;
use crate::raised::{
    OrReport, duplicate_key, invalid_value, literal_credential, no_config, too_large,
};
use crate::secrets;
use crate::substitute::substitute;
use crate::tree::{Extent, Kind, Node};
use crate::validate::validate;
use crate::written::{Inlined, Layer, RouteFlags, Written};

/// Returns `None` if a layer cannot be read or parsed at all, since any conclusion could then be
/// wrong.
pub(crate) fn read(
    disk: &mut Disk<'_>,
    reading: Reading,
    out: &mut Vec<Diagnostic>,
) -> Option<Written> {
    let found = discover::layers(disk, out);
    // A catalog alone is enough to list its models, or to run one of them.
    let is_catalog_enough = disk.options.model.is_some() || disk.options.whole_catalog;
    if found.is_empty() && !(is_catalog_enough && disk.catalog_path().is_some()) {
        out.push(no_config::report());
        return None;
    }
    let mut inlined = Inlined::default();
    let mut layers = read_files(found, disk, reading, &mut inlined, out)?;

    let (flag_layer, flags) = read_flags(disk);
    let flags_file = flag_layer.origin.file;
    let mut tree = Node::empty(flag_layer.tree.span);
    let mut trusted = tree.clone();
    layers.push(flag_layer);
    if layers.iter().any(|layer| layer.origin.trust == Trust::Untrusted) {
        for layer in layers.iter().filter(|layer| layer.origin.trust == Trust::Trusted) {
            merge(&mut trusted, &layer.tree);
        }
        narrow(&mut layers, &trusted, &disk.places, &disk.requests, out);
        secrets::extract(&mut trusted);
    }
    for layer in &layers {
        merge(&mut tree, &layer.tree);
    }
    let secrets = secrets::extract(&mut tree);
    let config = match Config::deserialize(tree.to_json()?) {
        Ok(config) => config,
        Err(error) => {
            out.push(invalid_value::RULE.report(error.to_string()));
            return None;
        }
    };
    let places = disk.places.clone();
    Some(Written { config, tree, trusted, layers, flags, flags_file, places, secrets, inlined })
}

/// Continues after an unreadable layer, so that one run reports the faults of all layers.
fn read_files(
    found: Vec<FoundLayer>,
    disk: &mut Disk<'_>,
    reading: Reading,
    inlined: &mut Inlined,
    out: &mut Vec<Diagnostic>,
) -> Option<Vec<Layer>> {
    let mut agent_files = AgentFiles::default();
    let mut workflow_files = HashMap::new();
    let mut layers = Vec::new();
    let mut is_complete = true;
    let mut total = Extent::default();
    for FoundLayer { origin, format } in found {
        if origin
            .as_ref()
            .is_some_and(|origin| is_documentation(&format, disk.sources.text(origin.file)))
        {
            continue;
        }
        let parsed = origin.and_then(|origin| {
            let tree =
                layer_tree(&format, origin.file, disk.sources.text(origin.file), reading, out)?;
            Some(Layer { origin, tree })
        });
        let Some(mut layer) = parsed else {
            is_complete = false;
            continue;
        };
        total.add_child("", layer.tree.extent());
        too_large::check_layers(total, inlined.bytes, layer.tree.span).or_report(out)?;
        match format {
            Format::Json | Format::Command(_) => {}
            Format::Markdown(_) => agent_files.check(&layer, out),
            Format::WorkflowJson(name) | Format::WorkflowYaml(name) => {
                // Two files of one config folder would be merged in an order that nobody chose.
                let span = layer.root().workflows().entry(&name).key_span();
                let config_folder = layer.origin.folder.ancestors().nth(name.split('/').count());
                let key = (config_folder.map(Path::to_owned), name.clone());
                if let Some(earlier) = workflow_files.insert(key, span) {
                    out.push(duplicate_key::of_workflow_file(&name, span, earlier));
                }
            }
        }
        literal_credential::check(&layer.tree, out);
        substitute(&mut layer, disk, inlined, out);
        too_large::check_layers(total, inlined.bytes, layer.tree.span).or_report(out)?;
        out.extend(validate(&mut layer.tree));
        is_complete &= !matches!(layer.tree.kind, Kind::Faulty);
        layers.push(layer);
    }
    is_complete.then_some(layers)
}

/// Whether a Markdown file in a folder of agents or commands is documentation, such as a README. A
/// file with front matter never is.
fn is_documentation(format: &Format, text: &str) -> bool {
    const NAMES: [&str; 6] = ["README", "CHANGELOG", "CONTRIBUTING", "LICENSE", "AGENTS", "CLAUDE"];
    let path = match format {
        Format::Markdown(path) => path.as_str(),
        Format::Command(path) => path,
        _ => return false,
    };
    // A translation is named like `README.de` or `README_zh`.
    let stem = path.rsplit('/').next().and_then(|name| name.split(['.', '_']).next());
    let is_named_so = |stem: &str| NAMES.contains(&stem) || stem.eq_ignore_ascii_case(NAMES[0]);
    stem.is_some_and(is_named_so) && !text.trim_start().starts_with("---")
}

/// The flags as the highest layer, spelt out as a source so that findings can point at them.
fn read_flags(disk: &mut Disk<'_>) -> (Layer, RouteFlags) {
    let Options { preset, agent, sandbox, model, reasoning, .. } = disk.options;
    let mut text = String::new();
    let mut add_line = |flag: &str, value: &str| {
        text += flag;
        let start = text.len();
        text += value;
        text.push('\n');
        start..start + value.len()
    };
    let root = KeyPath::ROOT;
    let mut settings = Vec::new();
    for (flag, path, value) in [
        ("--preset ", root.preset().untyped(), preset.as_ref().map(ToString::to_string)),
        ("--agent ", root.default_agent().untyped(), agent.as_ref().map(ToString::to_string)),
        ("--sandbox ", root.sandbox().mode().untyped(), sandbox.as_ref().map(ToString::to_string)),
    ] {
        if let Some(value) = value {
            settings.push((path, add_line(flag, &value), value));
        }
    }
    let model = model.as_ref().map(|model| (model.clone(), add_line("--model ", model)));
    let reasoning = reasoning.as_ref().map(|flag| match flag {
        ReasoningFlag::Variant(name) => (flag.clone(), add_line("--variant ", name)),
        ReasoningFlag::Thinking => (flag.clone(), add_line("", "--thinking")),
    });

    let file = disk.sources.add("command line".to_owned(), None, text);
    let mut tree = Node::empty(Span::new(file, 0..0));
    for (path, range, value) in settings {
        merge(&mut tree, &Node::string(&value, Span::new(file, range)).nested(path.steps()));
    }
    let flags = RouteFlags {
        model: model.map(|(model, range)| (model, Span::new(file, range))),
        reasoning: reasoning.map(|(flag, range)| (flag, Span::new(file, range))),
        kept_models: disk.options.kept_models.clone(),
    };
    let origin = Origin { file, folder: disk.places.workspace.clone(), trust: Trust::Trusted };
    (Layer { origin, tree }, flags)
}
