//! Every sentence that a run puts around the plan's prompts, and the native tools' definitions.
//!
//! They are in the plan so that a reviewed plan sends the same words under every version of zuno.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::{Definition, Tool, arguments};

/// The words that zuno itself says to a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Wording {
    /// The text around prompts, outputs and results.
    pub sentences: Sentences,
    /// How each native tool is described.
    pub tools: BTreeMap<Tool, Definition>,
}

impl Wording {
    /// The words that this version of zuno freezes into a new plan.
    pub fn current() -> Self {
        let tools = Tool::ALL.iter().map(|&tool| (tool, arguments::definition(tool)));
        Self { sentences: Sentences::current(), tools: tools.collect() }
    }
}

/// Text with blanks, written `{name}`, that a run fills in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Sentence(String);

impl Sentence {
    /// The text as it is in the plan.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Fills in the named blanks. Other braces stay, and so do any inside a value.
    pub fn fill(&self, values: &[(&str, &dyn Display)]) -> String {
        let mut pieces = self.0.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let blank = values.iter().find_map(|(name, value)| {
                Some((value, piece.strip_prefix(name)?.strip_prefix('}')?))
            });
            // Writing to a string cannot fail.
            let _ = match blank {
                Some((value, rest)) => write!(text, "{value}{rest}"),
                None => write!(text, "{{{piece}"),
            };
        }
        text
    }
}

