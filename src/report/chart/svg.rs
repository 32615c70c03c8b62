//! A chart as SVG: fluid within a page, or at a fixed size as a file of its own.

use itertools::Itertools;

use super::{Align, Chart, Ink, Mark, Point, Shape};
use crate::base::units::trimmed;
use crate::report::html::escape;

const FILE_WIDTH: f64 = 800.0;
const MARGIN: f64 = 46.0;
/// About this many characters fit across a phone, and across a file.
const NARROW: usize = 38;
const WIDE: usize = 100;
/// Paths in a page are drawn this wide, and stretched.
const STRETCHED: f64 = 1000.0;
const SUITES: [&str; 9] =
    ["#44AA99", "#AA4499", "#999933", "#88CCEE", "#CC6677", "#117733", "#DDCC77", "#6F5FC6", "#8A6F55"];

impl Ink {
    /// Its class, and its colour on a light ground. The phases' are Okabe and Ito's, and the suites' Paul Tol's.
    fn look(self) -> (&'static str, &'static str) {
        match self {
            Ink::Setup => ("setup", "#E69F00"),
            Ink::Execution => ("execution", "#0072B2"),
            Ink::Teardown => ("teardown", "#CC79A7"),
            Ink::Unused => ("unused", "#D0D5DC"),
            Ink::Suite(suite) => ("suite", SUITES[suite.min(SUITES.len() - 1)]),
            Ink::Line => ("line", "#009E73"),
            Ink::Metered => ("metered", "#56B4E9"),
            Ink::Reserved => ("reserved", "#D55E00"),
            Ink::Text => ("ink", "#1F2328"),
            Ink::Grid => ("grid", "#D8DEE4"),
        }
    }

    fn fill(self) -> String {
        format!("class=\"{}\" fill=\"{}\"", self.look().0, self.look().1)
    }

    pub(in crate::report) fn swatch(self) -> String {
        format!("<svg width=\"11\" height=\"11\"><rect width=\"11\" height=\"11\" rx=\"2\" {}/></svg>", self.fill())
    }
}

pub(super) fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() > most { text.chars().take(most - 1).chain(['…']).collect() } else { text.to_owned() }
}

struct Canvas {
    /// Absent in a page.
    width: Option<f64>,
    height: f64,
}

impl Canvas {
    fn x(&self, share: f64) -> String {
        self.width.map_or_else(|| trimmed(100.0 * share, 2) + "%", |width| trimmed(width * share, 1))
    }

    fn path(&self, points: &[Point], attributes: &str, title: &str) -> String {
        let points = points.iter().map(|&(x, y)| (trimmed(x * self.width.unwrap_or(STRETCHED), 1), trimmed(y, 1)));
        let points = points.dedup().collect_vec();
        let mut data = points.first().map(|(x, y)| format!("M{x} {y}")).unwrap_or_default();
        for (index, pair) in points.windows(2).enumerate() {
            let ((x, y), next) = (&pair[1], points.get(index + 2));
            match (*x == pair[0].0, *y == pair[0].1) {
                (_, true) if next.is_some_and(|next| next.1 == *y) => {}
                (_, true) => data += &format!("H{x}"),
                (true, _) => data += &format!("V{y}"),
                _ => data += &format!("L{x} {y}"),
            }
        }
        let path = format!("<path d=\"{data}\" {attributes}>{title}</path>");
        if self.width.is_some() {
            return path;
        }
        format!("<svg viewBox=\"0 0 {STRETCHED} {}\" preserveAspectRatio=\"none\">{path}</svg>", self.height)
    }

    fn text(&self, (x, y): Point, align: Align, text: &str, class: &str) -> String {
        let anchor = match align {
            Align::Start => "",
            Align::Middle => " text-anchor=\"middle\"",
            Align::End => " text-anchor=\"end\"",
            Align::Before => " text-anchor=\"end\" dx=\"-6\"",
        };
        let line = |class: &str, most: usize| {
            let (x, y, text) = (self.x(x), trimmed(y, 1), escape(&shortened(text, most)));
            format!("<text class=\"ink{class}\" x=\"{x}\" y=\"{y}\"{anchor}>{text}</text>")
        };
        if self.width.is_none() && text.chars().count() > NARROW {
            return line(" wide", WIDE) + &line(" narrow", NARROW);
        }
        line(class, WIDE)
    }

