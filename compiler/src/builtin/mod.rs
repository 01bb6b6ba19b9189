//! The built-in agents, council, skills and language servers.

use zuno_schema::config::AgentMode;
use zuno_schema::tool::Tool::{self, *};

pub(crate) const ORCHESTRATOR: &str = "orchestrator";
pub(crate) const GENERAL: &str = "general";
pub(crate) const DEEP: &str = "deep";
pub(crate) const LOOKER: &str = "looker";

/// The entry of `agents` whose `disable` switches off the generation of titles.
pub(crate) const TITLE: &str = "title";
/// The agents that other Zuno programs use for titles, summaries and the like. Config may name
/// them, but they are not agents here.
pub(crate) const RESERVED: [&str; 4] = ["compaction", "council-synth", "summary", TITLE];

/// See "Council" in the Zuno orchestration guide.
pub(crate) const COUNCIL: &str = "balanced-review";
pub(crate) const COUNCIL_SEATS: [&str; 3] = ["explorer", "librarian", "oracle"];
/// The preset category that routes the council's synthesis.
pub(crate) const COUNCIL_CATEGORY: &str = "council";

pub(crate) const SEAT_PROMPT: &str = include_str!("prompts/council-seat.md");
pub(crate) const SYNTHESIS_PROMPT: &str = include_str!("prompts/council-synthesis.md");
pub(crate) const COMPACTION_PROMPT: &str = include_str!("prompts/compaction.md");
pub(crate) const TITLE_PROMPT: &str = include_str!("prompts/title.md");
/// Follows the prompt of every built-in agent.
pub(crate) const GROUND_RULES: &str = include_str!("prompts/ground-rules.md");

/// Whether `name` is in the roster or reserved, and so cannot be that of a custom agent.
pub(crate) fn is_built_in_agent(name: &str) -> bool {
    RESERVED.contains(&name) || ROSTER.iter().any(|role| role.name == name)
}

/// A built-in agent, before config amends it.
pub(crate) struct Role {
    pub name: &'static str,
    pub description: &'static str,
    pub prompt: &'static str,
    pub mode: AgentMode,
    /// Its tools, as a list of groups such as `READ` and `EDIT`.
    tools: &'static [&'static [Tool]],
    /// Whether it gets the tools of every MCP server without a grant.
    pub inherits_mcp: bool,
}

impl Role {
    pub(crate) fn has(&self, tool: Tool) -> bool {
        self.tools.iter().any(|group| group.contains(&tool))
    }
}

const READ: &[Tool] = &[Read, Glob, Grep, Skill, Lsp];
const RUN: &[Tool] = &[Shell, Bg];
const WEB: &[Tool] = &[Webfetch, WebSearch];
const EDIT: &[Tool] = &[Write, Edit, ApplyPatch];
const FOLLOW: &[Tool] = &[PlanGet, TodoGet];
const TRACK: &[Tool] = &[PlanGet, PlanUpdate, TodoGet, TodoUpdate];
const ASK: &[Tool] = &[Question];

macro_rules! role {
    ($name:literal, $mode:ident, $tools:expr, mcp: $mcp:literal, $about:literal) => {
        Role {
            name: $name,
            description: $about,
            prompt: include_str!(concat!("prompts/", $name, ".md")),
            mode: AgentMode::$mode,
            tools: &$tools,
            inherits_mcp: $mcp,
        }
    };
}

/// See "Built-in agent responsibilities" in the Zuno orchestration guide.
pub(crate) const ROSTER: &[Role] = &[
    role!("orchestrator", Primary, [Tool::ALL], mcp: true,
        "Owns the outcome: splits the work, delegates it, and verifies the result."),
    role!("build", Primary, [READ, RUN, WEB, EDIT, TRACK, ASK], mcp: true,
        "Implements a change from start to finish, alone."),
    role!("plan", Primary, [READ, RUN, WEB, TRACK, ASK], mcp: false,
        "Researches without changing anything and writes a plan that is ready to implement."),
    role!("deep", All, [READ, RUN, WEB, EDIT, TRACK, ASK], mcp: true,
        "Finds root causes and makes changes that cut across many files."),
    role!("fixer", Subagent, [READ, RUN, EDIT, FOLLOW], mcp: false,
        "Makes one small, well-understood change and tests it."),
    role!("general", Subagent, [READ, RUN, WEB, EDIT, TRACK], mcp: true,
        "Does bounded work that fits no specialist."),
    role!("explorer", Subagent, [READ], mcp: false,
        "Finds code and traces call chains. Reads only, and cannot run commands."),
    role!("librarian", Subagent, [READ, RUN, WEB], mcp: false,
        "Checks current documentation and upstream sources on the web."),
    role!("oracle", Subagent, [READ, RUN], mcp: false,
        "Reviews designs, diagnoses and risks without changing anything."),
    role!("looker", Subagent, [READ, RUN], mcp: false,
        "Describes what screenshots, images and PDFs show."),
];

/// The `review` agent, which runs the council and starts no other child. It is not in `ROSTER`,
/// because a team's own agent of that name replaces it.
pub(crate) const REVIEW: Role = role!("review", Primary, [READ, RUN, WEB, FOLLOW, ASK, [Task, CouncilRun, Job].as_slice()], mcp: false,
        "Reviews a change or a design with the council, and changes nothing.");

pub(crate) struct BuiltinSkill {
    pub name: &'static str,
    pub description: &'static str,
    pub body: &'static str,
    pub required_tools: &'static [Tool],
}

/// See "First-party Skills and slash entry points" in the Zuno orchestration guide.
pub(crate) const SKILLS: &[BuiltinSkill] = &[
    BuiltinSkill {
        name: "develop-zuno",
        description: "Write or repair zuno config: providers, routes, agents, permissions, workflows.",
        body: include_str!("skills/develop-zuno.md"),
        required_tools: &[Read],
    },
    BuiltinSkill {
        name: "ui-design",
        description: "Design, build or review a user interface within an existing design system.",
        body: include_str!("skills/ui-design.md"),
        required_tools: &[Read],
    },
];

/// What a plan gives as the source of a built-in skill.
pub(crate) const SKILL_SOURCE: &str = "built-in";

/// The language servers that need only their ids in config: id, command and file endings.
pub(crate) const LANGUAGE_SERVERS: &[(&str, &[&str], &[&str])] = &[
    ("clangd", &["clangd"], &["c", "cc", "cpp", "cxx", "h", "hh", "hpp"]),
    ("gopls", &["gopls"], &["go"]),
    ("pyright", &["pyright-langserver", "--stdio"], &["py", "pyi"]),
    ("rust", &["rust-analyzer"], &["rs"]),
    (
        "typescript",
        &["typescript-language-server", "--stdio"],
        &["cjs", "cts", "js", "jsx", "mjs", "mts", "ts", "tsx"],
    ),
];
