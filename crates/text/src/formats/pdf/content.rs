//! Follows the operators of a page, to learn where each glyph is drawn.

use std::collections::HashMap;
use std::rc::Rc;

use hayro_postscript::{Scanner, Token};
use lopdf::{Dictionary, Object, Stream};
use memchr::memmem;

use super::font::{Font, Fonts};
use super::layout::{Glyph, Layout};
use super::{Pdf, text_string, unpack};
use crate::Reason;
use crate::formats::output::MAX_DEPTH;
use crate::formats::{Output, Result, STAMP};

const MAX_OPERANDS: usize = 1 << 16;
const MAX_SAVED: usize = 1 << 10;
/// After so many errors of syntax, a stream is given up.
const MAX_ERRORS: usize = 16;
/// The area of a sheet of letter paper, for a page that gives no size.
const LETTER: f64 = 612.0 * 792.0;

type Matrix = [f64; 6];
const IDENTITY: Matrix = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0];

/// `first`, and then `then`.
fn multiply(first: Matrix, then: Matrix) -> Matrix {
    let [a, b, c, d, e, f] = then;
    let apply = |at: usize| (first[at] * a + first[at + 1] * c, first[at] * b + first[at + 1] * d);
    let (x, y, origin) = (apply(0), apply(2), apply(4));
    [x.0, x.1, y.0, y.1, origin.0 + e, origin.1 + f]
}

/// The area of a unit square, which is where a picture is drawn.
fn area([a, b, c, d, ..]: Matrix) -> f64 {
    (a * d - b * c).abs()
}

fn translate(matrix: Matrix, x: f64, y: f64) -> Matrix {
    multiply([1.0, 0.0, 0.0, 1.0, x, y], matrix)
}

/// What `q` saves.
#[derive(Clone)]
struct Graphics {
    matrix: Matrix,
    font: Option<Rc<Font>>,
    size: f64,
    letter_space: f64,
    word_space: f64,
    stretch: f64,
    leading: f64,
    rise: f64,
    is_hidden: bool,
}

/// The state of one stream of operators.
struct Canvas<'a> {
    resources: Option<&'a Dictionary>,
    depth: usize,
    graphics: Graphics,
    saved: Vec<Graphics>,
    text: Matrix,
    line: Matrix,
    /// The open spans of marked content.
    spans: usize,
    /// The text that is still to stand for the glyphs of a span, and that span's level.
    actual: Option<(String, usize)>,
}

impl<'a> Canvas<'a> {
    fn new(resources: Option<&'a Dictionary>, graphics: Graphics, depth: usize) -> Self {
        let saved = Vec::new();
        Self {
            resources,
            depth,
            graphics,
            saved,
            text: IDENTITY,
            line: IDENTITY,
            spans: 0,
            actual: None,
        }
    }

    fn move_line(&mut self, x: f64, y: f64) {
        self.line = translate(self.line, x, y);
        self.text = self.line;
    }

    fn advance(&mut self, by: f64) {
        self.text = match &self.graphics.font {
            Some(font) if font.is_vertical => translate(self.text, 0.0, -by),
            _ => translate(self.text, by * self.graphics.stretch, 0.0),
        };
    }
}

/// What a page or a form has drawn.
#[derive(Clone, Copy, Default)]
struct Tally {
    known: usize,
    unknown: usize,
    has_pictures: bool,
    /// The area of the pictures. That of a form is in the units of the canvas that draws it.
    covered: f64,
    /// Whether some letters are invisible, as those are that OCR lays over a scan.
    has_hidden: bool,
    is_damaged: bool,
}

pub(super) struct Painter<'a> {
    pdf: &'a Pdf,
    fonts: Fonts,
    /// A form is read once, however often it is drawn, and so even if it draws itself.
    forms: HashMap<*const Stream, Tally>,
    layout: Layout,
    tally: Tally,
}

impl<'a> Painter<'a> {
    pub fn new(pdf: &'a Pdf) -> Self {
        let (fonts, forms, layout, tally) = Default::default();
        Self { pdf, fonts, forms, layout, tally }
    }

