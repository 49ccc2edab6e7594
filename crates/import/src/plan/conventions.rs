//! Whether 1,234 is over a thousand, and whether 03/04/2020 is in March.
//!
//! A column's own values decide first, and then the file's other columns. Where neither does, the
//! custom of such files is followed and noted, and where there is no custom the file is refused.

use oubliette_protocol::{Failure, Result, quote};

use super::{Planner, Sort, Target};
use crate::malformed;
use crate::tally::{Example, Tally};

const POINT: usize = 0;
const COMMA: usize = 1;
const DAY_FIRST: usize = 0;

impl Planner {
    pub(super) fn settle_conventions(&mut self, targets: &mut [Option<Target>]) -> Result<()> {
        let shown = |sort, only_way: fn(&Tally) -> Option<usize>| {
            let columns = targets.iter().flatten().filter(|target| target.sort == sort);
            let ways: Vec<_> =
                columns.filter_map(|it| only_way(&self.survey.tallies[it.field])).collect();
            [0, 1].map(|way| ways.contains(&way))
        };
        let marks = shown(Sort::Number, |tally| tally.number.only_way());
        let orders = shown(Sort::Time, |tally| tally.time.only_way());
        for target in targets.iter_mut().flatten() {
            let note = match target.sort {
                Sort::Number => self.settle_mark(target, marks)?,
                Sort::Time => self.settle_order(target, orders)?,
                _ => None,
            };
            note.into_iter().for_each(|note| self.note(target.field, note));
        }
        Ok(())
    }

    /// `shown` says, of each mark, whether some column can be read only by that.
    fn settle_mark(&self, target: &mut Target, shown: [bool; 2]) -> Result<Option<String>> {
        let evidence = &self.survey.tallies[target.field].number;
        let delimiter = self.survey.header.delimiter;
        let is_usually_point = matches!(delimiter, None | Some(b','));
        if let Some(way) = evidence.only_way() {
            target.way = way;
            // Among commas, "1,2" may well be a list.
            return Ok(match &evidence.against[POINT] {
                Some(example) if is_usually_point && target.ty.is_none() && shown[POINT] => {
                    target.sort = Sort::Text;
                    Some(format!(
                        "read as text, since {example} is not written like the file's other numbers"
                    ))
                }
                Some(example) if is_usually_point && target.ty.is_none() => Some(format!(
                    "{example} is read as a number, with a comma as the decimal mark; \
                     --text keeps a column as text"
                )),
                _ => None,
            });
        }
        let Some(example) = evidence.open.as_ref().filter(|_| evidence.conflict().is_none()) else {
            return Ok(None);
        };
        let has_point = example.text.contains('.');
        let is_integer = target.ty.is_some_and(|ty| ty.is_integer());
        let (way, is_sure) = match (shown, delimiter) {
            (_, None) if has_point => (POINT, true),
            ([true, false], _) => (POINT, true),
            ([false, true], _) => (COMMA, !is_usually_point),
            (_, Some(b';')) if has_point && is_integer => (COMMA, false),
            (_, Some(b',' | b'\t' | b'|')) if has_point || is_integer => (POINT, false),
            _ => {
                let question = "could have a decimal mark or a separator of thousands";
                let help = "pass --decimal point or --decimal comma, or keep the column as text with --text";
                return Err(self.ambiguous(target, example, question).with_help(help));
            }
        };
        target.way = way;
        let [ours, other] = [way, 1 - way].map(|way| ["point", "comma"][way]);
        Ok((!is_sure).then(|| {
            format!("{example} is read with a {ours} as the decimal mark; --decimal {other} does otherwise")
        }))
    }

    fn settle_order(&self, target: &mut Target, shown: [bool; 2]) -> Result<Option<String>> {
        let evidence = &self.survey.tallies[target.field].time;
        let (Some(example), [None, None]) = (&evidence.open, &evidence.against) else {
            target.way = evidence.only_way().unwrap_or(DAY_FIRST);
            return Ok(None);
        };
        if shown[0] != shown[1] {
            target.way = usize::from(shown[1]);
            return Ok(None);
        }
        if evidence.by[DAY_FIRST].is_some_and(|hints| !hints.lacks_custom) {
            return Ok(Some(format!(
                "{example} is read with the day first; --date-order mdy does otherwise"
            )));
        }
        let help =
            "pass --date-order dmy or --date-order mdy, or keep the column as text with --text";
        let question = "could have the day or the month first";
        Err(self.ambiguous(target, example, question).with_help(help))
    }

    fn ambiguous(&self, target: &Target, example: &Example, question: &str) -> Failure {
        let failure = malformed(format!("{} is ambiguous: it {question}", quote(&example.text)));
        self.survey.header.place(&self.survey.name, example.line, target.field, failure)
    }
}
