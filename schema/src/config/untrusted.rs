//! What a file that its user has not trusted may do with each config key.
//!
//! Every field of a config type has an `#[untrusted(...)]` attribute that names one of these, or
//! the type does not compile. The compiler narrows a project's files by them, and knows no key.

use indexmap::IndexMap;

/// Gives what an untrusted file may do with the member `key` of some object.
pub type Lookup = fn(key: &str) -> Untrusted;

/// What an untrusted file may do with one key.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Untrusted {
    /// Anything: no value gives a run more than its user allows, or the key has no effect.
    Free,
    /// The keys inside it decide. In the attribute it is written without its argument.
    Within(Lookup),

    /// Nothing, but leave it empty: whatever it holds is a grant.
    Grant,
    /// Set it to this value only, since every other is a grant.
    Only(&'static str),
    /// Anything. It says what a command does, so a grant to that command holds only while it stays
    /// as it is.
    Command,
    /// Give one command a sandbox mode, but none that is wider than the trusted layers' own.
    CommandMode,
    /// Nothing, unless `trust.project_host_commands` covers the file: it decides what program runs.
    Program,
    /// Switch it off. Any other value starts a program or reaches a host, and is left out until it
    /// is granted.
    Service,
    /// Set it only for a provider or a server that no trusted layer connects. It decides where
    /// requests go.
    Address,
    /// Like `Address`. It decides which credentials go with a request.
    Credential,

    /// Lower a trusted layer's number, but not raise it.
    Ceiling,
    /// Make the permission mode stricter, but not laxer.
    PermissionMode,
    /// Add to a trusted layer's list of restrictions, but remove nothing.
    Restrictions,
    /// Remove from a trusted layer's list of what is allowed, but add nothing.
    Allowlist,
    /// Anything, unless a trusted layer sets this value, which switches something off.
    Keeps(bool),
    /// Set it only in an object that no trusted layer writes.
    Fixed,
    /// Like `Fixed`, and never to the name of an agent that a trusted layer configures.
    AgentName,
    /// Choose any agent, unless a trusted layer restricts the one that would be chosen otherwise.
    PrimaryAgent,
    /// Write any permission rules. They are weighed against the trusted ones for each call.
    Rules,
}

/// A config object whose keys each say what an untrusted file may do with them.
pub trait Classified {
    /// What an untrusted file may do with the member `key`.
    fn untrusted(key: &str) -> Untrusted;
}

impl<K, V: Classified> Classified for IndexMap<K, V> {
    fn untrusted(_: &str) -> Untrusted {
        Untrusted::Within(V::untrusted)
    }
}

/// The keys of a list are those of its items.
impl<T: Classified> Classified for Vec<T> {
    fn untrusted(key: &str) -> Untrusted {
        T::untrusted(key)
    }
}
