//! `TO_CHAR`, `TO_DATE` and `TO_TIMESTAMP`, by a template that is a secret parameter. Every item of
//! it could be any part of a time, so each picks its own from all of them.

use std::array::from_fn;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::Type;
use oubliette_protocol::template::{FILLED, ITEM_BYTES, ITEM_TEXT, Item, PART_BYTES, Part};
use oubliette_protocol::template::{TEMPLATE_DIGITS, UPPER_FIRST, UPPER_REST};

use super::Kernel;
use super::calendar::{Civil, DAY, HOUR, MINUTE, Number, SECOND, date_of, div_rem, monday};
use super::gaps::Gaps;
use super::parse::INVALID;
use super::print::{count, write_digits};
use super::text::put_text;
use crate::Vector;
use crate::scalar::put;

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december",
];
const DAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const HALVES: [&str; 2] = ["am", "pm"];
/// The Julian day of 1970-01-01.
const JULIAN_EPOCH: i64 = 2_440_588;

/// Letters as a number, with five bits for each.
fn packed(name: &str) -> i64 {
    name.bytes().fold(0, |all, letter| all << 5 | i64::from(letter & 0x1F))
}

/// The name at this position, from its first letter in the top bits of [`PART_BYTES`] letters.
fn name(names: &[&str], position: Number) -> Number {
    let aligned = |name: &str| Number::new(packed(name) << (5 * (PART_BYTES - name.len())));
    (0..)
        .zip(names)
        .fold(Number::new(0), |found, (at, name)| position.equals(at).select(aligned(name), found))
}

/// The value of each [`Part`] of a timestamp.
fn parts(timestamp: Number) -> [(Part, Number); 24] {
    let (days, time) = div_rem::<DAY>(timestamp);
    let (Civil { year, month, day, day_of_year }, thursday) =
        (Civil::new(days), Civil::new(monday(days) + 3));
    let ((hour, rest), (seconds, micros)) = (div_rem::<HOUR>(time), div_rem::<SECOND>(time));
    let (weekday, week) = (div_rem::<7>(days + 4).1, |day: Number| div_rem::<7>(day + 6).0);
    [
        (Part::Year, year),
        (Part::ShortYear, div_rem::<100>(year).1),
        (Part::IsoYear, thursday.year),
        (Part::Century, div_rem::<100>(year + 99).0),
        (Part::Quarter, div_rem::<3>(month + 2).0),
        (Part::Month, month),
        (Part::WeekOfYear, week(day_of_year)),
        (Part::IsoWeek, week(thursday.day_of_year)),
        (Part::WeekOfMonth, week(day)),
        (Part::DayOfYear, day_of_year),
        (Part::Day, day),
        (Part::DayOfWeek, weekday + 1),
        (Part::IsoDayOfWeek, days - monday(days) + 1),
        (Part::JulianDay, days + JULIAN_EPOCH),
        (Part::Hour, hour),
        (Part::ClockHour, div_rem::<12>(hour + 11).1 + 1),
        (Part::Minute, div_rem::<MINUTE>(rest).0),
        (Part::Second, div_rem::<60>(seconds).1),
        (Part::Millisecond, div_rem::<1000>(micros).0),
        (Part::Microsecond, micros),
        (Part::SecondOfDay, seconds),
        (Part::MonthName, name(&MONTHS, month - 1)),
        (Part::DayName, name(&DAYS, weekday)),
        (Part::Meridiem, name(&HALVES, hour.at_least(12).to_word())),
    ]
}

fn items(template: &[Byte]) -> impl Iterator<Item = Item<Byte>> {
    template.as_chunks().0.iter().copied().map(Item::of)
}

fn is_name(item: Item<Byte>) -> Choice {
    item.part.at_least(Part::MonthName as u8)
}

/// A part as `item` writes it, with gaps.
fn written(item: Item<Byte>, value: Number) -> [Byte; PART_BYTES] {
    let has = |style: u8| (item.style & style).is_nonzero();
    let digits = count::<PART_BYTES>(value, item.length.cast());
    from_fn(|at| {
        let letter = (value >> (5 * (PART_BYTES - 1 - at)) as u32).cast::<u8>() & 0x1F;
        let case = has(if at == 0 { UPPER_FIRST } else { UPPER_REST })
            .select(Byte::new(0x40), Byte::new(0x60));
        let letter = letter.is_zero().select(Byte::new(b' ').only_if(has(FILLED)), letter | case);
        is_name(item).select(letter.only_if(item.length.greater(at as u8)), digits[at])
    })
}

