//! One scan feeding several branches of a UNION ALL.
//!
//! Each branch is built over a socket in place of the scan. To open a part of the union, a part of
//! the scan is opened, and each branch is opened with an outlet of it plugged into its socket.
//! Every chunk is then read and decoded once, and passed through the branches in turn.

use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use tenon_storage::{
    Arrangement, BoxStream, Chunk, Key, KeyRange, Result, Run, Source, Stream, Worker, chain,
};

pub(super) struct SharedScan {
    scan: Source,
    sockets: Vec<Arc<Socket>>,
}

impl SharedScan {
    pub fn new(scan: Source, branches: usize) -> Self {
        let socket = |_| {
            Arc::new(Socket {
                scan: scan.clone(),
                plugged: Mutex::new(None),
                arrangement: Arrangement::default(),
            })
        };
        Self { sockets: (0..branches).map(socket).collect(), scan }
    }

    /// What each branch is to read.
    pub fn feeds(&self) -> impl Iterator<Item = Source> {
        self.sockets
            .iter()
            .map(|socket| Source { schema: self.scan.schema.clone(), runs: vec![socket.clone()] })
    }

    /// The rows of all the branches. One that turns out not to stream reads the scan by itself.
    pub fn union(self, sources: Vec<Source>, schema: SchemaRef) -> Result<Source> {
        let (mut streaming, mut runs) = (Vec::new(), Vec::new());
        for (socket, source) in self.sockets.into_iter().zip(sources) {
            let branch = Branch { socket, runs: source.runs };
            match branch.open(chain(Vec::new()))? {
                Some(_) => streaming.push(branch),
                None => runs.extend(branch.runs),
            }
        }
        if !streaming.is_empty() {
            let branches = Arc::new(Mutex::new(streaming));
            let fork = |input| {
                Arc::new(ForkedRun {
                    input,
                    branches: branches.clone(),
                    arrangement: Arrangement::default(),
                }) as _
            };
            runs.extend(self.scan.runs.into_iter().map(fork));
        }
        Ok(Source { schema, runs })
    }
}

/// Opens as the stream that is plugged into it, or as the whole scan if there is none.
struct Socket {
    scan: Source,
    plugged: Mutex<Option<BoxStream>>,
    arrangement: Arrangement,
}

impl Socket {
    fn plug(&self, stream: Option<BoxStream>) -> Option<BoxStream> {
        std::mem::replace(&mut self.plugged.lock().expect("nothing here panics"), stream)
    }
}

impl Run for Socket {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn rows(&self) -> u64 {
        self.scan.rows()
    }

    fn bytes(&self) -> u64 {
        self.scan.bytes()
    }

    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        if let Some(stream) = self.plug(None) {
            return Ok(vec![stream]);
        }
        let streams =
            self.scan.runs.iter().map(|run| run.open(keys, parts.div_ceil(self.scan.runs.len())));
        Ok(streams.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

struct Branch {
    socket: Arc<Socket>,
    runs: Vec<Arc<dyn Run>>,
}

impl Branch {
    /// The branch's rows for this input, unless opening the branch does not open its socket.
    fn open(&self, input: BoxStream) -> Result<Option<BoxStream>> {
        let [run] = &self.runs[..] else { return Ok(None) };
        self.socket.plug(Some(input));
        let streams = run.open(&Key::all(), 1);
        self.socket.plug(None).is_none().then(|| streams.map(chain)).transpose()
    }
}

struct ForkedRun {
    input: Arc<dyn Run>,
    branches: Arc<Mutex<Vec<Branch>>>,
    arrangement: Arrangement,
}

impl Run for ForkedRun {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn rows(&self) -> u64 {
        self.input.rows()
    }

    fn bytes(&self) -> u64 {
        self.input.bytes()
    }

    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        let branches = self.branches.lock().expect("no branch panicked");
        let fork = |input| -> Result<BoxStream> {
            let outlet = Outlet::default();
            let branches = branches
                .iter()
                .filter_map(|branch| branch.open(Box::new(outlet.clone())).transpose());
            let branches = branches.collect::<Result<Vec<_>>>()?;
            Ok(Box::new(Fork {
                input,
                chunk: Chunk::counted(0),
                turn: branches.len(),
                branches,
                outlet,
            }))
        };
        self.input.open(keys, parts)?.into_iter().map(fork).collect()
    }
}

/// The branches' input. It has a chunk for the branch whose turn it is, and then runs dry.
#[derive(Clone, Default)]
struct Outlet(Arc<Mutex<Supply>>);

#[derive(Default)]
enum Supply {
    Full(Chunk),
    Taken,
    /// The branch has asked for more, so it has given all that came of the chunk.
    #[default]
    Dry,
}

impl Outlet {
    fn supply(&self) -> std::sync::MutexGuard<'_, Supply> {
        self.0.lock().expect("nothing here panics")
    }
}

impl Stream for Outlet {
    fn next(&mut self, _: &mut Worker) -> Result<Option<Chunk>> {
        let mut supply = self.supply();
        let Supply::Full(chunk) = std::mem::take(&mut *supply) else {
            return Ok(Some(Chunk::counted(0)));
        };
        *supply = Supply::Taken;
        Ok(Some(chunk))
    }
}

/// A streaming branch holds nothing back for the end of its input, so it is never told of it.
struct Fork {
    input: BoxStream,
    chunk: Chunk,
    branches: Vec<BoxStream>,
    turn: usize,
    outlet: Outlet,
}

impl Stream for Fork {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        if matches!(*self.outlet.supply(), Supply::Dry) {
            self.turn += 1;
            if self.turn >= self.branches.len() {
                let Some(chunk) = self.input.next(worker)? else { return Ok(None) };
                (self.chunk, self.turn) = (chunk, 0);
            }
            *self.outlet.supply() = Supply::Full(self.chunk.clone());
        }
        self.branches[self.turn].next(worker)
    }
}
