//! The HTTP proxy that is a command's only way out of its own network.
//!
//! It listens inside that network and connects from zuno's. It tunnels a `CONNECT` and forwards a
//! plain request (RFC 9110 §9.3.6, RFC 9112 §3.2.2), and judges only the host and the port.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};
use zuno_schema::Environment;
use zuno_schema::host::HostPattern;

use crate::web::is_public;

/// These get the proxy's address. Programs differ in the spelling that they read.
#[cfg(target_os = "linux")]
pub(super) const ADDRESS_VARIABLES: [&str; 6] =
    ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 200;
/// Further connections wait, so that a command cannot use up zuno's file descriptors.
const MAX_CONNECTIONS: usize = 128;
const MAX_REFUSALS: usize = 20;
const MAX_CONNECT_TIME: Duration = Duration::from_secs(30);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// The proxy of one command.
pub(crate) struct Proxy {
    hosts: Vec<HostPattern>,
    /// The proxy that this machine itself has to go through, if any.
    upstream: Matcher,
    refused: Mutex<BTreeSet<String>>,
}

/// What a client asks for.
struct Request {
    host: String,
    port: u16,
    /// The head to send to the server. A tunnel has none.
    head: Option<Vec<u8>>,
}

impl Proxy {
    pub(crate) fn new(hosts: &BTreeSet<String>, environment: &Environment) -> Self {
        let setting = |name: &str| {
            environment.get(name).or(environment.get(&name.to_uppercase())).unwrap_or_default()
        };
        let upstream = Matcher::builder().all(setting("all_proxy")).no(setting("no_proxy"));
        Self {
            hosts: hosts.iter().filter_map(|host| HostPattern::parse(host)).collect(),
            upstream: upstream.http(setting("http_proxy")).https(setting("https_proxy")).build(),
            refused: Mutex::default(),
        }
    }

    /// The proxy variables apart from its address. `no_proxy` gets each name of the loopback that
    /// `hosts` does not list, so that the command reaches its own servers directly.
    pub(crate) fn variables(&self) -> [(OsString, OsString); 3] {
        let is_listed = |name: &&str| self.hosts.iter().any(|host| host.names(name));
        let direct =
            ["localhost", "127.0.0.1", "[::1]"].into_iter().filter(|name| !is_listed(name));
        let direct = Vec::from_iter(direct.map(|name| name.trim_matches(['[', ']']))).join(",");
        [("no_proxy", &*direct), ("NO_PROXY", &direct), ("NODE_USE_ENV_PROXY", "1")]
            .map(|(name, value)| (name.into(), value.into()))
    }

    /// The addresses that were refused, each as `host:port`.
    pub(crate) fn take_refused(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.refused.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Serves until the result is dropped, which ends every connection.
    pub(super) fn serve(
        self: Arc<Self>,
        listener: std::net::TcpListener,
    ) -> io::Result<AbortOnDropHandle<()>> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                // One client may have hung up, or zuno may be out of files for a moment.
                let Ok((client, _)) = listener.accept().await else {
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                    continue;
                };
                connections.spawn(self.clone().answer(BufReader::new(client)));
                if connections.len() >= MAX_CONNECTIONS {
                    connections.join_next().await;
                }
            }
        })))
    }

    async fn answer(self: Arc<Self>, mut client: BufReader<TcpStream>) -> io::Result<()> {
        let Some(request) = parse_request(&read_head(&mut client).await?) else {
            return reply(client, "400 Bad Request", "this is an HTTP proxy").await;
        };
        let address = format!("{}:{}", request.host, request.port);
        let connected = timeout(MAX_CONNECT_TIME, self.connect(&request, &address)).await;
        let mut server = match connected.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(Some(server)) => server,
            Ok(None) => {
                let message = format!("`{address}` is not among the `hosts` of `sandbox.network`");
                self.note_refusal(address);
                return reply(client, "403 Forbidden", &message).await;
            }
            Err(error) => {
                return reply(
                    client,
                    "502 Bad Gateway",
                    &format!("cannot reach `{address}`: {error}"),
                )
                .await;
            }
        };
        match request.head {
            Some(head) => server.write_all(&head).await?,
            None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        }
        // Whatever else the client sends on this connection goes to the same server.
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    fn note_refusal(&self, address: String) {
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        if refused.len() < MAX_REFUSALS {
            refused.insert(address);
        }
    }

    /// Returns `None` if the address is not allowed. Such a name is not even looked up, since a
    /// lookup can carry data out.
    async fn connect(
        &self,
        request: &Request,
        address: &str,
    ) -> io::Result<Option<BufReader<TcpStream>>> {
        let entries = self.hosts.iter().filter(|entry| entry.allows(&request.host, request.port));
        let entries = Vec::from_iter(entries);
        if entries.is_empty() {
            return Ok(None);
        }
        let only_wildcards = entries.iter().all(|entry| entry.is_wildcard());
        let scheme = if request.head.is_some() { "http" } else { "https" };
        let uri = format!("{scheme}://{address}").parse().map_err(io::Error::other)?;
        if let Some(upstream) = self.upstream.intercept(&uri) {
            return tunnel(&upstream, address).await.map(Some);
        }
        let found = Vec::from_iter(lookup_host(address).await?);
        // Anyone may be able to point a name below a wildcard at the network around this machine.
        if only_wildcards && !found.iter().all(|found| is_public(found.ip())) {
            return Ok(None);
        }
        Ok(Some(BufReader::new(TcpStream::connect(&found[..]).await?)))
    }
}

