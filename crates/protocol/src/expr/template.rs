//! The templates of `TO_CHAR`, `TO_DATE` and `TO_TIMESTAMP`, as they travel in a `BYTEA` parameter.

/// What an [`Item`] stands for. The names come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Part {
    Nothing,
    Year,
    ShortYear,
    IsoYear,
    Century,
    Quarter,
    Month,
    WeekOfYear,
    IsoWeek,
    WeekOfMonth,
    DayOfYear,
    Day,
    DayOfWeek,
    IsoDayOfWeek,
    JulianDay,
    Hour,
    ClockHour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    SecondOfDay,
    MonthName,
    DayName,
    Meridiem,
}

/// Some text and then a part of a time, in the template of a time.
#[derive(Clone, Copy, Debug)]
pub struct Item<B> {
    /// A [`Part`].
    pub part: B,
    /// In writing, the least digits of a number, or the most letters of a name. In reading, the most
    /// of either.
    pub length: B,
    /// Some of [`FILLED`], [`UPPER_FIRST`] and [`UPPER_REST`].
    pub style: B,
    /// What comes before the part, and then zeros.
    pub text: [B; ITEM_TEXT],
}

/// The most bytes of text in an [`Item`].
pub const ITEM_TEXT: usize = 5;
/// The bytes of an [`Item`], in the order of its fields.
pub const ITEM_BYTES: usize = 3 + ITEM_TEXT;
/// The most bytes that a [`Part`] is written in.
pub const PART_BYTES: usize = "Wednesday".len();
/// A name is filled with spaces to its length.
pub const FILLED: u8 = 1;
/// Its first letter is a capital.
pub const UPPER_FIRST: u8 = 2;
/// Its other letters are.
pub const UPPER_REST: u8 = 4;

impl<B: Copy> Item<B> {
    /// The item of these bytes.
    pub fn of([part, length, style, text @ ..]: [B; ITEM_BYTES]) -> Self {
        Self { part, length, style, text }
    }

    /// Its bytes.
    pub fn bytes(self) -> impl Iterator<Item = B> {
        [self.part, self.length, self.style].into_iter().chain(self.text)
    }
}

/// The digits that the template of a number has room for, before the point and after it.
pub const TEMPLATE_DIGITS: (u8, u8) = (24, 12);
/// The template of a number has two bytes for each of those digits: `9`, `0` or nothing, and then
/// the sign that follows it or nothing. Its last byte is a space if the number is filled with those.
pub const NUMBER_TEMPLATE_BYTES: u16 = 2 * (TEMPLATE_DIGITS.0 + TEMPLATE_DIGITS.1) as u16 + 1;
