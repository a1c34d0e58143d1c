//! Secrets that their surroundings give away: `--password=X`, `postgres://app:X@host`, `Authorization: Bearer X`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

pub const MASK: &str = "***";

/// Endings of names that mean a secret anywhere. A bare `token` or `key` is as often a lexer's or a table's.
const NAME: &str = "(?i:password|passwd|passphrase|secret|credentials?|[-_.](?:pwd|pass)|\
    (?:api|access|secret|private|auth|license)[-_.]?key|(?:api|access|auth|refresh|bearer|session|private)[-_.]?token)";
const VALUE: &str = r#"(?:"([^"\n\x00]+)"|'([^'\n\x00]+)'|([^\s\x00"'`&;]+))"#;

/// The secret is the group that matched. The words of a command each follow a NUL, and may hold spaces.
const SHAPES: &[&str] = &[
    r"\x00--?[\w.-]*(?:NAME|(?i:token))(?:=([^\x00]+)|\x00([^-\x00][^\x00]*))",
    r#"(?:^|[\s"'`\x00])--?[\w.-]*(?:NAME|(?i:token))(?:=VALUE| ([^-\s\x00"'`&;][^\s\x00"'`&;]*)| VALUE_IN_QUOTES)"#,
    r"(?:NAME|TOKEN|_(?:KEY|AUTH|PAT|JWT)|;(?i:pwd))=VALUE",
    // In source code, perhaps with a type. Only a literal is a secret there.
    r#"(?:NAME|TOKEN|_token|_(?:KEY|PAT|JWT))["']?\]?(?:\[\d*\])?(?: ?: ?[\w&'<>\[\] ]+?)? *(?::?=|=>) *[bru]?VALUE_IN_QUOTES"#,
    r#"#define +\w*(?:NAME|TOKEN|_KEY) +VALUE_IN_QUOTES|\btoken +:?= +["']([\w.~+/=-]{16,})["']"#,
    // After a colon a plain word is prose.
    r#"(?:NAME|"(?i:token))["']?: ?VALUE_IN_QUOTES|NAME: ([a-z]*[^a-z\s\x00"'`*][^\s\x00"'`]*)"#,
    r#"[?&](?i:[\w.-]*(?:token|signature)|sig|auth|jwt|pwd|pass|session|session_?id|sid)=([^\s\x00"'`&#]+)"#,
    r"[?&]key=([\w-]{16,})",
    r"://[^\s\x00/:@]*:([^\s\x00/]+|[^\s\x00/\d][^\s\x00@]*)@|://([\w-]{20,})@|\w:([^\s\x00:]+)@tcp\(",
    r#"(?i:authorization)["']?[:=] ?["']?(?:(?i:bearer|basic|token) )?([^\s\x00"'`]+)"#,
    r#"Bearer ([\w.~+/=-]{8,})|(?i:cookie): ([^\n\x00"'`]+=[^\n\x00"'`]+)"#,
    r#"[ \x00](?:-u|--user)[ =\x00]?["']?[A-Za-z][^\s\x00:]*:([^\s\x00"'`]+)"#,
    r"(?:mysql|mariadb)\w*(?:[ \x00][^\n]*?)?[ \x00]-pVALUE",
    r"(?:redis-\w+(?:[ \x00][^\n]*?)?[ \x00](?:-a|--pass)|--requirepass|sshpass[ \x00]-p)[ \x00]VALUE",
    r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-|sk_live_)[\w-]{20,}|AKIA[0-9A-Z]{16}|eyJ[\w-]+\.eyJ[\w.-]+)",
];

static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |shape: &&str| {
        let quoted = r#"(?:"([^"\n\x00]+)"|'([^'\n\x00]+)')"#;
        let pattern = shape.replace("VALUE_IN_QUOTES", quoted).replace("VALUE", VALUE).replace("NAME", NAME);
        RegexBuilder::new(&pattern).unicode(false).build().ok()
    };
    SHAPES.iter().filter_map(compile).collect()
});

/// Where each secret lies.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let matches = COMPILED.iter().flat_map(|shape| shape.captures_iter(text.as_bytes()));
    let secret = |groups: regex::bytes::Captures<'_>| {
        let range = groups.iter().skip(1).flatten().next()?.range();
        let (lead, value) = (text.get(groups.get(0)?.start()..range.start)?, text.get(range.clone())?);
        let is_switch = ["--no-", "--ask-"].iter().any(|prefix| lead.contains(prefix));
        let is_setting = matches!(value, "true" | "false") || (value.len() < 4 && value.parse::<u32>().is_ok());
        let names_a_variable = value.strip_prefix('$').is_some_and(|name| {
            name.trim_matches(['{', '}']).bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        });
        (!is_switch && !is_setting && !names_a_variable && !value.starts_with(MASK)).then_some(range)
    };
    matches.filter_map(secret).collect()
}

#[cfg(test)]
mod tests {
    use super::super::known::Secrets;
    use super::*;

    #[test]
    fn each_shape_is_masked() {
        assert_eq!(COMPILED.len(), SHAPES.len());
        for shown in [
            "app --password=*** -v",
            "app --db-password *** -v",
            "app --token '***'",
            "java -Djavax.net.ssl.keyStorePassword=*** App",
            "postgres://app:***@host/db",
            "redis://:***@host",
            "app:***@tcp(host)/db",
            "curl -H 'Authorization: Bearer ***' url",
            "curl -H 'X-Api-Key: ***' url",
            "curl -u app:*** url",
            "MYSQL_PWD=*** mysql",
            "mysql -u root -p*** db",
            "redis-cli -h host -a *** ping",
            "host=db password=*** user=app",
            "GET /items?page=2&access_token=***&sort=up",
            r#"{"user": "app", "password": "***"}"#,
            r#"PAYMENT_API_KEY = "***""#,
            "self.db_password   = '***'",
            r#"os.environ["GITHUB_TOKEN"] = "***""#,
            r#"const STRIPE_KEY: &'static str = "***";"#,
            r#"char secret[] = "***";"#,
            r#"apiKey := "***""#,
            r#"#define DB_PASSWORD "***""#,
        ] {
            assert_eq!(Secrets::default().mask(&shown.replace(MASK, "hunter2")), shown);
        }
        assert_eq!(Secrets::default().mask("db://app:p@ss@host"), "db://app:***@host");
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "sort --key=2 --password-file=secret.txt --max-tokens 4096 --eos-token=2",
            "psql --no-password mydb",
            "mysql --password=$DB_PASS -P3306",
            "http://host:8080/users/@bob?key=user1",
            "passwd: no debug information",
            "Token { token: next_token } secret::get secret.c:12 f(token=token)",
            "ffmpeg -pass 1; docker run -u 1000:1000",
            r#"password = read(); token = "("; key = "name"; if secret == "x""#,
        ] {
            assert_eq!(Secrets::default().mask(text), text);
        }
    }
}
