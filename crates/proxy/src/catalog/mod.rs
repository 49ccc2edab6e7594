//! `pg_catalog` and `information_schema`.
//!
//! They hold what the host knows too, so they need no oblivious engine. A query is bound from its
//! parse tree, and run here on rows that are made from the store's schemas. All that the host sees
//! is a request for the list of tables and their owners.

pub mod binary;
mod bind;
mod budget;
mod datum;
mod describe;
mod functions;
mod model;
mod plan;
mod relations;
mod rows;
mod run;
mod types;
mod view_text;

use oubliette::internal::Backlog;
use oubliette::{Store, Value};
use oubliette_protocol::{Failure, SqlState};
use oubliette_sql::{Text, Words, spells};
use sqlparser::tokenizer::Token;

use super::database::Login;
use super::fault::Result;
use super::results::{Field, FieldType, ResultSet};
use super::values::Oid;
use bind::Binder;
use datum::{Datum, Row};
use model::Model;
use run::Runner;
use types::UNKNOWN;
pub use types::{REGCLASS, REGNAMESPACE, TEXT, Ty};

const MOST_QUERY_BYTES: usize = 64 << 10;

/// Whether a query reads the catalog, or reads no table and asks about the session or an object.
pub fn is_catalog_query(words: &Words) -> bool {
    let tokens: Vec<&Token> = words.rest().collect();
    let name = |at: usize| tokens.get(at).and_then(|it| folded_name(it)).unwrap_or_default();
    let is = |at: usize, token: &Token| tokens.get(at) == Some(&token);
    let (mut reads_tables, mut asks) = (false, false);
    for (at, token) in tokens.iter().enumerate() {
        let word = name(at);
        let is_called = is(at + 1, &Token::LParen) || functions::is_keyword(&word);
        let is_listed = at > 0 && is(at - 1, &Token::Comma) && word.starts_with("pg_");
        if word == "information_schema" && is(at + 1, &Token::Period)
            || is_listed && has_relation(&word)
        {
            return true;
        } else if spells(token, "from") || spells(token, "join") {
            let mut next = (at + 1..).find(|&next| !is(next, &Token::LParen)).unwrap_or(at);
            let is_qualified = name(next) == "pg_catalog" && is(next + 1, &Token::Period);
            next += if is_qualified { 2 } else { 0 };
            let (source, is_function) = (name(next), is(next + 1, &Token::LParen));
            if is_qualified && !is_function || source.starts_with("pg_") && has_relation(&source) {
                return true;
            }
            reads_tables |= !is_function && !spells(tokens.get(next).unwrap_or(token), "select");
        } else if is_called && ["nextval", "setval", "currval"].contains(&&*word) {
            reads_tables = true;
        }
        asks |= is_called && functions::is_system(&word)
            || word.starts_with("reg") && Ty::named(&word).is_some();
    }
    asks && !reads_tables
}

/// The name that a word stands for: in lower case, unless it is quoted.
fn folded_name(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    Some(if word.quote_style.is_some() {
        word.value.clone()
    } else {
        word.value.to_ascii_lowercase()
    })
}

fn has_relation(name: &str) -> bool {
    relations::named(name).is_some() || relations::view("pg_catalog", name).is_some()
}

/// Fails unless each of the `names` is a valid `regclass`, or another such type.
pub fn check_exist(ty: Ty, names: &[String], store: &mut Store, login: &Login) -> Result<()> {
    let model = describe::model(store, &login.user)?;
    Ok(names.iter().try_for_each(|name| model.find(ty, name).map(drop))?)
}

/// A query of the catalog that is ready to run.
pub struct Query {
    plan: plan::Query,
    binder: Binder,
}

impl Query {
    /// Binds a query whose first parameters are of the `declared` types.
    pub fn new(text: &str, declared: &[Oid]) -> Result<Self> {
        if text.len() > MOST_QUERY_BYTES {
            let help = format!("a query of the catalog has at most {} KiB", MOST_QUERY_BYTES >> 10);
            return Err(Failure::too_complex().with_help(help).into());
        }
        let declared = declared.iter().map(|oid| if oid.is_open() { UNKNOWN } else { Ty(oid.0) });
        let mut binder = Binder::new(declared.collect());
        let plan = Text::from(text).with_query(|query| binder.query(query))?;
        Ok(Self { plan, binder })
    }

    pub fn parameters(&self) -> Vec<Oid> {
        self.binder.parameters.iter().map(|ty| Oid(ty.resolved().0)).collect()
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |(name, ty): &(String, Ty)| Field {
            name: name.clone(),
            ty: FieldType::Printed(ty.resolved()),
        };
        self.plan.columns.iter().map(field).collect()
    }

    /// Each of the `values` is the text of a parameter, and so is each value of the result.
    pub fn run(&self, values: &[Value], store: &mut Store, login: &Login) -> Result<ResultSet> {
        if values.len() < self.binder.parameters.len() {
            let message = format!("there is no parameter ${}", self.binder.parameters.len());
            return Err(Failure::new(SqlState::UNDEFINED_PARAMETER, message).into());
        }
        let model = match self.binder.needs_model {
            true => describe::model(store, &login.user)?,
            false => Model::default(),
        };
        let parameters = values.iter().map(|value| value.as_str().into()).collect();
        let mut runner = Runner::new(store, login, &model, parameters, self.binder.numbered);
        let rows = runner.query(&self.plan)?;
        let budget = runner.budget;
        let types: Vec<_> = self.plan.columns.iter().map(|column| column.1).collect();
        let print = move |row: Row| {
            // The rows count until they have been sent.
            let _ = &budget;
            let text =
                |(value, ty): (&Datum, &Ty)| (!value.is_null()).then(|| value.print(*ty, &model));
            Ok(row.iter().zip(&types).map(text).map(Value::from).collect())
        };
        Ok(ResultSet {
            fields: self.fields(),
            rows: Box::new(rows.into_iter().map(print)),
            size: Backlog::FULL,
        })
    }
}
