//! What well-known programs do with their arguments, as far as a rule could care.

use super::word::{Word, join};

/// Programs that run the rest of their arguments as a command.
const WRAPPERS: [&str; 14] = [
    "builtin", "command", "doas", "env", "exec", "ionice", "nice", "nohup", "setsid", "stdbuf",
    "sudo", "time", "timeout", "xargs",
];
/// The options of those wrappers that take the next word as their value.
const OPTIONS_WITH_A_VALUE: [&str; 9] = ["-C", "-I", "-P", "-a", "-d", "-g", "-k", "-s", "-u"];
const SHELLS: [&str; 5] = ["bash", "dash", "ksh", "sh", "zsh"];
const MAX_READINGS: usize = 32;

/// A command that some words may amount to.
pub(super) struct Reading<'w> {
    pub text: String,
    pub behaviour: Behaviour<'w>,
}

pub(super) enum Behaviour<'w> {
    Ordinary,
    RunsScript(String),
    /// It runs commands that the line does not spell out.
    RunsUnseen,
    /// `cd`, with its folder if that is known.
    Enters(Option<&'w str>),
}

/// Each wrapper has options of its own, so any of its words may be where its command starts.
pub(super) fn readings(words: &[Word]) -> impl Iterator<Item = Reading<'_>> {
    let is_wrapper = |word: &Word| WRAPPERS.contains(&name(word));
    let starts = (0..words.len()).filter(move |&at| match name(&words[0]) {
        _ if at == 0 => true,
        "find" => words[..at]
            .iter()
            .any(|word| word.text.starts_with("-exec") || word.text.starts_with("-ok")),
        "command" => !words[1].text.eq_ignore_ascii_case("-v"),
        _ => is_wrapper(&words[0]),
    });
    let likeliest = (0..words.len()).find(|&at| {
        let text = &words[at].text;
        let is_value = at > 0 && OPTIONS_WITH_A_VALUE.contains(&words[at - 1].text.as_str());
        let is_setting = text.starts_with(|first: char| first == '-' || first.is_ascii_digit());
        !(is_wrapper(&words[at]) || is_value || is_setting || text.contains('='))
    });
    starts.take(MAX_READINGS).map(move |start| {
        let (program, arguments) = (&words[start], &words[start + 1..]);
        Reading {
            text: format!("{} {}", name(program), join(arguments)).trim_end().to_owned(),
            behaviour: behaviour(program, arguments, likeliest == Some(start)),
        }
    })
}

fn name(word: &Word) -> &str {
    word.text.rsplit('/').next().unwrap_or_default()
}

fn behaviour<'w>(program: &Word, arguments: &'w [Word], is_likely: bool) -> Behaviour<'w> {
    let is_option = |word: &&Word| word.text.starts_with('-');
    let operand = |after: &'w [Word]| after.iter().find(|word| !is_option(word));
    let script = |words: &[Word]| {
        if words.iter().any(|word| word.expands()) {
            Behaviour::RunsUnseen
        } else {
            Behaviour::RunsScript(join(words))
        }
    };
    // With no file to run, the script comes from a pipe.
    let from_file = |file: Option<&Word>| match file {
        Some(file) if !file.text.starts_with("/dev/") => Behaviour::Ordinary,
        _ if is_likely => Behaviour::RunsUnseen,
        _ => Behaviour::Ordinary,
    };
    match name(program) {
        _ if program.expands() && is_likely => Behaviour::RunsUnseen,
        "cd" | "pushd" => Behaviour::Enters(
            operand(arguments).filter(|word| !word.expands()).map(|word| &*word.text),
        ),
        "eval" => script(arguments),
        "trap" => script(operand(arguments).map_or(&[], std::slice::from_ref)),
        "source" | "." => from_file(operand(arguments)),
        shell if SHELLS.contains(&shell) => {
            let (letters, first) = shell_options(arguments);
            match first {
                Some(line) if letters.contains('c') => script(std::slice::from_ref(line)),
                _ if arguments.iter().any(|word| word.text == "--version") => Behaviour::Ordinary,
                _ if letters.contains('s') => from_file(None),
                _ => from_file(first),
            }
        }
        _ => Behaviour::Ordinary,
    }
}

/// The letters of a shell's options, and the first word after them.
fn shell_options(arguments: &[Word]) -> (String, Option<&Word>) {
    let (mut letters, mut words) = (String::new(), arguments.iter());
    while let Some(word) = words.next() {
        let Some(options) = word.text.strip_prefix(['-', '+']) else {
            return (letters, Some(word));
        };
        if !options.starts_with('-') {
            letters += options;
            // Each `o` takes the next word as its value, as in `-euo pipefail`.
            for _ in options.matches(['o', 'O']) {
                words.next();
            }
        }
    }
    (letters, None)
}

/// Whether a builtin is used in a way that can set any variable, or run what a variable holds: a
/// name such as `a[$(b)]` runs `b`. An allowed `printf *` is not meant to allow that.
pub(super) fn changes_the_shell(words: &[Word]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    let may_be_v = |word: &Word| {
        word.text.starts_with("-v") || word.literal_bytes.is_some_and(|bytes| bytes < 2)
    };
    match program.text.as_str() {
        "printf" => arguments.first().is_some_and(may_be_v),
        "test" | "[" => arguments.iter().any(|word| word.text == "-v" || word.expands()),
        "declare" | "typeset" | "let" | "mapfile" | "readarray" | "compgen" | "getopts" => true,
        "export" | "local" | "readonly" | "read" | "unset" | "wait" => {
            let name_expands = |word: &Word| {
                word.literal_bytes.is_some_and(|bytes| !word.text[..bytes].contains('='))
            };
            arguments.iter().any(|word| name_expands(word) || word.text.contains(['[', '(']))
        }
        _ => false,
    }
}
