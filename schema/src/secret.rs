//! Which names are taken to hold a credential.

const WORDS: [&str; 5] = ["key", "pat", "auth", "cookie", "credentials"];
const ENDINGS: [&str; 7] =
    ["apikey", "token", "secret", "password", "passwd", "authorization", "credential"];

/// True for names such as `apiKey`, `X-Api-Key` and `GITHUB_TOKEN`; false for `maxTokens`.
pub fn is_secret_name(name: &str) -> bool {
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

#[cfg(test)]
mod tests {
    use super::is_secret_name;

    #[test]
    fn whole_words_decide() {
        for name in ["apiKey", "APIKEY", "x-api-key", "GH_TOKEN", "PGPASSWORD", "Authorization"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["maxTokens", "KEYBOARD", "PATH", "GIT_AUTHOR_NAME", "monkey"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
