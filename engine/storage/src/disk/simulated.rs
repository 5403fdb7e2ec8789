//! A disk in memory, for tests of what happens when a call fails or the power is cut.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Component, Path};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{Disk, FilePath, Immediate, Lock, LockMode, OpenFolder, Reader};

const ROOT: usize = 0;

/// Files in memory. Clones share them.
#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    unlocked: Condvar,
}

struct State {
    nodes: Vec<Node>,
    /// The changes to folders that are not durable yet, oldest first. Each is all or nothing.
    unsynced: Vec<Vec<Entry>>,
    calls: u64,
    failing: Range<u64>,
    interruption: Option<(u64, Box<dyn FnOnce() + Send>)>,
    waiting: usize,
    time_added: Duration,
}

/// A name in a folder, and the node that it is to point at, if any.
#[derive(Clone)]
struct Entry {
    folder: usize,
    name: String,
    node: Option<usize>,
}

#[derive(Clone)]
struct Node {
    now: Contents,
    synced: Contents,
    /// The number of shared locks, or -1 for an exclusive one.
    holders: isize,
}

#[derive(Clone)]
enum Contents {
    File(Vec<u8>),
    Folder(BTreeMap<String, usize>),
}

impl Default for State {
    fn default() -> Self {
        Self {
            nodes: vec![Node::new(Contents::Folder(BTreeMap::new()))],
            unsynced: Vec::new(),
            calls: 0,
            failing: 0..0,
            interruption: None,
            waiting: 0,
            time_added: Duration::ZERO,
        }
    }
}

impl Contents {
    fn set(&mut self, Entry { name, node, .. }: &Entry) {
        match (self, node) {
            (Self::Folder(entries), Some(node)) => entries.insert(name.clone(), *node),
            (Self::Folder(entries), None) => entries.remove(name),
            (Self::File(_), _) => unreachable!("entries are made in folders"),
        };
    }
}

impl Node {
    fn new(empty: Contents) -> Self {
        Self { now: empty.clone(), synced: empty, holders: 0 }
    }
}

impl SimulatedDisk {
    /// How many calls have been made.
    pub fn calls(&self) -> u64 {
        self.state().calls
    }

    /// Makes the calls with these numbers fail, and no others.
    pub fn fail_calls(&self, numbers: Range<u64>) {
        self.state().failing = numbers;
    }

    /// Runs something just before the call with this number, on the thread that makes it.
    pub fn before_call(&self, number: u64, interruption: impl FnOnce() + Send + 'static) {
        self.state().interruption = Some((number, Box::new(interruption)));
    }

    /// Whether a thread is waiting for a lock.
    pub fn is_awaited(&self) -> bool {
        self.state().waiting > 0
    }

    /// Puts the disk's clock forward.
    pub fn pass_time(&self, time: Duration) {
        self.state().time_added += time;
    }

    /// The disk as a power cut would leave it: with only what was synced.
    pub fn after_power_cut(&self) -> Self {
        self.after_power_cut_sparing(|| false)
    }

    /// The same, but `spared` is asked about each unsynced change to a folder, and each file's
    /// unsynced bytes. Those of a spared file are there in length, and as zeros from halfway.
    pub fn after_power_cut_sparing(&self, mut spared: impl FnMut() -> bool) -> Self {
        let now = self.state();
        let (nodes, unsynced) = (now.nodes.clone(), now.unsynced.clone());
        let mut state = State { nodes, unsynced, time_added: now.time_added, ..State::default() };
        state.make_durable(|_| spared());
        state.unsynced.clear();
        for node in &mut state.nodes {
            if let (Contents::File(now), Contents::File(synced)) = (&node.now, &mut node.synced)
                && now.len() > synced.len()
                && spared()
            {
                synced.extend_from_slice(&now[synced.len()..synced.len().midpoint(now.len())]);
                synced.resize(now.len(), 0);
            }
            *node = Node::new(node.synced.clone());
        }
        Self(Arc::new(Shared { state: Mutex::new(state), unlocked: Condvar::new() }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().expect("nothing here panics")
    }

    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        let number = state.calls;
        if let Some((_, interruption)) = state.interruption.take_if(|(at, _)| *at == number) {
            drop(state);
            interruption();
            state = self.state();
        }
        state.calls += 1;
        match state.failing.contains(&(state.calls - 1)) {
            true => Err(io::Error::other("the simulated disk failed")),
            false => Ok(state),
        }
    }
}

impl fmt::Debug for SimulatedDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SimulatedDisk")
    }
}

impl State {
    fn find(&mut self, path: &Path) -> io::Result<usize> {
        self.find_from(ROOT, path)
    }

    fn find_from(&mut self, folder: usize, path: &Path) -> io::Result<usize> {
        path.components().try_fold(folder, |node, component| match component {
            Component::Normal(name) => {
                let child = self.folder(node)?.get(&*name.to_string_lossy()).copied();
                child.ok_or(ErrorKind::NotFound.into())
            }
            _ => Ok(node),
        })
    }

