//! The one place that talks to HiGHS.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use good_lp::solvers::highs::HighsProblem;
use good_lp::{Constraint, Expression, IntoAffineExpression, ProblemVariables, SolverModel, Variable, variable};
use highs::{HighsModelStatus, HighsSolutionStatus};
use rustc_hash::FxHashMap;

use crate::solver::budget::Clock;

/// The most by which HiGHS's values and optimum may be off, as a share. Its own tolerances are set well within this.
pub(crate) const ACCURACY: f64 = 1e-6;

#[derive(Default)]
pub(crate) struct Milp {
    variables: ProblemVariables,
    /// HiGHS numbers its columns in the order in which the variables were made.
    columns: FxHashMap<Variable, usize>,
    constraints: Vec<Constraint>,
    has_integers: bool,
    skips_presolve: bool,
}

pub(crate) enum Solved {
    Infeasible,
    /// No solution is below `bound`. With `is_optimal`, the values meet it.
    Bounded {
        bound: f64,
        values: Option<Values>,
        is_optimal: bool,
    },
    /// It failed, or was abandoned.
    Unknown,
}

pub(crate) struct Values {
    columns: FxHashMap<Variable, usize>,
    values: Vec<f64>,
}

impl Values {
    pub(crate) fn of(&self, expression: impl IntoAffineExpression) -> f64 {
        let constant = expression.constant();
        let terms = expression.linear_coefficients().into_iter();
        constant + terms.map(|(variable, factor)| factor * self.values[self.columns[&variable]]).sum::<f64>()
    }

    pub(crate) fn is_set(&self, expression: impl IntoAffineExpression) -> bool {
        self.of(expression) > 0.5
    }
}

impl Milp {
    pub(crate) fn without_presolve() -> Milp {
        Milp { skips_presolve: true, ..Milp::default() }
    }

    fn add(&mut self, definition: good_lp::VariableDefinition) -> Variable {
        let variable = self.variables.add(definition);
        self.columns.insert(variable, self.columns.len());
        variable
    }

    pub(crate) fn real(&mut self, min: f64, max: f64) -> Variable {
        self.add(variable().min(min).max(max))
    }

    pub(crate) fn integer(&mut self, min: f64, max: f64) -> Variable {
        self.has_integers = true;
        self.add(variable().integer().min(min).max(max))
    }

    pub(crate) fn binary(&mut self) -> Variable {
        self.integer(0.0, 1.0)
    }

    pub(crate) fn require(&mut self, constraint: Constraint) {
        self.constraints.push(constraint);
    }

    /// Solves on a thread of its own, which is left behind if the clock runs out: HiGHS's time limit is soft, and it
    /// cannot be interrupted. One thread and a cap on nodes make its answers repeat.
    pub(crate) fn minimise(self, objective: Expression, nodes: u64, clock: &Clock) -> Solved {
        let Milp { variables, columns, constraints, has_integers, skips_presolve } = self;
        let constant = objective.constant();
        let posed = variables.minimise(objective).using(good_lp::highs).with_all(constraints);
        let seconds = clock.remaining().map(|remaining| remaining.as_secs_f64() * 0.9);
        let (sender, receiver) = channel();
        let solver = move || drop(sender.send(solve(posed, columns, has_integers, skips_presolve, nodes, seconds)));
        if clock.is_over()
            || std::thread::Builder::new().name("highs".to_owned()).stack_size(16 << 20).spawn(solver).is_err()
        {
            return Solved::Unknown;
        }
        loop {
            match receiver.recv_timeout(Duration::from_millis(5)) {
                Ok(Some(Solved::Bounded { bound, values, is_optimal })) => {
                    return Solved::Bounded { bound: bound + constant, values, is_optimal };
                }
                Ok(answer) => return answer.unwrap_or(Solved::Unknown),
                Err(RecvTimeoutError::Timeout) if !clock.is_over() => {}
                Err(_) => return Solved::Unknown,
            }
        }
    }
}

fn solve(
    posed: HighsProblem,
    columns: FxHashMap<Variable, usize>,
    has_integers: bool,
    skips_presolve: bool,
    nodes: u64,
    seconds: Option<f64>,
) -> Option<Solved> {
    let mut milp = posed.try_into_inner().ok()?;
    milp.make_quiet();
    milp.try_set_option("threads", 1).ok()?;
    milp.try_set_option("mip_max_nodes", i32::try_from(nodes).unwrap_or(i32::MAX)).ok()?;
    milp.try_set_option("mip_rel_gap", ACCURACY / 100.0).ok()?;
    milp.try_set_option("mip_abs_gap", ACCURACY / 100.0).ok()?;
    milp.try_set_option("mip_feasibility_tolerance", ACCURACY / 10.0).ok()?;
    if skips_presolve {
        milp.try_set_option("presolve", "off").ok()?;
    }
    if let Some(seconds) = seconds {
        milp.try_set_option("time_limit", seconds).ok()?;
    }
    let solved = milp.try_solve().ok()?;
    let is_optimal = match solved.status() {
        HighsModelStatus::Infeasible => return Some(Solved::Infeasible),
        HighsModelStatus::Optimal => true,
        HighsModelStatus::ReachedTimeLimit | HighsModelStatus::ReachedSolutionLimit if has_integers => false,
        _ => return None,
    };
    let bound = if is_optimal { solved.objective_value() } else { solved.double_info_value(c"mip_dual_bound").ok()? };
    // A solve that is cut off before its first relaxation reports minus infinity, which must not pass for a proof.
    let bound = if bound.is_finite() { bound } else { f64::MIN };
    let has_values = solved.primal_solution_status() == HighsSolutionStatus::Feasible;
    let values = has_values.then(|| Values { columns, values: solved.get_solution().columns().to_vec() });
    Some(Solved::Bounded { bound, values, is_optimal })
}
