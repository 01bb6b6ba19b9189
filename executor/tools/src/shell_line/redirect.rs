//! Reads a redirection.

use brush_parser::ast::{IoFileRedirectKind, IoFileRedirectTarget, IoHereDocument, IoRedirect};

use super::{Reader, Redirection};

impl Reader {
    pub(super) fn redirect(&mut self, redirect: &IoRedirect) -> Option<()> {
        let (writes, target) = match redirect {
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return Some(()),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                return self.substitution(|reader| reader.list(&subshell.list));
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(target))
                if is_descriptor(&target.value) =>
            {
                return Some(());
            }
            // Bash expands such a target twice, and splits it after a dash.
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(target))
                if !is_plain_path(&target.value) =>
            {
                return None;
            }
            IoRedirect::File(
                _,
                kind,
                IoFileRedirectTarget::Filename(target) | IoFileRedirectTarget::Duplicate(target),
            ) => (
                !matches!(kind, IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput),
                target,
            ),
            IoRedirect::OutputAndError(target, _) => (true, target),
            IoRedirect::HereString(_, text) => return self.word(&text.value).map(drop),
            IoRedirect::HereDocument(_, document) => return self.here_document(document),
        };
        let target = self.word(&target.value)?;
        self.line.redirections.push(Redirection { writes, target });
        Some(())
    }

    fn here_document(&mut self, document: &IoHereDocument) -> Option<()> {
        self.here_documents += 1;
        let body = &document.doc.value;
        if !document.requires_expansion {
            return Some(());
        }
        // Bash joins continued lines before it looks for the end, and the parser does not.
        if body.contains("\\\n") { None } else { self.substitutions(body) }
    }
}

/// `2`, `2-` or `-`.
fn is_descriptor(target: &str) -> bool {
    target.strip_suffix('-').unwrap_or(target).chars().all(|letter| letter.is_ascii_digit())
}

fn is_plain_path(target: &str) -> bool {
    !target.starts_with('-')
        && target.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter))
}
