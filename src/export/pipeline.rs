//! A deployment as CI jobs that wait for each other, whichever CI system is to run them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::text::{one_line, shell, slug};
use super::{Target, shards};
use crate::analysis::{Chosen, as_played};
use crate::base::units::{Capacity, Millis, trimmed};
use crate::catalog::{Kind, Os};
use crate::deployment::Instance;
use crate::history::{guarded, listed_name};

pub(super) struct Pipeline {
    pub(super) name: String,
    /// For a comment at its top.
    pub(super) about: Vec<String>,
    /// In UTC.
    pub(super) schedule: Vec<String>,
    /// Each after those that it waits for.
    pub(super) ci_jobs: Vec<CiJob>,
    pub(super) remarks: Vec<String>,
}

/// One CI job: a job, or several in a row on one runner.
pub(super) struct CiJob {
    pub(super) id: String,
    pub(super) title: String,
    pub(super) label: String,
    /// Whether the CI system itself sells that runner.
    pub(super) is_hosted: bool,
    pub(super) is_windows: bool,
    pub(super) stage: usize,
    /// What it waits for within its stage.
    pub(super) waits: BTreeSet<usize>,
    /// What must have passed, of any stage. The other waits are only for room.
    pub(super) requires: BTreeSet<usize>,
    /// Generous, and at least an hour.
    pub(super) timeout_minutes: i64,
    /// Calls `timed`, and needs `$run`.
    pub(super) script: String,
}

