//! Finding the name that a typo was meant to be.

/// Longer text is not a name, and comparing it would be slow.
const MAX_NAME_BYTES: usize = 128;

/// The name that was probably meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suggestion<'a> {
    /// The closest known name.
    pub name: &'a str,
    /// Whether it is safe to apply unasked: no other name is close, and this one is at most one
    /// edit away.
    pub certain: bool,
}

/// The closest of `names`, if it is close. Case and word separators are not counted.
pub fn suggest<'a>(
    written: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Option<Suggestion<'a>> {
    if written.len() > MAX_NAME_BYTES {
        return None;
    }
    let folded = fold(written);
    let max_distance = (folded.chars().count() / 3).min(3);
    let mut close: Vec<(usize, &str)> = names
        .into_iter()
        .filter(|name| *name != written && name.len().abs_diff(written.len()) <= max_distance + 3)
        .map(|name| (strsim::osa_distance(&folded, &fold(name)), name))
        .filter(|(distance, _)| *distance <= max_distance.max(usize::from(folded.len() > 1)))
        .collect();
    close.sort_unstable_by_key(|&(distance, name)| {
        (distance, name.len().abs_diff(written.len()), name)
    });
    close.dedup();
    let &(distance, name) = close.first()?;
    let has_rival = close.get(1).is_some_and(|(next, _)| distance > 0 || *next == 0);
    let is_typo = folded.len() > 3 && is_typo_of(written, name);
    Some(Suggestion { name, certain: is_typo && !has_rival })
}

/// Whether the two names differ, by no more than case, word separators and one slip of the hand.
pub fn is_typo_of(written: &str, name: &str) -> bool {
    // Names that differ in a digit, such as `step2` and `step3`, are different names.
    let digits = |name: &str| String::from_iter(name.chars().filter(char::is_ascii_digit));
    written != name
        && written.len() <= MAX_NAME_BYTES
        && written.len().abs_diff(name.len()) <= 3
        && strsim::osa_distance(&fold(written), &fold(name)) <= 1
        && digits(written) == digits(name)
}

fn fold(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_is_suggested_but_not_certain() {
        let found = |written, names: &[&'static str]| {
            suggest(written, names.iter().copied()).map(|found| (found.name, found.certain))
        };
        assert_eq!(found("reveiwer", &["reviewer", "fixer"]), Some(("reviewer", true)));
        assert_eq!(found("depends_on", &["dependsOn"]), Some(("dependsOn", true)));
        assert_eq!(found("step3", &["step1", "step2"]), Some(("step1", false)));
        assert_eq!(found("step3", &["step2"]), Some(("step2", false)));
        assert_eq!(found("modle", &["mode", "model"]), Some(("model", false)));
        assert_eq!(found("banana", &["reviewer", "fixer"]), None);
        assert_eq!(found("x", &["a"]), None);
    }
}
