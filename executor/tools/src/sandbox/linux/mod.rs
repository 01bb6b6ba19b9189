//! Landlock for the file system, and seccomp for what Landlock does not cover.

mod calls;
mod files;

use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::confinement::Unavailable;
use super::restrictions::Restrictions;

/// Confines this thread, and all that it starts from now on, for good.
pub(crate) fn restrict_this_thread(restrictions: &Restrictions) -> Result<(), Unavailable> {
    files::restrict(restrictions).map_err(|error| Unavailable::Landlock(error.to_string()))?;
    drop_capabilities().map_err(|error| Unavailable::Capabilities(error.to_string()))?;
    calls::restrict(restrictions).map_err(|error| Unavailable::Seccomp(error.to_string()))
}

/// Root keeps what a build needs. With more, it could read zuno's memory, and so its credentials.
fn drop_capabilities() -> rustix::io::Result<()> {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::SETGID
        | CapabilitySet::SETUID
        | CapabilitySet::NET_BIND_SERVICE;
    let kept = capabilities(None)?.effective & kept;
    let inheritable = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable })
}
