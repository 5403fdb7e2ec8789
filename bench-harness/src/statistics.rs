//! Summing up samples in ways that one outlier does not move.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub least: f64,
    pub median: f64,
    pub most: f64,
    /// The distance between the first quartile and the third.
    pub interquartile_range: f64,
}

impl Summary {
    /// Sums up one or more samples.
    pub fn of(samples: &[f64]) -> Self {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let quantile = |share: f64| {
            let position = share * (sorted.len() - 1) as f64;
            let [below, above] = [position.floor(), position.ceil()].map(|at| sorted[at as usize]);
            below + (above - below) * position.fract()
        };
        Self {
            least: quantile(0.0),
            median: quantile(0.5),
            most: quantile(1.0),
            interquartile_range: quantile(0.75) - quantile(0.25),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_interpolated() {
        let expected = Summary { least: 1.0, median: 3.0, most: 8.0, interquartile_range: 3.25 };
        assert_eq!(Summary::of(&[8.0, 1.0, 4.0, 2.0]), expected);
        assert_eq!(Summary::of(&[2.0]).interquartile_range, 0.0);
    }
}
