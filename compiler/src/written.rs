//! The config as it was written: each layer, and all of them merged.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use zuno_diagnostics::{FileId, Span};
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Config, Cursor};
use zuno_schema::{ModelId, ServerName};

use crate::cursor::At;
use crate::options::ReasoningFlag;
use crate::places::{Origin, Places, Trust, WrittenPath};
use crate::tree::Node;

/// What is shown in place of a credential.
pub(crate) const MASK: &str = "***";

/// The merged config, both as values and with spans.
pub(crate) struct Written {
    /// The values of `tree`, without its faulty parts.
    pub config: Config,
    pub tree: Node,
    /// The merge of the trusted layers alone. It is empty if every layer is trusted.
    pub trusted: Node,
    /// Lowest first. The last holds the flags.
    pub layers: Vec<Layer>,
    pub flags: RouteFlags,
    /// The source that spells out the command line.
    pub flags_file: FileId,
    pub places: Places,
    /// Literal credentials, by the variable that stands for each in `tree`.
    pub secrets: BTreeMap<String, Extracted>,
    pub inlined: Inlined,
}

/// One file of config, or the flags, with its references filled in and its faults marked.
pub(crate) struct Layer {
    pub origin: Origin,
    pub tree: Node,
}

/// A literal credential that was taken out of the config.
pub(crate) struct Extracted {
    pub value: String,
    /// The key that it was written under.
    pub key_span: Span,
}

/// Flags that bind the selected agent's route rather than a config key.
pub(crate) struct RouteFlags {
    pub model: Option<(ModelId, Span)>,
    pub reasoning: Option<(ReasoningFlag, Span)>,
    pub kept_models: Vec<ModelId>,
}

/// The environment variables whose values became part of the config.
#[derive(Default)]
pub(crate) struct Inlined {
    /// Each variable's name, with the string that refers to it.
    pub uses: Vec<(String, Span)>,
    /// The values of those that are named like a credential. No output may quote them.
    pub secrets: IndexSet<String>,
    /// The length of the values, added up over all uses.
    pub bytes: usize,
}

impl Inlined {
    /// `text` with [`MASK`] in place of each secret value.
    pub(crate) fn mask(&self, text: String) -> String {
        self.secrets.iter().fold(text, |text, secret| text.replace(secret, MASK))
    }
}

/// Layers are opened lowest first, so their files are numbered in that order.
pub(crate) fn is_in_higher_layer(span: Span, layer: FileId) -> bool {
    span.file > layer
}

impl Layer {
    pub(crate) fn root(&self) -> At<'_, Config> {
        At::root(&self.tree)
    }
}

impl Written {
    pub(crate) fn root(&self) -> At<'_, Config> {
        At::root(&self.tree)
    }

    /// Whether the value at `span` was given on the command line.
    pub(crate) fn is_flag(&self, span: Span) -> bool {
        span.file == self.flags_file
    }

    /// The origin of the layer that `span` lies in.
    pub(crate) fn origin_of(&self, span: Span) -> Option<&Origin> {
        let index = self.layers.binary_search_by_key(&span.file, |layer| layer.origin.file).ok()?;
        Some(&self.layers[index].origin)
    }

    /// Whether the value at `span` is written in a layer that its user has not trusted.
    pub(crate) fn is_untrusted(&self, span: Span) -> bool {
        self.origin_of(span).is_some_and(|origin| origin.trust == Trust::Untrusted)
    }

    /// The file path that is written at `at`.
    pub(crate) fn path<'a>(&'a self, at: At<'a, String>) -> Option<WrittenPath<'a>> {
        let (path, span) = at.spanned_text()?;
        Some(WrittenPath { path, span, origin: self.origin_of(span)? })
    }

    /// The file paths of a list.
    pub(crate) fn paths<'a>(&'a self, list: At<'a, Vec<String>>) -> Vec<WrittenPath<'a>> {
        list.items().filter_map(|item| self.path(item)).collect()
    }

    /// The preset that `preset` chooses. If none is chosen, a place where nothing is written.
    pub(crate) fn active_preset(&self) -> At<'_, config::Preset> {
        let chosen = self.root().preset();
        match chosen.text() {
            Some(name) => self.root().presets().entry(name),
            None => chosen.nothing(),
        }
    }

    pub(crate) fn enabled_servers(
        &self,
    ) -> impl Iterator<Item = (&ServerName, &config::McpServer)> {
        self.config.mcp.iter().flatten().filter(|(_, server)| server.enabled != Some(false))
    }

    /// `sandbox.network` in both of its forms.
    pub(crate) fn network(&self) -> At<'_, config::NetworkSetting> {
        self.root().sandbox().network().cast()
    }

    /// Every node of every workflow, those of groups included.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = At<'_, config::Node>> {
        self.root().workflows().values().flat_map(|workflow| workflow.nodes().with_members())
    }
}