impl Kernel<'_> {
    pub(super) fn write_time(self, operands: [&Vector; 2], ty: Type) -> Result<Vector> {
        let (mut text, mut gaps) = (Buffer::zeroed(ty.payload_width())?, Gaps::default());
        self.strict(operands, ty, None, |[time, template], present, cell| {
            let parts = parts(time.load(0));
            for (item, slot) in items(template).zip(text.chunks_exact_mut(ITEM_TEXT + PART_BYTES)) {
                let pick = |found, (part, value): &(Part, _)| {
                    item.part.equals(*part as u8).select(*value, found)
                };
                slot[..ITEM_TEXT].copy_from_slice(&item.text);
                slot[ITEM_TEXT..]
                    .copy_from_slice(&written(item, parts.iter().fold(Number::new(0), pick)));
            }
            gaps.close(&mut text);
            put_text(cell, present, &text);
            Choice::FALSE
        })
    }

    pub(super) fn read_time(self, operands: [&Vector; 2]) -> Result<Vector> {
        self.strict(operands, Type::Timestamp, INVALID, |[text, template], present, cell| {
            let mut reader = Reader::default();
            text.iter().chain(&[Byte::new(0)]).for_each(|byte| reader.take(*byte, template));
            let (time, wrong) = reader.time(template);
            put(cell, present, time);
            wrong
        })
    }

    pub(super) fn write_number(self, operands: [&Vector; 2], ty: Type) -> Result<Vector> {
        const WHOLE: usize = TEMPLATE_DIGITS.0 as usize;
        const DIGITS: usize = WHOLE + TEMPLATE_DIGITS.1 as usize;
        self.print_with_gaps(operands, ty, |[number, template]| {
            let (number, (places, fill)) = (number.load::<i128>(0), template.as_chunks::<2>());
            let (mut digits, fill) = ([Byte::new(0); DIGITS], fill[0]);
            write_digits(&mut digits, number.magnitude());
            let lacks_room =
                |(digit, [place, _]): (&Byte, &[Byte; 2])| digit.differs(b'0') & place.is_zero();
            let overflows =
                digits.iter().zip(places).map(lacks_room).fold(Choice::FALSE, |a, b| a | b);
            // Without filling, zeros that a 9 stands for go from the end of the fraction.
            let mut lasts = [Choice::TRUE; DIGITS + 1];
            lasts[DIGITS] = fill.is_nonzero() | overflows;
            for at in (WHOLE..DIGITS).rev() {
                lasts[at] = lasts[at + 1] | digits[at].differs(b'0') | places[at][0].equals(b'0');
            }
            let shows_fraction = lasts[WHOLE] & places[WHOLE][0].is_nonzero();
            let sign = number.is_negative().select(Byte::new(b'-'), fill);
            let (mut text, mut begun) = ([[Byte::new(0); 4]; DIGITS], Choice::FALSE);
            for (at, slot) in text.iter_mut().enumerate() {
                let ([place, after], is_unit) = (places[at], Choice::new(at == WHOLE - 1));
                let counts = digits[at].differs(b'0')
                    | place.equals(b'0')
                    | overflows
                    | (is_unit & !shows_fraction);
                let shows = (begun | counts) & place.is_nonzero();
                let digit = shows.select(overflows.select(Byte::new(b'#'), digits[at]), fill);
                let digit = digit.only_if(place.is_nonzero() & lasts[at]);
                let begins = (shows | is_unit) & !begun;
                begun |= begins;
                let after = begun.select(after, fill.only_if(after.is_nonzero()));
                *slot = [sign.only_if(begins & shows), digit, sign.only_if(begins & !shows), after];
            }
            from_fn::<_, { 4 * DIGITS }, _>(|at| text.as_flattened()[at])
        })
    }
}

/// The most items that can be read.
const READ_ITEMS: usize = 8;

/// Reads the parts of a time, each after spaces and perhaps one other sign.
#[derive(Default)]
struct Reader {
    /// The number of the item that is being read.
    at: Byte,
    has_separator: Choice,
    /// Its digits or letters so far, and how many they are.
    part: (Number, Byte),
    parts: [(Number, Byte); READ_ITEMS],
    wrong: Choice,
}

impl Reader {
    fn item(&self, template: &[Byte]) -> Item<Byte> {
        let items = (0..).zip(template.as_chunks::<ITEM_BYTES>().0).take(READ_ITEMS);
        let word = items.fold(Secret::new(0_u64), |found, (at, it)| {
            self.at.equals(at).select(it.load(0), found)
        });
        Item::of(from_fn(|at| (word >> (8 * at as u32)).cast()))
    }

