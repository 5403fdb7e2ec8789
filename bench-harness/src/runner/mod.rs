//! The one runner: it loads and times a plan's cases on one build, or on two in turns.

mod bench;
mod peers;
mod process;
mod progress;
mod store;

use anyhow::Result;

pub use bench::Bench;
pub use store::default_dir;

use self::process::Process;
use self::progress::Progress;
use crate::results::{Measurement, Settings, Status};
use crate::suite::{Case, EXPERIMENT, Plan};

/// Tells the allocator whether to ask for transparent huge pages.
pub const HUGE_PAGES: &str = "MIMALLOC_ALLOW_THP";

/// Unless their number is given, a process takes this many samples, as its time allows.
const SAMPLES_MIN: usize = 3;
const SAMPLES_MAX: usize = 15;

pub struct Runner<'a> {
    plan: &'a Plan,
    benches: &'a mut [Bench],
    /// Going first has its price, so the builds alternate in that too.
    rounds_done: usize,
}

impl<'a> Runner<'a> {
    /// Runs every case of the plan, in as many rounds as the suite has.
    pub fn run(plan: &'a Plan, benches: &'a mut [Bench]) -> Result<Self> {
        for bench in &mut *benches {
            let progress = Progress::start(None);
            for (at, case) in plan.cases.iter().enumerate() {
                bench.prepare(at, case, &progress)?;
            }
        }
        let mut runner = Self { plan, benches, rounds_done: 0 };
        runner.repeat(&Vec::from_iter(0..plan.cases.len()))?;
        Ok(runner)
    }

    pub fn benches(&self) -> &[Bench] {
        self.benches
    }

    /// Runs the suite's rounds for the cases at these places in the plan.
    pub fn repeat(&mut self, cases: &[usize]) -> Result<()> {
        let last = self.rounds_done + self.plan.suite.rounds.max(1);
        while self.rounds_done < last {
            let title = format!("round {} of {last}", self.rounds_done + 1);
            let progress = Progress::start((last > 1).then_some(&title));
            self.load(cases, &progress)?;
            for &at in cases {
                self.time(at, &progress);
            }
            self.rounds_done += 1;
        }
        Ok(())
    }

    fn load(&mut self, cases: &[usize], progress: &Progress) -> Result<()> {
        self.benches.iter_mut().for_each(Bench::start_round);
        // The experiment's results promise a warehouse with `small` and `big`, whatever is timed.
        if self.plan.suite.name == EXPERIMENT {
            let Settings { scale, seed, .. } = self.plan.settings;
            let count = Case { scale, seed, ..Case::default() };
            self.provide(&count, |_| true, progress)?;
        }
        for &at in cases {
            self.provide(&self.plan.cases[at].1, |bench| bench.is_running(at), progress)?;
        }
        Ok(())
    }

    fn provide(
        &mut self,
        case: &Case,
        wanted: impl Fn(&Bench) -> bool,
        progress: &Progress,
    ) -> Result<()> {
        for table in case.inputs().filter(|table| table.is_loaded()) {
            for bench in in_turn(self.benches, self.rounds_done).filter(|bench| wanted(bench)) {
                bench.provide(table, progress)?;
            }
        }
        Ok(())
    }

    /// Times a case in one new process for each build. These take turns, sample by sample.
    fn time(&mut self, at: usize, progress: &Progress) {
        let (id, case) = &self.plan.cases[at];
        let running = in_turn(self.benches, self.rounds_done).filter(|bench| bench.is_running(at));
        let running = Vec::from_iter(running);
        if !running.is_empty() {
            progress.step(&format!("timing {id}"));
        }
        let warm_up = |bench| Timer::warm_up(bench, case, progress);
        let mut timers = Vec::from_iter(running.into_iter().map(warm_up));
        for turn in 0.. {
            let leader = timers.iter().find(|timer| timer.process.is_some());
            let share = leader.map_or(1.0, |timer| share_done(case, &timer.taken.seconds));
            if share >= 1.0 {
                break;
            }
            progress.set(share);
            in_turn(&mut timers, turn).for_each(|timer| timer.sample(case, progress));
        }
        for Timer { bench, taken, .. } in timers {
            bench.record(at, taken);
        }
    }
}

/// The items, starting with another one at each turn.
fn in_turn<T>(items: &mut [T], turn: usize) -> impl Iterator<Item = &mut T> {
    let (earlier, later) = items.split_at_mut(turn % items.len().max(1));
    later.iter_mut().chain(earlier)
}

fn share_done(case: &Case, seconds: &[f64]) -> f64 {
    let share_of = |samples: usize| seconds.len() as f64 / samples as f64;
    let by_time = seconds.iter().sum::<f64>() / case.sampling_seconds.0.as_secs_f64();
    match case.runs {
        Some(runs) => share_of(runs.get()),
        None => by_time.max(share_of(SAMPLES_MAX)).min(share_of(SAMPLES_MIN)),
    }
}

/// One build's samples of one case.
struct Timer<'a> {
    bench: &'a mut Bench,
    /// There is none once the case has been stopped or skipped, or has failed.
    process: Option<Process>,
    taken: Measurement,
}

impl<'a> Timer<'a> {
    fn warm_up(bench: &'a mut Bench, case: &Case, progress: &Progress) -> Self {
        let started = bench.start_timing(case);
        let mut timer = Self { bench, process: None, taken: Measurement::default() };
        let sample = started.and_then(|process| timer.process.insert(process).receive(progress));
        timer.take(case, sample);
        // Once stopped is enough, even in the warm-up.
        if timer.process.is_some() {
            timer.taken.seconds.clear();
        }
        timer
    }

    fn sample(&mut self, case: &Case, progress: &Progress) {
        if let Some(process) = &mut self.process {
            let sample = process.ask().and_then(|()| process.receive(progress));
            self.take(case, sample);
        }
    }

    fn take(&mut self, case: &Case, sample: Result<Measurement>) {
        let failed = |error| Measurement::without_times(Status::Failed, format!("{error:#}"));
        let sample = sample.and_then(|sample| self.bench.check(case, sample));
        self.taken.absorb(sample.unwrap_or_else(failed));
        self.process.take_if(|_| self.taken.status != Status::Finished);
    }
}
