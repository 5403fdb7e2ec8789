//! The two kinds of chart, drawn as SVG with plotters. Both are narrow enough to read on a phone.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Unit;

const WIDTH: u32 = 440;
const BAR_ROW_HEIGHT: u32 = 42;
const AXIS_HEIGHT: u32 = 26;
const LINES_HEIGHT: u32 = 280;
const HEADING_HEIGHT: u32 = 30;
/// What fits across a chart, in all.
const CHARACTERS_ACROSS: usize = 52;
const FONT: &str = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif";

const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
const MUTED: RGBColor = RGBColor(0x65, 0x6d, 0x76);
const RULE: RGBColor = RGBColor(0xe4, 0xe7, 0xeb);
/// Okabe and Ito's colours, which the colour-blind can tell apart, and then some more.
const PALETTE: [RGBColor; 8] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x6b, 0x4c, 0x9a),
    RGBColor(0x44, 0x44, 0x44),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// A value, and the least and the most that it was.
#[derive(Clone, Copy)]
pub struct Mark {
    pub value: f64,
    pub range: [f64; 2],
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Drawn solid.
    Measured,
    /// An estimate or a lower bound, drawn hollow.
    Estimated,
    /// Somebody else's figure, drawn grey.
    Published,
}

pub struct Bar {
    pub name: String,
    pub figure: String,
    pub colour: usize,
    pub mark: Mark,
}

/// A mark for each of the chart's steps at which it has one.
pub struct Line {
    pub name: String,
    pub colour: usize,
    pub marks: Vec<(usize, Mark)>,
}

/// A colour as CSS spells it.
pub fn css_colour(colour: usize) -> String {
    let RGBColor(red, green, blue) = PALETTE[colour % PALETTE.len()];
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Horizontal bars, each under its name.
pub fn bars(unit: Unit, bars: &[Bar]) -> Result<String> {
    svg((WIDTH, bars_height(bars)), |area| {
        draw_bars(area, unit, bar_ticks(unit, bars.iter()), bars)
    })
}

/// Panels of bars on one scale, two abreast, under a title and above some lines of small print.
pub fn panels(title: &str, panels: &[(String, Vec<Bar>)], footnotes: &[String]) -> Result<String> {
    let (margin, top, line) = (16, 48, 17);
    let tallest = panels.iter().map(|(_, bars)| bars_height(bars)).max().unwrap_or(0);
    let ticks = bar_ticks(Unit::Seconds, panels.iter().flat_map(|(_, bars)| bars));
    let (step_x, step_y) = (WIDTH + margin, HEADING_HEIGHT + tallest + margin);
    let bottom = top + step_y * panels.len().div_ceil(2) as u32;
    svg((margin + 2 * step_x, bottom + line * footnotes.len() as u32 + margin), |area| {
        let write = |text: &str, style: TextStyle, x: u32, y: u32| {
            area.draw_text(text, &style, (x as i32 + 22, y as i32))
        };
        area.fill(&WHITE)?;
        write(title, font(18.0, &INK, FontStyle::Bold), margin, margin)?;
        for (at, (name, bars)) in (0..).zip(panels) {
            let (x, y) = (margin + step_x * (at % 2), top + step_y * (at / 2));
            write(name, font(15.0, &INK, FontStyle::Bold), x, y + 8)?;
            let panel = area.clone().shrink((x, y + HEADING_HEIGHT), (WIDTH, bars_height(bars)));
            draw_bars(&panel, Unit::Seconds, ticks.clone(), bars)?;
        }
        for (at, footnote) in (0..).zip(footnotes) {
            write(footnote, font(12.0, &MUTED, FontStyle::Normal), margin, bottom + line * at)?;
        }
        Ok(())
    })
}

/// Lines over evenly spaced steps, which have these labels.
pub fn lines(unit: Unit, steps: &[String], lines: &[Line]) -> Result<String> {
    let (least, most) = extent(lines.iter().flat_map(|line| &line.marks).map(|(_, mark)| mark));
    let ticks = unit.ticks(least, most);
    let widest = steps.iter().map(|label| label.chars().count()).max().unwrap_or(0);
    let every = (steps.len() * (widest + 1)).div_ceil(CHARACTERS_ACROSS).max(1);
    // The steps are at even places, which leaves half a step of room at either end.
    let labelled = (0..steps.len() as i32).rev().step_by(every).map(|step| 2 * step).collect();
    svg((WIDTH, LINES_HEIGHT), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_top(10)
            .margin_right(16)
            .x_label_area_size(AXIS_HEIGHT)
            .y_label_area_size(68)
            .build_cartesian_2d(
                (-1..2 * steps.len() as i32 - 1).with_key_points(labelled),
                (ticks[0]..ticks[ticks.len() - 1]).log_scale().with_key_points(ticks),
            )?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .bold_line_style(RULE)
            .axis_style(TRANSPARENT)
            .label_style(font(12.5, &MUTED, FontStyle::Normal))
            .x_label_formatter(&|place| steps[*place as usize / 2].clone())
            .y_label_formatter(&|value| unit.spell_tick(*value))
            .draw()?;
        // A long history has no room for large dots.
        let radius = if steps.len() > 20 { 2 } else { 4 };
        for Line { colour, marks, .. } in lines {
            let colour = PALETTE[colour % PALETTE.len()];
            let places = marks.iter().map(|(step, mark)| (2 * *step as i32, mark));
            let measured = places.clone().filter(|(_, mark)| mark.kind == Kind::Measured);
            let points = measured.map(|(x, mark)| (x, mark.value));
            chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
            chart.draw_series(places.clone().map(|(x, mark)| {
                PathElement::new(mark.range.map(|y| (x, y)), colour.mix(0.55).stroke_width(2))
            }))?;
            chart.draw_series(places.map(|(x, mark)| {
                let style = if mark.kind == Kind::Measured {
                    colour.filled()
                } else {
                    colour.stroke_width(2)
                };
                Circle::new((x, mark.value), radius, style)
            }))?;
        }
        Ok(())
    })
}

