//! PostgreSQL's patterns, respelt for `regex_syntax`, which gives many signs another meaning.

use std::iter::Peekable;
use std::str::Chars;

use oubliette_protocol::{Failure, Result, simple_lower, simple_upper};

use super::{Syntax, invalid};

/// The members of each class in the locale `C.UTF-8`.
const CLASSES: [(&str, &str); 8] = [
    ("alpha", r"\p{Alphabetic}[\p{Nd}--0-9]"),
    ("alnum", r"\p{Alphabetic}\p{Nd}"),
    ("word", WORD),
    ("digit", "0-9"),
    ("xdigit", "0-9A-Fa-f"),
    ("upper", r"\p{Uppercase}\p{Lt}"),
    ("lower", r"\p{Lowercase}\x{1C5}\x{1C8}\x{1CB}\x{1F2}"),
    ("space", r"\t-\r \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200A}\x{2028}\x{2029}\x{205F}\x{3000}"),
];
pub(super) const WORD: &str = r"\p{Alphabetic}\p{Nd}_";

/// The most times that a bound may repeat something.
const MAX_BOUND: u32 = 255;

pub(super) fn translate(pattern: &str, syntax: Syntax) -> Result<String> {
    let pattern = match syntax {
        Syntax::Similar(escape) => &similar(pattern, escape)?,
        _ => pattern,
    };
    let bare = pattern.strip_prefix("(?i)");
    let any_case = bare.is_some() || syntax == Syntax::AnyCase;
    let mut reader = Reader { rest: bare.unwrap_or(pattern).chars().peekable(), any_case };
    let (mut out, mut may_repeat) = (String::from("(?s)"), false);
    while let Some(sign) = reader.rest.next() {
        let is_bound = sign == '{' && reader.rest.peek().is_some_and(char::is_ascii_digit);
        let (text, is_atom) = match sign {
            _ if is_bound || "*+?".contains(sign) => {
                let text = if is_bound { reader.bound()? } else { sign.into() };
                // Whether it is greedy changes nothing in whether there is a match.
                reader.rest.next_if_eq(&'?');
                (Some(text).filter(|_| may_repeat).ok_or_else(invalid)?, false)
            }
            '(' if reader.rest.next_if_eq(&'?').is_some() && reader.rest.next() != Some(':') => {
                return Err(Failure::unsupported("a look-around or an option"));
            }
            '(' => ("(?:".into(), false),
            '|' | '^' | '$' => (sign.into(), false),
            ')' | '.' => (sign.into(), true),
            '[' => (reader.bracket()?, true),
            '\\' if let Some(look) = reader.look() => (look.into(), false),
            _ => (format!("[{}]", reader.member(sign)?), true),
        };
        out += &text;
        may_repeat = is_atom;
    }
    Ok(out)
}

/// The regular expression for a pattern of `SIMILAR TO`.
fn similar(pattern: &str, escape: Option<char>) -> Result<String> {
    let (mut out, mut rest, mut in_class) = (String::from("^(?:"), pattern.chars(), false);
    while let Some(sign) = rest.next() {
        match sign {
            _ if Some(sign) == escape => match rest.next() {
                Some('"') | None => {
                    return Err(Failure::unsupported("this use of the escape character"));
                }
                Some(next) => out.extend(['\\', next]),
            },
            '\\' => out += r"\\",
            _ if in_class => {
                let is_first = out.ends_with('[') || out.ends_with("[^");
                in_class = sign != ']' || is_first || out.ends_with(':');
                out.push(sign);
            }
            '%' => out += ".*",
            '_' => out.push('.'),
            '.' | '^' | '$' => out.extend(['\\', sign]),
            _ => {
                in_class = sign == '[';
                out.push(sign);
            }
        }
    }
    Ok(out + ")$")
}

struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    any_case: bool,
}

/// One character, or the members of a class.
enum Member {
    Character(char),
    Class(String),
}

