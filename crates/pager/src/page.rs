use std::ops::{Deref, DerefMut};

const CACHE_LINE: usize = 64;

/// The plaintext of a page, aligned to a cache line and wiped when dropped.
///
/// Unlike a `Buffer`, it gives plain bytes, which the cipher needs.
#[derive(Default)]
pub struct Page(Box<[u8]>);

impl Page {
    pub fn zeroed(len: usize) -> Self {
        Self(vec![0; len + CACHE_LINE].into_boxed_slice())
    }

    /// `len` bytes with any contents, for a page that serves as a buffer.
    pub fn at_least(&mut self, len: usize) -> &mut [u8] {
        if self.len() < len {
            *self = Self::zeroed(len);
        }
        &mut self[..len]
    }

    /// Whether this is the default page, which stands in for one that is lent.
    #[inline]
    pub fn is_absent(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn span(&self) -> std::ops::Range<usize> {
        let start = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        if self.is_absent() { 0..0 } else { start..start + self.0.len() - CACHE_LINE }
    }
}

impl Deref for Page {
    type Target = [u8];
    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0[self.span()]
    }
}

impl DerefMut for Page {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let span = self.span();
        &mut self.0[span]
    }
}

impl Drop for Page {
    #[inline]
    fn drop(&mut self) {
        if !self.is_absent() {
            self.0.fill(0);
            zeroize::optimization_barrier(&*self.0);
        }
    }
}
