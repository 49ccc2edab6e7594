//! PostgreSQL 15's keywords, by the places where they cannot be names.

use std::collections::HashMap;
use std::sync::LazyLock;

/// These name nothing, except after `AS` or a point.
const RESERVED: &str = "all analyse analyze and any array as asc asymmetric both case cast \
    check collate column constraint create current_catalog current_date current_role current_time \
    current_timestamp current_user default deferrable desc distinct do else end except false fetch \
    for foreign from grant group having in initially intersect into lateral leading limit \
    localtime localtimestamp not null offset on only or order placing primary references returning \
    select session_user some symmetric table then to trailing true union unique user using \
    variadic when where window with";
/// These may name a function or a type, but no column or table.
const FUNCTIONS_ONLY: &str = "authorization binary collation concurrently cross current_schema \
    freeze full ilike inner is isnull join left like natural notnull outer overlaps right similar \
    tablesample verbose";
/// These may name a column or a table, but no function or type.
const COLUMNS_ONLY: &str = "between bigint bit boolean char character coalesce dec decimal \
    exists extract float greatest grouping inout int integer interval least national nchar none \
    normalize nullif numeric out overlay position precision real row setof smallint substring time \
    timestamp treat trim values varchar xmlattributes xmlconcat xmlelement xmlexists xmlforest \
    xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";
/// After an expression these may continue it, so they name a result only after `AS`.
const NEED_AS: &str = "at between char character day escape filter hour minute month operator \
    over precision second varying within without year";

/// What a word without quotes may name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Category {
    Unreserved,
    ColumnsOnly,
    FunctionsOnly,
    Reserved,
}

impl Category {
    /// That of a word in lower case.
    pub(crate) fn of(word: &str) -> Self {
        static ALL: LazyLock<HashMap<&str, Category>> = LazyLock::new(|| {
            let each = |list: &'static str, category| list.split(' ').map(move |it| (it, category));
            each(RESERVED, Category::Reserved)
                .chain(each(FUNCTIONS_ONLY, Category::FunctionsOnly))
                .chain(each(COLUMNS_ONLY, Category::ColumnsOnly))
                .collect()
        });
        ALL.get(word).copied().unwrap_or(Self::Unreserved)
    }

    pub(crate) fn names_columns(self) -> bool {
        matches!(self, Self::Unreserved | Self::ColumnsOnly)
    }

    pub(crate) fn names_functions(self) -> bool {
        matches!(self, Self::Unreserved | Self::FunctionsOnly)
    }
}

/// The keywords that cannot be every kind of name, each with PostgreSQL's letter for its category.
pub fn keywords() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lists = [(RESERVED, "R"), (FUNCTIONS_ONLY, "T"), (COLUMNS_ONLY, "C")];
    lists.into_iter().flat_map(|(list, letter)| list.split(' ').map(move |word| (word, letter)))
}

/// A name, in double quotes if it needs them.
pub fn quote_ident(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && Category::of(name) == Category::Unreserved;
    if is_plain { name.into() } else { crate::identifier(name) }
}

/// Whether a word in lower case names a result column only after `AS`.
pub(super) fn needs_as(word: &str) -> bool {
    NEED_AS.split(' ').any(|known| known == word)
}
