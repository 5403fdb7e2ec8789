//! Little-endian fields, written to a vector and read back from untrusted bytes.

use crate::error::{Error, Result, ensure};

/// Pages start at multiples of this, so that Arrow can use plain values where they lie.
pub(crate) const ALIGNMENT: usize = 16;

/// Appends fields.
pub(crate) trait Put {
    fn u8(&mut self, value: u8);
    fn u32(&mut self, value: u32);
    fn u64(&mut self, value: u64);
    fn count(&mut self, count: usize);
    fn text(&mut self, text: &str);
    fn align(&mut self);
}

impl Put for Vec<u8> {
    fn u8(&mut self, value: u8) {
        self.push(value);
    }

    fn u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn u64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn count(&mut self, count: usize) {
        self.u32(count as u32);
    }

    fn text(&mut self, text: &str) {
        self.count(text.len());
        self.extend_from_slice(text.as_bytes());
    }

    fn align(&mut self) {
        self.resize(self.len().next_multiple_of(ALIGNMENT), 0);
    }
}

/// Takes fields from the front of a slice.
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// The bytes not yet taken.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        let left = self.rest.len();
        ensure!(length <= left, "{length} bytes are needed where {left} are left");
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N)?.try_into().expect("N bytes were taken"))
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// A count of `what`, refused if it is over `most`.
    pub fn count(&mut self, most: usize, what: &str) -> Result<usize> {
        let count = self.u32()? as usize;
        ensure!(count <= most, "there are {count} {what}, and at most {most} are possible");
        Ok(count)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        let length = self.u32()? as usize;
        str::from_utf8(self.bytes(length)?)
            .map_err(|_| Error::Damaged("a name is not UTF-8".into()))
    }
}

/// Checks bytes against the CRC32 that the index holds for them.
pub(crate) fn verify(bytes: &[u8], checksum: u32) -> Result<()> {
    let found = crc32fast::hash(bytes);
    ensure!(found == checksum, "the checksum is {found:08x} and should be {checksum:08x}");
    Ok(())
}
