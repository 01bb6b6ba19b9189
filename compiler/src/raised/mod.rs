//! The rules that a stage raises when it meets the fault, one to a file that is named after its id.
//!
//! The stages call these modules, so nothing here may use a stage. The rules that read the
//! resolved team are in [`crate::rules`], which also lists both kinds.

pub(crate) mod constant_condition;
pub(crate) mod duplicate_agent;
pub(crate) mod duplicate_key;
pub(crate) mod foreign_credential;
pub(crate) mod foreign_keys;
pub(crate) mod invalid_catalog;
pub(crate) mod invalid_expression;
pub(crate) mod invalid_skill;
pub(crate) mod invalid_stand_in;
pub(crate) mod invalid_value;
pub(crate) mod legacy_key;
pub(crate) mod literal_credential;
pub(crate) mod look_alike;
pub(crate) mod loosened_guard;
pub(crate) mod maybe_absent;
pub(crate) mod misplaced_key;
pub(crate) mod near_miss_key;
pub(crate) mod no_config;
pub(crate) mod not_in_enum;
pub(crate) mod outside_worktree;
pub(crate) mod prose_comparison;
pub(crate) mod remote_source;
pub(crate) mod syntax_error;
pub(crate) mod too_large;
pub(crate) mod too_many_findings;
pub(crate) mod unexpanded_reference;
pub(crate) mod unknown_key;
pub(crate) mod unknown_name;
pub(crate) mod unknown_option;
pub(crate) mod unmatched_path;
pub(crate) mod unreadable_file;
pub(crate) mod unset_variable;
pub(crate) mod untrusted_setting;
pub(crate) mod wrong_type;

use zuno_diagnostics::Diagnostic;

/// Lets a stage record a fault and go on.
pub(crate) trait OrReport<T> {
    /// The value, or `None` after adding the fault to `out`.
    fn or_report(self, out: &mut Vec<Diagnostic>) -> Option<T>;
}

impl<T> OrReport<T> for Result<T, Box<Diagnostic>> {
    fn or_report(self, out: &mut Vec<Diagnostic>) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(fault) => {
                out.push(*fault);
                None
            }
        }
    }
}
