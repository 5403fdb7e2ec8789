//! Cluster
