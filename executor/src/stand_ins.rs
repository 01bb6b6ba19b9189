//! What takes the place of a run's side effects in a test.

use zuno_schema::ServerName;
use zuno_schema::event::{Caller, Failure, Instance, ToolResult};
pub use zuno_workflow::{CommandEnd, CommandTask};

/// Gives the results of tool calls, commands and merges, which a run then does not carry out. Each
/// is asked for only once the gate has allowed the work. No MCP server is started.
pub trait StandIns: Send + Sync {
    /// The result of a call. Without one, a `task` call starts its child, and any other has an
    /// empty result.
    fn call(&self, call: &Caller) -> Option<ToolResult>;

    /// Whether a call is really made after all, so that it needs no result from [`StandIns::call`].
    fn carries_out(&self, _: &Caller) -> bool {
        false
    }

    /// The end of a `run` node's command. Without one it is run, if [`StandIns::runs_commands`].
    fn command(&self, instance: &Instance, task: &CommandTask<'_>) -> Option<CommandEnd>;

    /// Whether some commands are really run. If not, the run starts no program at all, and isolated
    /// work gets no checkout.
    fn runs_commands(&self) -> bool;

    /// Why the changes of an isolated instance cannot be merged, if they are not to be.
    fn conflict(&self, instance: &Instance) -> Option<Failure>;

    /// How many things the sandbox would have refused to the commands of an agent's node.
    fn denials(&self, instance: &Instance) -> usize;

    /// The tools that `server` would list, by their names there.
    fn tools(&self, server: &ServerName) -> Vec<String>;
}
