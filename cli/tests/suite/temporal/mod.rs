//! Batches on Temporal. These tests need `temporal` and `minio` on the path, and `.ci/run` runs them.

mod batches;
mod chaos;
mod cluster;
mod history;
mod mishaps;
mod servers;
mod takeover;
