//! The narrowest types that lose nothing of a file.

use oubliette_protocol::Type;
use oubliette_protocol::limits::MAX_PRECISION;

use super::{Planner, Sort, Target};
use crate::spelling::{DEFAULT_FIRST_YEAR, Kind, Shape, Spelling, Spellings};
use crate::tally::Tally;
use crate::writer::name_needs_quotes;

const LEAST_TEXT_WIDTH: usize = 16;
/// What widths are multiples of, where powers of two would make a row too wide.
const TIGHT_STEP: usize = 1024;
/// The length of `123 456 789`.
const LEAST_GROUPED_CODE: usize = 11;
/// A spreadsheet counts days from 1900.
const DAY_NUMBER_DIGITS: u16 = 5;

impl Planner {
    /// What a new column holds.
    pub(super) fn sort(&mut self, field: usize) -> Sort {
        let (sort, note) = self.sort_of_values(&self.survey.tallies[field]);
        let (survey, tally) = (&self.survey, &self.survey.tallies[field]);
        let is_all_quoted = !survey.quotes_by_habit
            && !tally.has_bare_value
            && !tally.missing[0].meets(survey.missing.not_a_number());
        if is_all_quoted && (tally.has_quoted_value || survey.header.quoted.contains(&field)) {
            if sort != Sort::Text {
                let note = "read as text, since the values are in quotes; \
                            --ignore-quotes reads them as if they were not";
                self.note(field, note);
            }
            return Sort::Text;
        }
        // An export marks such text by quotes around the name, which this name has anyway.
        if is_all_quoted
            && sort != Sort::Text
            && survey.header.delimiter.is_some()
            && name_needs_quotes(&survey.header.names.written[field])
        {
            let note = "not read as text, though every value is in quotes; \
                        --text keeps a column as text";
            self.note(field, note);
        }
        note.into_iter().for_each(|note| self.note(field, note));
        sort
    }

    fn sort_of_values(&self, tally: &Tally) -> (Sort, Option<String>) {
        let mut sorts = [
            (&tally.words, Sort::Text, ""),
            (&tally.booleans, Sort::Boolean, "true or false"),
            (&tally.times, Sort::Time, "a date"),
            (&tally.numbers, Sort::Number, "a number"),
        ];
        sorts.sort_by_key(|(seen, ..)| seen.count);
        let [.., (others, ..), (most, sort, noun)] = sorts;
        let text = |note| (Sort::Text, Some(note));
        if most.count == 0 {
            let has_nan =
                (tally.missing[0] | tally.missing[1]).meets(self.survey.missing.not_a_number());
            return (if has_nan { Sort::Number } else { Sort::Text }, None);
        }
        match (sort, &others.first) {
            (Sort::Text, _) => match most.first.as_ref().filter(|first| has_unit(&first.text)) {
                Some(first) => text(format!(
                    "read as text, since {first} has a unit; remove units to get numbers"
                )),
                None => (Sort::Text, None),
            },
            (Sort::Boolean, Some(_)) if !tally.has_clear_boolean => (Sort::Text, None),
            (_, Some(odd))
                if odd.is_in_first_row
                    && others.count == 1
                    && most.count > 1
                    && self.survey.header.delimiter.is_some() =>
            {
                text(format!(
                    "read as text, only because of line {}; if that is part of the header, \
                     pass --header-rows 2, and if it stands for no value, name it with --null",
                    odd.line
                ))
            }
            (_, Some(odd)) => text(format!(
                "read as text, since {odd} is not {noun}; if it stands for no value, name it with --null"
            )),
            (Sort::Boolean, None) if !tally.has_clear_boolean => {
                (sort, Some("\"f\" is read as false; --text keeps a column as text".to_owned()))
            }
            (Sort::Number, None) if let Some([one, other]) = tally.number.conflict() => {
                text(format!("read as text, since {one} and {other} have different decimal marks"))
            }
            (Sort::Time, None) if let Some([one, other]) = tally.time.conflict() => text(format!(
                "read as text, since {one} and {other} have day and month in different orders"
            )),
            (Sort::Number, None) if holds_codes(tally) => (Sort::Text, None),
            _ => (sort, None),
        }
    }