impl Reader<'_> {
    /// What follows a `{`.
    fn bound(&mut self) -> Result<String> {
        let text = String::from_iter(std::iter::from_fn(|| self.rest.next_if(|sign| *sign != '}')));
        let is_count =
            |count: &str| count.is_empty() || count.parse().is_ok_and(|it: u32| it <= MAX_BOUND);
        let is_whole = self.rest.next().is_some() && text.split(',').all(is_count);
        is_whole.then(|| format!("{{{text}}}")).ok_or_else(invalid)
    }

    /// The constraint that follows a backslash, if one does.
    fn look(&mut self) -> Option<&'static str> {
        let looks = [
            ('A', "^"),
            ('Z', "$"),
            ('y', r"\b"),
            ('Y', r"\B"),
            ('m', r"\b{start}"),
            ('M', r"\b{end}"),
        ];
        looks
            .into_iter()
            .find(|(sign, _)| self.rest.next_if_eq(sign).is_some())
            .map(|(_, look)| look)
    }

    /// What follows a `[`.
    fn bracket(&mut self) -> Result<String> {
        let mut out = String::from(if self.rest.next_if_eq(&'^').is_some() { "[^" } else { "[" });
        let empty = out.len();
        loop {
            match self.rest.next().ok_or_else(invalid)? {
                ']' if out.len() > empty => return Ok(out + "]"),
                '[' if self.rest.next_if(|sign| ":.=".contains(*sign)).is_some() => {
                    let name =
                        String::from_iter(self.rest.by_ref().take_while(|sign| *sign != ']'));
                    let name = match name.strip_suffix(':') {
                        Some("upper" | "lower") if self.any_case => "alpha",
                        known => known.unwrap_or(&name),
                    };
                    out += class(name)?;
                }
                first => {
                    let first = self.read(first)?;
                    let mut ahead = self.rest.clone();
                    let is_range =
                        ahead.next() == Some('-') && ahead.next().is_some_and(|it| it != ']');
                    let last = is_range
                        .then(|| self.rest.nth(1))
                        .flatten()
                        .map(|it| self.read(it))
                        .transpose()?;
                    out += &match (first, last) {
                        (Member::Character(first), Some(Member::Character(last)))
                            if first <= last =>
                        {
                            self.range(first, last)?
                        }
                        (first, None) => self.spelt(first)?,
                        _ => return Err(invalid()),
                    };
                }
            }
        }
    }

    /// What `sign`, and any escape that it starts, stands for inside brackets.
    fn member(&mut self, sign: char) -> Result<String> {
        let member = self.read(sign)?;
        self.spelt(member)
    }

    fn spelt(&self, member: Member) -> Result<String> {
        match member {
            Member::Character(sign) => self.range(sign, sign),
            Member::Class(members) => Ok(members),
        }
    }

    fn range(&self, first: char, last: char) -> Result<String> {
        const MOST_FOLDED: u32 = 4096;
        let spelt = |sign: char| format!(r"\x{{{:x}}}", u32::from(sign));
        let mut out = format!("{}-{}", spelt(first), spelt(last));
        if self.any_case && u32::from(last) - u32::from(first) > MOST_FOLDED {
            return Err(Failure::unsupported("so wide a range in any case"));
        } else if self.any_case {
            out.extend(
                (first..=last).flat_map(|sign| [simple_lower(sign), simple_upper(sign)]).map(spelt),
            );
        }
        Ok(out)
    }

    fn read(&mut self, sign: char) -> Result<Member> {
        if sign != '\\' {
            return Ok(Member::Character(sign));
        }
        let escaped = self.rest.next().ok_or_else(invalid)?;
        let named = [('d', "digit"), ('s', "space"), ('w', "word")];
        if let Some((_, name)) =
            named.into_iter().find(|(letter, _)| letter.eq_ignore_ascii_case(&escaped))
        {
            let not = if escaped.is_uppercase() { "^" } else { "" };
            return Ok(Member::Class(format!("[{not}{}]", class(name)?)));
        }
        Ok(Member::Character(match escaped {
            _ if let Some(at) = "abtnvfr".find(escaped) => char::from(7 + at as u8),
            'B' => '\\',
            'u' => {
                let digits = String::from_iter(self.rest.by_ref().take(4));
                let point = u32::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 4);
                point.and_then(char::from_u32).ok_or_else(invalid)?
            }
            _ if escaped.is_alphanumeric() => {
                return Err(Failure::unsupported(format!("the escape \\{escaped}")));
            }
            _ => escaped,
        }))
    }
}

fn class(name: &str) -> Result<&'static str> {
    let known = CLASSES.iter().find(|(known, _)| *known == name).map(|(_, members)| *members);
    known.ok_or_else(|| Failure::unsupported(format!("the class {name:.20}")))
}
