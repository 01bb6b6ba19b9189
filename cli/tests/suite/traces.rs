//! OpenTelemetry traces, as a collector receives them.

use std::collections::{HashMap, HashSet};
use std::net::TcpListener;

use rustix::process::Signal;

use crate::support::*;

const KEY: &str = "canary-key-0123456789";
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";
const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

/// Every text that a person or a model wrote has `canary` in it.
const WORKFLOW: &str = "\
inputs: { note: { type: string, default: canary input } }
nodes:
  - { id: list, run: echo canary-item, output: lines }
  - id: each
    forEach: { in: nodes.list.output, max: 2 }
    nodes: [{ id: look, agent: lead, prompt: canary prompt }]
  - { id: broken, run: echo canary; exit 3, continueOnError: true }
  - { id: never, agent: explorer, when: size(nodes.list.output) > 1 }
";

const TREE: &str = "\
invoke_workflow w
  run_node broken: command
  run_node each
    run_node each
      run_node each.look
        invoke_agent lead
          chat big
          chat big
          execute_tool read: permission_denied
          execute_tool task
            invoke_agent explorer
              chat big
          execute_tool unknown: tool_error
  run_node list
  run_node never
";

fn model() -> Provider {
    Provider::new(|request| match request.turn() {
        _ if request.number == 0 => Answer::error(500, "server_error", "canary error"),
        0 if !request.is_child() => Answer::calls([
            read("../home/.ssh/canary"),
            ("canary_tool", json!({})),
            ("task", task("explorer", json!({ "objective": "canary task" }))),
        ]),
        _ => Answer::text(&format!("canary output {KEY}")),
    })
}

fn team(provider: &Provider) -> Project {
    let lead = json!({ "mode": "subagent", "prompt": "canary system", "delegates": ["explorer"] });
    let config = json!({ "agents": { "lead": lead }, "subagent_depth": 3 });
    let project =
        Project::on(provider, merged(config, served_as(json!({ "env": ["P_KEY"] }), json!({}))));
    project.write(WORKFLOW_FILE, WORKFLOW);
    project.with_env("P_KEY", KEY)
}

fn run_team(project: &Project) -> Ran {
    project.run_workflow("--trust-project canary-request").exits(0)
}

fn collector() -> Provider {
    Provider::new(|_| Answer::http(200, "{}"))
}

fn traced(project: Project, collector: &Provider) -> Project {
    project
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://127.0.0.1:{}", collector.port()))
        .with_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
}

fn under_a_parent(project: Project) -> Project {
    project.with_env("TRACEPARENT", &format!("00-{TRACE}-{PARENT}-01"))
}

#[derive(Debug)]
struct Span {
    trace: String,
    id: String,
    parent: Option<String>,
    name: String,
    attributes: HashMap<String, Value>,
    whole: Value,
}

fn attributes(list: &Value) -> HashMap<String, Value> {
    let pair = |attribute: &Value| {
        let (kind, value) = attribute["value"].as_object().unwrap().iter().next().unwrap();
        let number = || json!(value.as_str().unwrap().parse::<i64>().unwrap());
        let value = if kind == "intValue" { number() } else { value.clone() };
        (attribute["key"].as_str().unwrap().to_owned(), value)
    };
    list.as_array().unwrap().iter().map(pair).collect()
}

fn received(collector: &Provider) -> Vec<Span> {
    let span = |span: &Value| Span {
        trace: span["traceId"].as_str().unwrap().into(),
        id: span["spanId"].as_str().unwrap().into(),
        parent: span["parentSpanId"].as_str().map(Into::into),
        name: span["name"].as_str().unwrap().into(),
        attributes: attributes(&span["attributes"]),
        whole: span.clone(),
    };
    let spans = |request: Request| {
        let list = &request.body["resourceSpans"][0]["scopeSpans"][0]["spans"];
        Vec::from_iter(list.as_array().unwrap().iter().map(span))
    };
    collector.requests().into_iter().flat_map(spans).collect()
}

