//! Results as text for a terminal.

use comfy_table::{CellAlignment, Table, presets};

use crate::machine::Machine;
use crate::results::{Entry, Load, Measurement};
use crate::settings::Settings;
use crate::statistics::Summary;
use crate::units::{bytes, counted, rounded, seconds};
use crate::workload::{Strategy, Workload};

const PUBLISHED: &str = "Published for Hive, at 40 and 50 million rows on other hardware: about \
    10 minutes as an\nSMB join, inserts included. An ordinary join was killed after an hour.\n";

/// A table whose first column is text and whose others are figures.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN).set_header(header).add_rows(rows);
    let figures = table.column_iter_mut().skip(1);
    figures.for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.to_string()
}

pub fn heading(settings: &Settings, machine: &Machine) -> String {
    let Machine { cpu, vector_level, kernel } = machine;
    let cpu = cpu.as_deref().unwrap_or(std::env::consts::ARCH);
    let warning = match cfg!(debug_assertions) {
        true => "This build is not optimised, so its times mean little: use --release.\n",
        false => "",
    };
    format!("tenon-bench: {settings}\n{cpu} ({vector_level}), Linux {kernel}\n{warning}")
}

pub fn loads(loads: &[&Load]) -> String {
    let row = |load: &&Load| {
        [
            load.table.clone(),
            counted(load.rows, "row"),
            bytes(load.bytes),
            seconds(load.seconds),
            bytes(load.peak_rss_bytes),
            bytes(load.bytes_spilled),
            if load.kept { "earlier run" } else { "this run" }.to_owned(),
        ]
    };
    let header = ["table", "size", "on disk", "load", "peak memory", "spilled", "loaded by"];
    let table = table(header, loads.iter().map(row));
    format!("\n{table}\n\nLoad times include generating the rows.\n")
}

pub fn workload(workload: Workload, entries: &[Entry]) -> String {
    let find = |wanted: Strategy| entries.iter().find(|entry| entry.strategy == wanted.to_string());
    let header = [
        "strategy",
        "median",
        "spread",
        "vs smb",
        "peak memory",
        "read",
        "shuffled",
        "spilled",
        "with load",
    ];
    let rows = entries.iter().map(|entry| strategy_row(entry, find(Strategy::Smb)));
    let mut text = format!("\n{workload}: {}\n\n{}\n\n", workload.sql(), table(header, rows));

    if let Some(answer) = entries.iter().find_map(|entry| entry.measurement.answer.as_ref()) {
        let answer = answer.replace('\t', ", ");
        text += &format!("Every finished join gave the right answer: {answer}\n");
    }
    for Entry { strategy, measurement, .. } in entries {
        if measurement.estimated_seconds.is_some() {
            text += &format!(
                "{strategy} was stopped after {} and {}; its times are estimates.\n",
                seconds(measurement.seconds[0]),
                counted(measurement.work.pairs_compared, "comparison"),
            );
        }
    }
    if let Some((smb, rival)) = find(Strategy::Smb).zip(find(Strategy::ReduceSide)) {
        let saving = rival.measurement.typical_seconds() - smb.measurement.typical_seconds();
        text += &break_even(smb.load_seconds - rival.load_seconds, saving);
    }
    if workload == Workload::Count {
        text += PUBLISHED;
    }
    text
}

fn strategy_row(entry: &Entry, smb: Option<&Entry>) -> [String; 9] {
    let Measurement { estimated_seconds, peak_rss_bytes, work, .. } = &entry.measurement;
    let time = entry.measurement.typical_seconds();
    let estimate = if estimated_seconds.is_some() { "est. " } else { "" };
    let ratio =
        |smb: &Entry| format!("{estimate}{}x", rounded(time / smb.measurement.typical_seconds()));
    [
        entry.strategy.clone(),
        format!("{estimate}{}", seconds(time)),
        estimated_seconds.map_or_else(|| spread(&entry.measurement), |_| "stopped".to_owned()),
        smb.map_or_else(String::new, ratio),
        bytes(*peak_rss_bytes),
        bytes(work.bytes_read),
        bytes(work.bytes_shuffled),
        bytes(work.bytes_spilled),
        format!("{estimate}{}", seconds(time + entry.load_seconds)),
    ]
}

/// How far the fastest sample and the slowest are from the median, and how many there are.
fn spread(measurement: &Measurement) -> String {
    let Summary { least, median, most, .. } = Summary::of(&measurement.seconds);
    let [below, above] = [median - least, most - median].map(|gap| 100.0 * gap / median);
    format!("-{below:.0}% +{above:.0}% of {}", measurement.seconds.len())
}

/// When bucketing, which adds `cost` seconds to the load and saves some in each join, pays off.
fn break_even(cost: f64, saving: f64) -> String {
    if saving <= 0.0 {
        return "Bucketing saves nothing here: smb is no faster than reduce-side.\n".to_owned();
    }
    format!(
        "Bucketing has paid for itself after {}: it adds {} to the load, and smb saves {} over \
         reduce-side.\n",
        counted((cost / saving).ceil().max(1.0) as u64, "join"),
        seconds(cost.max(0.0)),
        seconds(saving),
    )
}

pub fn scan(measurement: &Measurement) -> String {
    let time = measurement.typical_seconds();
    let rate = measurement.work.bytes_read as f64 / time;
    let row = [
        "big".to_owned(),
        bytes(measurement.work.bytes_read),
        measurement.disk_bytes_read.map_or_else(String::new, bytes),
        seconds(time),
        spread(measurement),
        format!("{rate:.0}"),
        rounded(rate / f64::from(1 << 20)),
    ];
    let header = ["table", "read", "from disk", "median", "spread", "bytes/s", "MiB/s"];
    format!("\n{}\n", table(header, [row]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bucketing_pays_off_after_whole_joins() {
        assert!(break_even(5.0, 2.0).contains("after 3 joins: it adds 5.00 s"));
        assert!(break_even(-1.0, 2.0).contains("after 1 join: it adds 0.00 ms"));
        assert!(break_even(5.0, -0.1).contains("saves nothing"));
    }
}
