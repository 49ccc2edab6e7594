//! The narrowest types that lose nothing of a file.

use oubliette_protocol::limits::MAX_PRECISION;
use oubliette_protocol::{Result, Type};

use super::{Category, Reading};
use crate::DecimalMark;
use crate::spelling::NumberShape;
use crate::survey::Survey;
use crate::tally::Tally;

/// The digits of `123 456 789`.
const LEAST_GROUPED_CODE: u16 = 9;

impl Survey {
    /// What a new column holds.
    pub(super) fn category(&mut self, field: usize) -> Category {
        let tally = &self.tallies[field];
        let (mut category, mut note) = self.category_of_values(tally);
        let has_bare = tally.has_bare_value || tally.missing[0] & self.missing.not_a_number != 0;
        if category != Category::Text && !self.quotes_by_habit && !has_bare {
            category = Category::Text;
            note = Some("read as text, since the values are in quotes; see --ignore-quotes".into());
        }
        note.into_iter().for_each(|note| self.note(field, note));
        category
    }

    fn category_of_values(&self, tally: &Tally) -> (Category, Option<String>) {
        let mut categories = [
            (&tally.words, Category::Text, ""),
            (&tally.booleans, Category::Boolean, "true or false"),
            (&tally.times, Category::Time, "a date"),
            (&tally.numbers, Category::Number, "a number"),
        ];
        categories.sort_by_key(|(seen, ..)| seen.count);
        let [.., (others, ..), (most, category, noun)] = categories;
        let cause = match (category, &most.first, &others.first) {
            (_, None, _) if self.has_nan(tally) => return (Category::Number, None),
            (Category::Text, ..) | (_, None, _) => return (Category::Text, None),
            // `f` alone may as well be a sex or a grade.
            (Category::Boolean, ..) if !tally.has_clear_boolean => return (Category::Text, None),
            (.., Some(odd)) => format!("{odd} is not {noun}; see --null and --header-rows 2"),
            _ if let Some([one, other]) = tally.number.conflict().or(tally.time.conflict()) => {
                format!("{one} and {other} have different decimal marks, or different orders")
            }
            _ => return (if holds_codes(tally) { Category::Text } else { category }, None),
        };
        (Category::Text, Some(format!("read as text, since {cause}")))
    }

    fn has_nan(&self, tally: &Tally) -> bool {
        (tally.missing[0] | tally.missing[1]) & self.missing.not_a_number != 0
    }

