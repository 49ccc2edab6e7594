//! What `init` and `status` print.

use std::io::{self, Write};

use bytesize::ByteSize;
use oubliette::{Column, Protection, Store, TableStatus};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::failure::{Result, tell};
use crate::output::{counted, printable};
use crate::volume::describe;

pub fn welcome(store: &mut Store) -> Result<()> {
    let printed = writeln!(io::stdout(), "fingerprint: {}", store.fingerprint());
    if let Some(key) = store.key_file() {
        tell(format_args!("Created the store. Its key is {}", key.display()));
        tell("Keep a copy of that file somewhere safe: losing it loses the data.");
    }
    Ok(printed?)
}

pub fn unlocked(store: &mut Store) -> Result<()> {
    tell(format_args!("Store {} is open.", store.fingerprint()));
    Ok(())
}

pub fn print(store: &mut Store) -> Result<()> {
    let status = store.status()?;
    let out = &mut io::stdout().lock();
    writeln!(out, "fingerprint: {}", status.fingerprint)?;
    writeln!(out, "identity: {}", store.identity())?;
    writeln!(out, "format version: {}", status.format_version)?;
    writeln!(out, "protection: {}", status.protection)?;
    let (stored, live) = (ByteSize(status.stored_bytes), ByteSize(status.live_bytes));
    writeln!(out, "size: {stored} on disk, {live} in use")?;
    writeln!(out, "tables: {}", status.tables.len())?;
    writeln!(out, "volumes: {}", status.volumes.len())?;
    for table in &status.tables {
        let (name, rows) = (printable(&table.name), counted(table.rows, "row"));
        writeln!(out, "\ntable {name}: {rows} of {} bytes", table.row_width)?;
        columns(out, &table.columns)?;
        let owner = table.owner.as_deref().unwrap_or("the store's owner");
        writeln!(out, "  owner: {}", printable(owner))?;
        let padding = table.pad.map(|rows| format!(", padded to {}", counted(rows, "row")));
        writeln!(out, "  storage: {}{}", table.storage, padding.unwrap_or_default())?;
        for index in &table.indexes {
            let (name, column) = (printable(&index.name), printable(&index.column));
            let capacity = table.pad.unwrap_or(index.capacity);
            let fill = 100.0 * index.entries as f64 / capacity.max(1) as f64;
            let growth = if table.pad.is_some() { "" } else { ", grows by itself" };
            writeln!(out, "  index {name} on {column}: {fill:.0}% full{growth}")?;
        }
    }
    if let Some(documents) = &status.documents {
        crate::documents::status(out, documents)?;
    }
    for volume in &status.volumes {
        writeln!(out, "\nvolume {}", describe(volume))?;
    }
    Ok(())
}

pub fn json(store: &mut Store) -> Result<()> {
    let (status, grants) = (store.status()?, store.table_grants()?);
    let (protection, enclave) = match status.protection {
        Protection::Enclave(code) => ("enclave", Some(code)),
        Protection::DebugEnclave(code) => ("debug enclave", Some(code)),
        Protection::SimulatedEnclave(code) => ("simulated enclave", Some(code)),
        _ => ("directory", None),
    };
    let documents = status.documents.map(|it| {
        json!({"count": it.count, "blocks": it.blocks, "words": it.keywords, "max_pad": it.max_pad})
    });
    let volumes = status.volumes.iter();
    let volumes = volumes
        .map(|it| json!({"name": it.name, "blocks": it.blocks, "block_size": it.block_size}));
    let grants = grants.iter();
    let grants =
        grants.map(|it| json!({"user": it.user, "table": it.table, "privileges": it.privileges}));
    let object = json!({
        "fingerprint": status.fingerprint.to_string(),
        "identity": store.identity().to_string(),
        "format_version": status.format_version,
        "protection": protection,
        "enclave": enclave.map(|code| code.to_string()),
        "stored_bytes": status.stored_bytes,
        "live_bytes": status.live_bytes,
        "tables": Value::from_iter(status.tables.iter().map(table_json)),
        "documents": documents,
        "volumes": Value::from_iter(volumes),
        "users": store.users()?,
        "grants": Value::from_iter(grants),
    });
    Ok(writeln!(io::stdout(), "{object}")?)
}

fn table_json(table: &TableStatus) -> Value {
    let columns = table.columns.iter().map(|it| json!({"name": it.name, "type": it.sql_type}));
    let indexes = table.indexes.iter();
    let indexes =
        indexes.map(|it| json!({"name": it.name, "column": it.column, "capacity": it.capacity}));
    json!({
        "name": table.name,
        "owner": table.owner,
        "rows": table.rows,
        "row_width": table.row_width,
        "storage": table.storage.to_string(),
        "pad": table.pad,
        "columns": Value::from_iter(columns),
        "indexes": Value::from_iter(indexes),
    })
}

pub fn columns(out: &mut impl Write, columns: &[Column]) -> io::Result<()> {
    let names: Vec<_> = columns.iter().map(|column| printable(&column.name)).collect();
    let widest = names.iter().map(|name| name.width()).max().unwrap_or(0);
    names.iter().zip(columns).try_for_each(|(name, column)| {
        writeln!(out, "  {name}{}  {}", " ".repeat(widest - name.width()), column.sql_type)
    })
}
