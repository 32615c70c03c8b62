//! Random problems that mix pools, bursts, allowances, speeds, shards and skewed timings.

use fastrand::Rng;
use itertools::{Itertools, iproduct};

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn offer(index: usize, rng: &mut Rng) -> String {
    let kind = pick(rng, &["vm", "vm", "container", "runner"]);
    let (cpu, startup, speed) =
        (pick(rng, &["2", "4", "8", "[1, 2, 4]"]), pick(rng, &[0, 10, 45]), pick(rng, &[1.0, 1.0, 0.7, 1.5]));
    let (period, minimum, price) =
        (pick(rng, &[1, 1, 60, 600, 3600]), pick(rng, &[0, 0, 60, 600]), 0.02 + 0.05 * rng.f64());
    let discount = pick(rng, &["", "", "allowance = \"free\", ", "sustained_use = [1, 0.8, 0.6, 0.4], "]);
    // A catalog may not give one offer both a pool and a monthly discount.
    let commitment = if discount.is_empty() { pick(rng, &["capacity", "hourly"]) } else { "capacity" };
    let (share, may_commit) = (pick(rng, &[0.05, 0.3, 0.6]), discount.is_empty() || kind == "vm");
    let term = format!(
        "{{ name = \"term\", term = \"1y\", commitment = \"{commitment}\", price = {{ cpu = {} }} }}",
        price * share
    );
    let limit = format!("max_instances = {}\n", rng.u32(1..6));
    format!(
        "[[offers]]\nname = \"o{index}\"\nkind = \"{kind}\"\ncpu = {cpu}\nstartup = {startup}\nstartup_billed = {}\nspeed = {speed:?}\n{}\
         billing = [{{ name = \"metered\", period = {period}, minimum = {minimum}, {discount}price = {{ cpu = {price} }} }}, {}]\n",
        rng.bool(),
        if rng.u32(..5) == 0 { limit } else { String::new() },
        if may_commit && rng.u32(..4) > 0 { term } else { String::new() },
    )
}

/// A time in each run: steady, noisy, or with outliers in about that share of the runs.
fn times(usual: u32, runs: usize, rng: &mut Rng) -> Vec<u32> {
    let (noise, outliers) = (pick(rng, &[0.0, 0.1, 0.6]), pick(rng, &[0.0, 0.06, 0.2]));
    let time = |_| f64::from(usual) * (1.0 + noise * (rng.f64() - 0.5)) * if rng.f64() < outliers { 8.0 } else { 1.0 };
    (0..runs).map(time).map(|time| time as u32).collect()
}

/// The texts of p.toml, c.toml and s.csv. The offers are `o0`, `o1` and so on.
pub(crate) struct Mixed {
    pub(crate) problem: String,
    pub(crate) catalog: String,
    pub(crate) starts: String,
    pub(crate) offers: usize,
}

pub(crate) fn mixed(rng: &mut Rng) -> Mixed {
    let usual = (0..rng.usize(1..=5)).map(|_| rng.u32(20..300)).collect_vec();
    let deadline = (f64::from(usual.iter().sum::<u32>()) * (0.4 + rng.f64())) as u32 + 60;
    let demand = pick(
        rng,
        &[
            "runs = \"1/day\"",
            "runs = \"1/hour\"",
            "runs = \"7/hour\"",
            "runs = \"30/hour\"",
            "starts = \"s.csv\", window = \"1d\"",
        ],
    );
    let mut problem = format!(
        "catalogs = \"c.toml\"\ndeadline = {deadline}\ndemand = {{ {demand} }}\nconfidence = {}\ninstance = {{ setup = {}, teardown = {} }}\n\
         resources.db = {{ max_instances = {} }}\ntimings.machine = {{ cpu = 2 }}\n",
        pick(rng, &[0.9, 0.9, 0.6, 0.97]),
        pick(rng, &[0, 0, 15]),
        pick(rng, &[0, 0, 5]),
        rng.u32(1..8),
    );
    let (runs, is_sharded) = (pick(rng, &[1, 1, 1, 4, 20, 20]), rng.u32(..5) == 0);
    let measured = usual.iter().map(|&usual| times(usual, runs, rng)).collect_vec();
    if is_sharded {
        let tests =
            measured.iter().enumerate().map(|(index, times)| format!("\"t{index}.py::a\" = {times:?}")).join("\n");
        let (shards, workers) = (rng.usize(1..=usual.len()), rng.u32(1..3));
        problem += &format!(
            "[tests]\nrunner = \"pytest\"\nsetup = 20\ncpu = 1\nshards = {shards}\nworkers = {workers}\n[tests.seconds]\n{tests}\n"
        );
    } else {
        if runs > 1 {
            // Jobs that were measured both alone and together give contention.
            let host = |job: usize, run: usize| {
                if runs > 4 && run.is_multiple_of(2) && deadline.is_multiple_of(3) { 0 } else { job }
            };
            let rows = iproduct!(0..runs, 0..usual.len())
                .map(|(run, job)| format!("{run},j{job},i{},0,{}", host(job, run), measured[job][run]));
            problem +=
                &format!("timings.runs = \"\"\"\nrun,job,instance,start,execution\n{}\n\"\"\"\n", rows.format("\n"));
        }
        for (index, seconds) in usual.iter().enumerate() {
            let after = (0..index).filter(|_| rng.u32(..6) == 0).map(|earlier| format!("j{earlier}")).collect_vec();
            let (cpu, stage, uses) = (rng.u32(1..=2), rng.u32(..4) / 3, rng.u32(..4) / 3);
            problem += &format!(
                "[[jobs]]\nname = \"j{index}\"\nexecution = {seconds}\ncpu = {cpu}\nstage = {stage}\nafter = {after:?}\nuses = {{ db = {uses} }}\n"
            );
        }
    }
    let bursts = (0..rng.u32(1..12)).flat_map(|_| {
        let at = rng.u32(..80_000);
        (0..rng.u32(1..6)).map(|_| at + rng.u32(..900)).collect_vec()
    });
    let starts =
        bursts.sorted().map(|at| format!("2027-01-04T{:02}:{:02}:{:02}Z", at / 3600, at / 60 % 60, at % 60)).join("\n");
    let offers = rng.usize(1..=3);
    let catalog =
        format!("provider = \"test\"\ncurrency = \"USD\"\nallowances.free = \"{}m\"\n", pick(rng, &[30, 3000]))
            + &(0..offers).map(|index| offer(index, rng)).join("");
    Mixed { problem, catalog, starts, offers }
}
