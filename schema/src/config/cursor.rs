//! Typed places in a config, for code that reads it as it was written and not as a [`Config`].
//!
//! Each config type derives a trait with a method for each field, such as [`AgentFields`]. With
//! those, `config.sandbox().writable_roots()` leads to the key that serde reads for that field.
//! A change of the key is followed, and a change of the field fails to compile.
//!
//! [`Config`]: crate::config::Config
//! [`AgentFields`]: crate::config::AgentFields

/// A place in a config where a `T` belongs.
///
/// Only the derived traits call these methods, and they know the right key and type.
pub trait Cursor<T>: Sized {
    /// The same kind of cursor, at a `U`.
    type To<U>;

    /// Moves to the member `key` of this object.
    fn step<U>(self, key: &'static str) -> Self::To<U>;

    /// Stays here, and takes the value for a `U`: one form of a value that has several.
    fn cast<U>(self) -> Self::To<U>;
}

/// A config object with fixed keys.
pub trait Keys {
    /// The keys as they are written, in the order of the fields.
    const KEYS: &'static [&'static str];
}
