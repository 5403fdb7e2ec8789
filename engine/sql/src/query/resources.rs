//! DataFusion's memory and spill files, drawn from the engine's.

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::common::{Result, resources_err};
use datafusion::execution::disk_manager::{DiskManager, DiskManagerMode};
use datafusion::execution::memory_pool::{
    FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::spill_file::{SpillFile, TempFileFactory};
use tenon_storage::{Engine, Reservation, Scratch};

use crate::Error;
use crate::session::lock;

pub fn runtime(engine: &Engine) -> Result<Arc<RuntimeEnv>> {
    let capacity = engine.memory().capacity();
    let pool = SharedPool {
        shares: FairSpillPool::new(capacity / 4 * 3),
        drawn: Mutex::new(engine.memory().reservation()),
        assured: capacity / 4,
    };
    let spills = Spills { engine: engine.clone(), folder: Mutex::default() };
    RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(pool))
        .with_disk_manager_builder(DiskManager::builder().with_temp_file_factory(Arc::new(spills)))
        .build_arc()
}

/// Shares the engine's budget fairly among DataFusion's operators, and with Tenon's own.
#[derive(Debug)]
struct SharedPool {
    shares: FairSpillPool,
    drawn: Mutex<Reservation>,
    /// What DataFusion gets even when the budget is spent. Its operators fail if refused too
    /// much, whereas Tenon's then spill.
    assured: usize,
}

impl MemoryPool for SharedPool {
    fn name(&self) -> &str {
        "tenon"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.shares.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.shares.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.shares.grow(reservation, bytes);
        lock(&self.drawn).grow(bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.shares.shrink(reservation, bytes);
        lock(&self.drawn).shrink(bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        if self.shares.try_grow(reservation, bytes).is_ok() {
            let mut drawn = lock(&self.drawn);
            if drawn.grow(bytes) || drawn.bytes() <= self.assured {
                return Ok(());
            }
            drawn.shrink(bytes);
            self.shares.shrink(reservation, bytes);
        }
        resources_err!("One step of the query needs over {} bytes", reservation.size() + bytes)
    }

    fn reserved(&self) -> usize {
        self.shares.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.shares.memory_limit()
    }
}

impl fmt::Display for SharedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shares.fmt(f)
    }
}

/// Spill files, in a folder that is made for the first of them.
struct Spills {
    engine: Engine,
    folder: Mutex<Option<(Arc<DiskManager>, Scratch)>>,
}

impl TempFileFactory for Spills {
    fn create_temp_file(&self, description: &str) -> Result<Arc<dyn SpillFile>> {
        let mut folder = lock(&self.folder);
        let (files, _) = match &mut *folder {
            Some(made) => made,
            missing => {
                let scratch = self.engine.scratch().map_err(Error::from)?;
                let files = DiskManager::builder()
                    .with_mode(DiskManagerMode::Directories(vec![scratch.path().to_owned()]))
                    .with_max_temp_directory_size(u64::MAX);
                missing.insert((Arc::new(files.build()?), scratch))
            }
        };
        files.create_tmp_file(description)
    }
}
