//! For tests of batches, on one machine and on Temporal.

use std::collections::HashMap;
use std::time::Duration;

use super::{ANY_KERNEL, Answer, Project, Provider, Ran, Request, Value, WORKFLOW_FILE, json};

/// Each request of `p/big` that is answered with [`Answer::text`] costs this.
pub(crate) const REQUEST_COST: f64 = 0.0012;

/// Reads the repository's name, has an agent write a file about it, and checks that file.
pub(crate) const UPGRADE: &str = "
nodes:
  - { id: name, run: cat name }
  - { id: edit, agent: fixer, dependsOn: [name] }
  - { id: check, run: cat note >> log; cat log, dependsOn: [edit] }
";

/// Changes a file, asks, and then leaves a second mark.
pub(crate) const PUBLISH: &str = "
nodes:
  - { id: change, run: echo changed >> log }
  - { id: ok, approval: Publish it?, dependsOn: [change] }
  - { id: publish, run: echo published >> log; cat log, dependsOn: [ok] }
";

/// The repository that a request is about.
pub(crate) fn repository_of(request: &Request) -> String {
    let prompt = request.prompt();
    prompt.split_once("repo-").map(|(_, rest)| format!("repo-{}", &rest[..2])).unwrap_or_default()
}

/// Plays the agent of [`UPGRADE`], in two turns that each take `time`.
pub(crate) fn upgrader(time: Duration) -> Provider {
    Provider::new(move |request| {
        std::thread::sleep(time);
        let note =
            json!({ "filePath": "note", "content": format!("on {}\n", repository_of(request)) });
        if request.turn() == 0 { Answer::call("write", note) } else { Answer::text("done") }
    })
}

/// How many requests were about each repository.
pub(crate) fn requests_by_repository(provider: &Provider) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for request in provider.requests() {
        *counts.entry(repository_of(&request)).or_default() += 1;
    }
    counts
}

impl Project {
    /// A project with `plan.json`, whose workflow `w` is this YAML.
    pub(crate) fn planned(provider: &Provider, config: Value, yaml: &str) -> Self {
        let project = Self::on(provider, config);
        project.write(WORKFLOW_FILE, yaml);
        project.zuno("plan --trust-project -o plan.json").exits(0);
        project
    }

    /// Makes the repositories `repo-01` and so on, and lists them in `folders` and in `urls`.
    pub(crate) fn with_repositories(self, count: usize) -> Self {
        self.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        self.shell(&format!(
            "for name in $(seq -f repo-%02g {count}); do
               git init -q -b main $name; echo $name > $name/name
               git -C $name add name; git -C $name commit -qm first
               echo $name >> folders; echo file://$PWD/$name >> urls
             done"
        ))
        .exits(0);
        self
    }

    /// The arguments that run `w` on the targets of `list`.
    pub(crate) fn batch_line(list: &str, flags: &str) -> String {
        format!("batch plan.json --each {list} --workflow w --format json {ANY_KERNEL} {flags}")
    }

    pub(crate) fn batch(&self, list: &str, flags: &str) -> Ran {
        self.zuno(&Self::batch_line(list, flags))
    }

    /// The id of the latest batch.
    pub(crate) fn batch_id(&self) -> String {
        let listed = self.zuno("runs batches --format json").exits(0).json();
        listed["batches"][0]["batch"].as_str().unwrap().to_owned()
    }

    pub(crate) fn resume_batch(&self, flags: &str) -> Ran {
        self.zuno(&format!("resume {} --format json {flags}", self.batch_id()))
    }

    pub(crate) fn patch_of(&self, item: &Value) -> String {
        self.zuno(&format!("runs diff {}", item["run"].as_str().unwrap())).exits(0).stdout
    }
}

impl Ran {
    /// The last event, which must end a batch that the first has begun.
    #[track_caller]
    pub(crate) fn batch_finished(&self) -> Value {
        let mut records = self.records();
        assert_eq!(records[0]["type"], "batch_started", "{self:#?}");
        let last = records.pop().unwrap();
        assert_eq!(
            (&last["type"], &last["batch"]),
            (&json!("batch_finished"), &records[0]["batch"])
        );
        last
    }

    #[track_caller]
    pub(crate) fn items(&self) -> Vec<Value> {
        self.batch_finished()["items"].as_array().unwrap().clone()
    }

    /// That of each item, with spaces between them.
    #[track_caller]
    pub(crate) fn statuses(&self) -> String {
        let items = self.items();
        Vec::from_iter(items.iter().map(|item| item["status"].as_str().unwrap())).join(" ")
    }
}