    /// Gives a new column its type, unless it is text, and notes what an old one's will change.
    pub(super) fn settle_type(&mut self, target: &mut Target) {
        let (survey, field) = (&self.survey, target.field);
        let tally = &survey.tallies[field];
        let shape = tally.number.by[target.way].unwrap_or_default();
        let hints = tally.time.by[target.way].unwrap_or_default();
        let has_nan = (tally.missing[0] | tally.missing[1]).meets(survey.missing.not_a_number());
        let mut notes = Vec::new();
        let is_new = target.ty.is_none();
        if is_new {
            target.ty = match target.sort {
                Sort::Boolean => Some(Type::Boolean),
                Sort::Number => number_type(shape, has_nan),
                Sort::Time if hints.is_too_fine => None,
                Sort::Time => Some(if hints.has_clock { Type::Timestamp } else { Type::Date }),
                Sort::Text => None,
            };
            if target.ty.is_none() && target.sort != Sort::Text {
                notes.push("read as text, since no other type holds every digit".to_owned());
                target.sort = Sort::Text;
            }
        }
        match target.ty {
            Some(ty @ Type::Numeric { scale, .. }) if shape.needed_scale > scale.into() => {
                notes.push(format!("some values are rounded to fit {ty}"));
            }
            Some(Type::Timestamp) if hints.is_too_fine => {
                notes.push("some times are rounded to the microsecond".to_owned());
            }
            _ => {}
        }
        if target.sort == Sort::Number && holds_codes(tally) {
            notes.push(
                "values that look like codes, as 007 does, are stored as the table's numbers; \
                 a text column keeps them as written"
                    .into(),
            );
        }
        if target.sort == Sort::Number && shape.has_bare_exponent {
            notes.push(
                "values are read as numbers in which 12E3 is 12000; \
                 --text keeps a new column as written"
                    .into(),
            );
        }
        if target.sort == Sort::Time && hints.has_zone {
            notes.push(
                "times with a zone are stored in UTC; --text keeps a new column as written".into(),
            );
        }
        if target.sort == Sort::Time && hints.has_short_year && survey.format.first_year.is_none() {
            notes.push(format!(
                "years of two digits are read as the last part of a date, and as {DEFAULT_FIRST_YEAR} \
                 to {}; --date-order and --first-year change that",
                DEFAULT_FIRST_YEAR + 99
            ));
        }
        if is_new
            && target.sort == Sort::Number
            && shape.whole == DAY_NUMBER_DIGITS
            && names_a_date(&survey.header.names.folded[field])
        {
            notes.push(
                "read as numbers; if they are a spreadsheet's days, save them as dates".into(),
            );
        }
        if target.sort == Sort::Text && tally.has_padding {
            notes.push("spaces around text are kept; --trim drops them".to_owned());
        }
        notes.into_iter().for_each(|note| self.note(field, note));
    }
}

/// Whether `text` is an amount with the sign of a currency, or of a percentage.
fn has_unit(text: &str) -> bool {
    let amount = text.replace(['$', '€', '£', '¥', '%'], "");
    matches!(Spellings::default().read(&amount), Spelling::Number(_))
}

fn names_a_date(name: &str) -> bool {
    let mut words = name.split(|character: char| !character.is_alphabetic());
    words.any(|word| ["date", "datetime", "datum", "day", "dob"].contains(&word))
}

/// Whether the numbers are names of things: `007`, `+4420`, `555 123 456` or `192.168.100.200`.
fn holds_codes(tally: &Tally) -> bool {
    let shape = tally.number.by[tally.number.only_way().unwrap_or(0)].unwrap_or_default();
    let is_long = tally.fixed_length().is_some_and(|length| length >= LEAST_GROUPED_CODE);
    shape.is_code || shape.has_gaps && shape.scale == 0 && is_long
}

fn number_type(shape: Shape, has_nan: bool) -> Option<Type> {
    let is_finite = !has_nan && !shape.is_infinite;
    let is_fixed = shape.scale == shape.least_scale && !shape.has_exponent;
    // The host learns the scale. One that all values have says nothing of any, but another does.
    let scale = if is_fixed || shape.scale == 0 {
        shape.scale.into()
    } else {
        u32::from(shape.scale).next_power_of_two()
    };
    let exact = (is_finite && u32::from(shape.whole) + scale <= MAX_PRECISION.into())
        .then(|| Type::numeric(MAX_PRECISION, scale as u8));
    match shape.kind {
        Kind::ShortInteger | Kind::LongInteger if is_finite => Some(Type::BigInt),
        // Many languages print a float as 1.0, but 1.50 was written to a fixed number of places.
        Kind::Double if is_fixed && shape.scale > 1 && shape.has_final_zero => {
            exact.or(Some(Type::Double))
        }
        Kind::ShortInteger | Kind::Double => Some(Type::Double),
        Kind::LongInteger | Kind::Exact => exact,
    }
}

/// The host learns widths, so they are rounded up.
pub(super) fn text_type(longest: usize, is_tight: bool) -> Type {
    let longest = longest.max(LEAST_TEXT_WIDTH);
    let tight = if is_tight { longest.next_multiple_of(TIGHT_STEP) } else { usize::MAX };
    Type::Varchar(longest.next_power_of_two().min(tight) as u16)
}
