//! Many searches of one sorted column at once.

use oubliette_primitives::{Buffer, Byte, Result, Rows, SecretBytes, Space};

use super::column::Column;
use super::frames::Edge;
use crate::stream::runs;

/// The byte after the key of an entry. That of a sought key is one less or one more.
const ENTRY: u8 = 1;

/// For each of the `sought` keys, the payload of the last entry that lies before that `edge` of the
/// run of entries with that key, or zeros. Both columns of keys ascend, and no key is all ones.
/// Entries that have one key must have one payload.
///
/// # Leakage
/// The number of rows and the widths.
pub(super) fn search<S: Space>(
    [keys, payloads]: [&Column<S>; 2],
    sought: &Column<S>,
    edge: Edge,
) -> Result<Column<S>> {
    let (space, len, tag) = (keys.space(), keys.len(), keys.width());
    let width = tag + 1 + payloads.width();
    // A merge wants a first run whose length is a power of two.
    let entries = len.next_power_of_two();
    let mut merged = Rows::scratch(&space, width, entries + len)?;
    let sought_tag = if edge == Edge::Start { ENTRY - 1 } else { ENTRY + 1 };
    for (start, columns, mark) in
        [(0, &[keys, payloads][..], ENTRY), (entries, &[sought], sought_tag)]
    {
        for (first, len) in runs(&space, len, 2 * width) {
            let mut rows = Buffer::zeroed(len * width)?;
            for (column, offset) in columns.iter().zip([0, tag + 1]) {
                let (values, size) = (column.read(first, len)?, column.width());
                for (row, value) in rows.chunks_exact_mut(width).zip(values.chunks_exact(size)) {
                    row[offset..][..size].copy_from_slice(value);
                    row[tag] = Byte::new(mark);
                }
            }
            merged.write(start + first, &rows)?;
        }
    }
    for (first, count) in runs(&space, entries - len, width) {
        let mut rows = Buffer::zeroed(count * width)?;
        rows.fill(Byte::new(u8::MAX));
        merged.write(len + first, &rows)?;
    }
    merged.merge(tag + 1)?;

    let mut carried = Buffer::zeroed(payloads.width())?;
    merged.update(|_, row| {
        carried.assign_if(row[tag].equals(ENTRY), &row[tag + 1..]);
        row[tag + 1..].copy_from_slice(&carried);
        Ok(())
    })?;
    merged.compact(|row| row[tag].equals(sought_tag))?;
    merged.resize(len)?;
    Column::zip([&Column::new(merged)], payloads.width(), |_, [row], payload| {
        payload.copy_from_slice(&row[tag + 1..]);
    })
}
