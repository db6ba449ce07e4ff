//! The table: figures, what they are held against, and whether each bar holds.

use crate::measure::Scale;
use crate::rows::Row;
use crate::usage;

const ABSENT: &str = "not measured";

#[derive(Clone, Copy)]
pub enum Unit {
    PerSecond,
    Seconds,
    Bytes,
    Count,
    /// Of one CPU.
    Share,
}

impl Unit {
    fn show(self, figure: f64) -> String {
        match self {
            Self::PerSecond => format!("{}/s", grouped(figure.round() as usize)),
            Self::Seconds if figure >= 1.0 => format!("{} s", rounded(figure)),
            Self::Seconds => format!("{} ms", rounded(figure * 1e3)),
            Self::Bytes => format!("{} MB", rounded(figure / usage::MB)),
            Self::Count => grouped(figure as usize),
            Self::Share => format!("{}%", rounded(figure * 100.0)),
        }
    }
}

/// To three significant digits, or to a whole number if it has more.
fn rounded(figure: f64) -> f64 {
    let factor = 10_f64.powf((2.0 - figure.abs().log10().floor()).clamp(0.0, 4.0));
    (figure * factor).round() / factor
}

pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

#[derive(Clone, Copy)]
pub enum Bar {
    RatioAtLeast(f64),
    RatioAtMost(f64),
    AtMost(f64),
}

pub struct Line {
    work: String,
    unit: Unit,
    figure: Option<f64>,
    baseline: Option<(String, Option<f64>)>,
    bar: Option<Bar>,
    goal: Option<f64>,
}

fn times(ratio: f64) -> String {
    format!("{}×", rounded(ratio))
}

impl Line {
    pub fn new(work: impl Into<String>, unit: Unit, figure: impl Into<Option<f64>>) -> Self {
        Self { work: work.into(), unit, figure: figure.into(), baseline: None, bar: None, goal: None }
    }

    pub fn against(self, name: impl Into<String>, figure: Option<f64>) -> Self {
        Self { baseline: Some((name.into(), figure)), ..self }
    }

    pub fn bar(self, bar: Bar) -> Self {
        Self { bar: Some(bar), ..self }
    }

    /// In the bar's terms: a ratio, or a figure.
    pub fn goal(self, goal: f64) -> Self {
        Self { goal: Some(goal), ..self }
    }

    pub fn print(&self, number: &str, scale: Scale) {
        let show = |figure: Option<f64>| figure.map_or(ABSENT.into(), |figure| self.unit.show(figure));
        let ratio = self.baseline.as_ref().and_then(|(_, baseline)| Some(self.figure? / (*baseline)?));
        let (bar, holds) = match self.bar {
            None => (String::new(), None),
            Some(Bar::RatioAtLeast(bar)) => (format!("≥ {}", times(bar)), ratio.map(|ratio| ratio >= bar)),
            Some(Bar::RatioAtMost(bar)) => (format!("≤ {}", times(bar)), ratio.map(|ratio| ratio <= bar)),
            Some(Bar::AtMost(bar)) => (format!("≤ {}", self.unit.show(bar)), self.figure.map(|figure| figure <= bar)),
        };
        let goal = self.goal.map(|goal| match self.bar {
            Some(Bar::AtMost(_)) => self.unit.show(goal),
            _ => times(goal),
        });
        let verdict = match holds {
            _ if self.bar.is_none() => "",
            _ if scale == Scale::Quick => "not judged",
            None => ABSENT,
            Some(true) => "yes",
            Some(false) => "**no**",
        };
        let (name, baseline) = self.baseline.as_ref().map_or_default(|(name, figure)| (&**name, show(*figure)));
        let (ratio, goal) = (ratio.map_or_default(times), goal.unwrap_or_default());
        print_cells([number, &self.work, &show(self.figure), name, &baseline, &ratio, &bar, &goal, verdict]);
    }
}

fn print_cells(cells: [&str; 9]) {
    println!("| {} |", cells.join(" | "));
}

pub fn print_heading(scale: Scale) {
    if scale == Scale::Quick {
        println!("**This is no measurement:** the sizes are small, and nothing is repeated.\n");
    } else if cfg!(debug_assertions) {
        println!("**This is no measurement:** it is a debug build.\n");
    }
    println!("Hardware: {}.\n", usage::hardware());
    print_cells(["#", "Work", "drover", "Against", "Its figure", "Ratio", "Bar", "Goal", "Bar holds"]);
    print_cells(["--:", "---", "--:", "---", "--:", "--:", "--:", "--:", "---"]);
}

pub fn print_failure(row: &Row) {
    print_cells([row.number, row.name, "**failed**", "", "", "", "", "", ABSENT]);
}
