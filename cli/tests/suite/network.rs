//! What a command can reach under each `sandbox.network`. Every server is the test's own.

use crate::support::*;

/// Prints the status and the body, or the error. It goes by the proxy variables, as clients do.
const FETCH: &str = "
import sys, urllib.request as r
try:
    print(r.urlopen(sys.argv[1]).read().decode())
except r.HTTPError as error:
    print(error.code, error.read().decode())
";

const SUITE: &str = "
import http.server, threading, unittest, urllib.request

class Site(unittest.TestCase):
    def test_it_serves_a_page(self):
        server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = urllib.request.urlopen(f'http://localhost:{server.server_port}/page').read()
        self.assertEqual(page, b'text')
";

fn server(body: &'static str) -> Provider {
    Provider::new(move |_| Answer::http(200, body))
}

fn connect(server: &Provider) -> String {
    format!("echo 'GET / HTTP/1.0\n' > /dev/tcp/127.0.0.1/{}", server.port())
}

#[test]
fn with_loopback_a_suite_serves_itself_and_reaches_nothing_else() {
    if lacks_namespaces() {
        return;
    }
    let (project, outside) = (Project::empty(), server("outside"));
    let socket = std::os::unix::net::UnixListener::bind(project.path("../socket")).unwrap();
    project.write("test_site.py", SUITE).write("page", "text");
    let by_path = "python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"../socket\")'";
    let lines = ["python3 -m unittest", &connect(&outside), by_path];
    let seen = project.commands(json!({ "network": "loopback" }), &lines);
    assert!(seen[0].ends_with("\nOK\n"), "{}", seen[0]);
    assert_each_has(&seen[1..], &["Connection refused", "Operation not permitted"]);
    outside.settle();
    socket.set_nonblocking(true).unwrap();
    assert!(outside.count() == 0 && socket.accept().is_err());

    assert_has(&project.commands(json!({}), &lines[..1])[0], &["FAILED", "`loopback`"]);
}

#[test]
fn with_hosts_a_command_reaches_the_named_server_and_no_other() {
    if lacks_namespaces() {
        return;
    }
    let (project, named, other) = (Project::empty(), server("named"), server("other"));
    project.write("fetch.py", FETCH);
    let fetch = |server: &Provider| shell(&format!("python3 fetch.py {}/page", server.url));
    let calls = [fetch(&named), fetch(&other), shell(&connect(&named))];
    let hosts = json!({ "hosts": [format!("127.0.0.1:{}", named.port())] });
    let (ran, seen) =
        make_calls(&project, json!({ "sandbox": { "network": hosts } }), "--trust-project", &calls);
    assert_each_has(
        &seen,
        &["named", "is not among the `hosts` of `sandbox.network`", "Connection refused"],
    );
    assert_eq!(ran.finished()["denials"][0]["resource"], format!("127.0.0.1:{}", other.port()));
    other.settle();
    assert_eq!((named.count(), named.last().path.as_str(), other.count()), (1, "/v1/page", 0));
}

#[test]
fn the_proxy_goes_through_the_machines_own() {
    if lacks_namespaces() {
        return;
    }
    let upstream = Provider::new(|_| Answer::http(407, ""));
    let project = Project::empty()
        .with_env("NO_PROXY", "127.0.0.1")
        .with_env("HTTP_PROXY", &format!("http://127.0.0.1:{}", upstream.port()));
    project.write("fetch.py", FETCH);
    let lines = ["python3 fetch.py http://named.invalid", "python3 fetch.py http://other.invalid"];
    let seen = project.commands(json!({ "network": { "hosts": ["named.invalid"] } }), &lines);
    assert_each_has(&seen, &["answered HTTP 407", "403"]);
    assert_eq!((upstream.count(), upstream.last().path.as_str()), (1, "named.invalid:80"));
}