/// Declares each sentence once, with the text that a new plan gets for it.
macro_rules! sentences {
    ($($(#[$doc:meta])* $name:ident = $text:expr;)*) => {
        /// The sentences of a plan, by what they are for.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub struct Sentences {
            $($(#[$doc])* pub $name: Sentence,)*
        }

        impl Sentences {
            pub(super) fn current() -> Self {
                Self { $($name: Sentence($text.to_owned()),)* }
            }

            /// Every sentence with its name, always in the same order.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Sentence)> {
                [$((stringify!($name), &self.$name),)*].into_iter()
            }
        }
    };
}

sentences! {
    /// A file of instructions, in a system prompt.
    instructions = "<instructions source=\"{source}\">\n{text}\n</instructions>";
    /// What an MCP server says about using its tools, in a system prompt.
    server_instructions = "<instructions server=\"{server}\">\n{text}\n</instructions>";
    /// A preloaded skill, in a system prompt.
    skill = "<skill name=\"{name}\">\n{body}\n</skill>";
    /// Heads the list of skills.
    skill_index = "Skills that you can load with the `skill` tool when one fits your task:";
    /// Ends a list of skills that did not fit.
    skill_index_cut = "There are more; the tool's `list` action shows them.";
    /// One skill, delegate or workflow in a list of them.
    list_entry = "- {name}: {description}";
    /// Follows the description of `task`, and heads the list of delegates.
    task_example = "Example: {\"agent\":{agent},\"objective\":\"Find where retries are decided\",\
        \"deliverable\":\"The functions, with paths\",\"instructions\":\"Start at src/.\",\
        \"success_evidence\":\"Each claim cites a line\"}\nAgents:";
    /// Describes the `background` of a `shell` call, to an agent that has `bg`.
    shell_background = "Returns an id for `bg` at once. The command is killed when you give your answer.";
    /// Follows an MCP tool's description where its schema is a union, which providers refuse.
    tool_union = "The arguments match {keyword} {schemas}";

    /// An attached text file.
    text_file = "<file path=\"{path}\">\n{text}\n</file>";
    /// Goes with an attached image or PDF.
    media_file = "The file `{path}` is attached.";

    /// Follows a person's question to `/council`.
    council_request = "Put the message above to the council: call `council_run` once, with \
        `background` true and `reportDelivery` \"nextStep\", and with all that the seats need to know.";
    /// Follows a person's text for `/workflow`.
    workflow_request = "Call `workflow` once to run `{workflow}`, and take its prompt and its \
        inputs from the message above.";
    /// Follows the text of a command that is a subtask.
    subtask_request = "Do not do this yourself. Call `task` once to hand all of it to `{agent}`.";
    /// Follows the first message after an undo.
    files_rewritten = "Since your last answer, a person has undone or restored your changes to \
        {files}. Read such a file again before you rely on it.";

    /// A dependency's output, in a node's prompt.
    node_output = "<output node=\"{node}\">\n{text}\n</output>";
    /// The output of one item of a dependency.
    item_output = "<output node=\"{node}\">\n<item>{item}</item>\n{text}\n</output>";
    /// An input of the workflow, in a node's prompt.
    node_input = "<input name=\"{name}\">\n{text}\n</input>";
    /// The item that a node works on, in its prompt.
    node_item = "<item>\n{text}\n</item>";
    /// A value of a node's `with`, in its prompt.
    node_value = "<value name=\"{name}\">\n{text}\n</value>";
    /// What the round before gave, in the prompt of a round's first agents.
    previous_round =
        "The previous round was not enough. It ended with:\n<previous>\n{text}\n</previous>";
    /// A node's own prompt.
    node_step = "Your step, `{node}`:\n{task}";
    /// The task of a node that has neither a prompt nor a description.
    node_without_prompt = "Do your part of the work above.";
    /// Asks for an answer that matches a node's schema.
    output_schema =
        "Your final message must be JSON that matches this schema, and nothing else:\n{schema}";
    /// Asks for that answer again.
    repair = "That does not match the schema: {problems}\nReply with the corrected JSON only.";
    /// Points out a tool call that the model wrote as text.
    call_as_text = "Your last message holds a tool call written as text, so nothing was run. \
        Make the call through the tool interface, or give your answer without it.";
    /// Asks for a last answer.
    step_limit = "You have reached the step limit, and can call no more tools. \
        Give your final answer now, and say what is unfinished.";

    /// The required fields of a `task` call, as its child reads them.
    task = "Objective:\n{objective}\n\nDeliverable:\n{deliverable}\n\nInstructions:\n\
        {instructions}\n\nEvidence of success:\n{success_evidence}";
    /// Heads a task's `scope.include`.
    task_include = "In scope:";
    /// Heads a task's `scope.exclude`.
    task_exclude = "Out of scope:";
    /// Heads a task's `constraints.must`.
    task_must = "You must:";
    /// Heads a task's `constraints.must_not`.
    task_must_not = "You must not:";
    /// A child's answer, as its parent reads it.
    task_result = "task_id: {session}\n\n{text}";
    /// Describes the `inputs` of a `workflow` call, where a workflow has any.
    workflow_inputs = "The inputs of the workflow, by name.";
    /// Follows a workflow that has inputs, in the list of workflows.
    input_schemas = "Its inputs, each required unless it has a default: {schemas}";
    /// Heads the result of a `workflow` call.
    workflow_result = "Workflow `{workflow}`: {status}.";
    /// One node of that result.
    node_result = "### {node} ({agent})\n{text}";
    /// Delegated work that did not complete.
    failed_result = "Status: {status} ({error})\n{text}";

    /// The result of starting a job whose report will wake its parent.
    job_queued = "jobID: {job}\nThe job is queued. Its report will reach you when it ends.";
    /// The result of starting a quiet job.
    quiet_job_queued = "jobID: {job}\nThe job is queued. Use the `job` tool to get its result.";
    /// How a job stands.
    job_status = "Job {job} is {status}.";
    /// A job's report.
    job_report = "Background job {job} has ended.\n{text}";
    /// Stands for a report that was not delivered before a resume.
    job_report_stored = "Its report is stored; the `job` tool returns it.";

    /// Tells a council's seat its deadline.
    seat_deadline = "You have {seconds} seconds left. The hard deadline is {deadline} (UTC).";
    /// Asks a seat for its report again.
    seat_retry = "Your report is invalid: {problem}. Send it again, as the bare JSON object.";
    /// Heads the list of seats that follows a council's answer.
    seats = "Seats ({accepted} of {seats} reported, quorum {quorum}):";
    /// A seat that reported, in that list.
    seat_verdict = "{verdict} (confidence {confidence})";
    /// A seat that did not.
    seat_absent = "no report ({status}: {error})";

    /// A message to the agent, in the transcript that compaction summarises.
    transcript_input = "[user]\n{text}\n";
    /// The agent's own words, in that transcript.
    transcript_answer = "[agent]\n{text}\n";
    /// A tool call, in that transcript.
    transcript_call = "[call] {tool} {arguments}\n";
    /// A tool's result, in that transcript.
    transcript_result = "[result of {tool}]\n{text}\n";
    /// The summary that replaces a history.
    summary = "A summary of your work so far:\n{text}";
    /// The turns that are kept beside it.
    recent_turns = "What happened since:\n{text}";

    /// The result of a call that had no output.
    no_output = "(no output)";
    /// The result of a call that never began.
    call_not_made = "This call was not carried out.";
    /// The result of a side effect that was cut short and is not made again.
    call_uncertain = "This call was interrupted, and whether it took effect is unknown. \
        Check before you repeat it.";
    /// The result of a delegating call that a resume does not go on with.
    call_abandoned = "This call was interrupted.\n{text}";
    /// What one child of that call had done.
    child_account = "{child}: the effects of its {calls} tool calls stand. {ending}";
    /// Ends that account for a child that completed.
    child_completed = "It completed:\n{text}";
    /// Ends it for a child that was in a side effect.
    child_uncertain = "Whether its `{call}` took effect is unknown.";
    /// Ends it for any other child.
    child_unfinished = "It is unfinished.";

    /// Goes with the files that a turn's calls read, on Chat Completions.
    files_read = "The files that were read:";
    /// Goes with the file that one call read, on Responses.
    file_read = "The file that was read:";
    /// Stands for the model's turn where a user message may not follow a tool's result.
    results_received = "I have the results.";
    /// Replaces a file that a fallback model cannot take.
    file_not_shown = "This cannot be shown: {reason}.";
}

#[cfg(test)]
mod tests {
    use super::Sentence;

    #[test]
    fn only_named_blanks_are_filled_and_only_once() {
        let sentence = Sentence(r#"{"a":{a}} {ab} {b} {"#.to_owned());
        assert_eq!(sentence.fill(&[("a", &"{b}"), ("b", &2)]), r#"{"a":{b}} {ab} 2 {"#);
    }
}
