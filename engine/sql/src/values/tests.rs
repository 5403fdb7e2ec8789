//! Tests of printing, parsing and converting.
