//! Merge, hash and nested-loop joins over Tenon's tables
