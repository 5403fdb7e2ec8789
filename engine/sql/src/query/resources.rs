//! DataFusion's memory and spill files, drawn from the engine's.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use datafusion::common::{Result, resources_err};
use datafusion::execution::disk_manager::{DiskManager, DiskManagerMode};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::spill_file::{SpillFile, TempFileFactory};
use tenon_storage::{Engine, Reservation, Scratch};

use crate::Error;
use crate::session::lock;

pub fn runtime_of(engine: &Engine) -> Result<Arc<RuntimeEnv>> {
    let pool = SharedPool {
        capacity: engine.memory().capacity(),
        threads: engine.threads(),
        drawn: Mutex::new(engine.memory().reservation()),
        spillers: AtomicUsize::new(0),
    };
    let spills = Spills { engine: engine.clone(), folder: Mutex::default() };
    RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(pool))
        .with_disk_manager_builder(DiskManager::builder().with_temp_file_factory(Arc::new(spills)))
        .build_arc()
}

/// Shares the engine's budget between DataFusion's operators and Tenon's own.
///
/// Tenon's spill when the budget is spent, but DataFusion's fail if they are refused too much. So
/// one that can spill is sure of a batch and of a small share, and may take more while half the
/// budget is enough for them all. The rest is for those that cannot spill, such as merges.
#[derive(Debug)]
struct SharedPool {
    capacity: usize,
    threads: usize,
    drawn: Mutex<Reservation>,
    /// How many operators that can spill are running.
    spillers: AtomicUsize,
}

impl MemoryPool for SharedPool {
    fn name(&self) -> &str {
        "tenon"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add(consumer.can_spill().into(), Ordering::Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub(consumer.can_spill().into(), Ordering::Relaxed);
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        lock(&self.drawn).grow(bytes);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        lock(&self.drawn).shrink(bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let mut drawn = lock(&self.drawn);
        let (fits_budget, wanted) = (drawn.grow(bytes), reservation.size() + bytes);
        let granted = if reservation.consumer().can_spill() {
            let share = self.capacity / 4 / self.spillers.load(Ordering::Relaxed).max(1);
            let has_room = fits_budget && drawn.bytes() <= self.capacity / 2;
            has_room || wanted <= share || reservation.size() == 0 && bytes <= self.capacity
        } else {
            // A merge takes all that it can get, which must not starve the one beside it.
            wanted <= self.capacity / 2 / self.threads || drawn.bytes() <= self.capacity / 4 * 3
        };
        if granted {
            return Ok(());
        }
        drawn.shrink(bytes);
        resources_err!("A step of the query needs {wanted} bytes or more")
    }

    fn reserved(&self) -> usize {
        lock(&self.drawn).bytes()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.capacity)
    }
}

impl fmt::Display for SharedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} bytes", self.reserved(), self.capacity)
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
