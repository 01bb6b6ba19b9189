//! A scripted HTTP server on loopback that records every request.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::Answer;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// Counts from 0 in order of arrival.
    pub number: usize,
    /// How many requests were being answered, this one included.
    pub in_flight: usize,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Request {
    pub(crate) fn has(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    pub(crate) fn model(&self) -> &str {
        self.body["model"]
            .as_str()
            .unwrap_or_else(|| self.path.rsplit('/').next().unwrap().split(':').next().unwrap())
    }

    pub(crate) fn tools(&self) -> Vec<&str> {
        let tools =
            self.body["tools"][0].get("functionDeclarations").unwrap_or(&self.body["tools"]);
        tools
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str().unwrap())
            .collect()
    }

    fn chat_messages(&self, role: &str) -> Vec<String> {
        let messages = self.body["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap_or_default().to_owned()).collect()
    }

    /// The tool results of a Chat Completions request.
    pub(crate) fn results(&self) -> Vec<String> {
        self.chat_messages("tool")
    }

    pub(crate) fn system(&self) -> String {
        self.chat_messages("system").concat()
    }

    /// What a node was told, in a Chat Completions request.
    pub(crate) fn prompt(&self) -> String {
        self.chat_messages("user").concat()
    }

    /// The latest message of a Chat Completions request, whoever it is from.
    pub(crate) fn latest(&self) -> &str {
        let last = self.body["messages"].as_array().and_then(|messages| messages.last());
        last.and_then(|message| message["content"].as_str()).unwrap_or_default()
    }

    /// The item that a node works on.
    pub(crate) fn item(&self) -> String {
        let prompt = self.prompt();
        let item = prompt.split_once("<item>\n").and_then(|(_, rest)| rest.split_once("\n</item>"));
        item.map(|(item, _)| item.to_owned()).unwrap_or_default()
    }

    /// How many times the model has spoken in a Chat Completions request.
    pub(crate) fn turn(&self) -> usize {
        self.chat_messages("assistant").len()
    }

    /// The id of the workflow node that is asking.
    pub(crate) fn node(&self) -> String {
        let text = self.body.to_string();
        text.split_once("Your step, `")
            .map(|(_, rest)| rest.split('`').next().unwrap().to_owned())
            .unwrap_or_default()
    }

    /// Whether a `task` child is asking.
    pub(crate) fn is_child(&self) -> bool {
        self.has("Evidence of success:")
    }
}

#[derive(Default)]
struct Log {
    requests: Mutex<Vec<Request>>,
    in_flight: AtomicUsize,
    connections: AtomicUsize,
    stopped: AtomicBool,
}

pub(crate) struct Provider {
    pub url: String,
    address: SocketAddr,
    log: Arc<Log>,
}

impl Provider {
    pub(crate) fn new(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (log, script) = (Arc::new(Log::default()), Arc::new(script));
        let shared = log.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.stopped.load(SeqCst))
            {
                let (log, script) = (shared.clone(), script.clone());
                log.connections.fetch_add(1, SeqCst);
                thread::spawn(move || {
                    serve(&stream, &log, &*script);
                    log.connections.fetch_sub(1, SeqCst);
                });
            }
        });
        Self { url: format!("http://{address}/v1"), address, log }
    }

    /// Gives `answers` in order, and then says "done".
    pub(crate) fn playing(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Vec::from_iter(answers);
        Self::new(move |request| {
            answers.get(request.number).cloned().unwrap_or_else(|| Answer::text("done"))
        })
    }

    /// Answers each workflow node with `out-<id>`.
    pub(crate) fn echoing() -> Self {
        Self::new(|request| Answer::text(&format!("out-{}", request.node())))
    }

    /// Waits until every connection made so far has been served, such as those of a killed client.
    pub(crate) fn settle(&self) {
        let mut marker = TcpStream::connect(self.address).unwrap();
        marker.shutdown(Shutdown::Write).unwrap();
        marker.read_to_end(&mut Vec::new()).unwrap();
        super::wait_until(|| self.log.connections.load(SeqCst) == 0);
    }

    pub(crate) fn port(&self) -> u16 {
        self.address.port()
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.log.requests.lock().unwrap().clone()
    }

    /// Offers the requests to the check against the vendors' SDK types, when that is being run.
    pub(crate) fn keep(&self, name: &str) {
        let Some(folder) = std::env::var_os("ZUNO_TEST_REQUESTS") else { return };
        let brief = |request: Request| json!({ "path": request.path, "body": request.body });
        let requests = Value::from_iter(self.requests().into_iter().map(brief));
        let file = Path::new(&folder).join(format!("{}.json", name.replace('/', "-")));
        std::fs::write(file, requests.to_string()).unwrap();
    }

    pub(crate) fn forget(&self) {
        self.log.requests.lock().unwrap().clear();
    }

    pub(crate) fn count(&self) -> usize {
        self.log.requests.lock().unwrap().len()
    }

    pub(crate) fn last(&self) -> Request {
        self.requests().pop().unwrap()
    }

    pub(crate) fn nodes(&self) -> Vec<String> {
        self.requests().iter().map(Request::node).collect()
    }

    /// The latest prompt of the node `id`.
    #[track_caller]
    pub(crate) fn prompt_of(&self, id: &str) -> String {
        self.requests().iter().rfind(|request| request.node() == id).unwrap().prompt()
    }

    pub(crate) fn peak(&self) -> usize {
        self.requests().iter().map(|request| request.in_flight).max().unwrap_or(0)
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.log.stopped.store(true, SeqCst);
        let _wake = TcpStream::connect(self.address);
    }
}

fn serve(stream: &TcpStream, log: &Log, script: &dyn Fn(&Request) -> Answer) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let mut lines =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: HashMap<_, _> = lines.filter_map(header).collect();
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;

    let request = {
        let mut requests = log.requests.lock().unwrap();
        let (number, in_flight) = (requests.len(), log.in_flight.fetch_add(1, SeqCst) + 1);
        requests.push(Request {
            number,
            in_flight,
            path,
            headers,
            body: serde_json::from_slice(&body).unwrap_or_default(),
        });
        requests[number].clone()
    };
    let answer = script(&request);
    log.in_flight.fetch_sub(1, SeqCst);
    answer.send(&request, stream).ok()
}
