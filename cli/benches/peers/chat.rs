//! What a frame of `zuno chat` costs in a long conversation, and what the client costs when idle.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use serde_json::{Value, json};

use crate::measure::median;
use crate::mock::Mock;
use crate::{Bench, report};

const ROUNDS: u16 = 201;
/// Every frame ends by hiding the cursor.
const END_OF_FRAME: &str = "\x1b[?25l";

pub(crate) fn against_a_short_one(bench: &Bench, mock: &Mock) {
    let models = json!({ "stream-200": { "limit": { "context": 10_000_000, "output": 1000 } } });
    let config = json!({
        "model": "mock/stream-200",
        "provider": { "mock": { "options": { "baseURL": mock.url }, "models": models } },
        "agents": { "title": { "disable": true } },
    });
    bench.write("chat.json", &config.to_string());
    let mut clients = [5000, 50].map(|messages| Client::open(bench, messages));

    compare("`chat`, the frame for a key, 5,000 messages", &mut clients, |client, round| {
        client.press(if round % 2 == 0 { "x" } else { "\x7f" });
    });
    compare("… for a page that was not shown before", &mut clients, |client, round| {
        // Each width has its own layout, and the short conversation has few pages.
        client.resize(121 + round % 2);
        client.wait_for(END_OF_FRAME);
        client.start = Instant::now();
        client.press(if round % 2 == 0 { "\x1b[5~" } else { "\x1b[6~" });
    });
    compare("… for a new width", &mut clients, |client, round| client.resize(119 + round % 2));

    sleep(Duration::from_secs(2));
    let before = clients[0].cpu_ms();
    sleep(Duration::from_secs(30));
    let idle = clients[0].cpu_ms() - before;
    report(
        "`chat`, CPU time in 30 idle seconds",
        format!("{idle:.3} ms"),
        String::new(),
        idle,
        0.0,
        " ms",
    );
}

/// The clients take turns. A time runs from `act` to the end of the frame that answers it.
fn compare(work: &str, clients: &mut [Client; 2], act: impl Fn(&mut Client, u16)) {
    let rounds = Vec::from_iter((0..ROUNDS).map(|round| {
        clients.each_mut().map(|client| {
            client.start = Instant::now();
            act(client, round);
            client.wait_for(END_OF_FRAME);
            client.start.elapsed().as_secs_f64() * 1000.0
        })
    }));
    let [long, short] = [0, 1].map(|client| median(rounds.iter().map(|round| round[client])));
    report(work, format!("{long:.2} ms"), format!("50, {short:.2} ms"), long / short, 2.0, "×");
}

struct Client {
    process: Child,
    terminal: File,
    /// Of what is being timed.
    start: Instant,
}

impl Client {
    fn open(bench: &Bench, messages: usize) -> Self {
        let run = converse(bench, messages / 2);
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = File::from(openpt(flags).unwrap());
        grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
        set_width(&terminal, 120);
        let job = bench.zuno(&format!("chat --config chat.json {run}"));
        let process = job.start_on(&ioctl_tiocgptpeer(&terminal, flags).unwrap());
        let mut client = Self { process, terminal, start: Instant::now() };
        client.wait_for(&format!("Question-{}.", messages / 2));
        // No frame of the opening may be taken for the answer to a key.
        sleep(Duration::from_secs(2));
        client.press("~");
        client.wait_for("~");
        client
    }

    fn press(&mut self, keys: &str) {
        self.terminal.write_all(keys.as_bytes()).unwrap();
    }

    fn resize(&self, columns: u16) {
        set_width(&self.terminal, columns);
    }

    /// Reads up to the end of a frame that holds `text`.
    fn wait_for(&mut self, text: &str) {
        let mut printed = String::new();
        while !(printed.contains(text) && printed.ends_with(END_OF_FRAME)) {
            let patience = Timespec { tv_sec: 20, tv_nsec: 0 };
            let ready = poll(&mut [PollFd::new(&self.terminal, PollFlags::IN)], Some(&patience));
            assert_eq!(ready, Ok(1), "no frame with {text:?} in {printed:?}");
            let mut piece = vec![0; 64 << 10];
            let length = self.terminal.read(&mut piece).unwrap();
            printed += &String::from_utf8_lossy(&piece[..length]);
        }
    }

    /// Of all its threads.
    fn cpu_ms(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let times = threads.map(|thread| {
            let figures = fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap();
            figures.split(' ').next().unwrap().parse::<f64>().unwrap()
        });
        times.sum::<f64>() / 1e6
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn set_width(terminal: &File, columns: u16) {
    let size = Winsize { ws_row: 40, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    tcsetwinsize(terminal, size).unwrap();
}

/// Makes a run of so many `turns` through `zuno acp`, and returns its id.
fn converse(bench: &Bench, turns: usize) -> String {
    let mut agent = bench.zuno("acp --config chat.json").start();
    let mut input = agent.stdin.take().unwrap();
    let mut output = BufReader::new(agent.stdout.take().unwrap()).lines();
    let mut call = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        input.write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut messages = (&mut output).map(|line| line.unwrap().parse::<Value>().unwrap());
        let mut answer = messages.find(|message| message["id"] == 1).unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].take()
    };
    call("initialize", json!({ "protocolVersion": 1 }));
    let session = call("session/new", json!({ "cwd": bench.folder.path(), "mcpServers": [] }));
    let run = session["sessionId"].as_str().unwrap();
    for turn in 1..=turns {
        let prompt = json!([{ "type": "text", "text": format!("Question-{turn}.") }]);
        call("session/prompt", json!({ "sessionId": run, "prompt": prompt }));
    }
    drop(input);
    assert!(agent.wait().unwrap().success());
    run.to_owned()
}
