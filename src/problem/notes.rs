//! What was assumed about a problem, and what looks like a slip in it.

use itertools::Itertools;

use super::Problem;
use super::runners::measured_size;
use crate::base::input::suggest;
use crate::catalog::Host;

impl Problem {
    pub(crate) fn notes(&self) -> Vec<String> {
        let assumed_demand = self
            .workload
            .demand
            .assumed
            .then(|| "No [demand] is given, so 20 runs a working day are assumed.".to_owned());
        [
            assumed_demand,
            self.unknown_needs(),
            self.unused_resources(),
            self.stage_before_its_turn(),
            self.unmatched_service(),
            self.unable_service(),
            self.workload.market.notes(),
            self.kept_jobs(),
            self.measured_runs(),
            self.changed_jobs(),
            self.stretched_tests(),
            self.predicted_rows(),
            self.unmeasured_jobs(),
            self.unmatched_runs(),
        ]
        .into_iter()
        .flatten()
        .chain(self.history_notes.clone())
        .collect()
    }

    fn unknown_needs(&self) -> Option<String> {
        let footprints = self.workload.footprints(Host::VM, &[]);
        let (own, count): (Vec<_>, Vec<_>) = self
            .workload
            .jobs
            .iter()
            .zip(footprints)
            .filter(|job| job.1.is_whole)
            .partition(|job| job.0.runner.is_some());
        let count = count.len();
        let guess = if self.workload.is_machine_known {
            ""
        } else {
            " That size is a guess: give the jobs' `cpu` and `memory`, or `machine` under [timings]."
        };
        let (jobs, size) = (self.workload.jobs.len(), self.workload.measured_machine);
        let measured = (count > 0).then(|| {
            format!("A job that states no needs ({count} of {jobs}) takes a whole instance of at least {size}.{guess}")
        });
        let own = own.first().and_then(|(job, _)| {
            let runner = job.runner?;
            let size = measured_size(&self.workload.market.offers[runner.offer], runner.size);
            Some(format!(
                "Jobs that have another runner today keep its size: {}, such as `{}` with {size}.",
                own.len(),
                job.name
            ))
        });
        Some(measured.into_iter().chain(own).join(" ")).filter(|note| !note.is_empty())
    }

    fn changed_jobs(&self) -> Option<String> {
        let changed = self.workload.record.as_ref()?.paces.changed_jobs();
        Some(format!(
            "Jobs had another runner or number of shards in some runs: {}, such as `{}`. Today's figures include those runs, and the options take the jobs as they run now.",
            changed.len(),
            changed.first()?
        ))
    }

    fn kept_jobs(&self) -> Option<String> {
        let (offers, kept) = (&self.workload.market.offers, self.workload.kept_jobs().collect_vec());
        let runners = kept.iter().filter_map(|job| Some(&offers[job.runner?.offer].name)).unique().join(", ");
        Some(format!(
            "Jobs of another system, architecture or an unknown size stay on {runners} in every option: {}, such as `{}`.",
            kept.len(),
            kept.first()?.name
        ))
    }

    fn measured_runs(&self) -> Option<String> {
        let timings = self.workload.timings.as_ref()?;
        if let Some(record) = self.workload.record.as_ref().filter(|record| record.runs > 1) {
            let rule = if record.cancels_superseded { " A push cancels its branch's earlier run." } else { "" };
            return Some(format!(
                "The {} recorded runs are played again for each option, with their skipped jobs and reruns.{rule}",
                record.runs
            ));
        }
        let spread = match timings.runs {
            1 => "Times are from one run, so their spread is unknown.".to_owned(),
            runs => format!("Times are from {runs} runs; durations and costs are expected values."),
        };
        let reruns =
            (timings.reruns > 0.0).then(|| format!(" Reruns add {:.1}% to billed time.", 100.0 * timings.reruns));
        Some(spread + &reruns.unwrap_or_default())
    }

    fn stretched_tests(&self) -> Option<String> {
        let stretch = Some(self.workload.sharded.as_ref()?.tests.stretch).filter(|&stretch| stretch > 1.0)?;
        Some(format!(
            "The recorded shards took {stretch:.2} times as long as their tests' times say, so every test is lengthened alike: give new reports under [tests]."
        ))
    }

    fn predicted_rows(&self) -> Option<String> {
        let poor = if self.matrix?.is_poor { " That model predicts poorly." } else { "" };
        Some(format!(
            "The matrix's times are predicted, with a mean error of {:.1}%.{poor}",
            100.0 * self.matrix?.error?
        ))
    }

    fn unused_resources(&self) -> Option<String> {
        let is_unused = !self.workload.resources.is_empty() && self.workload.jobs.iter().all(|job| job.uses.is_empty());
        is_unused.then(|| {
            "No job `uses` any of the resources, so their needs are in no price: say which job deploys which."
                .to_owned()
        })
    }

    fn unmeasured_jobs(&self) -> Option<String> {
        let own = self.workload.jobs.iter().filter(|job| job.pieces.is_empty());
        let (unmeasured, measured): (Vec<_>, Vec<_>) = own.partition(|job| job.times.is_none());
        let first = unmeasured.first().filter(|_| !measured.is_empty() || !self.unmatched_timings.is_empty())?;
        Some(format!(
            "Jobs that are in no measured run keep their stated times: {}, such as `{}`.",
            unmeasured.len(),
            first.name
        ))
    }

    fn unmatched_runs(&self) -> Option<String> {
        let (first, count) = (self.unmatched_timings.first()?, self.unmatched_timings.len());
        Some(format!("Measured jobs that the problem does not have are left out: {count}, such as `{first}`."))
    }

    fn stage_before_its_turn(&self) -> Option<String> {
        let mut pairs = self
            .workload
            .jobs
            .iter()
            .flat_map(|job| job.after.iter().map(move |&earlier| (job, &self.workload.jobs[earlier])));
        let (job, earlier) = pairs.find(|(job, earlier)| job.stage < earlier.stage)?;
        Some(format!(
            "`{}` follows `{}`, which has a later `stage`, so today's plan runs it in that stage.",
            job.name, earlier.name
        ))
    }

    fn unable_service(&self) -> Option<String> {
        let mut services = self.workload.market.offers.iter().filter(|offer| offer.service.is_some());
        let (offer, resource) = services.find_map(|offer| Some((offer, self.workload.beyond_service(offer)?)))?;
        let need = if resource.needs_docker && !offer.runs_docker { "Docker daemon" } else { "GPU" };
        Some(format!("No service is used for `{}`, which needs a {need}.", resource.name))
    }

    /// A resource that no service supplies, beside a service that supplies no resource.
    fn unmatched_service(&self) -> Option<String> {
        let wanted = self.workload.resources.iter().filter_map(|resource| resource.service.as_deref()).collect_vec();
        let offered =
            self.workload.market.offers.iter().filter_map(|offer| offer.service.as_deref()).unique().collect_vec();
        let missing = wanted.iter().find(|kind| !offered.contains(kind))?;
        let spare = offered.into_iter().filter(|kind| !wanted.contains(kind)).collect_vec();
        (!spare.is_empty()).then(|| format!("No catalog has a `{missing}` service ({}).", suggest(missing, spare)))
    }
}
