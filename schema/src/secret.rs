//! Which names, values and files are taken to hold a credential.

use std::path::{Path, PathBuf};

use crate::{Environment, auth};

/// A name that has one of these words holds a credential.
const WORDS: [&str; 8] = ["key", "keys", "pat", "pass", "pwd", "auth", "cookie", "credentials"];
/// So does one with a word that ends like this, as `PGPASSWORD` does.
const ENDINGS: [&str; 8] =
    ["apikey", "token", "secret", "secrets", "password", "passwd", "authorization", "credential"];

/// Where well-known programs keep credentials, and where a typed one ends up. They are hidden.
const CREDENTIAL_STORES: &[&str] = &[
    "/run/secrets",
    "~/.aws",
    "~/.azure",
    "~/.bash_history",
    "~/.cache/huggingface/token",
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "~/.claude/.credentials.json",
    "~/.codex/auth.json",
    "~/.config/chromium",
    "~/.config/gcloud",
    "~/.config/gh",
    "~/.config/git/credentials",
    "~/.config/google-chrome",
    "~/.config/op",
    "~/.config/rclone",
    "~/.config/temporalio",
    "~/.docker/config.json",
    "~/.gem/credentials",
    "~/.git-credentials",
    "~/.gnupg",
    "~/.kube",
    "~/.local/share/keyrings",
    "~/.local/share/opencode/auth.json",
    "~/.local/share/zuno/auth.json",
    "~/.mozilla",
    "~/.netrc",
    "~/.npmrc",
    "~/.password-store",
    "~/.pgpass",
    "~/.pypirc",
    "~/.ssh",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.vault-token",
    "~/.zsh_history",
];

/// The stores of credentials on this machine, under `XDG_CONFIG_HOME` too. Without a home folder,
/// `~` stays as it is.
pub fn credential_stores(environment: &Environment) -> Vec<PathBuf> {
    let in_config = environment.get("XDG_CONFIG_HOME");
    let mut paths = Vec::from_iter(auth::path(environment));
    for store in CREDENTIAL_STORES {
        paths.push(environment.expand_home(store).into());
        if let Some((base, rest)) = in_config.zip(store.strip_prefix("~/.config/")) {
            paths.push(Path::new(base).join(rest));
        }
    }
    paths
}

/// True for names such as `apiKey`, `X-Api-Key` and `GITHUB_TOKEN`; false for `maxTokens`.
pub fn is_secret_name(name: &str) -> bool {
    // These only look like credentials: `PWD` is the working folder, and `GIT_CONFIG_KEY_0` names
    // a setting of Git, which does not start if that variable is withheld.
    if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    // OpenTelemetry has a collector's key in `OTEL_EXPORTER_OTLP_HEADERS` and its kin.
    if name.starts_with("OTEL_") && name.ends_with("_HEADERS") {
        return true;
    }
    // Temporal's clients send these as headers, and an API key is often among them.
    if name.starts_with("TEMPORAL_GRPC_META_") {
        return true;
    }
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut after_lowercase = false;
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && after_lowercase {
            spaced.push(' ');
        }
        after_lowercase = letter.is_ascii_lowercase();
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced
        .split(|letter: char| !letter.is_ascii_alphabetic())
        .any(|word| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// Whether a header's value is a credential, whatever the header is called.
pub fn has_auth_scheme(value: &str) -> bool {
    value.starts_with("Bearer ") || value.starts_with("Basic ")
}

#[cfg(test)]
mod tests {
    use super::is_secret_name;

    #[test]
    fn whole_words_decide() {
        for name in [
            "apiKey",
            "APIKEY",
            "x-api-key",
            "GH_TOKEN",
            "PGPASSWORD",
            "Authorization",
            "API_KEYS",
            "DB_PASS",
            "MYSQL_PWD",
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in [
            "maxTokens",
            "KEYBOARD",
            "PATH",
            "GIT_AUTHOR_NAME",
            "monkey",
            "PWD",
            "GIT_CONFIG_KEY_0",
        ] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
