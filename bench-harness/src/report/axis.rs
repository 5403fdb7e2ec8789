//! Logarithmic axes whose ticks are round in the units that people read.

use crate::units;

const TICKS_MAX: usize = 6;
const MINUTE: f64 = 60.0;
const HOUR: f64 = 3_600.0;
const DAY: f64 = 86_400.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Bytes,
}

impl Unit {
    pub fn spell(self, value: f64) -> String {
        match self {
            Self::Seconds => units::seconds(value),
            Self::Bytes => units::bytes(value as u64),
        }
    }

    /// The same without the zeros after the point, which a tick has no need of.
    pub fn spell_tick(self, value: f64) -> String {
        self.spell(value).replace(".00 ", " ").replace(".0 ", " ")
    }

    /// A few round values, of which the first is below `least` and the last is not below `most`.
    pub fn ticks(self, least: f64, most: f64) -> Vec<f64> {
        let enclosing = |round: Vec<f64>| {
            let first = round.iter().rposition(|value| *value < least).unwrap_or(0);
            let last = round.iter().position(|value| *value >= most).unwrap_or(round.len() - 1);
            round[first.min(round.len() - 2)..=last.max(first + 1).min(round.len() - 1)].to_vec()
        };
        let choices = self.round_values().map(enclosing);
        let fitting = choices.iter().find(|ticks| ticks.len() <= TICKS_MAX);
        fitting.unwrap_or(&choices[choices.len() - 1]).clone()
    }

    /// From the closest together to the farthest apart.
    fn round_values(self) -> [Vec<f64>; 4] {
        let decades = |step| {
            (-9..=1)
                .step_by(step)
                .map(|power| format!("1e{power}").parse::<f64>().expect("it is a number"))
        };
        match self {
            Self::Bytes => [1, 2, 5, 10]
                .map(|step| (0..=50).step_by(step).map(|power| 2_f64.powi(power)).collect()),
            Self::Seconds => {
                let long = [10.0 * MINUTE, 3.0 * HOUR, DAY * 2.0, DAY * 30.0, DAY * 1e3];
                let fine =
                    decades(1).flat_map(|decade| [1.0, 2.0, 5.0].map(|digit| digit * decade));
                [
                    fine.chain([100.0, 200.0]).chain(long).collect(),
                    decades(1).chain([100.0]).chain(long).collect(),
                    decades(2).chain([20.0 * MINUTE, DAY * 2.0, DAY * 1e3]).collect(),
                    decades(3).chain([20.0 * MINUTE, DAY * 10.0, DAY * 1e4]).collect(),
                ]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_enclose_the_values() {
        let spelled = |unit: Unit, least, most| {
            Vec::from_iter(unit.ticks(least, most).into_iter().map(|tick| unit.spell_tick(tick)))
                .join(", ")
        };
        assert_eq!(spelled(Unit::Seconds, 0.027, 0.09), "20 ms, 50 ms, 100 ms");
        assert_eq!(spelled(Unit::Seconds, 0.027, 36e3), "1 ms, 100 ms, 10 s, 20 min, 2 days");
        assert_eq!(spelled(Unit::Bytes, 40e6, 3e9), "16 MiB, 64 MiB, 256 MiB, 1 GiB, 4 GiB");
        for value in [0.0, 1.0, 1e30] {
            assert!(
                [Unit::Seconds, Unit::Bytes].iter().all(|unit| unit.ticks(value, value).len() == 2)
            );
        }
    }
}
