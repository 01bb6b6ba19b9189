//! The answer to each request. A file that is no config gets an empty one.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use gen_lsp_types::*;
use zuno_compiler::Options;
use zuno_compiler::editor::{self, Analysis, CannotRename, ChoiceKind};
use zuno_diagnostics::Span;
use zuno_diagnostics::text::one_line;

use super::documents::{Documents, Locator, path_of};
use super::findings::diagnostic;
use super::positions::Lines;

/// Why a request is not carried out.
pub(super) enum Refusal {
    CannotRename(CannotRename),
    CannotMoveFiles,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CannotRename(cause) => cause.fmt(f),
            Self::CannotMoveFiles => f.write_str(
                "the agent is named by its file, which this editor cannot rename; \
                 give it a `name` first",
            ),
        }
    }
}

/// An open file of a config.
struct Asked<'a> {
    path: PathBuf,
    options: Options,
    lines: Lines<'a>,
}

impl Documents {
    fn asked(&self, document: &TextDocumentIdentifier) -> Option<Asked<'_>> {
        let path = path_of(&document.uri.0)?;
        let options = self.options_in(self.at(&path)?.folder.as_ref()?);
        Some(Asked { lines: Lines::new(self.buffers.get(&path)?), path, options })
    }

    fn analyse(&self, at: &TextDocumentPositionParams) -> Option<(Analysis, Span)> {
        let Asked { path, options, lines } = self.asked(&at.text_document)?;
        let (analysis, offset) =
            (Analysis::new(&options, &self.buffers), lines.offset(at.position));
        let file = analysis.sources().find(&path)?;
        Some((analysis, Span::new(file, offset..offset)))
    }

    pub(super) fn complete(&self, at: &TextDocumentPositionParams) -> Option<Vec<CompletionItem>> {
        let Asked { path, options, lines } = self.asked(&at.text_document)?;
        let completions =
            editor::complete(&options, &self.buffers, &path, lines.offset(at.position));
        let item = |(position, completion): (usize, editor::Completion)| CompletionItem {
            sort_text: Some(format!("{position:05}")),
            label: one_line(&completion.name),
            kind: Some(match completion.kind {
                ChoiceKind::Key => CompletionItemKind::Property,
                ChoiceKind::Name => CompletionItemKind::Reference,
                ChoiceKind::Field => CompletionItemKind::Field,
                ChoiceKind::Function => CompletionItemKind::Function,
                _ => CompletionItemKind::EnumMember,
            }),
            detail: (!completion.detail.is_empty()).then_some(completion.detail),
            // An editor filters by the text that is replaced, which here starts with the dot.
            filter_text: completion.text.starts_with("['").then(|| format!(".{}", completion.name)),
            text_edit: Some(TextEdit::new(lines.range(completion.range), completion.text).into()),
            ..CompletionItem::default()
        };
        Some(completions.into_iter().enumerate().map(item).collect())
    }

    pub(super) fn hover(&self, at: &TextDocumentPositionParams) -> Option<Hover> {
        let (analysis, place) = self.analyse(at)?;
        let hover = analysis.hover(place)?;
        let range = Locator::new(self, analysis.sources()).location(hover.span)?.range;
        Some(Hover::new(MarkupContent::new(MarkupKind::PlainText, hover.text).into(), Some(range)))
    }

    pub(super) fn definitions(&self, at: &TextDocumentPositionParams) -> Option<Vec<Location>> {
        let (analysis, place) = self.analyse(at)?;
        Some(self.locations(&analysis, analysis.definitions(place)))
    }

    pub(super) fn references(&self, params: &ReferenceParams) -> Option<Vec<Location>> {
        let (analysis, place) = self.analyse(&params.text_document_position_params)?;
        let mut spans = analysis.uses(place);
        if params.context.include_declaration {
            spans.splice(..0, analysis.definitions(place));
        }
        Some(self.locations(&analysis, spans))
    }

    fn locations(&self, analysis: &Analysis, spans: Vec<Span>) -> Vec<Location> {
        let locator = Locator::new(self, analysis.sources());
        spans.into_iter().filter_map(|span| locator.location(span)).collect()
    }

    pub(super) fn quick_fixes(&self, params: &CodeActionParams) -> Option<Vec<CodeAction>> {
        let Asked { path, options, lines } = self.asked(&params.text_document)?;
        let compilation = editor::check(&options, &self.buffers);
        let (file, locator) =
            (compilation.sources.find(&path)?, Locator::new(self, &compilation.sources));
        // An editor may send only the cursor, so the findings of its whole line are offered.
        let first = lines.offset(Position::new(params.range.start.line, 0));
        let last = lines.offset(Position::new(params.range.end.line, u32::MAX));
        let is_near = |span: Span| {
            span.file == file && span.range().start <= last && span.range().end >= first
        };
        let action = |finding| {
            let fix = editor::quick_fix(&compilation, finding)?;
            let (uri, edit) = locator.edit(&fix.edit)?;
            Some(CodeAction {
                title: one_line(&fix.title),
                kind: Some(CodeActionKind::QuickFix),
                diagnostics: Some(vec![diagnostic(finding, &locator)]),
                is_preferred: Some(fix.is_certain),
                edit: Some(WorkspaceEdit {
                    changes: Some(HashMap::from([(uri, vec![edit])])),
                    ..WorkspaceEdit::default()
                }),
                ..CodeAction::default()
            })
        };
        let near =
            compilation.diagnostics.iter().filter(|finding| finding.span().is_some_and(is_near));
        Some(near.filter_map(action).collect())
    }

    pub(super) fn prepare_rename(
        &self,
        at: &TextDocumentPositionParams,
    ) -> Result<Option<PrepareRenamePlaceholder>, Refusal> {
        let Some((analysis, place)) = self.analyse(at) else { return Ok(None) };
        let (name, span) = analysis.renamable(place).map_err(Refusal::CannotRename)?;
        let location = Locator::new(self, analysis.sources()).location(span);
        Ok(location.map(|location| PrepareRenamePlaceholder::new(location.range, name.to_owned())))
    }

    pub(super) fn rename(
        &self,
        params: &RenameParams,
        can_move_files: bool,
    ) -> Result<Option<WorkspaceEdit>, Refusal> {
        let Some((analysis, place)) = self.analyse(&params.text_document_position_params) else {
            return Ok(None);
        };
        let rename = analysis.rename(place, &params.new_name).map_err(Refusal::CannotRename)?;
        let locator = Locator::new(self, analysis.sources());
        let mut by_file: HashMap<Uri, Vec<TextEdit>> = HashMap::new();
        for (uri, edit) in rename.edits.iter().filter_map(|edit| locator.edit(edit)) {
            by_file.entry(uri).or_default().push(edit);
        }
        if rename.moves.is_empty() {
            return Ok(Some(WorkspaceEdit { changes: Some(by_file), ..WorkspaceEdit::default() }));
        }
        if !can_move_files {
            return Err(Refusal::CannotMoveFiles);
        }
        let in_file = |(uri, edits): (Uri, Vec<TextEdit>)| {
            let document = OptionalVersionedTextDocumentIdentifier::new(
                None,
                TextDocumentIdentifier::new(uri),
            );
            TextDocumentEdit::new(document, edits.into_iter().map(Edit::from).collect()).into()
        };
        let moves = rename.moves.iter().filter_map(|(old, new)| {
            Some(RenameFile::new(self.uri_of(old)?, self.uri_of(new)?, None, None).into())
        });
        let changes = by_file.into_iter().map(in_file).chain(moves).collect();
        Ok(Some(WorkspaceEdit { document_changes: Some(changes), ..WorkspaceEdit::default() }))
    }
}
