//! A person's conversation with a team, which the terminal client and the ACP server both show.
//!
//! It compiles each switch, expands slash commands, and drives the run's one handle, all on a
//! thread of its own. It decides nothing that the plan or the executor does not.

mod changes;
mod link;
mod message;
mod opening;
mod protocol;
mod slash;
mod team;
mod thread;
mod worker;

pub(crate) use self::link::{is_busy_after, waits_for_jobs};
pub(crate) use self::message::{Attachment, Message};
pub(crate) use self::opening::{Host, Opening, Source};
pub(crate) use self::protocol::{Notice, Reply, Request, Ticket};
pub(crate) use self::slash::commands;
pub(crate) use self::team::{Choice, Selector, Team, secrets_for};
pub(crate) use self::thread::Conversation;
