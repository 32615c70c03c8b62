//! The bill against a second-by-second simulation, and commitments against trying every size.

use itertools::Itertools;
use proptest::prelude::*;
use testimate::{Choice, Options, Plan, Problem, Recommendation, cost, recommend};

use crate::support::{CATALOG_HEAD, Folder, assert_cents, load, seeded, solve};

/// The demand's cycle, its horizon and each term, in seconds.
const CYCLE: i64 = 4 * 3600;

/// Bursts, some of them at the very end of the cycle.
fn starts() -> impl Strategy<Value = Vec<i64>> {
    let burst = (prop_oneof![4 => 0..CYCLE, 1 => CYCLE - 600..CYCLE], prop::collection::vec(0..900i64, 1..6));
    let flatten = |bursts: Vec<(i64, Vec<i64>)>| {
        bursts.into_iter().flat_map(|(at, lags)| lags.into_iter().map(move |lag| (at + lag) % CYCLE)).sorted().collect()
    };
    prop::collection::vec(burst, 1..12).prop_map(flatten)
}

fn problem(starts: &[i64], jobs: &[(i64, i64)], offer: &str) -> Problem {
    let clock = |at: &i64| format!("2027-01-04T{:02}:{:02}:{:02}Z", at / 3600, at / 60 % 60, at % 60);
    let jobs = jobs
        .iter()
        .enumerate()
        .map(|(index, (seconds, cpu))| format!("{{ name = \"j{index}\", execution = {seconds}, cpu = {cpu} }}"))
        .join(", ");
    let text = format!(
        "catalogs = \"c.toml\"\ndeadline = \"3h\"\njobs = [{jobs}]\ndemand = {{ starts = \"s.csv\", window = {CYCLE}, horizon = {CYCLE} }}"
    );
    let catalog = format!("{CATALOG_HEAD}[[offers]]\nname = \"o\"\n{offer}");
    let folder =
        Folder::with(&[("p.toml", &text), ("c.toml", &catalog), ("s.csv", &starts.iter().map(clock).join("\n"))]);
    Problem::load(folder.path("p.toml")).unwrap()
}

/// Pay-as-you-go at 1 a second, and a commitment at `share` of that.
fn billings(key: &str, period: i64, minimum: i64, commitment: &str, share: f64) -> String {
    format!(
        "billing = [{{ name = \"metered\", period = {period}, minimum = {minimum}, price = {{ per = 1, {key} = 1 }} }},\n\
         {{ name = \"term\", term = {CYCLE}, commitment = \"{commitment}\", price = {{ per = 1, {key} = {share:?} }} }}]"
    )
}

fn priced(problem: &Problem, billing: &str) -> Recommendation {
    let choice = Choice { offer: Some("o".to_owned()), billing: Some(billing.to_owned()), ..Choice::default() };
    cost(problem, &choice).unwrap().current.unwrap()
}

fn cheapest(problem: &Problem) -> (f64, f64) {
    let result = recommend(problem, &Options { plan: Some(Plan::Current), ..Options::default() }).unwrap();
    (result.recommendations[0].cost.overall, result.lower_bound.unwrap())
}

/// The seconds billed for VMs that runs of `length` start or take over, counted one second at a time.
fn simulate_vms(starts: &[i64], length: i64, period: i64, minimum: i64) -> i64 {
    struct Vm {
        launched: i64,
        busy_until: i64,
        paid_until: i64,
    }
    let (mut vms, mut billed) = (Vec::<Vm>::new(), 0);
    for now in 0..2 * CYCLE {
        vms.retain(|vm| now < vm.paid_until.max(vm.busy_until));
        for _ in starts.iter().filter(|&&start| start == now) {
            match vms.iter_mut().filter(|vm| vm.busy_until <= now).max_by_key(|vm| (vm.paid_until, vm.launched)) {
                Some(idle) => idle.busy_until = now + length,
                None => vms.push(Vm { launched: now, busy_until: now + length, paid_until: now + minimum }),
            }
        }
        for vm in &mut vms {
            if now < vm.busy_until {
                vm.paid_until = vm.paid_until.max(vm.launched + ((now - vm.launched) / period + 1) * period);
            }
            billed += 1;
        }
    }
    billed
}

