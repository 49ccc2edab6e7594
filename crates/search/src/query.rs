//! Boolean queries: a vector for each term, and then an evaluation for 64 documents at a time.

use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::documents::{ACCEPT, JOINED, KEY, SCORED, TOKEN};

use crate::bits::{GROUP, WORD, nonzero_bytes};
use crate::collection::Collection;
use crate::forward::{KEY_BITS, tally};
use crate::index::Form;
use crate::passes::{RowReader, derive, reshape};

/// A word of a query. The last word of a phrase stands for all of it.
pub(crate) struct Term {
    pub key: Secret<u64>,
    /// Whether it counts only right after the term before.
    pub is_joined: Choice,
    pub is_scored: Choice,
    /// False of padding, which no document passes through.
    is_real: Choice,
    if_present: Secret<u16>,
    if_absent: Secret<u16>,
}

/// The terms of `rows`, of which all after the first `real` are padding.
pub(crate) fn terms<S: Persistent>(rows: &mut Rows<S>, real: Secret<u64>) -> Result<Vec<Term>> {
    let mut terms = Vec::with_capacity(rows.len() as usize);
    rows.scan(|i, row| {
        let is_real = real.greater(i);
        terms.push(Term {
            key: row.load::<u64>(0) & KEY_BITS,
            is_joined: (row[KEY] & JOINED).is_nonzero(),
            is_scored: (row[KEY] & SCORED).is_nonzero() & is_real,
            is_real,
            if_present: row.load(TOKEN),
            if_absent: row.load(TOKEN + 2),
        });
        Ok(())
    })?;
    Ok(terms)
}

impl<S: Persistent> Collection<S> {
    /// The vector of each term, with a row for each group of documents, whoever may read them and
    /// removed or not. The inverted index knows no order of words, so a phrase takes a whole scan.
    pub fn vectors(
        &mut self,
        terms: &[Term],
        form: Form,
        has_phrase: bool,
    ) -> Result<Vec<Rows<S>>> {
        let (space, groups) = (&self.cx.space, self.register.groups());
        let width = if form == Form::Presence { WORD } else { GROUP };
        let mut index = self.index.as_mut().filter(|_| !has_phrase);
        let (last, first) = index.as_ref().map_or((0, 0), |index| (index.documents, index.lines));
        let mut vectors = Vec::new();
        for term in terms {
            let mut vector = match &mut index {
                Some(index) => reshape(index.vector(space, term.key, form)?, width)?,
                None => Rows::scratch(space, width, 0)?,
            };
            vector.resize(groups)?;
            vectors.push(vector);
        }
        if first == self.lines.len() {
            return Ok(vectors);
        }

        let counts = tally(&mut self.lines, first, (last, groups * GROUP as u64 - last), terms)?;
        let (stride, mut column) = (counts.width(), Buffer::zeroed(GROUP)?);
        reshape(counts, GROUP * stride)?.scan(|group, counts| {
            for (term, vector) in vectors.iter_mut().enumerate() {
                column
                    .iter_mut()
                    .zip(counts.chunks_exact(stride))
                    .for_each(|(to, row)| *to = row[term]);
                if form == Form::Presence {
                    let word = presence(&column);
                    column.store(0, word);
                }
                vector.write(last / GROUP as u64 + group, &column[..width])?;
            }
            Ok(())
        })?;
        Ok(vectors)
    }
}

/// Which documents of a group have a term, from its row in a vector of either form.
#[inline]
pub(crate) fn presence(row: &[Byte]) -> Secret<u64> {
    if row.len() == WORD {
        return row.load(0);
    }
    let eights = row.chunks_exact(WORD).map(|counts| nonzero_bytes(counts.load(0)));
    eights.rfold(Secret::new(0), |word, eight| word << 8 | eight)
}

/// The documents among `readable` that the terms accept.
pub(crate) fn matches<S: Persistent>(
    terms: &[Term],
    vectors: &mut [Rows<S>],
    readable: &mut Rows<S>,
) -> Result<Rows<S>> {
    let mut vectors = vectors.iter_mut().map(RowReader::new).collect::<Result<Vec<_>>>()?;
    // The documents whose evaluation has come to each term. It only ever skips forward.
    let mut waiting = vec![Secret::<u64>::new(0); terms.len()];
    derive(readable, WORD, |_, readable, row| {
        let mut accepted = Secret::new(0);
        waiting.fill(Secret::new(0));
        waiting[0] = readable.load(0);
        for (i, (term, vector)) in terms.iter().zip(&mut vectors).enumerate() {
            let (tried, present) = (waiting[i].only_if(term.is_real), presence(vector.next()?));
            let going_to = |place: u16| {
                (tried & present).only_if(term.if_present.equals(place))
                    | (tried & !present).only_if(term.if_absent.equals(place))
            };
            for (place, waiting) in (0..).zip(&mut waiting).skip(i + 1) {
                *waiting |= going_to(place);
            }
            accepted |= going_to(ACCEPT);
        }
        row.store(0, accepted);
        Ok(())
    })
}
