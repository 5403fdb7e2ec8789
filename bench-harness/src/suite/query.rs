//! The questions that a case can ask, and their right answers.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tenon_datasets::{Counting, Traffic};
use tenon_join::Side;

use super::{Case, Table};
use crate::units;

const TOP_KEYS: usize = 10;
const VISITS_FILTER: &str =
    "t.statdate >= '20140818' AND t.statdate <= '20140824' AND t.platform = 'pc'";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Query {
    /// The experiment: count the joined pairs.
    Count,
    /// Read both sides' strings for every match.
    Payload,
    /// Find the big table's rows that match nothing.
    Anti,
    /// Group the big table by its key.
    TopKeys,
    /// Count page views by day and city, with a join on an OR.
    Visits,
    /// The same answer with no OR: each view's distinct areas are counted, and then joined.
    VisitsByHand,
    /// A UNION ALL of three joins, which counts a view once for each matching area.
    VisitsPerArea,
    /// Read and checksum every page of the big table.
    Scan,
    /// Count the joined pairs of the user's own tables.
    Own,
}

impl Query {
    pub fn runs_on_operators(self) -> bool {
        matches!(self, Self::Count | Self::Payload | Self::Scan | Self::Own)
    }

    pub fn reads_traffic(self) -> bool {
        matches!(self, Self::Visits | Self::VisitsByHand | Self::VisitsPerArea)
    }

    /// The tables that it reads. Of generated ones, the left is the smaller.
    pub fn sides(self) -> &'static [Side] {
        if matches!(self, Self::TopKeys | Self::Scan) { &[Side::Right] } else { &Side::BOTH }
    }
}

impl Case {
    /// The case's SQL. For the operators, it says what they carry out.
    pub fn statement(&self) -> String {
        let tables = Side::BOTH.map(|side| Table { case: self, side });
        let text = self.sql.clone().unwrap_or_else(|| self.template(tables));
        let [small, big] = tables.map(Table::name);
        text.trim().replace("{small}", &small).replace("{big}", &big)
    }

    fn template(&self, tables: [Table; 2]) -> String {
        let [left, right] = tables.map(Table::key);
        let equalities =
            left.iter().zip(right).map(|(left, right)| format!("a.{left} = b.{right}"));
        let on = Vec::from_iter(equalities).join(" AND ");
        let join = format!("FROM {{small}} a JOIN {{big}} b ON {on}");
        match self.query {
            Query::Count | Query::Own => format!("SELECT count(1) {join}"),
            Query::Payload => format!(
                "SELECT sum(CASE WHEN a.name = b.name THEN 1 ELSE 0 END), max(b.date_time)\n{join}"
            ),
            Query::Anti => format!(
                "SELECT count(1), min(b.name)\n\
                 FROM {{big}} b LEFT JOIN {{small}} a ON {on} WHERE a.id IS NULL"
            ),
            Query::TopKeys => format!(
                "SELECT id, count(1) AS n FROM {{big}} WHERE id IS NOT NULL\n\
                 GROUP BY id ORDER BY n DESC, id LIMIT {TOP_KEYS}"
            ),
            Query::Visits => format!(
                "SELECT t.statdate, c.cname, count(t.cookieid) FROM city c JOIN views t\n\
                 ON (t.area1 = c.cname OR t.area2 = c.cname OR t.area3 = c.cname)\n\
                 WHERE {VISITS_FILTER}\nGROUP BY t.statdate, c.cname"
            ),
            Query::VisitsByHand => {
                let areas = union_of_areas(|area| {
                    // Only the last area can be NULL.
                    let is_new =
                        (1..area).map(|earlier| format!(" AND area{area} <> area{earlier}"));
                    format!(
                        "SELECT statdate, cookieid, area{area} AS area FROM views t\n  \
                         WHERE {VISITS_FILTER}{}",
                        String::from_iter(is_new)
                    )
                });
                format!(
                    "SELECT statdate, cname, n FROM (\n\
                     SELECT statdate, area, count(cookieid) AS n FROM {areas} GROUP BY statdate, area\n\
                     ) g JOIN city c ON g.area = c.cname"
                )
            }
            Query::VisitsPerArea => {
                let joins = union_of_areas(|area| {
                    format!(
                        "SELECT /*+ MAPJOIN(c) */ t.statdate, c.cname, t.cookieid\n  \
                         FROM city c JOIN views t ON t.area{area} = c.cname\n  WHERE {VISITS_FILTER}"
                    )
                });
                format!(
                    "SELECT statdate, cname, count(cookieid) FROM {joins} GROUP BY statdate, cname"
                )
            }
            Query::Scan => "SELECT * FROM {big}".to_owned(),
        }
    }

    /// What the generator says the answer is. Nobody knows that of the user's own tables.
    pub fn right_answer(&self) -> Result<Option<String>> {
        let users = self.users()?;
        let visits = |counting| {
            let traffic = Traffic::new(self.rows(), self.seed);
            let rows = traffic.visits(counting).into_iter();
            rows.map(|(day, city, views)| format!("{day}\t{city}\t{views}\n")).collect()
        };
        let rows: String = match self.query {
            Query::Count => users.answers().pairs.to_string(),
            Query::Payload => {
                let answers = users.answers();
                number_and_text(answers.equal_names, answers.latest)
            }
            Query::Anti => {
                let (rows, lowest) = users.unmatched();
                number_and_text(rows, lowest)
            }
            Query::TopKeys => {
                let ids = users.most_frequent(TOP_KEYS).into_iter();
                ids.map(|(id, rows)| format!("{id}\t{rows}\n")).collect()
            }
            Query::Visits | Query::VisitsByHand => visits(Counting::OncePerView),
            Query::VisitsPerArea => visits(Counting::OncePerArea),
            Query::Scan => self.rows().to_string(),
            Query::Own => return Ok(None),
        };
        Ok(Some(digest(&rows)))
    }
}

/// A subquery that is the UNION ALL of a branch for each of the three areas.
fn union_of_areas(branch: impl Fn(u8) -> String) -> String {
    format!("(\n  {}\n) u", [1, 2, 3].map(branch).join("\n  UNION ALL\n  "))
}

/// A row of two columns, as Hive prints it.
pub fn number_and_text(number: u64, text: Option<String>) -> String {
    format!("{number}\t{}", text.as_deref().unwrap_or("NULL"))
}

/// An answer in one line: its only row, or else a checksum of its rows in any order.
pub fn digest(rows: &str) -> String {
    let mut rows = Vec::from_iter(rows.lines());
    if let [row] = rows[..] {
        return row.to_owned();
    }
    rows.sort_unstable();
    let checksum = crc32fast::hash(rows.join("\n").as_bytes());
    format!("{}, CRC32 {checksum:08x}", units::counted(rows.len() as u64, "row"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_depends_on_the_rows_and_not_on_their_order() {
        assert_eq!(digest("7\tx\n"), "7\tx");
        assert_eq!(digest("a\t1\nb\t2\n"), digest("b\t2\na\t1"));
        assert_ne!(digest("a\t1\nb\t2"), digest("a\t2\nb\t1"));
    }
}
