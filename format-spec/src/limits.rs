//! The ceiling on every length in a file. Readers consult these before they allocate.

/// Rows in a page.
pub const PAGE_ROWS_MAX: usize = 32_768;
/// Bytes of one column's values at which a writer ends a page.
pub const PAGE_BYTES_TARGET: usize = 1 << 20;
/// Bytes in one STRING or BINARY value.
pub const VALUE_BYTES_MAX: usize = 64 << 20;
/// Bytes in a page or a codebook, stored or decompressed.
pub(crate) const PAGE_BYTES_MAX: usize = VALUE_BYTES_MAX + 2 * PAGE_BYTES_TARGET;
/// Entries in a dictionary.
pub const DICTIONARY_ENTRIES_MAX: usize = 65_535;
/// Bytes of a string kept as a minimum or maximum.
pub const BOUND_BYTES_MAX: usize = 64;
/// Columns in a file.
pub const COLUMNS_MAX: usize = 10_000;
/// Buckets in a table.
pub const BUCKETS_MAX: u32 = 65_536;
/// Bytes in a footer.
pub(crate) const FOOTER_BYTES_MAX: usize = 1 << 30;
