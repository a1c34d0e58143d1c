//! Bounds-checked reading in a capture's byte order.

#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    pub rest: &'a [u8],
    pub big_endian: bool,
}

macro_rules! integers {
    ($($name:ident),*) => {$(
        pub fn $name(&mut self) -> Option<$name> {
            let (bytes, rest) = self.rest.split_first_chunk()?;
            self.rest = rest;
            Some(if self.big_endian { $name::from_be_bytes(*bytes) } else { $name::from_le_bytes(*bytes) })
        }
    )*};
}

impl<'a> Bytes<'a> {
    integers!(u8, u16, u32, u64);

    pub fn take(&mut self, count: u64) -> Option<Self> {
        let (taken, rest) = self.rest.split_at_checked(usize::try_from(count).ok()?)?;
        self.rest = rest;
        Some(Self { rest: taken, ..*self })
    }

    pub fn words(&mut self, count: u64) -> Option<Self> {
        self.take(count.checked_mul(8)?)
    }

    pub fn after(mut self, count: u64) -> Option<Self> {
        self.take(count).map(|_| self)
    }

    /// Up to the first NUL.
    pub fn text(self) -> String {
        String::from_utf8_lossy(self.rest.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }

    /// A length, then padded text.
    pub fn counted_text(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(self.take(length.into())?.text())
    }

    pub fn all_words(mut self) -> impl Iterator<Item = u64> + use<'a> {
        std::iter::from_fn(move || self.u64())
    }
}