/// What all runs hold in each second of the cycle, where each holds `amount` for `length`.
fn load_by_second(starts: &[i64], held: impl Iterator<Item = (i64, i64)> + Clone) -> Vec<i64> {
    let mut load = vec![0; CYCLE as usize];
    for (start, (length, amount)) in starts.iter().cartesian_product(held) {
        (*start..start + length).for_each(|second| load[(second % CYCLE) as usize] += amount);
    }
    load
}

fn least(costs: impl Iterator<Item = f64>) -> f64 {
    costs.fold(f64::INFINITY, f64::min)
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn vms_are_reused_within_their_paid_time(
        starts in starts(), seconds in 1..2000i64, startup in 0..90i64,
        period in prop::sample::select(vec![1, 60, 420, 3600]), minimum in prop::sample::select(vec![0, 60, 500]),
    ) {
        let offer = format!("kind = \"vm\"\nstartup = {startup}\ncpu = 1\n{}", billings("instance", period, minimum, "capacity", 1.0));
        let today = priced(&problem(&starts, &[(seconds, 1)], &offer), "metered");
        prop_assert_eq!(today.cost.overall.round() as i64, simulate_vms(&starts, startup + seconds, period, minimum));
        prop_assert_eq!(today.cost.execution.round() as i64, seconds * starts.len() as i64);
    }

    #[test]
    fn reserved_vms_take_the_base_load(starts in starts(), seconds in 200..4000i64, period in prop::sample::select(vec![1, 600]), share in 0.05..0.7) {
        let offer = format!("kind = \"vm\"\ncpu = 1\n{}", billings("instance", period, 0, "capacity", share));
        let with_copies = |copies: usize| {
            let mut free_from = vec![0; copies];
            let overflows = |start: &i64| free_from.iter_mut().find(|free| **free <= *start).map(|free| *free = start + seconds).is_none();
            let overflow = starts.iter().copied().filter(overflows).collect_vec();
            (copies as i64 * CYCLE) as f64 * share + simulate_vms(&overflow, seconds, period, 0) as f64
        };
        let (found, bound) = cheapest(&problem(&starts, &[(seconds, 1)], &offer));
        let best = least((0..=starts.len().min(20)).map(with_copies));
        prop_assert!((found - best).abs() < 1e-3 && bound <= best + 1e-3, "{found} and {bound} against {best}");
    }

    #[test]
    fn a_pool_of_capacity_has_the_best_size(starts in starts(), jobs in prop::collection::vec((1..3000i64, 1..4i64), 1..4), share in 0.05..0.9) {
        let offer = format!("kind = \"container\"\ncpu = [1, 2, 3]\n{}", billings("cpu", 1, 0, "capacity", share));
        let load = load_by_second(&starts, jobs.iter().copied());
        let with_pool = |pool: i64| (pool * CYCLE) as f64 * share + load.iter().map(|load| (load - pool).max(0)).sum::<i64>() as f64;
        let (problem, peak) = (problem(&starts, &jobs, &offer), *load.iter().max().unwrap());
        let ((found, bound), best) = (cheapest(&problem), least((0..=peak).map(with_pool)));
        prop_assert!((found - best).abs() < 1e-3 && bound <= best + 1e-3, "{found} and {bound} against {best}");
        prop_assert!((priced(&problem, "term").cost.overall - with_pool(peak)).abs() < 1e-3);
    }

    #[test]
    fn an_hourly_pool_has_the_best_size(starts in starts(), jobs in prop::collection::vec((1..3000i64, 1..2i64), 1..4), share in 0.05..0.9) {
        let offer = format!("kind = \"container\"\ncpu = 1\n{}", billings("instance", 1, 60, "hourly", share));
        let load = load_by_second(&starts, jobs.iter().map(|job| (job.0.max(60), 1)));
        let hours = load.chunks(3600).map(|hour| hour.iter().sum::<i64>()).collect_vec();
        let with_pool = |pool: i64| (pool * CYCLE) as f64 * share + hours.iter().map(|used| (used - 3600 * pool).max(0)).sum::<i64>() as f64;
        let ((found, bound), best) = (cheapest(&problem(&starts, &jobs, &offer)), least((0..200).map(with_pool)));
        prop_assert!((found - best).abs() < 1e-3 && bound <= best + 1e-3, "{found} and {bound} against {best}");
    }
}

