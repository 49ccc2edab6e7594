//! Finding one text in another. It is tried whole at every place.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{Search, Type};
use zeroize::Zeroizing;

use super::Kernel;
use super::calendar::Number;
use super::gaps::Gaps;
use super::text::{WORD, characters, cut, leads, put_text, skip, spare_for};
use crate::context::Fault;
use crate::scalar::put;
use crate::{UNCHECKED, Vector};

/// Where a replacement is to go. UTF-8 never holds it.
const MARK: u8 = 0xFF;

fn bytes(text: &[Byte]) -> Number {
    text.iter().fold(Secret::new(0), |sum, byte| sum + byte.is_nonzero().to_word())
}

/// What a byte of a text is to the occurrences of another, which do not overlap.
#[derive(Clone, Copy, Default)]
struct Place {
    starts: Choice,
    is_inside: Choice,
}

impl zeroize::DefaultIsZeroes for Place {}

/// Room to look for texts in one of some width.
struct Finder {
    /// The text, what is sought, and a mask of the bytes of that. Each ends in a word of zeros.
    padded: [Buffer; 3],
    places: Zeroizing<Vec<Place>>,
}

impl Finder {
    fn new(text: &Vector) -> Result<Self> {
        let width = text.ty().payload_width();
        let padded = || Buffer::zeroed(width + 2 * WORD);
        Ok(Self {
            padded: [padded()?, padded()?, padded()?],
            places: vec![Place::default(); width].into(),
        })
    }

    /// An empty text occurs nowhere.
    fn find(&mut self, text: &[Byte], sought: &[Byte]) -> &[Place] {
        // One byte more than the text has left is enough to tell that it is too short.
        let ([padded, wanted, mask], sought) =
            (&mut self.padded, &sought[..sought.len().min(text.len() + 1)]);
        padded[..text.len()].copy_from_slice(text);
        wanted[..sought.len()].copy_from_slice(sought);
        mask.iter_mut()
            .zip(sought)
            .for_each(|(mask, byte)| *mask = Byte::new(0xFF).only_if(byte.is_nonzero()));
        let (length, mut left) = (bytes(sought), Number::new(0));
        for (start, place) in self.places.iter_mut().enumerate() {
            let words = (0..sought.len().min(text.len() - start + 1)).step_by(WORD);
            let unlike = words.fold(Secret::new(0), |unlike, at| {
                unlike | ((padded.load::<u64>(start + at) ^ wanted.load(at)) & mask.load(at))
            });
            let starts = unlike.is_zero() & left.is_zero() & length.is_nonzero();
            left = starts.select(length, left);
            *place = Place { starts, is_inside: left.is_nonzero() };
            left -= left.is_nonzero().to_word();
        }
        &self.places
    }
}

