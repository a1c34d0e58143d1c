//! An SQL statement without its values.

use regex::regex;
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::model::journal::SpanKind;

pub fn without_values(statement: &str, kind: SpanKind) -> String {
    let dialect: &dyn Dialect = match kind {
        SpanKind::Mysql => &MySqlDialect {},
        SpanKind::Sqlite => &SQLiteDialect {},
        _ => &PostgreSqlDialect {},
    };
    let (statement, mut tokens) = (regex!(r"%(\(\w*\))?[sbt]\b").replace_all(statement, "0"), Vec::new());
    // What follows a mistake, such as a string that was cut short, is left out.
    let is_whole = Tokenizer::new(dialect, &statement).tokenize_with_location_into_buf(&mut tokens).is_ok();
    let tokens: Vec<Token> = tokens.into_iter().map(|it| it.token).collect();
    let (mut text, mut previous) = (String::new(), &Token::EOF);
    let is_insert = tokens
        .iter()
        .find(|it| !matches!(it, Token::Whitespace(_)))
        .is_some_and(|it| is_keyword(it, &[Keyword::INSERT]));
    let (mut names_columns, mut is_pragma, mut is_setting) = (is_insert, false, false);
    for (at, token) in tokens.iter().enumerate() {
        if let Token::Whitespace(_) = token {
            text.extend((!text.ends_with(' ')).then_some(' '));
            continue;
        }
        names_columns &= !is_keyword(token, &[Keyword::VALUES, Keyword::SELECT]);
        is_pragma |= is_keyword(token, &[Keyword::PRAGMA]);
        is_setting |= is_pragma && matches!(token, Token::Eq | Token::LParen);
        let rest = tokens[at + 1..].iter().filter(|it| !matches!(it, Token::Whitespace(_)));
        let is_value = match token {
            Token::Word(word) => {
                // SQLite takes a name in double quotes for a string if there is no such column.
                let may_be_string = kind == SpanKind::Sqlite && word.quote_style == Some('"') && !names_columns;
                is_setting || is_keyword(previous, &[Keyword::SAVEPOINT]) || (may_be_string && !is_name(previous, rest))
            }
            Token::Number(..) | Token::Placeholder(_) => true,
            // There are many kinds of string, and each shows its quotes.
            other => other.to_string().contains(['\'', '"', '$']),
        };
        text += &if is_value { "?".into() } else { token.to_string() };
        previous = token;
    }
    let text = regex!(r"([=(,<>] ?)-\?").replace_all(&text, "$1?");
    let text = regex!(r"\?(::\w+)?( ?, ?(\?(::\w+)?|NULL|true|false))+").replace_all(&text, "?");
    let text = regex!(r"\(\?\)( ?, ?\(\?\))+").replace_all(&text, "(?)");
    format!("{}{}", text.trim().trim_end_matches(';'), if is_whole { "" } else { " …" })
}

fn is_keyword(token: &Token, keywords: &[Keyword]) -> bool {
    matches!(token, Token::Word(word) if keywords.contains(&word.keyword))
}

/// Whether only a name stands between these. Nobody compares one value with another.
fn is_name<'a>(previous: &Token, mut rest: impl Iterator<Item = &'a Token>) -> bool {
    use Keyword::{AS, BY, FROM, IN, INDEX, INTO, IS, JOIN, LIKE, NOT, NULL, SET, TABLE, UPDATE};
    use Token::{Colon, DoubleEq, Eq, Gt, GtEq, LParen, Lt, LtEq, Neq, Period};
    let next = rest.next().unwrap_or(&Token::EOF);
    let is_compared = matches!(next, Eq | DoubleEq | Neq | Lt | Gt | LtEq | GtEq) || is_keyword(next, &[IN, IS, LIKE]);
    let is_value = |it: &Token| {
        matches!(it, Token::Number(..) | Token::Placeholder(_) | Token::SingleQuotedString(_) | Colon)
            || is_keyword(it, &[NULL])
    };
    [previous, next].contains(&&Period)
        || is_keyword(previous, &[FROM, JOIN, INTO, UPDATE, SET, TABLE, INDEX, AS, BY])
        || (is_compared && rest.find(|it| **it != LParen && !is_keyword(it, &[NOT])).is_some_and(is_value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_goes_and_names_stay() {
        use SpanKind::{Mysql, Postgresql, Sqlite};
        for (kind, statement, expected) in [
            (
                Postgresql,
                r#"SELECT "t"."a" FROM "t" WHERE "t"."b" = %s LIMIT 21"#,
                r#"SELECT "t"."a" FROM "t" WHERE "t"."b" = ? LIMIT ?"#,
            ),
            (
                Postgresql,
                "select 1 where a in (1, -2,3) and b=%(b)s and c = $12",
                "select ? where a in (?) and b=? and c = ?",
            ),
            (Postgresql, r"select E'a\'secret', $x$secret$x$ /* secret */ -- secret", "select ?"),
            (
                Postgresql,
                "select a where b like '%secret%s?' and c = 'it''s secret'",
                "select a where b like ? and c = ?",
            ),
            (Postgresql, "ALTER USER a PASSWORD 'secret';", "ALTER USER a PASSWORD ?"),
            (Postgresql, "insert into t values (1,'a'),(2,'b'), (3,'sec", "insert into t values (?), (?, …"),
            (Postgresql, r#"SAVEPOINT "s1400_x7""#, "SAVEPOINT ?"),
            (
                Mysql,
                r#"select `a` from t where b = "sec\"ret" and c = 'sec\'ret' and d = 0xAB # secret"#,
                "select `a` from t where b = ? and c = ? and d = ?",
            ),
            (
                Sqlite,
                r#"select "a" from t where "b" = 'secret' and "t"."c" = "u"."c""#,
                r#"select ? from t where "b" = ? and "t"."c" = "u"."c""#,
            ),
            (
                Sqlite,
                "insert into \"t\" (\"a\")\n  values (\"secret\", x'AB', ?1)",
                r#"insert into "t" ("a") values (?)"#,
            ),
            (
                Sqlite,
                r#"insert into t values (NULL, "secret", -1, lower("secret"))"#,
                "insert into t values (NULL, ?, lower(?))",
            ),
            (
                Sqlite,
                r#"select a from t where b between "secret" and "secret""#,
                "select a from t where b between ? and ?",
            ),
            (
                Sqlite,
                r#"select a from t where "secret" = b or "secret" in (b, c) or "secret" like "b" or "d" in (1)"#,
                r#"select a from t where ? = b or ? in (b, c) or ? like ? or "d" in (?)"#,
            ),
            (Sqlite, "PRAGMA key=secret", "PRAGMA key=?"),
            (Sqlite, "select a from t where b = :b", "select a from t where b = :b"),
        ] {
            assert_eq!(without_values(statement, kind), expected);
        }
    }
}