    /// Adds the text of `page`, and fails if some is missing.
    pub fn page(&mut self, page: &'a Dictionary, out: &mut Output) -> Result {
        let pdf = self.pdf;
        self.tally = Tally::default();
        let streams = match page.get(b"Contents").ok().map(|it| pdf.resolve(it)) {
            None | Some(Some(Object::Null)) => &[],
            Some(Some(Object::Array(streams))) => streams.as_slice(),
            Some(stream) => std::slice::from_ref(stream.ok_or(Reason::Damaged)?),
        };
        out.spend(streams.len() * 256)?;
        let mut content = Vec::new();
        for stream in streams {
            match pdf.resolve(stream) {
                Some(Object::Stream(stream)) => content.extend_from_slice(&unpack(stream, out)?),
                _ => self.tally.is_damaged = true,
            }
            content.push(b'\n');
        }
        let parents = std::iter::successors(Some(page), |it| pdf.dictionary(it, "Parent"));
        let mut parents = parents.take(MAX_DEPTH);
        let resources = parents.clone().find_map(|it| pdf.dictionary(it, "Resources"));
        let paper = parents.find_map(|it| {
            let corner = |at| pdf.as_number(pdf.array(it, "MediaBox").get(at)?);
            Some(((corner(2)? - corner(0)?) * (corner(3)? - corner(1)?)).abs())
        });
        let graphics = Graphics {
            matrix: IDENTITY,
            font: None,
            size: 1.0,
            letter_space: 0.0,
            word_space: 0.0,
            stretch: 1.0,
            leading: 0.0,
            rise: 0.0,
            is_hidden: false,
        };
        let result = self.run(&content, Canvas::new(resources, graphics, 0), out);
        std::mem::take(&mut self.layout).finish(out).and(result)?;
        match self.tally {
            Tally { is_damaged: true, .. } => Err(Reason::Damaged),
            // A few bullets or signs of mathematics are no loss.
            Tally { known, unknown, .. } if unknown > known / 8 => Err(Reason::UnknownLetters),
            Tally { known: 0, has_pictures: true, .. } => Err(Reason::NoText),
            Tally { known: ..STAMP, has_hidden: false, covered, .. }
                if 3.0 * covered > paper.unwrap_or(LETTER) =>
            {
                Err(Reason::NoText)
            }
            _ => Ok(()),
        }
    }

    fn picture(&mut self, canvas: &Canvas) {
        self.tally.has_pictures = true;
        self.tally.covered += area(canvas.graphics.matrix);
    }

    fn run(&mut self, content: &[u8], mut canvas: Canvas<'a>, out: &mut Output) -> Result {
        let mut scanner = Scanner::new(content);
        let mut operands = Vec::new();
        let mut errors = 0;
        while !scanner.at_end() && errors < MAX_ERRORS {
            let start = scanner.offset();
            match scanner.parse_token() {
                Ok(Token::Name(name)) if !name.is_literal() => match name.as_bytes() {
                    b"[" | b"]" | b"<<" | b">>" | b"true" | b"false" | b"null" => {}
                    b"ID" => {
                        self.picture(&canvas);
                        scanner.set_offset(end_of_picture(content, scanner.offset()));
                        operands.clear();
                    }
                    operator => {
                        self.apply(operator, &operands, &mut canvas, out)?;
                        operands.clear();
                    }
                },
                Ok(_) if operands.len() == MAX_OPERANDS => return Err(Reason::TooLarge),
                Ok(operand) => operands.push(operand),
                Err(_) => {
                    errors += 1;
                    self.tally.is_damaged = true;
                    scanner.set_offset(start + 1);
                }
            }
        }
        Ok(())
    }

