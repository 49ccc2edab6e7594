//! `CREATE INDEX`, `ALTER INDEX` and `DROP INDEX`.

use oubliette_protocol::{
    Action, Alteration, Constraint, Failure, Index, Result, Rule, SqlState, TableSchema, quote,
};
use sqlparser::ast::{self, IndexType, OrderBySort};

use crate::alter::remove_named;
use crate::define::HINTS;
use crate::names::{self, fold, object_name, refuse};
use crate::parse::is_among;
use crate::planner::Planner;
use crate::reader::Reader;

/// The operator classes that order as an index here does.
const OPERATOR_CLASSES: &str =
    "text_ops varchar_ops bpchar_ops text_pattern_ops varchar_pattern_ops bpchar_pattern_ops";

impl Planner<'_> {
    pub(crate) fn create_index(&mut self, create: &ast::CreateIndex) -> Result<()> {
        let ast::CreateIndex {
            name,
            table_name,
            using,
            columns,
            unique,
            concurrently: _,
            r#async,
            if_not_exists,
            include,
            nulls_distinct,
            with,
            predicate,
            index_options,
            alter_options,
        } = create;
        refuse(&[
            (*r#async, "CREATE INDEX ASYNC"),
            (
                !matches!(using, None | Some(IndexType::BTree)),
                "an index USING a method other than btree",
            ),
            (!include.is_empty(), "INCLUDE"),
            (*nulls_distinct == Some(false), "NULLS NOT DISTINCT"),
            (predicate.is_some(), "a partial index"),
            (
                !with.iter().all(is_hint) || index_options.len() + alter_options.len() > 0,
                "an index option",
            ),
        ])?;
        let table = self.relation(table_name)?.expect("table")?;
        let (positions, mut spellings) =
            (key_columns(table, columns)?, Vec::from_iter(columns.iter().map(spelling)));
        let name = match name {
            Some(name) => object_name(name)?.into_owned(),
            None => table.constraint_name(&positions, "idx", self.tables),
        };
        if table.index_names().any(|it| it == name) || table.is_index_elsewhere(&name, self.tables)
        {
            let message = format!("index {name:?} already exists");
            return if *if_not_exists {
                Ok(())
            } else {
                Err(Failure::new(SqlState::DUPLICATE_TABLE, message))
            };
        }
        if spellings.iter().all(String::is_empty) {
            spellings.clear();
        }
        let (mut alteration, mut index) = (Alteration::of(table), Index::on(&name, &positions));
        index.spellings = spellings;
        if !*unique || !index.spellings.is_empty() {
            alteration.schema.add_index(index);
        }
        if *unique {
            alteration.schema.constraints.push(Constraint {
                name,
                columns: positions,
                rule: Rule::UniqueIndex,
            });
        }
        self.add_action(Action::Alter(alteration.into()));
        Ok(())
    }

    pub(crate) fn drop_indexes(&mut self, reader: &mut Reader) -> Result<()> {
        reader.take("CONCURRENTLY");
        let (if_exists, mut alterations) = (reader.take("IF EXISTS"), Vec::<Alteration>::new());
        let (names, cascade) = (reader.list(Reader::name)?, reader.cascades());
        for name in names {
            let (table, name) = match self.index(&name)? {
                (Some(table), name) => (table, name),
                _ if if_exists => continue,
                (None, name) => return Err(no_index(&name)),
            };
            check_droppable(table, &name)?;
            let known = alterations.iter().position(|it| it.schema.name == table.name);
            let mut alteration =
                known.map_or_else(|| Alteration::of(table), |at| alterations.remove(at));
            alteration.cascade = cascade;
            remove_named(&mut alteration, &name, true)?;
            alterations.push(alteration);
        }
        alterations
            .into_iter()
            .for_each(|alteration| self.add_action(Action::Alter(alteration.into())));
        Ok(())
    }

    pub(crate) fn alter_index(&mut self, reader: &mut Reader) -> Result<()> {
        let if_exists = reader.take("IF EXISTS");
        let (table, old) = self.index(&reader.name()?)?;
        if !reader.take("RENAME TO") {
            return Err(reader.unsupported("ALTER INDEX"));
        }
        let new = reader.ident()?;
        let Some(table) = table else {
            return if if_exists { Ok(()) } else { Err(no_index(&old)) };
        };
        let mut alteration = Alteration::of(table);
        rename_index(&mut alteration.schema, &old, &fold(&new)?);
        self.add_action(Action::Alter(alteration.into()));
        Ok(())
    }
}

fn is_hint(option: &ast::Expr) -> bool {
    matches!(option, ast::Expr::BinaryOp { left, .. } if is_among(&left.to_string(), HINTS))
}

/// The positions in `table` of the columns of an index or a key.
pub(crate) fn key_columns(table: &TableSchema, keys: &[ast::IndexColumn]) -> Result<Vec<usize>> {
    refuse(&[(keys.is_empty(), "an index without columns")])?;
    keys.iter().map(|key| names::column(table, key_column(key)?)).collect()
}

fn key_column(key: &ast::IndexColumn) -> Result<&ast::Ident> {
    let ast::IndexColumn { column: ast::OrderByExpr { expr, options, with_fill }, operator_class } =
        key;
    let class = operator_class.as_ref().map(ToString::to_string);
    refuse(&[
        (class.is_some_and(|class| !is_among(&class, OPERATOR_CLASSES)), "that operator class"),
        (
            matches!(options.sort, Some(OrderBySort::Using(_))) || with_fill.is_some(),
            "that order in an index",
        ),
    ])?;
    match expr {
        ast::Expr::Identifier(ident) => Ok(ident),
        _ => Err(Failure::unsupported("an index on an expression")),
    }
}

/// What follows the name of a column of an index, where that is not the default.
fn spelling(key: &ast::IndexColumn) -> String {
    let descends = matches!(key.column.options.sort, Some(OrderBySort::Desc));
    let class = key.operator_class.as_ref().map(|class| format!(" {class}").to_lowercase());
    let nulls = match key.column.options.nulls_first.filter(|&first| first != descends) {
        Some(true) => " NULLS FIRST",
        Some(false) => " NULLS LAST",
        None => "",
    };
    format!("{}{}{nulls}", class.unwrap_or_default(), if descends { " DESC" } else { "" })
}

/// Renames an index, and the key that shares its name.
pub(crate) fn rename_index(table: &mut TableSchema, old: &str, new: &str) {
    let indexes = table.indexes.iter_mut().chain(&mut table.aliases).map(|index| &mut index.name);
    let keys = table.constraints.iter_mut().filter(|it| it.is_key()).map(|key| &mut key.name);
    indexes.chain(keys).filter(|name| *name == old).for_each(|name| *name = new.into());
}

fn no_index(name: &str) -> Failure {
    Failure::new(SqlState::UNDEFINED_OBJECT, format!("index {} does not exist", quote(name)))
}

/// Fails if a constraint or the storage of `table` needs the index of this name.
fn check_droppable(table: &TableSchema, name: &str) -> Result<()> {
    let (message, help) =
        if table.keys().any(|key| key.name == name && key.rule != Rule::UniqueIndex) {
            let help = format!("use ALTER TABLE {:?} DROP CONSTRAINT {name:?}", table.name);
            (format!("index {name:?} belongs to a constraint"), help)
        } else if table.indexes.iter().any(|index| index.name == name && index.implied) {
            let message = format!("the storage of table {:?} needs index {name:?}", table.name);
            (message, "create another index, which takes its place".into())
        } else {
            return Ok(());
        };
    Err(Failure::new(SqlState::HAS_DEPENDENTS, message).with_help(help))
}