/// The spans below `parent`, each with its `error.type`.
fn below(spans: &[Span], parent: Option<&str>, indent: &str) -> String {
    let subtree = |span: &Span| {
        let error = span.attributes.get("error.type").and_then(Value::as_str);
        let error = error.map(|kind| format!(": {kind}")).unwrap_or_default();
        format!("{indent}{}{error}\n", span.name)
            + &below(spans, Some(&span.id), &format!("{indent}  "))
    };
    let children = spans.iter().filter(|span| span.parent.as_deref() == parent);
    let mut subtrees = Vec::from_iter(children.map(subtree));
    subtrees.sort();
    subtrees.concat()
}

/// All of `spans` must be in it, and in one trace.
#[track_caller]
fn tree(spans: &[Span], parent: Option<&str>) -> String {
    let tree = below(spans, parent, "");
    assert_eq!(tree.lines().count(), spans.len(), "{spans:#?}");
    assert!(spans.iter().all(|span| span.trace == spans[0].trace), "{spans:#?}");
    tree
}

fn named<'s>(spans: &'s [Span], name: &str) -> &'s Span {
    spans.iter().find(|span| span.name == name).unwrap()
}

#[test]
fn a_run_is_one_tree_of_spans_with_its_costs_and_none_of_its_text() {
    let (provider, collector) = (model(), collector());
    let project = traced(team(&provider), &collector);
    run_team(&project).never_says("collector");
    let spans = received(&collector);
    assert_eq!(tree(&spans, None), TREE);
    assert!(collector.requests().iter().all(|request| !request.has("canary")), "{spans:#?}");

    let chat = named(&spans, "chat big");
    for (key, value) in [
        ("gen_ai.operation.name", json!("chat")),
        ("gen_ai.provider.name", json!("p")),
        ("gen_ai.request.model", json!("big")),
        ("gen_ai.usage.input_tokens", json!(100)),
        ("gen_ai.usage.output_tokens", json!(10)),
        ("gen_ai.usage.cost", json!(0.0012)),
        ("zuno.attempts", json!(2)),
    ] {
        assert_eq!(chat.attributes[key], value, "{key}");
    }
    assert_eq!(chat.whole["kind"], 3);
    assert_eq!(named(&spans, "invoke_agent lead").attributes["gen_ai.usage.input_tokens"], 200);
    assert_eq!(named(&spans, "run_node broken").attributes["process.exit.code"], 3);
    assert_eq!(named(&spans, "run_node never").attributes["zuno.status"], "omitted");
}

#[test]
fn the_first_token_is_timed_apart_from_the_last() {
    let piece = |delta: Value| format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }));
    // The pieces are 20 ms apart, and the first two hold no token.
    let mut pieces = vec![piece(json!({ "role": "assistant" })); 2];
    pieces.extend(vec![piece(json!({ "content": "word " })); 10]);
    pieces.push("data: {\"choices\": [{\"delta\": {}, \"finish_reason\": \"stop\"}]}\n\n".into());
    let (provider, collector) = (Provider::playing([Answer::Slowly(pieces)]), collector());
    traced(Project::on(&provider, json!({})), &collector).run("").exits(0);
    let spans = received(&collector);
    let chat = named(&spans, "chat big");
    let seconds = |key: &str| chat.whole[key].as_str().unwrap().parse::<f64>().unwrap() / 1e9;
    let first = chat.attributes["gen_ai.response.time_to_first_chunk"].as_f64().unwrap();
    assert!(
        first >= 0.04 && first < seconds("endTimeUnixNano") - seconds("startTimeUnixNano"),
        "{chat:#?}"
    );
    // The provider counted nothing, and unknown is not 0.
    assert!(!chat.attributes.keys().any(|key| key.starts_with("gen_ai.usage.")), "{chat:#?}");
}

#[test]
fn an_answer_that_is_cut_off_has_its_reason_and_its_first_token() {
    let choice = json!({ "delta": { "content": "half" }, "finish_reason": "length" });
    let answer = Answer::events(&[json!({ "choices": [choice] })]);
    let (provider, collector) = (Provider::playing([answer]), collector());
    traced(Project::on(&provider, json!({})), &collector).run("").exits(1);
    let spans = received(&collector);
    let chat = &named(&spans, "chat big").attributes;
    assert_has(&chat["gen_ai.response.finish_reasons"].to_string(), &["length"]);
    assert!(chat.contains_key("gen_ai.response.time_to_first_chunk"), "{chat:#?}");
}

