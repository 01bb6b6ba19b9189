//! Fills in `{env:}` and `{file:}` inside the strings of one layer, once.

use std::path::Path;

use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::config::CLIENT_KEYS;
use zuno_schema::template::{Piece, has_reference, pieces};

use crate::discover::{Disk, Origin, reported};
use crate::rules::{invalid_value, unexpanded_reference, unset_variable};
use crate::secrets::Role;
use crate::tree::{Kind, Node};

/// One string may not grow past this by repeating references.
const LARGEST_STRING: usize = 32 << 20;

/// A variable whose value became part of the config.
pub(crate) struct Inlined {
    pub variable: String,
    pub value: String,
    pub span: Span,
}

pub(crate) fn substitute(
    layer: &mut Node,
    origin: &Origin,
    disk: &mut Disk<'_>,
    inlined: &mut Vec<Inlined>,
    out: &mut Vec<Diagnostic>,
) {
    layer.for_each_string(&mut |path, node| {
        let Some(text) = node.at().str() else { return };
        if path.first().is_some_and(|key| CLIENT_KEYS.contains(key)) {
            return;
        }
        let role = Role::of(path);
        out.extend(unexpanded_reference::check_string(path, role, text, node.span));
        if has_reference(text) {
            let mut site = Site { path, role, span: node.span, origin, disk, inlined };
            node.kind = site.fill(text, out).map_or(Kind::Faulty, |text| Kind::Scalar(text.into()));
        }
    });
}

/// One string, and what filling it in needs.
struct Site<'a, 'd> {
    path: &'a [&'a str],
    role: Role,
    span: Span,
    origin: &'a Origin,
    disk: &'a mut Disk<'d>,
    inlined: &'a mut Vec<Inlined>,
}

impl Site<'_, '_> {
    /// Reports every reference that fails, not only the first.
    fn fill(&mut self, text: &str, out: &mut Vec<Diagnostic>) -> Option<String> {
        let mut filled = Some(String::new());
        for piece in pieces(text) {
            let more = reported(self.piece(piece), out);
            filled = filled.zip(more).map(|(filled, more)| filled + &more);
            if filled.as_ref().is_some_and(|filled| filled.len() > LARGEST_STRING) {
                out.push(self.invalid("grows past the limit of 32 MiB"));
                return None;
            }
        }
        filled
    }

    fn piece(&mut self, piece: Piece<'_>) -> Result<String, Box<Diagnostic>> {
        match piece {
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Env(name) if !invalid_value::is_variable_name(name) => {
                let fault = self.invalid("has an `{env:}` without a variable's name");
                Err(fault.help("write it like `{env:MY_KEY}`, with no spaces").into())
            }
            Piece::Env(name) if self.role.defers(name) => Ok(format!("{{env:{name}}}")),
            Piece::Env(name) => {
                let value = self.disk.options.environment.get(name);
                let value =
                    value.ok_or_else(|| unset_variable::report(name, self.path, self.span))?;
                let (variable, value) = (name.to_owned(), value.to_owned());
                self.inlined.push(Inlined { variable, value: value.clone(), span: self.span });
                Ok(value)
            }
            Piece::File(written) => self.file(written),
        }
    }

    fn file(&mut self, written: &str) -> Result<String, Box<Diagnostic>> {
        let path = self.disk.places.resolve(&self.origin.folder, written);
        if self.role == Role::Credential {
            self.disk.confine(&path, self.origin.trust, Some(self.span))?;
            let as_written = Path::new(written).is_absolute();
            let name =
                if as_written { written.to_owned() } else { self.disk.places.display(&path) };
            return Ok(format!("{{file:{name}}}"));
        }
        let text =
            self.disk.read(&path, self.origin.trust, Some(self.span)).map_err(|mut fault| {
                fault.message += &format!(" (named by `{}`)", self.path.join("."));
                fault
            })?;
        // The run would fill these in, which would be a second substitution.
        if self.role != Role::Plain && has_reference(&text) {
            return Err(self.invalid("includes a file that holds a reference itself").into());
        }
        Ok(text.trim().to_owned())
    }

    fn invalid(&self, problem: &str) -> Diagnostic {
        invalid_value::RULE.report(format!("`{}` {problem}", self.path.join("."))).at(self.span, "")
    }
}
