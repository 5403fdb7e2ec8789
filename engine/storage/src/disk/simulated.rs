//! A disk in memory, for tests of what happens when a call fails or the power is cut.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Component, Path};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use bytes::Bytes;

use super::{Disk, Immediate, Lock, LockMode, Reader};

const ROOT: usize = 0;

/// Files in memory. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct SimulatedDisk(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    unlocked: Condvar,
}

#[derive(Debug)]
struct State {
    nodes: Vec<Node>,
    calls: u64,
    failing: Range<u64>,
}

#[derive(Clone, Debug)]
struct Node {
    now: Contents,
    synced: Contents,
    /// The number of shared locks, or -1 for an exclusive one.
    holders: isize,
}

#[derive(Clone, Debug)]
enum Contents {
    File(Vec<u8>),
    Folder(BTreeMap<String, usize>),
}

impl Default for State {
    fn default() -> Self {
        Self { nodes: vec![Node::new(Contents::Folder(BTreeMap::new()))], calls: 0, failing: 0..0 }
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

    /// The disk as a power cut would leave it: with only what was synced.
    pub fn after_power_cut(&self) -> Self {
        let nodes = self.state().nodes.iter().map(|node| Node::new(node.synced.clone())).collect();
        let state = Mutex::new(State { nodes, ..State::default() });
        Self(Arc::new(Shared { state, unlocked: Condvar::new() }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().expect("nothing here panics")
    }

    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.calls += 1;
        match state.failing.contains(&(state.calls - 1)) {
            true => Err(io::Error::other("the simulated disk failed")),
            false => Ok(state),
        }
    }
}

impl State {
    fn find(&mut self, path: &Path) -> io::Result<usize> {
        path.components().try_fold(ROOT, |node, component| match component {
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

    fn file(&mut self, path: &Path) -> io::Result<&mut Vec<u8>> {
        let node = self.find(path)?;
        match &mut self.nodes[node].now {
            Contents::File(bytes) => Ok(bytes),
            Contents::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    /// Points a name at a node, or at nothing.
    fn set(&mut self, path: &Path, node: Option<usize>) -> io::Result<()> {
        if self.find(path).and_then(|old| self.folder(old)).is_ok_and(|old| !old.is_empty()) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        self.set_regardless(path, node)
    }

    fn set_regardless(&mut self, path: &Path, node: Option<usize>) -> io::Result<()> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let (parent, name) = (self.find(parent)?, name.to_string_lossy().into_owned());
        match node {
            Some(node) => self.folder(parent)?.insert(name, node),
            None => self.folder(parent)?.remove(&name),
        };
        Ok(())
    }

    fn add(&mut self, path: &Path, node: usize) -> io::Result<()> {
        match self.find(path) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => self.set(path, Some(node)),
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
        Box::new(Immediate(move |path: &Arc<Path>, range: Range<u64>| {
            let mut state = disk.call()?;
            let bytes = state.file(path)?.get(range.start as usize..range.end as usize);
            Ok(Bytes::copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?))
        }))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.call()?.file(path).cloned()
    }

    fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.call()?.add_new(path, Contents::File(Vec::new()))?;
        self.append(path, bytes)
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.call()?.file(path).map(|file| file.extend_from_slice(bytes))
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        let node = state.find(path)?;
        state.nodes[node].synced = state.nodes[node].now.clone();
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
        state.set(to, Some(node))?;
        state.set_regardless(from, None)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        let node = state.find(from)?;
        state.add(to, node)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.find(path)?;
        state.set(path, None)
    }

    fn lock(&self, path: &Path, mode: LockMode) -> io::Result<Lock> {
        let mut state = self.call()?;
        let node = state.find(path)?;
        let change = if mode == LockMode::Shared { 1 } else { -1 };
        let taken = |state: &mut State| match mode {
            LockMode::Shared => state.nodes[node].holders < 0,
            _ => state.nodes[node].holders != 0,
        };
        if mode == LockMode::IfFree && taken(&mut state) {
            return Err(ErrorKind::WouldBlock.into());
        }
        state = self.0.unlocked.wait_while(state, taken).expect("nothing here panics");
        state.nodes[node].holders += change;
        Ok(Box::new(Held { disk: self.clone(), node, change }))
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
