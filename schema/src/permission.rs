//! Permission rules and what they mean. The compiler and the executor judge with the same code.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;
use wildmatch::WildMatch;

/// What happens to a matching call: `allow` it, `ask` a person first, or `deny` it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Allow,
    Ask,
    Deny,
}

/// `standard` follows the rules, `strict` also asks before every side effect, and `allow_all`
/// skips every ask but never a deny.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PermissionMode {
    AllowAll,
    #[default]
    Standard,
    Strict,
}

/// One entry of an agent's rule list. The last rule that matches a call decides it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A wildcard over tool names.
    pub permission: String,
    /// A wildcard over what the tool acts on: a path, a command, a URL or an agent.
    pub pattern: String,
    pub action: Action,
    /// `base`, `role`, or the config key that holds the rule.
    pub origin: String,
}

impl Rule {
    pub fn governs(&self, permission: &str) -> bool {
        matches(&self.permission, permission)
    }

    /// Whether this rule matches every call that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let covers = |wide: &str, narrow: &str| {
            let question_could_meet_star = wide.contains('?') && narrow.contains('*');
            wide == narrow || (!question_could_meet_star && matches(wide, narrow))
        };
        covers(&self.permission, &other.permission) && covers(&self.pattern, &other.pattern)
    }

    /// False only if no call can match both rules.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let overlap = |a: &str, b: &str| {
            let agree = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| {
                let mut fixed = a.zip(b).take_while(|pair| pair.0 != '*' && pair.1 != '*');
                fixed.all(|(a, b)| a == b || a == '?' || b == '?')
            };
            match a.contains(['*', '?']) && b.contains(['*', '?']) {
                true => {
                    agree(&mut a.chars(), &mut b.chars())
                        && agree(&mut a.chars().rev(), &mut b.chars().rev())
                }
                false => matches(a, b) || matches(b, a),
            }
        };
        overlap(&self.permission, &other.permission) && overlap(&self.pattern, &other.pattern)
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
    if pattern == "*" || !pattern.bytes().any(|byte| byte == b'*' || byte == b'?') {
        return pattern == "*" || pattern == text;
    }
    WildMatch::new(pattern).matches(text)
        || pattern.strip_suffix(" *").is_some_and(|bare| WildMatch::new(bare).matches(text))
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
