//! Telling a change of time from noise.

use std::f64::consts::SQRT_2;

use crate::statistics::Summary;

/// From the worst news to none. Those up to `Slower` are regressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Failed,
    AnswerChanged,
    Missing,
    NewlyStopped,
    MoreWork,
    Larger,
    Slower,
    Noisy,
    Faster,
    LessWork,
    Smaller,
    NowFinishes,
    Added,
    Unfinished,
    Unchanged,
}

/// How one run's times stand to another's.
pub struct Change {
    /// Of the old samples and the new.
    pub medians: [f64; 2],
    /// The new time, as a multiple of the old.
    pub ratio: f64,
    /// Where the true ratio lies.
    pub interval: [f64; 2],
    pub verdict: Verdict,
}

/// What a change must exceed to count.
struct Floors {
    /// The ratio, by its best estimate.
    ratio: f64,
    /// The ratio, at the near end of its interval.
    sure_ratio: f64,
    seconds: f64,
    /// With fewer samples there is no telling.
    samples: usize,
}

/// The normal distribution has 99% of its weight within this many standard deviations.
const DEVIATIONS: f64 = 2.576;
/// Samples taken in turns share the machine's mood, which cancels out in each pair.
const IN_PAIRS: Floors = Floors { ratio: 1.07, sure_ratio: 1.02, seconds: 20e-6, samples: 6 };
/// Runs made apart also differ by how the machine drifted, which their samples do not show.
const APART: Floors = Floors { ratio: 1.10, sure_ratio: 1.05, seconds: 250e-6, samples: 1 };

impl Change {
    /// Compares two lists of samples, if neither is empty.
    pub fn of(base: &[f64], new: &[f64], paired: bool) -> Option<Self> {
        let (before, after) = Summary::of(base).zip(Summary::of(new))?;
        let (ratio, interval, floors) = if paired && base.len() == new.len() {
            let ratios =
                Summary::of(&Vec::from_iter(new.iter().zip(base).map(|(new, base)| new / base)))?;
            (ratios.median, ratios.interval(DEVIATIONS), IN_PAIRS)
        } else {
            // Two independent errors add up to only √2 times one.
            let [was, is] = [&before, &after].map(|samples| samples.interval(DEVIATIONS / SQRT_2));
            (after.median / before.median, [is[0] / was[1], is[1] / was[0]], APART)
        };
        let floor = floors.ratio.max(1.0 + floors.seconds / before.median);
        let sure = floors.sure_ratio;
        let [low, high] = interval;
        let verdict = if base.len().min(new.len()) < floors.samples {
            Verdict::Noisy
        } else if ratio > floor && low > sure {
            Verdict::Slower
        } else if 1.0 / ratio > floor && 1.0 / high > sure {
            Verdict::Faster
        } else if ratio.max(1.0 / ratio) <= floor && high.max(1.0 / low) <= floor * floor {
            Verdict::Unchanged
        } else {
            Verdict::Noisy
        };
        Some(Self { medians: [before.median, after.median], ratio, interval, verdict })
    }
}

impl Verdict {
    pub fn is_regression(self) -> bool {
        self <= Self::Slower
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Failed => "FAILED",
            Self::AnswerChanged => "ANSWER CHANGED",
            Self::Missing => "MISSING",
            Self::NewlyStopped => "NEWLY STOPPED",
            Self::MoreWork => "MORE WORK",
            Self::Larger => "LARGER",
            Self::Slower => "SLOWER",
            Self::Noisy => "too noisy to tell",
            Self::Faster => "faster",
            Self::LessWork => "less work",
            Self::Smaller => "smaller",
            Self::NowFinishes => "now finishes",
            Self::Added => "new",
            Self::Unfinished => "finished in neither",
            Self::Unchanged => "unchanged",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(base: &[f64], factor: impl Fn(usize) -> f64, paired: bool) -> Verdict {
        let new = Vec::from_iter(base.iter().enumerate().map(|(at, time)| time * factor(at)));
        Change::of(base, &new, paired).unwrap().verdict
    }

    #[test]
    fn a_change_must_clear_both_floors_and_the_noise() {
        let steady = [[0.99, 1.0, 1.01].repeat(4), vec![3.0]].concat();
        for (factor, verdict) in
            [(1.15, Verdict::Slower), (1.05, Verdict::Unchanged), (0.8, Verdict::Faster)]
        {
            assert_eq!(
                [false, true].map(|paired| judge(&steady, |_| factor, paired)),
                [verdict; 2]
            );
        }
        for paired in [false, true] {
            assert_eq!(judge(&steady, |at| [0.8, 1.2, 1.6][at % 3], paired), Verdict::Noisy);
            assert_eq!(judge(&steady, |at| [0.7, 1.0, 1.4][at % 3], paired), Verdict::Noisy);
            assert_eq!(judge(&[10e-6; 6], |_| 2.0, paired), Verdict::Unchanged);
        }
    }

    #[test]
    fn pairs_see_through_drift() {
        let drifting = Vec::from_iter((10..30).map(f64::from));
        assert_eq!(judge(&drifting, |_| 1.15, false), Verdict::Noisy);
        assert_eq!(judge(&drifting, |_| 1.15, true), Verdict::Slower);
        assert_eq!(judge(&drifting[..5], |_| 1.15, true), Verdict::Noisy);
    }
}
