//! The config with unsaved texts in it, and the names that it mentions.

use std::collections::BTreeMap;

use zuno_diagnostics::{FileId, Sources, Span};

use crate::discover::{Buffers, Disk, Format};
use crate::layer_tree::{Reading, layer_tree};
use crate::options::Options;
use crate::requests::Unanswered;
use crate::symbols::{self, Mention, Role};
use crate::tree::Node;
use crate::{Compilation, Tests, compile_with};

/// Compiles like [`crate::check`], with `buffers` in place of their files.
pub fn check(options: &Options, buffers: &Buffers) -> Compilation {
    compile(options, buffers, Reading::Strict, Tests::Checked)
}

fn compile(options: &Options, buffers: &Buffers, reading: Reading, tests: Tests) -> Compilation {
    let mut disk = Disk::new(options, Unanswered::Refused);
    disk.buffers = buffers;
    compile_with(disk, reading, tests)
}

/// Answers questions about a place in the config. A place is an empty span.
pub struct Analysis {
    pub(super) compilation: Compilation,
    /// Each file as it is written, before validation has moved or dropped anything.
    pub(super) trees: BTreeMap<FileId, Node>,
    pub(super) mentions: Vec<Mention>,
}

impl Analysis {
    /// Reads the config that `options` lead to, with `buffers` in place of their files.
    pub fn new(options: &Options, buffers: &Buffers) -> Self {
        let compilation = compile(options, buffers, Reading::Loose, Tests::Ignored);
        let Compilation { sources, formats, .. } = &compilation;
        let mut trees = BTreeMap::new();
        for (&file, format) in formats {
            let tree =
                layer_tree(format, file, sources.text(file), Reading::Loose, &mut Vec::new());
            trees.extend(tree.map(|tree| (file, tree)));
        }
        let mentions = symbols::mentions(trees.values(), sources);
        Self { compilation, trees, mentions }
    }

    /// The texts that the answers point into.
    pub fn sources(&self) -> &Sources {
        &self.compilation.sources
    }

    /// Where the name at `place` is defined. Each layer that amends it counts.
    pub fn definitions(&self, place: Span) -> Vec<Span> {
        self.spans_of(place, Role::Definition)
    }

    /// Where the name at `place` is used.
    pub fn uses(&self, place: Span) -> Vec<Span> {
        self.spans_of(place, Role::Use)
    }

    fn spans_of(&self, place: Span, role: Role) -> Vec<Span> {
        let all =
            self.subject_at(place).into_iter().flat_map(|mention| self.mentions_like(mention));
        all.filter(|mention| mention.role == role).map(|mention| mention.span).collect()
    }

    pub(super) fn mention_at(&self, place: Span) -> Option<&Mention> {
        self.mentions.iter().rfind(|mention| mention.span.contains(place))
    }

    /// The name at `place`, or else the agent whose Markdown file that is.
    pub(super) fn subject_at(&self, place: Span) -> Option<&Mention> {
        self.mention_at(place).or_else(|| {
            let Format::Markdown(_) = self.compilation.formats.get(&place.file)? else {
                return None;
            };
            self.mentions.iter().find(|mention| mention.span.file == place.file)
        })
    }

    pub(super) fn mentions_like<'a>(
        &'a self,
        mention: &'a Mention,
    ) -> impl Iterator<Item = &'a Mention> {
        self.mentions.iter().filter(|other| other.names_the_same_as(mention))
    }
}
