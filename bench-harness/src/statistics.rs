//! Summing up samples in ways that one outlier does not move.

/// One or more samples, in order of size.
pub struct Summary {
    pub least: f64,
    pub median: f64,
    pub most: f64,
    sorted: Vec<f64>,
}

impl Summary {
    /// Sums up samples, if there are any.
    pub fn of(samples: &[f64]) -> Option<Self> {
        let (mut sorted, last) = (samples.to_vec(), samples.len().checked_sub(1)?);
        sorted.sort_by(f64::total_cmp);
        let median = sorted[last / 2].midpoint(sorted[last.div_ceil(2)]);
        Some(Self { least: sorted[0], median, most: sorted[last], sorted })
    }

    /// Where the true median lies by the sign test, with the confidence of this many standard
    /// deviations. With few samples it is their whole range.
    pub fn interval(&self, deviations: f64) -> [f64; 2] {
        let count = self.sorted.len() as f64;
        let outside = ((count - deviations * count.sqrt()) / 2.0) as usize;
        [self.sorted[outside], self.sorted[self.sorted.len() - 1 - outside]]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_that_of_the_sign_test() {
        let Summary { least, median, most, .. } = Summary::of(&[8.0, 1.0, 4.0, 2.0]).unwrap();
        assert_eq!([least, median, most], [1.0, 3.0, 8.0]);
        assert!(Summary::of(&[]).is_none());
        // The ranks are those of the binomial distribution's two tails of 0.5%.
        for (count, interval) in [(1, [1.0, 1.0]), (15, [3.0, 13.0]), (30, [8.0, 23.0])] {
            let samples = Vec::from_iter((1..=count).map(f64::from));
            assert_eq!(Summary::of(&samples).unwrap().interval(2.576), interval);
        }
    }
}
