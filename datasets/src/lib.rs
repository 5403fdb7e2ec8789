//! Seeded generators of Tenon's benchmark tables
