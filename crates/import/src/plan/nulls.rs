//! Which words are NULL in which columns.
//!
//! Among numbers or dates, `NA` can be nothing else. Among text it may be Namibia or a name, so
//! there it is NULL only if the file shows that this is how it writes a missing value.

use super::{Planner, Sort, Target};
use crate::spelling::Words;

/// The longest codes of countries, states and the like, among which `NA` is one more.
const LONGEST_CODE: usize = 3;

impl Planner {
    /// The words that stand for NULL in some column that is not text.
    pub(super) fn proven_missing(&self, targets: &[Option<Target>]) -> Words {
        let typed = targets.iter().flatten().filter(|target| target.sort != Sort::Text);
        typed.fold(Words::NONE, |words, target| words | self.missing_among_values(target))
    }

    fn missing_among_values(&self, target: &Target) -> Words {
        let [bare, quoted] = self.survey.tallies[target.field].missing;
        match target.ty {
            Some(ty) if ty.is_float() => (bare | quoted) - self.survey.missing.not_a_number(),
            _ => bare | quoted,
        }
    }

    /// The words that are NULL in a column, without quotes and in them.
    pub(super) fn nulls(&mut self, target: &Target, proven: Words) -> [Words; 2] {
        let (survey, tally) = (&self.survey, &self.survey.tallies[target.field]);
        let (missing, [bare, quoted]) = (&survey.missing, tally.missing);
        let is_json = survey.header.delimiter.is_none();
        let ignores_quotes =
            survey.quotes_all || survey.format.ignore_quotes || is_json && missing.is_given;
        let (seen, nulls) = if target.sort == Sort::Text {
            let seen = if ignores_quotes { bare | quoted } else { bare };
            let has_other_nulls = tally.has_empty[0] || survey.quotes_all && tally.has_empty[1];
            let is_among_codes = tally.longest <= LONGEST_CODE && tally.fixed_length().is_some();
            let shown = match has_other_nulls {
                true => Words::NONE,
                false if is_among_codes => proven - missing.marks() - missing.codes(),
                false => proven - missing.marks(),
            };
            (seen - missing.marks(), seen & (missing.certain() | shown))
        } else {
            (bare | quoted, self.missing_among_values(target))
        };
        if !missing.is_given {
            let name = &survey.header.names.folded[target.field];
            for word in missing.spell(nulls) {
                let note = format!(
                    "{word:?} is read as NULL; --null names the words that are, and --null '' none"
                );
                self.notes.on_column(name, note);
            }
            for word in missing.spell(seen - nulls) {
                self.notes.on_column(
                    name,
                    format!("{word:?} is kept as a value; --null '{word}' makes it NULL"),
                );
            }
        }
        [nulls, if target.sort != Sort::Text || ignores_quotes { nulls } else { Words::NONE }]
    }

    pub(super) fn quoted_empty_is_null(&mut self, target: &Target) -> bool {
        let survey = &self.survey;
        let is_null = survey.format.ignore_quotes || survey.quotes_all && !survey.missing.is_given;
        if is_null
            && !survey.format.ignore_quotes
            && target.sort == Sort::Text
            && survey.tallies[target.field].has_empty[1]
        {
            let note =
                "\"\" is read as NULL, since every field is in quotes; --null '' keeps it as text";
            self.note(target.field, note);
        }
        is_null
    }
}