fn bars_height(bars: &[Bar]) -> u32 {
    bars.len() as u32 * BAR_ROW_HEIGHT + AXIS_HEIGHT
}

fn bar_ticks<'a>(unit: Unit, bars: impl Iterator<Item = &'a Bar> + Clone) -> Vec<f64> {
    let (least, most) = extent(bars.map(|bar| &bar.mark));
    // Bars that started just below the least would make a small difference look large.
    unit.ticks(least / 2.5, most)
}

fn draw_bars(area: &Area, unit: Unit, ticks: Vec<f64>, bars: &[Bar]) -> Result<()> {
    let (start, end) = (ticks[0], ticks[ticks.len() - 1]);
    // Heights are in pixels, from the top.
    let (row, bottom) = (BAR_ROW_HEIGHT as i32, (bars_height(bars) - AXIS_HEIGHT) as i32);
    let mut chart = ChartBuilder::on(area)
        .margin_left(22)
        .margin_right(26)
        .x_label_area_size(AXIS_HEIGHT)
        .build_cartesian_2d((start..end).log_scale().with_key_points(ticks), bottom..0)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .bold_line_style(RULE)
        .axis_style(TRANSPARENT)
        .label_style(font(12.5, &MUTED, FontStyle::Normal))
        .x_label_formatter(&|value| unit.spell_tick(*value))
        .draw()?;
    let plot = chart.plotting_area();
    for (at, Bar { name, figure, colour, mark }) in (0..).zip(bars) {
        let (top, middle, low) = (at * row + 23, at * row + 29, at * row + 35);
        let colour =
            if mark.kind == Kind::Published { MUTED } else { PALETTE[colour % PALETTE.len()] };
        let corners = [(start, top), (mark.value, low)];
        let (ink, weight) = match mark.kind {
            Kind::Measured => {
                plot.draw(&Rectangle::new(corners, colour.filled()))?;
                (&INK, FontStyle::Bold)
            }
            Kind::Estimated => {
                let outline = [
                    (start, top),
                    (mark.value, top),
                    (mark.value, low),
                    (start, low),
                    (start, top),
                ];
                plot.draw(&DashedPathElement::new(outline, 4, 3, colour.stroke_width(1)))?;
                (&INK, FontStyle::Italic)
            }
            Kind::Published => {
                plot.draw(&Rectangle::new(corners, colour.mix(0.3).filled()))?;
                (&MUTED, FontStyle::Normal)
            }
        };
        if let [least, most] = mark.range
            && least < most
        {
            plot.draw(&PathElement::new([(least, middle), (most, middle)], INK))?;
            for end in mark.range {
                plot.draw(&PathElement::new([(end, middle - 4), (end, middle + 4)], INK))?;
            }
        }
        let name = shorten(name, CHARACTERS_ACROSS.saturating_sub(figure.chars().count()));
        let on_line = |side| Pos::new(side, VPos::Center);
        plot.draw(&Text::new(
            name,
            (start, top - 11),
            font(14.0, ink, FontStyle::Normal).pos(on_line(HPos::Left)),
        ))?;
        plot.draw(&Text::new(
            figure.clone(),
            (end, top - 11),
            font(14.0, ink, weight).pos(on_line(HPos::Right)),
        ))?;
    }
    Ok(())
}

fn extent<'a>(marks: impl Iterator<Item = &'a Mark> + Clone) -> (f64, f64) {
    let ends = marks.flat_map(|mark| mark.range);
    (ends.clone().fold(f64::MAX, f64::min), ends.fold(0.0, f64::max))
}

fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn font(pixels: f64, colour: &RGBColor, style: FontStyle) -> TextStyle<'static> {
    // Plotters takes the height of a line, which it reckons at 1.24 times that of the font.
    (FONT, pixels * 1.24, style).into_font().color(colour)
}

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Result<()>) -> Result<String> {
    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
        draw(&area)?;
        area.present()?;
    }
    Ok(text)
}
