//! One record, cut into fields.

use std::ops::Range;

use oubliette_protocol::Failure;

/// The places of a record's fields in its text.
#[derive(Default)]
pub(crate) struct Fields(Vec<Span>);

#[derive(Clone, Default)]
struct Span {
    written: Range<usize>,
    /// The value, if it differs from how it is written.
    unescaped: Option<String>,
    is_quoted: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) text: &'a str,
    pub(crate) is_quoted: bool,
}

/// Why a record could not be cut into fields, and where.
pub(crate) struct ParseError {
    pub(crate) offset: usize,
    pub(crate) field: usize,
    pub(crate) failure: Box<Failure>,
    /// Whether the text ran out.
    pub(crate) is_unfinished: bool,
}

impl Fields {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        written: Range<usize>,
        is_quoted: bool,
        unescaped: Option<String>,
    ) {
        self.0.push(Span { written, unescaped, is_quoted });
    }

    /// Places a field of JSON, which may come out of turn, and is quoted if it is a `string`.
    pub(crate) fn set(&mut self, field: usize, written: Range<usize>, string: Option<String>) {
        self.0.resize(self.len().max(field + 1), Span::default());
        self.0[field] = Span { written, is_quoted: string.is_some(), unescaped: string };
    }

    #[inline]
    pub(crate) fn get<'a>(&'a self, record: &'a str, field: usize) -> Field<'a> {
        let Some(Span { written, unescaped, is_quoted }) = self.0.get(field) else {
            return Field { text: "", is_quoted: false };
        };
        let text = unescaped.as_deref().unwrap_or_else(|| &record[written.clone()]);
        Field { text, is_quoted: *is_quoted }
    }

    pub(crate) fn written(&self, field: usize) -> Range<usize> {
        self.0.get(field).map_or(0..0, |span| span.written.clone())
    }
}

impl ParseError {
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
