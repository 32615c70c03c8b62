//! What a search has proved, and what may be claimed for its answer.

use crate::base::units::money::tolerance;
use crate::problem::Workload;

/// Whether a schedule exists.
pub(crate) enum Verdict<T> {
    Feasible(T),
    Infeasible,
    /// The search ran out of effort.
    Unknown,
}

impl<T> Verdict<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Verdict<U> {
        match self {
            Verdict::Feasible(schedule) => Verdict::Feasible(change(schedule)),
            Verdict::Infeasible => Verdict::Infeasible,
            Verdict::Unknown => Verdict::Unknown,
        }
    }
}

/// The model of a run that a figure holds in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Basis {
    /// Given jobs, each of which always takes the same time.
    FixedJobs,
    /// Tests of fixed times, in any split into shards.
    AnySplit,
    /// The expected bill over measured runs, with the deadline kept at the confidence, in any split.
    MeasuredRuns,
}

impl Basis {
    /// The one in which a workload's answers are priced.
    pub(crate) fn of(workload: &Workload) -> Basis {
        match workload.sharded {
            _ if workload.has_spread() => Basis::MeasuredRuns,
            Some(_) => Basis::AnySplit,
            None => Basis::FixedJobs,
        }
    }
}

/// No deployment does better on the objective than `value`, in the model `basis`.
///
/// It is never clamped to an answer: an answer below a bound of its own basis is a bug.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bound {
    pub(crate) value: f64,
    pub(crate) basis: Basis,
}

/// What is known of all deployments, found or not. `O` says why there is none.
#[derive(Debug, Clone)]
pub(crate) enum Proof<O> {
    AtLeast(Bound),
    Impossible(O),
    Nothing,
}

impl<O> Proof<O> {
    /// Nothing where `value` is infinite: that there is no deployment is claimed only with a reason.
    pub(crate) fn at_least(value: f64, basis: Basis) -> Proof<O> {
        if value.is_finite() { Proof::AtLeast(Bound { value, basis }) } else { Proof::Nothing }
    }

    /// The bound, if it holds in `basis`.
    pub(crate) fn floor(&self, basis: Basis) -> Option<f64> {
        match self {
            Proof::AtLeast(bound) if bound.basis == basis => Some(bound.value),
            _ => None,
        }
    }

    pub(crate) fn obstacle(self) -> Option<O> {
        if let Proof::Impossible(obstacle) = self { Some(obstacle) } else { None }
    }
}

/// What a search returns.
pub(crate) struct Found<S, O> {
    /// Best first.
    pub(crate) rows: Vec<S>,
    pub(crate) proof: Proof<O>,
}

/// What may be said of a search. Every `optimal` and `lower_bound` that a user sees comes from here.
pub(crate) enum Outcome<O> {
    /// Nothing does better than this value, which the best answer has.
    Optimal(f64),
    /// There is an answer, and perhaps a better one above `bound`.
    Feasible {
        bound: Option<f64>,
    },
    Infeasible(O),
    Undecided,
}

impl<O> Outcome<O> {
    /// `best` is the objective of the best answer, which was priced in `basis`.
    pub(crate) fn new(best: Option<f64>, basis: Basis, proof: Proof<O>) -> Outcome<O> {
        let Some(value) = best else { return proof.obstacle().map_or(Outcome::Undecided, Outcome::Infeasible) };
        debug_assert!(!matches!(proof, Proof::Impossible(_)), "an answer of {value} was proved impossible");
        // The bound and the answer are each rounded, and a MILP's bound by more.
        let (closed_from, refuted_from) = (value - 2.0 * tolerance(value), value + 10.0 * tolerance(value));
        match proof.floor(basis) {
            Some(bound) if bound > refuted_from => {
                debug_assert!(false, "the bound {bound} on {basis:?} lies above an answer of {value}");
                Outcome::Feasible { bound: None }
            }
            Some(bound) if bound >= closed_from => Outcome::Optimal(value),
            bound => Outcome::Feasible { bound },
        }
    }

    pub(crate) fn is_optimal(&self) -> bool {
        matches!(self, Outcome::Optimal(_))
    }

    /// Absent without an answer. Where nothing is proved it is zero, since no deployment earns money.
    pub(crate) fn lower_bound(&self) -> Option<f64> {
        match *self {
            Outcome::Optimal(value) => Some(value),
            Outcome::Feasible { bound } => Some(bound.map_or(0.0, |bound| bound.max(0.0))),
            Outcome::Infeasible(_) | Outcome::Undecided => None,
        }
    }

    pub(crate) fn obstacle(self) -> Option<O> {
        if let Outcome::Infeasible(obstacle) = self { Some(obstacle) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(bound: f64, basis: Basis) -> Outcome<()> {
        Outcome::new(Some(100.0), Basis::MeasuredRuns, Proof::at_least(bound, basis))
    }

    #[test]
    fn a_bound_proves_nothing_in_another_model() {
        assert!(outcome(100.0, Basis::MeasuredRuns).is_optimal());
        assert_eq!(outcome(80.0, Basis::MeasuredRuns).lower_bound(), Some(80.0));
        for bound in [80.0, 100.0, 120.0] {
            let outcome = outcome(bound, Basis::FixedJobs);
            assert_eq!((outcome.is_optimal(), outcome.lower_bound()), (false, Some(0.0)));
        }
    }

    #[test]
    #[cfg_attr(debug_assertions, should_panic(expected = "lies above an answer"))]
    fn a_bound_above_the_answer_is_never_a_proof() {
        assert!(!outcome(120.0, Basis::MeasuredRuns).is_optimal());
    }
}
