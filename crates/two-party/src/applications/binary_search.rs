use crate::error::check;
use crate::{Bit, Garbled, MAX_BLOCKS, Oram, Result, Role, Scheme, Word, agree, publish};

/// Looks up the evaluator's keys in the garbler's table of keys and values. The evaluator gets the
/// value of each key, if it has one, and the garbler gets nothing.
///
/// # Leakage
/// The numbers of entries and of keys.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) unless the table's keys rise, or for more than
/// [`MAX_BLOCKS`] entries or keys.
pub fn search<S: Scheme, T: Word>(
    table: Option<&[[T; 2]]>,
    keys: Option<&[T]>,
) -> Result<Vec<Option<T>>> {
    let rises = table.is_none_or(|table| table.is_sorted_by(|a, b| a[0] < b[0]));
    check(rises, "the table must be sorted by key, and hold each key once")?;
    agree("the type of the keys", std::any::type_name::<T>())?;
    let len = publish(Role::Garbler, "the number of entries", table.map(<[_]>::len), MAX_BLOCKS)?;
    let count = publish(Role::Evaluator, "the number of keys", keys.map(<[_]>::len), MAX_BLOCKS)?;
    if len == 0 {
        return Ok(vec![None; if Role::Evaluator.is_here() { count } else { 0 }]);
    }
    let cell = |at: usize, column: usize| table.and_then(|table| Some(table.get(at)?[column]));
    let entry = |at| [0, 1].map(|column| Garbled::input(Role::Garbler, cell(at, column)));
    let mut table = Oram::<_, S>::load((0..len).map(entry))?;

    let mut values = Vec::new();
    for at in 0..count {
        let wanted = Garbled::input(Role::Evaluator, keys.and_then(|keys| keys.get(at).copied()));
        let (found, value) = find(&mut table, wanted)?;
        let found = found.reveal_to(Role::Evaluator)?;
        let answer = found.zip(value.reveal_to(Role::Evaluator)?);
        values.extend(answer.map(|(found, value)| found.then_some(value)));
    }
    Ok(values)
}

/// Whether an entry has this key, and its value or else zero.
fn find<S: Scheme, T: Word>(
    table: &mut Oram<[Garbled<T>; 2], S>,
    wanted: Garbled<T>,
) -> Result<(Bit, Garbled<T>)> {
    let (mut found, mut result) = (Bit::from(false), Garbled::default());
    // The range's start is secret. Its length is not, since both halves are given the same.
    let (mut start, mut len) = (Garbled::from(0), table.capacity() as u32);
    while len > 0 {
        let half = len / 2;
        let [key, value] = table.read(start + half)?;
        let hit = key.equals(wanted);
        hit.assign(&mut result, value);
        found |= hit;
        start += Garbled::from(len - half).only_if(key.less(wanted));
        len = half;
    }
    Ok((found, result))
}
