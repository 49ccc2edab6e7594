//! Between a table and its [`stored`] form.

use oubliette_primitives::{Persistent, Result, Secret};
use oubliette_protocol::{self as protocol, Column, StorageMethod, TableSchema, Type};

use super::declarations::{
    open_constraint, open_default, open_kind, store_constraint, store_default, store_kind,
};
use super::{DAMAGED, stored};
use crate::storage::drift::Drift;
use crate::storage::flat::Flat;
use crate::storage::images::FREE;
use crate::storage::index::Index;
use crate::storage::purge::Remains;
use crate::storage::secrets::Secrets;
use crate::storage::size::Size;
use crate::storage::statistics::Values;
use crate::storage::table::Table;

pub(super) fn open_table<S: Persistent>(
    space: &S,
    table: stored::Table,
) -> Result<(TableSchema, Table)> {
    let mut schema =
        TableSchema::new(table.name, table.columns.into_iter().map(open_column).collect());
    let indexes;
    (schema.indexes, indexes) = table.indexes.into_iter().map(open_index).unzip();
    schema.constraints =
        table.constraints.into_iter().map(open_constraint).collect::<Result<_>>()?;
    for stored::Alias { name, columns, spellings } in table.aliases {
        let mut alias = protocol::Index::on(name, &columns);
        alias.spellings = spellings;
        schema.aliases.push(alias);
    }
    (schema.prefix_len, schema.id, schema.kind) =
        (table.prefix_len, table.id, open_kind(table.kind));
    (schema.temporary, schema.text_width, schema.texts_len) =
        (table.temporary, table.text_width, table.texts_len);
    schema.declared_storage = table.storage.map(|storage| match storage {
        stored::Storage::Flat => StorageMethod::Flat,
        stored::Storage::Indexed => StorageMethod::Indexed,
        stored::Storage::Both => StorageMethod::Both,
    });
    schema.pad = table.pad;

    let stored::Size { slots, bound, exact, settled, widest } = table.size;
    let size = Size { slots, bound, exact, settled, widest, count: Secret::default() };
    let flat = table.flat.map(|stored::Flat { slots, memories, backlog, behind }| {
        let types = [&schema.types()[..], &[FREE]].concat();
        Flat { slots, types, memories, backlog, behind }
    });
    let remains = match table.remains {
        stored::Remains::Nowhere => Remains::Nowhere,
        stored::Remains::InColumns => Remains::InColumns,
        stored::Remains::Anywhere => Remains::Anywhere,
    };
    let stored::Drift { appended, has_freed, assigned } = table.drift;
    let drift =
        Drift { appended, has_freed, assigned: assigned.into_iter().collect(), is_due: false };
    let stored::Table { serial, secrets, writes, .. } = table;
    let secrets = Secrets::open(space, secrets, schema.secrets_len())?;
    Ok((schema, Table { serial, size, flat, indexes, secrets, remains, writes, drift }))
}

pub(super) fn store_table((schema, table): (&TableSchema, &Table)) -> Result<stored::Table> {
    let Table { serial, size, ref flat, ref indexes, ref secrets, remains, writes, ref drift } =
        *table;
    let Drift { appended, has_freed, ref assigned, is_due: _ } = *drift;
    let Size { slots, bound, exact, settled, widest, count: _ } = size;
    Ok(stored::Table {
        name: schema.name.clone(),
        prefix_len: schema.prefix_len,
        id: schema.id,
        serial,
        kind: store_kind(&schema.kind),
        temporary: schema.temporary,
        text_width: schema.text_width,
        texts_len: schema.texts_len,
        aliases: Vec::from_iter(schema.aliases.iter().map(|alias| stored::Alias {
            name: alias.name.clone(),
            columns: alias.columns(),
            spellings: alias.spellings.clone(),
        })),
        columns: schema.columns.iter().map(store_column).collect::<Result<_>>()?,
        indexes: schema.indexes.iter().zip(indexes).map(store_index).collect(),
        constraints: schema.constraints.iter().map(store_constraint).collect(),
        storage: schema.declared_storage.map(|storage| match storage {
            StorageMethod::Flat => stored::Storage::Flat,
            StorageMethod::Indexed => stored::Storage::Indexed,
            StorageMethod::Both => stored::Storage::Both,
        }),
        pad: schema.pad,
        size: stored::Size { slots, bound, exact, settled, widest },
        flat: flat.as_ref().map(|Flat { slots, types: _, memories, backlog, behind }| {
            let (memories, behind) = (memories.clone(), behind.clone());
            stored::Flat { slots: *slots, memories, backlog: *backlog, behind }
        }),
        secrets: secrets.memory,
        writes,
        drift: stored::Drift { appended, has_freed, assigned: assigned.iter().copied().collect() },
        remains: match remains {
            Remains::Nowhere => stored::Remains::Nowhere,
            Remains::InColumns => stored::Remains::InColumns,
            Remains::Anywhere => stored::Remains::Anywhere,
        },
    })
}

