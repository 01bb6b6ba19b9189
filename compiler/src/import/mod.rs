//! Translates the config of another agent program into ours. It reads files, and writes none.
//!
//! No agent ends up with more than it had. What cannot be said exactly is said more strictly: an
//! allow is left out, and an ask or a deny covers more. Each such place gets a [`Note`].

mod claude;
mod credentials;
mod draft;
mod front_matter;
mod limits;
mod opencode;
mod ours;
mod output;
mod reader;
mod rules;
mod skills;

use std::path::Path;

use zuno_diagnostics::{Diagnostic, Sources};

use self::ours::Ours;
pub use self::output::{Content, NewFile};
pub use self::reader::Note;
use self::reader::Reader;
use crate::options::Options;

/// A program whose config can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Program {
    /// Claude Code.
    Claude,
    /// opencode.
    Opencode,
}

/// What an import comes to.
#[non_exhaustive]
pub struct Import {
    /// None of them exists. They are to be written in this order, so that no agent is ever there
    /// without the rules that bind it.
    pub files: Vec<NewFile>,
    /// What is not carried over as it was.
    pub notes: Vec<Note>,
}

/// Why nothing can be imported: a file that may hold restrictions cannot be read.
#[non_exhaustive]
pub struct Unreadable {
    /// The texts that the faults point into.
    pub sources: Sources,
    /// What is wrong.
    pub diagnostics: Vec<Diagnostic>,
}

impl Program {
    /// The programs that have config in `folder`.
    pub fn found_in(folder: &Path) -> impl Iterator<Item = Self> {
        let places = [(Self::Claude, &claude::PLACES[..]), (Self::Opencode, &opencode::PLACES)];
        let found = places
            .into_iter()
            .filter(|(_, names)| names.iter().any(|name| folder.join(name).exists()));
        found.map(|(program, _)| program)
    }
}

/// Whether `folder` has any of the files that an import writes.
pub fn may_be_imported(folder: &Path) -> bool {
    output::PLACES.iter().any(|name| folder.join(name).exists())
}

/// Translates what `program` has in `options.folder`, around the config that is there already.
pub fn import(program: Program, options: &Options) -> Result<Import, Box<Unreadable>> {
    let unreadable = |(sources, diagnostics)| Box::new(Unreadable { sources, diagnostics });
    let ours = Ours::read(options).map_err(unreadable)?;
    let mut reader = Reader::new(options);
    let draft = match program {
        Program::Claude => claude::read(&mut reader),
        Program::Opencode => opencode::read(&mut reader),
    };
    if !reader.faults.is_empty() {
        return Err(unreadable((reader.disk.sources, reader.faults)));
    }
    let files = output::files(draft, &ours, &mut reader);
    Ok(Import { files, notes: reader.into_notes() })
}
