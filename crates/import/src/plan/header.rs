//! Whether what was read as the header is one. The host sees the names of columns, so a row of
//! data must not become them.

use std::collections::BTreeSet;

use oubliette_protocol::Result;

use crate::Format;
use crate::spelling::{Spelling, is_year};
use crate::survey::Survey;
use crate::tally::{Example, Tally};

/// Words that name a column far more often than they fill one.
const USUAL_NAMES: &str = "name surname username firstname lastname code key value type label \
    title text description note notes comment category status email address city town country";
/// Words that stand where a number or a date is not to be had.
const STAND_INS: &str = "pending unknown missing refused declined absent negative positive \
    undetectable hemolyzed haemolysed invalid error normal trace tbd nd unk";

impl Survey {
    /// Fails unless something shows that the first row is names, and none is like its values.
    pub(super) fn check_header(&self) -> Result<()> {
        let Self { header, tallies, missing, .. } = self;
        let names: Vec<_> = header.names.written.iter().map(|name| name.trim()).collect();
        let columns = || names.iter().copied().zip(tallies);
        let has_years = names.iter().filter(|name| is_year(name)).count() > 1;
        let is_small = |name: &str| name.starts_with(char::is_lowercase);
        let labels: BTreeSet<_> = columns()
            .filter(|(name, it)| it.words.count == 0 && it.typed() > 0 && !name.is_empty())
            .filter(|(name, _)| missing.find(name).is_none() && (has_years || !is_year(name)))
            .map(|(name, _)| name)
            .collect();
        // Names are written in one style, so `Ann,pending` is not as `Ward,Beds` is.
        let mut texts = columns().filter(|(_, it)| it.words.count > 0).map(|(name, _)| name);
        let has_capitals =
            texts.clone().count() > 0 && texts.all(|it| it.starts_with(char::is_uppercase));
        let could_be_value = |name: &str| {
            is_among(name, STAND_INS)
                || has_capitals && is_small(name) && labels.len() == 1
                || !is_year(name)
                    && name.starts_with(|c: char| c.is_numeric() || "<>~?".contains(c))
        };
        let is_labelled = labels.len() > 2 || labels.iter().any(|name| !could_be_value(name));
        // A form writes a ticked box as its name, and otherwise nothing.
        let recurs = |it: &Tally| it.repeats_name && (it.has_other_value || !it.has_empty[0]);
        let alike =
            columns().position(|(name, it)| is_like(name, it) || labels.len() < 3 && recurs(it));

        let small = columns().filter(|(name, it)| is_small(name) && !it.has_small_start);
        let small = small.filter(|(name, _)| !is_among(name, STAND_INS)).count();
        let usual = names.iter().filter(|name| is_usual(name)).count();
        let is_one_style = names.windows(2).all(|pair| is_small(pair[0]) == is_small(pair[1]));
        let is_shown = is_labelled
            || names.iter().find(|name| !name.is_empty()).is_some_and(|name| is_usual(name))
            || 2 * usual > names.len() - usize::from(is_one_style)
            || small > 1 && 2 * small > names.len() && self.rows > 0
            || names.iter().all(|name| name.len() == 1 && is_small(name))
                && tallies.iter().any(|it| it.longest > 1);
        let Some(field) = alike.or((!is_shown).then_some(0)) else { return Ok(()) };
        let help = "the row is shaped like the others: pass --header-rows 0 if it is data, \
                    --header-rows 1 if it names the columns, or --skip to leave it out";
        let name = Example::new(names[field], header.line);
        Err(self.ambiguous(field, &name, "a name or a value", help))
    }

    /// Fails if the file, which is one JSON object, has a nested value that could be the rows.
    pub(super) fn check_wrapper(&self) -> Result<()> {
        let help = "import the array alone, as `jq .KEY` prints it, or keep it as text with --text";
        self.tallies.iter().enumerate().try_for_each(|(field, tally)| match &tally.words.first {
            Some(value) if value.text.starts_with(['[', '{']) => {
                Err(self.ambiguous(field, value, "the rows or one value", help))
            }
            _ => Ok(()),
        })
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn is_usual(name: &str) -> bool {
    // `ID` alone is also a state and a country.
    let is_id = name == "id";
    let name = name.to_lowercase().replace('_', " ");
    is_id
        || is_among(&name, USUAL_NAMES)
        || [" name", " id", " code"].iter().any(|ending| name.ends_with(ending))
}

/// Whether `name` is spelled like a column's values, and as no word is.
fn is_like(name: &str, tally: &Tally) -> bool {
    match Spelling::of(name, &Format::default()) {
        // As in `country,2019,2020`.
        _ if is_year(name) => tally.number.by[0].is_some_and(|it| it.least_whole == 4),
        Spelling::Number(_) => tally.numbers.count > 0,
        Spelling::Time(_) => tally.times.count > 0,
        Spelling::Boolean => tally.booleans.count > 0,
        // A mail address, or a phone number.
        Spelling::Other => {
            name.contains('@') && name.contains('.')
                || name.contains(char::is_numeric)
                    && !name.contains(char::is_alphabetic)
                    && tally.words.count > 0
        }
    }
}
