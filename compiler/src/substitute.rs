//! Fills in `{env:}` and `{file:}` inside the strings of one layer, once.

use std::path::Path;

use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::config::CLIENT_KEYS;
use zuno_schema::secret::is_secret_name;
use zuno_schema::template::{Piece, has_reference, pieces};

use crate::discover::Disk;
use crate::names::is_variable_name;
use crate::nodes::Text;
use crate::places::{Origin, Trust};
use crate::raised::too_large::MAX_TEXT_BYTES;
use crate::raised::{OrReport, invalid_value, unexpanded_reference, unset_variable};
use crate::secrets::Purpose;
use crate::tree::Kind;
use crate::written::{Inlined, Layer};

/// One string may not grow past this by repeating references.
const MAX_STRING_BYTES: usize = 32 << 20;

/// Masking a shorter value would garble ordinary words.
const MIN_SECRET_BYTES: usize = 4;

/// A string whose references cannot be filled in becomes faulty. Once more than
/// [`MAX_TEXT_BYTES`] have been inlined the rest is left as it is, and the caller must give up.
pub(crate) fn substitute(
    Layer { origin, tree }: &mut Layer,
    disk: &mut Disk<'_>,
    inlined: &mut Inlined,
    out: &mut Vec<Diagnostic>,
) {
    tree.for_each_string(&mut |path, node| {
        let Some(text) = node.as_str() else { return };
        if path.first().is_some_and(|key| CLIENT_KEYS.contains(key)) {
            return;
        }
        let purpose = Purpose::of(path);
        out.extend(unexpanded_reference::check(path, purpose, text, node.span));
        // Nothing is spliced into code, where `${file:-x}` and `{env: 1}` have meanings of their own.
        let is_code = || matches!(Text::at(path), Some(Text::Command | Text::Expression));
        if inlined.bytes <= MAX_TEXT_BYTES && has_reference(text) && !is_code() {
            let mut filler = Filler { path, purpose, span: node.span, origin, disk, inlined };
            node.kind = match filler.fill(text, out) {
                Some(filled) => Kind::Scalar(filled.into()),
                None => Kind::Faulty,
            };
        }
    });
}

/// Fills in the string at one place.
struct Filler<'a, 'd> {
    path: &'a [&'a str],
    purpose: Purpose,
    span: Span,
    origin: &'a Origin,
    disk: &'a mut Disk<'d>,
    inlined: &'a mut Inlined,
}

impl Filler<'_, '_> {
    /// Reports every reference that fails, not only the first.
    fn fill(&mut self, text: &str, out: &mut Vec<Diagnostic>) -> Option<String> {
        let mut filled = String::new();
        let mut is_complete = true;
        for piece in pieces(text) {
            match self.piece(piece).or_report(out) {
                Some(more) if is_complete => filled += &more,
                _ => is_complete = false,
            }
            if filled.len() > MAX_STRING_BYTES {
                let limit = MAX_STRING_BYTES >> 20;
                out.push(self.invalid(&format!("grows past the limit of {limit} MiB")));
                return None;
            }
        }
        is_complete.then_some(filled)
    }

    fn piece(&mut self, piece: Piece<'_>) -> Result<String, Box<Diagnostic>> {
        match piece {
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Env(name) => self.variable(name),
            Piece::File(written) => self.file(written),
        }
    }

    fn variable(&mut self, name: &str) -> Result<String, Box<Diagnostic>> {
        if !is_variable_name(name) {
            let fault = self.invalid("has an `{env:}` without a variable's name");
            return Err(fault.help("write it like `{env:MY_KEY}`, with no spaces").into());
        }
        if self.purpose.defers(name) {
            return Ok(format!("{{env:{name}}}"));
        }
        let Some(value) = self.disk.options.environment.get(name) else {
            return Err(unset_variable::report(name, self.path, self.span).into());
        };
        self.inlined.bytes += value.len();
        self.inlined.uses.push((name.to_owned(), self.span));
        if is_secret_name(name) && value.len() >= MIN_SECRET_BYTES {
            self.inlined.secrets.insert(value.to_owned());
        }
        Ok(value.to_owned())
    }

    fn file(&mut self, written: &str) -> Result<String, Box<Diagnostic>> {
        let path = self.disk.places.resolve(&self.origin.folder, written);
        if self.purpose == Purpose::Credential {
            // The run reads the file. A relative path must then start at the workspace.
            self.disk.confine(&path, self.origin.trust, Some(self.span))?;
            if self.origin.trust == Trust::Trusted {
                self.disk.credential_files.push(path.clone());
            }
            if Path::new(written).is_absolute() {
                return Ok(format!("{{file:{written}}}"));
            }
            return Ok(format!("{{file:{}}}", self.disk.places.display(&path)));
        }
        let text =
            self.disk.read(&path, self.origin.trust, Some(self.span)).map_err(|mut fault| {
                fault.message += &format!(" (named by `{}`)", self.path.join("."));
                fault
            })?;
        // The run would fill these in, which would be a second substitution.
        if self.purpose != Purpose::Plain && has_reference(&text) {
            return Err(self.invalid("includes a file that holds a reference itself").into());
        }
        Ok(text.trim().to_owned())
    }

    fn invalid(&self, problem: &str) -> Diagnostic {
        invalid_value::RULE.report(format!("`{}` {problem}", self.path.join("."))).at(self.span, "")
    }
}
