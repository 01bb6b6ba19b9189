//! The least that a durable chain can cost: a request, an append and a sync for each node.

use std::io::Write;

pub(crate) fn run(url: &str, requests: usize) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = reqwest::Client::builder().tls_certs_only([]).build().unwrap();
    let mut journal = tempfile::NamedTempFile::new_in(".").unwrap();
    runtime.block_on(async {
        for _ in 0..requests {
            let body =
                r#"{"model":"delay-0","stream":true,"messages":[{"role":"user","content":"Go."}]}"#;
            let response = client.post(format!("{url}/chat/completions")).body(body).send().await;
            journal.write_all(&response.unwrap().bytes().await.unwrap()).unwrap();
            journal.as_file().sync_data().unwrap();
        }
    });
}
