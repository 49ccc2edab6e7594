//! The catalog of format 1, which is a [`Catalog`] in bincode and then each table's number of rows.
//!
//! Bincode knows fields and variants by their positions, so the types here list them as format 1 does.

use oubliette_pager::Pager;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, Custody, Memory, MemoryId, Random};
use oubliette_protocol::Result;
use oubliette_record::Fields;
use oubliette_tables::{Tables, stored, stored_width};
use serde::Deserialize;

use super::{DAMAGED, public};

const KIND: &[u8; 8] = b"tables03";

pub(super) fn migrate(
    pager: &Pager,
    id: MemoryId,
    custody: &mut dyn Custody,
    random: &mut Random,
) -> Result<MemoryId> {
    let (mut record, [len], bytes) = Record::open(pager, id, KIND)?;
    let (catalog, counts) = bytes.split_at_checked(len as usize).ok_or(DAMAGED)?;
    let decoded = bincode::serde::decode_from_slice(&public(catalog), bincode::config::standard());
    let (Catalog { schemas, tables, tables_made, indexes_made }, _) =
        decoded.ok().filter(|(_, used)| *used == catalog.len()).ok_or(DAMAGED)?;
    schemas.iter().zip(&tables).try_for_each(|(schema, table)| narrow(pager, schema, table))?;
    let tables = schemas.into_iter().zip(tables).map(table).collect();
    let fields =
        stored::Catalog { tables, shelves: Vec::new(), tables_made, indexes_made, max_pad: None };
    let mut tables = Tables::open(pager, fields.save(pager, &mut record, &[counts])?, random)?;
    tables.complete_statistics(custody)?;
    Ok(tables.save()?)
}

/// Cuts the cells of each flat `NUMERIC` column to their stored width. Format 1 has them whole.
fn narrow(pager: &Pager, schema: &Schema, table: &Table) -> Result<()> {
    const RUN: u64 = 1024;
    let Some(flat) = &table.flat else { return Ok(()) };
    for (column, &id) in schema.columns.iter().zip(&flat.memories) {
        let Type::Numeric { precision, scale } = column.ty else { continue };
        let ty = oubliette_protocol::Type::Numeric { precision, scale };
        let (whole, kept) = (ty.cell_width(), stored_width(ty));
        let mut memory = pager.open_memory(MemoryId(id))?;
        for first in (0..flat.slots).step_by(RUN as usize).take_while(|_| kept < whole) {
            let len = (flat.slots - first).min(RUN) as usize;
            let mut cells = Buffer::zeroed(len * whole)?;
            memory.read(first * whole as u64, &mut cells)?;
            (0..len).for_each(|row| cells.copy_within(row * whole..row * whole + kept, row * kept));
            memory.write(first * kept as u64, &cells[..len * kept])?;
        }
        memory.resize(flat.slots * kept as u64)?;
    }
    Ok(())
}

#[derive(Deserialize)]
struct Catalog {
    schemas: Vec<Schema>,
    tables: Vec<Table>,
    tables_made: u64,
    indexes_made: u64,
}

#[derive(Deserialize)]
struct Schema {
    name: String,
    columns: Vec<Column>,
    indexes: Vec<Index>,
    constraints: Vec<Constraint>,
    storage: Option<Storage>,
    pad: Option<u64>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    ty: Type,
    not_null: bool,
    has_default: bool,
}

#[derive(Deserialize)]
enum Type {
    Boolean,
    SmallInt,
    Int,
    BigInt,
    Numeric { precision: u8, scale: u8 },
    Real,
    Double,
    Date,
    Timestamp,
    Varchar(u16),
    Char(u16),
}

#[derive(Deserialize)]
struct Index {
    name: String,
    column: usize,
    implied: bool,
}

#[derive(Deserialize)]
struct Constraint {
    name: String,
    columns: Vec<usize>,
    rule: Rule,
}

#[derive(Deserialize)]
enum Rule {
    PrimaryKey,
    Unique,
    UniqueIndex,
    References { table: String, columns: Vec<usize>, restricts_update: bool },
}

#[derive(Deserialize)]
enum Storage {
    Flat,
    Indexed,
    Both,
}

#[derive(Deserialize)]
struct Table {
    serial: u64,
    size: Size,
    flat: Option<Flat>,
    trees: Vec<Tree>,
    defaults: Option<u64>,
}

#[derive(Deserialize)]
struct Size {
    slots: u64,
    bound: u64,
    exact: bool,
    settled: u64,
    widest: u64,
}

#[derive(Deserialize)]
struct Flat {
    slots: u64,
    /// They repeat the schema's.
    _types: Vec<Type>,
    memories: Vec<u64>,
    backlog: u64,
    behind: Vec<bool>,
}

#[derive(Deserialize)]
struct Tree {
    oram: u64,
    saved: Option<u64>,
    capacity: u64,
}

fn table((schema, table): (Schema, Table)) -> stored::Table {
    let Size { slots, bound, exact, settled, widest } = table.size;
    stored::Table {
        name: schema.name,
        prefix_len: 0,
        id: table.serial,
        serial: table.serial,
        kind: stored::Kind::Table,
        temporary: false,
        text_width: None,
        texts_len: 0,
        aliases: Vec::new(),
        columns: schema.columns.into_iter().map(column).collect(),
        indexes: schema.indexes.into_iter().zip(table.trees).map(index).collect(),
        constraints: schema.constraints.into_iter().map(constraint).collect(),
        storage: schema.storage.map(|storage| match storage {
            Storage::Flat => stored::Storage::Flat,
            Storage::Indexed => stored::Storage::Indexed,
            Storage::Both => stored::Storage::Both,
        }),
        pad: schema.pad,
        size: stored::Size { slots, bound, exact, settled, widest },
        flat: table.flat.map(|Flat { slots, memories, backlog, behind, .. }| stored::Flat {
            slots,
            memories,
            backlog,
            behind,
        }),
        secrets: table.defaults,
        // Format 1 erased nothing, and left old nodes in the empty slots of an index.
        remains: stored::Remains::Anywhere,
        writes: 0,
        drift: stored::Drift::default(),
    }
}

fn column(Column { name, ty, not_null, has_default }: Column) -> stored::Column {
    let width = if let Type::Varchar(width) | Type::Char(width) = ty { Some(width) } else { None };
    let default = has_default.then_some(stored::ColumnDefault::Constant(width));
    // Format 1 does not tell `TEXT` from `VARCHAR(256)`, so that takes any length.
    let length = width.filter(|_| !matches!(ty, Type::Varchar(256)));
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
    };
    stored::Column { name, ty, not_null, default, length, owns: None, is_text: false }
}

fn index((Index { name, column, implied }, tree): (Index, Tree)) -> stored::Index {
    let Tree { oram, saved: tree, capacity } = tree;
    let (rest, spellings) = Default::default();
    stored::Index { name, column, rest, spellings, implied, oram, tree, capacity, values: None }
}

fn constraint(Constraint { name, columns, rule }: Constraint) -> stored::Constraint {
    let rule = match rule {
        Rule::PrimaryKey => stored::Rule::PrimaryKey,
        Rule::Unique => stored::Rule::Unique,
        Rule::UniqueIndex => stored::Rule::UniqueIndex,
        Rule::References { table, columns, restricts_update } => {
            let (on_delete, deferred) = Default::default();
            stored::Rule::References { table, columns, restricts_update, on_delete, deferred }
        }
    };
    stored::Constraint { name, columns, rule }
}