    fn is_done(&self, item: Item<Byte>) -> Choice {
        item.part.equals(Part::Nothing as u8) & self.at.is_nonzero()
    }

    fn take(&mut self, byte: Byte, template: &[Byte]) {
        let (is_digit, is_letter) = ((byte - b'0').less(10), ((byte | 0x20) - b'a').less(26));
        let belongs =
            |item: Item<Byte>| is_name(item).select(is_letter, is_digit & item.part.is_nonzero());
        let item = self.item(template);
        let ends = self.part.1.is_nonzero() & (!belongs(item) | self.part.1.equals(item.length));
        for (at, part) in (0..).zip(&mut self.parts) {
            (ends & self.at.equals(at)).assign(part, self.part);
        }
        ends.assign(&mut self.part, Default::default());
        (self.at, self.has_separator) = (self.at + ends.to_word(), self.has_separator & !ends);

        let item = self.item(template);
        let (value, length) = self.part;
        let value = is_name(item)
            .select(value << 5 | (byte & 0x1F).cast(), value * 10 + (byte & 0x0F).cast());
        belongs(item).assign(&mut self.part, (value, length + 1));
        // PostgreSQL ignores what follows the last part.
        let is_other = !belongs(item) & (byte & !b' ').is_nonzero() & !self.is_done(item);
        let is_sign = !is_digit & !is_letter & byte.greater(b' ') & byte.less(0x7F);
        let separates = item.text[0].is_nonzero() & (is_sign | byte.equals(item.text[0]));
        self.wrong |= is_other & (self.has_separator | !separates);
        // PostgreSQL would skip this for the separator that the text lacks.
        self.wrong |=
            belongs(item) & length.is_zero() & item.text[0].greater(b'9') & !self.has_separator;
        self.has_separator |= is_other;
    }

    /// Also whether the text is no time.
    fn time(self, template: &[Byte]) -> (Number, Choice) {
        let find = |wanted: Part| {
            let parts = items(template).zip(self.parts);
            parts.fold(Default::default(), |found, (item, part)| {
                item.part.equals(wanted as u8).select(part, found)
            })
        };
        let has = |part: Part| find(part).1.is_nonzero();
        let or = |part: Part, otherwise: Number| has(part).select(find(part).0, otherwise);
        let among = |part: Part, names: &[&str], length: usize| {
            let spells = |name: &str| find(part).0.equals(packed(&name[..name.len().min(length)]));
            (1..).zip(names).fold(Number::new(0), |found, (at, name)| {
                spells(name).select(Number::new(at), found)
            })
        };
        let (zero, one) = (Number::new(0), Number::new(1));
        let is_short = items(template)
            .fold(Choice::FALSE, |any, item| any | (is_name(item) & item.length.equals(3)));
        let named = is_short.select(
            among(Part::MonthName, &MONTHS, 3),
            among(Part::MonthName, &MONTHS, PART_BYTES),
        );
        let month = or(Part::Month, has(Part::MonthName).select(named, one));
        let (short, short_digits) = find(Part::ShortYear);
        let short_year = short + short.less(70).select(Number::new(2000), Number::new(1900));
        let year = or(Part::Year, short_year.only_if(short_digits.is_nonzero()));
        let (date, no_day) = date_of([year, month, or(Part::Day, one)]);

        let (half, hour) =
            (among(Part::Meridiem, &HALVES, 2), or(Part::Hour, find(Part::ClockHour).0));
        let by_halves = has(Part::ClockHour) | has(Part::Meridiem);
        let no_hour = by_halves.select(hour.less(1) | hour.greater(12), hour.greater(23));
        let hour =
            by_halves.select(div_rem::<12>(hour).1 + Number::new(12).only_if(half.equals(2)), hour);
        let [minute, second] = [Part::Minute, Part::Second].map(|part| or(part, zero));
        let (fraction, places) =
            has(Part::Millisecond).select(find(Part::Millisecond), find(Part::Microsecond));
        let micros = (0..6).fold(fraction, |it, place| places.at_most(place).select(it * 10, it));
        let time = hour * HOUR as i64 + minute * MINUTE as i64 + second * SECOND as i64 + micros;
        let no_time = no_hour
            | minute.greater(59)
            | second.greater(59)
            | (has(Part::Meridiem) & half.is_zero());
        let is_long = short_digits.greater(2)
            | places.greater(has(Part::Millisecond).select(Byte::new(3), Byte::new(6)));
        (date * DAY as i64 + time, self.wrong | self.has_separator | no_day | no_time | is_long)
    }
}
