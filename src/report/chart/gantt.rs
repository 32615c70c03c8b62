//! The schedule of one run, by instance.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Align, Chart, Ink, PARTS, Scale, Shape};
use crate::analysis::Recommendation;
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::cost::User;
use crate::report::figures::{counted, grouped, small_money};
use crate::report::words::rough;

const MOST_LANES: usize = 40;
const MOST_BLOCKS: usize = 500;
/// Jobs in a row that are shorter than this part of the run are drawn as one.
const RESOLUTION: i64 = 150;

const LETTERS_ACROSS: f64 = 100.0;

/// One job, or a few short ones in a row.
#[derive(Clone)]
struct Block {
    name: String,
    jobs: usize,
    start: Millis,
    end: Millis,
    phases: [Millis; 3],
    costs: [f64; 3],
}

/// For each instance, its own phases and then its jobs.
fn blocks(option: &Recommendation) -> Vec<Vec<Block>> {
    let index: FxHashMap<&str, usize> = option.instances.iter().enumerate().map(|(at, one)| (&*one.id, at)).collect();
    let mut hosted: Vec<Vec<Block>> = vec![Vec::new(); option.instances.len()];
    for (stint, costs) in option.timeline.stints.iter().zip(option.timeline.costs(&option.capacities)) {
        let (instance, name, jobs) = match stint.user {
            User::Instance(instance) => (instance, &option.instances[instance].id, 0),
            User::Job(job) | User::Slots(job) => (index[&*option.jobs[job].instance], &option.jobs[job].name, 1),
            User::Suite(_) => continue,
        };
        match hosted[instance].last_mut() {
            // A job's slots follow it.
            Some(job) if matches!(stint.user, User::Slots(_)) => {
                (0..3).for_each(|phase| job.costs[phase] += costs[phase])
            }
            _ => hosted[instance].push(Block {
                name: name.clone(),
                jobs,
                start: stint.start,
                end: stint.end(),
                phases: stint.phases,
                costs,
            }),
        }
    }
    hosted
}

fn lanes(blocks: Vec<Block>, run: Millis) -> Vec<Vec<Block>> {
    let mut lanes: Vec<Vec<Block>> = Vec::new();
    let is_short = |from: Millis, to: Millis| (to - from) * RESOLUTION < run;
    for block in blocks.into_iter().filter(|block| block.start < block.end).sorted_by_key(|block| block.start) {
        let Some(lane) = lanes.iter_mut().find(|lane| lane[lane.len() - 1].end <= block.start) else {
            lanes.push(vec![block]);
            continue;
        };
        match lane.last_mut().filter(|last| last.jobs * block.jobs > 0 && is_short(last.start, block.end)) {
            Some(last) => {
                (last.jobs, last.end) = (last.jobs + 1, block.end);
                (0..3).for_each(|phase| last.phases[phase] += block.phases[phase]);
                (0..3).for_each(|phase| last.costs[phase] += block.costs[phase]);
            }
            None => lane.push(block),
        }
    }
    lanes
}

pub(in crate::report) fn schedule(
    name: &str,
    whose: &str,
    option: &Recommendation,
    deadline: Option<Millis>,
    unit: &str,
) -> Chart {
    let run = option.timeline.end;
    let deadline = deadline.filter(|&deadline| deadline <= run * 2);
    let time = Scale::time(run.max(deadline.unwrap_or_default()));
    let mut chart = Chart::new(name, format!("{whose}: one run, by instance")).with_parts(3);
    // Where not all jobs fit, a few rows of each instance say more than all rows of the first.
    let lanes_each =
        if option.jobs.len() > MOST_BLOCKS { (MOST_LANES / 2 / option.instances.len()).max(2) } else { MOST_LANES };
    let lane_height = if option.jobs.len() > 100 { 9.0 } else { 17.0 };
    let (mut y, mut lanes_left, mut drawn, mut jobs) = (if deadline.is_some() { 14.0 } else { 0.0 }, MOST_LANES, 0, 0);
    for (instance, blocks) in option.instances.iter().zip(blocks(option)) {
        if lanes_left == 0 || drawn >= MOST_BLOCKS {
            break;
        }
        let only_job = blocks.last().filter(|_| option.kind == Kind::Container).map(|job| format!(": {}", job.name));
        let label = format!("{}{}, {} ({})", instance.id, only_job.unwrap_or_default(), instance.offer, instance.size);
        chart.text((0.0, y + 14.0), Align::Start, label);
        y += 19.0;
        for lane in lanes(blocks, run).into_iter().take(lanes_each) {
            if lanes_left > 0 && drawn < MOST_BLOCKS {
                lane.iter().for_each(|block| draw(&mut chart, block, &time, (y, y + lane_height - 2.0), unit));
                (y, lanes_left, drawn) = (y + lane_height, lanes_left - 1, drawn + lane.len());
                jobs += lane.iter().map(|block| block.jobs).sum::<usize>();
            }
        }
    }
    if jobs < option.jobs.iter().filter(|job| job.start < job.end).count() {
        chart.title += &format!(
            " ({} of {}; --format json has them all)",
            grouped(jobs as f64, 0),
            counted(option.jobs.len(), "job")
        );
    }
    if let Some(deadline) = deadline {
        let x = time.at(deadline);
        chart.draw(Shape::Dashed((x, 14.0), (x, y + 4.0)), Ink::Text);
        chart.text((x, 10.0), if x < 0.3 { Align::Start } else { Align::End }, format!("deadline {}", rough(deadline)));
    }
    chart.bottom_axis(&time, y + 4.0);
    chart
}

fn draw(chart: &mut Chart, block: &Block, time: &Scale, (top, bottom): (f64, f64), unit: &str) {
    let who = if block.jobs > 1 { format!("{} and {} more", block.name, block.jobs - 1) } else { block.name.clone() };
    let mut from = block.start;
    for ((ink, phase), length, cost) in
        itertools::izip!(PARTS, block.phases, block.costs).filter(|part| part.1 > Millis::ZERO)
    {
        let hint = format!("{who}, {phase}: {} from {}, {} {unit}", rough(length), rough(from), small_money(cost));
        // A sliver of ground tells one job from the next.
        let right = time.at(from + length).min(time.at(block.end) - 0.001).max(time.at(from) + 0.0005);
        chart.explain(Shape::Box((time.at(from), top), (right, bottom)), ink, hint);
        let room = (LETTERS_ACROSS * time.at(length)) as usize / if who.is_ascii() { 1 } else { 2 };
        if ink == Ink::Execution && bottom - top > 12.0 && room > 4 {
            chart.draw(Shape::Tag((time.at(from), bottom - 4.0), super::svg::shortened(&who, room)), ink);
        }
        from += length;
    }
}
