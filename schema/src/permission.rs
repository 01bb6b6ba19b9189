//! Permission rules and what they mean. The compiler and the executor judge with the same code.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;
use wildmatch::WildMatch;

/// What happens to a matching call: `allow` it, `ask` a person first, or `deny` it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    /// The call is made.
    Allow,
    /// The call is made only if a person agrees.
    Ask,
    /// The call is refused.
    Deny,
}

/// `standard` follows the rules, `strict` also asks before every side effect, and `allow_all`
/// skips every ask but never a deny.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PermissionMode {
    /// Every ask counts as an allow.
    AllowAll,
    /// The rules decide.
    #[default]
    Standard,
    /// Every side effect needs a person, even one that the rules allow.
    Strict,
}

/// One entry of an agent's rule list. The last rule that matches a call decides it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A wildcard over tool names.
    pub permission: String,
    /// A wildcard over what the tool acts on: a path, a command, a URL or an agent.
    pub pattern: String,
    /// What happens to a call that matches.
    pub action: Action,
    /// `base`, `role`, or the config key that holds the rule.
    pub origin: String,
}

impl Rule {
    /// Whether the rule applies to the tools that are looked up under `permission`.
    pub fn governs(&self, permission: &str) -> bool {
        matches(&self.permission, permission)
    }

    /// Whether this rule matches every call that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        pattern_covers(&self.permission, &other.permission)
            && pattern_covers(&self.pattern, &other.pattern)
    }

    /// False only if no call can match both rules.
    pub fn may_overlap(&self, other: &Self) -> bool {
        patterns_may_overlap(&self.permission, &other.permission)
            && patterns_may_overlap(&self.pattern, &other.pattern)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pattern.as_str() {
            "*" => write!(f, "{}: {}", self.permission, self.action),
            pattern => write!(f, "{} {pattern:?}: {}", self.permission, self.action),
        }
    }
}

/// `*` matches any text, `?` one character, and a trailing ` *` also matches the bare command.
pub fn matches(pattern: &str, text: &str) -> bool {
    if pattern == "*" {
        return true;
    }
    // Each byte but a `*` or the space of a trailing ` *` needs a byte of the text. This keeps a
    // long pattern from being read to its end for every short name.
    if pattern.len() > text.len() + 1
        && pattern.bytes().filter(|byte| *byte != b'*').nth(text.len() + 1).is_some()
    {
        return false;
    }
    if !pattern.bytes().any(|byte| byte == b'*' || byte == b'?') {
        return pattern == text;
    }
    WildMatch::new(pattern).matches(text)
        || pattern.strip_suffix(" *").is_some_and(|bare| WildMatch::new(bare).matches(text))
}

/// Whether `wide` matches every text that `narrow` does. When in doubt, it says no.
fn pattern_covers(wide: &str, narrow: &str) -> bool {
    // A `?` would match the character `*`, but not all that a `*` stands for.
    let is_in_doubt = wide.contains('?') && narrow.contains('*');
    wide == narrow || (!is_in_doubt && matches(wide, narrow))
}

/// Whether some text may match both patterns. When in doubt, it says yes.
fn patterns_may_overlap(a: &str, b: &str) -> bool {
    if a.contains(['*', '?']) && b.contains(['*', '?']) {
        agree_until_a_star(a.chars(), b.chars())
            && agree_until_a_star(a.chars().rev(), b.chars().rev())
    } else {
        matches(a, b) || matches(b, a)
    }
}

fn agree_until_a_star(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> bool {
    let mut pairs = a.zip(b).take_while(|(a, b)| *a != '*' && *b != '*');
    pairs.all(|(a, b)| a == b || a == '?' || b == '?')
}

/// The rule that decides a call on `resource`.
pub fn deciding<'a>(
    rules: impl IntoIterator<Item = &'a Rule, IntoIter: DoubleEndedIterator>,
    permission: &str,
    resource: &str,
) -> Option<&'a Rule> {
    rules.into_iter().rfind(|rule| rule.governs(permission) && matches(&rule.pattern, resource))
}

/// The deny that leaves no call of `permission` possible, so that the tool is not even offered.
pub fn hiding<'a>(
    rules: impl IntoIterator<Item = &'a Rule, IntoIter: DoubleEndedIterator>,
    permission: &str,
) -> Option<&'a Rule> {
    rules
        .into_iter()
        .rfind(|rule| {
            rule.governs(permission) && (rule.pattern == "*" || rule.action != Action::Deny)
        })
        .filter(|rule| rule.action == Action::Deny)
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_pattern_that_is_longer_than_the_text_can_still_match() {
        for (pattern, text) in [("git *", "git"), ("**g**t**", "gt"), ("?*? *", "éé"), (" *", "")]
        {
            assert!(matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("git x*", "git"), ("????", "git"), ("gits", "git")] {
            assert!(!matches(pattern, text), "{pattern}");
        }
    }
}
