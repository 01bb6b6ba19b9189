//! Drives the stages from discovery to the merge, and gathers the files that config names.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;
use zuno_diagnostics::{Diagnostic, FileId, Span};
use zuno_schema::config::Config;
use zuno_schema::plan::PromptPart;
use zuno_schema::secret::is_secret_name;
use zuno_schema::{AgentName, ModelId};

use crate::catalog::{Catalog, ModelsDev};
use crate::discover::{self, Disk, Format, Found, Named, Origin, Places, Trust, reported};
use crate::merge::merge;
use crate::resolve::reasoning::Request;
use crate::resolve::skills::{self, Skill};
use crate::rules::{
    duplicate_agent, invalid_catalog, invalid_value, literal_credential, no_config, remote_source,
    too_large,
};
use crate::substitute::{Inlined, substitute};
use crate::tree::{At, Kind, Node};
use crate::validate::validate;
use crate::{Options, ReasoningFlag, parse, secrets};

pub(crate) struct Layer {
    pub origin: Origin,
    pub tree: Node,
}

/// Flags that bind the selected agent's route rather than a config key.
#[derive(Default)]
pub(crate) struct RouteFlags {
    pub model: Option<(ModelId, Span)>,
    pub reasoning: Option<(Request, Span)>,
}

/// The merged config, typed and spanned. `config` and `tree` always have the same shape.
pub(crate) struct Written {
    pub config: Config,
    pub tree: Node,
    /// Lowest first. The last holds the flags.
    pub layers: Vec<Layer>,
    pub flags: RouteFlags,
    pub flags_file: FileId,
    pub places: Places,
    /// Literal credentials, by the variable that stands for each in `tree`.
    pub secrets: BTreeMap<String, String>,
    pub inlined: Vec<Inlined>,
}

/// Everything that resolution needs; nothing after this reads the disk.
pub(crate) struct Loaded {
    pub written: Written,
    pub catalog: Catalog,
    pub instructions: Vec<PromptPart>,
    pub skills: Vec<Skill>,
}

impl Written {
    pub(crate) fn at(&self, key: &str) -> At<'_> {
        self.tree.at().key(key)
    }

    pub(crate) fn origin_of(&self, span: Span) -> Option<&Origin> {
        let index = self.layers.binary_search_by_key(&span.file, |layer| layer.origin.file).ok()?;
        Some(&self.layers[index].origin)
    }

    /// Inlined values that no message may quote.
    pub(crate) fn inlined_secrets(&self) -> Vec<&str> {
        let secret =
            self.inlined.iter().filter(|it| is_secret_name(&it.variable) && it.value.len() >= 4);
        secret.map(|it| it.value.as_str()).collect()
    }

    /// The path that is written at `at`.
    pub(crate) fn named<'a>(&'a self, at: At<'a>) -> Option<Named<'a>> {
        Some(Named { path: at.str()?, span: at.span(), origin: self.origin_of(at.span())? })
    }

    fn all_named<'a>(&'a self, list: At<'a>) -> Vec<Named<'a>> {
        list.items().filter_map(|item| self.named(item)).collect()
    }
}

pub(crate) fn load(disk: &mut Disk<'_>, out: &mut Vec<Diagnostic>) -> Option<Loaded> {
    let written = written(disk, out)?;
    if let Some(fault) = too_large::check_written(&written) {
        out.push(fault);
        return None;
    }
    let instructions =
        discover::instructions(disk, &written.all_named(written.at("instructions")), out);

    let named = written.all_named(written.at("skills").key("paths"));
    let urls = written.at("skills").key("urls").strings();
    out.extend(urls.map(|(_, span)| remote_source::report("skill", span)));
    let is_enabled = |folder: &Path| skills::is_enabled(&written, folder);
    let found = discover::skills(disk, &named, is_enabled, out);
    let skills = skills::resolve(&found, &written, &disk.sources, out);

    let file = reported(disk.catalog(), out)?;
    let (name, text) = file.as_ref().map_or(("", "{}"), |(name, text)| (name, text));
    let catalog = ModelsDev::parse(text)
        .and_then(|published| Catalog::new(&written, &published, disk.options.whole_catalog))
        .map_err(|error| out.push(invalid_catalog::report(name, &error)));
    Some(Loaded { catalog: catalog.ok()?, written, instructions, skills })
}

