//! Reproduces the 40M x 50M Hive join on Tenon
