//! seccomp: <https://docs.kernel.org/userspace-api/seccomp_filter.html>

use std::collections::BTreeMap;
use std::error::Error;

use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule,
    apply_filter, sock_filter,
};
use zuno_schema::config::Network;

use crate::sandbox::restrictions::Restrictions;

/// A call matches if one of its rules does, or if it has none.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

/// On x86-64 each call has a second number, with this bit set, that no other filter would match.
const X32_BIT: u32 = 0x4000_0000;

/// Where metadata is frozen these do nothing, and report success. `git init` and `cp -p` give up if
/// they fail, even in `$TMPDIR`, and seccomp cannot see which file a call is for.
const IGNORED_METADATA_CALLS: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchown,
    libc::SYS_fsetxattr,
    libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
];
/// `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`: the same on every architecture.
const NEWER_METADATA_CALLS: [i64; 4] = [452, 463, 466, 469];
const METADATA_CALLS: &[i64] = &[
    libc::SYS_fchmodat,
    libc::SYS_fchownat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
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

pub(super) fn restrict(restrictions: &Restrictions) -> Result<(), Box<dyn Error>> {
    let mut forbidden = Calls::from([
        // Operations through io_uring would bypass the other filters.
        (libc::SYS_io_uring_setup, Vec::new()),
        (libc::SYS_ioctl, vec![rule([SeccompCondition::new(1, Dword, Eq, libc::TIOCSTI as _)?])?]),
        // A low limit on another process, such as zuno, would end it.
        (
            libc::SYS_prlimit64,
            vec![rule([
                SeccompCondition::new(0, Dword, Ne, 0)?,
                SeccompCondition::new(2, Qword, Ne, 0)?,
            ])?],
        ),
    ]);
    if restrictions.network != Network::Allow {
        forbid_sockets(restrictions.network, &mut forbidden)?;
        // The kernel's keyring is a store of credentials too. Kerberos needs it on a network.
        forbidden.extend([libc::SYS_keyctl, libc::SYS_request_key].map(|call| (call, Vec::new())));
    }
    if restrictions.freezes_metadata {
        forbidden.extend(
            METADATA_CALLS.iter().chain(&NEWER_METADATA_CALLS).map(|call| (*call, Vec::new())),
        );
        // Setting times by path is forbidden; `touch` in `$TMPDIR` sets them on an open file.
        forbidden
            .insert(libc::SYS_utimensat, vec![rule([SeccompCondition::new(1, Qword, Ne, 0)?])?]);
        let ignored = IGNORED_METADATA_CALLS.iter().map(|call| (*call, Vec::new()));
        apply_filter(&answering(ignored.collect(), 0)?)?;
    }
    Ok(apply_filter(&[&refuse_x32()[..], &answering(forbidden, libc::EPERM)?].concat())?)
}

/// Unix sockets are forbidden even with a network of the command's own: they are reached by path,
/// and a container daemon's would be a way out.
fn forbid_sockets(network: Network, forbidden: &mut Calls) -> Result<(), BackendError> {
    let mut refused = Vec::new();
    if network != Network::Deny {
        let is_not = |family: i32| SeccompCondition::new(0, Dword, Ne, family as _);
        refused.push(rule([
            is_not(libc::AF_INET)?,
            is_not(libc::AF_INET6)?,
            is_not(libc::AF_NETLINK)?,
        ])?);
    }
    forbidden.insert(libc::SYS_socket, refused);
    // A pair of streams is only a pipe, but a datagram can be sent to any address.
    let of_type = |kind: i32| rule([SeccompCondition::new(1, Dword, MaskedEq(0xf), kind as _)?]);
    forbidden
        .insert(libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]);
    Ok(())
}

/// Matches if all of `conditions` do.
fn rule<const N: usize>(conditions: [SeccompCondition; N]) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(conditions.into())
}

/// A filter that answers `calls` with `errno`, and kills a process of another architecture.
fn answering(calls: Calls, errno: i32) -> Result<BpfProgram, BackendError> {
    let (answer, architecture) =
        (SeccompAction::Errno(errno.unsigned_abs()), std::env::consts::ARCH.try_into()?);
    SeccompFilter::new(calls, SeccompAction::Allow, answer, architecture)?.try_into()
}

/// Instructions that go before a filter. seccompiler has no rule for a range of calls.
fn refuse_x32() -> [sock_filter; 3] {
    let instruction = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    [
        // The number of the call comes first in `seccomp_data`.
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_BIT, 1),
        instruction(
            libc::BPF_RET | libc::BPF_K,
            libc::SECCOMP_RET_ERRNO | libc::EPERM.unsigned_abs(),
            0,
        ),
    ]
}