fn todays_bill(problem: &str, offers: &str) -> Recommendation {
    cost(&load(problem, offers), &Choice::default()).unwrap().current.unwrap()
}

#[test]
fn six_ten_minute_instances_use_up_one_committed_hour() {
    let jobs = (0..7).map(|job| format!("{{ name = \"j{job}\", execution = \"10m\", cpu = 2 }}")).join(", ");
    let offers = r#"offers = [{ name = "vm", kind = "vm", cpu = 2, billing = [
        { name = "on-demand", price.instance = 1 }, { name = "reserved", term = "1y", commitment = "hourly", price.instance = 0.6 }] }]"#;
    let best =
        &solve(&format!("deadline = \"10m\"\ndemand.runs = \"1/hour\"\njobs = [{jobs}]"), offers).recommendations[0];
    assert_eq!((best.instances.len(), best.commitments[0].count, best.commitments[0].overflows), (7, Some(1), true));
    assert_cents(best.cost.overall, 8760.0 * (0.6 + 1.0 / 6.0));
}

#[test]
fn included_minutes_are_shared_and_lost_by_the_month() {
    let offers = r#"allowances.minutes = "2000m"
        offers = [{ name = "r", kind = "runner", cpu = 2, billing = [{ name = "b", period = 60, allowance = "minutes", price = { per = 60, instance = 0.006 } }] }]"#;
    let head = "current.offer = \"r\"\njobs = [{ name = \"a\", execution = 130, cpu = 1 }, { name = \"b\", execution = 61, cpu = 1 }]\n";
    // Each run is billed 3 + 2 minutes.
    assert_cents(
        todays_bill(&format!("{head}demand.runs = \"1000/month\""), offers).cost.overall,
        12.0 * 3000.0 * 0.006,
    );
    assert_cents(todays_bill(&format!("{head}demand.runs = \"400/month\""), offers).cost.overall, 0.0);
    // 720 runs in the first 30 days, and none in the other months.
    assert_cents(todays_bill(&format!("{head}demand.cron = \"0 * 1-30 1 *\""), offers).cost.overall, 1600.0 * 0.006);
}

#[test]
fn sustained_use_steps_down_through_the_month() {
    let offers = r#"offers = [{ name = "n1", kind = "vm", cpu = 1, billing = [{ name = "b", sustained_use = [1, 0.8, 0.6, 0.4], price.instance = 1 }] }]"#;
    for (minutes, paid_share) in [(12, 0.2), (30, 0.25 + 0.25 * 0.8), (60, 0.7), (90, 0.7 + 0.45)] {
        let problem = format!(
            "current.offer = \"n1\"\ndemand.runs = \"1/hour\"\njobs = [{{ name = \"a\", execution = \"{minutes}m\", cpu = 1 }}]"
        );
        assert_cents(todays_bill(&problem, offers).cost.overall, 8760.0 * paid_share);
    }
}

const HOURLY_VM: &str = r#"offers = [{ name = "vm", kind = "vm", startup = "2m", cpu = 4, billing = [
    { name = "metered", period = "1h", price.instance = 1 }, { name = "3-year", term = "3y", price.instance = 0.4 }] }]"#;
const ONE_JOB: &str = "jobs = [{ name = \"a\", execution = \"5m\", cpu = 1 }]\n";

#[test]
fn a_term_is_paid_whole_for_every_vm() {
    let problem = format!("{ONE_JOB}current = {{ offer = \"vm\", billing = \"3-year\", instances = 3 }}");
    assert_cents(todays_bill(&problem, HOURLY_VM).cost.overall, 3.0 * 3.0 * 8760.0 * 0.4);
}

#[test]
fn a_vm_that_is_taken_over_starts_only_once() {
    let today = todays_bill(&format!("{ONE_JOB}current.offer = \"vm\"\ndemand.cron = \"*/10 9 * * *\""), HOURLY_VM);
    assert_cents(today.cost.overall, 365.0);
    assert_cents(today.cost.setup, 365.0 * 2.0 / 60.0);
}
