//! The text of a view, such that it would make the same view in the present session.
//!
//! A view keeps its query as it was written. Since then its tables may have gained columns, and a
//! dump is loaded with no `search_path` at all.

use oubliette_sql::{Text, quote_ident, spells};
use sqlparser::ast::{self, SelectItem, SetExpr};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::bind::label;
use super::folded_name;
use super::model::{Attribute, Class, Model};

/// The words that end a `FROM`.
const LATER_CLAUSES: [&str; 9] =
    ["where", "group", "having", "window", "order", "limit", "union", "intersect", "except"];

/// Where a token stands in the query within its parentheses.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Elsewhere,
    Targets,
    BeforeTable,
    AfterTable,
}

fn list(columns: &[Attribute]) -> String {
    columns.iter().map(|column| quote_ident(&column.name)).collect::<Vec<_>>().join(", ")
}

impl Model {
    pub fn view_definition(&self, view: &Class) -> Option<String> {
        let written = view.view.as_ref()?;
        let tokens =
            Tokenizer::new(&PostgreSqlDialect {}, written).tokenize_with_location().ok()?;
        let tokens: Vec<_> =
            tokens.iter().filter(|it| !matches!(it.token, Token::Whitespace(_))).collect();
        let (mut rest, mut at) = (written.chars(), Location::new(1, 1));
        let mut up_to = |end: Location| {
            let mut text = String::new();
            while at < end
                && let Some(c) = rest.next()
            {
                at = if c == '\n' {
                    Location::new(at.line + 1, 1)
                } else {
                    Location::new(at.line, at.column + 1)
                };
                text.push(c);
            }
            text
        };
        let mut text = String::new();
        for start in table_positions(&tokens) {
            if let Some((length, new)) = self.table_text(view, &tokens, start) {
                text += &(up_to(tokens[start].span.start) + &new);
                up_to(tokens[start + length - 1].span.end);
            }
        }
        text += &up_to(Location::new(u64::MAX, 0));
        let names = || view.columns.iter().map(|column| Some(column.name.clone()));
        let is_named =
            Text::from(written).with_query(|query| Ok(labels(query).into_iter().eq(names())));
        Some(match is_named {
            Ok(false) => format!(" SELECT {0} FROM ({text}) AS query ({0});", list(&view.columns)),
            _ => format!(" {text};"),
        })
    }

    /// What is to stand for the table that is named at `start`, and how many tokens that replaces.
    fn table_text(
        &self,
        view: &Class,
        tokens: &[&TokenWithSpan],
        start: usize,
    ) -> Option<(usize, String)> {
        let token = |at: usize| tokens.get(at).map_or(&Token::EOF, |it| &it.token);
        let length = if *token(start + 1) == Token::Period { 3 } else { 1 };
        let (schema, bare) = (
            folded_name(token(start)).filter(|_| length == 3),
            folded_name(token(start + length - 1))?,
        );
        let names_query = |at: usize| {
            ["with", ","].iter().any(|it| spells(token(at - 1), it))
                && folded_name(token(at)).as_ref() == Some(&bare)
                && (*token(at + 1) == Token::LParen
                    || spells(token(at + 1), "as") && *token(at + 2) == Token::LParen)
        };
        if schema.is_none() && (1..tokens.len()).any(names_query) {
            return None;
        }
        let mut reads =
            view.reads.iter().filter_map(|(oid, width)| Some((self.classes.get(oid)?, *width)));
        let (table, width) = reads
            .find(|(it, _)| it.name == bare && schema.iter().all(|name| *name == it.schema))?;
        let (text, next) = (self.shortest_name(table), token(start + length));
        if width >= table.columns.len() {
            return Some((length, text));
        }
        let has_alias = spells(next, "as")
            || folded_name(next).is_some_and(|it| quote_ident(&it) == next.to_string());
        let alias = if has_alias { String::new() } else { format!(" AS {}", quote_ident(&bare)) };
        Some((length, format!("(SELECT {} FROM {text}){alias}", list(&table.columns[..width]))))
    }
}

/// The tokens with which the items of each `FROM` start.
fn table_positions(tokens: &[&TokenWithSpan]) -> Vec<usize> {
    let (mut place, mut outer, mut found) = (Place::Elsewhere, Vec::new(), Vec::new());
    for (at, TokenWithSpan { token, .. }) in tokens.iter().copied().enumerate() {
        let is = |word: &str| spells(token, word);
        place = match place {
            _ if at > 0 && tokens[at - 1].token == Token::Period => place,
            Place::BeforeTable if is("(") => {
                outer.push(Place::AfterTable);
                place
            }
            _ if is("(") || is("[") => {
                outer.push(place);
                Place::Elsewhere
            }
            _ if is(")") || is("]") => outer.pop().unwrap_or(Place::Elsewhere),
            _ if is("select") => Place::Targets,
            _ if is("with") && place == Place::BeforeTable || LATER_CLAUSES.into_iter().any(is) => {
                Place::Elsewhere
            }
            Place::Targets if is("from") && !spells(&tokens[at - 1].token, "distinct") => {
                Place::BeforeTable
            }
            Place::AfterTable if is(",") || is("join") => Place::BeforeTable,
            Place::BeforeTable if !is("lateral") && !is("only") => {
                found.push(at);
                Place::AfterTable
            }
            _ => place,
        };
    }
    found
}

/// The names that a query gives its columns, where it spells them out.
fn labels(query: &ast::Query) -> Vec<Option<String>> {
    let mut body = &*query.body;
    let select = loop {
        body = match body {
            SetExpr::Select(select) => break select,
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return Vec::new(),
        };
    };
    let each = select.projection.iter().map(|item| match item {
        SelectItem::UnnamedExpr(expr) => label(expr),
        SelectItem::ExprWithAlias { alias, .. } => label(&ast::Expr::Identifier(alias.clone())),
        _ => None,
    });
    each.collect()
}
