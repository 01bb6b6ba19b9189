//! Landlock for the file system, and seccomp for what Landlock does not cover.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use zuno_schema::config::{Network, SandboxMode};

use super::confinement::{Confinement, Unavailable};

/// Linux 6.2, the first whose Landlock can forbid truncating a file.
const MIN_ABI: ABI = ABI::V3;
const DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`: the same on every architecture.
const NEWER_METADATA_CALLS: [i64; 4] = [452, 463, 466, 469];
const METADATA_CALLS: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

/// Confines this thread, and all that it starts from now on, for good.
pub(crate) fn restrict_this_thread(
    confinement: &Confinement,
    scratch: &Path,
) -> Result<(), Unavailable> {
    restrict_files(confinement, scratch)
        .map_err(|error| Unavailable::Landlock(error.to_string()))?;
    drop_capabilities().map_err(|error| Unavailable::Capabilities(error.to_string()))?;
    restrict_calls(confinement).map_err(|error| Unavailable::Seccomp(error.to_string()))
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

/// Reading is left alone; only writing is confined.
fn restrict_files(confinement: &Confinement, scratch: &Path) -> Result<(), Box<dyn Error>> {
    let writing = AccessFs::from_write(MIN_ABI);
    let roots = confinement
        .writable
        .iter()
        .map(AsRef::as_ref)
        .chain([scratch])
        .chain(DEVICES.map(Path::new));
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writing)?
        // Where the kernel can, also keep signals and abstract sockets inside the sandbox.
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        // A device node in a writable folder would be a way to every disk.
        .add_rules(path_beneath_rules(
            roots,
            writing & !(AccessFs::MakeBlock | AccessFs::MakeChar),
        ))?
        .restrict_self()?;
    Ok(())
}

fn restrict_calls(confinement: &Confinement) -> Result<(), Box<dyn Error>> {
    let when = |argument, size, comparison, value| {
        SeccompRule::new(vec![SeccompCondition::new(argument, size, comparison, value)?])
    };
    // An empty list of rules forbids the call outright. io_uring would get round the others.
    let mut forbidden = BTreeMap::from([
        (libc::SYS_io_uring_setup, Vec::new()),
        (
            libc::SYS_ioctl,
            vec![when(1, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::TIOCSTI as _)?],
        ),
    ]);
    if confinement.network == Network::Deny {
        // Unix sockets too: a container daemon's would be a way out.
        forbidden.insert(libc::SYS_socket, Vec::new());
        // A pair of streams is only a pipe, but a datagram can be sent to any address.
        let of_type =
            |kind: i32| when(1, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(0xf), kind as _);
        forbidden.insert(
            libc::SYS_socketpair,
            vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?],
        );
    }
    if confinement.mode == SandboxMode::ReadOnly {
        forbidden.extend(
            METADATA_CALLS.iter().chain(&NEWER_METADATA_CALLS).map(|call| (*call, Vec::new())),
        );
        // Setting times by path is forbidden; `touch` in `$TMPDIR` sets them on an open file.
        forbidden.insert(
            libc::SYS_utimensat,
            vec![when(1, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?],
        );
    }
    let refusal = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let filter = SeccompFilter::new(
        forbidden,
        SeccompAction::Allow,
        refusal,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
