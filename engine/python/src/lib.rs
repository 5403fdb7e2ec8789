//! The native half of the `tenon` Python package.
