//! The narrowest types that lose nothing of a file.

use oubliette_protocol::limits::{MAX_PRECISION, MAX_TEXT_WIDTH};
use oubliette_protocol::{
    Column, Date, Failure, Numeral, Result, SqlState, TableSchema, Timestamp, Type,
};

use crate::Inferred;
use crate::records::Records;

const LEAST_TEXT_WIDTH: usize = 16;
const ROWS_PER_REPORT: u64 = 4096;

pub(crate) fn infer(mut records: Records, progress: &mut dyn FnMut(u64)) -> Result<Inferred> {
    let mut guesses = vec![Guess::default(); records.names.len()];
    let mut rows = 0_u64;
    while records.advance()? {
        let record = records.record()?;
        for (field, guess) in guesses.iter_mut().enumerate() {
            match record.get(field).as_deref() {
                None | Some("") => {}
                Some(text) if text.len() <= MAX_TEXT_WIDTH.into() => guess.admit(text),
                Some(text) => {
                    let message = format!(
                        "{} bytes are over the limit of {MAX_TEXT_WIDTH} for text",
                        text.len()
                    );
                    return Err(
                        records.at_field(field, Failure::new(SqlState::STRING_TOO_LONG, message))
                    );
                }
            }
        }
        rows += 1;
        if rows.is_multiple_of(ROWS_PER_REPORT) {
            progress(records.position());
        }
    }
    progress(records.position());
    let columns =
        records.names.iter().zip(guesses).map(|(name, guess)| Column::new(name, guess.ty()));
    let schema = TableSchema::new("file", columns.collect());
    schema.check().map_err(|failure| records.in_file(failure))?;
    Ok(Inferred { columns: schema.columns, rows })
}

/// What the values of one column have been so far.
#[derive(Clone, Copy, Default)]
struct Guess {
    kind: Kind,
    longest: usize,
    /// The most digits before and after the point in any number.
    whole: u64,
    scale: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    #[default]
    Empty,
    /// Only `f`, which is false beside a `t`, and otherwise just a letter.
    LetterF,
    Boolean,
    Date,
    Timestamp,
    /// An integer that a double holds too.
    ShortInteger,
    /// An integer that a double would round.
    LongInteger,
    Double,
    /// A number that neither a `BIGINT` nor a double holds.
    Exact,
    Text,
}

impl Guess {
    fn admit(&mut self, text: &str) {
        self.longest = self.longest.max(text.len());
        if self.kind != Kind::Text {
            let kind = self.number(text).unwrap_or_else(|| word_or_time(text));
            self.kind = self.kind.join(kind);
        }
    }

    /// The kind of `text` as a number, unless it is none, or a code such as `007` or `+4420`.
    fn number(&mut self, text: &str) -> Option<Kind> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        if matches!(unsigned.as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..]) {
            return None;
        }
        let numeral = Numeral::parse(text)?;
        self.whole = self.whole.max(numeral.whole_digits());
        self.scale = self.scale.max(numeral.scale());
        let is_integer = unsigned.bytes().all(|byte| byte.is_ascii_digit());
        let is_short = unsigned.len() <= f64::DIGITS as usize;
        Some(match is_integer {
            true if is_short => Kind::ShortInteger,
            true if text.parse::<i64>().is_ok() => Kind::LongInteger,
            false if is_short && !unsigned.contains(['e', 'E']) => Kind::Double,
            false if survives_as_double(unsigned) => Kind::Double,
            _ => Kind::Exact,
        })
    }

    fn ty(self) -> Type {
        // The host learns widths and scales, so both are rounded up.
        let scale = if self.scale == 0 { 0 } else { self.scale.next_power_of_two() };
        match self.kind {
            Kind::Boolean => Type::Boolean,
            Kind::Date => Type::Date,
            Kind::Timestamp => Type::Timestamp,
            Kind::ShortInteger | Kind::LongInteger => Type::BigInt,
            Kind::Double => Type::Double,
            Kind::Exact if self.whole + scale <= MAX_PRECISION.into() => {
                Type::numeric(MAX_PRECISION, scale as u8)
            }
            Kind::Empty | Kind::LetterF | Kind::Exact | Kind::Text => {
                Type::Varchar(self.longest.max(LEAST_TEXT_WIDTH).next_power_of_two() as u16)
            }
        }
    }
}

impl Kind {
    /// The kind that holds the values of both.
    fn join(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::LongInteger, Self::Double) => Self::Exact,
            (Self::LetterF, wider @ Self::Boolean) | (Self::Date, wider @ Self::Timestamp) => wider,
            (narrower, wider)
                if narrower == wider
                    || narrower == Self::Empty
                    || narrower >= Self::ShortInteger =>
            {
                wider
            }
            _ => Self::Text,
        }
    }
}

fn word_or_time(text: &str) -> Kind {
    let is_iso = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', ..]);
    match text {
        "f" => Kind::LetterF,
        "t" => Kind::Boolean,
        _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => {
            Kind::Boolean
        }
        _ if is_iso && text.len() == "YYYY-MM-DD".len() && text.parse::<Date>().is_ok() => {
            Kind::Date
        }
        _ if is_iso
            && text.len() <= "YYYY-MM-DD HH:MM:SS.ffffff".len()
            && text.parse::<Timestamp>().is_ok() =>
        {
            Kind::Timestamp
        }
        _ => Kind::Text,
    }
}

/// Whether the nearest double, printed to as many digits, gives the digits of `numeral` back.
fn survives_as_double(numeral: &str) -> bool {
    const MOST_DIGITS: usize = 17;
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace('.', "").trim_matches('0').to_owned()
    };
    let written = digits(numeral);
    match written.len() {
        0 => true,
        count @ 1..=MOST_DIGITS => numeral
            .parse::<f64>()
            .is_ok_and(|value| digits(&format!("{value:.*e}", count - 1)) == written),
        _ => false,
    }
}
