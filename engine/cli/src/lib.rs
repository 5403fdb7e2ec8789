//! The tenon command