#[test]
fn text_is_sent_when_it_is_asked_for_and_a_key_never() {
    let (provider, collector) = (model(), collector());
    run_team(&traced(team(&provider), &collector).with_env(CAPTURE, "true"));
    let spans = received(&collector);
    for (span, key, text) in [
        ("invoke_agent lead", "gen_ai.input.messages", "canary prompt"),
        ("invoke_agent lead", "gen_ai.output.messages", "canary output"),
        ("chat big", "gen_ai.output.messages", "canary task"),
        ("execute_tool task", "gen_ai.tool.call.arguments", "canary task"),
        ("execute_tool task", "gen_ai.tool.call.result", "canary output"),
    ] {
        assert_has(named(&spans, span).attributes[key].as_str().unwrap(), &[text]);
    }
    assert!(collector.requests().iter().all(|request| !request.has(KEY)));
}

#[test]
fn the_standard_variables_are_honoured() {
    let (provider, collector) = (Provider::echoing(), collector());
    let project = || under_a_parent(traced(Project::on(&provider, json!({})), &collector));
    let busy = project()
        .with_env(
            "OTEL_EXPORTER_OTLP_HEADERS",
            "authorization=Bearer%20of-the-collector, x-team=a=b",
        )
        .with_env("OTEL_RESOURCE_ATTRIBUTES", "service.name=lost,team=a%2Cb")
        .with_env("OTEL_SERVICE_NAME", "nightly")
        .with_env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
        .with_env("TRACESTATE", "vendor=1");
    busy.run("").exits(0);
    let (request, spans) = (collector.last(), received(&collector));
    assert_eq!(
        tree(&spans, Some(PARENT)),
        "invoke_workflow orchestrator\n  invoke_agent orchestrator\n    chat big\n"
    );
    assert_eq!((&spans[0].trace[..], &spans[0].whole["traceState"]), (TRACE, &json!("vendor=1")));
    assert_eq!((collector.count(), &request.path[..]), (3, "/v1/traces"));
    assert_eq!(
        [&request.headers["authorization"], &request.headers["x-team"]],
        ["Bearer of-the-collector", "a=b"]
    );
    let resource = attributes(&request.body["resourceSpans"][0]["resource"]["attributes"]);
    assert_eq!([&resource["service.name"], &resource["team"]], ["nightly", "a,b"]);
    // The collector's key is withheld from commands, like any other.
    busy.write(WORKFLOW_FILE, "nodes: [{ id: a, run: env }]");
    let with_password = format!("http://u:of-the-collector@127.0.0.1:{}", collector.port());
    let busy = busy.with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &with_password);
    busy.run_workflow("").exits(0).says(&["OTEL_SERVICE_NAME"]).never_says("of-the-collector");

    project()
        .with_env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("{}/own", collector.url))
        .run("")
        .exits(0);
    assert_eq!(collector.last().path, "/v1/own");
    collector.forget();
    project().with_env("TRACEPARENT", "00-nonsense").run("").exits(0);
    assert_eq!(tree(&received(&collector), None).lines().count(), 3);

    collector.forget();
    project().run("--dry-run").exits(0);
    for (name, value) in [
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", ""),
        ("TRACEPARENT", &format!("00-{TRACE}-{PARENT}-00")),
    ] {
        project().with_env(name, value).run("").exits(0).never_says("warning:");
    }
    for (name, value) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:a-secret"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: a-secret"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http"),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "alone.pem"),
        ("OTEL_SDK_DISABLED", "1"),
        (CAPTURE, "yes"),
    ] {
        let ran = project().with_env(name, value).run("").exits(0);
        ran.says(&[&format!("not traced: `{name}` must be")]).never_says("a-secret");
    }
    assert_eq!(collector.count(), 0);
}