async fn tunnel(upstream: &Intercept, address: &str) -> io::Result<BufReader<TcpStream>> {
    let uri = upstream.uri();
    let (Some("http"), Some(host)) = (uri.scheme_str(), uri.host()) else {
        return Err(io::Error::other("this machine's own proxy is not an `http://` one"));
    };
    let stream = TcpStream::connect(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await?;
    let mut server = BufReader::new(stream);
    let mut head = format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n");
    if let Some(Ok(credential)) = upstream.basic_auth().map(|value| value.to_str()) {
        head += &format!("Proxy-Authorization: {credential}\r\n");
    }
    server.write_all(format!("{head}\r\n").as_bytes()).await?;
    let (answer, mut headers) =
        (read_head(&mut server).await?, [httparse::EMPTY_HEADER; MAX_HEADERS]);
    let mut response = httparse::Response::new(&mut headers);
    response.parse(&answer).map_err(io::Error::other)?;
    match response.code.unwrap_or_default() {
        200..300 => Ok(server),
        code => Err(io::Error::other(format!("this machine's own proxy answered HTTP {code}"))),
    }
}

/// Reads up to the empty line, and leaves what follows in the buffer.
async fn read_head(stream: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let (mut head, mut limited) = (Vec::new(), stream.take(MAX_HEAD_BYTES));
    while limited.read_until(b'\n', &mut head).await? > "\r\n".len() {}
    Ok(head)
}

fn parse_request(head: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(head).ok().filter(httparse::Status::is_complete)?;
    let (method, target) = (request.method?, request.path?);
    let is_tunnel = method == "CONNECT";
    let url =
        Url::parse(&if is_tunnel { format!("http://{target}") } else { target.to_owned() }).ok()?;
    if url.scheme() != "http" {
        return None;
    }
    let (host, port) = (url.host_str()?.to_owned(), url.port_or_known_default()?);
    if is_tunnel {
        return Some(Request { host, port, head: None });
    }
    let (path, authority) = (
        &url[Position::BeforePath..Position::AfterQuery],
        &url[Position::BeforeHost..Position::AfterPort],
    );
    // The connection is tied to this server, so the client must not use it for another.
    let start = format!(
        "{method} {path} HTTP/1.{}\r\nHost: {authority}\r\nConnection: close\r\n",
        request.version?
    );
    let mut head = start.into_bytes();
    for header in request.headers {
        let name = header.name.to_ascii_lowercase();
        if name != "host" && name != "connection" && !name.starts_with("proxy-") {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    Some(Request { host, port, head: Some(head) })
}

async fn reply(mut client: BufReader<TcpStream>, status: &str, message: &str) -> io::Result<()> {
    let body = format!("zuno: {message}\n");
    let head =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    client.write_all((head + &body).as_bytes()).await
}
