//! Variables that must leave no trace in a store, not even a hash.

/// Whether the name is that of a secret, or the value is a URL with a password.
pub fn looks_secret(name: &str, value: &str) -> bool {
    const ANYWHERE: [&str; 9] =
        ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "PRIVATE", "COOKIE"];
    const WORDS: [&str; 10] = ["KEY", "KEYS", "PASS", "PAT", "AUTH", "AUTHORIZATION", "CREDS", "DSN", "JWT", "PW"];
    let name = name.to_ascii_uppercase();
    let has_password = |rest: &str| {
        let authority = rest.split(|it: char| it.is_whitespace() || "/?#".contains(it)).next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
    };
    // Cargo names these after the package's own targets.
    !name.starts_with("CARGO_BIN_EXE_")
        && (ANYWHERE.iter().any(|part| name.contains(part))
            || name.split(|it: char| !it.is_ascii_alphanumeric()).any(|word| WORDS.contains(&word))
            || name.ends_with("_PWD")
            || value.split("://").skip(1).any(has_password))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_or_by_a_password_in_a_url() {
        for name in ["GITHUB_TOKEN", "aws_secret_access_key", "API_KEY", "PGPASSWORD", "MYSQL_PWD"] {
            assert!(looks_secret(name, "x"), "{name}");
        }
        for name in ["PWD", "PATH", "CARGO_PKG_AUTHORS", "KEYBOARD", "CARGO_BIN_EXE_key"] {
            assert!(!looks_secret(name, "x"), "{name}");
        }
        assert!(looks_secret("DATABASE_URL", "postgres://app:hunter2@db/app"));
        assert!(!looks_secret("DATABASE_URL", "postgres://app@db:5432/app?by=a:b@c"));
    }
}