    fn apply(
        &mut self,
        operator: &[u8],
        operands: &[Token],
        canvas: &mut Canvas<'a>,
        out: &mut Output,
    ) -> Result {
        let number = |at: usize| match operands.get(at) {
            Some(Token::Number(number)) => number.as_f64(),
            _ => 0.0,
        };
        let graphics = &mut canvas.graphics;
        match operator {
            b"q" if canvas.saved.len() < MAX_SAVED => canvas.saved.push(graphics.clone()),
            b"Q" => *graphics = canvas.saved.pop().unwrap_or_else(|| graphics.clone()),
            b"cm" => graphics.matrix = multiply(std::array::from_fn(number), graphics.matrix),
            // Letters may be drawn as outlines.
            b"c" => self.tally.has_pictures = true,
            b"Tc" => graphics.letter_space = number(0),
            b"Tw" => graphics.word_space = number(0),
            b"Tz" => graphics.stretch = number(0) / 100.0,
            b"TL" => graphics.leading = number(0),
            b"Ts" => graphics.rise = number(0),
            b"Tr" => graphics.is_hidden = number(0) as u8 == 3,
            b"Tf" => {
                canvas.graphics.size = number(1);
                canvas.graphics.font = match self.resource(canvas, "Font", operands.first()) {
                    Some(Object::Dictionary(font)) => Some(self.fonts.get(self.pdf, font, out)?),
                    _ => None,
                };
            }
            b"BT" | b"Tm" => {
                canvas.line =
                    if operator == b"BT" { IDENTITY } else { std::array::from_fn(number) };
                canvas.text = canvas.line;
            }
            b"Td" => canvas.move_line(number(0), number(1)),
            b"TD" => {
                graphics.leading = -number(1);
                canvas.move_line(number(0), number(1));
            }
            b"T*" | b"'" | b"\"" => {
                if operator == b"\"" {
                    graphics.word_space = number(0);
                    graphics.letter_space = number(1);
                }
                canvas.move_line(0.0, -canvas.graphics.leading);
                self.show(&operands[operands.len().saturating_sub(1)..], canvas, out)?;
            }
            b"Tj" | b"TJ" => self.show(operands, canvas, out)?,
            b"BMC" | b"BDC" => {
                canvas.spans += 1;
                let actual = operands.windows(2).find_map(|pair| match pair {
                    [Token::Name(key), Token::String(text)] if key.as_bytes() == b"ActualText" => {
                        text_string(&Object::string_literal(text.decode().ok()?))
                    }
                    _ => None,
                });
                canvas.actual = canvas.actual.take().or(actual.map(|text| (text, canvas.spans)));
            }
            b"EMC" => {
                canvas.actual.take_if(|(_, level)| *level == canvas.spans);
                canvas.spans = canvas.spans.saturating_sub(1);
            }
            b"Do" => match self.resource(canvas, "XObject", operands.first()) {
                Some(Object::Stream(form)) if self.pdf.name(&form.dict, "Subtype") == b"Form" => {
                    self.form(form, canvas, out)?;
                }
                Some(_) => self.picture(canvas),
                None => self.tally.is_damaged = true,
            },
            _ => {}
        }
        Ok(())
    }

