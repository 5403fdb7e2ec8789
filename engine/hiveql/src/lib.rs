//! A HiveQL parser
