//! Whether what was read as the header is one. The host sees the names of columns, so a row of
//! data must not become them.

use oubliette_protocol::Result;

use crate::spelling::{Spelling, Spellings, is_year};
use crate::survey::Survey;
use crate::tally::{Example, Tally};

impl Survey {
    /// Fails if the header could be data.
    pub(super) fn check_header(&self) -> Result<()> {
        let Self { header, tallies, missing, .. } = self;
        let names = || header.names.written.iter().map(|name| name.trim());
        let has_years = names().filter(|name| is_year(name)).count() > 1;
        let (mut like_values, mut unlike) = (Vec::new(), 0);
        for (field, (name, tally)) in names().zip(tallies).enumerate() {
            let may_be_years =
                tally.number.by[0].is_some_and(|it| (it.least_whole, it.whole) == (4, 4));
            let is_period = has_years && is_year(name) && !may_be_years;
            if !is_period && is_like_values(name, tally) {
                like_values.push((field, Example::new(name, header.line)));
            } else if !name.is_empty() && missing.find(name).is_none() {
                unlike += usize::from(tally.words.count == 0 && tally.typed() > 0);
            }
        }
        // Where nothing shows a header, a lesser sign of data is enough. Blanks in the margins are
        // none, and pandas leaves the first name blank.
        let named = || names().enumerate().filter(|(_, it)| !it.is_empty()).map(|(at, _)| at);
        let inside = named().next().unwrap_or(0)..named().next_back().unwrap_or(0);
        let odd = names().zip(tallies).enumerate().find(|(at, (name, tally))| match *name {
            "" => *at > 0 && (tally.longest > 0 || inside.contains(at)),
            name => missing.find(name).is_some() || has_digits_of_value(name, tally),
        });
        let odd = odd.filter(|_| unlike == 0);
        like_values.extend(odd.map(|(at, (name, _))| (at, Example::new(name, header.line))));
        if let Some((field, name)) = like_values.first().filter(|_| like_values.len() >= unlike) {
            let help = "the row is shaped like the others: pass --header-rows 0 if it is data, \
                        --header-rows 1 if it names the columns, or --skip to leave it out";
            return Err(self.ambiguous(*field, name, "a name or a value", help));
        }
        Ok(())
    }

    /// Fails if the file is one JSON object that could be a wrapper around the rows.
    pub(super) fn check_wrapper(&self) -> Result<()> {
        let firsts = || self.tallies.iter().map(|tally| tally.words.first.as_ref());
        let is_nested = firsts().all(|it| it.is_some_and(|it| it.text.starts_with(['[', '{'])));
        let help = "import the array alone, as `jq .KEY` prints it, or keep it as text with --text";
        for (field, value) in firsts().enumerate().filter_map(|(at, it)| Some((at, it?))) {
            let marks = String::from_iter(value.text.split_whitespace());
            if is_nested || marks.starts_with("[{") || marks.starts_with("[[") {
                return Err(self.ambiguous(field, value, "the rows or one value", help));
            }
        }
        Ok(())
    }
}

/// Whether `name` has digits, other than as `q1`, `Address 2` and `2020` do.
fn has_digits_of_value(name: &str, tally: &Tally) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let Some((stem, _)) = name.split_once(is_digit) else { return false };
    let below = tally.words.first.as_ref().map_or("", |it| &it.text);
    let stem_below = below.split_once(is_digit).map(|(stem, _)| stem);
    let is_label = stem.len() >= 3
        || !stem.is_empty() && stem_below.is_none() && !name.contains('.')
        || name.matches(is_digit).count() == 1 && !stem.starts_with(char::is_uppercase);
    let has_number_inside = name.split(' ').rev().skip(1).any(|word| word.starts_with(is_digit));
    !is_year(name) && (!is_label || has_number_inside || stem_below == Some(stem))
}

/// Whether `name` could be one more of a column's values.
fn is_like_values(name: &str, tally: &Tally) -> bool {
    // What an address, a phone number or an identifier has, and a name seldom does.
    let marks = |text: &str| match text.bytes().filter(u8::is_ascii_digit).count() {
        _ if text.contains('@') && text.contains('.') => Some(0),
        digits => Some(digits).filter(|digits| *digits >= 3),
    };
    let is_empty = tally.words.count + tally.typed() == 0;
    match Spellings::default().read(name) {
        Spelling::Number(_) => tally.numbers.count > 0 || is_empty,
        Spelling::Time(_) => tally.times.count > 0 || is_empty,
        Spelling::Boolean => tally.booleans.count > 0,
        Spelling::Other => {
            let is_alike =
                |first: &Example| marks(name).is_some() && marks(name) == marks(&first.text);
            tally.words.first.as_ref().map_or(is_empty && marks(name) == Some(0), is_alike)
                || tally.repeats_name && !tally.has_empty[0]
        }
    }
}
