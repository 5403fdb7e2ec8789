//! The OR-join experiment's tables: cities, and page views that each name up to three areas.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray, StringViewBuilder};

use crate::random::Draws;

/// The areas that a view can name. The first ones are cities, and the most often named.
const AREAS: u64 = 500;
const CITIES: usize = 340;
const FIRST_DAY: usize = 20_140_815;
const DAYS: usize = 14;
/// The days that the experiment asks about, 20140818 to 20140824.
const WEEK: RangeInclusive<usize> = 3..=9;
const PLATFORMS: [&str; 5] = ["pc", "pc", "pc", "wap", "app"];
const VIEWS_PER_VISITOR: u64 = 8;

/// How often a view counts for a city that several of its areas name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counting {
    /// As in a join on an OR of three equalities.
    OncePerView,
    /// As in a UNION ALL of three joins.
    OncePerArea,
}

/// A generator of the cities and the views.
#[derive(Clone, Debug)]
pub struct Traffic {
    rows: u64,
    areas: Vec<String>,
    days: Vec<String>,
    draws: [Draws; 10],
}

struct View {
    /// One view in 50 has no cookie.
    cookie: Option<u64>,
    platform: &'static str,
    /// In one view of four the second repeats the first, and one view of five has no third.
    areas: [Option<usize>; 3],
    day: usize,
}

impl Traffic {
    /// Tables with this many views, over 14 days.
    pub fn new(rows: u64, seed: u64) -> Self {
        let letter = |code: u32| char::from_u32(code).expect("it is a CJK ideograph");
        let name = |area: u32| {
            String::from_iter([0x4e00 + 11 * area, 0x6000 + 5 * area, 0x5e02].map(letter))
        };
        Self {
            rows,
            areas: (0..AREAS as u32).map(name).collect(),
            days: (FIRST_DAY..FIRST_DAY + DAYS).map(|day| day.to_string()).collect(),
            draws: std::array::from_fn(|sequence| Draws::new(seed, 100 + sequence as u64)),
        }
    }

    /// All 340 cities: `(cname STRING)`.
    pub fn cities(&self) -> RecordBatch {
        batch([("cname", strings(self.areas[..CITIES].iter().map(|name| Some(name.as_str()))))])
    }

    /// Those of these rows that there are, in no order of day. The columns, all strings, are
    /// `cookieid`, `platform`, `area1`, `area2`, `area3` and `statdate`.
    pub fn views(&self, rows: Range<u64>) -> RecordBatch {
        let views = Vec::from_iter((rows.start..rows.end.min(self.rows)).map(|row| self.view(row)));
        let mut cookies = StringViewBuilder::with_capacity(views.len());
        for view in &views {
            let digits = view.cookie.map(hexadecimal);
            cookies.append_option(digits.as_ref().map(|d| str::from_utf8(d).expect("it is ASCII")));
        }
        let area =
            |at: usize| strings(views.iter().map(|view| Some(&*self.areas[view.areas[at]?])));
        batch([
            ("cookieid", Arc::new(cookies.finish())),
            ("platform", strings(views.iter().map(|view| Some(view.platform)))),
            ("area1", area(0)),
            ("area2", area(1)),
            ("area3", area(2)),
            ("statdate", strings(views.iter().map(|view| Some(&*self.days[view.day])))),
        ])
    }

    /// The experiment's right answer: `count(cookieid)` by day and city, in that order, of the
    /// views from the platform `pc` between 20140818 and 20140824.
    pub fn visits(&self, counting: Counting) -> Vec<(&str, &str, u64)> {
        let mut counts = vec![None; DAYS * CITIES];
        let views = (0..self.rows).map(|row| self.view(row));
        for view in views.filter(|view| view.platform == "pc" && WEEK.contains(&view.day)) {
            for (at, area) in view.areas.iter().enumerate() {
                if let Some(city) = area.filter(|area| *area < CITIES)
                    && (counting == Counting::OncePerArea || !view.areas[..at].contains(area))
                {
                    *counts[view.day * CITIES + city].get_or_insert(0) +=
                        u64::from(view.cookie.is_some());
                }
            }
        }
        let row = |(at, count): (usize, Option<u64>)| {
            Some((&*self.days[at / CITIES], &*self.areas[at % CITIES], count?))
        };
        counts.into_iter().enumerate().filter_map(row).collect()
    }

    fn view(&self, row: u64) -> View {
        let [known, visitor, cookies, platform, day, first, second, third, repeats, ends] =
            self.draws;
        // Cubing a uniform draw makes a few areas popular.
        let area = |draws: Draws| ((draws.below(row, 1 << 16).pow(3) * AREAS) >> 48) as usize;
        let visitor = visitor.below(row, self.rows.div_ceil(VIEWS_PER_VISITOR));
        View {
            cookie: (known.below(row, 50) > 0).then(|| cookies.at(visitor)),
            platform: PLATFORMS[platform.below(row, PLATFORMS.len() as u64) as usize],
            areas: [
                Some(area(first)),
                Some(area(if repeats.below(row, 4) == 0 { first } else { second })),
                (ends.below(row, 5) > 0).then(|| area(third)),
            ],
            day: day.below(row, DAYS as u64) as usize,
        }
    }
}

fn hexadecimal(number: u64) -> [u8; 16] {
    std::array::from_fn(|at| b"0123456789ABCDEF"[(number >> (4 * at)) as usize % 16])
}

fn strings<'a>(values: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter(values))
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .expect("the columns are equally long")
}
