//! What a statement is, and so who answers it.

use oubliette_protocol::Failure;
use oubliette_sql::{Words, spells};
use sqlparser::tokenizer::Token;

use super::copy::Transfer;
use super::fault::Result;
use super::literals::value;
use super::transaction::Control;
use super::{catalog, settings};

pub struct Command {
    pub text: String,
    pub kind: Kind,
    /// The words with which PostgreSQL reports it done.
    pub tag: String,
}

pub enum Kind {
    Empty,
    /// A query of the store.
    Query,
    /// A query of the [`catalog`].
    Catalog,
    /// `INSERT`, `UPDATE` or `DELETE`.
    Change,
    /// Anything else that may write, such as `CREATE` and `GRANT`.
    Define,
    /// `EXPLAIN`, or `SHOW` of a setting of the store.
    Report,
    /// `SET` or `RESET` of a setting of the store.
    Configure,
    Control(Control),
    Copy(Transfer),
    Show(&'static str),
    Set(&'static str, Option<String>),
    ResetAll,
    /// Of one statement, or of all.
    Deallocate(Option<String>),
    Discard,
}

impl Command {
    /// Reads one statement, as [`oubliette::statements`] cuts them.
    pub fn read(text: &str) -> Result<Self> {
        // Long statements are mostly inserts, and their values are read once, by the store.
        let first = text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(text);
        let mut words =
            Words::new(if first.eq_ignore_ascii_case("insert") { first } else { text })?;
        let tag = tag(&words);
        let kind = match tag.as_str() {
            _ if text.is_empty() => Kind::Empty,
            "SELECT" if catalog::is_meant(&words) => Kind::Catalog,
            "SELECT" => Kind::Query,
            "INSERT" | "UPDATE" | "DELETE" => Kind::Change,
            "EXPLAIN" => Kind::Report,
            "COPY" => Kind::Copy(Transfer::read(&mut words, text)?),
            "SHOW" | "SET" | "RESET" => setting(&mut words)?,
            "DEALLOCATE" => deallocate(&mut words)?,
            "DISCARD ALL" => Kind::Discard,
            _ => Control::read(&mut words)?.map_or(Kind::Define, Kind::Control),
        };
        Ok(Self { text: text.into(), kind, tag })
    }

    pub fn gives_rows(&self) -> bool {
        matches!(self.kind, Kind::Query | Kind::Catalog | Kind::Report | Kind::Show(_))
    }

    /// The tag for having given or changed `count` rows.
    pub fn completion(&self, count: u64) -> String {
        match self.tag.as_str() {
            "INSERT" => format!("INSERT 0 {count}"),
            tag @ ("SELECT" | "UPDATE" | "DELETE" | "COPY") => format!("{tag} {count}"),
            tag => tag.into(),
        }
    }
}

fn tag(words: &Words) -> String {
    let mut spelt = words.rest().map(|token| token.to_string().to_ascii_uppercase());
    let first = spelt.next().unwrap_or_default();
    match first.as_str() {
        "(" | "VALUES" | "TABLE" => "SELECT".into(),
        "WITH" => {
            let mut depth = 0;
            let verb = words.rest().find_map(|token| {
                depth += nesting(token);
                let mut verbs = ["SELECT", "INSERT", "UPDATE", "DELETE"].into_iter();
                verbs.find(|verb| depth == 0 && spells(token, verb))
            });
            verb.unwrap_or("SELECT").into()
        }
        "CREATE" | "DROP" | "ALTER" | "DISCARD" | "START" => {
            format!("{first} {}", spelt.find(|word| word != "UNIQUE").unwrap_or_default())
        }
        "TRUNCATE" => "TRUNCATE TABLE".into(),
        "END" => "COMMIT".into(),
        "ABORT" => "ROLLBACK".into(),
        _ => first,
    }
}

/// What `token` adds to the depth of parentheses.
pub fn nesting(token: &Token) -> i32 {
    i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen)
}

fn setting(words: &mut Words) -> Result<Kind> {
    if words.take("reset all") {
        return Ok(words.finish().map(|()| Kind::ResetAll)?);
    }
    let verb = words.name()?;
    let local = verb == "set" && !words.take("session") && words.take("local");
    let spelt_out = [
        ("time zone", "TimeZone"),
        ("names", "client_encoding"),
        ("schema", "search_path"),
        ("transaction isolation level", "transaction_isolation"),
        ("characteristics as transaction isolation level", "default_transaction_isolation"),
    ];
    let known = match spelt_out.into_iter().find(|(phrase, _)| words.take(phrase)) {
        Some((_, name)) => Some(name),
        None => words.name().ok().and_then(|name| settings::known(&name)),
    };
    let kind = match (verb.as_str(), known) {
        ("show", None) => return Ok(Kind::Report),
        (_, None) => return Ok(Kind::Configure),
        ("show", Some(name)) => Kind::Show(name),
        ("reset", Some(name)) => Kind::Set(name, None),
        (_, Some(name)) if local => Err(Failure::unsupported(format_args!("SET LOCAL {name}")))?,
        (_, Some(name)) => {
            let _ = words.take("to") || words.take("=");
            if words.take("default") {
                Kind::Set(name, None)
            } else if name.ends_with("isolation") {
                let level: Vec<String> = std::iter::from_fn(|| value(words).ok()).collect();
                Kind::Set(name, Some(level.join(" ")))
            } else {
                Kind::Set(name, Some(words.list(value)?.join(", ")))
            }
        }
    };
    Ok(words.finish().map(|()| kind)?)
}

fn deallocate(words: &mut Words) -> Result<Kind> {
    words.expect("deallocate")?;
    words.take("prepare");
    let name = if words.take("all") { None } else { Some(words.name()?) };
    Ok(words.finish().map(|()| Kind::Deallocate(name))?)
}