impl Pipeline {
    pub(super) fn new(chosen: &Chosen, target: Target, shards_folder: &str) -> Pipeline {
        let (Chosen { deployment, order, .. }, workload) = (chosen, chosen.workload());
        let groups = groups(chosen);
        let mut ci_job_of = vec![0; deployment.placements.len()];
        groups.iter().enumerate().for_each(|(ci_job, jobs)| jobs.iter().for_each(|&job| ci_job_of[job] = ci_job));
        let (ids, mut taken) = (chosen.instance_ids(), BTreeSet::new());
        let id_of = ids.iter().sorted_by_key(|id| id.1).map(|id| id.0).collect_vec();
        let host = |instance: usize| deployment.instances[instance].offer(workload);
        let is_hosted = |instance: usize| {
            matches!((target, &*host(instance).provider.name), (Target::Github, "github") | (Target::Gitlab, "gitlab"))
        };
        let label = |index: usize| label(chosen, &deployment.instances[index], id_of[index]);
        let ci_job = |(index, jobs): (usize, &Vec<usize>)| {
            let (name, instance) =
                (format!("job-{}", slug(&workload.jobs[jobs[0]].name)), deployment.placements[jobs[0]].instance);
            let mut numbered = [name.clone()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
            let id = numbered.find(|id| taken.insert(id.clone())).unwrap_or(name);
            let others = |earlier: &mut dyn Iterator<Item = &usize>| {
                earlier.map(|&job| ci_job_of[job]).filter(|&ci_job| ci_job != index).collect()
            };
            let length: Millis =
                jobs.iter().map(|&job| deployment.placements[job].end - deployment.placements[job].start).sum();
            let timeout = (length * 3).max(Millis::HOUR).min(host(instance).max_duration.unwrap_or(Millis::NEVER));
            let more = if jobs.len() > 1 { format!(" and {} more", jobs.len() - 1) } else { String::new() };
            CiJob {
                title: format!("{}{more}", workload.jobs[jobs[0]].name),
                label: label(instance),
                is_hosted: is_hosted(instance),
                is_windows: host(instance).os == Os::Windows,
                stage: order.stage[jobs[0]],
                waits: others(&mut order.after[jobs[0]].iter()),
                requires: others(&mut jobs.iter().flat_map(|&job| &workload.jobs[job].after)),
                timeout_minutes: timeout.over(Millis::MINUTE).ceil() as i64,
                script: script(chosen, jobs, (&id, id_of[instance]), shards_folder),
                id,
            }
        };
        let ci_jobs = groups.iter().enumerate().map(ci_job).collect();
        let most_at_once = deployment.most_at_once();
        let machine = |index: usize| {
            let instance = &deployment.instances[index];
            let (offer, billing) =
                (instance.offer(workload), &deployment.billing_in_effect(workload, instance.contract).name);
            let life = match (offer.kind, instance.contract.copies()) {
                (Kind::Vm, 0) => {
                    format!(", started {} after the trigger and stopped after its last job", instance.start)
                }
                (Kind::Vm, _) => ", left on".to_owned(),
                _ => String::new(),
            };
            let at_once = most_at_once[index];
            let at_once =
                if at_once > 1 { format!("; let it run {at_once} jobs or more at once") } else { String::new() };
            format!(
                "  {}: {} {} ({}), {billing}{life}{at_once}",
                label(index),
                offer.provider.name,
                offer.name,
                offer.sold(instance.size)
            )
        };
        let about = [
            format!(
                "Written by testimate for {:.2} {} over {}.",
                as_cut(chosen).map_or(chosen.overall, |cut| cut.overall),
                workload.market.currency,
                workload.demand.horizon
            ),
            "Each job records its times under timings/, for `testimate check` and [timings]. Runner labels:".to_owned(),
        ];
        let machines = (0..id_of.len()).unique_by(|&index| label(index)).map(machine);
        let is_utc = workload.demand.is_scheduled() && workload.demand.timezone() == "UTC";
        Pipeline {
            name: workload.name.clone(),
            about: about.into_iter().chain(machines).map(|line| one_line(&line).replace(['\\', '$'], " ")).collect(),
            schedule: workload.demand.cron_lines(Millis::ZERO).filter(|_| is_utc).unwrap_or_default(),
            ci_jobs,
            remarks: remarks(chosen, (0..id_of.len()).all(is_hosted)),
        }
    }

    /// All that a CI job must wait for, where stages have no barrier of their own.
    pub(super) fn needs(&self, ci_job: &CiJob) -> BTreeSet<usize> {
        let before = (0..self.ci_jobs.len())
            .filter(|&other| ci_job.waits.is_empty() && self.ci_jobs[other].stage + 1 == ci_job.stage);
        before.chain(&ci_job.waits | &ci_job.requires).collect()
    }

    pub(super) fn ids(&self, ci_jobs: &BTreeSet<usize>) -> Vec<String> {
        ci_jobs.iter().map(|&index| self.ci_jobs[index].id.clone()).collect()
    }
}

fn label(chosen: &Chosen, instance: &Instance, id: &str) -> String {
    let offer = instance.offer(chosen.workload());
    let name: String =
        offer.name.chars().map(|c| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' }).collect();
    let [cpu, memory] =
        [Capacity::Cpu, Capacity::Memory].map(|capacity| trimmed(offer.sold(instance.size).get(capacity), 3));
    match offer.kind {
        Kind::Vm => format!("{name}-{id}"),
        _ if offer.has_one_shape() => name,
        _ => format!("{name}-{cpu}cpu-{memory}gib"),
    }
}

/// The jobs of each CI job. A CI job can neither wait nor be waited for midway, so a runner's row is cut at such points.
fn groups(Chosen { deployment, order, .. }: &Chosen) -> Vec<Vec<usize>> {
    let mut followers = vec![0; deployment.placements.len()];
    order.after.iter().flatten().for_each(|&earlier| followers[earlier] += 1);
    let (mut groups, mut open): (Vec<Vec<usize>>, Vec<Option<usize>>) =
        (Vec::new(), vec![None; deployment.instances.len()]);
    for &job in &order.sequence {
        let instance = deployment.placements[job].instance;
        let goes_on = |&group: &usize| {
            let last = groups[group][groups[group].len() - 1];
            deployment.kind(deployment.workload()) == Kind::Runner && order.after[job] == [last] && followers[last] == 1
        };
        let group = open[instance].filter(goes_on).unwrap_or(groups.len());
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push(job);
        open[instance] = Some(group);
    }
    groups
}

fn cell(text: &str) -> String {
    format!("\"{}\"", guarded(text).replace('"', "\"\""))
}

fn script(chosen: &Chosen, jobs: &[usize], (id, instance): (&str, &str), shards_folder: &str) -> String {
    let (deployment, workload) = (&chosen.deployment, chosen.workload());
    let line = |(position, &index): (usize, &usize)| {
        let job = &workload.jobs[index];
        let shard = workload.sharded.as_ref().and_then(|sharded| index.checked_sub(sharded.first));
        let execution = match (shard, &job.commands[1]) {
            (Some(shard), _) => format!(
                "sh {} {}",
                shlex::try_quote(&format!("{shards_folder}/{}", shards::SCRIPT)).unwrap_or_default(),
                shard + 1
            ),
            (None, Some(command)) => command.to_string(),
            (None, None) => "echo This job has no command in the problem file. >&2; exit 1".to_owned(),
        };
        let cpu = deployment.instances[deployment.placements[index].instance].size.get(Capacity::Cpu);

        let columns = format!("{},{instance},{}", cell(&job.name), trimmed(cpu, 3));
        let [setup, teardown] = [0, 2].map(|phase| job.commands[phase].as_deref().unwrap_or_default());
        let is_required = jobs.iter().any(|&later| workload.jobs[later].after.contains(&index));
        let after = job.after.iter().map(|&earlier| listed_name(&workload.jobs[earlier].name)).join("|");
        let words = [&*columns, setup, &execution, teardown, &cell(&after)].map(shell).join(" ");
        let on_failure = if is_required { "exit 1" } else { "failed=1" };
        if jobs.len() == 1 {
            format!("timed {id} {words}\n")
        } else {
            format!("timed {id}-{} {words} || {on_failure}\n", position + 1)
        }
    };
    let lines = jobs.iter().enumerate().map(line).join("");
    if jobs.len() == 1 { lines } else { format!("failed=0\n{lines}[ $failed = 0 ]\n") }
}

fn remarks(chosen: &Chosen, is_hosted: bool) -> Vec<String> {
    let (deployment, workload) = (&chosen.deployment, chosen.workload());
    let silent = workload
        .jobs
        .iter()
        .zip(&chosen.tests)
        .filter(|(job, tests)| job.commands[1].is_none() && tests.is_empty())
        .count();
    let overlaps = workload.demand.copies(deployment.takes()) > 1;
    let is_limited = workload.resources.iter().any(|resource| resource.max_instances.is_some());
    let record = workload.record.as_deref();
    let remarks = [
        (silent > 0).then(|| format!("Jobs without a `command` in the problem fail until they get one: {silent}.")),
        (workload.sharded.as_ref().is_some_and(|sharded| sharded.template.commands[0].is_none()))
            .then(|| "Each shard starts from a bare checkout: give `setup_command` under [tests] to install what it needs.".to_owned()),
        shards::remark(chosen),
        (!is_hosted).then(|| "Register a runner under each label that the pipeline's first lines list.".to_owned()),
        (deployment.instances.iter().any(|instance| instance.offer(workload).os == Os::Windows))
            .then(|| "Jobs on Windows run their commands in Git's bash.".to_owned()),
        (!deployment.services.is_empty()).then(|| {
            let services = deployment.services.iter().map(|service| &workload.market.offers[service.offer()].name).join(" and ");
            format!("The commands must use {services} themselves.")
        }),
        (overlaps && (is_limited || deployment.kind(workload) == Kind::Vm)).then(|| {
            "Runs can overlap, and the pipeline keeps limits only within one: give each run its own VMs and limited resources.".to_owned()
        }),
        record.filter(|record| record.skips_jobs()).map(|_| {
            "The cost and the duration hold only if jobs are skipped as they were: copy their conditions from today's pipeline.".to_owned()
        }),
        record.filter(|record| record.cancels_superseded).map(|_| {
            "The cost holds only if a push cancels its branch's earlier run: copy that rule from today's pipeline.".to_owned()
        }),
        as_cut(chosen).map(|cut| cut.words),
    ];
    remarks.into_iter().flatten().collect()
}

/// What an option comes to with a runner for each CI job.
pub(super) struct Cut {
    overall: f64,
    pub(super) takes: Millis,
    pub(super) words: String,
}

/// Absent where no row of jobs is cut.
pub(super) fn as_cut(chosen: &Chosen) -> Option<Cut> {
    let (groups, instances) = (groups(chosen), chosen.deployment.instances.len());
    (chosen.deployment.kind(chosen.workload()) == Kind::Runner && groups.len() > instances).then_some(())?;
    let mut cut = chosen.deployment.unchecked();
    let own = |jobs: &Vec<usize>| chosen.deployment.instances[chosen.deployment.placements[jobs[0]].instance].clone();
    cut.instances = groups.iter().map(own).collect();
    for (ci_job, jobs) in groups.iter().enumerate() {
        jobs.iter().for_each(|&job| cut.placements[job].instance = ci_job);
    }
    let (expected, bill) = as_played(chosen.workload(), &cut, &chosen.order).ok()?;
    let (overall, takes) = (bill.cost.overall, expected.takes());
    let words = format!(
        "A CI job cannot wait or be waited for midway, so the pipeline has {} runners, not {instances}. It costs {overall:.2} and takes {takes}.",
        groups.len()
    );
    Some(Cut { overall, takes, words })
}
