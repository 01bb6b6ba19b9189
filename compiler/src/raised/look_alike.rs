use zuno_diagnostics::{Change, Diagnostic, Rule, Severity, Span};
use zuno_schema::config::fields::*;

use crate::cursor::At;
use crate::key_path::KeyPath;
use crate::tree::{Kind, Node};

pub(crate) static RULE: Rule = Rule {
    id: "look-alike",
    severity: Severity::Error,
    summary: "A key, a pattern or a name has a character that only looks like the usual one.",
    explanation: "\
        Word processors, chat programs and other keyboard layouts can insert curly quotes, wide \
        asterisks, invisible spaces and Cyrillic letters. A rule for `“*”` looks like a rule for \
        `*`, but matches nothing. A name that is written in another script is fine. To match a \
        file whose name really has such a character, write `?` in place of the character. In a \
        path under `sandbox`, this finding is a warning.",
};

const QUOTES: &str = "“”„‘’«»＂";
const INVISIBLE: &str = "\u{ad}\u{200b}\u{200e}\u{200f}\u{2060}\u{feff}";
const SPACES: &str = "\u{a0}\u{2002}\u{2003}\u{2007}\u{2009}\u{202f}\u{3000}";
const DASHES: &str = "‐‑‒–—−";
const STARS: &str = "∗＊﹡⁎✱";

/// Cyrillic and Greek letters, and below each the Latin one that it looks like.
const LETTERS: [&str; 2] = [
    "асеіјорѕхуԁһӏАВСЕНІЈКМОРЅТХοινρΑΒΕΗΙΚΜΝΟΡΤΥΧΖ",
    "aceijopsxydhlABCEHIJKMOPSTXoivpABEHIKMNOPTYXZ",
];

/// Reports each such key and each such item of a list of guards, and reads it as it looks.
pub(crate) fn replace(layer: &mut Node, out: &mut Vec<Diagnostic>) {
    replace_keys(layer, out);
    let (root, agent) = (KeyPath::ROOT, KeyPath::ROOT.agents().any());
    let lists = [
        root.disabled_providers().untyped(),
        root.provider().any().blacklist().untyped(),
        agent.tools().untyped(),
        agent.delegates().untyped(),
    ];
    for list in [root.sandbox().hidden_paths(), root.sandbox().protected_paths()] {
        // The file may really be called so, and these lists have no other way to name it.
        list.visit_mut(layer, |_, list| {
            for (written, span) in At::<Vec<String>>::root(list).texts() {
                let finding = as_it_looks(written).map(|plain| report(written, &plain, span));
                out.extend(
                    finding.map(|finding| without_repair(finding).severity(Severity::Warning)),
                );
            }
        });
    }
    for list in lists {
        list.visit_mut(layer, |_, list| {
            list.for_each_string(&mut |_, item| {
                if let Some(written) = item.as_str()
                    && let Some(plain) = as_it_looks(written)
                {
                    out.push(report(written, &plain, item.span));
                    item.kind = Kind::Scalar(plain.into());
                }
            });
        });
    }
}

fn replace_keys(node: &mut Node, out: &mut Vec<Diagnostic>) {
    match &mut node.kind {
        Kind::Array(items) => items.iter_mut().for_each(|item| replace_keys(item, out)),
        Kind::Object(members) => {
            for index in 0..members.len() {
                replace_keys(&mut members[index], out);
                if let Some((key, member)) = members.get_index(index)
                    && let Some(plain) = as_it_looks(key)
                {
                    let finding = report(key, &plain, member.key_span);
                    let is_path = plain.contains('/');
                    let is_vacant = members.replace_index(index, plain).is_ok();
                    out.push(if is_vacant && !is_path { finding } else { without_repair(finding) });
                }
            }
        }
        Kind::Scalar(_) | Kind::Faulty => {}
    }
}

fn without_repair(finding: Diagnostic) -> Diagnostic {
    Diagnostic { fix: None, changes: Vec::new(), ..finding }
}

fn report(written: &str, plain: &str, span: Span) -> Diagnostic {
    let odd = written.chars().find(|letter| !letter.is_ascii() && !plain.contains(*letter));
    let code = odd.map_or(0, u32::from);
    // Quotes suit JSON and YAML alike, and `*` needs them in both.
    let text = serde_json::Value::from(plain).to_string();
    let finding = RULE.report(format!("`{written}` only looks like `{plain}`"));
    let finding = finding.at(span, format!("this has the character U+{code:04X}"));
    let finding = finding.help(format!("type it again, as `{text}`"));
    if plain.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        return finding.rename(written, plain);
    }
    finding.change(Change::Text { span, text })
}

/// What a reader takes `written` for, if that differs from it.
fn as_it_looks(written: &str) -> Option<String> {
    if written.is_ascii() {
        return None;
    }
    let is_quote = |letter| QUOTES.contains(letter);
    let mut text = written;
    if text.starts_with(is_quote) && text.ends_with(is_quote) {
        text = text.trim_matches(is_quote);
    }
    let visible = text.chars().filter(|letter| !INVISIBLE.contains(*letter));
    let text =
        String::from_iter(visible.map(|letter| if STARS.contains(letter) { '*' } else { letter }));
    // The remaining look-alikes are normal in other scripts, so they are replaced only next to
    // ASCII letters.
    let words = text.split(|letter| letter == ' ' || SPACES.contains(letter)).map(plain_word);
    let plain = words.collect::<Option<Vec<_>>>().map_or(text, |words| words.join(" "));
    (plain != written).then_some(plain)
}

/// `word` in ASCII, if it looks the same that way and has a plain letter.
fn plain_word(word: &str) -> Option<String> {
    let has_plain_letter = word.contains(|letter: char| letter.is_ascii_alphabetic());
    let plain = |(offset, letter): (usize, char)| match letter {
        _ if letter.is_ascii() => Some(letter.to_string()),
        _ if !has_plain_letter => None,
        // An editor turns the two dashes of a long flag into one.
        '–' | '—' if offset == 0 && word.len() > letter.len_utf8() + 2 => Some("--".to_owned()),
        // Inside a word, these two dashes are visibly not hyphens, so they are left alone.
        '–' | '—' if offset > 0 => None,
        _ if DASHES.contains(letter) => Some("-".to_owned()),
        '！'..='～' => char::from_u32(u32::from(letter) - 0xfee0).map(String::from),
        // A name wholly in another script, such as a folder's, is deliberate.
        _ if !has_plain_neighbour(word, offset) => None,
        _ => LETTERS[1]
            .chars()
            .nth(LETTERS[0].chars().position(|other| other == letter)?)
            .map(String::from),
    };
    word.char_indices().map(plain).collect()
}

/// Whether the run of letters around `offset` has a plain one.
fn has_plain_neighbour(word: &str, offset: usize) -> bool {
    let (before, after) = word.split_at(offset);
    let is_letter = |letter: &char| letter.is_alphabetic();
    let mut run =
        before.chars().rev().take_while(is_letter).chain(after.chars().take_while(is_letter));
    run.any(|letter| letter.is_ascii())
}
