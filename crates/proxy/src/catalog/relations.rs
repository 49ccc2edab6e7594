//! The relations and views of the catalog, as `relations.txt` and `views.sql` define them.

use std::collections::HashMap;
use std::sync::LazyLock;

use oubliette_sql::Text;
use sqlparser::ast;

use super::types::{OID, Ty};

/// The last column of each relation, which holds the relation's own OID.
pub const TABLE_OID: &str = "tableoid";

pub struct Relation {
    pub oid: u32,
    pub name: String,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub name: String,
    pub ty: Ty,
    /// The text of its value in a row that gives it none. Without one, that is NULL.
    pub default: Option<String>,
}

static RELATIONS: LazyLock<Vec<Relation>> = LazyLock::new(|| {
    let text = include_str!("relations.txt").split("\n\n").skip(1);
    text.map(|it| relation(it).expect("a relation is written as the first lines say")).collect()
});

static VIEWS: LazyLock<HashMap<String, Box<ast::Query>>> = LazyLock::new(|| {
    let view = |text: Text<'_>| {
        let (head, query) = text.as_str().split_once(" AS\n")?;
        let query = Text::from(query).with_query(|query| Ok(Box::new(query.clone()))).ok()?;
        Some((head.rsplit(' ').next()?.to_owned(), query))
    };
    let all = oubliette_sql::split(include_str!("views.sql"));
    all.map(|it| view(it).expect("a view is a name and a query")).collect()
});

fn relation(text: &str) -> Option<Relation> {
    let (head, columns) = text.split_once(':')?;
    let (oid, name) = head.split_once(' ')?;
    let column = |text: &str| {
        let (text, default) = text.split_once('=').map_or((text, None), |it| (it.0, Some(it.1)));
        let (name, ty) = text.trim().split_once(' ')?;
        let ty = Ty::named(&format!("pg_catalog.{}", ty.trim()))?;
        Some(Column { name: name.into(), ty, default: default.map(|it| it.trim().into()) })
    };
    let mut columns = columns.split(',').map(column).collect::<Option<Vec<_>>>()?;
    columns.push(Column { name: TABLE_OID.into(), ty: OID, default: Some(oid.into()) });
    Some(Relation { oid: oid.parse().ok()?, name: name.into(), columns })
}

pub fn all() -> impl Iterator<Item = &'static Relation> {
    RELATIONS.iter()
}

pub fn named(name: &str) -> Option<&'static Relation> {
    all().find(|relation| relation.name == name)
}

pub fn view(schema: &str, name: &str) -> Option<&'static ast::Query> {
    VIEWS.get(&format!("{schema}.{name}")).map(|query| &**query)
}