    /// Gives a new column its type, unless it is text, and notes what the type will change.
    pub(super) fn settle_type(&mut self, reading: &mut Reading) -> Result<()> {
        let (field, category) = (reading.field, reading.category);
        let (tally, is_new) = (&self.tallies[field], reading.ty.is_none());
        let shape = tally.number.by[reading.way].unwrap_or_default();
        let hints = tally.time.by[reading.way].unwrap_or_default();
        reading.ty = reading.ty.or(match category {
            Category::Boolean => Some(Type::Boolean),
            Category::Number => number_type(shape, self.has_nan(tally)),
            Category::Time if hints.is_too_fine || hints.has_zone && hints.lacks_zone => None,
            Category::Time if hints.has_zone => Some(Type::Timestamptz),
            Category::Time => Some(if hints.has_clock { Type::Timestamp } else { Type::Date }),
            Category::Text | Category::Other => None,
        });
        reading.category = reading.ty.map_or(Category::Text, Category::of);
        let keeps_places = matches!(reading.ty, Some(Type::Numeric { scale, .. })
            if [shape.least_scale, shape.scale] == [u16::from(scale); 2]);
        let drops_zeros = reading.category == Category::Number
            && self.header.delimiter.is_some()
            && shape.padded_scale > 0
            && !keeps_places;
        // A table that gives a column its places has said what they mean.
        let has_places = !is_new && !reading.ty.is_some_and(|ty| ty.is_float());
        let may_be_codes = holds_codes(tally)
            || shape.has_bare_exponent && shape.scale == 0
            || drops_zeros && !has_places && !self.explains_zeros(shape, tally);
        let respelled = tally.spellings[reading.way].respelled().filter(|_| !has_places);
        let code = respelled.or(tally.numbers.first.as_ref().filter(|_| may_be_codes));
        if let (Category::Number, false, Some(code)) = (category, reading.is_named, code) {
            let help = "the column has values such as 007, 1.10, 250.0 or 12E3, each another \
                        spelling of a number: name it with --number, or with --text in a new table";
            return Err(self.ambiguous(field, code, "a code or a number", help));
        }
        let rounds = matches!(reading.ty, Some(Type::Numeric { scale, .. }) if shape.needed_scale > scale.into());
        if let (true, false, Some(first)) = (rounds, reading.is_named, &tally.numbers.first) {
            let help = "some values have more places than the column: name it with --number to \
                        round them, or change its type to NUMERIC with ALTER TABLE";
            return Err(self.ambiguous(field, first, "rounded with its column, or kept", help));
        }
        let note = match reading.ty {
            None if hints.has_zone && hints.lacks_zone => {
                "read as text, since only some times have a zone"
            }
            None if category != Category::Text => {
                "read as text, since no other type holds every digit"
            }
            _ if rounds => "values are rounded to the column's scale",
            Some(Type::Timestamp | Type::Timestamptz) if hints.is_too_fine => {
                "times are rounded to microseconds"
            }
            Some(Type::Timestamptz) if hints.lacks_zone => "times without a zone are read as UTC",
            _ => match category {
                Category::Number if drops_zeros && reading.ty != Some(Type::AnyNumeric) => {
                    "zeros that end a fraction count for nothing, so 250.0 and 250 are one value; \
                     --text keeps a new column as written"
                }
                Category::Text if tally.has_padding => {
                    "spaces around text are kept; --trim drops them"
                }
                _ => return Ok(()),
            },
        };
        self.note(field, note);
        Ok(())
    }

    /// Whether the zeros that end fractions are just how the numbers were printed.
    fn explains_zeros(&self, shape: NumberShape, tally: &Tally) -> bool {
        // The user has spoken of a column that cannot be read without --decimal.
        let is_answered = self.format.decimal.is_some_and(|mark| {
            shape.padded_scale == 3
                || mark == DecimalMark::Comma && self.header.delimiter != Some(b';')
        });
        // Versions have 1.10 beside 1.9.
        let least = shape.least_places.map_or(0, u16::from);
        is_answered || shape.padded_scale <= least && (tally.numbers.count > 1 || least == 1)
    }
}

/// Whether the numbers are names of things: `007`, `+4420`, `555 123 456` or `192.168.100.200`.
fn holds_codes(tally: &Tally) -> bool {
    let shape = tally.number.by[tally.number.only_way().unwrap_or(0)].unwrap_or_default();
    let is_long = shape.whole == shape.least_whole && shape.whole >= LEAST_GROUPED_CODE;
    shape.is_code || shape.has_gaps && shape.scale == 0 && is_long
}

fn number_type(shape: NumberShape, has_nan: bool) -> Option<Type> {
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
    match shape {
        NumberShape { is_no_integer: false, .. } if is_finite => Some(Type::BigInt),
        NumberShape { is_no_double: true, .. } => exact,
        // Many languages print a float as 1.0, but not as 1.50. And 250.0 may be a diagnosis.
        NumberShape { padded_scale: 2.., .. } if is_fixed => exact.or(Some(Type::Double)),
        NumberShape { padded_scale: 2.., scale: ..=3, has_exponent: false, .. }
        | NumberShape { padded_scale: 1.., scale: ..=3, least_whole: 3, whole: 3, .. }
            if exact.is_some() =>
        {
            Some(Type::AnyNumeric)
        }
        _ => Some(Type::Double),
    }
}
