//! Chat Completions on loopback. The model's name is its script:
//!
//! - `delay-N` answers after N milliseconds;
//! - `turns-N` calls `read` N times, and then answers;
//! - `commands-N` does the same with `shell`, and `changes-N` with commands that change a file;
//! - `stream-N` answers with N bytes, 20 to an event;
//! - `ticks-N` fails, so that its client sets a timer of N milliseconds for a retry, again and
//!   again until a `delay` model has been asked.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::iter::repeat_n;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub requests: usize,
    /// Of request and response bodies.
    pub bytes: usize,
    /// From the first request to the last response.
    pub span_ms: f64,
    /// The most by which a `ticks` request came later than its timer was due.
    pub late_ms: f64,
}

#[derive(Default)]
struct Log {
    traffic: Traffic,
    began: Option<Instant>,
    ticks: usize,
    last_tick: Option<Instant>,
    has_seen_delay: bool,
}

pub(crate) struct Mock {
    pub url: String,
    log: Arc<Mutex<Log>>,
}

impl Mock {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let log = Arc::<Mutex<Log>>::default();
        let shared = log.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let log = shared.clone();
                thread::spawn(move || {
                    stream.set_nodelay(true).unwrap();
                    let mut connection = BufReader::new(stream);
                    while exchange(&mut connection, &log).is_some() {}
                });
            }
        });
        Self { url, log }
    }

    pub(crate) fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut *self.log.lock().unwrap()).traffic
    }
}

fn exchange(connection: &mut BufReader<TcpStream>, log: &Mutex<Log>) -> Option<()> {
    let head = connection.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = |line: String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    let mut body = vec![0; head.filter_map(length).last()?];
    connection.read_exact(&mut body).ok()?;
    let (began, earlier) = {
        let mut log = log.lock().unwrap();
        log.traffic.requests += 1;
        (*log.began.get_or_insert_with(Instant::now), log.traffic.requests - 1)
    };

    let (model, script, number) = script_of(&body);
    if script == "ticks" && tick(number, &mut log.lock().unwrap()) {
        return connection
            .get_ref()
            .write_all(b"HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n")
            .ok();
    }
    let is_last = {
        let mut log = log.lock().unwrap();
        log.has_seen_delay |= script == "delay";
        log.has_seen_delay
    };
    // Between two rounds of retries, a `ticks` model calls a tool.
    let pieces = match script {
        "ticks" if !is_last => answer(model, "turns", usize::MAX - 1, earlier),
        _ => answer(model, script, number, earlier),
    };
    let length: usize = pieces.iter().map(|(events, times)| events.len() * times).sum();
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length";
    let mut response = BufWriter::with_capacity(64 << 10, connection.get_ref());
    write!(response, "{head}: {length}\r\n\r\n").ok()?;
    let mut events = pieces.iter().flat_map(|(events, times)| repeat_n(events, *times));
    events.try_for_each(|events| response.write_all(events.as_bytes())).ok()?;
    {
        let traffic = &mut log.lock().unwrap().traffic;
        traffic.bytes += body.len() + length;
        traffic.span_ms = began.elapsed().as_secs_f64() * 1000.0;
    }
    response.flush().ok()
}

/// The model, and the two parts of its name. The body is not parsed, so that the mock's own time
/// does not grow with it.
fn script_of(body: &[u8]) -> (&str, &str, usize) {
    let start = body[..body.len().min(1000)].utf8_chunks().next().unwrap().valid();
    let model = start.split_once("\"model\"").unwrap().1.split('"').nth(1).unwrap();
    let (script, number) = model.split_once('-').unwrap();
    (model, script, number.parse().unwrap())
}

/// Notes how late this request is, and returns whether it is to fail.
fn tick(timer_ms: usize, log: &mut Log) -> bool {
    if let Some(last) = log.last_tick.replace(Instant::now()) {
        let late_ms = last.elapsed().as_secs_f64() * 1000.0 - timer_ms as f64;
        log.traffic.late_ms = log.traffic.late_ms.max(late_ms);
    }
    log.ticks += 1;
    // A request has 100 attempts at most.
    !log.has_seen_delay && !log.ticks.is_multiple_of(90)
}

/// Events, each with how often it is sent.
fn answer(
    model: &str,
    script: &str,
    number: usize,
    earlier_requests: usize,
) -> [(String, usize); 2] {
    let event = |delta: Value, finish: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
        let usage = finish
            .map(|_| json!({ "prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11 }));
        let chunk = json!({ "id": "mock", "model": model, "choices": [choice], "usage": usage });
        format!("data: {chunk}\n\n")
    };
    let say = |text: &str| event(json!({ "role": "assistant", "content": text }), None);
    let turn = earlier_requests % (number + 1);
    let call = |tool: &str, arguments: Value| {
        let function = json!({ "name": tool, "arguments": arguments.to_string() });
        let call = json!({ "index": 0, "id": format!("call{turn}"), "function": function });
        (event(json!({ "tool_calls": [call] }), None), "tool_calls")
    };
    let (content, finish) = match script {
        "stream" => (say("twenty bytes of text"), "stop"),
        "turns" if turn < number => {
            call("read", json!({ "filePath": "lines.txt", "offset": turn + 1, "limit": 40 }))
        }
        // A call that is repeated exactly would end the run.
        "commands" if turn < number => call("shell", json!({ "command": format!("true {turn}") })),
        "changes" if turn < number => {
            call("shell", json!({ "command": format!("echo {turn} >> lines.txt") }))
        }
        "delay" if number > 0 => {
            thread::sleep(Duration::from_millis(number as u64));
            (say("ok"), "stop")
        }
        _ => (say("ok"), "stop"),
    };
    let times = if script == "stream" { number / 20 } else { 1 };
    [(content, times), (event(json!({}), Some(finish)) + "data: [DONE]\n\n", 1)]
}
