//! One record, cut into fields.

use std::ops::Range;

use oubliette_protocol::Failure;

/// The places of a record's fields in its text.
#[derive(Default)]
pub(crate) struct Fields {
    spans: Vec<Span>,
    /// The values that differ from how they are written.
    unescaped: String,
}

#[derive(Clone, Default)]
struct Span {
    written: Range<usize>,
    unescaped: Option<Range<usize>>,
    is_quoted: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) text: &'a str,
    pub(crate) is_quoted: bool,
}

/// Why a record could not be cut into fields, and where.
pub(crate) struct Stop {
    pub(crate) offset: usize,
    pub(crate) field: usize,
    pub(crate) failure: Box<Failure>,
    /// Whether the text ran out.
    pub(crate) is_unfinished: bool,
}

impl Fields {
    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    pub(crate) fn clear(&mut self) {
        self.spans.clear();
        self.unescaped.clear();
    }

    #[inline]
    pub(crate) fn push(&mut self, written: Range<usize>, is_quoted: bool) {
        self.spans.push(Span { written, unescaped: None, is_quoted });
    }

    /// Places a field that may come out of turn.
    pub(crate) fn set(&mut self, field: usize, written: Range<usize>, is_quoted: bool) {
        self.spans.resize(self.len().max(field + 1), Span::default());
        self.spans[field] = Span { written, unescaped: None, is_quoted };
    }

    /// Gives a field a value that is not the text at its place.
    pub(crate) fn rewrite(&mut self, field: usize, value: &str) {
        let start = self.unescaped.len();
        self.unescaped.push_str(value);
        self.spans[field].unescaped = Some(start..self.unescaped.len());
    }

    #[inline]
    pub(crate) fn get<'a>(&'a self, record: &'a str, field: usize) -> Field<'a> {
        let Some(Span { written, unescaped, is_quoted }) = self.spans.get(field).cloned() else {
            return Field { text: "", is_quoted: false };
        };
        Field {
            text: unescaped.map_or_else(|| &record[written], |at| &self.unescaped[at]),
            is_quoted,
        }
    }

    pub(crate) fn offset(&self, field: usize) -> usize {
        self.spans.get(field).map_or(0, |span| span.written.start)
    }
}

impl Stop {
    pub(crate) const NO_FIELD: usize = usize::MAX;

    #[cold]
    pub(crate) fn wrong(offset: usize, field: usize, failure: Failure) -> Self {
        Self { offset, field, failure: Box::new(failure), is_unfinished: false }
    }

    #[cold]
    pub(crate) fn unfinished(offset: usize, field: usize, failure: Failure) -> Self {
        Self { is_unfinished: true, ..Self::wrong(offset, field, failure) }
    }
}
