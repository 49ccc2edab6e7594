//! What `init` and `status` print.

use std::io::{self, Write};

use bytesize::ByteSize;
use oubliette::{Column, Store};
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

pub fn columns(out: &mut impl Write, columns: &[Column]) -> io::Result<()> {
    let names: Vec<_> = columns.iter().map(|column| printable(&column.name)).collect();
    let widest = names.iter().map(|name| name.width()).max().unwrap_or(0);
    names.iter().zip(columns).try_for_each(|(name, column)| {
        writeln!(out, "  {name}{}  {}", " ".repeat(widest - name.width()), column.sql_type)
    })
}