fn open_column(column: stored::Column) -> Column {
    let stored::Column { name, ty, not_null, default, length, owns, is_text } = column;
    let ty = match ty {
        stored::Type::Boolean => Type::Boolean,
        stored::Type::SmallInt => Type::SmallInt,
        stored::Type::Int => Type::Int,
        stored::Type::BigInt => Type::BigInt,
        stored::Type::Numeric { precision, scale } => Type::Numeric { precision, scale },
        stored::Type::Real => Type::Real,
        stored::Type::Double => Type::Double,
        stored::Type::Date => Type::Date,
        stored::Type::Timestamp => Type::Timestamp,
        stored::Type::Varchar(width) => Type::Varchar(width),
        stored::Type::Char(width) => Type::Char(width),
        stored::Type::AnyNumeric => Type::AnyNumeric,
        stored::Type::Timestamptz => Type::Timestamptz,
        stored::Type::Time => Type::Time,
        stored::Type::Interval => Type::Interval,
        stored::Type::Uuid => Type::Uuid,
        stored::Type::Bytea(width) => Type::Bytea(width),
        stored::Type::Json(width) => Type::Json(width),
        stored::Type::Jsonb(width) => Type::Jsonb(width),
    };
    let mut column = Column::new(name, ty);
    (column.not_null, column.length, column.is_text) = (not_null, length, is_text);
    (column.default, column.owns) = (default.map(|default| open_default(default, ty)), owns);
    column
}

fn store_column(column: &Column) -> Result<stored::Column> {
    let Column { ref name, ty, not_null, length, is_text, .. } = *column;
    let ty = match ty {
        Type::Boolean => stored::Type::Boolean,
        Type::SmallInt => stored::Type::SmallInt,
        Type::Int => stored::Type::Int,
        Type::BigInt => stored::Type::BigInt,
        Type::Numeric { precision, scale } => stored::Type::Numeric { precision, scale },
        Type::Real => stored::Type::Real,
        Type::Double => stored::Type::Double,
        Type::Date => stored::Type::Date,
        Type::Timestamp => stored::Type::Timestamp,
        Type::Varchar(width) => stored::Type::Varchar(width),
        Type::Char(width) => stored::Type::Char(width),
        Type::AnyNumeric => stored::Type::AnyNumeric,
        Type::Timestamptz => stored::Type::Timestamptz,
        Type::Time => stored::Type::Time,
        Type::Interval => stored::Type::Interval,
        Type::Uuid => stored::Type::Uuid,
        Type::Bytea(width) => stored::Type::Bytea(width),
        Type::Json(width) => stored::Type::Json(width),
        Type::Jsonb(width) => stored::Type::Jsonb(width),
        // No schema that was checked has these.
        Type::Array(_) | Type::Bpchar(_) => return Err(DAMAGED),
    };
    let (default, owns) = (column.default.as_ref().map(store_default), column.owns.clone());
    Ok(stored::Column { name: name.clone(), ty, not_null, default, length, owns, is_text })
}

fn open_index(index: stored::Index) -> (protocol::Index, Index) {
    let stored::Index { name, column, rest, spellings, implied, oram, tree, capacity, values } =
        index;
    let values = values.map(|stored::Values { largest_group, distinct, added }| Values {
        largest_group,
        distinct,
        added,
        secret: Default::default(),
    });
    let mut declared = protocol::Index::new(name, column);
    (declared.rest, declared.spellings, declared.implied) = (rest, spellings, implied);
    (declared, Index { oram, saved: tree, capacity, values })
}

fn store_index((declared, index): (&protocol::Index, &Index)) -> stored::Index {
    let protocol::Index { ref name, column, implied, .. } = *declared;
    let Index { oram, saved: tree, capacity, values } = *index;
    let values = values.map(|Values { largest_group, distinct, added, secret: _ }| {
        stored::Values { largest_group, distinct, added }
    });
    let (rest, spellings) = (declared.rest.clone(), declared.spellings.clone());
    stored::Index {
        name: name.clone(),
        column,
        rest,
        spellings,
        implied,
        oram,
        tree,
        capacity,
        values,
    }
}