    fn resource(
        &self,
        canvas: &Canvas<'a>,
        kind: &str,
        name: Option<&Token>,
    ) -> Option<&'a Object> {
        let Some(Token::Name(name)) = name else { return None };
        // A byte of a name may be written as `#20`.
        let mut runs = name.as_bytes().split(|&byte| byte == b'#');
        let mut name = runs.next()?.to_vec();
        for run in runs {
            let (digits, rest) = run.split_at_checked(2)?;
            name.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?);
            name.extend_from_slice(rest);
        }
        self.pdf.get(self.pdf.dictionary(canvas.resources?, kind)?, name)
    }

    fn form(&mut self, form: &'a Stream, canvas: &Canvas<'a>, out: &mut Output) -> Result {
        let key = std::ptr::from_ref(form);
        let scale = area(canvas.graphics.matrix).max(f64::MIN_POSITIVE);
        if !self.forms.contains_key(&key) {
            if canvas.depth == MAX_DEPTH {
                return Err(Reason::TooDeep);
            }
            self.forms.insert(key, Tally::default());
            let mut graphics = canvas.graphics.clone();
            if let Ok(matrix) = <&[Object; 6]>::try_from(self.pdf.array(&form.dict, "Matrix")) {
                let matrix = matrix.each_ref().map(|it| self.pdf.as_number(it).unwrap_or_default());
                graphics.matrix = multiply(matrix, graphics.matrix);
            }
            let resources = self.pdf.dictionary(&form.dict, "Resources").or(canvas.resources);
            let outer = std::mem::take(&mut self.tally);
            self.run(&unpack(form, out)?, Canvas::new(resources, graphics, canvas.depth + 1), out)?;
            self.tally.covered /= scale;
            self.forms.insert(key, std::mem::replace(&mut self.tally, outer));
        }
        let drawn = self.forms[&key];
        self.tally.known = self.tally.known.saturating_add(drawn.known);
        self.tally.unknown = self.tally.unknown.saturating_add(drawn.unknown);
        self.tally.has_pictures |= drawn.has_pictures;
        self.tally.covered += drawn.covered * scale;
        self.tally.has_hidden |= drawn.has_hidden;
        self.tally.is_damaged |= drawn.is_damaged;
        Ok(())
    }

    /// Draws strings, and moves back by the numbers between them.
    fn show(&mut self, operands: &[Token], canvas: &mut Canvas, out: &mut Output) -> Result {
        for operand in operands {
            match (operand, canvas.graphics.font.clone()) {
                (Token::Number(back), Some(font)) => {
                    let by = back.as_f64() / 1000.0 * canvas.graphics.size;
                    canvas.advance(if font.is_vertical { by } else { -by });
                }
                (Token::String(string), Some(font)) => {
                    self.show_string(&string.decode().unwrap_or_default(), &font, canvas, out)?;
                }
                (Token::String(_), None) => self.tally.is_damaged = true,
                _ => {}
            }
        }
        Ok(())
    }

    fn show_string(
        &mut self,
        bytes: &[u8],
        font: &Font,
        canvas: &mut Canvas,
        out: &mut Output,
    ) -> Result {
        let Graphics { matrix, size, letter_space, word_space, rise, .. } = canvas.graphics;
        let mut text = String::new();
        let mut rest = bytes;
        while !rest.is_empty() {
            let code = font.decode(rest, &mut text);
            // The text of a code may be long, and is held until its line ends.
            out.spend(text.len())?;
            let word_space = if rest[..code.length] == *b" " { word_space } else { 0.0 };
            rest = &rest[code.length..];
            if let Some((actual, _)) = &mut canvas.actual {
                text = std::mem::take(actual);
            } else if text.is_empty() {
                self.tally.unknown = self.tally.unknown.saturating_add(1);
                text.push(' ');
            }
            self.tally.known =
                self.tally.known.saturating_add(usize::from(!text.trim().is_empty()));
            self.tally.has_hidden |= canvas.graphics.is_hidden;
            // In a long string, space between letters is a style. In a short one, it parts words.
            let style =
                if bytes.len() > 3 * code.length { letter_space } else { letter_space.min(0.0) };
            let width = code.width.unwrap_or(0.5) * size + style;
            let start = multiply(translate(canvas.text, 0.0, rise), matrix);
            canvas.advance(width);
            let end = multiply(translate(canvas.text, 0.0, rise), matrix);
            canvas.advance(letter_space - style + word_space);
            if word_space < 0.0 && (width + word_space) / size < 0.05 {
                continue;
            }
            let [a, b, c, d, ..] = start.map(|it| it * size.signum());
            let glyph = Glyph {
                start: [start[4], start[5]],
                end: [end[4], end[5]],
                direction: if font.is_vertical { [-c, -d] } else { [a, b] },
                size: c.hypot(d) * size.abs() * font.height.unwrap_or(1.0),
                is_guessed: code.width.is_none() && bytes.len() > 1,
            };
            self.layout.add(glyph, &text, out)?;
        }
        Ok(())
    }
}

/// Where the picture ends whose bytes start at `start`. Only an `EI` before more operators says so.
fn end_of_picture(content: &[u8], start: usize) -> usize {
    let is_operators = |it: &u8| it.is_ascii_graphic() || it.is_ascii_whitespace();
    let mut ends = memmem::find_iter(&content[start..], b"EI").map(|at| start + at + 2);
    let end = ends.find(|&end| {
        content.get(end).is_none_or(u8::is_ascii_whitespace)
            && content[end..].iter().take(10).all(is_operators)
    });
    end.unwrap_or(content.len())
}
