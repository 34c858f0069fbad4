//! Requests over time, for the queue that stalls.

use std::error::Error;

use plotters::prelude::*;

use crate::play::Tally;

const SHOWN_SECONDS: u32 = 60;
const SENT: RGBColor = RGBColor(200, 60, 40);
const SERVED: RGBColor = RGBColor(20, 80, 160);

pub fn draw(path: &str, plays: &[(&str, Tally)]) -> Result<(), Box<dyn Error>> {
    let picture = SVGBackend::new(path, (960, 340)).into_drawing_area();
    picture.fill(&WHITE)?;
    let title =
        "A queue stalls from 5 s to 10 s. Requests a second: sent (red) and successful (blue)";
    let panels = picture.titled(title, ("sans-serif", 21))?.split_evenly((1, plays.len()));
    let all_seconds = plays.iter().flat_map(|(_, tally)| &tally.seconds);
    let top = all_seconds.map(|&(sent, _)| sent).max().unwrap_or(0).next_multiple_of(1000);

    for (panel, (name, tally)) in panels.iter().zip(plays) {
        let caption = format!("{name}: {:.0}% of calls lost", 100.0 * tally.lost_share);
        let mut chart = ChartBuilder::on(panel)
            .caption(caption, ("sans-serif", 19))
            .margin(10)
            .margin_right(20)
            .x_label_area_size(24)
            .y_label_area_size(44)
            .build_cartesian_2d(0..SHOWN_SECONDS, 0..top)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .x_labels(4)
            .y_labels(6)
            .x_label_formatter(&|second| format!("{second} s"))
            .label_style(("sans-serif", 15))
            .draw()?;
        let seconds = || (0..SHOWN_SECONDS).zip(&tally.seconds);
        let sent = seconds().map(|(second, &(sent, _))| (second, sent));
        chart.draw_series(LineSeries::new(sent, SENT.stroke_width(2)))?;
        let served = seconds().map(|(second, &(_, served))| (second, served));
        chart.draw_series(LineSeries::new(served, SERVED.stroke_width(2)))?;
    }
    Ok(picture.present()?)
}
