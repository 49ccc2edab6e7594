//! Which words are NULL in which columns.
//!
//! Among numbers or dates, `NA` can be nothing else. Among text it may be sodium or Namibia.

use super::{Category, Reading};
use crate::spelling::Words;
use crate::survey::Survey;

impl Survey {
    /// The words that stand for NULL in a column that is not text.
    pub(super) fn among_values(&self, reading: &Reading) -> Words {
        let [bare, quoted] = self.tallies[reading.field].missing;
        match reading.ty {
            _ if reading.category == Category::Text => 0,
            Some(ty) if ty.is_float() => (bare | quoted) & !self.missing.not_a_number,
            _ => bare | quoted,
        }
    }

    /// The file has the words that are `proven` among its numbers or dates.
    pub(super) fn settle_nulls(&mut self, reading: &mut Reading, proven: Words) {
        let (missing, tally) = (&self.missing, &self.tallies[reading.field]);
        let [bare, quoted] = tally.missing;
        let ignores_quotes = reading.category != Category::Text
            || self.quotes_all
            || self.format.ignore_quotes
            || self.header.is_typed && missing.is_given;
        let seen = if ignores_quotes { bare | quoted } else { bare };
        let has_other_nulls = tally.has_empty[0] || self.quotes_all && tally.has_empty[1];
        let nulls = match reading.category {
            Category::Text if self.quotes_text && !ignores_quotes => bare,
            Category::Text if has_other_nulls => seen & missing.certain,
            Category::Text => seen & (missing.certain | missing.plain & proven),
            _ => self.among_values(reading),
        };
        let name = &self.header.names.folded[reading.field];
        for word in missing.spell(seen).filter(|_| !missing.is_given) {
            let note = match missing.find(word).is_some_and(|word| word & nulls != 0) {
                true => {
                    "is read as NULL; --null names the words that are, and --null '' none".into()
                }
                false => format!("is kept as a value; --null '{word}' makes it NULL"),
            };
            self.header.notes.on_column(name, format!("{word:?} {note}"));
        }
        reading.nulls = [nulls, if ignores_quotes { nulls } else { 0 }];

        let is_shown = self.quotes_all && !self.missing.is_given && !self.format.ignore_quotes;
        if is_shown && reading.category == Category::Text && tally.has_empty[1] {
            let note =
                "\"\" is read as NULL, since every field is in quotes; --null '' keeps it as text";
            self.note(reading.field, note);
        }
        reading.quoted_empty_is_null = is_shown || self.format.ignore_quotes;
    }
}
