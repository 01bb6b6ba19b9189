//! The entries of `sandbox.network.hosts`.

use std::net::Ipv6Addr;

/// One entry: `example.com`, `example.com:443`, `*.example.com` or `[::1]:8080`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    /// In lowercase, and without the `*` of a wildcard.
    name: String,
    port: Option<u16>,
}

impl HostPattern {
    /// Returns `None` for anything else, such as a URL or a bare `*`.
    pub fn parse(written: &str) -> Option<Self> {
        let (host, port) = match written.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (written, None),
        };
        if let Some(address) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return Some(Self { name: format!("[{}]", address.parse::<Ipv6Addr>().ok()?), port });
        }
        let is_label = |label: &str| {
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            !label.is_empty() && label.bytes().all(is_allowed)
        };
        if !host.strip_prefix("*.").unwrap_or(host).split('.').all(is_label) {
            return None;
        }
        Some(Self { name: host.trim_start_matches('*').to_ascii_lowercase(), port })
    }

    /// Whether it stands for every host below a domain.
    pub fn is_wildcard(&self) -> bool {
        self.name.starts_with('.')
    }

    /// Whether it covers some port of `host`, which is spelt as in a parsed URL.
    pub fn names(&self, host: &str) -> bool {
        let host = host.strip_suffix('.').unwrap_or(host);
        if self.is_wildcard() { host.ends_with(&self.name) } else { host == self.name }
    }

    /// Whether it covers this port of `host`. An entry without a port covers all.
    pub fn allows(&self, host: &str, port: u16) -> bool {
        self.names(host) && self.port.is_none_or(|own| own == port)
    }
}

#[cfg(test)]
mod tests {
    use super::HostPattern;

    #[test]
    fn an_entry_covers_its_own_host_and_no_lookalike() {
        for (entry, host, port, expected) in [
            ("Example.com", "example.com.", 22, true),
            ("example.com", "www.example.com", 443, false),
            ("example.com", "example.com.evil.example", 443, false),
            ("example.com:443", "example.com", 80, false),
            ("*.example.com", "a.b.example.com", 443, true),
            ("*.example.com", "example.com", 443, false),
            ("*.example.com", "notexample.com", 443, false),
            ("[0::1]:80", "[::1]", 80, true),
        ] {
            assert_eq!(
                HostPattern::parse(entry).unwrap().allows(host, port),
                expected,
                "{entry} {host}"
            );
        }
        for entry in
            ["", "*", "*.", "a*.b", "https://a.b", "a.b/c", "a.b:", "a.b:99999", "::1", "a b"]
        {
            assert_eq!(HostPattern::parse(entry), None, "{entry}");
        }
    }
}