#[test]
fn a_resumed_run_joins_its_trace_even_on_another_machine() {
    const GATED: &str = "nodes:\n  - { id: ok, approval: Go on? }\n  - { id: a, agent: explorer, dependsOn: [ok] }\n";
    const JOINED: &str = "\
invoke_workflow w
  invoke_workflow w
    run_node a
      invoke_agent explorer
        chat big
    run_node ok
  run_node a
  run_node ok
";
    let (provider, collector) = (Provider::echoing(), collector());
    let first = under_a_parent(traced(Project::with_workflow(&provider, GATED), &collector));
    first.run_workflow("").exits(5);
    first.zuno("runs export last -o run.tar").exits(0);
    let other_trace = "1".repeat(32);
    let second = traced(Project::empty(), &collector)
        .with_env("TRACEPARENT", &format!("00-{other_trace}-{PARENT}-01"));
    second.zuno(&format!("runs import {}", first.path("run.tar").display())).exits(0);
    second.resume("--approve ok").exits(0);
    let spans = received(&collector);
    assert_eq!((&tree(&spans, Some(PARENT))[..], &spans[0].trace[..]), (JOINED, TRACE));
    assert_eq!(spans.last().unwrap().whole["links"][0]["traceId"], other_trace);

    // Another copy's resume has spans of its own.
    first.resume("--approve ok").exits(0);
    let spans = received(&collector);
    assert_eq!(HashSet::<_>::from_iter(spans.iter().map(|span| &span.id)).len(), spans.len());

    // A run that its parent has declined stays out, and one that began untraced gets a whole trace.
    collector.forget();
    let declined = traced(Project::with_workflow(&provider, GATED), &collector);
    let mut command = declined.command("run --workflow w");
    command.env("TRACEPARENT", format!("00-{TRACE}-{PARENT}-00"));
    assert_eq!(command.output().unwrap().status.code(), Some(5));
    declined.resume("--approve ok").exits(0);
    let late = Project::with_workflow(&provider, GATED);
    late.run_workflow("").exits(5);
    traced(late, &collector).resume("--approve ok").exits(0);
    assert_eq!(tree(&received(&collector), None), JOINED);
}

#[test]
fn a_resume_ends_the_spans_that_a_killed_process_left_open() {
    let provider = Provider::playing([Answer::text("first"), Answer::silence()]);
    let collector = collector();
    let project =
        traced(Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])])), &collector);
    let child =
        project.command("run --workflow w").env("OTEL_BSP_SCHEDULE_DELAY", "1").spawn().unwrap();
    wait_until(|| {
        received(&collector).len() == 3
            && project.journal().matches("request_started").count() == 2
            && provider.count() == 2
    });
    signal(child, Signal::KILL);
    project.resume("").exits(0);
    let expected = "\
invoke_workflow w: interrupted
  invoke_workflow w
    run_node b
      invoke_agent explorer
        chat big
  run_node a
    invoke_agent explorer
      chat big
  run_node b: interrupted
    invoke_agent explorer: interrupted
      chat big: interrupted
";
    assert_eq!(tree(&received(&collector), None), expected);
}

/// The benchmark measures how long such a collector delays a run.
#[test]
fn a_collector_that_is_dead_silent_or_refusing_gives_one_warning() {
    let (provider, elsewhere) = (Provider::echoing(), collector());
    let moved = Answer::http(307, "").header("location", &elsewhere.url);
    for (answer, reason) in [
        (Answer::silence(), "too slow"),
        (Answer::HangUp, ""),
        (Answer::http(401, "no"), "HTTP 401"),
        (Answer::http(503, "no"), "HTTP 503"),
        (moved, "HTTP 307"),
        (Answer::http(200, r#"{"partialSuccess": {"rejectedSpans": "1"}}"#), "rejects 1"),
    ] {
        let collector = Provider::new(move |_| answer.clone());
        let project = traced(Project::on(&provider, json!({})), &collector)
            .with_env("OTEL_EXPORTER_OTLP_TIMEOUT", "0")
            .with_env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1");
        let ran = project.run("").exits(0).says(&["did not reach the collector", reason]);
        assert_eq!(
            (ran.stderr.matches("warning:").count(), &ran.finished()["status"]),
            (1, &json!("completed"))
        );
    }
    assert_eq!(elsewhere.count(), 0);

    // It holds the port, so that no other test gets it, and never accepts.
    let dead = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("https://user:a-secret@{}/a-secret", dead.local_addr().unwrap());
    let project =
        Project::on(&provider, json!({})).with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint);
    project.run("").exits(0).says(&["did not reach the collector"]).never_says("a-secret");
}

#[test]
fn spans_that_a_protobuf_answer_rejects_are_counted() {
    // Field 1 is a message of two bytes, whose field 1 is 3.
    let collector = Provider::new(|_| Answer::http(200, "\x0a\x02\x08\x03"));
    let provider = Provider::echoing();
    let project = traced(Project::on(&provider, json!({})), &collector);
    let project = project.with_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf");
    project.run("").exits(0).says(&["it rejects 3 of them"]);
}

#[test]
fn a_batch_that_fills_does_not_wait_for_its_delay() {
    let provider = Provider::playing([Answer::text("a"), Answer::text("b"), Answer::silence()]);
    let collector = collector();
    let chain = workflow(&[("a", &[]), ("b", &["a"]), ("c", &["b"])]);
    let project = traced(Project::on(&provider, chain), &collector)
        .with_env("OTEL_BSP_SCHEDULE_DELAY", "3600000")
        .with_env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "6");
    let child = project.command("run --workflow w").spawn().unwrap();
    wait_until(|| received(&collector).len() == 6);
    signal(child, Signal::KILL);
}

