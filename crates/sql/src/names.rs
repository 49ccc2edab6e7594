//! Names as PostgreSQL folds them, and the failures that point at a name or a feature.

use std::borrow::Cow;

use oubliette_protocol::{Failure, PUBLIC, Result, SqlState, TableSchema, quote};
use sqlparser::ast::{Ident, ObjectName, ObjectNamePart};
use sqlparser::tokenizer::Location;

/// The name that an identifier stands for: in lower case, unless it is quoted.
pub(crate) fn fold(ident: &Ident) -> Result<Cow<'_, str>> {
    let name = ident.value.as_str();
    match ident.quote_style {
        None if name.bytes().any(|b| b.is_ascii_uppercase()) => {
            Ok(name.to_ascii_lowercase().into())
        }
        None | Some('"') => Ok(name.into()),
        Some(_) => {
            let message = format!("syntax error: the name {} needs double quotes", quote(name));
            Err(located(Failure::new(SqlState::SYNTAX_ERROR, message), ident.span.start))
        }
    }
}

/// The one identifier of a name that has no schema.
pub(crate) fn unqualified(name: &ObjectName) -> Result<&Ident> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(ident)] => Ok(ident),
        _ => Err(Failure::unsupported(format!("the qualified name {}", quote(&name.to_string())))),
    }
}

/// The last identifier of a name that has no schema, or has this one.
pub(crate) fn in_schema<'n>(schema: &str, name: &'n ObjectName) -> Result<&'n Ident> {
    use ObjectNamePart::Identifier;
    match &name.0[..] {
        [Identifier(given), Identifier(ident)] if fold(given)? == schema => Ok(ident),
        _ => unqualified(name),
    }
}

/// The folded name of an index or an option, which may follow `public.`.
pub(crate) fn object_name(name: &ObjectName) -> Result<Cow<'_, str>> {
    fold(in_schema(PUBLIC, name)?)
}

/// The folded name of a function.
pub(crate) fn function_name(name: &ObjectName) -> Result<Cow<'_, str>> {
    fold(in_schema("pg_catalog", name)?)
}

/// The position in `table` of the column that `ident` names.
pub(crate) fn column(table: &TableSchema, ident: &Ident) -> Result<usize> {
    let name = fold(ident)?;
    table.position(&name).ok_or_else(|| {
        let known = table.columns.iter().map(|column| column.name.as_str());
        located(unknown_column(&name, known), ident.span.start)
    })
}

pub(crate) fn unknown_column<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Failure {
    let message = format!("column {} does not exist", quote(name));
    suggest(Failure::new(SqlState::UNDEFINED_COLUMN, message), name, known)
}

/// Adds the known name that is nearest to `name` as help, if one is near.
pub(crate) fn suggest<'a>(
    failure: Failure,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Failure {
    let name = name.to_lowercase();
    let allowed = (name.len() / 3).clamp(1, 4);
    let nearest = known
        .filter(|known| known.len().abs_diff(name.len()) <= allowed)
        .map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known))
        .min_by_key(|(distance, _)| *distance);
    match nearest {
        Some((0, known)) => failure.with_help(format!("write {known:?}, with the double quotes")),
        Some((distance, known)) if distance <= allowed && distance < name.len() => {
            failure.with_help(format!("did you mean {known:?}?"))
        }
        _ => failure,
    }
}

/// Puts a line and column before the message.
pub(crate) fn located(failure: Failure, at: Location) -> Failure {
    failure.at(format_args!("line {}, column {}", at.line, at.column))
}

/// Refuses the first of these features that is present.
pub(crate) fn refuse(features: &[(bool, &str)]) -> Result<()> {
    match features.iter().find(|(present, _)| *present) {
        Some((_, name)) => Err(Failure::unsupported(name)),
        None => Ok(()),
    }
}

/// Refuses a piece of syntax by quoting it.
pub(crate) fn unsupported(what: &str, syntax: &dyn std::fmt::Display) -> Failure {
    Failure::unsupported(format!("{what} {}", quote(&syntax.to_string())))
}