    fn folder(&mut self, node: usize) -> io::Result<&mut BTreeMap<String, usize>> {
        match &mut self.nodes[node].now {
            Contents::Folder(entries) => Ok(entries),
            Contents::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn file(&mut self, folder: usize, path: &Path) -> io::Result<&mut Vec<u8>> {
        let node = self.find_from(folder, path)?;
        match &mut self.nodes[node].now {
            Contents::File(bytes) => Ok(bytes),
            Contents::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    /// Points names at nodes, or at nothing, all at once.
    fn set(&mut self, names: &[(&Path, Option<usize>)]) -> io::Result<()> {
        let mut entries = Vec::new();
        for (path, node) in names {
            let (parent, name) =
                path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
            let folder = self.find(parent)?;
            self.folder(folder)?;
            entries.push(Entry { folder, name: name.to_string_lossy().into(), node: *node });
        }
        entries.iter().for_each(|entry| self.nodes[entry.folder].now.set(entry));
        self.unsynced.push(entries);
        Ok(())
    }

    /// Makes the chosen changes durable, and with each the earlier ones to the same names.
    fn make_durable(&mut self, mut chosen: impl FnMut(&[Entry]) -> bool) {
        let (mut names, mut durable, mut rest) = (HashSet::new(), Vec::new(), Vec::new());
        let name = |entry: &Entry| (entry.folder, entry.name.clone());
        while let Some(change) = self.unsynced.pop() {
            if chosen(&change) || change.iter().any(|entry| names.contains(&name(entry))) {
                names.extend(change.iter().map(name));
                durable.push(change);
            } else {
                rest.push(change);
            }
        }
        durable.iter().rev().flatten().for_each(|entry| self.nodes[entry.folder].synced.set(entry));
        self.unsynced.extend(rest.into_iter().rev());
    }

    fn check_replaceable(&mut self, path: &Path) -> io::Result<()> {
        match self.find(path).and_then(|old| self.folder(old)).is_ok_and(|old| !old.is_empty()) {
            true => Err(ErrorKind::DirectoryNotEmpty.into()),
            false => Ok(()),
        }
    }

    fn add(&mut self, path: &Path, node: usize) -> io::Result<()> {
        match self.find(path) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => self.set(&[(path, Some(node))]),
        }
    }

    fn add_new(&mut self, path: &Path, empty: Contents) -> io::Result<()> {
        self.nodes.push(Node::new(empty));
        self.add(path, self.nodes.len() - 1)
    }
}

impl Disk for SimulatedDisk {
    fn reader(&self) -> Box<dyn Reader> {
        let disk = self.clone();
        Box::new(Immediate(move |path: &FilePath, range: Range<u64>| {
            let mut state = disk.call()?;
            let (folder, rest) = path.route().unwrap_or((&ROOT, path));
            let bytes = state.file(*folder, rest)?.get(range.start as usize..range.end as usize);
            Ok(Bytes::copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?))
        }))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.call()?.file(ROOT, path).cloned()
    }

    fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.call()?.add_new(path, Contents::File(Vec::new()))?;
        self.append(path, bytes)
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.call()?.file(ROOT, path).map(|file| file.extend_from_slice(bytes))
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        let node = state.find(path)?;
        match &state.nodes[node].now {
            Contents::File(bytes) => state.nodes[node].synced = Contents::File(bytes.clone()),
            Contents::Folder(_) => {
                state.make_durable(|change| change.iter().any(|entry| entry.folder == node));
            }
        }
        Ok(())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.call()?.add_new(path, Contents::Folder(BTreeMap::new()))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let mut state = self.call()?;
        let node = state.find(path)?;
        Ok(state.folder(node)?.keys().cloned().collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        let node = state.find(from)?;
        state.check_replaceable(to)?;
        state.set(&[(from, None), (to, Some(node))])
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        let node = state.find(from)?;
        state.add(to, node)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.find(path)?;
        state.check_replaceable(path)?;
        state.set(&[(path, None)])
    }

    fn lock(&self, path: &Path, mode: LockMode) -> io::Result<Lock> {
        let mut state = self.call()?;
        let change = if mode == LockMode::Shared { 1 } else { -1 };
        loop {
            let node = state.find(path)?;
            let holders = &mut state.nodes[node].holders;
            if *holders == 0 || (mode == LockMode::Shared && *holders > 0) {
                *holders += change;
                return Ok(Box::new(Held { disk: self.clone(), node, change }));
            }
            if mode == LockMode::IfFree {
                return Err(ErrorKind::WouldBlock.into());
            }
            state.waiting += 1;
            state = self.0.unlocked.wait(state).expect("nothing here panics");
            state.waiting -= 1;
        }
    }

    fn open_folder(&self, path: &Path) -> io::Result<OpenFolder> {
        Ok(OpenFolder { path: path.into(), handle: Box::new(self.call()?.find(path)?) })
    }

    fn now(&self) -> SystemTime {
        SystemTime::now() + self.state().time_added
    }
}

struct Held {
    disk: SimulatedDisk,
    node: usize,
    change: isize,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.disk.state().nodes[self.node].holders -= self.change;
        self.disk.0.unlocked.notify_all();
    }
}