#[test]
fn a_busy_collector_is_tried_again() {
    let collector =
        Provider::new(|request| Answer::http(if request.number == 0 { 429 } else { 200 }, "{}"));
    let provider = Provider::echoing();
    traced(Project::on(&provider, json!({})), &collector).run("").exits(0).never_says("warning:");
    assert_eq!(collector.requests()[0].body, collector.requests()[1].body);
}

/// What Phoenix has stored in its project `name`, once that is all of a run of the team.
fn in_phoenix(project: &Project, name: &str) -> Vec<Span> {
    let url = std::env::var("ZUNO_TEST_PHOENIX_URL").unwrap();
    let mut stored = Vec::new();
    wait_until(|| {
        let answer = project.shell(&format!("curl -s {url}/v1/projects/{name}/spans")).exits(0);
        let page = serde_json::from_str::<Value>(&answer.stdout).unwrap_or_default();
        stored = page["data"].as_array().cloned().unwrap_or_default();
        stored.len() >= TREE.lines().count()
    });
    let span = |span: Value| Span {
        trace: span["context"]["trace_id"].as_str().unwrap().into(),
        id: span["context"]["span_id"].as_str().unwrap().into(),
        parent: span["parent_id"].as_str().map(Into::into),
        name: span["name"].as_str().unwrap().into(),
        attributes: serde_json::from_value(span["attributes"].clone()).unwrap(),
        whole: span,
    };
    stored.into_iter().map(span).collect()
}

#[test]
#[ignore = "needs testdata/phoenix/test.sh"]
fn phoenix_decodes_the_spans_over_http_and_grpc() {
    for (name, protocol, address, capture) in [
        ("http", "", "ZUNO_TEST_PHOENIX_URL", false),
        ("grpc", "grpc", "ZUNO_TEST_PHOENIX_GRPC_URL", false),
        ("captured", "http/protobuf", "ZUNO_TEST_PHOENIX_URL", true),
    ] {
        let provider = model();
        let mut project = team(&provider)
            .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &std::env::var(address).unwrap())
            .with_env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            .with_env("OTEL_RESOURCE_ATTRIBUTES", &format!("openinference.project.name={name}"))
            .with_env(CAPTURE, &capture.to_string());
        let parent = (name == "http").then_some(PARENT);
        if parent.is_some() {
            project = under_a_parent(project);
        }
        run_team(&project);
        let spans = in_phoenix(&project, name);
        assert_eq!(tree(&spans, parent), TREE, "{name}");
        let all = Value::from_iter(spans.iter().map(|span| span.whole.clone())).to_string();
        assert_eq!((all.contains("canary"), all.contains(KEY)), (capture, false), "{all}");

        // These are Phoenix's own names, so it has understood the conventions.
        for (span, kind) in
            [("chat big", "LLM"), ("invoke_agent lead", "AGENT"), ("execute_tool task", "TOOL")]
        {
            assert_eq!(named(&spans, span).whole["span_kind"], kind);
        }
        let chat = &named(&spans, "chat big").attributes;
        assert_eq!(
            (&chat["llm.token_count.total"], &chat["gen_ai.usage.cost"]),
            (&json!(110), &json!(0.0012))
        );
        assert_eq!(chat.contains_key("llm.output_messages.0.message.role"), capture, "{chat:#?}");
        assert_eq!(named(&spans, "run_node broken").whole["status_code"], "ERROR");
    }
}
