//! Whether 1,234 is over a thousand, and whether 03/04/2020 is in March.
//!
//! A column's own values decide first, and then the file's other columns. Where neither does, the
//! file is refused.

use oubliette_protocol::Result;

use super::{Category, Reading};
use crate::survey::Survey;
use crate::tally::{Example, Tally};

const POINT: usize = 0;
const COMMA: usize = 1;
const LIST: &str = "a number or a list";

impl Survey {
    pub(super) fn settle_conventions(&self, readings: &mut [Option<Reading>]) -> Result<()> {
        let shown = |category, only_way: fn(&Tally) -> Option<usize>| {
            let columns = readings.iter().flatten().filter(|reading| reading.category == category);
            let ways: Vec<_> = columns.filter_map(|it| only_way(&self.tallies[it.field])).collect();
            [0, 1].map(|way| ways.contains(&way))
        };
        let marks = shown(Category::Number, |tally| tally.number.only_way());
        let orders = shown(Category::Time, |tally| tally.time.only_way());
        for reading in readings.iter_mut().flatten() {
            reading.way = match reading.category {
                Category::Number => self.mark(reading, marks)?,
                Category::Time => self.order(reading, orders)?,
                _ => 0,
            };
        }
        Ok(())
    }

    /// `shown` says, of each mark, whether some column can be read only by that.
    fn mark(&self, reading: &Reading, shown: [bool; 2]) -> Result<usize> {
        let evidence = &self.tallies[reading.field].number;
        let delimiter = self.header.delimiter;
        // Whoever separates fields by commas writes a decimal point, as JSON does.
        let is_point_file = matches!(delimiter, None | Some(b','));
        let is_open = reading.ty.is_none() && !reading.is_named && self.format.decimal.is_none();
        let may_be_items =
            is_open && evidence.by[POINT].is_some_and(|it| it.has_commas && !it.is_no_list);
        let is_usual =
            |it: &Example| it.text.contains('.') || reading.ty.is_some_and(|ty| ty.is_integer());
        let (example, readings) = match (&evidence.against, &evidence.open, shown) {
            // Only semicolons between fields are a sign of decimal commas.
            ([Some(it), None], ..) if is_open && (delimiter != Some(b';') || shown[POINT]) => {
                (it, LIST)
            }
            ([None, Some(it)], ..) | ([None, None], Some(it), [true, false]) if may_be_items => {
                (it, LIST)
            }
            ([None, None], Some(_), [true, false]) => return Ok(POINT),
            ([None, None], Some(_), [false, true]) if !self.header.is_typed => return Ok(COMMA),
            ([None, None], Some(it), _) if !(is_point_file && is_usual(it)) => {
                (it, "thousands or a fraction")
            }
            _ => return Ok(evidence.only_way().unwrap_or(POINT)),
        };
        let help =
            "pass --decimal point or --decimal comma, or keep the column as text with --text";
        Err(self.ambiguous(reading.field, example, readings, help))
    }

    fn order(&self, reading: &Reading, shown: [bool; 2]) -> Result<usize> {
        let tally = &self.tallies[reading.field];
        let way = tally.time.only_way().unwrap_or(usize::from(shown[1]));
        let hints = tally.time.by[way].unwrap_or_default();
        let is_year_open = hints.has_open_order && !hints.has_year_last;
        let (example, readings) = match (&tally.time.against, &tally.time.open, &tally.times.first)
        {
            _ if self.format.date_order.is_some() => return Ok(way),
            ([None, None], Some(open), _) if shown[0] == shown[1] => {
                (open, "day first or month first")
            }
            (.., Some(first)) if is_year_open => (first, "year first or year last"),
            _ => return Ok(way),
        };
        let help = "pass --date-order dmy, mdy or ymd, or keep the column as text with --text";
        Err(self.ambiguous(reading.field, example, readings, help))
    }
}
