//! A warehouse of partitioned, bucketed, sorted tables, read through io_uring