    fn mark(&self, Mark { shape, ink, hint }: &Mark) -> String {
        let title = hint.as_ref().map(|hint| format!("<title>{}</title>", escape(hint))).unwrap_or_default();
        let (class, colour) = ink.look();
        let width = if matches!(ink, Ink::Grid | Ink::Text) { 1.0 } else { 2.5 };
        let stroke = format!(
            "class=\"{class}-stroke\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\" vector-effect=\"non-scaling-stroke\""
        );
        match shape {
            Shape::Box((left, top), (right, bottom)) => {
                let (x, width, y, height) =
                    (self.x(*left), self.x(right - left), trimmed(*top, 1), trimmed(bottom - top, 1));
                format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" {}>{title}</rect>", ink.fill())
            }
            Shape::Area(points) => self.path(points, &ink.fill(), &title),
            Shape::Line(points) => self.path(points, &stroke, &title),
            Shape::Dashed(from, to) => self.path(&[*from, *to], &format!("{stroke} stroke-dasharray=\"4 3\""), &title),
            Shape::Dot((x, y)) => {
                format!(
                    "<circle cx=\"{}\" cy=\"{}\" r=\"5\" {}>{title}</circle>",
                    self.x(*x),
                    trimmed(*y, 1),
                    ink.fill()
                )
            }
            Shape::Text(at, align, text) => self.text(*at, *align, text, ""),
            Shape::Tag((x, y), text) => {
                let (x, y) = (self.x(*x), trimmed(*y, 1));
                format!(
                    "<text class=\"wide\" x=\"{x}\" y=\"{y}\" dx=\"4\" font-size=\"10\" fill=\"#FFFFFF\">{}</text>",
                    escape(text)
                )
            }
            Shape::MinorText(at, align, text) => self.text(*at, *align, text, " wide"),
        }
    }
}

impl Chart {
    pub(in crate::report) fn inline(&self) -> String {
        let canvas = Canvas { width: None, height: self.height };
        format!(
            "<div class=\"{}\"><svg width=\"100%\" height=\"{}\" role=\"img\" aria-label=\"{}\">{}</svg></div>",
            if self.has_margin { "plot margin" } else { "plot" },
            self.height,
            escape(&self.title),
            self.marks.iter().map(|mark| canvas.mark(mark)).join("")
        )
    }

    /// With its title and legend. Colours are attributes, since slide programs ignore most of CSS.
    pub(in crate::report) fn file(&self) -> String {
        const PADDING: f64 = 16.0;
        let (mut head, mut x, mut y) = (String::new(), PADDING, 8.0);
        for line in textwrap::wrap(&self.title, WIDE - 5) {
            y += 18.0;
            head += &format!(
                "<text class=\"ink\" x=\"{PADDING}\" y=\"{y}\" font-size=\"14\" font-weight=\"600\">{}</text>",
                escape(&line)
            );
        }
        y += if self.legend.is_empty() { 0.0 } else { 22.0 };
        for (ink, name) in &self.legend {
            let name = shortened(name, NARROW);
            let width = 32.0 + 6.8 * textwrap::core::display_width(&name) as f64;
            (x, y) = if x + width > FILE_WIDTH { (PADDING, y + 18.0) } else { (x, y) };
            head +=
                &format!("<rect x=\"{x:.0}\" y=\"{}\" width=\"11\" height=\"11\" rx=\"2\" {}/>", y - 10.0, ink.fill());
            head += &format!("<text class=\"ink\" x=\"{:.0}\" y=\"{y}\">{}</text>", x + 16.0, escape(&name));
            x += width;
        }
        let (left, top) = (PADDING + if self.has_margin { MARGIN } else { 0.0 }, y + 12.0);
        let canvas = Canvas { width: Some(FILE_WIDTH - left - PADDING), height: self.height };
        let (height, text) = (top + self.height + 8.0, Ink::Text.look().1);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{FILE_WIDTH}\" height=\"{height}\" viewBox=\"0 0 {FILE_WIDTH} {height}\" \
             font-family=\"system-ui, Helvetica, Arial, sans-serif\" font-size=\"12\" fill=\"{text}\" role=\"img\" aria-label=\"{}\">\n\
             <style>{}</style>\n<rect class=\"ground\" width=\"{FILE_WIDTH}\" height=\"{height}\" fill=\"#FFFFFF\"/>\n{head}\n\
             <g transform=\"translate({left} {top})\">\n{}\n</g>\n</svg>\n",
            escape(&self.title),
            include_str!("../../../templates/report/chart.css"),
            self.marks.iter().map(|mark| canvas.mark(mark)).join("\n")
        )
    }
}
