//! HiveQL over Tenon's tables, planned on DataFusion