fn written(disk: &mut Disk<'_>, out: &mut Vec<Diagnostic>) -> Option<Written> {
    let found = discover::layers(disk, out);
    // A catalog alone is enough to list its models, or to run one of them.
    let is_catalog_enough = disk.options.model.is_some() || disk.options.whole_catalog;
    if found.is_empty() && !(is_catalog_enough && disk.catalog_path().is_some()) {
        out.push(no_config::report());
        return None;
    }
    let mut inlined = Vec::new();
    let mut agent_files = HashMap::new();
    let mut layers = Vec::new();
    let (mut whole, mut values) = (true, 0);
    for Found { origin, format } in found {
        let tree = origin.as_ref().and_then(|Origin { file, .. }| match &format {
            Format::Json => parse::json(*file, disk.sources.text(*file), out),
            Format::Markdown(name) => {
                Some(markdown_agent(name, *file, disk.sources.text(*file), out))
            }
        });
        let Some((origin, mut tree)) = origin.zip(tree) else {
            whole = false;
            continue;
        };
        values += tree.size();
        if values > too_large::MOST_VALUES {
            out.push(too_large::report(too_large::MOST_VALUES, "values", tree.span));
            return None;
        }
        if let Format::Markdown(_) = format {
            duplicate_agent::check_file(&tree, &origin, &mut agent_files, out);
        }
        literal_credential::check_layer(tree.at(), out);
        substitute(&mut tree, &origin, disk, &mut inlined, out);
        out.extend(validate(&mut tree));
        whole &= !matches!(tree.kind, Kind::Faulty);
        layers.push(Layer { origin, tree });
    }
    if !whole {
        return None;
    }

    let (flag_layer, flags) = flags(disk);
    let flags_file = flag_layer.origin.file;
    let mut tree = Node::empty(flag_layer.tree.span);
    layers.push(flag_layer);
    layers.iter().for_each(|layer| merge(&mut tree, &layer.tree));
    let secrets = secrets::extract(&mut tree);
    let config = Config::deserialize(tree.to_json()?)
        .map_err(|error| out.push(invalid_value::RULE.report(error.to_string())))
        .ok()?;
    let places = disk.places.clone();
    Some(Written { config, tree, layers, flags, flags_file, places, secrets, inlined })
}

/// A Markdown agent as the layer `{"agents": {name: {...front matter, "prompt": body}}}`.
fn markdown_agent(name: &AgentName, file: FileId, text: &str, out: &mut Vec<Diagnostic>) -> Node {
    let Some(parse::Markdown { mut front, body, body_span }) = parse::markdown(file, text, out)
    else {
        return Node::new(Kind::Faulty, Span::new(file, 0..0)).nested(&["agents", name]);
    };
    let renamed = front.at().key("name").str().map(str::to_owned);
    if let Some(members) = front.members_mut() {
        if renamed.is_some() {
            members.shift_remove("name");
        }
        if !body.is_empty() {
            members.insert("prompt".to_owned(), Node::string(&body, body_span));
        }
    }
    front.nested(&["agents", renamed.as_deref().unwrap_or(name)])
}

/// The flags as the highest layer, spelt out as a source so that findings can point at them.
fn flags(disk: &mut Disk<'_>) -> (Layer, RouteFlags) {
    let Options { preset, agent, sandbox, model, reasoning, .. } = disk.options;
    let mut text = String::new();
    let mut spell = |flag: &str, value: &str| {
        text += flag;
        let start = text.len();
        text += value;
        text.push('\n');
        start..start + value.len()
    };
    let settings = [
        ("--preset ", &["preset"][..], preset.as_ref().map(ToString::to_string)),
        ("--agent ", &["default_agent"], agent.as_ref().map(ToString::to_string)),
        ("--sandbox ", &["sandbox", "mode"], sandbox.as_ref().map(ToString::to_string)),
    ]
    .map(|(flag, path, value)| value.map(|value| (path, spell(flag, &value), value)));
    let model = model.as_ref().map(|model| (model.clone(), spell("--model ", model)));
    let reasoning = reasoning.as_ref().map(|flag| match flag {
        ReasoningFlag::Variant(name) => (Request::named(name), spell("--variant ", name)),
        ReasoningFlag::Thinking => (Request::Thinking, spell("", "--thinking")),
    });

    let file = disk.sources.add("command line".to_owned(), None, text);
    let mut tree = Node::empty(Span::new(file, 0..0));
    for (path, range, value) in settings.into_iter().flatten() {
        merge(&mut tree, &Node::string(&value, Span::new(file, range)).nested(path));
    }
    let flags = RouteFlags {
        model: model.map(|(model, range)| (model, Span::new(file, range))),
        reasoning: reasoning.map(|(request, range)| (request, Span::new(file, range))),
    };
    let origin = Origin { file, folder: disk.places.workspace.clone(), trust: Trust::Trusted };
    (Layer { origin, tree }, flags)
}
