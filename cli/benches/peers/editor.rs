//! How fast the language server answers a keystroke.

use std::io::BufReader;
use std::time::Instant;

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::measure::{median, ms};
use crate::{Bench, check, report};

/// Every other keystroke makes a typo, and the next mends it. `check` reads the same two texts.
pub(crate) fn against_a_check(bench: &Bench) {
    let sound = check::config(0, 1);
    let texts = [sound.replacen("\"prompt\"", "\"promt\"", 1), sound];
    let folder = bench.folder.path().join("editor");
    std::fs::create_dir(&folder).unwrap();
    let uri = format!("file://{}/zuno.json", folder.display());

    let mut server = bench.zuno("lsp -C editor").start();
    let (mut input, mut output) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
    let mut send = |message: Message| message.write(&mut input).unwrap();
    let note =
        |method: &str, params: Value| Message::from(Notification::new(method.to_owned(), params));
    let mut receive = || Message::read(&mut output).unwrap().unwrap();
    send(Request::new(1.into(), "initialize".to_owned(), json!({ "capabilities": {} })).into());
    receive();
    send(note("initialized", json!({})));
    let item = json!({ "uri": uri, "languageId": "json", "version": 0, "text": texts[1] });
    send(note("textDocument/didOpen", json!({ "textDocument": item })));
    receive();

    let mut times = [Vec::new(), Vec::new()];
    for round in 0..402 {
        let (text, is_sound) = (&texts[round % 2], round % 2 == 1);
        let document = json!({ "uri": uri, "version": round + 1 });
        let change = json!({ "textDocument": document, "contentChanges": [{ "text": text }] });
        let start = Instant::now();
        send(note("textDocument/didChange", change));
        let Message::Notification(published) = receive() else { panic!("no findings") };
        let keystroke_ms = start.elapsed().as_secs_f64() * 1000.0;
        assert_eq!(published.params["diagnostics"].as_array().unwrap().is_empty(), is_sound);

        bench.write("editor/zuno.json", text);
        times[round % 2].push((
            keystroke_ms,
            bench.zuno("check -C editor").wall_ms_to_exit(i32::from(!is_sound)),
        ));
    }
    drop(input);
    server.wait().unwrap();
    for (work, times) in
        [("`lsp`, keystroke to findings, 64 nodes", &times[1]), ("… with a typo", &times[0])]
    {
        let ours = median(times.iter().map(|(keystroke, _)| *keystroke));
        let other = median(times.iter().map(|(_, process)| *process));
        report(work, ms(ours), format!("`check` {}", ms(other)), ours / other, 1.0, "×");
    }
}