impl Kernel<'_> {
    pub(super) fn search(self, function: Search, operands: &[Vector], ty: Type) -> Result<Vector> {
        match (function, operands) {
            (Search::Left | Search::Right, [text, count]) => {
                self.end(function == Search::Left, [text, count])
            }
            (Search::Position, [text, sought]) => self.position([text, sought]),
            (Search::Replace, [text, old, new]) => self.replace([text, old, new], ty),
            (Search::SplitPart, [text, delimiter, number]) => {
                self.split_part([text, delimiter, number])
            }
            (Search::Matches, [text, alphabet, automaton]) => {
                self.matches([text, alphabet, automaton])
            }
            (_, [text, unwanted]) => self.trim_any(function == Search::TrimStart, [text, unwanted]),
            _ => Err(UNCHECKED),
        }
    }

    fn end(self, is_left: bool, operands: [&Vector; 2]) -> Result<Vector> {
        let mut spare = spare_for(operands[0].ty().payload_width())?;
        self.strict(operands, operands[0].ty(), None, |[text, count], present, cell| {
            let (length, count) =
                (characters(text).cast::<i64>(), count.load::<i32>(0).cast::<i64>());
            let kept = (count + length.only_if(count.is_negative())).max(0).min(length);
            let start = if is_left { Number::new(1) } else { length - kept + 1 };
            cut(text, start.cast(), (start + kept).cast(), &mut spare);
            put_text(cell, present, &spare);
            Choice::FALSE
        })
    }

    fn position(self, operands: [&Vector; 2]) -> Result<Vector> {
        let mut finder = Finder::new(operands[0])?;
        self.strict(operands, Type::Int, None, |[text, sought], present, cell| {
            let (mut found, mut position) = (sought[0].is_zero().to_word::<i32>(), Secret::new(0));
            for (place, &byte) in finder.find(text, sought).iter().zip(text) {
                position += leads(byte).to_word();
                (place.starts & found.is_zero()).assign(&mut found, position);
            }
            put(cell, present, found);
            Choice::FALSE
        })
    }

    fn split_part(self, operands: [&Vector; 3]) -> Result<Vector> {
        let (ty, mut finder) = (operands[0].ty(), Finder::new(operands[0])?);
        let mut spare = spare_for(ty.payload_width())?;
        self.strict(
            operands,
            ty,
            Some(Fault::OutsideDomain),
            |[text, delimiter, number], present, cell| {
                let (places, number) = (finder.find(text, delimiter), number.load::<i32>(0));
                let parts =
                    places.iter().fold(Secret::new(1), |sum, place| sum + place.starts.to_word());
                let wanted = number + (parts + 1).only_if(number.is_negative());
                let (mut part, mut skipped) = (Secret::new(1), Secret::new(0));
                for (at, (to, (place, byte))) in
                    (0..).zip(spare.iter_mut().zip(places.iter().zip(text)))
                {
                    part += place.starts.to_word();
                    *to = byte.only_if(part.equals(wanted) & !place.is_inside);
                    (part.less(wanted) | (part.equals(wanted) & place.is_inside))
                        .assign(&mut skipped, Secret::new(at + 1));
                }
                skip(&mut spare, text.len(), skipped, text.len());
                put_text(cell, present, &spare);
                number.is_zero()
            },
        )
    }

    fn replace(self, operands: [&Vector; 3], ty: Type) -> Result<Vector> {
        let (width, mut finder, mut gaps) =
            (ty.payload_width(), Finder::new(operands[0])?, Gaps::default());
        let new_width = operands[2].ty().payload_width().min(width);
        let (mut marked, mut rest) = (Buffer::zeroed(width)?, Buffer::zeroed(new_width + 1)?);
        self.strict(operands, ty, Some(Fault::TextTooLong), |[text, old, new], present, cell| {
            let (extra, mut length) = (bytes(new) - 1, Number::new(0));
            SecretBytes::clear(&mut marked[..]);
            for (to, (place, byte)) in
                marked.iter_mut().zip(finder.find(text, old).iter().zip(text))
            {
                let is_marked = place.starts & new[0].is_nonzero();
                *to = is_marked.select(Byte::new(MARK), byte.only_if(!place.is_inside));
                length += to.is_nonzero().to_word::<i64>() + extra.only_if(is_marked);
            }
            gaps.close(&mut marked[..text.len()]);
            gaps.open(&mut marked, |byte| extra.only_if(byte.equals(MARK)).cast());
            // The replacement flows out from each mark, a byte at a time.
            SecretBytes::clear(&mut rest[..]);
            for byte in marked.iter_mut() {
                rest[..new_width].assign_if(byte.equals(MARK), &new[..new_width]);
                *byte = rest[0].is_nonzero().select(rest[0], *byte);
                rest.copy_within(1.., 0);
            }
            put_text(cell, present, &marked);
            length.greater(width as i64)
        })
    }

    fn trim_any(self, is_start: bool, operands: [&Vector; 2]) -> Result<Vector> {
        let ty = operands[0].ty();
        let (mut spare, mut set) = (spare_for(ty.payload_width())?, Zeroizing::new(Vec::new()));
        self.strict(operands, ty, None, |[text, unwanted], present, cell| {
            set.clear();
            set.extend(code_points(unwanted).map(|(point, ends)| point.only_if(ends)));
            // The positions of the first character that stays, and of the one after the last.
            let [mut position, mut start, mut end] = [Secret::new(0_u64); 3];
            for (point, ends) in code_points(text) {
                let stays =
                    set.iter().fold(ends, |stays, unwanted| stays & unwanted.differs(point));
                position += ends.to_word();
                (stays & start.is_zero()).assign(&mut start, position);
                stays.assign(&mut end, position + 1);
            }
            let (start, end) = if is_start {
                (start, (position + 1).only_if(start.is_nonzero()))
            } else {
                (Secret::new(1), end)
            };
            cut(text, start, end, &mut spare);
            put_text(cell, present, &spare);
            Choice::FALSE
        })
    }
}

/// For each byte of a text, the character that ends there, and whether one does.
pub(super) fn code_points(text: &[Byte]) -> impl Iterator<Item = (Secret<u32>, Choice)> {
    let mut point = Secret::new(0_u32);
    text.iter().enumerate().map(move |(at, &byte)| {
        let own =
            byte.at_least(0xF0).select(byte & 0x07, byte.at_least(0xC0).select(byte & 0x1F, byte));
        point = leads(byte).select(own.cast(), point << 6 | (byte & 0x3F).cast());
        (point, byte.is_nonzero() & text.get(at + 1).map_or(Choice::TRUE, |next| leads(*next)))
    })
}
