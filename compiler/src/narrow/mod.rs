//! Holds untrusted layers to what the trusted ones allow.
//!
//! Settings are narrowed before the layers are merged, and the destinations of credentials are
//! checked once the catalog is known. Permission rules are checked in `resolve::trusted_rules`.

mod connections;
mod credentials;
mod includes;
mod services;
mod settings;
mod stored_keys;

pub(crate) use self::credentials::check as check_credentials;
pub(crate) use self::includes::check as check_includes;
pub(crate) use self::settings::narrow;
pub(crate) use self::stored_keys::deny as deny_stored_keys;
