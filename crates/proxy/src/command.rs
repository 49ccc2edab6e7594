//! What a statement is, and so who answers it.

use oubliette_sql::{ClientStatement, Control, TransactionControl, Words, nesting, spells};

use super::copy::Transfer;
use super::fault::Result;
use super::{catalog, settings};

/// What may stand between `CREATE` and the kind of object.
const MODIFIERS: &str = "UNIQUE OR REPLACE GLOBAL LOCAL TEMP TEMPORARY UNLOGGED";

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
    /// `RESET ALL`, or `SET` or `RESET` of a setting of the store.
    Configure,
    Transaction(TransactionControl),
    Copy(Transfer),
    Client(ClientStatement),
    Show(&'static str),
    /// With whether it is `LOCAL`.
    Set(&'static str, Option<String>, bool),
    /// Of one statement, or of all.
    Deallocate(Option<String>),
    Discard,
}

impl Kind {
    fn of(control: Control<'_>) -> Self {
        match control {
            Control::Transaction(control) => Self::Transaction(control),
            Control::Grant { .. } => Self::Define,
            Control::Set(name, value) => {
                settings::known(&name).map_or(Self::Configure, |name| Self::Set(name, value, false))
            }
            Control::SetLocal(name, value) => {
                settings::known(&name).map_or(Self::Configure, |name| Self::Set(name, value, true))
            }
            Control::ResetAll => Self::Configure,
            Control::DiscardAll => Self::Discard,
            Control::Deallocate(name) => Self::Deallocate(name),
            Control::Show(name) => settings::known(&name).map_or(Self::Report, Self::Show),
            Control::Explain(_) => Self::Report,
        }
    }
}

impl Command {
    /// Reads one statement, as [`oubliette::statements`] cuts them.
    pub fn read(text: &str) -> Result<Self> {
        // Long statements are mostly inserts, and their values are read once, by the store.
        let first = text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(text);
        let words = Words::new(if first.eq_ignore_ascii_case("insert") { first } else { text })?;
        let mut tag = tag(&words);
        let kind = match tag.as_str() {
            _ if text.is_empty() => Kind::Empty,
            "SELECT" if has_clause(&words, "INTO") || words.sees("CREATE") => Kind::Define,
            "SELECT" if catalog::is_catalog_query(&words) => Kind::Catalog,
            "SELECT" => Kind::Query,
            "INSERT" | "UPDATE" | "DELETE" => Kind::Change,
            _ if let Some(copy) = oubliette_sql::copy(text.into())? => {
                Kind::Copy(Transfer::new(copy)?)
            }
            _ if let Some(statement) = ClientStatement::read(text.into())? => {
                Kind::Client(statement)
            }
            _ => oubliette_sql::control(text.into())?.map_or(Kind::Define, Kind::of),
        };
        if matches!(kind, Kind::Deallocate(None) | Kind::Client(ClientStatement::Close(None))) {
            tag.push_str(" ALL");
        }
        Ok(Self { text: text.into(), kind, tag })
    }

    pub fn gives_rows(&self) -> bool {
        matches!(self.kind, Kind::Query | Kind::Catalog | Kind::Report | Kind::Show(_))
            || self.tag == "FETCH"
    }

    /// Whether it has `RETURNING`, which takes reading all of it.
    pub fn returns(&self) -> bool {
        Words::new(&self.text).is_ok_and(|words| has_clause(&words, "RETURNING"))
    }

    pub fn reads_catalog(&self) -> bool {
        match &self.kind {
            Kind::Client(ClientStatement::Declare { query, .. }) => {
                Words::new(query).is_ok_and(|words| catalog::is_catalog_query(&words))
            }
            kind => matches!(kind, Kind::Catalog),
        }
    }

    /// Whether it may change what is stored.
    pub fn writes(&self) -> bool {
        match &self.kind {
            Kind::Copy(transfer) => transfer.query().is_none(),
            kind => matches!(kind, Kind::Change | Kind::Define),
        }
    }
}

/// The whole tag for having given or changed `count` rows.
pub fn completion(tag: &str, count: u64) -> String {
    match tag {
        "INSERT" => format!("INSERT 0 {count}"),
        "SELECT" | "UPDATE" | "DELETE" | "COPY" | "FETCH" | "MOVE" => format!("{tag} {count}"),
        _ => tag.into(),
    }
}

/// Whether a keyword stands outside all parentheses, and is no label.
fn has_clause(words: &Words, keyword: &str) -> bool {
    let (mut depth, mut is_label) = (0, false);
    words.rest().any(|token| {
        depth += nesting(token);
        let follows_as =
            std::mem::replace(&mut is_label, spells(token, "AS") || spells(token, "."));
        depth == 0 && !follows_as && spells(token, keyword)
    })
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
            let is_kind = |word: &String| !MODIFIERS.split(' ').any(|it| it == word);
            match format!("{first} {}", spelt.find(is_kind).unwrap_or_default()) {
                tag if tag != "CREATE TABLE" || !has_clause(words, "AS") => tag,
                _ if has_clause(words, "NO") => "CREATE TABLE AS".into(),
                _ => "SELECT".into(),
            }
        }
        "TRUNCATE" | "LOCK" => format!("{first} TABLE"),
        "DECLARE" | "CLOSE" => format!("{first} CURSOR"),
        "SET" if words.sees("SET CONSTRAINTS") => "SET CONSTRAINTS".into(),
        "ANALYSE" => "ANALYZE".into(),
        "END" => "COMMIT".into(),
        "ABORT" => "ROLLBACK".into(),
        _ => first,
    }
}
